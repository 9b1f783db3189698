//! A file of tests: names, each with a script whose items may say what they `expect`.

use serde_json::{Map, Value as Json};
use workflow_core::definition::document::{Field, Keys, Read, Reader, json_of};
use workflow_core::definition::script::{JSON_KEYS, is_blank};
use workflow_core::definition::{Diagnostic, Place};

use crate::files::{Findings, Source};

const NO_TESTS: &str = "the file has no tests";

pub struct Case {
    pub name: String,
    pub place: Place,
    /// For `wf_simulate`, with each item on its own line.
    pub script: String,
    pub items: Vec<Expectation>,
}

pub struct Expectation {
    pub place: Place,
    pub states: Option<Vec<String>>,
    pub data: Map<String, Json>,
    /// A part of the message. With None, the item must not be refused.
    pub error: Option<String>,
    /// A part of the message of each problem that the item opens. With None, it must open none.
    pub problem: Option<String>,
}

pub fn read_file(source: &Source) -> Result<Vec<Case>, Findings> {
    if is_blank(&source.text) {
        return Err(source.findings(&[Diagnostic::error(&Place::top(1), NO_TESTS)]));
    }
    source.read(read)
}

fn read(reader: &mut Reader, top: &Field) -> Read<Vec<Case>> {
    let entries = top.entries("a map of tests' names to scripts")?;
    if entries.is_empty() {
        return Err(top.error(NO_TESTS));
    }
    let case = |entry: &workflow_core::definition::document::Entry| {
        let items = reader.optional(Some(&entry.value), |reader, list| reader.script(list, &["expect"]))?;
        let items = (items.len() == entry.value.items().len()).then(|| reader.each(&entry.value, item))?;
        let (lines, items): (Vec<_>, _) = items.into_iter().unzip();
        let script = format!("[{}]", lines.join(",\n "));
        Some(Case { name: entry.key.to_string(), place: entry.key_place.clone(), script, items })
    };
    Ok(entries.iter().filter_map(case).collect())
}

fn item(reader: &mut Reader, field: &Field) -> Read<(String, Expectation)> {
    let (keys, mut deed) = (Keys(field.entries("an item")?), Map::new());
    for entry in keys.0.iter().filter(|it| &**it.key != "expect") {
        let is_json = JSON_KEYS.contains(&&**entry.key) || entry.value.is_null();
        deed.insert(
            entry.key.to_string(),
            if is_json { json_of(&entry.value)? } else { entry.value.text("text")?.into() },
        );
    }
    let expected = keys
        .get("expect")
        .map(|it| reader.keys(it, "an expectation", &["states", "data", "error", "problem"]));
    let expected = expected.transpose()?.unwrap_or_default();
    let mut checks = keys.0.iter().filter(|it| &**it.key == "expect").chain(&expected.0);
    if let Some(empty) = checks.find(|it| it.value.is_null()) {
        let fault = empty.value.error(format!("\"{}\" is left empty, so it checks nothing", empty.key));
        return Err(fault.hint("Give it a value, or leave it out."));
    }
    let data =
        expected.get("data").map(|it| it.entries("a map of fields to values").and_then(|_| json_of(it)));
    let expectation = Expectation {
        place: field.place.clone(),
        states: expected
            .get("states")
            .map(|list| reader.each(list, |_, it| it.text("a state's name").map(str::to_owned))),
        data: data.transpose()?.and_then(|it| it.as_object().cloned()).unwrap_or_default(),
        error: part_of_message(expected.get("error"))?,
        problem: part_of_message(expected.get("problem"))?,
    };
    Ok((Json::Object(deed).to_string(), expectation))
}

/// `true` stands for any message, and `false` for none.
fn part_of_message(field: Option<&Field>) -> Read<Option<String>> {
    let Some(field) = field else { return Ok(None) };
    match field.as_bool() {
        Some(is_expected) => Ok(is_expected.then(String::new)),
        None => field.text("true, or a part of the message").map(|text| Some(text.to_owned())),
    }
}
