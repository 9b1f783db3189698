//! `hold_for`.

use crate::aliases::PARCEL;
use crate::charts::{DOOR, acting};
use crate::harness::*;

const HOLD: &str = "select wf_send_event('door', 1, 'close', hold_for => '1 hour')";

fn undelivered(db: &Connection) -> Vec<String> {
    db.rows("select key, event, at::time from wf_history where kind = 'undelivered' order by at")
}

#[test]
fn an_event_that_is_held_too_long_goes_into_history_alone() {
    let sender =
        acting("send: {event: close, to: {workflow: door, key: 1}, delay: 2 hours, hold_for: 1 hour}");
    for (call, lapse) in [
        (HOLD, "01:00:00"),
        ("select wf_enqueue_event('door', 1, 'close', hold_for => '1 hour')", "01:00:00"),
        (
            "select wf_enqueue_event('door', 1, 'close', at => '2030-01-01 02:00', hold_for => '1 hour')",
            "03:00:00",
        ),
        ("select wf_start('acting', 1); select wf_send_event('acting', 1, 'go')", "03:00:00"),
    ] {
        let db = TestDb::with_workflow(&sender).using(DOOR);
        db.start("1");
        db.run(call);
        assert_eq!(db.view("wf_agenda", "hold_until::time"), [lapse]);

        db.advance_and_run_due("1 day");
        db.send("1", "open");

        assert_eq!(
            (db.states("1"), undelivered(&db)),
            (vec!["opened".to_owned()], vec![format!("1|close|{lapse}")])
        );
        assert_eq!([db.count("wf_error_store"), db.count("workflow_engine.agenda")], [0, 0]);
    }
}

#[test]
fn one_that_is_taken_cancelled_or_outlived_in_time_leaves_no_entry() {
    for (end, recorded) in [
        ("select wf_send_event('door', 1, 'open')", 0),
        ("select wf_cancel_event(id) from wf_agenda", 0),
        ("select wf_stop('door', 1)", 1),
    ] {
        let db = TestDb::with_workflow(DOOR);
        db.start("1");
        db.run(HOLD);

        db.run(end);

        assert_eq!([db.count("wf_error_store"), db.count("workflow_engine.agenda")], [0, 0], "{end}");
        assert_eq!(undelivered(&db).len(), recorded, "{end}");
    }
}

#[test]
fn it_is_not_taken_late_even_if_no_worker_has_come() {
    let db = TestDb::with_workflow(DOOR);
    db.start("1");
    db.run(HOLD);
    db.advance("1 hour");

    db.send("1", "open");

    assert_eq!(db.states("1"), ["opened"]);
}

#[test]
fn it_lapses_while_its_instance_is_paused_and_after_an_alias_has_brought_it() {
    let db = TestDb::with_workflow(PARCEL);
    db.start("1");
    db.run("select wf_send_event('parcel', 'T', 'unheard', hold_for => '1 hour')");
    db.send_with("1", "label", json!({"as": "T"}));
    db.run("select wf_pause('parcel', 1)");

    db.advance_and_run_due("1 day");

    assert_eq!(undelivered(&db), ["1|unheard|01:00:00"]);
}

#[test]
fn a_key_without_an_instance_keeps_the_history_until_retention_or_deletion() {
    for removal in
        ["select wf_delete('door', 1)", "set workflow_engine.fake_now = '2030-01-09'; select wf_run_due()"]
    {
        let db = TestDb::with_workflow(&format!("{DOOR}retention: 1 week"));
        db.run(HOLD);
        db.advance_and_run_due("7 days");
        assert_eq!((undelivered(&db), db.get("1")), (vec!["1|close|01:00:00".to_owned()], Value::Null));

        db.run(removal);

        for table in ["instance", "history", "agenda"] {
            assert_eq!(db.count(&format!("workflow_engine.{table}")), 0, "{table} after {removal}");
        }
    }
}

#[test]
fn the_keys_first_instance_takes_that_history_over_and_keeps_it() {
    let db = TestDb::with_workflow(&format!("{DOOR}retention: 1 week"));
    db.run(HOLD);
    db.advance_and_run_due("1 day");

    db.start("1");
    db.advance_and_run_due("1 month");

    assert_eq!(db.history("1", "kind, seq"), ["undelivered|0", "start|1"]);
}

#[test]
fn it_must_be_a_length_and_goes_only_with_holding() {
    let db = TestDb::with_workflow(DOOR);

    for call in ["wf_send_event", "wf_enqueue_event"] {
        for arguments in [
            "hold_for => '0'",
            "hold_for => '1 hour', unhandled => 'ignore'",
            "hold_for => '1 hour', unhandled => 'error'",
        ] {
            db.fails("22023", &format!("select {call}('door', 1, 'close', {arguments})"));
        }
    }
    let contradiction = quote(&acting("send: {event: e, hold_for: 1 hour, unhandled: ignore}"));
    db.fails("WF001", &format!("select wf_define({contradiction})"));
}

#[test]
fn its_idempotency_key_is_free_again_once_it_has_lapsed() {
    let db = TestDb::with_workflow(DOOR);
    let send =
        "select wf_send_event('door', 1, 'open', hold_for => '1 hour', idempotency_key => 'k')->>'result'";
    db.run(send);
    db.advance_and_run_due("1 day");
    db.start("1");

    assert_eq!(db.row(send), "handled");
}

#[test]
fn one_that_has_waited_behind_a_pause_is_offered_once() {
    let db = TestDb::with_workflow(DOOR);
    db.start("1");
    db.run(
        "select wf_pause('door', 1);
         select wf_enqueue_event('door', 1, event, hold_for => '1 hour') from unnest('{close,open}'::text[]) event",
    );
    db.advance_and_run_due("1 day");

    db.run("select wf_resume('door', 1); select wf_run_due()");

    assert_eq!((db.states("1"), undelivered(&db).len()), (vec!["opened".to_owned()], 1));
}
