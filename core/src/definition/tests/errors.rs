//! Errors name the place and the cause.

use super::{diagnostics, first_error, valid, with_states};
use crate::definition::yaml::CUT_SHORT_HINT;

#[test]
fn a_fault_has_its_line_and_cause() {
    for (states, line, message) in [
        ("a:\n  on:\n    go: nowhere", 6, "state \"nowhere\" does not exist"),
        ("a:\n  on:\n    go:\nb:", 6, "event \"go\" has no transition"),
        ("a:\n  entry: []\n  entry: []", 6, "duplicate key \"entry\""),
        ("a:\n  initial: a\n  states:\n    a:", 7, "duplicate state \"a\""),
        ("a:\n  states:\n    b:", 4, "has no \"initial\""),
        ("a:\n  initial: c\n  states: {b: {}}\nc:", 5, "is not inside"),
        ("a:\n  type: final\n  on: {go: a}", 6, "cannot have \"on\""),
        ("a:\n  on: {go: {target: [a, b]}}\nb:", 5, "cannot be entered together"),
        ("a:\n  initial: h\n  states:\n    b:\n    h: {type: history}", 8, "needs a \"target\""),
        ("a:\n  after: {delay: 5, target: a}", 5, "has no unit"),
        ("a:\n  entry: {raise: done.x}", 5, "is reserved"),
        ("a:\n  entry:\n    set: {x: hello}", 6, "bare word"),
        ("a:\n  entry:\n    set: {x: '2026-01-01'}", 6, "looks like a date"),
        ("a:\n  entry:\n    set: {x: 007}", 6, "leading zero"),
        ("a:\n  entry:\n    set:\n      x: wf.data #> '{a}'", 7, "cut short"),
        ("a:\n  entry:\n    set: {x: coalesce(1, 2)}", 6, "cut short by a comma"),
        ("a:\n  on: [go]", 5, "expected a transition"),
        ("a:\n  entry: !x y", 5, "YAML tag"),
        ("a:\n  entry: \"\\0\"", 5, "u0000"),
        ("a:\n  on: go: b", 5, "invalid YAML"),
    ] {
        let errors = diagnostics(&with_states(states));
        let found = errors.iter().find(|it| it.is_error() && it.message.contains(message));
        assert_eq!(found.map(|it| it.place.line), Some(line), "{states}\n{errors:#?}");
    }
}

#[test]
fn a_fault_has_its_path() {
    let path = |states| first_error(&with_states(states)).place.to_string();
    assert_eq!(path("a: {on: {go: [a, {target: b}]}}"), "states.a.on.go[1].target");
    assert_eq!(path("a: {on: {go: [a, {target: a, target: a}]}}"), "states.a.on.go[1].target");
}

#[test]
fn a_slip_gets_the_nearest_name_as_its_hint() {
    for (state, meant) in [
        ("{on: {go: aproved}}", "approved"),
        ("{entyr: []}", "entry"),
        ("{type: Final}", "final"),
        ("{entry: remnid}", "remind"),
        ("{always: {guard: lage, target: a}}", "large"),
    ] {
        let source =
            with_states(&format!("a: {state}\napproved:")) + "guards: {large: true}\nactions: {remind: []}";
        assert_eq!(first_error(&source).hint, Some(format!("Did you mean \"{meant}\"?")));
    }
}

#[test]
fn a_name_like_no_other_gets_no_guess() {
    assert_eq!(first_error(&with_states("a: {on: {go: z}}")).hint, None);
}

#[test]
fn one_reading_finds_every_fault() {
    let found = diagnostics(&with_states("a: {on: {go: x}}\nb: {entry: y}\nc: {colour: red}"));
    let mut lines: Vec<_> = found.iter().map(|it| it.place.line).collect();
    lines.sort_unstable();
    assert_eq!(lines, [4, 5, 6]);
}

#[test]
fn names_cannot_refer_to_each_other_in_a_circle() {
    for named in ["guards: {x: {not: y}, y: [x]}", "actions: {x: {if: true, then: x}}"] {
        assert!(first_error(&(with_states("a:") + named)).message.contains("\"x\" refers to itself"));
    }
}

#[test]
fn a_character_of_sql_is_traced_to_its_line() {
    for sql in [
        "|\n      select one,\n\n        two,\n      three",
        "|+ # why\n\n      select 'é', one,\n        two,\n      three\n\n",
        ">-\n      select one,\n      two,\n\n      three",
        "select one,\n      two,\n      three",
        "\n      select one, two,\n      three",
        "\"select one,\n      two,\n      three\"",
        "\"\n      select \\\"x\\\", \\\"y\\\", one,\\\n      two,\\n\n      three\"",
        "'select ''x'', ''y'', one,\n      two,\n      three'",
        "\"select one,\\n two,\\n three\"",
    ] {
        for line_end in ["\n", "\r\n"] {
            let source = format!("name: t\ninitial: a\nentry:\n  - sql: {sql}\nstates: {{a: }}")
                .replace('\n', line_end);
            let fragment = &valid(&source).code.sql[0];
            for word in ["select", "one", "two", "three"] {
                let offset = fragment.text[..fragment.text.find(word).unwrap()].chars().count();
                let line = 1 + source.lines().position(|line| line.contains(word)).unwrap();
                assert_eq!(fragment.line_at(offset), line, "{word} in {source}");
                assert_eq!(fragment.line_at(offset + word.len() - 1), line, "end of {word} in {source}");
            }
        }
    }
}

#[test]
fn sql_that_is_cut_short_on_a_later_line_is_refused() {
    for entry in [
        "  sql: update t set m = wf.data\n    #>> '{a}' where id = 1",
        "  sql: update t\n    set m = wf.data\n\n   #- '{a}' where id = 1",
        "  sql: update t set m = wf.data # why\n    # and how\n    #> '{a}' where id = 1",
        "  sql: update t set m = wf.data\n    #> '{a}'\n    where id = 1",
        "  sql:\n    update t set m = wf.data\n    #> '{a}' where id = 1",
        "- sql: update t set m = wf.data\n   #> '{a}' where id = 1",
        "  {sql: update t set m = wf.data\n  #> '{a}' where id = 1\n  }",
        "  set:\n    x:\n      - wf.data\n       #> '{a}'",
        "  set:\n    x:\n    - wf.data\n     #> '{a}'",
        "  set:\n    x: &list\n    - -1 + wf.data\n     #> '{a}'",
        "  set: &map\n    x: wf.data\n     #> '{a}'",
    ] {
        let source = with_states(&format!("a:\n  entry:\n  {}", entry.replace('\n', "\n  ")));
        for source in [source.replace('\n', "\r\n"), source] {
            assert_eq!(first_error(&source).hint.as_deref(), Some(CUT_SHORT_HINT), "{source}");
        }
    }
}

#[test]
fn a_comment_that_does_not_continue_sql_is_only_a_comment() {
    for entry in [
        "  sql: select 1\n  #> note\n#- note",
        "  sql: select 1\n    #-----\n    # note",
        "  sql: 'select 1'\n    #> note",
        "- sql: select 1\n  #> note\n#> note\n- sql: select 2",
        "  set:\n    x:\n      - wf.data\n      #- wf.payload",
        "  set:\n    x:\n    - wf.data\n    #- wf.payload",
        "  set:\n    x:\n      #- wf.payload",
    ] {
        valid(&with_states(&format!("a:\n  entry:\n  {}", entry.replace('\n', "\n  "))));
    }
}

#[test]
fn a_month_is_not_taken_for_arithmetic() {
    let setting = |value| with_states(&format!("a: {{entry: {{set: {{x: {value}}}}}}}"));
    for month in ["2026-12", "'2026-12'", "2026/1", "2026-01", "12/2026", "3-1999"] {
        let fault = first_error(&setting(month));
        assert!(fault.message.contains("looks like a month") && fault.hint.unwrap().contains("literal"));
    }
    for arithmetic in ["2026 - 12", "12 / 2026", "1/2", "100-5", "1024/8", "2026-13", "2026-12 + wf.id"] {
        valid(&setting(arithmetic));
    }
}
