//! What is allowed, but probably a mistake.

use super::{EVERYTHING, diagnostics, examples, with_states};

/// Asserts on which lines of `states`, counted from 1, there is a warning with these words.
#[track_caller]
fn assert_warns(words: &str, states: &str, lines: &[usize]) {
    let found = diagnostics(&with_states(states));
    assert!(!found.iter().any(|it| it.is_error()), "{found:#?}");
    let marked: Vec<_> =
        found.iter().filter(|it| it.message.contains(words)).map(|it| it.place.line - 3).collect();
    assert_eq!(marked, lines, "{states}");
}

#[test]
fn the_examples_have_no_warnings() {
    for source in examples().iter().map(String::as_str).chain([EVERYTHING]) {
        let found = diagnostics(source);
        assert!(found.is_empty(), "{found:#?}\n{source}");
    }
}

#[test]
fn an_unreachable_state_gets_no_other_warning() {
    assert_warns("", "a: {on: {go: a}}\nb: {initial: c, states: {c: {after: {delay: 1s, event: e}}}}", &[2]);
}

#[test]
fn a_state_in_which_nothing_can_happen_is_a_dead_end() {
    for states in [
        "a: {on: {go: b}}\nb: {}",
        "a: {on: {go: b}}\nb: {task: {queue: q}, on_error: a}",
        "a: {initial: b, on_done: a, states: {b: {on: {x: c, y: d}},\n  c: {}, d: {type: final}}}",
        "a: {type: parallel, states: {p: {initial: b, states: {b: {on: {go: b}}}},\n  q: {}}}",
    ] {
        assert_warns("dead end", states, &[2]);
    }
}

#[test]
fn a_state_that_anything_can_move_is_no_dead_end() {
    for states in [
        "a: {type: final}",
        "a: {on: {count: {}}}",
        "a: {after: {delay: 1s, target: a}}",
        "a: {task: {queue: q}, on_done: a}",
        "a: {initial: b, on: {go: a}, states: {b: {}}}",
        "a: {type: parallel, states: {p: {on: {go: z}}, q: {}}}\nz: {type: final}",
    ] {
        assert_warns("dead end", states, &[]);
    }
}

#[test]
fn a_transition_behind_one_that_always_wins_is_shadowed() {
    for states in [
        "a: {on: {go: [a,\n  {guard: wf.id > 1, target: a}]}}",
        "a: {on: {go: [{guard: true, target: a},\n  a]}}",
        "a: {on: {go: [{guard: wf.id > 1},\n  {guard: wf.id > 1}]}}",
        "a: {on: [{event: x.*}, {event: y},\n  {event: [x.y.*, y]}]}",
        "a: {on: [{event: '*'},\n  {event: go}]}",
        "a: {always: [b,\n  a]}\nb: {type: final}",
        "a: {always: b,\n  on: {go: b}}\nb: {type: final}",
        "a: {initial: b, states: {b: {on: {go: c}}, c: {on: {go: b}}},\n  on: {go: a}}",
    ] {
        assert_warns("shadowed", states, &[2]);
    }
}

#[test]
fn a_transition_that_can_be_taken_is_not_shadowed() {
    for states in [
        "a: {on: {go: [{guard: wf.id > 1}, {guard: wf.id > 2}, a]}}",
        "a: {on: {'*': a, x.*: a, x.y: a}}",
        "a: {on: [{event: x}, {event: [x, y]}, {event: x.*}, {event: xy}]}",
        "a: {task: {queue: q}, on: [{event: '*'}, {event: done.*}], on_error: a}",
        "a: {initial: b, on: {go: a}, states: {b: {on: {go: c}}, c: {}}}",
    ] {
        assert_warns("shadowed", states, &[]);
    }
}

#[test]
fn a_timer_needs_a_state_that_takes_its_event_at_the_time() {
    let timer = "after: {delay: 1s, event: ring.loud}";
    for (states, lines) in [
        (format!("a: {{{timer}}}"), &[1][..]),
        (format!("a: {{{timer}, on: {{go: b}}}}\nb: {{on: {{ring.loud: a}}}}"), &[1]),
        (format!("a: {{{timer}, on: {{ring.*: a}}}}"), &[]),
        (format!("a: {{{timer}, initial: b, states: {{b: {{on: {{'*': b}}}}}}}}"), &[]),
        (format!("a: {{on: {{ring.loud: a}}, initial: b, states: {{b: {{{timer}}}}}}}"), &[]),
        (format!("a: {{type: parallel, states: {{p: {{{timer}}}, q: {{on: {{ring.loud: q}}}}}}}}"), &[]),
    ] {
        assert_warns("nothing takes", &states, lines);
    }
}

#[test]
fn a_misspelt_timer_event_gets_a_suggestion() {
    let found = diagnostics(&with_states("a: {after: {delay: 1s, event: remnid}, on: {remind: a}}"));
    assert_eq!(found[0].hint.as_deref(), Some("Did you mean \"remind\"?"));
}

#[test]
fn a_transition_on_a_region_that_would_restart_the_others_is_warned_of() {
    let chart = |go: &str, other: &str| {
        format!(
            "a:\n  type: parallel\n  states:\n    r: {{initial: x, on: {{go: {go}}}, states: {{x: {{}}, y: {{}}}}}}\n{other}"
        )
    };
    assert_warns("\"internal\"", &chart("y", "    s: {}"), &[4]);
    assert_warns("\"internal\"", &chart("{target: y, internal: true}", "    s: {}"), &[]);
    assert_warns("\"internal\"", &chart("y", ""), &[]);
}
