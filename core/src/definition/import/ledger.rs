//! What an import keeps count of: names in use, stand-ins for script, and losses.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Value as Json, json};

use super::writer::{Map, comment};
use crate::definition::{MAX_NAME_BYTES, excerpt};
use crate::statechart::is_reserved;

/// Put before the name of a chart's own event that would pass for one of the engine's.
pub const EVENT_PREFIX: &str = "_";

/// Hands out names that are unique and short enough.
#[derive(Default)]
pub struct Names {
    taken: HashSet<String>,
    repeats: HashMap<String, usize>,
}

impl Names {
    pub fn claim(&mut self, wanted: &str) -> String {
        crate::interrupts::checkpoint();
        if (1..=MAX_NAME_BYTES).contains(&wanted.len()) && self.taken.insert(wanted.to_owned()) {
            return wanted.to_owned();
        }
        let stem = &wanted[..wanted.floor_char_boundary(MAX_NAME_BYTES - 10)];
        let number = self.repeats.entry(stem.to_owned()).or_insert(1);
        loop {
            *number += 1;
            let name = format!("{stem}_{number}");
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }
}

pub fn clip(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
}

/// The top level's `guards` or `actions`.
#[derive(Default)]
pub struct StandIns {
    names: Names,
    by_original: HashMap<String, String>,
    pub entries: Map,
}

impl StandIns {
    /// The name, and whether it is new.
    fn add(&mut self, wanted: &str, original: &str, body: Json) -> (String, bool) {
        if let Some(name) = self.by_original.get(original) {
            return (name.clone(), false);
        }
        // A guard's name is trimmed where it is used, and "true" is a guard already.
        let wanted = wanted.trim();
        let is_verdict = wanted.to_lowercase().parse::<bool>().is_ok();
        let name = self.names.claim(&format!("{wanted}{}", if is_verdict { "_" } else { "" }));
        self.by_original.insert(original.to_owned(), name.clone());
        comment(&mut self.entries, original);
        self.entries.insert(name.clone(), body);
        (name, true)
    }
}

#[derive(Default)]
pub struct Ledger {
    pub states: Names,
    pub guards: StandIns,
    pub actions: StandIns,
    /// The reserved names of events that the chart sends.
    pub reserved_events: BTreeSet<String>,
    losses: Vec<(usize, String)>,
    named: HashSet<String>,
}

impl Ledger {
    /// A repeat is named only once.
    pub fn lose(&mut self, line: usize, what: String) {
        if self.named.insert(what.clone()) {
            self.losses.push((line, what));
        }
    }

    pub fn into_losses(mut self) -> Vec<String> {
        self.losses.sort_by_key(|(line, _)| *line);
        self.losses.into_iter().map(|(line, what)| format!("line {line}: {what}")).collect()
    }

    pub fn state_name(&mut self, line: usize, wanted: &str) -> String {
        let name = self.states.claim(wanted);
        if name != wanted {
            self.lose(line, format!("state \"{}\" is renamed \"{name}\"", brief(wanted)));
        }
        name
    }

    pub fn false_guard(&mut self, line: usize, wanted: &str, original: &str) -> Json {
        let (name, is_new) = self.guards.add(wanted, original, json!(false));
        if is_new {
            self.lose(line, format!("guard {} is always false", mention(&name, original)));
        }
        json!(name)
    }

    pub fn empty_action(&mut self, line: usize, wanted: &str, original: &str) -> Json {
        let (name, is_new) = self.actions.add(wanted, original, json!([]));
        if is_new {
            self.lose(line, format!("action {} does nothing", mention(&name, original)));
        }
        json!(name)
    }

    /// Makes a timer or a send one that is never due.
    pub fn never_due(&mut self, line: usize, keys: &mut Map, original: &str) {
        self.lose(line, format!("delay \"{}\" is never due", brief(original)));
        comment(keys, &format!("delay: {original}"));
        keys.insert("at".into(), Json::Null);
    }

    /// The name under which the chart can send `event`.
    pub fn sent_event(&mut self, line: usize, event: &str) -> String {
        if !is_reserved(event) {
            return event.to_owned();
        }
        self.reserved_events.insert(event.to_owned());
        self.rename_event(line, event)
    }

    pub fn rename_event(&mut self, line: usize, event: &str) -> String {
        let shown = brief(event);
        self.lose(
            line,
            format!("event \"{shown}\" has a reserved name, and is renamed \"{EVENT_PREFIX}{shown}\""),
        );
        format!("{EVENT_PREFIX}{event}")
    }
}

fn mention(name: &str, original: &str) -> String {
    if name == original { format!("\"{name}\"") } else { format!("\"{name}\" ({})", brief(original)) }
}

/// On one line, and short.
pub fn brief(text: &str) -> String {
    excerpt(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}
