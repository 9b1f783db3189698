//! Bad definitions: the place, the cause and a hint.

use postgres::error::DbError;

use crate::charts::{DOOR, acting};
use crate::harness::*;

/// The line of `acting`'s first action.
const ACTION_LINE: usize = 10;

/// Asserts that `wf_define` and `wf_validate` both object, and that nothing is stored.
#[track_caller]
fn refused(db: &TestDb, definition: &str) -> DbError {
    let before = db.count("wf_definitions");
    let error = db.fails("WF001", &format!("select wf_define({})", quote(definition)));
    assert!(db.count(&format!("wf_validate({}) where severity = 'error'", quote(definition))) > 0);
    assert_eq!(db.count("wf_definitions"), before);
    error
}

#[track_caller]
fn refused_at(db: &TestDb, definition: &str, line: usize) -> DbError {
    let error = refused(db, definition);
    assert_contains(error.message(), &format!("line {line}"));
    error
}

#[test]
fn a_sound_definition_has_no_findings_and_is_not_stored() {
    let db = TestDb::new();

    assert_eq!(db.count(&format!("wf_validate({})", quote(DOOR))), 0);
    assert_eq!(db.count("wf_definitions where name = 'door'"), 0);
}

#[test]
fn a_misspelt_word_gets_its_line_and_a_suggestion() {
    let db = TestDb::new();
    let named = "guards: {allowed: true}\nactions: {notify: {raise: told}}\n";
    let cases = [
        (DOOR.replace("entry:", "entyr:"), 7, "entyr", "entry"),
        (DOOR.replace("open: opened", "open: opnened"), 5, "opnened", "opened"),
        (DOOR.replace("initial: closed", "initial: clossed"), 2, "clossed", "closed"),
        (DOOR.replace("type: final", "type: finale"), 10, "finale", "final"),
        (acting("notfy") + named, ACTION_LINE, "notfy", "notify"),
        (acting("{if: alowed, then: notify}") + named, ACTION_LINE, "alowed", "allowed"),
    ];

    for (definition, line, wrong, right) in cases {
        let error = refused_at(&db, &definition, line);
        assert_contains(error.message(), wrong);
        assert_eq!(error.hint(), Some(format!("Did you mean \"{right}\"?").as_str()));
    }
}

#[test]
fn a_guard_of_another_type_is_told_to_cast() {
    let db = TestDb::new();
    let with = |guard: &str| acting(&format!("{{if: \"{guard}\", then: {{raise: told}}}}"));

    for guard in ["wf.data->>'paid'", "wf.data->'paid'", "1 + 1"] {
        let error = refused_at(&db, &with(guard), ACTION_LINE);
        assert_contains(error.message(), "a guard must be of type boolean");
        assert_contains(error.hint().unwrap(), "::boolean");
    }
    assert_contains(refused(&db, &with("wf.key and true")).message(), "argument of AND");
}

#[test]
fn lines_count_the_same_with_a_byte_order_mark_and_crlf() {
    let definition = format!("\u{feff}{}", DOOR.replace("entry:", "entyr:").replace('\n', "\r\n"));

    refused_at(&TestDb::new(), &definition, 7);
}

#[test]
fn validation_lists_every_finding() {
    let db = TestDb::new();
    let definition =
        quote(&DOOR.replace("open: opened", "open: opnened").replace("close: closed", "close: x"));

    let errors = db.rows(&format!(
        "select line, path ~ '(closed|opened)', hint from wf_validate({definition})
          where severity = 'error' order by line"
    ));

    assert_eq!(errors.len(), 2, "{errors:?}");
    assert_eq!(errors[0], "5|t|Did you mean \"opened\"?");
    assert!(errors[1].starts_with("9|t|"), "{errors:?}");
}

#[test]
fn an_unreachable_state_is_only_a_warning() {
    let db = TestDb::new();
    let definition = format!("{DOOR}  attic: {{}}\n");

    let findings = db
        .rows(&format!("select severity, line, message ~ 'attic' from wf_validate({})", quote(&definition)));

    assert_eq!(findings, ["warning|11|t"]);
    assert_eq!(db.define(&definition), 1);
}

#[test]
fn duplicate_keys_and_state_names_are_errors() {
    let db = TestDb::new();

    refused_at(&db, &format!("{DOOR}initial: opened\n"), 11);
    refused_at(&db, &format!("{DOOR}  shed: {{initial: gone, states: {{gone: {{}}}}}}\n"), 11);
    refused_at(&db, r#"{"name": "a", "name": "b", "initial": "s", "states": {"s": {}}}"#, 1);
}

#[test]
fn sql_that_does_not_compile_is_an_error() {
    let db = TestDb::new();
    let cases = [
        ("sql: insert into nowhere values (1)", "nowhere"),
        ("sql: selec 1", "selec"),
        ("sql: select wf.nonsense", "nonsense"),
        ("set: {a: no_such_function(1)}", "no_such_function"),
        ("{if: 1 + 1, then: {raise: x}}", "boolean"),
    ];

    for (action, cause) in cases {
        assert_contains(refused_at(&db, &acting(action), ACTION_LINE).message(), cause);
    }
}

#[test]
fn an_error_in_long_sql_marks_the_offending_line() {
    let definition = acting("sql: |\n  select 1\n    from log\n   where no_such_column");

    refused_at(&TestDb::new(), &definition, ACTION_LINE + 3);
}

#[test]
fn compiling_runs_no_sql() {
    let db = TestDb::new();
    db.run("create sequence calls");
    let definition = acting("- sql: select nextval('calls')\n- set:\n    a: nextval('calls')");

    db.run(&format!("select wf_validate({})", quote(&definition)));
    db.define(&definition);

    assert!(!db.holds("select is_called from calls"));
}

#[test]
fn slips_in_expressions_are_refused_with_a_hint() {
    let db = TestDb::new();

    for slip in ["approved", "2026-01-01", "'2026-01-01'", "007", "wf.data #> '{a}'", "wf.data #- '{a}'"] {
        let error = refused_at(&db, &acting(&format!("set:\n  field: {slip}")), ACTION_LINE + 1);
        assert!(error.hint().is_some(), "no hint for {slip}");
    }
}

#[test]
fn states_that_make_no_sense_are_refused() {
    let db = TestDb::new();
    let states = [
        "{states: {child: {}}}",
        "{initial: other, states: {child: {}}}",
        "{type: choice, on: {go: other}}",
        "{type: final, states: {child: {}}}",
        "{deep: true}",
        "{output: 1}",
        "{on: {go: {target: [s, other]}}}",
        "{on: {go: {guard: {in: nowhere}, target: other}}}",
        "{on: [{target: other}]}",
        "{after: {target: other}}",
        "{after: {delay: soon, target: other}}",
        "{after: {delay: 1 day, every: 1 day, target: other}}",
        "{after: {delay: 1 day, event: tick, target: other}}",
        "{job: {actions: {sql: select 1}}, task: {queue: q}}",
        "{job: {actions: {sql: select 1}}, initial: end, states: {end: {type: final}}}",
        "{entry: {sql: select 1, raise: both}}",
        "{entry: {send: {event: e, unhandled: perhaps}}}",
    ];

    for state in states {
        refused_at(&db, &format!("name: w\ninitial: s\nstates:\n  other: {{}}\n  s: {state}\n"), 5);
    }
}

#[test]
fn named_guards_and_actions_cannot_refer_to_themselves() {
    let db = TestDb::new();

    refused(&db, &(acting("{if: a, then: {raise: x}}") + "guards: {a: {not: b}, b: {not: a}}\n"));
    refused(&db, &(acting("a") + "actions: {a: [b], b: [a]}\n"));
}

#[test]
fn text_that_is_no_definition_is_refused() {
    let db = TestDb::new();
    let two_documents = format!("{DOOR}---\n{DOOR}");
    let nul_in_a_name = r#"{"name": "a\u0000", "initial": "s", "states": {"s": {}}}"#;
    let nameless = "initial: s\nstates: {s: {}}";

    for text in [
        "",
        " ",
        "null",
        "42",
        "[]",
        "{",
        "\t- x",
        "a: *b",
        "name: w",
        nameless,
        nul_in_a_name,
        &two_documents,
    ] {
        refused(&db, text);
    }
}

#[test]
fn no_truncation_of_a_definition_makes_validation_fail() {
    let db = TestDb::new();
    let door = quote(DOOR);

    let severities = db.rows(&format!(
        "select distinct severity from generate_series(0, length({door})) n, wf_validate(left({door}, n))
          where severity <> 'warning'"
    ));

    assert_eq!(severities, ["error"]);
}
