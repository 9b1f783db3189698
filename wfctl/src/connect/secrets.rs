//! Services echo what they are sent, so secrets are removed from all that is stored or logged.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{percent_decode_str, utf8_percent_encode};
use serde_json::Value as Json;
use url::Url;
use workflow_core::definition::MASK;

use super::request::RESERVED;

/// A shorter one, such as the password "x" beside a key, would be found all over. It is left in data, and in a
/// message it must be a whole word.
pub const SHORTEST_SECRET: usize = 6;
const NAMES_OF_KEYS: [&str; 7] = ["key", "token", "secret", "pass", "sig", "auth", "code"];
/// A user's name or a path of this length is likely to be a key.
const LENGTH_OF_A_KEY: usize = 20;

#[derive(Default)]
pub struct SecretList(BTreeSet<String>);

pub fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl SecretList {
    /// With the ways in which an echo may spell it.
    pub fn add(&mut self, secret: &str) {
        let quoted = Json::from(secret).to_string();
        let escaped = &quoted[1..quoted.len() - 1];
        self.0.extend([
            secret.to_owned(),
            escaped.replace('/', "\\/"),
            escaped.to_owned(),
            utf8_percent_encode(secret, RESERVED).to_string(),
            url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
            secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;"),
        ]);
        self.0.remove("");
    }

    pub fn add_authorization(&mut self, value: &str) {
        let credentials = value.split_once(' ').map_or(value, |it| it.1.trim());
        [value, credentials].into_iter().for_each(|it| self.add(it));
        let pair = BASE64_STANDARD.decode(credentials).ok().and_then(|it| String::from_utf8(it).ok());
        if let Some((user, password)) = pair.as_ref().and_then(|it| it.split_once(':')) {
            self.add_login(user, password);
        }
    }

    fn add_login(&mut self, user: &str, password: &str) {
        self.add(password);
        if password.is_empty() || user.len() >= LENGTH_OF_A_KEY {
            self.add(user);
        }
        // As HTTP's Basic and SMTP's PLAIN and LOGIN send them.
        let sent = [format!("{user}:{password}"), format!("\0{user}\0{password}"), password.to_owned()];
        sent.iter().for_each(|it| self.add(&BASE64_STANDARD.encode(it)));
    }

    pub fn add_parts_of(&mut self, url: &Url, is_secret: bool) {
        if !url.username().is_empty() || url.password().is_some() {
            self.add_login(&decoded(url.username()), &decoded(url.password().unwrap_or_default()));
        }
        if is_secret {
            let is_key = |name: &str| NAMES_OF_KEYS.iter().any(|it| name.to_lowercase().contains(it));
            let keys =
                url.query_pairs().filter(|(name, value)| is_key(name) || value.len() >= LENGTH_OF_A_KEY);
            keys.for_each(|(_, value)| self.add(&value));
            Some(url.path()).filter(|path| path.len() >= LENGTH_OF_A_KEY).inspect(|path| self.add(path));
        }
    }

    pub fn into_filter(self) -> Secrets {
        Secrets(
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(self.0)
                .expect("they are few"),
        )
    }
}

pub struct Secrets(AhoCorasick);

impl Secrets {
    pub fn remove(&self, message: &str) -> String {
        self.masked(message, true)
    }

    /// PostgreSQL's text has no room for a zero byte either.
    fn masked(&self, text: &str, is_message: bool) -> String {
        let mut clean = String::new();
        self.0.replace_all_with(text, &mut clean, |found, secret, clean| {
            let is_in_word = text[..found.start()].ends_with(char::is_alphanumeric)
                || text[found.end()..].starts_with(char::is_alphanumeric);
            clean.push_str(if secret.len() >= SHORTEST_SECRET || is_message && !is_in_word {
                MASK
            } else {
                secret
            });
            true
        });
        clean.replace('\0', "\u{fffd}")
    }

    /// The body of a failure is a message, and any other is data.
    pub fn remove_from_json(&self, value: Json, is_message: bool) -> Json {
        let within = |it| self.remove_from_json(it, is_message);
        match value {
            Json::String(text) => self.masked(&text, is_message).into(),
            Json::Number(number) if self.masked(number.as_str(), false).contains(MASK) => MASK.into(),
            Json::Array(items) => items.into_iter().map(within).collect(),
            Json::Object(fields) => {
                fields.into_iter().map(|(name, it)| (self.masked(&name, false), within(it))).collect()
            }
            other => other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_password_does_not_spoil_other_words() {
        let mut list = SecretList::default();
        list.add_parts_of(&"https://abcdefghijklmnopqrstuvwxyz:x@host/".parse().unwrap(), false);
        assert_eq!(
            list.into_filter().remove("next: _abcdefghijklmnopqrstuvwxyz:x"),
            "next: _********:********"
        );
    }
}
