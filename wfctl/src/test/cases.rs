//! A file of tests: names, each with a script whose items may say what they `expect`.

use serde_json::{Map, Value as Json};
use workflow_core::definition::Place;
use workflow_core::definition::document::{Field, Keys, Read, Reader, json_of};
use workflow_core::definition::script::JSON_KEYS;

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
}

pub fn read(reader: &mut Reader, top: &Field) -> Read<Vec<Case>> {
    let entries = top.entries("a map of tests' names to scripts")?;
    if entries.is_empty() {
        return Err(top.error("the file has no tests"));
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
    let expected =
        keys.get("expect").map(|it| reader.keys(it, "an expectation", &["states", "data", "error"]));
    let expected = expected.transpose()?.unwrap_or_default();
    let data =
        expected.get("data").map(|it| it.entries("a map of fields to values").and_then(|_| json_of(it)));
    let error = expected.get("error").map(|it| match it.as_bool() {
        Some(is_refused) => Ok(is_refused.then(String::new)),
        None => it.text("true, or a part of the message").map(|text| Some(text.to_owned())),
    });
    let expectation = Expectation {
        place: field.place.clone(),
        states: expected
            .get("states")
            .map(|list| reader.each(list, |_, it| it.text("a state's name").map(str::to_owned))),
        data: data.transpose()?.and_then(|it| it.as_object().cloned()).unwrap_or_default(),
        error: error.transpose()?.flatten(),
    };
    Ok((Json::Object(deed).to_string(), expectation))
}
