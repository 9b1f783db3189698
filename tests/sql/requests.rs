//! A pause, a stop or a deletion is in force from its commit.

use std::thread::JoinHandle;

use crate::charts::{CHILD, parent};
use crate::harness::*;

/// A job that waits at the gate, beside a task and an event that each pay.
fn busy() -> String {
    format!(
        "\
name: busy
type: parallel
states:
  work:
    initial: working
    states:
      working: {{job: {{actions: [{{raise: pay}}, {{{}}}]}}, on_done: {{target: worked, actions: pay}}}}
      worked: {{}}
  desk:
    task: {{queue: desk}}
    on_done: {{actions: pay}}
    on: {{pay: {{actions: pay}}}}
actions:
  pay: {{sql: insert into log values (wf.event)}}
",
        Gate::ACTION
    )
}

fn begin_round(db: &TestDb) -> (Gate, JoinHandle<Vec<String>>) {
    let gate = Gate::shut(db);
    let drain = db.connect().run_in_background("call wf_drain()");
    gate.wait_for(1);
    (gate, drain)
}

fn end_round(db: &TestDb, (gate, drain): (Gate, JoinHandle<Vec<String>>)) {
    gate.open();
    drain.join().unwrap();
    db.run_due();
}

/// Makes a request during a round, and then tries everything that would take a step.
fn requested_during_a_round(request: &str, waiting: &str) -> (TestDb, (Gate, JoinHandle<Vec<String>>)) {
    let db = TestDb::with_workflow(&busy());
    db.start("1");
    let round = begin_round(&db);
    let status = db.json(&format!("select wf_{request}('busy', 1)"))["status"].take();
    assert_eq!(status, format!("{request}_requested"));

    for call in ["wf_send_event('busy', 1, 'pay')", "wf_move('busy', 1, '{worked}')"] {
        assert_contains(db.fails("WF004", &format!("select {call}")).message(), status.as_str().unwrap());
    }
    assert!(db.claim_as("desk", "worker", 1).is_empty());
    assert_eq!(db.json("select wf_send_event('busy', 1, 'pay', unhandled => 'hold')")["result"], waiting);
    assert_eq!(db.complete(db.task_id("1"), json!({}))["result"], waiting);
    db.run("select wf_enqueue_event('busy', 1, 'pay')");
    (db, round)
}

#[test]
fn nothing_is_paid_after_a_stop() {
    let (db, round) = requested_during_a_round("stop", "ignored");

    end_round(&db, round);

    assert_eq!((db.logged().len(), &db.get("1")["completion"]), (0, &json!("stopped")));
    let history = db.history("1", "kind, event");
    for row in ["ignored|done.state.desk", "ignored|done.state.working", "stop|"] {
        assert!(history.iter().any(|it| it == row), "{row} in {history:?}");
    }
    assert_eq!(db.view("wf_error_store", "event"), ["pay", "pay"]);
}

#[test]
fn all_that_waited_for_a_pause_follows_the_resume() {
    for resumes_first in [false, true] {
        let (db, round) = requested_during_a_round("pause", "held");
        if resumes_first {
            db.run("select wf_resume('busy', 1)");
            end_round(&db, round);
        } else {
            end_round(&db, round);
            assert_eq!((db.logged().len(), db.status("1")), (0, "paused".to_owned()));
            db.run("select wf_resume('busy', 1); select wf_run_due()");
        }

        let paid = db.rows("select line, count(*) from log group by 1 order by 1");
        assert_eq!(paid, ["done.state.desk|1", "done.state.working|1", "pay|3"]);
    }
}

#[test]
fn a_request_reaches_the_children_from_its_commit() {
    for (request, completion) in [("stop", json!("stopped")), ("pause", Value::Null)] {
        let db =
            TestDb::with_workflow(CHILD).using(&parent("count: 450\ncode: wf.item_no\ntransaction: single"));
        db.start("1");

        db.run(&format!("select wf_{request}('parent', 1)"));

        assert_eq!(db.on("child").status("450"), "running");
        db.fails("WF004", "select wf_send_event('child', 450, 'finish')");
        db.run("select wf_enqueue_event('child', 450, 'finish'); select wf_run_due()");
        assert_eq!(db.on("child").get("450")["completion"], completion);
    }
}

#[test]
fn children_go_on_when_a_pause_is_called_off_before_it_reaches_them() {
    let db = TestDb::with_workflow(CHILD).using(&parent("count: 450\ncode: wf.item_no\ntransaction: single"));
    db.start("1");
    db.run("select wf_pause('parent', 1)");
    assert_eq!(
        db.json("select wf_send_event('child', 450, 'finish', unhandled => 'hold')")["result"],
        "held"
    );

    db.run("select wf_resume('parent', 1); select wf_run_due()");

    assert_eq!(db.on("child").states("450"), ["finished"]);
    assert_eq!(db.count("wf_instances where status = 'running'"), 450);
}

#[test]
fn a_workflow_that_is_its_own_subprocess_can_be_stopped_paused_and_deleted() {
    for (width, before) in [(1, 300), (2, 600)] {
        for (request, left) in [("stop", &["completed"][..]), ("pause", &["paused"]), ("delete", &[])] {
            let keys = format!("count: {width}\ncode: wf.id || '/' || wf.item_no");
            let db = TestDb::with_workflow(&parent(&keys).replace("child", "parent"));
            db.start("root");
            db.run(&format!("select wf_run_due({before})"));
            let instances = db.count("wf_instances");

            db.run(&format!("select wf_{request}('parent', 'root')"));
            assert!(db.number("select wf_run_due(20000)") < 20_000);

            assert_eq!(db.rows("select distinct status from wf_instances"), left, "{request}");
            assert!(db.count("wf_instances") <= instances, "{request} has let more be created");
        }
    }
}

#[test]
fn a_child_that_was_paused_by_name_stays_paused_when_its_parent_resumes() {
    let db = TestDb::with_workflow(CHILD).using(&parent("count: 2\ncode: wf.item_no\ntransaction: single"));
    db.start("1");
    let children = || db.on("child").view("wf_instances", "key, status");

    db.run("select wf_pause('child', 1); select wf_pause('parent', 1); select wf_resume('parent', 1)");
    db.run_due();
    assert_eq!(children(), ["1|paused", "2|running"]);

    db.run("select wf_resume('child', 1); select wf_pause('parent', 1); select wf_resume('parent', 1)");
    db.run_due();
    assert_eq!(children(), ["1|running", "2|running"]);
}

#[test]
fn a_connection_that_has_found_no_request_sees_the_next_and_one_that_a_rollback_brings_back() {
    let db = TestDb::with_workflow(crate::charts::COUNTER);
    let (holder, operator) = (db.connect(), db.connect());
    db.run("select wf_start('counter', 1), wf_start('counter', 2)");
    let send_many = "select count(wf_send_event('counter', 2, 'add')) from generate_series(1, 500)";
    db.run(send_many);

    holder.run("begin; select wf_send_event('counter', 1, 'add')");
    operator.run("select wf_pause('counter', 1)");
    holder.run("rollback");
    db.fails("WF004", "select wf_send_event('counter', 1, 'add')");

    db.run(&format!("begin; select wf_run_due(); {send_many}; rollback"));
    db.fails("WF004", "select wf_send_event('counter', 1, 'add')");
}
