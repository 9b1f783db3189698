//! The configuration as a whole, and what all connections have in common.

use std::path::Path;
use std::time::Duration;

use workflow_core::definition::document::{Entry, Keys, Read, Reader};
use workflow_core::definition::{CONNECTOR_KINDS, Diagnostic, MAX_NAME_BYTES};

use super::email::Mailer;
use super::http::Service;
use super::secrets::{SecretList, Secrets};
use super::settings::Settings;
use super::webhooks::Webhooks;
use crate::files::{Findings, Source};

const COMMON_KEYS: [&str; 6] = ["url", "workflows", "concurrency", "timeout", "lease", "ca"];
const HALF_A_MINUTE: Duration = Duration::from_secs(30);

pub struct Config {
    pub connections: Vec<Connection>,
    pub webhooks: Option<Webhooks>,
    pub secrets: Secrets,
}

pub struct Connection {
    pub queue: String,
    pub workflows: Vec<String>,
    pub concurrency: usize,
    pub timeout: Duration,
    pub lease: Duration,
    pub peer: Peer,
}

pub enum Peer {
    Http(Box<Service>),
    Email(Box<Mailer>),
}

impl Config {
    pub fn read(source: &Source) -> Result<Self, Findings> {
        let mut settings = Settings {
            folder: source.path.parent().unwrap_or(Path::new("")),
            secrets: SecretList::default(),
        };
        let (connections, webhooks) = source.read(|reader, top| {
            let keys = reader.keys(top, "the configuration", &["http", "email", "webhooks"])?;
            let mut connections = Vec::new();
            for (kind, field) in CONNECTOR_KINDS.iter().filter_map(|&kind| Some((kind, keys.get(kind)?))) {
                for entry in field.entries("a map of names to connections")? {
                    let read = connection(reader, &mut settings, kind, &entry);
                    connections.extend(reader.keep(read));
                }
            }
            let webhooks =
                reader.optional(keys.get("webhooks"), |reader, it| Webhooks::read(reader, &mut settings, it));
            if connections.is_empty() && webhooks.is_none() && reader.diagnostics.is_empty() {
                return Err(top.error("the configuration has no connection and no webhook"));
            }
            Ok((connections, webhooks))
        })?;
        Ok(Self { connections, webhooks, secrets: settings.secrets.into_filter() })
    }
}

fn connection(reader: &mut Reader, settings: &mut Settings, kind: &str, entry: &Entry) -> Read<Connection> {
    let own_keys: &[&str] = if kind == "http" { &Service::KEYS } else { &["from"] };
    let keys: Keys = reader.keys(&entry.value, "a connection", &[&COMMON_KEYS, own_keys].concat())?;
    let (queue, mut owner) = (format!("{kind}.{}", entry.key), entry.value.clone());
    owner.place = entry.key_place.clone();
    if queue.len() > MAX_NAME_BYTES {
        return Err(owner.error("the connection's name is too long"));
    }
    let missing = || -> Diagnostic {
        owner.error("connection has no \"workflows\"").hint("List those whose tasks may use it.")
    };
    let workflows = keys.get("workflows").filter(|it| !it.items().is_empty()).ok_or_else(missing)?;
    let lease = settings.length(&keys, "lease")?.unwrap_or(HALF_A_MINUTE);
    if let Some(field) = keys.get("lease").filter(|_| lease < Duration::from_secs(1)) {
        return Err(field.error("lease must be at least a second"));
    }
    Ok(Connection {
        queue,
        workflows: reader.each(workflows, |_, name| settings.text(name)),
        concurrency: settings.number(&keys, "concurrency", if kind == "http" { 16 } else { 4 }, 10_000)?,
        timeout: settings.length(&keys, "timeout")?.unwrap_or(HALF_A_MINUTE),
        lease,
        peer: match kind {
            "http" => Peer::Http(Box::new(Service::read(settings, &keys, &owner)?)),
            _ => Peer::Email(Box::new(Mailer::read(settings, &keys, &owner)?)),
        },
    })
}
