//! XState's guards and actions. Most are only names; a few built-in ones survive as JSON.

use serde_json::{Value as Json, json};

use super::tree::ROOT;
use super::version::Version;
use super::{Converter, constant};
use crate::definition::field::Field;
use crate::definition::import::draft::put;
use crate::definition::import::ledger::clip;
use crate::definition::import::writer::Map;
use crate::definition::reader::Read;

/// A name for its stand-in, and how it was written.
fn name_and_original(value: &Json, fallback: &str) -> (String, String) {
    let name = value.as_str().or(value["name"].as_str().filter(|_| value["type"] == "xstate.guard"));
    let name = name.or(value["type"].as_str());
    let is_only_name = value.as_object().is_none_or(|keys| keys.len() == 1);
    let original = name.filter(|_| is_only_name).map_or_else(|| value.to_string(), str::to_owned);
    (name.unwrap_or(fallback).to_owned(), original)
}

impl Converter<'_> {
    pub(super) fn actions(&mut self, field: Option<&Field>) -> Read<Vec<Json>> {
        let mut actions = Vec::new();
        for item in field.map(Field::items).unwrap_or_default() {
            let (value, line) = (constant(&item)?, item.place.line);
            actions.push(self.built_in_action(&value, line).unwrap_or_else(|| {
                let (name, original) = name_and_original(&value, "inline_action");
                self.ledger.empty_action(line, &name, &original)
            }));
        }
        Ok(actions)
    }

    fn built_in_action(&mut self, action: &Json, line: usize) -> Option<Json> {
        let kind = action["type"].as_str()?.strip_prefix("xstate.")?;
        let given = action.get("params").unwrap_or(action);
        let text = |value: &Json| value.as_str().filter(|it| !it.is_empty()).map(|it| clip(it).to_owned());
        let to = match (kind, given["to"].as_str()) {
            ("cancel", _) => return Some(json!({"cancel": text(&given["sendId"])?})),
            ("raise" | "send", None) => None,
            ("send", Some("#_parent")) => Some("parent"),
            _ => return None,
        };
        let event = text(&given["event"]).or_else(|| text(&given["event"]["type"]))?;
        let event = if self.version == Some(Version::Four) { self.event_name(line, &event) } else { event };
        let mut keys = Map::from_iter([("event".into(), self.ledger.sent_event(line, &event).into())]);
        let mut payload = given["event"].as_object().cloned().unwrap_or_default();
        payload.shift_remove("type");
        put(&mut keys, "payload", (!payload.is_empty()).then(|| json!({"literal": payload})));
        let delay = &given["delay"];
        if kind == "raise" && delay.is_null() {
            return Some(json!({"raise": keys}));
        }
        put(&mut keys, "to", to);
        put(&mut keys, "id", text(&given["id"]));
        if !delay.is_null() {
            self.delay(line, &mut keys, &text(delay).unwrap_or_else(|| delay.to_string()));
        }
        Some(json!({"send": keys}))
    }

    pub(super) fn guard(&mut self, field: &Field) -> Read<Json> {
        let value = constant(field)?;
        if value.is_boolean() {
            return Ok(value);
        }
        let (name, original) = name_and_original(&value, "inline_guard");
        Ok(self.ledger.false_guard(field.place.line, &name, &original))
    }

    /// Version 4's `in`: an id, or a state value that is relative to the source's grandparent.
    pub(super) fn in_guard(&self, source: usize, field: &Field) -> Read<Json> {
        self.state_value(self.tree.lineage(source).nth(2).unwrap_or(ROOT), field)
    }

    fn state_value(&self, scope: usize, field: &Field) -> Read<Json> {
        let tree = self.tree;
        if field.is_map() {
            let parts = field.entries("")?.into_iter().map(|entry| {
                let child =
                    tree.child(scope, entry.key).ok_or_else(|| tree.unknown(scope, field, entry.key))?;
                self.state_value(child, &entry.value)
            });
            let parts = parts.collect::<Read<Vec<_>>>()?;
            if !parts.is_empty() {
                return Ok(parts.into());
            }
        }
        let text = if field.is_map() { "" } else { field.text("a state")? };
        let found = text.strip_prefix('#').map_or_else(|| tree.descend(scope, text), |id| tree.by_id(id));
        let node = found.ok_or_else(|| tree.unknown(scope, field, text))?;
        Ok(if node == ROOT { json!(true) } else { json!({"in": tree.nodes[node].name}) })
    }
}
