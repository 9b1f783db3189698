//! Suspensions: what waits inside a window, and that it goes on afterwards.

use crate::charts::{ALARM, CHILD, COUNTER, DOOR, parent, task};
use crate::groups::{add_rows, group, member, runs, tell, with_group};
use crate::harness::*;
use crate::schedules::{TICK, set_clock};

const WEEKEND: &str = "windows: {from: friday 22:00, to: monday 06:00}";
const SATURDAY: &str = "2030-01-05 12:00+00";
const MONDAY: &str = "2030-01-07 06:00+00";

/// The statement that defines a suspension. `keys` are the inside of a YAML flow map.
fn suspension(name: &str, keys: &str) -> String {
    format!("select wf_define_suspension({})", quote(&format!("{{name: {name}, {keys}}}")))
}

/// Defines the suspension `weekend`.
fn suspend_at_weekends(db: &Connection, targets: &str) {
    db.run(&suspension("weekend", &format!("{targets}, {WEEKEND}")));
}

fn run_until(db: &Connection, time: &str) {
    set_clock(db, time);
    db.run_due();
}

#[test]
fn a_groups_runs_are_skipped_over_the_weekend_and_go_on_by_themselves() {
    let db = TestDb::with_workflow(TICK);
    set_clock(&db, "2030-01-04 12:00+00");
    db.run(&group(
        "g",
        "members: tick, schedule: {day_plans: {days: all, times: ['6:00', '21:59', '22:00']}}",
    ));
    suspend_at_weekends(&db, "groups: g");

    run_until(&db, SATURDAY);
    assert_eq!(runs(&db), ["finished", "skipped", "skipped"]);
    assert_eq!(db.row("select status from wf_groups"), "suspended");
    db.fails("WF004", "select wf_run_group('g')");

    run_until(&db, MONDAY);
    assert_eq!(db.logged(), ["2030-01-04 21:59:00+00", "2030-01-07 06:00:00+00"]);
    assert_eq!(db.row("select status from wf_groups"), "idle");
}

#[test]
fn a_workflow_cannot_start_from_the_beginning_of_a_window_until_its_end() {
    let db = TestDb::with_workflow(DOOR);
    db.define(COUNTER);
    suspend_at_weekends(&db, "workflows: door");

    set_clock(&db, "2030-01-04 21:59:59+00");
    db.start("1");
    for time in ["2030-01-04 22:00+00", "2030-01-07 05:59:59+00", "2030-01-12 12:00+00"] {
        set_clock(&db, time);
        assert_contains(&format!("{:?}", db.fails("WF004", "select wf_start('door', 2)")), "weekend");
        db.run("select wf_start('counter')");
    }
    set_clock(&db, "2030-01-14 06:00+00");
    db.start("2");
}

#[test]
fn timers_wait_for_monday_and_then_fire_in_order() {
    let db = TestDb::with_workflow(ALARM);
    for (key, delay) in [("friday", "3 days"), ("sunday", "5 days"), ("saturday", "4 days")] {
        db.start_with(key, json!({"in": delay}));
    }
    suspend_at_weekends(&db, "workflows: alarm");

    run_until(&db, "2030-01-07 05:59+00");
    assert_eq!(db.logged(), ["friday"]);
    assert_eq!(db.view("wf_agenda", "key"), ["saturday", "sunday"]);

    run_until(&db, MONDAY);
    assert_eq!(db.logged(), ["friday", "saturday", "sunday"]);
    assert_eq!(db.count("wf_attempts"), 0);
}

#[test]
fn enqueued_events_wait_and_keep_their_order_while_direct_ones_run() {
    let db = TestDb::with_workflow(COUNTER);
    db.start("1");
    suspend_at_weekends(&db, "workflows: counter");
    set_clock(&db, SATURDAY);

    for tag in ["first", "second", "third"] {
        db.run(&format!(r#"select wf_enqueue_event('counter', 1, 'add', '{{"tag": "{tag}"}}')"#));
        db.advance_and_run_due("1 hour");
    }
    db.send_with("1", "add", json!({"tag": "direct"}));
    assert_eq!(db.logged(), ["direct"]);

    run_until(&db, MONDAY);
    assert_eq!(db.logged(), ["direct", "first", "second", "third"]);
}

#[test]
fn a_task_completed_inside_a_window_takes_effect_after_it() {
    let db = TestDb::with_workflow(&task(""));
    db.start("1");
    let task_id = db.task_id("1");
    suspend_at_weekends(&db, "workflows: task");
    run_until(&db, SATURDAY);

    assert_eq!(db.complete(task_id, json!({"paid": 5}))["result"], "held");
    db.run_due();
    assert_eq!(db.states("1"), ["working"]);

    run_until(&db, MONDAY);
    assert_eq!(db.states("1"), ["done"]);
    assert_eq!(db.data("1")["result"], json!({"paid": 5}));
}

#[test]
fn a_member_whose_workflow_is_suspended_starts_after_the_window() {
    let db = with_group("members: [a, b]");
    suspend_at_weekends(&db, "workflows: a");
    set_clock(&db, SATURDAY);

    db.run("select wf_run_group('g'); select wf_run_due()");
    assert_eq!(db.logged(), ["b/g"]);

    run_until(&db, MONDAY);
    assert_eq!(db.logged(), ["b/g", "a/g"]);
    assert_eq!(db.row("select running, failed from wf_group_runs"), "2|0");
}

#[test]
fn a_suspension_that_is_defined_while_a_member_is_being_started_does_not_fail_it() {
    let db = with_group("members: [a]");
    set_clock(&db, SATURDAY);
    db.run("select wf_run_group('g')");
    let rival = db.connect();
    rival.run("begin; select wf_start('a', 'g')");
    let runner = db
        .connect()
        .run_in_background(&format!("set workflow_engine.fake_now = '{SATURDAY}'; select wf_run_due()"));
    db.wait_for_a_lock_wait();

    suspend_at_weekends(&db, "workflows: a");
    rival.run("rollback");
    runner.join().unwrap();

    assert_eq!(
        (db.count("wf_attempts"), db.row("select running, failed from wf_group_runs")),
        (0, "1|0".into())
    );
}

#[test]
fn a_result_that_is_parked_in_a_transaction_that_outlasts_the_window_is_taken_after_its_commit() {
    let db = TestDb::with_workflow(&task(""));
    set_clock(&db, SATURDAY);
    db.start("1");
    let completion = db.row(
        "select format('select wf_complete_task(%s, token => %L)', task_id, token)
           from wf_claim_tasks('chores', 'me', lease => '30 days')",
    );
    suspend_at_weekends(&db, "workflows: task");
    db.run("select wf_enqueue_event('task', 1, 'other', unhandled => 'ignore'); select wf_run_due()");
    let worker = db.connect();
    set_clock(&worker, SATURDAY);
    worker.run(&format!("begin; {completion}"));

    run_until(&db, MONDAY);
    worker.run("commit");
    db.run_due();

    assert_eq!(db.states("1"), ["done"]);
}

#[test]
fn one_row_can_be_suspended_alone() {
    let db = TestDb::with_workflow(&member("a"));
    add_rows(&db, "a", 2);
    db.run("select wf_start(workflow, row_name => row_name) from wf_workflow_table");
    suspend_at_weekends(&db, "workflows: {workflow: a, row: '1'}");
    set_clock(&db, SATURDAY);

    db.fails("WF004", "select wf_start('a', 'again', row_name => '1')");
    db.run("select wf_enqueue_event('a', key, 'finish') from wf_instances; select wf_run_due()");
    assert_eq!(db.view("wf_instances", "key, status"), ["1|running", "2|completed"]);

    run_until(&db, MONDAY);
    assert_eq!(db.status("1"), "completed");
}

/// `ALARM`, with a timer that the weekend has held up for twelve hours.
fn with_a_waiting_timer() -> TestDb {
    let db = TestDb::with_workflow(ALARM);
    db.start_with("1", json!({"in": "4 days"}));
    suspend_at_weekends(&db, "workflows: alarm");
    run_until(&db, SATURDAY);
    assert_eq!(db.count("log"), 0);
    db
}

#[test]
fn dropping_or_shortening_a_suspension_releases_what_waits() {
    let shorter =
        suspension("weekend", "workflows: alarm, windows: {from: friday 22:00, to: saturday 06:00}");

    for change in ["select wf_drop_suspension('weekend')", &shorter] {
        let db = with_a_waiting_timer();
        db.run(change);
        db.run_due();
        assert_eq!(db.logged(), ["1"], "after {change}");
    }
}

#[test]
fn work_waits_for_the_last_of_overlapping_windows() {
    let db = with_a_waiting_timer();
    db.run(&suspension("upgrade", "workflows: alarm, windows: {from: 2030-01-07 05:00, to: 2030-01-08}"));

    run_until(&db, "2030-01-07 23:59+00");
    assert_eq!(db.count("log"), 0);

    run_until(&db, "2030-01-08 00:00+00");
    assert_eq!(db.logged(), ["1"]);
}

#[test]
fn work_that_waits_is_not_reported_as_lag() {
    let db = with_a_waiting_timer();

    assert_eq!(db.rows("select status from wf_health() where item like '%lag%'"), ["ok"]);
}

#[test]
fn the_view_shows_the_present_window_and_the_next_in_the_suspensions_zone() {
    let db = TestDb::with_workflow(DOOR);
    suspend_at_weekends(&db, "workflows: door, time_zone: Europe/Berlin");
    let window = "select name, active, active_until, next_from from wf_suspensions";

    assert_eq!(db.row(window), "weekend|f||2030-01-04 21:00:00+00");
    // The clocks go forward during this weekend.
    set_clock(&db, "2030-03-30 12:00+00");
    assert_eq!(db.row(window), "weekend|t|2030-04-01 04:00:00+00|2030-04-05 20:00:00+00");
    assert_contains(&db.row("select source from wf_suspensions"), WEEKEND);
}

#[test]
fn workers_go_on_by_themselves_when_a_window_ends() {
    let db = TestDb::with_workers("").using(COUNTER);
    db.start("1");
    let end = db.row("select now() + interval '2 seconds'");

    db.run(&suspension("brief", &format!("workflows: counter, windows: {{from: 2020-01-01, to: '{end}'}}")));
    db.run("select wf_enqueue_event('counter', 1, 'finish')");

    db.wait_for_state("1", "finished");
    assert!(db.holds(&format!("select completed_at >= '{end}' from wf_instances")));
}

#[test]
fn a_faulty_suspension_is_refused() {
    let db = TestDb::with_workflow(DOOR);

    db.fails("WF002", &suspension("s", &format!("workflows: nobody, {WEEKEND}")));
    db.fails("WF002", &suspension("s", &format!("groups: nobody, {WEEKEND}")));
    let error =
        db.fails("WF001", &suspension("s", &format!("workflows: door, time_zone: Europe/Berln, {WEEKEND}")));
    assert_contains(error.hint().unwrap_or_default(), "\"Europe/Berlin\"");
    db.fails("WF002", "select wf_drop_suspension('s')");
}

#[test]
fn suspending_takes_operate_on_each_target() {
    let db = with_group("members: a");
    let owner = db.owner("owner");

    for (kind, name) in [("workflow", "a"), ("group", "g")] {
        let define = suspension(kind, &format!("{kind}s: {name}, {WEEKEND}"));
        owner.fails("42501", &define);
        db.run(&format!("select wf_grant('{name}', '{}', '{{operate}}', kind => '{kind}')", owner.user));
        owner.run(&define);
    }

    assert_eq!(owner.rows("select owner from wf_suspensions"), [owner.user.as_str(); 2]);
}

#[test]
fn a_suspension_is_its_owners_to_show_replace_and_drop() {
    let db = TestDb::new();
    let (owner, rival) = (db.owner("owner"), db.owner("rival"));
    owner.define(DOOR);
    rival.define(COUNTER);
    suspend_at_weekends(&owner, "workflows: door");
    assert_eq!(rival.count("wf_suspensions"), 0);

    owner.run(&format!("select wf_grant('weekend', '{}', '{{read}}', kind => 'suspension')", rival.user));

    assert_eq!(rival.count("wf_suspensions"), 1);
    rival.fails("42501", &suspension("weekend", &format!("workflows: counter, {WEEKEND}")));
    rival.fails("42501", "select wf_drop_suspension('weekend')");
    owner.run("select wf_drop_suspension('weekend')");
}

/// On a Saturday, the parent "1" waits to create its suspended child "kid".
fn with_a_child_to_create(before: &str) -> TestDb {
    let db = TestDb::with_workflow(CHILD).using(&parent("code: {literal: kid}"));
    db.run(before);
    suspend_at_weekends(&db, "workflows: child");
    set_clock(&db, SATURDAY);
    db.start("1");
    db.run_due();
    db
}

#[test]
fn deleting_an_earlier_instance_does_not_strand_what_waits_for_its_key() {
    let db = with_a_child_to_create("select wf_start('child', 'kid'), wf_stop('child', 'kid')");

    db.run("select wf_delete('child', 'kid')");
    run_until(&db, MONDAY);

    assert_eq!(db.on("child").status("kid"), "running");
}

#[test]
fn a_child_created_while_its_parent_is_paused_is_paused_and_resumed_with_it() {
    let db = with_a_child_to_create("");
    db.run("select wf_pause('parent', 1)");

    run_until(&db, MONDAY);
    assert_eq!(db.on("child").status("kid"), "paused");

    db.run("select wf_resume('parent', 1), wf_run_due()");
    assert_eq!(db.on("child").status("kid"), "running");
}

#[test]
fn a_task_that_could_not_be_claimed_gets_its_timeout_anew() {
    let db = TestDb::with_workflow(&task("timeout: 8 hours"));
    suspend_at_weekends(&db, "workflows: task");
    set_clock(&db, "2030-01-04 21:59+00");
    db.start("1");

    run_until(&db, "2030-01-07 13:59+00");
    assert_eq!(db.view("wf_tasks", "status"), ["ready"]);

    run_until(&db, "2030-01-07 14:00+00");
    assert_eq!(db.view("wf_problems", "kind"), ["timeout"]);
}

#[test]
fn a_suspension_ends_with_its_owners_right_to_operate() {
    let db = TestDb::with_workflow(ALARM);
    let operator = db.owner("operator");
    db.run(&format!("select wf_grant('alarm', '{}', '{{operate}}')", operator.user));
    suspend_at_weekends(&operator, "workflows: alarm");
    db.start_with("1", json!({"in": "4 days"}));
    run_until(&db, SATURDAY);
    assert!(db.logged().is_empty());

    db.run(&format!("select wf_revoke('alarm', '{}', '{{operate}}'), wf_start('alarm', 2)", operator.user));
    db.run_due();

    assert_eq!(db.logged(), ["1", "2"]);
}

#[test]
fn a_queued_run_whose_turn_comes_inside_a_window_is_skipped() {
    let db = with_group("members: a, schedule: {cron: '0 20,21 4 1 *', overlap: queue}");
    suspend_at_weekends(&db, "groups: g");
    run_until(&db, SATURDAY);

    tell(&db, "a/g", "finish");

    assert_eq!(runs(&db), ["finished", "skipped"]);
}
