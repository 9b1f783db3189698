//! `wf_health` tells the truth, and names the cause.

use crate::charts::{job, renamed, task};
use crate::harness::*;

fn health(db: &Connection, item: &str) -> String {
    db.row(&format!("select status, detail from wf_health() where item = '{item}'"))
}

fn wait_for_warning(db: &Connection, cause: &str) {
    wait_until(cause, || {
        health(db, "workers").starts_with("warning|") && health(db, "workers").contains(cause)
    });
}

#[test]
fn a_monitor_gets_true_counts_without_data_and_others_are_told_what_they_miss() {
    let db = TestDb::with_workflow(&job("actions: {sql: select 1 / 0}"));
    db.define(&task("").replace("chores", "ann_smith"));
    db.run("select wf_start('job', 1), wf_start('task', 1); select wf_run_due()");
    db.advance("2 hours");
    let (monitor, stranger) = (db.user("monitor"), db.user("stranger"));
    db.run(&format!("grant pg_monitor to {}", monitor.user));

    assert_eq!(health(&monitor, "open problems"), "warning|1 open. See wf_problems.");
    assert_eq!(
        health(&monitor, "unclaimed tasks"),
        "warning|Ready for over an hour: 2 of workflows that you may not read."
    );
    assert_eq!(monitor.count("wf_problems"), 0);
    assert_contains(&health(&stranger, "open problems"), "ok|None. This covers only what you may read");
}

#[test]
fn an_owner_who_may_not_connect_is_named() {
    let db = TestDb::with_workers("");
    let owner = db.owner("owner");
    owner.define(&job("actions: []"));
    db.run(&format!("revoke connect on database {} from public; select wf_start('job', 1)", db.name));

    wait_for_warning(&db, &format!("lacks CONNECT on this database: \"{}\"", owner.user));
}

#[test]
fn a_blocked_job_and_the_owner_whose_jobs_take_every_slot_are_named() {
    let db = TestDb::with_workers("workflow_engine.max_workers = 2");
    let (greedy, patient) = (db.owner("greedy"), db.owner("patient"));
    greedy.define(&job(&format!("actions: {{{}}}", Gate::ACTION)));
    patient.define(&renamed(&job("actions: []"), "waiting"));
    let gate = Gate::shut(&db);
    greedy.on("job").start("1");
    gate.wait_for(1);
    wait_for_warning(&db, "A job is blocked on a lock: process ");
    assert!(!health(&db, "workers").contains("every slot"));

    patient.on("waiting").start("1");

    wait_for_warning(&patient, &format!("is taken by jobs of \"{}\"", greedy.user));
    gate.open();
    wait_until("all is well", || health(&db, "workers").starts_with("ok|"));
}

#[test]
fn a_problem_leaves_one_line_in_the_log_without_data() {
    let db = TestDb::with_workers("").using(&job("actions: {sql: select (wf.data->>'card')::int}"));

    db.start_with("ann_smith", json!({"card": "visa 4111"}));

    db.wait_for("exists (select from wf_problems)");
    let log = db.cluster.log();
    assert_eq!(log.matches("LOG:  problem 1 of kind invalid_data has opened in workflow \"job\"").count(), 1);
    assert!(!log.contains("ann_smith") && !log.contains("4111"), "{log}");
}

#[test]
fn the_views_work_where_execute_is_not_public_by_default() {
    let db = TestDb::blank("");
    db.run("alter default privileges revoke execute on functions from public");
    let db = db.install().using(&task(""));
    let reader = db.user("reader");
    db.run(&format!("select wf_start('task', 1), wf_grant('task', '{}', '{{read}}')", reader.user));

    for view in db.rows("select viewname from pg_views where viewname like 'wf\\_%'") {
        reader.run(&format!("table {view}"));
    }

    assert_eq!(reader.count("wf_tasks"), 1);
}

#[test]
fn tasks_that_are_suspended_or_for_people_and_not_due_are_not_unclaimed() {
    let db = TestDb::with_workflow(&task(""));
    db.define(&renamed(&task("form: {ok: {}}"), "open_ended"));
    db.define(&renamed(&task("due: 2 days"), "dated"));
    db.run(
        "select wf_start(name, 1) from unnest('{task,open_ended,dated}'::text[]) name;
         select wf_define_suspension('{name: s, workflows: task, windows: {from: 2030-01-01 00:30, to: 2030-01-02 00:00}}')",
    );

    for (later, status, finding) in [
        ("2 hours", "waiting", "ok|No task has been ready for over an hour."),
        ("1 day", "ready", r#"warning|Ready for over an hour: 1 on "chores"."#),
        ("1 day", "ready", r#"warning|Ready for over an hour: 2 on "chores"."#),
    ] {
        db.advance(later);
        assert_eq!((&*db.view("wf_tasks", "status")[0], &*health(&db, "unclaimed tasks")), (status, finding));
    }
}
