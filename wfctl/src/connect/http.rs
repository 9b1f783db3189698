//! A connection to an HTTP service.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Certificate, Client, Proxy, Response, redirect};
use serde_json::{Value as Json, json};
use url::Url;
use workflow_core::definition::document::{Field, Keys, Read};
use workflow_core::definition::{Diagnostic, header_fault};

use super::outcome::{Failure, Outcome};
use super::request;
use super::secrets::decoded;
use super::settings::Settings;
use super::signatures::{Scheme, SigningKey};
use crate::environment::system_authorities;

const MEGABYTE: usize = 1 << 20;

pub struct Service {
    client: Client,
    url: Url,
    headers: HeaderMap,
    key: Option<SigningKey>,
    max_response_bytes: usize,
    max_retry_after: Duration,
}

impl Service {
    pub const KEYS: [&str; 5] = ["headers", "secret", "proxy", "max_response_bytes", "max_retry_after"];

    pub fn read(settings: &mut Settings, keys: &Keys, owner: &Field) -> Read<Self> {
        let mut url = settings.url(keys.required("url", owner, "connection")?, ["http", "https"])?;
        let mut headers = HeaderMap::new();
        if !url.username().is_empty() || url.password().is_some() {
            let login = BASE64_STANDARD.encode(decoded(&format!(
                "{}:{}",
                url.username(),
                url.password().unwrap_or_default()
            )));
            headers.insert(AUTHORIZATION, format!("Basic {login}").try_into().expect("it is ASCII"));
            _ = (url.set_username(""), url.set_password(None));
        }
        for header in keys.get("headers").map_or(Ok(Vec::new()), |it| it.entries("a map of headers"))? {
            let fault = |cause: String| Diagnostic::error(&header.key_place, cause);
            // It is not quoted, since without the space it has the value in it.
            let name = HeaderName::try_from(&**header.key)
                .map_err(|_| fault("expected a header's name, a colon and a space".to_owned()))?;
            header_fault(header.key).map_or(Ok(()), |cause| Err(fault(cause)))?;
            let text = settings.sent_text(&header.value)?;
            if name.as_str().ends_with("authorization") {
                settings.secrets.add_authorization(&text);
            }
            let mut value = HeaderValue::try_from(text)
                .map_err(|_| header.value.error("a header must be one line of text"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(Self {
            client: client(settings, keys, owner)?,
            url,
            headers,
            key: keys.get("secret").map(|it| SigningKey::read(settings, Scheme::Standard, it)).transpose()?,
            max_response_bytes: settings.number(keys, "max_response_bytes", MEGABYTE, 8 * MEGABYTE)?,
            max_retry_after: settings
                .length(keys, "max_retry_after")?
                .unwrap_or(Duration::from_secs(60 * 60)),
        })
    }

    pub async fn send(&self, input: &Json, idempotency_key: &str) -> Outcome {
        let mut request = request::build(&self.url, &self.headers, input).map_err(Failure::unsendable)?;
        let body = request.body().and_then(|it| it.as_bytes()).unwrap_or_default();
        let signed = self.key.iter().flat_map(|key| key.sign(idempotency_key, body));
        let own: Vec<_> = signed.chain([("idempotency-key", idempotency_key.to_owned())]).collect();
        for (name, value) in own {
            request.headers_mut().insert(name, value.try_into().expect("it is ASCII"));
        }
        let unreachable = |error: reqwest::Error| Failure::unreachable(&error.without_url());
        let response = self.client.execute(request).await.map_err(unreachable)?;
        let (status, retry_after) = (response.status(), retry_after(response.headers()));
        let reply = match self.reply_of(response).await {
            Ok(reply) => reply,
            Err(error) if status.is_success() => return Err(unreachable(error)),
            Err(_) => json!({"status": status.as_u16(), "body": null, "truncated": true}),
        };
        if status.is_success() {
            return Ok(reply);
        }
        let is_passing = status.is_server_error() || [408, 425, 429].contains(&status.as_u16());
        let failure =
            Failure::answered(format!("the service answered {status}"), status.as_u16(), reply, is_passing);
        Err(Failure { retry_after: retry_after.map(|it| it.min(self.max_retry_after)), ..failure })
    }

    async fn reply_of(&self, mut response: Response) -> reqwest::Result<Json> {
        let (status, mut bytes) = (response.status().as_u16(), Vec::new());
        while let Some(chunk) = response.chunk().await? {
            if bytes.len() + chunk.len() > self.max_response_bytes {
                return Ok(json!({"status": status, "body": null, "truncated": true}));
            }
            bytes.extend_from_slice(&chunk);
        }
        let media_type =
            response.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok()?.parse::<mime::Mime>().ok());
        let charset = media_type
            .as_ref()
            .and_then(|it| encoding_rs::Encoding::for_label(it.get_param("charset")?.as_str().as_bytes()));
        let (text, _, is_malformed) = charset.unwrap_or(encoding_rs::UTF_8).decode(&bytes);
        let says_json = media_type.as_ref().is_some_and(|it| it.essence_str().ends_with("json"));
        if is_malformed && !says_json && media_type.is_none_or(|it| it.type_() != mime::TEXT) {
            return Ok(json!({"status": status, "body": null, "binary": true}));
        }
        let parsed = (says_json || text.trim_start().starts_with(['{', '[']))
            .then(|| serde_json::from_str::<Json>(&text).ok());
        let body = parsed.flatten().unwrap_or_else(|| if text.is_empty() { Json::Null } else { text.into() });
        Ok(Json::from_iter([("status", status.into()), ("body", body)]))
    }
}

fn client(settings: &mut Settings, keys: &Keys, owner: &Field) -> Read<Client> {
    // The environment's proxy would get every secret, without the configuration saying so.
    let mut builder = Client::builder().redirect(redirect::Policy::none()).no_proxy();
    if let Some(field) = keys.get("proxy") {
        let proxy = Proxy::all(settings.url(field, ["http", "https"])?);
        builder = builder.proxy(proxy.map_err(|_| field.error("the proxy cannot be used"))?);
    }
    if let Some(field) = keys.get("ca") {
        let certificates =
            Certificate::from_pem_bundle(&settings.pem(field)?).ok().filter(|it| !it.is_empty());
        builder =
            builder.tls_certs_only(certificates.ok_or_else(|| field.error("expected certificates in PEM"))?);
    } else {
        builder =
            builder.tls_certs_only(system_authorities().iter().flat_map(|it| Certificate::from_der(it)));
    }
    let built = builder.user_agent(concat!("wfctl/", env!("CARGO_PKG_VERSION"))).build();
    built.map_err(|error| owner.error(Failure::unreachable(&error).message))
}

/// Seconds, or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    if !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit()) {
        return Some(Duration::from_secs(text.parse().unwrap_or(u64::MAX)));
    }
    Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default())
}
