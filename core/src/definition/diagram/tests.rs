//! What diagrams say. That Graphviz and Mermaid read them is tested with the SQL functions.

use std::collections::BTreeSet;

use super::{DiagramFormat, describe_guard, draw};
use crate::definition::tests::{EVERYTHING, valid, with_states};
use crate::statechart::StateId;

const FORMATS: [DiagramFormat; 2] = [DiagramFormat::Mermaid, DiagramFormat::Dot];

fn drawn(source: &str, format: DiagramFormat, active: &[&str]) -> String {
    let definition = valid(source);
    let active: BTreeSet<_> = active.iter().map(|name| definition.chart.find(name).unwrap()).collect();
    draw(&definition, format, &active)
}

#[test]
fn a_guard_is_described_as_its_author_would_say_it() {
    for (guard, expected) in [
        ("large", "large"),
        ("wf.id > 1", "wf.id > 1"),
        ("{not: {in: a}}", "not in a"),
        ("{not: wf.id > 1}", "not (wf.id > 1)"),
        ("[large, {any: [false, wf.id > 1]}]", "large and (false or (wf.id > 1))"),
        ("[]", "true"),
        ("{any: []}", "false"),
    ] {
        let source =
            with_states(&format!("a: {{on: {{go: {{guard: {guard}}}}}}}")) + "guards: {large: wf.id > 9}";
        let definition = valid(&source);
        let guard = definition.chart[StateId(1)].transitions[0].guard.unwrap();
        assert_eq!(describe_guard(&definition, guard), expected);
    }
}

#[test]
fn both_formats_show_guards_timers_history_and_work() {
    for format in FORMATS {
        let diagram = drawn(EVERYTHING, format, &[]);
        for part in [
            "[large]",
            "demote [wf.actor = 'boss']",
            "every 2 business days from wf.now (desk) / remind",
            "at wf.now + interval '1 year' (follows the data)",
            "alias wf.data",
            "deep history",
            "task on wf.key",
            "job while large",
            "join lines",
            "undo / task on refunds, with a form, due after 2 business days (office), within bank and branch",
            "compensate paying",
            "[code declined]",
            "subprocess child",
        ] {
            assert!(diagram.contains(part), "{part} in {diagram}");
        }
        assert!(!diagram.contains("wf.after") && !diagram.contains("done.state"), "{diagram}");
    }
}

#[test]
fn only_the_active_states_and_their_ancestors_are_marked() {
    let source = with_states("a: {initial: b, states: {b: {}, c: {}}}");
    for format in FORMATS {
        assert!(!drawn(&source, format, &[]).contains("active"));
    }
    let mermaid = drawn(&source, DiagramFormat::Mermaid, &["c"]);
    assert!(
        mermaid.contains("class s3 active\n") && mermaid.contains("class s1 active_parent\n"),
        "{mermaid}"
    );
    assert_eq!(drawn(&source, DiagramFormat::Dot, &["c"]).matches("class=active").count(), 2);
}

#[test]
fn a_state_with_many_details_shows_the_first() {
    let events: Vec<_> = (1..=100).map(|number| format!("e{number}: {{}}")).collect();
    let diagram =
        drawn(&with_states(&format!("a: {{on: {{{}}}}}", events.join(", "))), DiagramFormat::Mermaid, &[]);
    assert!(diagram.contains("e19<br>and 81 more"), "{diagram}");
}

#[test]
fn arrows_leave_a_dot_cluster_from_its_foot_and_returns_do_not_lift_it() {
    let source = with_states("a: {initial: b, on: {park: c}, states: {b: {}}}\nc: {on: {unpark: b}}");
    let diagram = drawn(&source, DiagramFormat::Dot, &[]);
    for edge in [
        "s2 -> s1_foot [style=invis]",
        "s1_foot -> s3 [label=\" park \", ltail=cluster_s1]",
        "s2 -> s3 [label=\" unpark \", dir=back]",
    ] {
        assert!(diagram.contains(edge), "{edge} in {diagram}");
    }
}
