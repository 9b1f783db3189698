//! Who may claim, end and pass on an assigned task, and resolve a problem through its task.

use crate::charts::{job, task};
use crate::harness::*;

fn with_rights(db: &TestDb, name: &str, workflow: &str, privileges: &str) -> Connection {
    let user = db.user(name).on(workflow);
    db.run(&format!("select wf_grant('{workflow}', '{}', '{{read, {privileges}}}')", user.user));
    user
}

fn assigned(db: &TestDb, key: &str, assignee: Option<&str>) -> i64 {
    db.start_with(key, json!({"for": assignee}));
    db.task_id(key)
}

fn with_tasks() -> TestDb {
    TestDb::with_workflow(&task("assignee: wf.data->>'for'"))
}

#[test]
fn a_task_that_is_assigned_to_a_role_is_its_members() {
    let db = with_tasks();
    let (team, member, other) = (
        db.user("team"),
        with_rights(&db, "member", "task", "work"),
        with_rights(&db, "other", "task", "work"),
    );
    let ids = ["1", "2"].map(|key| assigned(&db, key, Some(&team.user)));
    assert!(member.claim_as("chores", "w", 5).is_empty());
    db.run(&format!("grant {} to {}", team.user, member.user));

    other.run(&format!("set workflow_engine.actor = {}", team.user));
    assert!(other.claim_as("chores", &team.user, 5).is_empty());
    other.fails("42501", &format!("select wf_complete_task({})", ids[0]));
    other.fails("42501", &format!("select wf_fail_task({}, 'no')", ids[0]));

    member.complete(ids[0], json!({}));
    other.run(&member.claim("chores").complete());
    assert_eq!(db.view("wf_instances", "states"), ["{done}", "{done}"]);
}

#[test]
fn a_task_that_is_assigned_to_an_applications_user_refuses_a_caller_who_names_another() {
    let db = with_tasks();
    let app = with_rights(&db, "app", "task", "work");
    let ids = ["1", "2", "3", "4"].map(|key| assigned(&db, key, Some("ann")));

    app.run("set workflow_engine.actor = bob");
    app.fails("42501", &format!("select wf_complete_task({})", ids[0]));
    assert!(app.claim_as("chores", "w", 5).is_empty());
    assert_eq!(app.claim_as("chores", "ann", 1).len(), 1);

    app.run("set workflow_engine.actor = ann");
    assert_eq!(app.claim_as("chores", "w", 1).len(), 1);
    assert_eq!(app.complete(ids[2], json!({}))["result"], "handled");
    app.run("set workflow_engine.actor = ''");
    assert_eq!(app.complete(ids[3], json!({}))["result"], "handled");
}

#[test]
fn work_takes_a_free_task_or_passes_on_its_own_and_all_else_is_an_operators() {
    let db = with_tasks();
    let (app, operator) =
        (with_rights(&db, "app", "task", "work"), with_rights(&db, "operator", "task", "operate"));
    let id = assigned(&db, "1", None);
    let assign = |name: &str| format!("select wf_assign_task({id}, {name})");
    app.run("set workflow_engine.actor = ann");

    app.fails("42501", &assign("'bob'"));
    app.run(&assign("'ann'"));
    app.run(&assign("'bob'"));
    app.fails("42501", &assign("'ann'"));
    app.fails("42501", &assign("null"));
    operator.run(&assign("null"));

    let (by_app, by_operator) = (format!("assign|{}|ann", app.user), format!("assign|{}|", operator.user));
    let expected = [format!("{by_app}|ann"), format!("{by_app}|bob"), format!("{by_operator}|")];
    assert_eq!(db.history("1", "kind, caller, actor, payload->>'assignee'")[1..], expected);
}

#[test]
fn an_action_can_assign_its_own_instances_task() {
    let take = "on:\n  take:\n    actions:\n      sql: select wf_assign_task(id, 'ann') from wf_tasks";
    let db = TestDb::with_workflow(&(task("") + take));
    db.start("1");

    db.send("1", "take");

    assert_eq!(db.history("1", "kind"), ["start", "event", "assign"]);
}

#[test]
fn a_problems_task_takes_operate_for_more_than_a_retry_and_history_names_who_did_it() {
    let db = TestDb::with_workflow(&job("actions: {sql: select 1 / 0}"));
    let (worker, operator) =
        (with_rights(&db, "worker", "job", "work"), with_rights(&db, "operator", "job", "work, operate"));
    db.start("1");
    db.run_due();
    let resolve = |action| {
        format!(r#"select wf_complete_task(id, '{{"action": "{action}", "target": "done"}}') from wf_tasks"#)
    };

    for action in ["move", "skip", "restart", "cancel"] {
        worker.fails("42501", &resolve(action));
    }
    worker.run(&resolve("retry"));
    db.run_due();
    operator.run(&format!("set workflow_engine.actor = ann; {}", resolve("move")));

    assert_eq!(db.history("1", "kind, caller, actor")[1], format!("move|{}|ann", operator.user));
}
