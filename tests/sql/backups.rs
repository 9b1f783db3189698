//! Live work carried to another cluster by a dump, and by a streaming standby.

use crate::charts::{office, ringing};
use crate::harness::*;
use crate::live_work::{self, ROLES, WORKERS_OFF, WORKERS_ON};

fn assert_comes_back_whole(format: &str, restore: impl Fn(&Cluster, &str, &str)) {
    let source = live_work::create(Cluster::new(WORKERS_OFF));
    let target = TestDb::in_cluster(Cluster::new(WORKERS_ON));
    target.run(ROLES);
    let dump = source.cluster.file("dump");
    source.cluster.run_program("pg_dump", &["--format", format, "--file", &dump, &source.name]);

    restore(&target.cluster, &dump, &target.name);

    // A right on the database itself is in a dump only with --create.
    target.run(&format!("grant create on database {} to clerk", target.name));
    assert_eq!(live_work::contents(&target), live_work::contents(&source));
    live_work::finish(&target);
}

#[test]
fn a_plain_dump_comes_back_whole_under_running_workers() {
    assert_comes_back_whole("plain", |cluster, dump, database| {
        cluster.run_program("psql", &["-X", "-v", "ON_ERROR_STOP=1", "-f", dump, database]);
    });
}

#[test]
fn a_parallel_restore_comes_back_whole_under_running_workers() {
    assert_comes_back_whole("custom", |cluster, dump, database| {
        cluster.run_program("pg_restore", &["--jobs=4", "--exit-on-error", "-d", database, dump]);
    });
}

#[test]
fn a_dump_keeps_calendars_aliases_and_what_waits_on_them() {
    let source = TestDb::new();
    source.run(&office("may 1"));
    let timers = "{delay: 2 business days, event: ring}, {at: (wf.data->>'at')::timestamptz, follow: true, event: ring}";
    source.define(&(ringing(timers) + "calendar: office\nentry: {alias: {literal: T}}"));
    source.run(
        "select wf_start('timed', 1); select wf_send_event('timed', 'T', 'unheard', hold_for => '1 day')",
    );
    let (target, dump) = (source.blank_sibling(), source.cluster.file(&format!("{}-dump", source.name)));

    source.cluster.run_program("pg_dump", &["--file", &dump, &source.name]);
    target.cluster.run_program("psql", &["-X", "-v", "ON_ERROR_STOP=1", "-f", &dump, &target.name]);

    target.run("set workflow_engine.fake_now = '2030-01-01'");
    target.run(&office("january 2"));
    target.on("timed").send_with("T", "set", json!({"at": "2030-01-09"}));
    target.advance_and_run_due("1 month");
    assert_eq!(target.logged(), ["01-04 09:00", "01-09 00:00"]);
    assert_eq!(target.count("wf_history where kind = 'undelivered'"), 1);
}

fn standby_of(primary: &TestDb) -> TestDb {
    TestDb::named(primary.cluster.standby("workflow_engine.workers_enabled = on"), &primary.name)
}

fn wait_for_replay(standby: &TestDb, primary: &TestDb) {
    let position = primary.row("select pg_current_wal_lsn()");
    standby.wait_for(&format!("pg_last_wal_replay_lsn() >= '{position}'"));
}

#[test]
fn a_standby_reads_everything_and_runs_nothing_until_it_is_promoted() {
    let primary = live_work::create(Cluster::new(WORKERS_OFF));
    let standby = standby_of(&primary);
    let readings = |db: &TestDb| {
        [
            "wf_get('order', 'parked')",
            "wf_in_state('order', 'paused', 'open')",
            "wf_available_events('order', 'parked')",
            "wf_explain_event('order', 'parked', 'unpark')",
            "wf_should_continue('order', 'paused')",
            "wf_wait('order', 'paused', timeout => '1 ms')",
            "wf_diagram('order', 'parked')",
            "wf_lookup('rates', 'EUR')",
            "wf_schedule_preview('new_year', '2199-01-01', '2201-01-01')",
            "wf_schedule_chart('new_year', '2199-12-30')",
            "wf_validate(source) from wf_definitions where name = 'split'",
            "wf_import('{\"initial\": \"a\", \"states\": {\"a\": {}}}', 'imported')",
            "workflow, running, paused, completed from wf_stats order by 1",
        ]
        .map(|call| db.rows(&format!("select {call}")))
    };

    assert_eq!(live_work::contents(&standby), live_work::contents(&primary));
    assert_eq!(readings(&standby), readings(&primary));
    assert_contains(&standby.row("select * from wf_health() where item = 'workers'"), "ok|This is a standby");
    for change in ["wf_start('reminder')", "wf_send_event('order', 'parked', 'unpark')", "wf_run_due()"] {
        standby.fails("25006", &format!("select {change}"));
    }
    assert_eq!(standby.count("pg_stat_activity where backend_type like 'workflow_engine%'"), 0);

    primary.cluster.stop("immediate");
    standby.run("select pg_promote()");

    live_work::finish(&standby);
}

#[test]
fn a_standby_follows_new_versions_and_revoked_rights() {
    let primary = live_work::create(Cluster::new(WORKERS_OFF));
    let standby = standby_of(&primary);
    let visitor = standby.connect_as("visitor").on("order");
    assert_eq!(visitor.states("parked"), ["parked"]);

    primary.connect_as("clerk").define("{name: order, initial: simple, states: {simple: {}}}");
    wait_for_replay(&standby, &primary);
    assert_contains(&visitor.row("select wf_diagram('order')"), "simple");

    primary.run("select wf_revoke('order', 'visitor', '{read}')");
    wait_for_replay(&standby, &primary);
    visitor.fails("42501", "select wf_get('order', 'parked')");
}

#[test]
fn a_failover_in_the_middle_of_a_backlog_fires_each_timer_once() {
    let primary = live_work::create(Cluster::new(WORKERS_OFF));
    let standby = standby_of(&primary);
    primary.run("select count(wf_start('reminder', n)) from generate_series(201, 5000) n");
    wait_for_replay(&standby, &primary);

    primary.cluster.configure("workflow_engine.workers_enabled = on");
    primary.run("select pg_reload_conf()");
    standby.wait_for("select count(*) >= 100 from rung");
    primary.cluster.stop("immediate");
    standby.run("select pg_promote()");

    standby.wait_for("not exists (select from wf_agenda where workflow = 'reminder')");
    assert_eq!(standby.row("select count(*), count(distinct key) from rung"), "5000|5000");
}
