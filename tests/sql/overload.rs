//! No input takes the server down, and every call can be cancelled.

use crate::charts::{DOOR, acting};
use crate::harness::*;

/// Each of its processes may have 2 GB of address space.
fn capped() -> TestDb {
    TestDb::in_cluster(Cluster::with_memory_cap(2_000_000 * 1024)).install()
}

fn circle(actions: &str) -> String {
    format!(
        "name: circle\ninitial: a\nstates:\n  a: {{always: {{target: b, actions: each}}}}\n  b: {{always: a}}\nactions:\n  each:\n    {actions}"
    )
}

fn start_with_text(workflow: &str, bytes: usize) -> String {
    format!("select wf_start('{workflow}', data => jsonb_build_object('text', repeat('x', {bytes})))")
}

#[test]
fn a_step_that_grows_without_end_is_refused() {
    let db = capped();
    let many_copies = format!("set: {{x: [{}]}}", ["wf.data"; 3000].join(", "));
    for (actions, bytes, limit) in [
        ("set: {n: 1}", 1_000_000, "microsteps"),
        ("raise: {event: e, payload: wf.data}", 500_000, "64 MB"),
        ("set: {x: [wf.data, wf.data]}", 10, "16 MB"),
        (&many_copies, 1_000_000, "16 MB"),
        ("set: {x: \"repeat('x', 300000000)::varchar\"}", 1, "16 MB"),
        ("set: {x: \"repeat('x', 200000000)\"}", 1, "16 MB"),
    ] {
        db.define(&circle(actions));
        assert_contains(db.fails("WF008", &start_with_text("circle", bytes)).message(), limit);
    }
}

#[test]
fn a_value_of_countless_empty_objects_is_refused() {
    let db = capped();
    for copies in [2, 3000] {
        db.define(&circle(&format!("set: {{x: [{}]}}", vec!["wf.data"; copies].join(", "))));
        assert_contains(db.fails("WF008", "select wf_start('circle')").message(), "16 MB");
    }
}

#[test]
fn notes_beyond_their_limit_are_not_read() {
    let db = TestDb::with_workflow(DOOR);
    db.start("1");

    db.run("select count(wf_note('door', 1, n::text, to_jsonb(repeat('x', 15000000)))) from generate_series(1, 5) n");

    db.fails("WF008", "select wf_get('door', 1)");
    db.run("select wf_note('door', 1, '1', '0'); select wf_get('door', 1) is null");
}

#[test]
fn a_step_frees_what_each_action_has_used() {
    let db = TestDb::with_workflow(
        "name: steady\ninitial: a\ndata: {n: 0}\nstates:\n  a:\n    after: {delay: 1 day, event: e}\n    always:
      guard: (wf.data->>'n')::int < 2000
      target: a
      actions:
        - set: {n: (wf.data->>'n')::int + 1}
        - if: wf.data->>'n' in ('100', '2000')
          then: {sql: insert into log select sum(total_bytes) from pg_backend_memory_contexts}",
    );

    db.run(&start_with_text("steady", 100_000));

    let growth = db.number("select max(line::bigint) - min(line::bigint) from log having count(*) = 2");
    assert!(growth < 1_000_000, "{growth} bytes");
}

#[test]
fn an_argument_is_measured_before_it_is_copied() {
    let db = capped().using(DOOR);
    db.run("create table large (text text compression pglz); insert into large select repeat(repeat('x', 1000), 300000)");
    for call in [
        "wf_start('door', repeat(repeat('x', 1000), 900000))",
        "wf_start('door', text::varchar)",
        "wf_start(text)",
        "wf_send_event('door', 1, text)",
        "wf_move('door', 1, array[text])",
        "wf_define(text)",
        "wf_import(text)",
        "set_config('workflow_engine.actor', left(text, 100000), true), wf_start('door')",
    ] {
        db.fails("WF008", &format!("select {call} from large"));
    }
}

#[test]
fn an_error_of_any_length_is_cut() {
    let db = capped().using(&acting("sql: select repeat('é', 20000000)::int"));
    db.start("1");

    assert!(db.fails("22P02", "select wf_send_event('acting', 1, 'go')").message().len() <= 1024 * 1024);
}

/// Each names the one before twice.
fn doubling(kind: &str, first: &str) -> String {
    let later: String = (1..44).map(|n| format!("  x{n}: [x{0}, x{0}]\n", n - 1)).collect();
    format!("{kind}:\n  x0: {first}\n{later}")
}

#[test]
fn names_that_multiply_are_asked_once_or_refused() {
    let db = TestDb::with_workflow(
        &(acting("{if: x43, then: {set: {held: true}}}") + &doubling("guards", "true")),
    );
    db.start("1");
    db.send("1", "go");
    assert_eq!(db.data("1")["held"], true);

    db.define(&(acting("x43") + &doubling("actions", "[]")));
    db.start("2");
    assert_contains(db.fails("WF008", "select wf_send_event('acting', 2, 'go')").message(), "actions");
}

/// The call either ends by itself or heeds a timeout. One that did neither would outlast the connection's own.
fn ends_or_is_cancelled(db: &Connection, call: &str) {
    db.run("set statement_timeout = '300ms'");
    let code = db.try_rows(call).err().map(|error| error.code().unwrap().code().to_owned());
    assert!(matches!(code.as_deref(), None | Some("57014" | "WF001")), "{code:?}");
    db.run("reset statement_timeout");
}

#[test]
fn long_work_on_large_definitions_can_be_cancelled() {
    let db = TestDb::new();
    db.run("set client_min_messages = error");
    let timers = |unit| (1..=20_000).map(|n| format!("{{delay: {n} {unit}, event: e}},")).collect::<String>();
    let timed = |unit| {
        format!("{{name: timed, initial: a, states: {{a: {{on: {{e: a}}, after: [{}]}}}}}}", timers(unit))
    };
    db.define(&timed("days"));
    db.on("timed").start("1");
    db.define(&timed("weeks"));
    ends_or_is_cancelled(&db, "select count(*) from wf_migrate('timed', 1)");

    let name = |n: usize| format!("{n:0>190}");
    let misspelt: String = (0..9999).map(|n| format!("s{}: {{always: t{}x}},", name(n), name(n))).collect();
    ends_or_is_cancelled(
        &db,
        &format!("select wf_define('{{name: w, initial: a, states: {{{misspelt}}}}}')"),
    );

    let patterns: String = (0..200_000).map(|n| format!("e{n},")).collect();
    db.define(&format!(
        "{{name: wide, initial: a, states: {{a: {{on: [{{event: [{patterns}], guard: false}}]}}}}}}"
    ));
    db.on("wide").start("1");
    db.fails(
        "57014",
        "set local statement_timeout = '300ms'; select 1; select wf_available_events('wide', 1)",
    );
}
