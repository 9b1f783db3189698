//! The signatures of Standard Webhooks, GitHub and Stripe. All are HMAC-SHA256.

use std::time::{SystemTime, UNIX_EPOCH};

use axum::http::HeaderMap;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};
use workflow_core::definition::document::{Field, Read};

use super::settings::Settings;

const TOLERANCE_SECONDS: u64 = 5 * 60;

#[derive(Clone, Copy, PartialEq)]
pub enum Scheme {
    Standard,
    Github,
    Stripe,
}

pub struct SigningKey {
    scheme: Scheme,
    mac: Hmac<Sha256>,
}

fn unix_time() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

fn is_recent(timestamp: &&str) -> bool {
    timestamp.parse().is_ok_and(|time: u64| time.abs_diff(unix_time()) <= TOLERANCE_SECONDS)
}

impl SigningKey {
    pub fn read(settings: &mut Settings, scheme: Scheme, field: &Field) -> Read<Self> {
        let secret = settings.text(field)?;
        let bare = secret.strip_prefix("whsec_").unwrap_or(&secret);
        [&secret, bare].into_iter().for_each(|it| settings.secrets.add(it));
        let key = match scheme {
            Scheme::Standard => {
                BASE64_STANDARD_NO_PAD.decode(bare.trim_end_matches('=')).ok().filter(|it| !it.is_empty())
            }
            Scheme::Github | Scheme::Stripe => Some(secret.clone().into_bytes()),
        };
        let key =
            key.ok_or_else(|| field.error("a secret of Standard Webhooks is \"whsec_\" and then base64"))?;
        Ok(Self { scheme, mac: Hmac::new_from_slice(&key).expect("any length will do") })
    }

    fn over(&self, prefix: &str, body: &[u8]) -> Hmac<Sha256> {
        self.mac.clone().chain_update(prefix).chain_update(body)
    }

    /// The headers of Standard Webhooks.
    pub fn sign(&self, id: &str, body: &[u8]) -> [(&'static str, String); 3] {
        let time = unix_time();
        let signature =
            BASE64_STANDARD.encode(self.over(&format!("{id}.{time}."), body).finalize().into_bytes());
        [
            ("webhook-id", id.to_owned()),
            ("webhook-timestamp", time.to_string()),
            ("webhook-signature", format!("v1,{signature}")),
        ]
    }

    /// Returns the delivery's id, which is always something that has been signed.
    pub fn verify(&self, headers: &HeaderMap, body: &[u8]) -> Option<String> {
        let header = |name| headers.get(name)?.to_str().ok();
        let digest = || hex::encode(Sha256::digest(body));
        let (prefix, signatures, id): (_, Vec<_>, _) = match self.scheme {
            Scheme::Standard => {
                let (id, time) = (header("webhook-id")?, header("webhook-timestamp").filter(is_recent)?);
                let signatures =
                    header("webhook-signature")?.split(' ').filter_map(|it| it.strip_prefix("v1,"));
                (
                    format!("{id}.{time}."),
                    signatures.filter_map(|it| BASE64_STANDARD.decode(it).ok()).collect(),
                    Some(id),
                )
            }
            // GitHub signs neither its id nor a time, so a replay could bring any.
            Scheme::Github => (
                String::new(),
                vec![hex::decode(header("x-hub-signature-256")?.strip_prefix("sha256=")?).ok()?],
                None,
            ),
            Scheme::Stripe => {
                let parts = header("stripe-signature")?.split(',').map(str::trim);
                let time = parts.clone().find_map(|it| it.strip_prefix("t=")).filter(is_recent)?;
                (
                    format!("{time}."),
                    parts.filter_map(|it| hex::decode(it.strip_prefix("v1=")?).ok()).collect(),
                    None,
                )
            }
        };
        let mac = self.over(&prefix, body);
        signatures.iter().find(|it| mac.clone().verify_slice(it).is_ok())?;
        let own_id =
            || Some(serde_json::from_slice::<serde_json::Value>(body).ok()?.get("id")?.as_str()?.to_owned());
        Some(
            id.map(str::to_owned)
                .or_else(|| (self.scheme == Scheme::Stripe).then(own_id)?)
                .unwrap_or_else(digest),
        )
    }
}
