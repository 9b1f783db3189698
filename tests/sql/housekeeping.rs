//! `retention`, `keep_history` and `notify`.

use std::time::Duration;

use postgres::fallible_iterator::FallibleIterator;

use crate::charts::{COUNTER, DOOR};
use crate::harness::*;

#[test]
fn completed_instances_are_deleted_once_their_retention_is_over() {
    let db = TestDb::with_workflow(&format!("{DOOR}retention: 1 day\n"));
    db.start("running");
    db.start("completed");
    db.advance("1 day");
    db.send("completed", "remove");

    db.advance_and_run_due("23 hours 58 minutes");
    assert_eq!(db.view("wf_instances", "key"), ["completed", "running"]);

    db.advance_and_run_due("4 minutes");
    assert_eq!(db.view("wf_instances", "key"), ["running"]);
    assert_eq!(db.view("wf_history", "key"), ["running"]);
}

#[test]
fn retention_spares_a_newer_instance_with_the_same_key() {
    let db = TestDb::with_workflow(&format!("{DOOR}retention: 1 hour\n"));
    db.start("1");
    db.send("1", "remove");
    db.start("1");

    db.advance_and_run_due("1 day");

    assert_eq!(db.view("wf_instances", "status"), ["running"]);
}

#[test]
fn completed_instances_are_kept_by_default() {
    let db = TestDb::with_workflow(DOOR);
    db.start("1");
    db.send("1", "remove");

    db.advance_and_run_due("100 years");

    assert_eq!(db.status("1"), "completed");
}

#[test]
fn keep_history_keeps_the_newest_rows() {
    let db = TestDb::with_workflow(&format!("{COUNTER}keep_history: 3\n"));
    db.start("1");

    db.run("select wf_send_event('counter', 1, 'add') from generate_series(1, 9)");
    assert_eq!(db.history("1", "seq"), ["8", "9", "10"]);

    db.run("select wf_send_event('counter', 1, 'unknown', unhandled => 'ignore')");
    assert_eq!(db.history("1", "kind"), ["event", "event", "ignored"]);
}

#[test]
fn notify_announces_the_id_of_a_completed_instance() {
    let db = TestDb::with_workflow(&format!("{DOOR}notify: true\n"));
    db.define(COUNTER);
    let listener = db.connect();
    listener.run("listen wf_completed");
    db.run("select wf_start('counter', 1), wf_send_event('counter', 1, 'finish')");
    let id = db.start("1")["id"].to_string();

    db.send("1", "remove");

    let first = listener.client().notifications().timeout_iter(Duration::from_secs(60)).next().unwrap();
    assert_eq!(first.expect("a notification").payload(), id);
}

#[test]
fn retention_waits_until_a_parents_last_child_has_been_created() {
    let db = TestDb::with_workflow(
        "name: sower
retention: 90 minutes
initial: done
entry: {spawn: {workflow: seed, loop: seeds, count: 5, concurrency: 1}}
states: {done: {type: final}}",
    );
    db.define("{name: seed, initial: s, states: {s: {after: {delay: 1h, target: up}}, up: {type: final}}}");
    db.start("1");

    db.advance_and_run_due("1 day");

    assert_eq!(
        db.rows("select workflow, completion, count(*) from wf_instances group by 1, 2"),
        ["seed|finished|5"]
    );
}

#[test]
fn by_the_real_clock_a_retention_ends_at_the_next_whole_second_or_tenth_of_its_length() {
    let db = TestDb::new();
    db.run("reset workflow_engine.fake_now");
    for (retention, grain) in [("1 day", "1 s"), ("2 s", "0.2 s")] {
        db.define(&format!("{DOOR}retention: {retention}\n"));
        db.on("door").start(retention);
        db.on("door").send(retention, "remove");

        assert!(db.holds(&format!(
            "select due_at = date_bin('{grain}', completed_at + '{retention}' + '{grain}' - interval '1 us', '2000-01-01 UTC')
               from wf_agenda join wf_instances using (key) where key = '{retention}'"
        )));
    }
}
