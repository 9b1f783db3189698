//! Ways to write the same thing.

use super::{EVERYTHING, examples, first_error, valid, with_states};
use crate::definition::same_text;
use crate::statechart::StateId;

#[test]
fn how_an_editor_saves_a_definition_does_not_matter() {
    let sql = |source: &str| valid(source).code.sql.into_iter().map(|it| it.text).collect::<Vec<_>>();
    for source in examples().iter().map(String::as_str).chain([EVERYTHING]) {
        let crlf = source.replace('\n', "\r\n");
        for saved in
            [format!("\u{feff}{source}"), format!("---\n{source}"), format!("\u{feff}---\r\n{crlf}"), crlf]
        {
            assert_eq!(valid(&saved).chart, valid(source).chart);
            assert_eq!(sql(&saved), sql(source));
            assert!(same_text(&saved, source));
        }
    }
}

#[test]
fn a_pasted_space_that_breaks_the_layout_is_named() {
    for (line, states) in [
        (4, "a:_{}"),
        (4, "a:_{}\nb: {}"),
        (5, "a:\n__on: {go: a}"),
        (5, "a:\n  entry:_{sql: select 1}"),
        (6, "a:\n  entry:\n    -_sql: select 1"),
        (6, "a:\n  entry:\n    - sql:_select 1"),
        (5, "a:\n  entry: {set: {n:_1}}"),
    ] {
        for (space, name) in [("\u{a0}", "U+00A0"), ("\u{3000}", "U+3000")] {
            let error = first_error(&with_states(&states.replace('_', space)));
            assert_eq!((error.place.line, &error.message[..6]), (line, name), "{states}: {}", error.message);
        }
    }
}

#[test]
fn such_a_space_may_stand_inside_text() {
    for text in ["Prix\u{a0}:\u{a0}10\u{a0}€", "Note:\u{a0}x", "\u{3000}注意", "|\n  \u{a0}x"] {
        valid(&format!("description: {text}\n{}", with_states("a: {}")));
    }
}

#[test]
fn json_gives_the_same_chart_as_yaml() {
    let json = r#"{ "name": "t", "initial": "a", "states": { "a": { "on": { "\ud83d\ude42\/": "a" } } } }"#;
    let chart = valid(&with_states("a: {on: {🙂/: a}}")).chart;
    for space in ["", " ", "\t", "\n\t\t", "\r\n\t", "\n"] {
        let spaced = json.replace(' ', space);
        for source in [
            format!("\u{feff}{spaced}"),
            format!("{space}{spaced}{space}"),
            spaced.replace(':', &format!("{space}:")),
        ] {
            assert_eq!(valid(&source).chart, chart);
        }
    }
}

#[test]
fn numbers_keep_every_digit() {
    let definition = valid(EVERYTHING);
    let data = &definition.code.constants[definition.data.unwrap().0];
    assert_eq!(data.json, r#"{"reminders":0,"price":12345678901234567890.123456789}"#);
}

#[test]
fn the_map_form_tries_the_most_specific_event_first() {
    let chart = valid(&with_states("a: {on: {'*': a, x.*: a, x.y.*: a, x.y: a}}")).chart;
    let order: Vec<_> = chart[StateId(1)].transitions.iter().map(|it| it.events[0].to_string()).collect();
    assert_eq!(order, ["x.y", "x.y.*", "x.*", "*"]);
}

#[test]
fn a_state_may_have_a_name_that_yaml_reads_as_a_value() {
    for name in ["null", "true", "007", "1.50", "no"] {
        for transition in [name.to_owned(), format!("[{name}]"), format!("{{target: {name}}}")] {
            let chart = valid(&with_states(&format!("a: {{on: {{go: {transition}}}}}\n{name}:"))).chart;
            assert_eq!(chart[StateId(1)].transitions[0].targets, [chart.find(name).unwrap()], "{transition}");
        }
    }
}
