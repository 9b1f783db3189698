//! Tasks that nothing waits for, and the codes of failures.

use crate::charts::with_task;
use crate::harness::*;

const MAILING: &str = "
name: w
initial: a
retention: 1 hour
states:
  a:
    task: {queue: own}
    on:
      go:
        actions:
          task: {queue: mail, input: wf.payload, timeout: 1 week, retry: {retries: 1, delay: 1 minute, backoff: 1.5}}
    on_done: b
    on_error: b
  b: {type: final}
";

fn mailing() -> TestDb {
    let db = TestDb::with_workflow(MAILING);
    db.start("1");
    db.send_with("1", "go", json!({"to": "eve"}));
    db
}

#[test]
fn it_outlasts_a_pause_a_migration_and_the_end_and_retention_waits_for_it() {
    let db = mailing();
    db.define(&MAILING.replace("queue: mail", "queue: post"));
    db.run("select wf_migrate('w', 1); select wf_pause('w', 1)");
    let claim = db.claim("mail");
    db.run("select wf_stop('w', 1)");
    assert!(db.holds(&claim.heartbeat()));

    db.advance_and_run_due("1 day");
    assert_eq!(db.view("wf_tasks", "state, queue, attempt, status"), ["a|mail|2|ready"]);
    assert_eq!(db.view("wf_agenda", "kind, state"), ["timeout|"]);
    assert_eq!(db.json(&db.claim("mail").complete())["result"], "handled");
    assert_eq!(db.view("wf_task_log", "queue, status"), ["mail|completed", "own|cancelled"]);

    db.run_due();
    assert_eq!([db.count("wf_instances"), db.count("workflow_engine.task")], [0, 0]);
}

#[test]
fn it_does_not_touch_its_states_own_task() {
    let db = mailing();
    let seq = db.get("1")["seq"].clone();

    db.run(&db.claim("mail").complete());

    assert_eq!((&db.get("1")["seq"], db.view("wf_tasks", "queue")), (&seq, vec!["own".to_owned()]));
}

#[test]
fn its_last_failure_opens_a_problem_that_can_be_retried_or_skipped() {
    let db = mailing();
    let fail = || db.run(&db.claim("mail").fail(", retryable => false"));
    fail();
    assert_eq!(
        (db.states("1"), db.view("wf_problems", "state, payload")),
        (vec!["a".to_owned()], vec![r#"a|{"to": "eve"}"#.to_owned()])
    );
    db.fails("WF004", &format!("select wf_resolve_problem({}, 'cancel')", db.problem_id("1")));
    db.run(&db.claim("own").complete());

    db.run(&format!(
        r#"select wf_resolve_problem({}, 'retry', '{{"to": "max"}}'); select wf_run_due()"#,
        db.problem_id("1")
    ));
    assert_eq!(db.view("wf_tasks", "input, status"), [r#"{"to": "max"}|ready"#]);
    fail();
    db.resolve("1", "skip");

    assert_eq!(db.view("wf_task_log", "queue, status"), ["mail|failed", "own|completed"]);
}

#[test]
fn its_timeout_counts_after_the_end() {
    let db = mailing();
    db.run(&db.claim("own").complete());

    db.advance_and_run_due("15 days");

    assert_eq!(db.view("wf_attempts", "kind, state"), ["timeout|a"; 2]);
    assert_eq!(db.view("wf_problems", "status"), ["open"]);
}

#[test]
fn on_error_chooses_by_code_and_kind_and_a_code_is_not_retried() {
    let routes = "on_error:
  - {code: [declined, 402], kind: action_failed, actions: {set: {as: wf.payload->'details'}}}
  - {kind: [timeout, invalid_data], guard: wf.key <> 'x', actions: {set: {as: wf.payload->'kind'}}}";
    let db = TestDb::with_workflow(&(with_task("retry: {retries: 1}") + routes));

    for (options, taken, problems) in [
        (", code => '402', details => '[1]'", json!([1]), 0),
        (", code => 'declined', kind => 'timeout'", json!("timeout"), 0),
        (", code => 'declined', retryable => true", Value::Null, 0),
        (", code => 'stolen', details => '2'", Value::Null, 1),
    ] {
        db.start("1");
        db.run(&db.claim("q").fail(options));
        assert_eq!((&db.data("1")["as"], db.count("wf_problems")), (&taken, problems), "{options}");
        db.run("select wf_stop('w', 1)");
    }
    assert_eq!(db.view("wf_problems", "code, details"), ["stolen|2"]);
    assert_eq!(db.view("wf_attempts", "code, details")[0], "402|[1]");
}

#[test]
fn details_do_not_show_a_secret() {
    let db = TestDb::with_workflow(&(with_task("") + "params: {token: {value: hunter2, secret: true}}"));
    db.start("1");

    db.run(&db.claim("q").fail(r#", code => 'refused', details => '{"sent": "Bearer hunter2"}'"#));

    assert_eq!(db.view("wf_problems", "details"), [r#""********""#]);
}

#[test]
fn a_single_child_gives_its_output_or_its_final_state_as_the_code() {
    let db = TestDb::with_workflow(
        "name: child\ninitial: a\nstates: {a: {on: {pass: ok, fail: no_stock}}, ok: {type: final, output: 1}, no_stock: {type: final, failure: true, output: 2}}",
    )
    .using(
        "name: w\ninitial: a\nstates:
  a:
    subprocess: {workflow: child, code: wf.key}
    on_done: {actions: {set: {got: wf.payload->'output'}}}
    on_error: {code: no_stock, actions: {set: {got: wf.payload->'details'}}}",
    );

    for (event, got) in [("pass", 1), ("fail", 2)] {
        db.start(event);
        db.run_due();
        db.on("child").send(event, event);
        db.run_due();
        assert_eq!(db.data(event)["got"], got);
    }
}
