//! The values of the configuration, any of which may be `{env: NAME}` or `{file: PATH}`. No message quotes one.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use url::Url;
use workflow_core::definition::document::{Field, Keys, Read};
use workflow_core::definition::scheduling::duration;

use super::secrets::{SHORTEST_SECRET, SecretList};
use crate::environment;
use crate::files::Source;

const LONGEST: Duration = Duration::from_secs(366 * 24 * 60 * 60);

pub struct Settings<'a> {
    /// Where the configuration is. Paths are relative to it.
    pub folder: &'a Path,
    pub secrets: SecretList,
}

/// A placeholder that was taken as it stands would be a secret that anyone can guess.
fn written_out<'a>(field: &Field<'a>) -> Read<&'a str> {
    let text = field.text("text, {env: NAME} or {file: PATH}")?;
    let is_name = |it: &str| {
        it.starts_with(char::is_uppercase)
            && it.chars().all(|it| it == '_' || it.is_ascii_uppercase() || it.is_ascii_digit())
    };
    let ends_in_variable = text.rsplit(' ').next().and_then(|it| it.strip_prefix('$')).is_some_and(is_name);
    if ends_in_variable || ["${", "{{", "{env:", "{file:"].iter().any(|it| text.contains(it)) {
        let hint = "Write {env: NAME} as the whole value, without quotes. The variable holds all of it, such as \"Bearer \" too.";
        return Err(field.error("nothing is filled in within a text").hint(hint));
    }
    Ok(text)
}

impl Settings<'_> {
    pub fn text(&self, field: &Field) -> Read<String> {
        let text = match &field.entries("").unwrap_or_default()[..] {
            [only] if &**only.key == "env" => {
                let name = only.value.text("a variable's name")?;
                environment::variable(name)
                    .and_then(|it| it.into_string().ok())
                    .ok_or_else(|| field.error(format!("the variable {name} is not set")))?
            }
            [only] if &**only.key == "file" => {
                let source = Source::open(&self.folder.join(only.value.text("a path")?));
                source.map_err(|findings| field.error(findings.to_string().replacen(":1:1:", ":", 1)))?.text
            }
            _ => written_out(field)?.to_owned(),
        };
        Some(text.trim().to_owned())
            .filter(|it| !it.is_empty())
            .ok_or_else(|| field.error("the value is empty"))
    }

    /// One that is sent to a service. It is a secret if it is not written out.
    pub fn sent_text(&mut self, field: &Field) -> Read<String> {
        let text = self.text(field)?;
        if field.is_map() {
            if text.len() < SHORTEST_SECRET {
                let fault = field.error(
                    "the value counts as a secret, but is too short to be told from other text in replies",
                );
                return Err(
                    fault.hint(format!("Write it out, or give it at least {SHORTEST_SECRET} characters."))
                );
            }
            self.secrets.add(&text);
        }
        Ok(text)
    }

    pub fn parsed<T: FromStr>(&self, field: &Field, what: &str) -> Read<T> {
        self.text(field)?.parse().map_err(|_| field.error(format!("expected {what}")))
    }

    pub fn number(&self, keys: &Keys, key: &str, usual: usize, most: usize) -> Read<usize> {
        let Some(field) = keys.get(key) else { return Ok(usual) };
        let number = self.text(field)?.parse().ok().filter(|it| (1..=most).contains(it));
        number.ok_or_else(|| field.error(format!("{key} must be a whole number from 1 to {most}")))
    }

    pub fn length(&self, keys: &Keys, key: &str) -> Read<Option<Duration>> {
        let Some(field) = keys.get(key) else { return Ok(None) };
        let length = duration(&self.text(field)?).map(|it| Duration::from_micros(it as u64));
        let length = length.filter(|it| !it.is_zero() && *it <= LONGEST);
        length.map(Some).ok_or_else(|| {
            field.error(format!("{key} must be a length of time such as 30s, of at most a year"))
        })
    }

    pub fn url(&mut self, field: &Field, schemes: [&str; 2]) -> Read<Url> {
        let url = self.sent_text(field)?.parse::<Url>().ok();
        let url = url.filter(|it| schemes.contains(&it.scheme()) && it.has_host() && it.fragment().is_none());
        let fault = || {
            let fault = field
                .error(format!("expected a URL that begins with {}:// or {}://", schemes[0], schemes[1]));
            fault.hint("Signs such as # and / in a password must be percent-encoded.")
        };
        url.ok_or_else(fault).inspect(|url| self.secrets.add_parts_of(url, field.is_map()))
    }

    /// PEM is given by its path, or else is itself the value.
    pub fn pem(&self, field: &Field) -> Read<Vec<u8>> {
        let text = self.text(field)?;
        if text.contains("-----BEGIN") {
            return Ok(text.into_bytes());
        }
        let path: PathBuf = self.folder.join(text);
        std::fs::read(&path).map_err(|error| field.error(format!("the file cannot be read: {error}")))
    }
}
