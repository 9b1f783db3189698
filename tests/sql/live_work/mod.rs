//! A database with unfinished work of every kind, for tests that carry it somewhere else.

use crate::harness::*;

pub const WORKERS_ON: &str =
    "shared_preload_libraries = 'workflow_engine'\nworkflow_engine.poll_interval = '200ms'";
pub const WORKERS_OFF: &str =
    "shared_preload_libraries = 'workflow_engine'\nworkflow_engine.workers_enabled = off";
pub const ROLES: &str = "create role clerk login; create role visitor login";

/// In a cluster whose workers are off.
pub fn create(cluster: Cluster) -> TestDb {
    let db = TestDb::in_cluster(cluster).install();
    db.run(include_str!("create.sql"));
    db
}

/// What the views show, but for the overdue reminders, which workers may run at any time.
pub fn contents(db: &Connection) -> Vec<String> {
    let of_workflows = [
        "wf_instances",
        "wf_history",
        "wf_agenda",
        "wf_tasks",
        "wf_loop_checklist",
        "wf_attempts",
        "wf_problems",
        "wf_error_store",
        "wf_workflow_table",
    ];
    let others = ["wf_groups", "wf_group_runs", "wf_group_members", "wf_suspensions", "wf_lookups"];
    let sources = of_workflows.map(|view| format!("{view} v where workflow <> 'reminder'")).into_iter();
    let sources = sources.chain(others.map(|view| format!("{view} v")));
    let sources = sources.chain(["wf_definitions v where owner = 'clerk'".to_owned()]);
    let rows_of = |source: String| {
        let rows = db.rows(&format!("select to_jsonb(v)::text from {source} order by 1"));
        assert!(!rows.is_empty(), "the live work should show in {source}");
        rows
    };
    sources.flat_map(rows_of).collect()
}

/// Checks that real workers and callers can take all of it to its end.
pub fn finish(db: &TestDb) {
    let newest = |view: &str| db.number(&format!("select max(id) from {view}"));
    let (last_instance, last_task) = (newest("wf_instances"), newest("wf_tasks"));
    let (last_problem, last_run) = (newest("wf_problems"), newest("wf_group_runs"));

    db.wait_for("not exists (select from wf_agenda where workflow = 'reminder')");
    assert_eq!(
        db.rows("select stamped_by, count(*), count(distinct key) from rung group by 1"),
        ["clerk|200|200"]
    );

    let visitor = db.connect_as("visitor").on("order");
    visitor.fails("42501", "select wf_start('order', 'another')");
    assert_eq!(visitor.rows("select distinct workflow from wf_instances"), ["order"]);
    let repeat = "select wf_send_event('order', 'parked', 'check', idempotency_key => 'request')";
    assert_eq!(visitor.json(repeat)["result"], "duplicate");
    // The history state leads back to where the held event is taken.
    assert_eq!(visitor.send("parked", "unpark")["states"], json!(["picking"]));

    let clerk = db.connect_as("clerk");
    clerk.fails("WF009", "select wf_complete_task(task_id) from claimed");
    clerk.run("select wf_complete_task(task_id, token => token) from claimed");
    clerk.wait_for("select count(*) = 4 from wf_tasks where queue = 'picking'");
    assert!(newest("wf_tasks") > last_task);
    clerk.run("select wf_complete_task(id) from wf_tasks where queue = 'picking'");
    clerk.on("order").wait_for_state("picking", "shipped");
    clerk.on("order").wait_for_state("parked", "shipped");
    assert_eq!(clerk.on("order").get("parked")["output"], json!({"margin": 12, "region": "south"}));
    clerk.wait_for("select bool_and(status = 'finished') from wf_group_runs");
    assert_eq!(clerk.json("select wf_resume('order', 'paused')")["status"], "running");

    clerk.run(
        r#"select wf_set_data('split', 'by zero', '{"by": 1}');
           select wf_resolve_problem(id, 'retry') from wf_problems where workflow = 'split'"#,
    );
    clerk.on("split").wait_for_state("by zero", "divided");
    assert_eq!(clerk.json("select wf_lookup('rates', 'EUR')"), json!({"code": "EUR", "rate": 1.1}));

    assert!(clerk.on("split").start_with("again", json!({"by": 0}))["id"].as_i64() > Some(last_instance));
    clerk.wait_for(&format!("exists (select from wf_problems where id > {last_problem})"));
    assert!(clerk.number("select wf_run_group('new_year')") > last_run);
    clerk.run("select wf_define_lookup('more', 'select 1')");
    assert_eq!(db.count("wf_lookups"), 2);
    finish_errands(&clerk.on("errand"));
}

fn finish_errands(clerk: &Connection) {
    clerk.run(
        "select wf_resume('errand', key) from unnest('{job, result, enqueued}'::text[]) key;
         select wf_complete_task(id) from wf_tasks where key = 'retried' and attempt = 2;
         select wf_start('errand', 'awaited'), wf_start('errand', 'registered');
         select wf_resolve_problem(id, 'move', target => 'counting') from wf_problems where key = 'outdated';
         select wf_migrate('errand', 'timed', state_map => '{\"idle\": \"waiting\"}')",
    );
    assert_eq!(clerk.count("wf_agenda where key = 'timed' and kind in ('timer', 'send', 'event')"), 3);
    clerk.run("select wf_send_event('errand', key, 'finish') from unnest('{timed, registered}'::text[]) key");
    clerk.wait_for(
        "select count(*) = 9 from wf_instances where workflow = 'errand' and completion = 'finished'",
    );
    assert_eq!(clerk.view("wf_agenda", "distinct kind"), ["expire"]);
}
