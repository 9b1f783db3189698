//! Whose an event is, and what is left of one that is never taken.

use crate::charts::{COUNTER, DOOR, acting};
use crate::harness::*;

const NEXT_WEEK: &str = "select wf_enqueue_event('counter', 1, 'add', at => '2030-01-08')";

fn health(db: &Connection) -> String {
    db.row("select status, detail from wf_health() where item = 'undelivered events'")
}

#[test]
fn an_event_for_later_belongs_to_the_instance_that_was_unfinished() {
    let sender = acting("send: {event: add, to: {workflow: counter, key: 1}, delay: 7 days}");
    for schedule in [NEXT_WEEK, "select wf_start('acting', 1); select wf_send_event('acting', 1, 'go')"] {
        let db = TestDb::with_workflow(&sender).using(COUNTER);
        db.start("1");
        db.run(schedule);
        db.send("1", "finish");
        db.start("1");

        db.advance_and_run_due("8 days");

        assert_eq!(db.data("1")["n"], 0);
        assert_eq!(db.rows("select event from wf_history where kind = 'undelivered'"), ["add"]);
        assert_eq!(db.count("wf_error_store"), 0);
    }
}

#[test]
fn an_event_that_is_due_does_not_reach_the_keys_next_instance() {
    let db = TestDb::with_workflow(COUNTER);
    db.start("1");
    db.run("select wf_enqueue_event('counter', 1, 'add')");
    db.send("1", "finish");
    db.start("1");

    db.run_due();

    assert_eq!((&db.data("1")["n"], db.view("wf_error_store", "event")), (&json!(0), vec!["add".to_owned()]));
}

#[test]
fn an_event_made_between_instances_is_for_whichever_has_the_key_then() {
    let db = TestDb::with_workflow(COUNTER);
    db.start("1");
    db.send("1", "finish");
    db.run(NEXT_WEEK);
    db.start("1");

    db.advance_and_run_due("8 days");

    assert_eq!(db.data("1")["n"], 1);
}

#[test]
fn a_held_event_that_is_never_taken_is_filed_and_can_be_enqueued_again() {
    let db = TestDb::with_workflow(DOOR);
    db.start("1");
    db.run(r#"select wf_send_event('door', 1, 'close', '{"by": "wind"}', unhandled => 'hold')"#);
    db.run("select wf_enqueue_event('door', 1, 'close', at => '2030-01-01'); select wf_run_due()");
    assert_eq!(health(&db), "ok|None.");

    db.send("1", "remove");

    assert_eq!(db.view("wf_error_store", "key, event, input, status"), [r#"1|close|{"by": "wind"}|open"#]);
    assert_contains(&health(&db), "warning|1 never reached");
    db.start("1");
    db.send("1", "open");
    assert_eq!(db.json("select wf_reprocess(id) from wf_error_store")["result"], "queued");
    db.run_due();
    assert_eq!((db.states("1"), health(&db)), (vec!["closed".to_owned()], "ok|None.".to_owned()));
    db.fails("WF004", "select wf_reprocess(id) from wf_error_store");
}

#[test]
fn retention_deletes_filed_events() {
    let db = TestDb::with_workflow(&format!("{DOOR}retention: 1 day"));
    db.start("1");
    db.send("1", "remove");
    db.run("select wf_enqueue_event('door', 1, 'open'); select wf_run_due()");
    assert_eq!(db.count("wf_error_store"), 1);

    db.advance_and_run_due("1 day");

    assert_eq!(db.count("wf_error_store"), 0);
}

#[test]
fn health_warns_of_events_held_over_a_day_for_a_key_with_no_instance() {
    let db = TestDb::with_workflow(DOOR);
    db.start("there");
    db.run("select wf_send_event('door', key, 'close', unhandled => 'hold') from unnest('{there, absent}'::text[]) key");
    db.advance("23 hours");
    assert_eq!(health(&db), "ok|None.");

    db.advance("2 hours");

    assert_contains(&health(&db), "warning|1 held for over a day");
}

#[test]
fn an_idempotency_key_stands_for_one_event() {
    let db = TestDb::with_workflow(COUNTER);
    db.run("select wf_start('counter', 1, idempotency_key => 'start')");
    db.run("select wf_send_event('counter', 1, 'add', idempotency_key => 'k')");

    for call in ["wf_send_event", "wf_enqueue_event"] {
        for key in ["k", "start"] {
            db.fails("WF005", &format!("select {call}('counter', 1, 'finish', idempotency_key => '{key}')"));
        }
    }

    assert_eq!(
        db.json("select wf_send_event('counter', 1, 'add', idempotency_key => 'k')")["result"],
        "duplicate"
    );
}

#[test]
fn cancelling_an_event_frees_its_idempotency_key() {
    for call in
        ["wf_enqueue_event('counter', 1, 'add'", "wf_send_event('counter', 1, 'add', unhandled => 'hold'"]
    {
        let db = TestDb::with_workflow(COUNTER);
        let call = format!("select {call}, idempotency_key => 'k')");
        db.run(&call);
        assert!(db.holds("select wf_cancel_event(id) from wf_agenda"));

        db.run(&call);
        db.start("1");
        db.run_due();

        assert_eq!(db.data("1")["n"], 1);
    }
}
