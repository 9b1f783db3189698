//! Texts that have a meaning, but not the one that they seem to. They are refused, yet still load.

use super::{diagnostics, valid, with_states};
use crate::definition::{Severity, bare_sql};

/// The line, counted within `states`, and the message of each mistake.
#[track_caller]
fn mistakes(states: &str) -> Vec<(usize, String)> {
    valid(&with_states(states));
    let found = diagnostics(&with_states(states)).into_iter().filter(|it| it.severity == Severity::Mistake);
    found.map(|it| (it.place.line - 3, it.message)).collect()
}

fn data(value: &str) -> String {
    valid(&format!("{}data:\n  v: {value}", with_states("a:"))).code.constants[0].json.clone()
}

#[test]
fn sql_that_folding_puts_into_a_comment_is_a_mistake() {
    for (sql, line) in [
        ("delete from t -- all?\n      where a", Some(4)),
        (">\n      delete from t -- all?\n      where a", Some(5)),
        (">-\n      -- why\n      -- and why\n      delete from t", Some(6)),
        ("\"delete from t -- all?\n      where a\"", Some(4)),
        ("'select ''é'' -- one\n      , 2'", Some(4)),
        ("do $$ begin -- first\n      delete from t; end $$", Some(4)),
        ("|\n      delete from t -- all?\n      where a", None),
        (">\n      delete from t -- all?\n        where a", None),
        ("delete from t -- all?\n\n      where a", None),
        ("delete from t\n      where a -- only those\n      -- and no more", None),
        ("select '--', \"--\", $x$--$x$, e'\\'--', /* /* */ -- */ 1\n      from t", None),
    ] {
        let found = mistakes(&format!("a:\n  entry:\n    sql: {sql}"));
        assert_eq!(found.first().map(|it| it.0), line, "{sql}");
    }
    for key in
        ["always:\n    target: a\n    guard", "entry:\n    set:\n      x", "after:\n    target: a\n    at"]
    {
        assert_eq!(mistakes(&format!("a:\n  {key}: >\n        f(1) -- why\n        + 2")).len(), 1, "{key}");
    }
}

#[test]
fn an_interval_that_postgres_would_misread_is_a_mistake() {
    let is_mistake = |text| !mistakes(&format!("a: {{after: {{delay: '{text}', target: a}}}}")).is_empty();
    for text in [
        "1,5 hours",
        "1h30",
        "1 hour 30",
        "1 000 seconds",
        "1-2 days",
        "1M",
        "1:30 minutes",
        "2 * 3 hours",
        "P1",
        "P1DT12",
        "5",
    ] {
        assert!(is_mistake(text), "{text}");
    }
    for text in [
        "1.5 hours",
        "1h30m",
        "1 day, 2 hours",
        "01:30",
        "1:30 hours",
        "1 12:00:00",
        "1 day 02:00",
        "P1M",
        "0",
    ] {
        assert!(!is_mistake(text), "{text}");
    }
}

#[test]
fn a_tag_is_honoured_or_a_mistake() {
    for (value, json) in
        [("!!int \"5\"", "5"), ("!!float '1.5'", "1.5"), ("!!bool \"true\"", "true"), ("!!str 5", "\"5\"")]
    {
        assert_eq!(data(value), format!("{{\"v\":{json}}}"));
    }
    for value in ["!!int five", "!!int 1.5", "!!bool 1", "!!null x", "!!str [a]", "!!seq {a: b}"] {
        assert_eq!(mistakes(&format!("a: {{meta: {value}}}")).len(), 1, "{value}");
    }
}

#[test]
fn a_stray_no_break_space_is_named() {
    for value in [
        "\n    max:\u{a0}5",
        "true\u{a0}",
        "\u{a0}5",
        "5\u{a0}# five",
        "\n    - 5\u{202f}",
        "\n    max\u{a0}: 5",
    ] {
        let found = mistakes(&format!("a:\n  meta: {value}"));
        assert!(matches!(&found[..], [(_, message)] if message.contains("looks like a space")), "{value}");
    }
    for keys in ["meta: 10\u{a0}km", "meta: \"5\u{a0}\"", "description: Note:\u{a0}text"] {
        assert_eq!(mistakes(&format!("a:\n  {keys}")), [], "{keys}");
    }
}

#[test]
fn a_timers_id_is_unique_in_its_state() {
    let timer = "{id: x, delay: 1s, target: a}";
    valid(&with_states(&format!("a: {{after: {timer}}}\nb: {{after: {timer}}}")));
    let repeated = diagnostics(&with_states(&format!("a: {{after: [{timer}, {timer}]}}")));
    assert!(repeated[0].is_fatal() && repeated[0].message.contains("has the id \"x\""));
}

#[test]
fn bare_sql_differs_only_where_the_meaning_may() {
    assert_eq!(bare_sql("a+B -- c\n||'x  Y'"), bare_sql("A + b /* d */ || 'x  Y'"));
    assert_ne!(bare_sql("'x y'"), bare_sql("'x  y'"));
    assert_ne!(bare_sql("a b"), bare_sql("ab"));
}
