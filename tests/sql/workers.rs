//! Real workers: what they run, and what does not hold them up.

use crate::charts::{ALARM, COUNTER, job, renamed, timed};
use crate::harness::*;

/// Longer than a test waits, so that only a wake-up can explain what happens.
const NO_POLLING: &str = "workflow_engine.poll_interval = '5min'";
const QUICK_POLLING: &str = "workflow_engine.poll_interval = '200ms'";

pub const WORKERS: &str = "pg_stat_activity where backend_type = 'workflow_engine worker'";

fn gated_job() -> String {
    job(&format!("actions:\n  {}", Gate::ACTION))
}

/// Lets workers have a second's worth of chances, for tests that something does not happen.
pub fn wait_for_a_control_timer(db: &Connection) {
    db.define(&renamed(ALARM, "control"));
    db.on("control").start_with("control", json!({"in": "1 second"}));
    db.on("control").wait_for_state("control", "rung");
}

#[test]
fn a_commit_wakes_workers_for_every_kind_of_entry() {
    let db = TestDb::with_workers(NO_POLLING).using(ALARM);
    db.define(COUNTER);
    db.define(&job("while: (wf.data->>'n')::int < 3\nactions: {set: {n: (wf.data->>'n')::int + 1}}"));

    db.start("timer");
    db.wait_for_state("timer", "rung");

    db.run("select wf_start('counter', 1, background => true)");
    db.on("counter").wait_for_state("1", "counting");

    db.run("select wf_enqueue_event('counter', 1, 'finish')");
    db.on("counter").wait_for_state("1", "finished");

    db.on("job").start("1");
    db.on("job").wait_for_state("1", "done");

    assert_eq!(db.count("wf_health() where status <> 'ok' and item in ('workers', 'agenda lag')"), 0);
}

#[test]
fn an_idle_worker_exits_and_a_later_timer_still_fires_and_not_early() {
    let db = TestDb::with_workers(NO_POLLING).using(ALARM);
    db.start_with("far", json!({"in": "1 hour"}));
    db.start_with("later", json!({"in": "4 seconds"}));

    db.wait_for_state("later", "rung");

    assert!(
        db.holds("select completed_at >= created_at + interval '4s' from wf_instances where key = 'later'")
    );
    db.wait_for(&format!("not exists (select from {WORKERS})"));
    assert_eq!(db.logged(), ["later"]);
}

#[test]
fn every_database_with_the_extension_is_served() {
    let first = TestDb::with_workers(NO_POLLING).using(ALARM);
    let _without_the_extension = first.blank_sibling();
    let second = first.sibling().using(ALARM);

    for db in [&first, &second] {
        db.start("1");
        db.wait_for_state("1", "rung");
    }

    assert!(!first.cluster.log().contains("ERROR"));
}

#[test]
fn an_entry_committed_late_and_without_a_wake_up_is_found() {
    let db = TestDb::with_workers(&format!("{QUICK_POLLING}\nmax_prepared_transactions = 1")).using(ALARM);
    db.run("begin; select wf_start('alarm', 'late'); prepare transaction 'late'");
    // Workers move past the time at which the entry is due.
    db.start("prompt");
    db.wait_for_state("prompt", "rung");

    db.connect().run("commit prepared 'late'");

    db.wait_for_state("late", "rung");
}

#[test]
fn a_locked_instance_delays_nothing_else() {
    let db = TestDb::with_workers("workflow_engine.max_workers = 1").using(COUNTER);
    db.start("locked");
    db.start("free");
    let holder = db.connect();
    holder.run("begin; select wf_send_event('counter', 'locked', 'add')");

    db.run(
        "select wf_enqueue_event('counter', 'locked', 'finish'),
                wf_enqueue_event('counter', 'free', 'finish')",
    );

    db.wait_for_state("free", "finished");
    holder.run("commit");
    db.wait_for_state("locked", "finished");
}

#[test]
fn an_applications_lock_delays_nothing_else_and_costs_no_attempt() {
    let db = TestDb::with_workers("workflow_engine.max_workers = 1").using(&timed(Gate::ACTION));
    let gate = Gate::shut(&db);
    db.start("1");

    wait_for_a_control_timer(&db);

    assert_eq!(db.view("wf_agenda", "attempts"), ["0"]);
    gate.open();
    db.wait_for_state("1", "fired");
    assert_eq!(db.count("wf_problems"), 0);
}

#[test]
fn long_jobs_leave_a_worker_free_for_timers() {
    let db = TestDb::with_workers("workflow_engine.max_workers = 3").using(&gated_job());
    let gate = Gate::shut(&db);
    db.run("select wf_start('job', n) from generate_series(1, 5) n");
    gate.wait_for(2);

    wait_for_a_control_timer(&db);

    assert!(db.count(WORKERS) <= 3);
    gate.open();
    db.wait_for("select count(*) = 5 from wf_instances where states = '{done}'");
}

#[test]
fn a_long_job_does_not_delay_its_own_instances_timers() {
    let timer = "after: {delay: 500 milliseconds, event: touch}\n";
    let db = TestDb::with_workers("").using(&(gated_job() + timer));
    let gate = Gate::shut(&db);
    db.start("1");
    gate.wait_for(1);

    db.wait_for("wf_get('job', 1)->'data' ? 'touched'");

    assert_eq!(db.states("1"), ["working"]);
}

#[test]
fn a_failing_entry_delays_nothing_else_and_does_not_spin() {
    let db = TestDb::with_workers("workflow_engine.max_workers = 1");
    db.run("create sequence tries");
    let db = db.using(
        &(timed("sql: select nextval('tries') / 0") + "retry: {retries: 2, delay: 50 milliseconds}\n"),
    );
    db.start("1");
    db.wait_for("exists (select from wf_problems)");

    wait_for_a_control_timer(&db);

    assert_eq!(db.view("wf_attempts", "attempt"), ["1", "2", "3"]);
    assert_eq!(db.number("select last_value from tries"), 3);
}

#[test]
fn an_error_at_commit_opens_a_problem() {
    let db = TestDb::with_workers("");
    db.run("create table pair (n int unique deferrable initially deferred)");
    let db = db.using(&timed("sql: insert into pair values (1), (1)"));

    db.start("1");

    db.wait_for("exists (select from wf_problems)");
    assert_eq!(db.view("wf_problems", "kind, sqlstate"), ["invalid_data|23505"]);
}

#[test]
fn a_timeout_cancels_the_job_and_spares_its_worker() {
    let db = TestDb::with_workers("").using(&job("timeout: 1 second\nactions: {sql: select pg_sleep(600)}"));
    db.start("1");

    db.wait_for("exists (select from wf_problems)");

    assert_eq!(db.view("wf_problems", "kind"), ["timeout"]);
    let log = db.cluster.log();
    assert!(!log.contains("terminat") && !log.contains("exit code 1"), "{log}");
}

#[test]
fn two_owners_with_endless_work_share_one_worker_slot() {
    let db = TestDb::with_workers("workflow_engine.max_workers = 1");
    for name in ["a", "b"] {
        let owner = db.owner(name);
        owner.define(&format!(
            "
            name: {name}
            initial: busy
            states:
              busy:
                after: {{every: 1 millisecond, actions: {{sql: select pg_sleep(0.01)}}}}
            "
        ));
        owner.on(name).start("1");
    }

    // Twice, so that each has had to give way to the other.
    for _ in 0..2 {
        let most = db.number("select max(seq) from wf_instances");
        db.wait_for(&format!("select min(seq) > {most} from wf_instances"));
    }
}

#[test]
fn one_workflows_backlog_does_not_delay_another() {
    let db = TestDb::with_workers("").using(&timed("sql: select pg_sleep(0.2)"));
    db.run("select wf_start('timed') from generate_series(1, 2000)");

    wait_for_a_control_timer(&db);

    assert!(db.count("wf_agenda where workflow = 'timed'") > 1000);
}

#[test]
fn work_waits_when_the_server_has_no_slot_and_health_says_so() {
    // The launcher takes the only one.
    let mut db =
        TestDb::with_workers("max_worker_processes = 1\nmax_logical_replication_workers = 0").using(ALARM);
    db.start("1");

    db.wait_for("select status <> 'ok' from wf_health() where item = 'workers'");
    assert_eq!(db.states("1"), ["armed"]);

    db.cluster.configure("max_worker_processes = 2");
    db.cluster.stop("fast");
    db.cluster.start();
    db.reconnect();
    db.wait_for_state("1", "rung");
}

#[test]
fn a_busy_worker_shows_what_it_runs() {
    let db = TestDb::with_workers("").using(&renamed(&gated_job(), "nightly_import"));
    let gate = Gate::shut(&db);
    db.start("batch-17");
    gate.wait_for(1);

    let activity =
        db.row(&format!("select state, datname, query from {WORKERS} and wait_event = 'advisory'"));

    for part in ["active", &db.name, "nightly_import", "batch-17"] {
        assert_contains(&activity, part);
    }
    assert_eq!(db.count("pg_stat_activity where backend_type = 'workflow_engine launcher'"), 1);
}

#[test]
fn a_reload_resizes_the_pool() {
    let db = TestDb::with_workers("workflow_engine.max_workers = 2").using(&gated_job());
    let gate = Gate::shut(&db);
    db.run("select wf_start('job', n) from generate_series(1, 4) n");
    gate.wait_for(1);
    assert!(db.count(WORKERS) <= 2);

    db.cluster.configure("workflow_engine.max_workers = 4");
    db.run("select pg_reload_conf()");

    gate.wait_for(3);
}

#[test]
fn workers_commit_synchronously_unless_told_otherwise() {
    let report = timed("sql: insert into log values (current_setting('synchronous_commit'))");
    let db = TestDb::with_workers("").using(&report);
    db.start("1");
    db.wait_for_state("1", "fired");
    assert_eq!(db.logged(), ["on"]);

    db.cluster.configure("workflow_engine.worker_synchronous_commit = off");
    db.run("select pg_reload_conf()");

    wait_until("a worker has taken up the setting", || {
        db.run("select wf_start('timed')");
        db.count("log where line = 'off'") > 0
    });
    assert_eq!(db.row("show synchronous_commit"), "on");
}

#[test]
fn workers_leave_a_database_alone_where_they_are_disabled() {
    let served = TestDb::with_workers(QUICK_POLLING);
    let mut db = served.sibling().using(ALARM);
    db.run(&format!("alter database {} set workflow_engine.workers_enabled = off", db.name));
    db.reconnect();
    db.start("1");

    wait_for_a_control_timer(&served);

    assert_eq!(db.states("1"), ["armed"]);
    served.fails("55000", "set workflow_engine.fake_now = '2030-01-01'");
    db.run("set workflow_engine.fake_now = '2030-01-01'");

    db.run(&format!("alter database {} reset workflow_engine.workers_enabled", db.name));
    db.reconnect();
    db.wait_for_state("1", "rung");
}

#[test]
fn workers_disabled_for_the_cluster_start_on_a_reload() {
    let db =
        TestDb::with_workers(&format!("{QUICK_POLLING}\nworkflow_engine.workers_enabled = off")).using(ALARM);
    db.start("1");
    assert_ne!(db.row("select status from wf_health() where item = 'workers'"), "ok");
    assert_eq!(db.states("1"), ["armed"]);

    db.cluster.configure("workflow_engine.workers_enabled = on");
    db.run("select pg_reload_conf()");

    db.wait_for_state("1", "rung");
}

#[test]
fn commits_do_not_each_start_a_worker_where_workers_are_disabled() {
    let db = TestDb::with_workers("log_min_messages = debug1").using(ALARM);
    db.run(&format!("alter database {} set workflow_engine.workers_enabled = off", db.name));
    let began = std::time::Instant::now();

    for key in 0..100 {
        db.run(&format!("select wf_start('alarm', {key}), pg_sleep(0.01)"));
    }

    let starts =
        db.cluster.log().matches("starting background worker process \"workflow_engine worker").count();
    assert!((1..=began.elapsed().as_secs() + 1).contains(&(starts as u64)), "{starts} workers were started");
}

#[test]
fn jobs_do_not_wait_for_the_turn_of_a_database_where_workers_are_disabled() {
    let rounds = job("while: (wf.data->>'n')::int < 2000\nactions: {set: {n: (wf.data->>'n')::int + 1}}");
    let served = TestDb::with_workers("workflow_engine.max_workers = 2").using(&rounds);
    let unserved = served.sibling().using(&rounds);
    unserved.run(&format!("alter database {} set workflow_engine.workers_enabled = off", unserved.name));
    let add_a_job = || unserved.run("select wf_start('job', gen_random_uuid()), pg_sleep(0.02)");
    (0..10).for_each(|_| add_a_job());

    served.start("1");

    wait_until("the served job is done", || {
        add_a_job();
        served.states("1") == ["done"]
    });
}

#[test]
fn jobs_do_not_wait_for_the_turn_of_a_job_that_was_cancelled() {
    let rounds = job("while: (wf.data->>'n')::int < 5000\nactions: {set: {n: (wf.data->>'n')::int + 1}}");
    let served = TestDb::with_workers("workflow_engine.max_workers = 2").using(&rounds);
    let fickle = served.sibling().using(&rounds);

    served.start("1");

    wait_until("the job is done", || {
        fickle.run("select wf_start('job', 1), wf_stop('job', 1)");
        served.states("1") == ["done"]
    });
}

#[test]
fn health_warns_that_a_template_database_is_not_served() {
    let db = TestDb::with_workers("");

    db.run(&format!("alter database {} is_template true", db.name));

    assert_contains(
        &db.row("select * from wf_health() where item = 'workers'"),
        "warning|Workers do not serve",
    );
}

#[test]
fn a_timer_gets_in_between_senders_who_never_leave_its_instance_unlocked() {
    let db = TestDb::with_workers("").using(ALARM);
    db.start_with("1", json!({"in": "1 second"}));
    let touch =
        "begin; select wf_send_event('alarm', 1, 'touch', unhandled => 'ignore'), pg_sleep(0.02); commit";

    std::thread::scope(|scope| {
        for sender in [db.connect(), db.connect(), db.connect()] {
            scope.spawn(move || {
                let started = std::time::Instant::now();
                while sender.count("log") == 0 {
                    assert!(started.elapsed().as_secs() < 60, "the timer is starved");
                    sender.run(touch);
                }
            });
        }
    });

    assert_eq!(db.logged(), ["1"]);
}
