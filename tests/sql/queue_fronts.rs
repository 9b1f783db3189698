//! Queues are read from a noted start, past the rows that have left them. Nothing may be missed for it.

use std::collections::HashSet;
use std::thread;

use crate::charts::{ALARM, renamed, task};
use crate::harness::*;

/// Enough for the dead entries to fill many pages.
const MANY: u32 = 6000;
const FEW_PAGES: i64 = 150;
const CLAIM: &str = "select key from wf_claim_tasks('chores', 'worker')";

/// Starts are noted only where the library is preloaded. The second connection keeps every row from vacuum.
fn with_an_old_snapshot(definition: &str) -> (TestDb, Connection) {
    let db = TestDb::with_workers("workflow_engine.workers_enabled = off").using(definition);
    let reader = db.connect();
    reader.run("begin isolation level repeatable read; select 1");
    (db, reader)
}

fn pages_read_by(db: &Connection, statement: &str) -> i64 {
    let plan = &db.json(&format!("explain (analyze, buffers, format json) {statement}"))[0]["Plan"];
    ["Shared Hit Blocks", "Shared Read Blocks"].iter().map(|name| plan[name].as_i64().expect("a count")).sum()
}

/// Leaves many claimed tasks at the front of the queue, and has a claim move its start past them.
fn wear_out_the_queue(db: &Connection) {
    db.run(&format!("select wf_start('task', n) from generate_series(1, {MANY}) n"));
    assert_eq!(db.claim_as("chores", "worker", MANY).len(), MANY as usize);
    assert!(pages_read_by(db, CLAIM) > FEW_PAGES);
    assert!(pages_read_by(db, CLAIM) < FEW_PAGES);
}

/// Leaves many cancelled timers, an hour ahead of the clock.
fn wear_out_the_agenda(db: &Connection) {
    db.run("set workflow_engine.fake_now = '2030-01-01 00:00+00'");
    db.run(&format!(
        "select wf_start('alarm', n, '{{\"in\": \"1 hour\"}}') from generate_series(1, {MANY}) n"
    ));
    db.run(&format!("select wf_send_event('alarm', n, 'disarm') from generate_series(1, {MANY}) n"));
}

#[test]
fn no_connections_claim_passes_the_tasks_that_have_left_the_queue() {
    let (db, _reader) = with_an_old_snapshot(&task(""));
    wear_out_the_queue(&db);
    db.start("new");

    let other = db.connect();
    other.run("select from wf_claim_tasks('another queue', 'worker')");
    other.run("begin; select wf_start('task', 'to fill the caches'); rollback");

    assert!(pages_read_by(&other, "select from wf_claim_tasks('chores', 'worker')") < 2 * FEW_PAGES);
    assert!(db.holds("select status = 'claimed' from wf_tasks where key = 'new'"));
}

#[test]
fn a_claim_that_follows_a_completion_in_its_transaction_moves_the_start_too() {
    let (db, _reader) = with_an_old_snapshot(&task(""));
    db.run(&format!("select wf_start('task', n) from generate_series(1, {MANY}) n"));
    let claims = db.claim_as("chores", "worker", MANY);

    db.run(&format!("begin; {}; {CLAIM}; commit", claims[0].complete()));

    assert!(pages_read_by(&db, CLAIM) < FEW_PAGES);
}

#[test]
fn a_claim_does_not_visit_each_workflow_that_has_tasks_in_the_queue() {
    let db = TestDb::new();
    for name in (0..100).map(|n| format!("w{n}")) {
        db.define(&renamed(&task(""), &name));
        db.on(&name).start(&name);
    }
    assert_eq!(db.rows(CLAIM), ["w0"]);

    assert!(pages_read_by(&db, CLAIM) < 60);
    assert_eq!(db.rows(CLAIM), ["w2"]);
}

#[test]
fn an_old_task_that_a_worker_cannot_serve_does_not_make_it_pass_those_that_have_left() {
    let (db, _reader) = with_an_old_snapshot(&task(""));
    db.define(&renamed(&task(""), "foreign"));
    db.on("foreign").start("oldest");
    let worker = db.user("stranger");
    db.run("select wf_grant('task', 'public', '{work}')");
    db.run(&format!("select wf_start('task', n) from generate_series(1, {MANY} + 25) n"));
    assert_eq!(worker.claim_as("chores", "me", MANY).len(), MANY as usize);
    let ten = "select key from wf_claim_tasks('chores', 'me', 10)";
    worker.run(ten);

    assert!(pages_read_by(&worker, ten) < 3 * FEW_PAGES);
    assert_eq!(worker.rows(ten).len(), 5);
    assert_eq!(db.rows(CLAIM), ["oldest"]);
}

#[test]
fn leaving_a_state_does_not_pass_the_timers_of_its_earlier_visits() {
    let db = TestDb::with_workflow(
        "name: w\ninitial: a\nstates: {a: {on: {kick: a}, after: {delay: 1 day, target: a}}}\n",
    );
    db.start("1");
    db.run(&format!("begin; select wf_send_event('w', 1, 'kick') from generate_series(1, {MANY})"));

    assert!(pages_read_by(&db, "select wf_send_event('w', 1, 'kick')") < 60);
    assert_eq!(db.count("wf_agenda"), 1);
}

#[test]
fn an_event_that_commits_late_runs_ahead_of_its_instances_later_ones_after_a_long_backlog() {
    let (db, _reader) =
        with_an_old_snapshot("name: w\ninitial: a\nstates: {a: {on: {early: {}, late: {}, tick: {}}}}\n");
    db.start("1");
    let early = db.connect();
    early.run("begin; select wf_enqueue_event('w', 1, 'early')");
    db.run("select wf_enqueue_event('w', 1, 'tick') from generate_series(1, 1500)");
    db.run("call wf_drain()");

    db.run("select wf_enqueue_event('w', 1, 'late')");
    early.run("commit");
    db.run("call wf_drain()");

    assert_eq!(
        db.rows("select event from wf_history where entry_no > 1501 order by entry_no"),
        ["early", "late"]
    );
}

#[test]
fn a_task_that_returns_to_the_front_is_claimed_first() {
    let (db, _reader) = with_an_old_snapshot(&task(""));
    for key in ["released", "resumed", "unassigned"] {
        db.start(key);
    }
    let claim = db.claim("chores");
    db.run("select wf_pause('task', 'resumed')");
    db.run(&format!("select wf_assign_task({}, 'another')", db.task_id("unassigned")));
    wear_out_the_queue(&db);
    db.start("new");

    let other = db.connect();
    other.run(&format!("select wf_assign_task({})", db.task_id("unassigned")));
    assert_eq!(db.rows(CLAIM), ["unassigned"]);
    other.run("select wf_resume('task', 'resumed')");
    assert_eq!(db.rows(CLAIM), ["resumed"]);
    other.run(&claim.release());
    assert_eq!(db.rows(CLAIM), ["released"]);
    assert_eq!(db.rows(CLAIM), ["new"]);
}

#[test]
fn a_task_that_commits_late_is_claimed_whether_it_was_written_before_or_after_the_start_moved() {
    let (db, _reader) = with_an_old_snapshot(&task(""));
    let (early, late) = (db.connect(), db.connect());
    early.run("begin");
    late.run("begin");
    db.run(&format!("select wf_start('task', n) from generate_series(-{MANY}, -1) n"));
    db.claim_as("chores", "worker", MANY);

    early.run("select wf_start('task', 'written before')");
    assert!(db.rows(CLAIM).is_empty());
    early.run("commit");
    assert_eq!(db.rows(CLAIM), ["written before"]);

    wear_out_the_queue(&db);
    late.run("select wf_start('task', 'written after'); commit");
    assert_eq!(db.rows(CLAIM), ["written after"]);
}

#[test]
fn claims_that_are_rolled_back_leave_their_tasks_in_the_queue() {
    let (db, _reader) = with_an_old_snapshot(&task(""));
    db.run(&format!("select wf_start('task', n) from generate_series(1, {MANY}) n"));
    let claimer = db.connect();

    claimer.run("begin");
    claimer.claim_as("chores", "worker", MANY);
    assert!(claimer.rows(CLAIM).is_empty());
    assert!(db.rows(CLAIM).is_empty());
    claimer.run("rollback");

    assert_eq!(db.claim_as("chores", "worker", MANY).len(), MANY as usize);
}

#[test]
fn every_task_is_claimed_once_while_others_are_added_and_released_at_any_isolation_level() {
    const EACH: usize = 1500;
    let (db, _reader) = with_an_old_snapshot(&task(""));
    let work = |level: &'static str| {
        let connection = db.connect_at(level);
        thread::spawn(move || {
            let mut kept = Vec::new();
            for n in 0..EACH {
                connection.until_it_commits(&format!("select wf_start('task', '{level} {n}')"));
                if n % 100 == 0 {
                    connection.until_it_commits(
                        "select wf_release_task(task_id, token) from wf_claim_tasks('chores', 'w')",
                    );
                }
                kept.extend(connection.until_it_commits(CLAIM));
            }
            kept
        })
    };

    let workers = ISOLATION_LEVELS.map(work);
    let mut keys: Vec<_> = workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect();
    keys.extend(db.rows("select key from wf_claim_tasks('chores', 'worker', 10000)"));

    assert_eq!((keys.len(), keys.iter().collect::<HashSet<_>>().len()), (3 * EACH, 3 * EACH));
}

#[test]
fn a_look_at_the_agenda_passes_no_cancelled_timers_and_finds_an_earlier_one() {
    let (db, _reader) = with_an_old_snapshot(ALARM);
    wear_out_the_agenda(&db);
    assert!(pages_read_by(&db, "select wf_run_due()") < FEW_PAGES);
    db.run("set workflow_engine.fake_now = '2030-01-02 00:00+00'");
    assert!(pages_read_by(&db, "select wf_run_due()") > FEW_PAGES);
    assert!(pages_read_by(&db, "select wf_run_due()") < FEW_PAGES);

    let other = db.connect();
    other.run("set workflow_engine.fake_now = '2029-12-31 00:00+00'");
    other.start("earlier");

    assert_eq!(db.run_due(), 1);
    assert_eq!(db.states("earlier"), ["rung"]);
}

#[test]
fn work_that_a_suspension_held_back_goes_on_when_it_is_dropped() {
    let (db, _reader) = with_an_old_snapshot(&format!("{ALARM}retention: 1 hour\n"));
    db.run("set workflow_engine.fake_now = '2030-01-01 00:00+00'");
    db.start_with("held back", json!({"in": "2 days"}));
    db.run(&format!("select wf_start('alarm', n) from generate_series(1, {MANY}) n"));
    db.run(
        "select wf_define_suspension('{name: week, workflows: alarm, time_zone: UTC,
                                       windows: {from: wednesday 00:00, to: sunday 00:00}}')",
    );
    db.advance_and_run_due("3 days");
    assert_eq!(db.view("wf_instances", "key, states"), ["held back|{armed}"]);
    assert!(pages_read_by(&db, "select wf_run_due()") > FEW_PAGES);

    db.run("select wf_drop_suspension('week')");
    db.run_due();

    assert_eq!(db.states("held back"), ["rung"]);
}

#[test]
fn a_distant_timer_behind_a_cancelled_one_is_found_as_it_comes_near() {
    let db = TestDb::with_workers("workflow_engine.poll_interval = '50ms'").using(ALARM);
    db.start_with("cancelled", json!({"in": "3 s"}));
    db.start_with("distant", json!({"in": "4 s"}));
    db.run("select wf_send_event('alarm', 'cancelled', 'disarm')");

    // Having run this, the worker says what it has next, which leaves the distant one out.
    db.start("now");

    db.wait_for_state("distant", "rung");
}
