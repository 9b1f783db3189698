//! The script of a simulation: a start, and then what happens to the instance.

use serde_json::Value as Json;

use super::document::{Field, Keys, Outcome, Read, Reader, json_of, read_document};
use super::reader::word;
use super::{Diagnostic, FailureKind, Severity, business_length, excerpt, misreading, words_hint};

const MAX_ITEMS: usize = 10_000;
/// Each with the keys that may stand beside it.
const VERBS: [(&str, &[&str]); 5] = [
    ("start", &["key", "params", "at", "row_name", "actor"]),
    ("send", &["payload", "actor"]),
    ("wait", &[]),
    ("complete", &["result", "actor"]),
    ("fail", &["message", "kind", "code", "details", "actor"]),
];
/// The keys whose values are JSON. All others have text.
pub const JSON_KEYS: [&str; 5] = ["start", "params", "payload", "result", "details"];

#[derive(Debug)]
pub struct Item {
    pub line: usize,
    pub actor: Option<String>,
    pub deed: Deed,
}

#[derive(Debug)]
pub enum Deed {
    Start(Start),
    Send { event: String, payload: Option<Json> },
    Wait(String),
    Complete { state: String, result: Option<Json> },
    Fail { state: String, message: String, kind: FailureKind, code: Option<String>, details: Option<Json> },
}

#[derive(Debug)]
pub struct Start {
    pub data: Option<Json>,
    pub key: Option<String>,
    pub params: Option<Json>,
    pub at: Option<String>,
    pub row_name: Option<String>,
}

/// Whether it has nothing but comments.
pub fn is_blank(source: &str) -> bool {
    source
        .trim_start_matches('\u{feff}')
        .lines()
        .map(str::trim)
        .all(|it| it.is_empty() || it.starts_with('#'))
}

/// The first item is the only start.
pub fn read_script(source: &str) -> Outcome<Vec<Item>> {
    let source = if is_blank(source) { "[]" } else { source };
    read_document(source, |reader, list| reader.script(list, &[]))
}

impl Reader {
    /// Any item may also have the `extra` keys, which are not read.
    pub fn script(&mut self, list: &Field, extra: &[&str]) -> Read<Vec<Item>> {
        let items = list.items();
        if items.len() > MAX_ITEMS {
            let message = format!("the script has more than {MAX_ITEMS} items");
            return Err(Diagnostic::new(Severity::Limit, &list.place, message));
        }
        let first = items.first().ok_or_else(|| {
            list.error("expected a list that begins with \"- start: {}\", but the script is empty")
        })?;
        Ok(self.each(list, |reader, field| {
            let item = reader.script_item(field, extra)?;
            match (matches!(item.deed, Deed::Start(_)), field.place.to_string() == first.place.to_string()) {
                (true, false) => Err(field.error("only the first item can be a \"start\"")),
                (false, true) => Err(field
                    .error("the first item must be a \"start\"")
                    .hint("Begin with \"- start: {}\", or with the instance's data.")),
                _ => Ok(item),
            }
        }))
    }

    fn script_item(&mut self, field: &Field, extra: &[&str]) -> Read<Item> {
        let given = Keys(field.entries("an item such as \"send: submit\" or \"start: {}\"")?);
        let mut verbs =
            VERBS.iter().filter_map(|(verb, others)| Some((*verb, others, given.even_if_null(verb)?)));
        let Some((verb, others, value)) = verbs.next() else {
            let hint = words_hint(given.0.first().map_or("", |it| it.key), &VERBS.map(|it| it.0));
            return Err(field.error("the item does not say what to do").hint(hint));
        };
        if let Some((second, _, place)) = verbs.next() {
            let fault = place.error(format!("the item has both \"{verb}\" and \"{second}\""));
            return Err(fault.hint("Begin each item with \"- \"."));
        }
        let keys = self.keys(field, &format!("a \"{verb}\""), &[&[verb], *others, extra].concat())?;
        let text = |key| keys.get(key).map(|it| it.text("text").map(str::to_owned)).transpose();
        let json = |key| keys.get(key).map(json_of).transpose();
        let object = |key| {
            keys.get(key).map(|it| it.entries("a map of fields to values").and(json_of(it))).transpose()
        };
        let deed = match verb {
            "start" => Deed::Start(Start {
                data: object("start")?,
                key: text("key")?,
                params: object("params")?,
                at: text("at")?,
                row_name: text("row_name")?,
            }),
            "send" => {
                Deed::Send { event: value.name("an event's name")?.to_owned(), payload: json("payload")? }
            }
            "wait" => Deed::Wait(length(value)?),
            "complete" => {
                Deed::Complete { state: value.name("a state's name")?.to_owned(), result: json("result")? }
            }
            _ => Deed::Fail {
                state: value.name("a state's name")?.to_owned(),
                message: text("message")?.unwrap_or_else(|| "failed by the script".to_owned()),
                kind: keys
                    .get("kind")
                    .map_or(Ok(FailureKind::ActionFailed), |it| word(it, "kind of failure"))?,
                code: text("code")?,
                details: json("details")?,
            },
        };
        Ok(Item { line: field.place.line, actor: text("actor")?, deed })
    }
}

fn length(field: &Field) -> Read<String> {
    let text = field.text("a length of time")?;
    match business_length(text).map_or_else(|| misreading(text), Result::err) {
        Some(fault) => Err(field.error(fault.message(&excerpt(text))).hint(fault.hint)),
        None => Ok(text.to_owned()),
    }
}
