//! The result of work is taken, refused to its caller, or kept.

use crate::charts::{CHILD, job, parent, task};
use crate::harness::*;

/// Its `on_done` holds only for a result or data with `ok`.
fn guarded(definition: &str) -> String {
    let guard = "guard: wf.payload ? 'ok' or wf.data ? 'ok'\n      description: Someone else must approve.";
    definition.replace("target: done\n", &format!("target: done\n      {guard}\n"))
}

fn started(definition: &str) -> TestDb {
    let db = TestDb::with_workflow(CHILD).using(&guarded(definition));
    db.start("1");
    db.run_due();
    db
}

fn open_problems(db: &Connection) -> Vec<String> {
    db.rows("select kind, state, payload, detail from wf_problems where status = 'open'")
}

#[test]
fn a_refused_result_without_a_token_leaves_the_task_as_it_was() {
    let db = started(&task("timeout: 1 hour"));
    let (id, agenda) = (db.task_id("1"), db.view("wf_agenda", "id"));

    for pause in ["select 1", "select wf_pause('task', 1)"] {
        db.run(pause);
        let error = db.fails("WF003", &format!("select wf_complete_task({id})"));
        assert_eq!(error.hint(), Some("Someone else must approve."));
    }

    assert_eq!(db.view("wf_agenda", "id"), agenda);
    db.run("select wf_resume('task', 1)");
    assert_eq!(db.complete(id, json!({"ok": true}))["states"], json!(["done"]));
}

#[test]
fn a_refused_result_with_a_token_is_kept_in_a_problem() {
    let db = started(&task(""));
    let claim = db.claim("chores");
    let complete = format!(r#"select wf_complete_task({}, '{{"paid": 5}}', {})"#, claim.task_id, claim.token);

    assert_eq!(db.json(&complete)["result"], "held");

    assert_eq!(open_problems(&db), [r#"no_route|working|{"paid": 5}|Someone else must approve."#]);
    assert_eq!(db.json(&complete)["result"], "duplicate");
    assert!(db.claim_as("chores", "another", 1).is_empty());
    db.run(r#"select wf_set_data('task', 1, '{"ok": true}')"#);
    db.resolve("1", "retry");
    assert_eq!(db.data("1")["result"], json!({"paid": 5}));
}

#[test]
fn a_jobs_or_a_joins_refused_result_is_kept_and_the_work_is_not_done_again() {
    for (definition, lines) in [
        (job("actions: {sql: insert into log values ('ran')}"), 1),
        (parent("count: 2\nwait_for: created"), 2),
        (parent("count: 0"), 0),
    ] {
        let db = started(&definition);
        assert_eq!(db.view("wf_problems", "kind, status"), ["no_route|open"], "{definition}");

        db.resolve("1", "retry");
        db.run(&format!(r#"select wf_resolve_problem({}, 'retry', '{{"ok": 1}}')"#, db.problem_id("1")));
        db.run_due();

        assert_eq!((db.states("1"), db.logged().len()), (vec!["done".to_owned()], lines));
    }
}

#[test]
fn a_result_that_only_another_region_takes_counts_as_refused() {
    let db = TestDb::with_workflow(
        "name: pair\ntype: parallel\nstates:
          left: {initial: asking, states: {asking: {task: {queue: q}, on_done: {guard: false, target: asked}}, asked: {}}}
          right: {initial: idle, states: {idle: {on: {done.state.asking: heard}}, heard: {}}}",
    );
    db.start("1");

    db.fails("WF003", &format!("select wf_complete_task({})", db.task_id("1")));
}

#[test]
fn a_super_state_that_is_done_and_refused_opens_a_problem() {
    let definition = |other_way: &str| {
        format!(
            "name: nested\ninitial: outer\nstates:\n  after: {{}}\n  outer:
    {{initial: end, states: {{end: {{type: final}}}}, on_done: {{guard: false, target: after}}, {other_way}}}"
        )
    };
    for (other_way, leave) in [
        ("", "select wf_move('nested', 1, '{after}')"),
        ("on: {go: after}", "select wf_send_event('nested', 1, 'go')"),
        ("after: {delay: 0s, target: after}", "select wf_run_due()"),
    ] {
        let db = TestDb::with_workflow(&definition(other_way));
        db.start("1");
        assert_eq!(db.view("wf_problems", "kind, status"), ["no_route|open"]);

        db.run(leave);

        assert_eq!(db.view("wf_problems", "resolution"), ["obsolete"]);
    }
}

#[test]
fn a_quorum_of_no_items_is_unmet() {
    let db = TestDb::with_workflow(CHILD).using(&parent("count: 0\nuntil: (wf.loop->>'finished')::int >= 2"));

    db.start("1");
    db.run_due();

    assert_eq!(db.view("wf_problems", "kind"), ["subprocess_failed"]);
    assert_eq!(db.states("1"), ["working"]);
}

#[test]
fn what_comes_after_the_state_was_left_goes_into_history() {
    let db = TestDb::with_workflow(&task(""));
    let ignored =
        |key| db.history(key, "kind, event, payload").into_iter().filter(|row| row.starts_with("ignored"));
    for (key, report) in [
        ("done", r#"wf_complete_task($id, '{"paid": 5}', $token)"#),
        ("failed", "wf_fail_task($id, 'no', $token)"),
    ] {
        db.start(key);
        let claim = db.claim("chores");
        db.send(key, "leave");
        let report = report.replace("$id", &claim.task_id.to_string()).replace("$token", &claim.token);
        assert_eq!(db.json(&format!("select {report}"))["result"], "ignored");
    }
    db.start("paused");
    db.run("select wf_pause('task', 'paused')");
    db.complete(db.task_id("paused"), json!({"paid": 5}));
    db.run("select wf_stop('task', 'paused')");

    for key in ["done", "paused"] {
        assert_eq!(ignored(key).collect::<Vec<_>>(), [r#"ignored|done.state.working|{"paid": 5}"#]);
    }
    assert_contains(
        &ignored("failed").collect::<String>(),
        r#"error.action_failed|{"kind": "action_failed", "message": "no""#,
    );
}

/// The job adds 1 to `n`, and the event `add` 100.
fn adding(job_keys: &str) -> String {
    let actions = format!("actions:\n  - set: {{n: (wf.data->>'n')::int + 1}}\n  - {}", Gate::ACTION);
    job(&format!("{actions}\n{job_keys}")) + "on: {add: {actions: {set: {n: (wf.data->>'n')::int + 100}}}}"
}

#[test]
fn a_round_runs_again_if_a_field_that_it_sets_has_changed() {
    for (change, expected) in [
        ("select wf_send_event('job', 1, 'add')", 101),
        (r#"select wf_set_data('job', 1, '{"n": 7}')"#, 8),
        ("select wf_send_event('job', 1, 'touch')", 1),
    ] {
        let db = TestDb::with_workflow(&adding(""));
        db.start("1");
        let gate = Gate::shut(&db);
        let drain = db.connect().run_in_background("call wf_drain()");
        gate.wait_for(1);

        db.run(change);
        gate.open();
        drain.join().unwrap();

        assert_eq!((&db.data("1")["n"], db.count("wf_attempts")), (&json!(expected), 0));
    }
}

#[test]
fn a_round_that_is_always_overtaken_takes_the_lock() {
    let db = TestDb::new();
    db.run("create sequence turn");
    let waiting = "sql: select true from pg_advisory_xact_lock_shared(nextval('turn'))";
    let db = db.using(&adding("").replace(Gate::ACTION, waiting));
    db.start("1");
    let keeper = db.connect();
    keeper.run("select pg_advisory_lock(n) from generate_series(1, 3) n");
    let drain = db.connect().run_in_background("call wf_drain()");
    let wait_at = |turn| {
        db.wait_for(&format!("exists (select from pg_locks where objid = {turn} and not granted and database = (select oid from pg_database where datname = current_database()))"))
    };

    for turn in 1..=2 {
        wait_at(turn);
        db.send("1", "add");
        keeper.run(&format!("select pg_advisory_unlock({turn})"));
    }
    wait_at(3);
    db.fails("55P03", "set lock_timeout = '50ms'; select wf_send_event('job', 1, 'add')");
    keeper.run("select pg_advisory_unlock(3)");
    drain.join().unwrap();

    assert_eq!(db.data("1")["n"], 201);
}

#[test]
fn always_is_tried_after_a_round_has_changed_the_data() {
    let definition = job("while: true\nactions: {set: {n: (wf.data->>'n')::int + 1}}");
    let db = TestDb::with_workflow(&(definition + "    always: {guard: wf.data->>'n' = '3', target: left}"));
    db.start("1");

    db.run("select wf_run_due(10)");

    assert_eq!((db.states("1"), &db.data("1")["n"]), (vec!["left".to_owned()], &json!(3)));
}
