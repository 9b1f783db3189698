//! Where XState and a definition disagree, the meaning is carried over or the difference is named.

use serde_json::{Value as Json, json};

use super::import;
use super::instance::Instance;

/// Keys that give away a machine's version.
const FOUR: &str = "schema";
const FIVE: &str = "types";

fn machine(version: &str, a: Json) -> String {
    let back = if a["states"]["h"].is_null() { "a" } else { "a.h" };
    let mut machine = json!({version: {}, "initial": "a", "states": {"b": {"on": {"BACK": back}}}});
    machine["states"]["a"] = a;
    machine.to_string()
}

fn names(source: &str, difference: &str) -> bool {
    import(source, None).unwrap().lost.iter().any(|it| it.contains(difference))
}

#[test]
fn an_internal_transition_of_version_4_does_not_leave_an_ancestor() {
    for (internal, expected) in
        [(true, vec!["out_y", "in_x"]), (false, vec!["out_y", "out_a", "in_a", "in_x"])]
    {
        let x = json!({"entry": "in_x", "on": {"NEXT": "y"}});
        let y = json!({"exit": "out_y", "on": {"UP": {"target": "#a", "internal": internal}}});
        let a =
            json!({"id": "a", "entry": "in_a", "exit": "out_a", "initial": "x", "states": {"x": x, "y": y}});
        let source = machine(FOUR, a);
        let mut instance = Instance::import(&source);
        instance.send("NEXT");
        assert_eq!(instance.send("UP"), expected);
        assert!(!names(&source, "again"));
    }
}

#[test]
fn entering_a_state_that_version_4_stays_in_is_named() {
    let up = json!({"GO": {"target": "#a", "internal": true}});
    for (on_a, on_x) in [(json!({"GO": ".x"}), json!({})), (json!({}), up)] {
        let a =
            json!({"id": "a", "initial": "x", "on": on_a, "states": {"x": {"entry": "in_x", "on": on_x}}});
        assert!(names(&machine(FOUR, a), "enters state \"a.x\" again"));
    }
}

#[test]
fn not_entering_the_machine_again_is_named() {
    for reenter in [true, false] {
        let on = json!({"GO": {"target": ".a", "reenter": reenter}});
        let source = json!({"entry": "hello", "on": on, "initial": "a", "states": {"a": {}}});
        assert_eq!(names(&source.to_string(), "enter the machine again"), reenter);
    }
}

#[test]
fn a_transition_to_history_is_named_only_from_inside_its_parent() {
    for version in [FOUR, FIVE] {
        for (on, is_inside) in [(json!({"GO": "h"}), true), (json!({}), false)] {
            let a = json!({"initial": "x", "states": {"x": {"on": on}, "h": {"type": "history"}}});
            assert_eq!(names(&machine(version, a), "history state \"a.h\" from inside"), is_inside);
        }
    }
}

#[test]
fn only_version_5_has_partial_wildcards() {
    for (version, expected, is_named) in [(FOUR, "a", true), (FIVE, "b", false), ("meta", "b", true)] {
        let source = machine(version, json!({"on": {"foo.*": "b"}}));
        let mut instance = Instance::import(&source);
        instance.send("foo.bar");
        assert_eq!(instance.states(), [expected]);
        assert_eq!(names(&source, "wildcard"), is_named);
    }
}

#[test]
fn an_on_error_that_would_take_another_tasks_failure_is_named() {
    let handled = json!({"src": "outer", "onError": "b"});
    for (inner, is_named) in [
        (json!({"src": "inner"}), true),
        (json!({"src": "inner", "onError": {"guard": "mild"}}), true),
        (json!({"src": "inner", "onError": {"actions": "log"}}), false),
    ] {
        let nested = json!({"invoke": handled, "initial": "x", "states": {"x": {"invoke": inner}}});
        for a in [nested, json!({"invoke": [inner, handled]})] {
            assert_eq!(names(&machine(FIVE, a), "also takes a failure"), is_named);
        }
    }
}

#[test]
fn an_event_that_a_region_would_keep_from_its_ancestors_is_named() {
    for (outer, inner, is_named) in [
        (json!({"GO": "b"}), json!({"GO": {}}), true),
        (json!({"GO": "b"}), json!({"*": {}}), true),
        (json!({"*": {"actions": "log"}}), json!({"GO": "y"}), true),
        (json!({"GO": "b"}), json!({"GO": "y"}), false),
        (json!({"GO": "b"}), json!({"OTHER": {}}), false),
    ] {
        let p = json!({"initial": "x", "states": {"x": {"on": inner}, "y": {}}});
        let a = json!({"type": "parallel", "on": outer, "states": {"p": p, "q": {}}});
        assert_eq!(names(&machine(FIVE, a), "may also take an event"), is_named, "{outer} {inner}");
    }
}

#[test]
fn a_final_state_loses_the_states_inside_it() {
    let end = json!({"type": "final", "initial": "x", "states": {"x": {"id": "deep"}}});
    for target in ["end", "end.x", "#deep"] {
        let source = json!({"initial": "a", "states": {"a": {"on": {"GO": target}}, "end": end}}).to_string();
        let mut instance = Instance::import(&source);
        instance.send("GO");
        assert_eq!(instance.states(), ["end"]);
        assert!(names(&source, "the states inside \"end\" are left out"));
    }
}

#[test]
fn a_region_that_leaves_while_another_moves_is_named_unless_for_version_5() {
    for (version, moving, is_named) in [
        (FOUR, "GO", true),
        (FOUR, "*", true),
        ("meta", "GO", true),
        (FOUR, "OTHER", false),
        (FIVE, "GO", false),
    ] {
        let p = json!({"initial": "x", "states": {"x": {"on": {moving: "y"}}, "y": {}}});
        let q = json!({"initial": "x", "states": {"x": {"on": {"GO": "#(machine).b"}}}});
        let a = json!({"type": "parallel", "states": {"p": p, "q": q}});
        assert_eq!(names(&machine(version, a), "while another moves"), is_named, "{version} {moving}");
    }
}

#[test]
fn a_target_in_one_region_from_around_it_is_named_unless_for_version_5() {
    let region = json!({"initial": "x", "states": {"x": {"on": {"NEXT": "y"}}, "y": {}}});
    let p = json!({"type": "parallel", "states": {"r1": region, "r2": region}});
    for (version, target, is_named) in [
        (FOUR, ".p.r2", true),
        (FOUR, ".p.r2.y", true),
        ("meta", ".p.r2", true),
        (FOUR, ".p", false),
        (FIVE, ".p.r2", false),
    ] {
        let source = json!({version: {}, "initial": "p", "on": {"GO": target}, "states": {"p": p}});
        assert_eq!(names(&source.to_string(), "makes the others start over"), is_named, "{version} {target}");
    }
}
