//! Tasks: how they are offered, completed and cancelled.

use std::time::Duration;

use postgres::fallible_iterator::FallibleIterator;

use crate::charts::{renamed, task};
use crate::harness::*;

/// With the instance "1" started.
pub fn with_task(keys: &str) -> TestDb {
    let db = TestDb::with_workflow(&task(keys));
    db.start("1");
    db
}

fn with_tasks(count: u32) -> TestDb {
    let db = TestDb::with_workflow(&task(""));
    db.run(&format!("select wf_start('task', n) from generate_series(1, {count}) as n"));
    db
}

#[test]
fn entering_a_state_opens_its_task() {
    let db = with_task("input: {ref: wf.key}");

    assert_eq!(
        db.view("wf_tasks", "key, state, queue, input, assignee, status, worker, lease_until, created_at"),
        [r#"1|working|chores|{"ref": "1"}||ready|||2030-01-01 00:00:00+00"#]
    );
    assert_eq!(db.view("wf_tasks", "instance_id"), db.view("wf_instances", "id"));
}

#[test]
fn a_claim_hands_out_the_input_and_takes_a_lease() {
    let db = with_task("input: {ref: wf.key}");

    let claimed =
        db.rows("select task_id, workflow, key, input, attempt from wf_claim_tasks('chores', 'ada')");

    assert_eq!(claimed, [format!(r#"{}|task|1|{{"ref": "1"}}|1"#, db.task_id("1"))]);
    assert_eq!(db.view("wf_tasks", "status, worker, lease_until"), ["claimed|ada|2030-01-01 00:05:00+00"]);
}

#[test]
fn a_claim_takes_at_most_max_tasks_from_its_own_queue() {
    let db = with_tasks(5);

    assert_eq!(db.count("wf_claim_tasks('errands', 'ada', 9)"), 0);
    assert_eq!(db.count("wf_claim_tasks('chores', 'ada')"), 1);
    assert_eq!(db.count("wf_claim_tasks('chores', 'ada', 3)"), 3);
    assert_eq!(db.count("wf_claim_tasks('chores', 'ada', 3)"), 1);
}

#[test]
fn claims_take_the_oldest_task_whichever_workflow_and_assignee_the_last_had() {
    let db = TestDb::new();
    for name in ["a", "b", "c"] {
        db.define(&renamed(&task("assignee: wf.data->>'for'"), name));
    }
    let tasks =
        [("b", ""), ("a", ""), ("c", ""), ("c", "ada"), ("a", "ada"), ("b", ""), ("b", ""), ("c", "")];
    for (key, (workflow, assignee)) in tasks.iter().enumerate() {
        db.on(workflow).start_with(&key.to_string(), json!({"for": assignee}));
    }

    for key in 0..tasks.len() {
        assert_eq!(db.rows("select key from wf_claim_tasks('chores', 'ada')"), [key.to_string()]);
    }

    assert_eq!(db.count("wf_claim_tasks('chores', 'ada')"), 0);
}

#[test]
fn a_queue_may_be_computed() {
    let db = TestDb::with_workflow(&task("").replace("chores", "{sql: wf.data->>'team'}"));

    db.start_with("1", json!({"team": "Nörth / 7"}));

    assert_eq!(db.claim("Nörth / 7").task_id, db.task_id("1"));
}

#[test]
fn completing_takes_on_done_with_the_result_as_its_payload() {
    let db = with_task("");
    let claim = db.claim("chores");

    let summary =
        db.json(&format!(r#"select wf_complete_task({}, '{{"paid": 5}}', {})"#, claim.task_id, claim.token));

    assert_eq!((&summary["result"], &summary["states"]), (&json!("handled"), &json!(["done"])));
    assert_eq!(db.data("1")["result"], json!({"paid": 5}));
    assert_eq!(db.count("wf_tasks"), 0);
    assert_eq!(db.advance_and_run_due("1 day"), 0, "the lease is gone too");
}

#[test]
fn a_task_that_nobody_has_claimed_needs_no_token() {
    let db = with_task("");

    assert_eq!(db.complete(db.task_id("1"), json!({}))["states"], json!(["done"]));
}

#[test]
fn a_completion_rolls_back_with_its_transaction() {
    let db = with_task("");
    let claim = db.claim("chores");

    db.run(&format!("begin; {}; rollback", claim.complete()));

    assert_eq!(db.view("wf_tasks", "status"), ["claimed"]);
    assert_eq!(db.json(&claim.complete())["result"], "handled");
}

#[test]
fn an_error_in_on_done_is_the_callers_and_leaves_the_task_as_it_was() {
    let db = TestDb::with_workflow(&task("").replace("result: wf.payload", "n: (wf.payload->>'n')::int"));
    db.start("1");
    let claim = db.claim("chores");
    let before = db.rows("table wf_tasks");

    let (id, token) = (claim.task_id, &claim.token);
    db.fails("22P02", &format!(r#"select wf_complete_task({id}, '{{"n": "many"}}', {token})"#));

    assert_eq!(db.rows("table wf_tasks"), before);
    assert_eq!(db.count("wf_attempts"), 0);
}

#[test]
fn a_repeated_completion_is_a_duplicate() {
    let db = with_task("");
    let claim = db.claim("chores");
    let first = db.json(&claim.complete());

    let second = db.json(&claim.complete());

    assert_eq!((&second["result"], &second["seq"]), (&json!("duplicate"), &first["seq"]));
}

#[test]
fn leaving_the_state_cancels_its_task_and_coming_back_opens_another() {
    let db = with_task("");
    let claim = db.claim("chores");

    db.send("1", "leave");
    assert_eq!(db.count("wf_tasks"), 0);
    db.send("1", "return");

    assert_eq!(db.json(&claim.complete())["result"], "ignored");
    assert_eq!(db.states("1"), ["working"]);
    assert_ne!(db.task_id("1"), claim.task_id);
}

#[test]
fn completing_leaves_nothing_of_the_state_behind() {
    for keys in [
        "on_done: idle",
        "on_done: idle, after: {delay: 1 day, target: idle}",
        // The state is left, entered with another task, and left again.
        "on_done: {target: working, actions: {raise: leave}}, on: {leave: idle}",
    ] {
        let db = TestDb::with_workflow(&format!(
            "
            name: task
            initial: working
            states:
              working: {{task: {{queue: chores, timeout: 1 hour}}, {keys}}}
              idle: {{}}
            "
        ));
        db.start("1");

        db.run("select wf_complete_task(task_id, token => token) from wf_claim_tasks('chores', 'ada')");

        assert_eq!(db.states("1"), ["idle"], "{keys}");
        assert_eq!([db.count("wf_tasks"), db.count("workflow_engine.agenda")], [0, 0], "{keys}");
    }
}

#[test]
fn stopping_or_deleting_an_instance_withdraws_its_task() {
    let db = with_tasks(2);
    let stopped = db.task_id("1");

    db.run("select wf_stop('task', 1), wf_delete('task', 2)");

    assert_eq!(db.count("wf_tasks"), 0);
    assert_eq!(db.complete(stopped, json!({}))["result"], "ignored");
}

#[test]
fn a_paused_instances_task_is_not_handed_out() {
    let db = with_task("");

    db.run("select wf_pause('task', 1)");
    assert_eq!(db.count("wf_claim_tasks('chores', 'ada')"), 0);

    db.run("select wf_resume('task', 1)");
    assert_eq!(db.count("wf_claim_tasks('chores', 'ada')"), 1);
}

#[test]
fn a_completion_is_held_until_the_instance_resumes() {
    let db = with_task("");
    let claim = db.claim("chores");
    db.run("select wf_pause('task', 1)");

    assert_eq!(db.json(&claim.complete())["result"], "held");
    assert_eq!(db.json(&claim.complete())["result"], "duplicate");
    db.advance_and_run_due("1 day");
    assert_eq!(db.states("1"), ["working"]);

    db.run("select wf_resume('task', 1); select wf_run_due()");
    assert_eq!(db.states("1"), ["done"]);
    assert_eq!(db.count("wf_attempts"), 0);
}

#[test]
fn a_completion_is_held_until_a_suspension_ends() {
    let db = with_task("");
    let id = db.task_id("1");
    let suspension =
        "{name: night, workflows: task, windows: {from: 2030-01-01 01:00, to: 2030-01-01 03:00}}";
    db.run(&format!("select wf_define_suspension('{suspension}')"));
    db.advance_and_run_due("2 hours");

    assert_eq!(db.complete(id, json!({"late": true}))["result"], "held");

    db.advance_and_run_due("2 hours");
    assert_eq!(db.data("1")["result"], json!({"late": true}));
}

#[test]
fn an_assigned_task_goes_only_to_its_assignee() {
    let db = TestDb::with_workflow(&task("assignee: wf.data->>'to'"));
    db.start_with("hers", json!({"to": "ada"}));
    db.start_with("his", json!({"to": "alan"}));
    db.start("anyones");

    assert_eq!(db.rows("select key from wf_claim_tasks('chores', 'ada', 9) order by 1"), ["anyones", "hers"]);
}

#[test]
fn a_task_can_be_assigned_to_another_or_left_to_anyone() {
    let db = with_task("assignee: {literal: ada}");
    let id = db.task_id("1");

    db.run(&format!("select wf_assign_task({id}, 'alan')"));
    assert_eq!(db.view("wf_tasks", "assignee"), ["alan"]);
    assert_eq!(db.count("wf_claim_tasks('chores', 'ada')"), 0);

    db.run(&format!("select wf_assign_task({id})"));
    assert_eq!(db.count("wf_claim_tasks('chores', 'grace')"), 1);
}

#[test]
fn only_a_task_with_notify_announces_its_queue() {
    let db = TestDb::with_workflow(&task("notify: true"));
    db.define(&renamed(&task(""), "quiet").replace("chores", "unannounced"));
    let listener = db.connect();
    listener.run("listen wf_tasks");

    db.on("quiet").start("1");
    db.start("1");

    let first = listener.client().notifications().timeout_iter(Duration::from_secs(60)).next().unwrap();
    assert_eq!(first.expect("a notification").payload(), "chores");
}

#[test]
fn max_claimed_caps_a_queue_across_workers_until_it_is_lifted() {
    let db = with_tasks(6);
    db.run("select wf_limit_queue('task', 'chores', max_claimed => 2)");

    let claims = db.claim_as("chores", "ada", 9);
    assert_eq!((claims.len(), db.connect().claim_as("chores", "alan", 9).len()), (2, 0));

    db.run(&claims[0].complete());
    assert_eq!(db.claim_as("chores", "alan", 9).len(), 1);

    db.run("select wf_limit_queue('task', 'chores')");
    assert_eq!(db.claim_as("chores", "alan", 9).len(), 3);
}

#[test]
fn max_per_minute_counts_tasks_that_are_finished_too() {
    let db = with_tasks(6);
    db.run("select wf_limit_queue('task', 'chores', max_per_minute => 2)");
    let work = || db.count("wf_claim_tasks('chores', 'ada', 9), wf_complete_task(task_id, token => token)");

    assert_eq!((work(), work()), (2, 0));

    db.advance("61 seconds");
    assert_eq!(work(), 2);
}

#[test]
fn a_limit_does_not_hold_back_another_workflow_on_the_same_queue() {
    let db = with_tasks(3);
    db.define(&renamed(&task(""), "other"));
    db.run("select wf_start('other', n) from generate_series(1, 3) as n");

    db.run("select wf_limit_queue('task', 'chores', max_claimed => 1)");

    assert_eq!(
        db.rows("select workflow, count(*) from wf_claim_tasks('chores', 'ada', 4) group by 1 order by 1"),
        ["other|3", "task|1"]
    );
}

#[test]
fn health_warns_of_a_task_that_nobody_claims() {
    let db = with_task("");
    let warnings = || db.count("wf_health() where status = 'warning'");
    let before = warnings();

    db.advance_and_run_due("30 days");
    assert_eq!(warnings(), before + 1);

    db.complete(db.task_id("1"), json!({}));
    assert_eq!(warnings(), before);
}

#[test]
fn tasks_take_the_work_privilege() {
    let db = with_task("");
    let (worker, id) = (db.user("worker"), db.task_id("1"));

    assert_eq!(worker.count("wf_tasks"), 0);
    db.run(&format!("select wf_grant('task', '{}', '{{read,start,send}}')", worker.user));
    assert!(worker.try_rows("select wf_claim_tasks('chores', 'ada')").unwrap_or_default().is_empty());
    for call in [format!("wf_complete_task({id})"), format!("wf_fail_task({id}, 'no')")] {
        worker.fails("42501", &format!("select {call}"));
    }
    worker.fails("42501", &format!("select wf_assign_task({id}, 'me')"));
    worker.fails("42501", "select wf_limit_queue('task', 'chores', 1)");

    db.run(&format!("select wf_grant('task', '{}', '{{work}}')", worker.user));
    assert_eq!(worker.json(&worker.claim("chores").complete())["result"], "handled");
}

#[test]
fn bad_arguments_are_refused_and_leave_the_task_as_it_was() {
    let db = with_task("");
    let (id, before) = (db.task_id("1"), db.rows("table wf_tasks"));

    for (sqlstate, call) in [
        ("22004", "wf_claim_tasks(null, 'ada')"),
        ("22004", "wf_claim_tasks('chores', null)"),
        ("22004", "wf_complete_task(null)"),
        ("22004", &format!("wf_fail_task({id}, null)")),
        ("22023", "wf_claim_tasks('chores', 'ada', max_tasks => -1)"),
        ("22023", "wf_claim_tasks('chores', 'ada', lease => '-1 minute')"),
        ("22023", &format!("wf_fail_task({id}, 'no', kind => 'bad_luck')")),
        ("22023", "wf_limit_queue('task', 'chores', max_claimed => -1)"),
        ("WF002", "wf_complete_task(999999)"),
        ("WF002", "wf_limit_queue('nothing', 'chores', 1)"),
    ] {
        db.fails(sqlstate, &format!("select {call}"));
    }

    assert_eq!(db.rows("table wf_tasks"), before);
}
