//! Imported charts are run, to see that they mean what their originals do.

mod differences;
mod instance;
mod published;
mod scxml;
mod serialized;
mod xstate;

use proptest::prelude::*;

use super::{Imported, import};
use crate::definition::tests::robustness::mutations;
use crate::definition::tests::valid;
use crate::definition::{Reading, Severity, read};
use crate::statechart::tests::seeded;

pub const SAMPLES: [&str; 4] = [scxml::SAMPLE, xstate::SAMPLE, serialized::FOUR, serialized::FIVE];

#[track_caller]
fn assert_lost(imported: &Imported, wanted: &[&str]) {
    for part in wanted {
        assert!(imported.lost.iter().any(|it| it.contains(part)), "{part} in {:#?}", imported.lost);
    }
}

#[track_caller]
fn assert_refused(source: &str, line: usize, message: &str) {
    let fault = import(source, None).unwrap_err();
    assert!(fault.message.contains(message) && fault.place.line == line, "{fault:?}");
}

#[test]
fn the_name_is_the_one_given_or_else_the_charts_own() {
    let name = |source, given| valid(&import(source, given).unwrap().yaml).name;
    assert_eq!(name(r#"{"id": "own", "states": {"a": {}}}"#, Some("given")), "given");
    assert_eq!(name(r#"{"id": "own", "states": {"a": {}}}"#, None), "own");
    assert_eq!(name("<scxml name='own'><state/></scxml>", None), "own");
    assert_eq!(name("<scxml><state/></scxml>", None), "imported");
}

#[test]
fn another_format_is_refused() {
    for source in ["", "name: x", "[]", "createMachine({})"] {
        assert_refused(source, 1, "neither SCXML nor");
    }
}

#[test]
fn deep_nesting_is_a_limit() {
    let nest = |open: &str, close: &str, depth| open.repeat(depth) + &close.repeat(depth);
    let in_entry = |content| format!("<scxml><state><onentry>{content}</onentry></state></scxml>");
    for source in [
        format!("<scxml>{}</scxml>", nest("<state>", "</state>", 50_000)),
        in_entry(nest("<if cond='x'>", "</if>", 50_000)),
        in_entry(nest("<if cond='x'><log/>", "</if>", 199)),
        in_entry(format!("<if cond='x'>{}</if>", "<elseif cond='y'/>".repeat(50_000))),
        format!("<scxml><state>{}</state></scxml>", "<invoke/>".repeat(10_000)),
        format!("{}{{}}{}", r#"{"states": {"a": "#.repeat(100), "}}".repeat(100)),
        format!(r#"{{"context": {}}}"#, nest("[", "]", 50_000)),
    ] {
        assert_eq!(import(&source, None).unwrap_err().severity, Severity::Limit);
    }
}

#[test]
fn nesting_within_the_limits_is_imported() {
    let nest = |open: &str, close: &str, depth| open.repeat(depth) + &close.repeat(depth);
    let script = format!(
        "<onentry>{}<if cond='{}'/></onentry>",
        nest("<foreach>", "</foreach>", 50_000),
        nest("(", ")", 50_000)
    );
    for source in [
        format!("<scxml>{}</scxml>", nest("<state>", "</state>", 64)),
        format!("<scxml><state>{script}</state></scxml>"),
        format!("{}{{}}{}", r#"{"states": {"a_long_key": "#.repeat(64), "}}".repeat(64)),
        format!(r#"{{"context": {{"a": {}}}, "states": {{"a": {{}}}}}}"#, nest("[", "]", 250)),
    ] {
        valid(&import(&source, None).unwrap().yaml);
    }
}

fn awkward_text() -> impl Strategy<Value = String> {
    let words = &[
        "null",
        "true",
        "007",
        "1e3",
        "~",
        "<<",
        "a: b",
        "a #b",
        "- a",
        "1 ",
        "event",
        "\u{85}\u{feff}",
        "\r\n",
    ][..];
    prop_oneof![prop::sample::select(words).prop_map(str::to_owned), "[ -~]{1,6}", "[^\0]{1,20}"]
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn text_stays_text(text in awkward_text()) {
        let event = format!("e{text}");
        let data = serde_json::json!({&text: [&text], "long": {"k".repeat(1100) + &text: 1}});
        let state = serde_json::json!({
            "id": "it", "entry": text, "description": text,
            "on": {&event: {"target": "#it", "guard": text, "reenter": true}},
            "after": {format!("x{text}"): "#it"},
        });
        let machine = serde_json::json!({"id": text, "context": data, "states": {&text: state}});
        let definition = valid(&import(&machine.to_string(), None).unwrap().yaml);

        prop_assert_eq!(&definition.name, &text);
        prop_assert_eq!(definition.chart.names().collect::<Vec<_>>(), [&text]);
        prop_assert_eq!(&definition.code.constants[0].json, &data.to_string());
        prop_assert!(definition.code.sql.is_empty());
    }

    #[test]
    fn a_mutated_chart_is_imported_or_refused(source in prop_oneof![mutations(scxml::SAMPLE), mutations(xstate::SAMPLE), mutations(serialized::FOUR), mutations(serialized::FIVE)]) {
        match import(&source, None) {
            Ok(imported) => {
                let has_no_sql = matches!(read(&imported.yaml), Reading::Valid { definition, .. } if definition.code.sql.is_empty());
                prop_assert!(has_no_sql, "{}", imported.yaml);
            }
            Err(fault) => prop_assert!((1..=source.split(['\n', '\r']).count()).contains(&fault.place.line)),
        }
    }
}
