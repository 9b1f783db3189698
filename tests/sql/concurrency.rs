//! Several connections at one instance.

use std::thread;

use crate::charts::{ALARM, COUNTER, DOOR, task, timed};
use crate::harness::*;

/// Runs `work` on eight connections at once.
fn on_eight_connections<T: Send>(db: &TestDb, level: &str, work: impl Fn(&Connection) -> T + Sync) -> Vec<T> {
    let connections: Vec<_> = (0..8).map(|_| db.connect_at(level)).collect();
    thread::scope(|scope| {
        let threads: Vec<_> = connections.iter().map(|connection| scope.spawn(|| work(connection))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// A connection whose open transaction has run `sql`.
pub fn uncommitted(db: &TestDb, sql: &str) -> Connection {
    let connection = db.connect();
    connection.run(&format!("begin; {sql}"));
    connection
}

/// The connections that wait for a lock.
pub const BLOCKED: &str = "pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";

pub fn wait_for_a_blocked_connection(db: &TestDb) {
    db.wait_for(&format!("exists (select from {BLOCKED})"));
}

#[test]
fn eight_senders_lose_no_step() {
    for level in ISOLATION_LEVELS {
        let db = TestDb::with_workflow(COUNTER);
        db.start("1");

        on_eight_connections(&db, level, |sender| {
            for _ in 0..25 {
                sender.until_it_commits(r#"select wf_send_event('counter', 1, 'add', '{"tag": 1}')"#);
            }
        });

        assert_eq!(db.data("1")["n"], 200);
        assert_eq!(db.count("log"), 200);
        assert_eq!(db.row("select count(*), count(distinct seq), max(seq) from wf_history"), "201|201|201");
    }
}

#[test]
fn a_stale_snapshot_cannot_take_a_step() {
    let db = TestDb::with_workflow(DOOR);
    db.start("1");
    let stale = uncommitted(&db, "set transaction isolation level repeatable read; select 1");

    // This ends in the state it began in, so only the step count tells.
    db.send("1", "open");
    db.send("1", "close");

    stale.fails("40001", "select wf_send_event('door', 1, 'open')");
}

#[test]
fn a_sender_waits_for_the_step_ahead_and_sees_its_result() {
    let db = TestDb::with_workflow(DOOR);
    db.start("1");
    let first = uncommitted(&db, "select wf_send_event('door', 1, 'open')");
    let second = db.connect().run_in_background("select wf_send_event('door', 1, 'close')->'seq'");
    wait_for_a_blocked_connection(&db);

    first.run("commit");

    assert_eq!(second.join().unwrap(), ["3"]);
}

#[test]
fn racing_starts_make_one_instance() {
    let db = TestDb::with_workflow(DOOR);
    let first = uncommitted(&db, "select wf_start('door', 1)");
    let second = db.connect().run_in_background("select wf_start('door', 1, if_exists => 'return')->'id'");
    wait_for_a_blocked_connection(&db);

    first.run("commit");

    assert_eq!(second.join().unwrap(), db.view("wf_instances", "id"));
}

#[test]
fn racing_repeats_take_effect_once() {
    for level in ISOLATION_LEVELS {
        let db = TestDb::with_workflow(COUNTER);
        db.start("1");

        on_eight_connections(&db, level, |sender| {
            for n in 0..10 {
                sender.until_it_commits(&format!(
                    "select wf_send_event('counter', 1, 'add', idempotency_key => 'sent {n}')"
                ));
                sender.until_it_commits(&format!(
                    "select wf_enqueue_event('counter', 1, 'add', idempotency_key => 'left {n}')"
                ));
            }
        });
        db.run_due();

        assert_eq!(db.data("1")["n"], 20);
    }
}

#[test]
fn racing_definitions_get_one_version() {
    for level in ISOLATION_LEVELS {
        let db = TestDb::new();

        assert_eq!(
            on_eight_connections(&db, level, |definer| definer
                .until_it_commits(&format!("select wf_define({})", quote(DOOR)))),
            [["1"]; 8]
        );
    }
}

#[test]
fn an_event_held_while_its_instance_is_being_started_is_not_lost() {
    let db = TestDb::with_workflow(DOOR);
    let starter = uncommitted(&db, "select wf_start('door', 1)");
    let sender =
        db.connect().run_in_background("select wf_send_event('door', 1, 'open', unhandled => 'hold')");
    // The sender may wait for the starter or not.
    wait_until("the event is sent", || sender.is_finished() || db.count("pg_locks where not granted") > 0);

    starter.run("commit");
    sender.join().unwrap();
    db.run_due();

    assert_eq!(db.states("1"), ["opened"]);
}

#[test]
fn only_steps_wait_for_a_locked_instance() {
    let db = TestDb::with_workflow(COUNTER);
    db.start("1");
    let holder = uncommitted(&db, "select wf_send_event('counter', 1, 'add')");
    db.run("set lock_timeout = '1s'");

    db.run("select wf_enqueue_event('counter', 1, 'add')");
    assert!(db.holds("wf_cancel_event(wf_enqueue_event('counter', 1, 'finish'))"));
    db.run("select wf_progress('counter', 1, 5), wf_note('counter', 1, 'name', '1')");
    assert_eq!(db.data("1")["n"], 0);

    holder.run("commit");
    db.run_due();
    assert_eq!(db.data("1")["n"], 2);
}

#[test]
fn a_run_of_the_agenda_skips_a_locked_instance() {
    let db = TestDb::with_workflow(ALARM);
    db.start("locked");
    db.start("free");
    let holder = uncommitted(&db, "select wf_send_event('alarm', 'locked', 'touch')");

    db.run("call wf_drain()");
    assert_eq!(db.run_due(), 0);
    assert_eq!(db.logged(), ["free"]);

    holder.run("commit");
    db.run_due();
    assert_eq!(db.logged(), ["free", "locked"]);
}

#[test]
fn timers_and_callers_race_without_deadlock_and_one_of_them_wins() {
    for level in ISOLATION_LEVELS {
        let db = TestDb::with_workflow(ALARM);
        db.run("select wf_start('alarm', n) from generate_series(1, 300) n");

        let sender = db.connect_at(level);
        let drains = [(); 2].map(|()| db.connect_at(level).run_in_background("call wf_drain()"));
        for n in 1..=300 {
            sender.until_it_commits(&format!(
                "select wf_send_event('alarm', {n}, 'disarm', unhandled => 'ignore')"
            ));
        }
        for drain in drains {
            drain.join().unwrap();
        }

        assert_eq!(db.count("wf_instances where seq = 2"), 300);
        assert_eq!(db.count("log"), db.count("wf_instances where states = '{rung}'"));
        assert_eq!(db.count("wf_agenda") + db.count("wf_attempts"), 0);
    }
}

#[test]
fn eight_drains_run_each_entry_once_and_in_order() {
    for level in ISOLATION_LEVELS {
        let db = TestDb::with_workflow(COUNTER);
        db.run(
            "select wf_start('counter', key) from generate_series(1, 10) key;
         select wf_enqueue_event('counter', n % 10 + 1, 'add', jsonb_build_object('tag', n))
           from generate_series(1, 300) n",
        );

        on_eight_connections(&db, level, |runner| runner.run("call wf_drain()"));
        db.run_due();

        assert_eq!(db.row("select count(*), count(distinct line) from log"), "300|300");
        assert_eq!(db.count("log a, log b where b.line::int = a.line::int + 10 and b.id < a.id"), 0);
    }
}

#[test]
fn a_stale_snapshot_cannot_resume_past_a_timer_that_was_parked_meanwhile() {
    let db = TestDb::with_workflow(ALARM);
    db.run("select wf_start('alarm', 1), wf_pause('alarm', 1)");
    let operator =
        uncommitted(&db, "set transaction isolation level repeatable read; select count(*) from log");
    db.run_due();

    operator.fails("40001", "select wf_resume('alarm', 1)");
    operator.run("rollback; select wf_resume('alarm', 1), wf_run_due()");

    assert_eq!(db.logged(), ["1"]);
}

#[test]
fn a_pause_or_a_stop_does_not_wait_for_an_open_claim() {
    for (call, status) in [("pause", "paused"), ("stop", "completed")] {
        let db = TestDb::with_workflow(&task(""));
        db.start("1");
        let worker = uncommitted(&db, "");
        let claim = worker.claim("chores");

        let summary = db.json(&format!("set lock_timeout = '5s'; select wf_{call}('task', 1)"));
        worker.run(&format!("{}; commit", claim.complete()));
        db.run_due();

        assert_eq!(summary["status"], format!("{call}_requested"));
        assert_eq!(db.status("1"), status);
    }
}

#[test]
fn a_drain_runs_entries_at_the_connections_isolation_level_and_leaves_it_so() {
    for level in ISOLATION_LEVELS {
        let log_level = "insert into log values (current_setting('transaction_isolation'))";
        let db = TestDb::with_workflow(&timed(&format!("sql: {log_level}")));
        db.run("select wf_start('timed', n) from generate_series(1, 2) n");

        db.connect_at(level).run(&format!("do $$ begin call wf_drain(); {log_level}; end $$"));

        assert_eq!(db.logged(), [level; 3]);
    }
}

#[test]
fn a_key_goes_back_to_its_oldest_instance_when_the_others_are_deleted_side_by_side() {
    let db = TestDb::with_workflow(crate::charts::DOOR);
    db.run(&"select wf_start('door', 1); select wf_stop('door', 1);".repeat(3));
    let (first, second) = (db.connect(), db.connect());

    first.run("begin; select wf_delete('door', instance_id => 2)");
    let deletion = second.run_in_background("select wf_delete('door', 1)");
    db.wait_for_a_lock_wait();
    first.run("commit");
    deletion.join().unwrap();

    assert_eq!(db.get("1")["id"], 1);
}

#[test]
fn a_step_that_was_rolled_back_to_a_savepoint_spares_no_later_one_its_lock() {
    let db = TestDb::with_workflow("name: w\ninitial: a\nstates: {a: {on: {go: a}}}");
    db.start("1");
    let (late, address) = (db.connect(), "select ctid from workflow_engine.instance");
    late.run("begin; select txid_current(); savepoint s; select wf_send_event('w', 1, 'go')");
    let given_up = late.row(address);
    late.run("rollback to s");
    db.run("vacuum workflow_engine.instance");
    db.send("1", "go");
    assert_eq!(db.row(address), given_up);
    let last_locker = || db.row("select xmax::text from workflow_engine.instance");
    let before = last_locker();

    late.fails("WF006", "savepoint t; select wf_send_event('w', 1, 'go', expect_seq => 0)");
    late.run("rollback to t");

    assert_ne!(last_locker(), before);
}
