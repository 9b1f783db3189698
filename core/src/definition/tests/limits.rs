//! What is at a limit is read, within a test thread's stack, and what is beyond it is refused.

use super::{diagnostics, first_error, valid, with_states};
use crate::definition::{MAX_DEFINITION_BYTES, Severity};

#[track_caller]
fn assert_limit(most: usize, source: impl Fn(usize) -> String) {
    valid(&source(most));
    assert_eq!(first_error(&source(most + 1)).severity, Severity::Limit);
}

fn nested(open: &str, inner: &str, close: &str, depth: usize) -> String {
    format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn a_definition_has_at_most_4_mb() {
    let start = with_states("a:") + "#";
    assert_limit(MAX_DEFINITION_BYTES, |bytes| start.clone() + &"x".repeat(bytes - start.len()));
}

#[test]
fn a_definition_has_at_most_10000_states() {
    assert_limit(10_000, |count| {
        with_states(&(1..count).map(|n| format!("s{n}:\n")).collect::<String>()) + "  a:"
    });
}

#[test]
fn states_nest_at_most_64_levels() {
    assert_limit(64, |levels| {
        let open: String = (1..levels).map(|n| format!("s{n}: {{initial: a, states: {{")).collect();
        with_states(&format!("{open}a: {{}}{}", "}}".repeat(levels - 1)))
    });
}

#[test]
fn a_name_has_at_most_200_bytes() {
    assert_limit(100, |length| with_states(&format!("a:\n{}:", "é".repeat(length))));
    assert_limit(200, |length| with_states(&format!("a: {{on: {{{}: a}}}}", "e".repeat(length))));
}

#[test]
fn aliases_count_at_their_full_size() {
    let levels = (1..30).map(|n| format!("  - &x{n} [{}]\n", format!("*x{}, ", n - 1).repeat(9)));
    let source = with_states("a:") + "meta:\n  - &x0 []\n" + &levels.collect::<String>();
    assert_eq!(first_error(&source).severity, Severity::Limit);
}

#[test]
fn guards_actions_and_values_nest_to_a_limit() {
    let top = |key: &str, value: String| format!("{}{key}: {value}", with_states("a:"));
    assert_limit(253, |depth| top("guards", format!("{{g: {}}}", nested("{not: ", "true", "}", depth))));
    assert_limit(253, |depth| top("entry", nested("{if: true, then: ", "[]", "}", depth)));
    assert_limit(253, |depth| top("entry", format!("{{set: {}}}", nested("{x: ", "1", "}", depth))));
    assert_limit(254, |depth| top("data", nested("{x: ", "1", "}", depth)));
    for open in ["[", "{a: ", "- ", "? "] {
        assert!(first_error(&open.repeat(100_000)).is_error());
    }
}

#[test]
fn a_chain_of_named_actions_has_a_limit() {
    assert_limit(256, |length| {
        let chain: String = (0..length).map(|n| format!("  x{n}: x{}\n", n + 1)).collect();
        format!("{}actions:\n{chain}  x{length}: []", with_states("a:"))
    });
}

#[test]
fn a_flood_of_faults_is_cut_short() {
    let states: String = (0..5000).map(|n| format!("s{n}: {{on: {{go: t{n}}}}}\n")).collect();
    assert!((1000..=1001).contains(&diagnostics(&with_states(&states)).len()));
}
