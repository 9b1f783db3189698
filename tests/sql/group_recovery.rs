//! Group runs through problems, suspensions and outages.

use crate::groups::{add_rows, group, runs, tell};
use crate::harness::*;

/// Logs "workflow/key day" when it starts. Its job fails while the table `outage` has its workflow's name.
fn stage(name: &str, after_job: &str) -> String {
    format!(
        "\
name: {name}
params: {{source: {{value: none}}}}
initial: working
entry:
  sql: insert into log values (wf.workflow || '/' || wf.key || ' ' || extract(day from (wf.data->>'run_at')::date))
states:
  working:
    job: {{actions: {{sql: select 1 / (1 - count(*)) from outage where name = wf.workflow}}}}
    on_done: {after_job}
  waiting: {{on: {{finish: finished}}}}
  finished: {{type: final}}
"
    )
}

const PIPELINE: &str = "members: [extract, {workflow: load, needs: extract}]";
const DAILY: &str = "schedule: {cron: '0 1 * * *'}";

fn with_stages(extract_ends_in: &str, groups: &[(&str, &str)]) -> TestDb {
    let db = TestDb::new();
    db.run("create table outage (name text)");
    db.define(&stage("extract", extract_ends_in));
    db.define(&stage("load", "finished"));
    groups.iter().for_each(|(name, keys)| db.run(&group(name, keys)));
    db
}

fn fail_the_first_run(db: &TestDb) {
    db.run("insert into outage values ('extract')");
    db.advance_and_run_due("2 hours");
    assert_eq!(runs(db), ["failed"]);
    db.run("delete from outage");
}

fn retry(db: &TestDb) {
    db.run(
        "select wf_resolve_problem(id, 'retry') from wf_problems where status = 'open'; select wf_run_due()",
    );
}

#[test]
fn a_run_goes_on_when_its_failed_member_finishes_after_all() {
    let (flat, stopping) = (format!("{PIPELINE}, {DAILY}"), format!("{PIPELINE}, {DAILY}, on_failure: stop"));
    let nested = format!("members: [{{group: inner}}, {{workflow: load, needs: inner}}], {DAILY}");
    for groups in
        [&[("g", &*flat)][..], &[("g", &stopping)], &[("inner", "members: extract"), ("g", &nested)]]
    {
        let db = with_stages("finished", groups);
        fail_the_first_run(&db);

        retry(&db);

        assert_eq!((runs(&db), &*db.logged()[1]), (vec!["finished".to_owned()], "load/g 1"), "{groups:?}");
        assert_eq!(db.count("wf_group_members where status <> 'finished' or error is not null"), 0);
        assert_eq!(db.count("workflow_engine.watcher"), 0);
    }
}

#[test]
fn a_later_run_names_the_problem_and_stays_failed() {
    let db = with_stages("finished", &[("g", &format!("{PIPELINE}, {DAILY}"))]);
    fail_the_first_run(&db);
    db.advance_and_run_due("1 day");

    retry(&db);

    assert_eq!(runs(&db), ["finished", "failed"]);
    assert_contains(&db.row("select error from wf_group_members where status = 'failed'"), "problem 1:");
    assert_eq!(db.logged(), ["extract/g 1", "load/g 1"]);
}

#[test]
fn a_later_run_waits_for_an_earlier_runs_instance_and_then_starts_its_own() {
    let db = with_stages("waiting", &[("g", &format!("{PIPELINE}, {DAILY}"))]);
    fail_the_first_run(&db);
    retry(&db);
    db.advance_and_run_due("1 day");

    tell(&db, "extract/g", "finish");
    assert_eq!(runs(&db), ["finished", "running"]);
    tell(&db, "extract/g", "finish");

    assert_eq!(runs(&db), ["finished", "finished"]);
    assert_eq!(db.logged(), ["extract/g 1", "load/g 1", "extract/g 2", "load/g 2"]);
}

#[test]
fn a_run_that_opens_again_leaves_out_what_a_later_run_has_started() {
    let db = with_stages("finished", &[("g", &format!("{PIPELINE}, {DAILY}"))]);
    fail_the_first_run(&db);
    db.run(&group("g", "members: load"));
    db.advance("1 day");
    db.run("select wf_run_group('g'); select wf_run_due()");

    retry(&db);

    assert_eq!(db.logged(), ["extract/g 1", "load/g 2"]);
    assert_eq!(
        db.rows("select error from wf_group_members where status = 'skipped'"),
        ["run 2 has started it since"]
    );
}

#[test]
fn a_run_stays_failed_if_its_members_problem_is_cancelled() {
    let nested = format!("members: [{{group: inner}}, {{workflow: load, needs: inner}}], {DAILY}");
    let db = with_stages("finished", &[("inner", "members: extract"), ("g", &nested)]);
    fail_the_first_run(&db);

    db.run("select wf_resolve_problem(id, 'cancel') from wf_problems; select wf_run_due()");

    assert_eq!((runs(&db), db.logged().len()), (vec!["failed".to_owned()], 1));
    assert_eq!(db.count("workflow_engine.watcher"), 0);
}

#[test]
fn suspended_members_do_not_keep_the_others_from_running() {
    let schedule = "schedule: {cron: '0 */3 * * *'}";
    let flat = format!("members: extract, {schedule}");
    let (narrow, nested) =
        (format!("{flat}, concurrency: 2"), format!("members: {{group: inner}}, {schedule}"));
    for groups in [&[("g", &*flat)][..], &[("g", &narrow)], &[("inner", "members: extract"), ("g", &nested)]]
    {
        let db = with_stages("finished", groups);
        add_rows(&db, "extract", 5);
        db.run(
            "select wf_define_suspension('{name: weekend, windows: {from: 2030-01-01 01:00, to: 2030-01-03 01:00},
               workflows: [{workflow: extract, row: 1}, {workflow: extract, row: 2}]}')",
        );

        (0..50).for_each(|_| _ = db.advance_and_run_due("1 hour"));

        let counts = db.on("extract").rows("select count(*) from wf_instances group by key order by key");
        assert_eq!(counts, ["1", "1", "16", "16", "16"], "{groups:?}");
        assert_eq!(runs(&db), ["finished"; 16]);
        assert_eq!(db.count("wf_group_members where workflow = 'extract' and status = 'skipped'"), 30);
    }
}

#[test]
fn the_runs_that_an_outage_has_missed_are_recorded() {
    for (schedule, expected) in [
        ("cron: '0 1 * * *'", &["01|skipped|1", "02|skipped|1", "03|skipped|1", "04|finished|1"][..]),
        ("cron: '0 1 1-2 * *', missed: skip", &["01|skipped|1", "02|skipped|1"]),
        ("cron: '* * * * *'", &["01|skipped|5759", "05|finished|1"]),
    ] {
        let db = with_stages("finished", &[("g", &format!("members: load, schedule: {{{schedule}}}"))]);
        db.run("set workflow_engine.fake_outage = on");

        db.advance_and_run_due("4 days");

        assert_eq!(
            db.rows("select to_char(run_at, 'DD'), status, times from wf_group_runs order by run_at"),
            expected
        );
    }
}

#[test]
fn a_members_run_at_has_the_schedules_date() {
    let db = with_stages(
        "finished",
        &[("g", "members: load, schedule: {cron: '0 0 2 * *', time_zone: Asia/Tokyo}")],
    );

    db.advance_and_run_due("1 day");

    assert_eq!(db.logged(), ["load/g 2"]);
}

fn suspend(db: &Connection, target: &str, from: &str, to: &str) {
    db.run(&format!(
        "select wf_define_suspension('{{name: s, workflows: {target}, windows: {{from: {from}, to: {to}}}}}')"
    ));
}

#[test]
fn a_suspended_member_starts_in_a_spare_slot_when_its_window_ends() {
    let db = with_stages("waiting", &[("g", &format!("members: extract, concurrency: 2, {DAILY}"))]);
    add_rows(&db, "extract", 2);
    suspend(&db, "{workflow: extract, row: 1}", "2030-01-01 00:30", "2030-01-01 01:10");

    db.advance_and_run_due("2 hours");

    assert_eq!(db.logged(), ["extract/2 1", "extract/1 1"]);
}

#[test]
fn a_member_that_was_under_way_when_it_was_passed_over_lets_its_run_go_on() {
    let db = with_stages("waiting", &[("g", &format!("{PIPELINE}, {DAILY}"))]);
    suspend(&db, "extract", "2030-01-02 00:55", "2030-01-02 01:05");
    db.advance_and_run_due("26 hours");

    tell(&db, "extract/g", "finish");

    assert_eq!(db.logged(), ["extract/g 1", "load/g 1", "extract/g 2"]);
}

#[test]
fn another_groups_instance_counts_only_if_it_is_for_the_same_time() {
    for (day, expected) in [(1, &["extract/1 1", "load/g 1"][..]), (2, &["extract/1 1", "extract/1 2"])] {
        let own = format!("{PIPELINE}, schedule: {{cron: '0 1 {day} * *'}}");
        let db = with_stages(
            "waiting",
            &[("other", "members: extract, schedule: {cron: '0 1 1 * *'}"), ("g", &own)],
        );
        add_rows(&db, "extract", 1);
        db.advance_and_run_due("26 hours");

        tell(&db, "extract/1", "finish");

        assert_eq!(db.logged(), expected);
    }
}

#[test]
fn a_run_in_which_nothing_has_run_is_skipped_and_can_be_retried() {
    let nested = format!("members: {{group: inner}}, {DAILY}");
    for groups in [&[("g", &*format!("{PIPELINE}, {DAILY}"))][..], &[("inner", PIPELINE), ("g", &nested)]] {
        let db = with_stages("finished", groups);
        suspend(&db, "extract", "2030-01-01 00:30", "2030-01-02 02:00");

        (0..27).for_each(|_| _ = db.advance_and_run_due("1 hour"));
        assert_eq!(runs(&db), ["skipped", "finished"], "{groups:?}");

        db.run("select wf_retry_run(1); select wf_run_due()");
        assert_eq!((runs(&db), db.logged().len()), (vec!["finished".to_owned(); 2], 4));
    }
}
