//! schema/definition.schema.json, held to the reader. The reader's hints list its keys and words.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use serde_json::Value as Json;
use strum::VariantNames;

use super::{EVERYTHING, examples, first_error, with_states};
use crate::definition::FailureKind;

/// Like no key or word, so that the hint is a list and not a guess.
const NONSENSE: &str = "zzzzzzzzzzzz";

/// For each of the schema's maps, a state and some top-level keys, with such a map at `@`.
const PLACES: &[(&str, &str, &str)] = &[
    ("state", "@", ""),
    ("transition", "{always: @}", ""),
    ("event_transition", "{on: [@]}", ""),
    ("timer", "{after: @}", ""),
    ("combined_guard", "{always: {guard: @}}", ""),
    ("action", "{entry: @}", ""),
    ("raise", "{entry: {raise: @}}", ""),
    ("send", "{entry: {send: @}}", ""),
    ("recipient", "{entry: {send: {event: e, to: @}}}", ""),
    ("set_aside", "{entry: {set_aside: @}}", ""),
    ("spawn", "{entry: {spawn: @}}", ""),
    ("job", "{job: @}", ""),
    ("task", "{task: @}", ""),
    ("error_transition", "{on_error: @}", ""),
    ("form_field", "{task: {queue: q, form: {f: @}}}", ""),
    ("due_time", "{task: {queue: q, due: @}}", ""),
    ("http", "{task: {http: @}}", ""),
    ("email", "{task: {email: @}}", ""),
    ("limit", "{task: {queue: q, limits: @}}", ""),
    ("undo", "{undo: @}", ""),
    ("computed_queue", "{task: {queue: @}}", ""),
    ("computed", "{after: {delay: @, target: a}}", ""),
    ("join", "{join: @}", ""),
    ("subprocess", "{subprocess: @}", ""),
    ("retry", "", "retry: @"),
    ("problems", "", "problems: @"),
    ("param", "", "params: {p: @}"),
];

fn schema() -> Json {
    serde_json::from_str(include_str!("../../../../schema/definition.schema.json")).unwrap()
}

/// For each source, what Ajv has against it.
fn objections(sources: &[String]) -> Vec<Option<String>> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/tools/check-schema.mjs");
    let mut node =
        Command::new("node").arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let sent = serde_json::to_writer(node.stdin.take().unwrap(), sources);
    let output = node.wait_with_output().unwrap();
    assert!(sent.is_ok() && output.status.success(), "{script} failed; `make test` installs its packages");
    serde_json::from_slice(&output.stdout).unwrap()
}

fn definition_with(map: &str, contents: &str) -> String {
    let (_, state, top) = PLACES.iter().find(|(name, ..)| *name == map).unwrap();
    (with_states(&format!("a: {state}")) + top).replace('@', &format!("{{{contents}}}"))
}

fn listed_in_hint(source: &str) -> BTreeSet<String> {
    let hint = first_error(source).hint.unwrap();
    hint.split_once(" are: ").unwrap().1.trim_end_matches('.').split(", ").map(str::to_owned).collect()
}

fn keys(map: &Json) -> BTreeSet<String> {
    map["properties"].as_object().unwrap().keys().cloned().collect()
}

#[test]
fn the_schema_accepts_the_examples() {
    let sources = [examples(), vec![EVERYTHING.to_owned()]].concat();
    for (source, objection) in sources.iter().zip(objections(&sources)) {
        assert_eq!(objection, None, "{source}");
    }
}

#[test]
fn the_schema_has_the_readers_keys_and_allows_no_others() {
    let schema = schema();
    let top = with_states("a:") + NONSENSE + ": 1";
    assert_eq!(keys(&schema), listed_in_hint(&top));
    assert_eq!(schema["additionalProperties"], false);

    let maps = schema["definitions"].as_object().unwrap().iter();
    for (name, map) in maps.filter(|(_, map)| map.get("properties").is_some()) {
        let expected = match name.as_str() {
            "flows" => FailureKind::VARIANTS.iter().chain(&["default"]).map(|it| it.to_string()).collect(),
            _ => listed_in_hint(&definition_with(name, &format!("{NONSENSE}: 1"))),
        };
        assert_eq!(keys(map), expected, "{name}");
        assert_eq!(map["additionalProperties"], false, "{name}");
    }
}

#[test]
fn the_schema_has_the_readers_words() {
    let schema = schema();
    let words = |list: &Json| serde_json::from_value::<BTreeSet<String>>(list["enum"].clone()).unwrap();
    for (map, key, required) in [
        ("state", "type", ""),
        ("send", "unhandled", "event: e"),
        ("spawn", "transaction", "workflow: w, loop: l"),
        ("spawn", "on_item_error", "workflow: w, loop: l"),
        ("join", "wait_for", "loop: l"),
        ("join", "unfinished", "loop: l"),
        ("param", "mode", ""),
        ("param", "type", ""),
    ] {
        let property = &schema["definitions"][map]["properties"][key];
        let source = definition_with(map, &format!("{key}: {NONSENSE}, {required}"));
        assert_eq!(words(property.pointer("/anyOf/0").unwrap_or(property)), listed_in_hint(&source), "{key}");
    }
    let capabilities = with_states("a:") + "capabilities: " + NONSENSE;
    assert_eq!(words(&schema["definitions"]["capability"]), listed_in_hint(&capabilities));
}

#[test]
fn the_schema_refuses_what_the_reader_refuses_for_its_shape() {
    let states = [
        "{entyr: x}",
        "{type: finale}",
        "{on: {go: {targte: a}}}",
        "{on: [{target: a}]}",
        "{after: {target: a}}",
        "{after: {delay: 5, target: a}}",
        "{entry: {sql: select 1, raise: e}}",
        "{entry: {raise: e, into: x}}",
        "{task: {input: 1}}",
    ];
    let sources = states.map(|state| with_states(&format!("a: {state}")));
    for (source, objection) in sources.iter().zip(objections(&sources)) {
        assert!(objection.is_some() && first_error(source).is_error(), "{source}");
    }
}
