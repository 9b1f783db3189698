//! Real workers through crashes, restarts, and changes to the databases that they serve.

use crate::charts::{ALARM, job, timed};
use crate::harness::*;
use crate::workers::{WORKERS, wait_for_a_control_timer};

const ENDLESS_JOB: &str = "actions: {sql: select pg_sleep(600)}";

/// Polls until there is a process in `pg_stat_activity where …`, and returns its pid.
fn wait_for_pid(db: &TestDb, processes: &str) -> i32 {
    let mut pid = None;
    wait_until(processes, || {
        pid = db.rows(&format!("select pid from {processes}")).pop();
        pid.is_some()
    });
    pid.unwrap().parse().unwrap()
}

fn wait_for_a_sleeping_worker(db: &TestDb) -> i32 {
    wait_for_pid(db, &format!("{WORKERS} and wait_event = 'PgSleep'"))
}

/// Kills a process of the test's own cluster, and waits for the server to recover.
fn crash(db: &mut TestDb, pid: i32) {
    // SAFETY: kill takes no pointers.
    assert_eq!(unsafe { libc::kill(pid, libc::SIGKILL) }, 0);
    wait_until("the server notices", || db.try_rows("select").is_err());
    db.reconnect();
}

fn restart(db: &mut TestDb, mode: &str) {
    db.cluster.stop(mode);
    db.cluster.start();
    db.reconnect();
}

#[test]
fn timers_take_effect_exactly_once_through_five_crashes() {
    let mut db = TestDb::with_workers("").using(ALARM);
    // In thousands, to stay well inside the statement timeout.
    db.run("begin");
    for first in (0..30_000).step_by(1000) {
        db.run(&format!("select count(wf_start('alarm', {first} + n)) from generate_series(1, 1000) n"));
    }
    db.run("commit");

    for thousands in 1..=30 {
        db.wait_for(&format!("select count(*) >= {thousands} * 1000 from log"));
        match thousands {
            2 | 5 | 11 | 14 => restart(&mut db, "immediate"),
            8 => {
                let worker = wait_for_pid(&db, &format!("{WORKERS} and state = 'active'"));
                crash(&mut db, worker);
            }
            _ => {}
        }
    }

    db.wait_for("not exists (select from wf_agenda)");
    assert_eq!(db.row("select count(*), count(distinct line) from log"), "30000|30000");
    assert_eq!(db.count("wf_instances where status = 'completed' and seq = 2"), 30_000);
    assert_eq!(db.count("wf_problems"), 0);
}

#[test]
fn an_entry_that_crashes_the_server_three_times_opens_a_problem() {
    let mut db = TestDb::with_workers("").using(&timed("sql: select pg_sleep(600)"));
    db.start("1");

    for _ in 0..3 {
        let worker = wait_for_a_sleeping_worker(&db);
        assert_eq!(db.count("wf_problems"), 0);
        crash(&mut db, worker);
    }

    db.wait_for("exists (select from wf_problems where workflow = 'timed' and status = 'open')");
    wait_for_a_control_timer(&db);
    assert_eq!(db.count(&format!("{WORKERS} and wait_event = 'PgSleep'")), 0);
}

#[test]
fn a_terminated_worker_or_launcher_is_replaced() {
    let db = TestDb::with_workers("").using(&job(ENDLESS_JOB));
    db.start("1");
    let worker = wait_for_a_sleeping_worker(&db);

    assert!(db.holds(&format!("pg_terminate_backend({worker}, 30000)")));
    assert_ne!(wait_for_a_sleeping_worker(&db), worker);

    let launcher = wait_for_pid(&db, "pg_stat_activity where backend_type = 'workflow_engine launcher'");
    assert!(db.holds(&format!("pg_terminate_backend({launcher}, 30000)")));
    wait_for_a_control_timer(&db);
}

#[test]
fn a_fast_shutdown_does_not_wait_for_a_job_or_count_against_it() {
    let mut db = TestDb::with_workers("").using(&job(ENDLESS_JOB));
    db.start("1");

    for _ in 0..3 {
        wait_for_a_sleeping_worker(&db);
        restart(&mut db, "fast");
    }

    wait_for_a_sleeping_worker(&db);
    assert_eq!(db.count("wf_problems") + db.count("wf_attempts"), 0);
}

/// Makes the database `original`, where workers have just run, and leaves nobody else connected to it.
fn create_original(db: &TestDb, definition: &str, data: Value) {
    db.run("create database original");
    let original = db.connect_to("original").on("alarm");
    original.run("create extension workflow_engine; create table log (line text)");
    original.define(definition);
    original.start_with("pending", data);
    original.start("now");
    original.wait_for_state("now", "rung");
}

#[test]
fn a_database_with_a_pending_timer_can_be_copied_renamed_and_dropped() {
    let db = TestDb::with_workers("");
    create_original(&db, ALARM, json!({"in": "1 hour"}));

    db.run("create database copied template original");
    db.run("alter database original rename to renamed");

    for name in ["copied", "renamed"] {
        let connection = db.connect_to(name).on("alarm");
        assert_eq!(connection.view("wf_agenda", "key"), ["pending"]);
        connection.run("select wf_adopt()");
        connection.start("new");
        connection.wait_for_state("new", "rung");
    }
    db.run("drop database copied");
    db.run("drop database renamed");
    wait_for_a_control_timer(&db);
}

#[test]
fn a_database_that_keeps_workers_busy_can_be_copied_and_dropped() {
    let db = TestDb::with_workers("workflow_engine.poll_interval = '1s'");
    let ticking = format!("{ALARM}after: {{every: 500 milliseconds, event: touch}}\n");
    create_original(&db, &ticking, json!({"in": "1 hour"}));

    db.run("create database copied template original");
    db.run("drop database original");

    // It may have been seen beside its original.
    let copied = db.connect_to("copied").on("alarm");
    copied.run("select wf_adopt()");
    let seq = copied.get("pending")["seq"].take();
    copied.wait_for(&format!("select seq > {seq} from wf_instances where key = 'pending'"));
}

#[test]
fn the_extension_can_be_dropped_and_created_again_under_the_workers() {
    let db = TestDb::with_workers("").using(ALARM);
    db.start_with("pending", json!({"in": "1 hour"}));
    db.start("before");
    db.wait_for_state("before", "rung");

    db.run("drop extension workflow_engine cascade");
    db.run("create extension workflow_engine");

    assert_eq!(db.define(&ALARM.replace("(wf.key)", "('new ' || wf.key)")), 1);
    db.start("after");
    db.wait_for_state("after", "rung");
    assert_eq!(db.logged(), ["before", "new after"]);
    assert_eq!(db.count("wf_agenda"), 0);
}

#[test]
fn workers_leave_a_database_alone_until_its_restore_is_complete() {
    let source = TestDb::with_workflow(ALARM);
    source.run("set workflow_engine.fake_now = '2020-01-01'");
    source.start("overdue");
    let served = TestDb::with_workers("workflow_engine.poll_interval = '200ms'");
    let (target, dump) = (served.blank_sibling(), served.cluster.file("dump"));
    source.cluster.run_program("pg_dump", &["--format=custom", "--file", &dump, &source.name]);
    let restore = |section| {
        served
            .cluster
            .run_program("pg_restore", &["--exit-on-error", "--section", section, "-d", &target.name, &dump])
    };

    restore("pre-data");
    restore("data");
    wait_for_a_control_timer(&served);
    assert!(target.logged().is_empty());
    assert_contains(
        &target.row("select * from wf_health() where item = 'adoption'"),
        "error|A restore is not",
    );

    restore("post-data");
    target.wait_for("exists (select from log)");
    assert_eq!(target.logged(), ["overdue"]);
}
