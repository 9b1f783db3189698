//! Who holds a task: leases, tokens and workers that race.

use std::thread;

use crate::charts::task;
use crate::harness::*;
use crate::tasks::with_task;

#[test]
fn an_expired_lease_is_a_failed_attempt_and_the_task_is_offered_again() {
    let db = with_task("");
    db.run("select wf_claim_tasks('chores', 'ada', lease => '1 minute')");

    db.advance_and_run_due("59 seconds");
    assert_eq!(db.view("wf_tasks", "status"), ["claimed"]);
    db.advance_and_run_due("12 seconds");

    assert_eq!(db.view("wf_attempts", "attempt, kind"), ["1|resource_unavailable"]);
    assert_eq!(db.claim("chores").attempt, 2);
}

#[test]
fn a_task_whose_leases_keep_expiring_becomes_a_connection_problem() {
    let db = with_task("");

    for _ in 0..6 {
        db.claim("chores");
        db.advance_and_run_due("1 hour");
    }

    assert_eq!(db.view("wf_problems", "kind, flow"), ["resource_unavailable|connection_problem"]);
}

#[test]
fn a_stale_token_is_refused_and_leaves_the_task_as_it_was() {
    let db = with_task("");
    let stale = db.claim("chores");
    db.advance_and_run_due("1 hour");
    let current = db.claim("chores");
    db.advance("1 minute");
    let before = db.rows("table wf_tasks");

    for call in [stale.complete(), stale.fail(""), stale.release()] {
        db.fails("WF009", &call);
    }
    assert_ne!(db.try_rows(&stale.heartbeat()).unwrap_or_default(), ["t"]);

    assert_eq!(db.rows("table wf_tasks"), before);
    assert_eq!(db.json(&current.complete())["result"], "handled");
}

#[test]
fn a_claimed_task_needs_its_token() {
    let db = with_task("");
    let id = db.claim("chores").task_id;

    db.fails("WF009", &format!("select wf_complete_task({id})"));
    db.fails("WF009", &format!("select wf_complete_task({id}, token => 'made up')"));
    db.fails("WF009", &format!("select wf_fail_task({id}, 'no')"));

    assert_eq!(db.view("wf_tasks", "status"), ["claimed"]);
}

#[test]
fn a_completion_that_commits_just_after_its_lease_ends_stands() {
    let db = with_task("");
    let claim = db.claim("chores");
    let worker = db.connect();
    worker.run(&format!("begin; {}", claim.complete()));

    db.advance_and_run_due("6 minutes");
    assert_eq!(db.count("wf_claim_tasks('chores', 'rival')"), 0);
    worker.run("commit");

    db.advance_and_run_due("1 day");
    assert_eq!(db.states("1"), ["done"]);
    assert_eq!((db.count("wf_attempts"), db.count("wf_tasks")), (0, 0));
}

#[test]
fn a_heartbeat_renews_the_lease() {
    let db = with_task("");
    let claim = db.claim("chores");
    db.advance_and_run_due("4 minutes");

    assert!(db.holds(&format!("wf_heartbeat_task({}, {}, '1 hour')", claim.task_id, claim.token)));

    db.advance_and_run_due("59 minutes");
    assert_eq!(db.view("wf_tasks", "status, lease_until"), ["claimed|2030-01-01 01:04:00+00"]);
    db.advance_and_run_due("2 minutes");
    assert_eq!(db.view("wf_attempts", "kind"), ["resource_unavailable"]);
}

#[test]
fn a_heartbeat_is_false_once_the_work_should_end() {
    let db = TestDb::with_workflow(&task(""));

    for (key, call) in
        [(1, "wf_send_event('task', 1, 'leave')"), (2, "wf_pause('task', 2)"), (3, "wf_stop('task', 3)")]
    {
        db.start(&key.to_string());
        let claim = db.claim("chores");
        db.run(&format!("select {call}"));
        assert_eq!(db.row(&claim.heartbeat()), "f", "after {call}");
    }
}

#[test]
fn a_released_task_is_ready_at_once_and_no_attempt_is_counted() {
    let db = with_task("");
    let first = db.claim("chores");

    db.run(&first.release());

    assert_eq!(db.view("wf_tasks", "status, worker, lease_until"), ["ready||"]);
    db.advance_and_run_due("1 day");
    assert_eq!(db.count("wf_attempts"), 0);
    assert_eq!(db.claim("chores").attempt, 1);
    db.fails("WF009", &first.complete());
}

#[test]
fn a_claim_skips_what_an_open_transaction_has_claimed_and_gets_it_after_a_rollback() {
    let db = with_task("");
    let rival = db.connect();
    rival.run("begin");
    rival.claim("chores");

    assert_eq!(db.count("wf_claim_tasks('chores', 'ada')"), 0);

    rival.run("rollback");
    assert_eq!(db.claim("chores").attempt, 1);
}

#[test]
fn claims_and_heartbeats_do_not_wait_for_a_step() {
    let db = with_task("");
    let sender = db.connect();
    sender.run("begin; select wf_send_event('task', 1, 'touch')");
    db.run("set lock_timeout = '5s'");

    let claim = db.claim("chores");

    assert_eq!(db.row(&claim.heartbeat()), "t");
}

#[test]
fn two_tasks_of_one_instance_can_be_claimed_together() {
    let db = TestDb::with_workflow(
        "name: pair
type: parallel
states:
  left:
    initial: washing
    states: {washing: {task: {queue: chores}, on_done: washed}, washed: {type: final}}
  right:
    initial: drying
    states: {drying: {task: {queue: chores}, on_done: dried}, dried: {type: final}}",
    );
    db.start("1");
    let rival = db.connect();
    rival.run("begin");

    let claims = [rival.claim("chores"), db.claim("chores")];

    rival.run("commit");
    for claim in claims {
        db.run(&claim.complete());
    }
    assert_eq!(db.status("1"), "completed");
}

/// How many of 200 tasks eight workers are given, when each claims until it gets nothing.
fn claimed_in_a_race(db: &TestDb, level: &str) -> i64 {
    db.run("select wf_start('task', n) from generate_series(1, 200) as n");
    let claim = "insert into log select task_id from wf_claim_tasks('chores', 'ada', 3) returning line";
    thread::scope(|scope| {
        for worker in (0..8).map(|_| db.connect_at(level)).collect::<Vec<_>>() {
            scope.spawn(move || while !worker.until_it_commits(claim).is_empty() {});
        }
    });
    assert_eq!(db.count("log"), db.number("select count(distinct line) from log"), "a task was given twice");
    db.count("log")
}

#[test]
fn no_task_is_held_by_two_workers() {
    for level in ISOLATION_LEVELS {
        assert_eq!(claimed_in_a_race(&TestDb::with_workflow(&task("")), level), 200);
    }
}

#[test]
fn workers_that_race_do_not_exceed_a_queues_limit() {
    for level in ISOLATION_LEVELS {
        let db = TestDb::with_workflow(&task(""));
        db.run("select wf_limit_queue('task', 'chores', max_claimed => 20)");

        assert_eq!(claimed_in_a_race(&db, level), 20);
    }
}

#[test]
fn a_paused_instances_expired_lease_does_not_use_up_a_queues_limit() {
    let db = with_task("");
    db.start("2");
    db.run("select wf_limit_queue('task', 'chores', 1)");
    db.claim("chores");
    db.run("select wf_pause('task', 1)");
    assert_eq!(db.count("wf_claim_tasks('chores', 'ada')"), 0);

    db.advance_and_run_due("5 minutes");

    assert_eq!(db.row("select key from wf_claim_tasks('chores', 'ada')"), "2");
}
