//! `wf_wait`.

use crate::harness::*;

const ORDER: &str = "
name: order
initial: new
on: {break: {actions: {sql: select 1 / 0}}, note: {actions: {set: {noted: true}}}}
states:
  new:
    on: {pay: paid}
  active:
    initial: paid
    states:
      paid:
        on: {ship: shipped}
  shipped: {type: final, output: {parcels: 2}}
";

fn started(db: TestDb) -> TestDb {
    let db = db.using(ORDER);
    db.start("1");
    db
}

/// What a wait gives, if `change` comes once it has begun.
fn outcome(db: &TestDb, states: &str, change: &str) -> Value {
    let waiting =
        db.connect().run_in_background(&format!("select wf_wait('order', 1, {states}, '1 minute')"));
    db.wait_for("exists (select from pg_stat_activity where query like 'select wf_wait%' and datname = current_database() and wait_event_type = 'Extension')");
    db.send("1", "note");
    db.run(change);
    serde_json::from_str(&waiting.join().unwrap()[0]).unwrap()
}

#[test]
fn it_returns_when_a_state_is_reached_or_the_instance_ends_with_or_without_the_preload() {
    for db in [TestDb::new(), TestDb::with_workers("")].map(started) {
        let reached = outcome(&db, "'{active, shipped}'", "select wf_send_event('order', 1, 'pay')");
        let completed = outcome(&db, "'{new}'", "select wf_send_event('order', 1, 'ship')");

        assert_eq!(
            [&reached["result"], &reached["states"], &reached["output"]],
            [&json!("reached"), &json!(["paid"]), &Value::Null]
        );
        assert_eq!(
            [&completed["result"], &completed["output"]],
            [&json!("completed"), &json!({"parcels": 2})]
        );
        assert_eq!(db.json("select wf_wait('order', 1, '{shipped}')")["result"], "reached");
    }
}

#[test]
fn a_problem_or_a_stop_ends_it() {
    let db = started(TestDb::new());

    assert_eq!(
        outcome(&db, "null", "select wf_enqueue_event('order', 1, 'break'); select wf_run_due()")["result"],
        "problem"
    );
    db.run("select wf_stop('order', 1)");

    assert_eq!(
        db.row("select it->>'result', it->>'completion' from wf_wait('order', 1, '{new}') it"),
        "completed|stopped"
    );
}

#[test]
fn its_timeout_is_real_time_and_it_can_be_cancelled() {
    for db in [TestDb::new(), TestDb::with_workers("")].map(started) {
        for timeout in ["0", "20 ms"] {
            let summary = db.json(&format!("select wf_wait('order', 1, timeout => '{timeout}')"));
            assert_eq!([&summary["result"], &summary["status"]], ["timeout", "running"]);
        }
        db.run("set statement_timeout = '200ms'");
        db.fails("57014", "select wf_wait('order', 1, timeout => '1000 years')");
        db.run("reset statement_timeout");
        assert_eq!(db.send("1", "pay")["result"], "handled");
    }
}

#[test]
fn it_fails_at_once_where_it_could_never_see_a_change() {
    let db = started(TestDb::new());

    for opening in [
        "begin isolation level repeatable read",
        "begin isolation level serializable",
        "begin; select wf_send_event('order', 1, 'note')",
        "begin; select wf_enqueue_event('order', 1, 'pay')",
        "begin; select wf_send_event('order', 1, 'note', idempotency_key => 'k')",
        "begin; select wf_send_event('order', 1, 'note', idempotency_key => 'used')",
    ] {
        db.run("select wf_send_event('order', 1, 'note', idempotency_key => 'used')");
        db.run(opening);
        assert_eq!(db.json("select wf_wait('order', 1, '{new}')")["result"], "reached");
        assert_contains(db.fails("55000", "select wf_wait('order', 1)").hint().unwrap(), "Commit first");
        db.run("rollback");
    }
    db.define("{name: w, initial: a, states: {a: {entry: {sql: \"select wf_wait('order', 1)\"}}}}");
    assert_contains(db.fails("55000", "select wf_start('w')").message(), "inside a step");
}

#[test]
fn it_waits_in_a_transaction_that_has_changed_others_or_is_read_only() {
    let db = started(TestDb::new());

    for opening in ["begin; select wf_start('order', 2)", "begin read only"] {
        db.run(opening);
        assert_eq!(db.json("select wf_wait('order', 1, timeout => '1 ms')")["result"], "timeout");
        db.run("rollback");
    }
}

#[test]
fn it_takes_read_and_an_instance_and_states_that_exist() {
    let db = started(TestDb::new());

    db.user("stranger").fails("42501", "select wf_wait('order', 1)");
    db.fails("WF002", "select wf_wait('order', 2)");
    assert_contains(db.fails("WF002", "select wf_wait('order', 1, '{payd}')").hint().unwrap(), "paid");
    db.fails("22023", "select wf_wait('order', 1, timeout => '-1 second')");
}
