//! Tasks for people: candidates, exclusion, forms, due times, the inbox and the log.

use crate::charts::{office, with_task};
use crate::harness::*;

const PEOPLE: &str =
    "assignee: wf.data->>'assignee', candidates: wf.data->'candidates', exclude: wf.data->'exclude'";

fn with_staff(keys: &str) -> TestDb {
    let db = TestDb::with_workflow(&with_task(keys));
    db.run("select wf_grant('w', 'public', '{work}')");
    db
}

/// Whether the inbox, a completion, a failure and a claim let it, which must agree.
fn may_do(db: &TestDb, caller: &Connection, actor: &str) -> bool {
    let id = db.task_id("1");
    caller.run(&format!("set workflow_engine.actor = '{actor}'"));
    let is_listed = caller.count("wf_inbox") == 1;
    for call in [format!("select wf_complete_task({id})"), format!("select wf_fail_task({id}, 'no')")] {
        caller.run("begin");
        if is_listed {
            caller.run(&call)
        } else {
            _ = caller.fails("42501", &call)
        }
        caller.run("rollback");
    }
    if !actor.is_empty() {
        caller.run("begin; reset workflow_engine.actor");
        assert_eq!(caller.claim_as("q", actor, 9).len(), usize::from(is_listed), "a claim as {actor}");
        caller.run("rollback");
    }
    is_listed
}

#[test]
fn only_those_whom_a_task_is_for_may_do_it() {
    let db = with_staff(PEOPLE);
    let (team, ann, bob, app) = (db.user("team"), db.user("ann"), db.user("bob"), db.user("app"));
    db.run(&format!("grant {} to {}, {}", team.user, ann.user, bob.user));
    let callers = [
        (&ann, ""),
        (&bob, ""),
        (&app, ""),
        (&app, "eve"),
        (&app, "max"),
        (&app, &*team.user),
        (&bob, "eve"),
    ];

    for (data, expected) in [
        (json!({"candidates": team.user}), "yy----y"),
        (json!({"candidates": team.user, "exclude": ann.user}), "-y----y"),
        (json!({"candidates": [team.user, "max"], "exclude": team.user}), "yy--y-y"),
        (json!({"candidates": ["eve", "max", null]}), "---yy-y"),
        (json!({"candidates": [team.user, "eve", "max"], "exclude": ["eve"]}), "----y--"),
        (json!({"candidates": ["eve"], "assignee": "max"}), "----y--"),
        (json!({"candidates": ["eve"], "assignee": ann.user}), "y------"),
    ] {
        db.start_with("1", data.clone());
        let verdicts: String = callers
            .iter()
            .map(|(caller, actor)| if may_do(&db, caller, actor) { 'y' } else { '-' })
            .collect();
        assert_eq!(verdicts, expected, "{data}");
        db.run("select wf_delete('w', 1)");
    }
    assert_eq!(db.count("workflow_engine.front"), 0);
}

#[test]
fn a_caller_who_names_nobody_stands_in_only_for_a_lone_assignee() {
    let db = with_staff("assignee: wf.data->>'assignee', exclude: wf.data->'exclude'");
    let app = db.user("app");

    for (data, expected) in [
        (json!({}), [true, true, true]),
        (json!({"assignee": "eve"}), [true, true, false]),
        (json!({"assignee": "eve", "exclude": "max"}), [false, true, false]),
        (json!({"exclude": "max"}), [false, true, false]),
    ] {
        db.start_with("1", data.clone());
        assert_eq!(["", "eve", "max"].map(|actor| may_do(&db, &app, actor)), expected, "{data}");
        db.run("select wf_delete('w', 1)");
    }
}

#[test]
fn candidates_that_come_to_nobody_open_a_problem_and_a_retry_looks_again() {
    let db = with_staff("candidates: array(select line from log), exclude: {literal: eve}");
    db.start("1");
    db.run("insert into log values ('eve')");
    db.resolve("1", "retry");

    db.run("insert into log values ('max')");
    db.resolve("1", "retry");

    assert_eq!(
        db.rows("select kind, message from wf_problems order by id"),
        [
            "missing_reference|the task has no candidates",
            "missing_reference|all of the task's candidates are excluded"
        ]
    );
    assert_eq!(db.view("wf_tasks", "status, candidates"), ["ready|{eve,max}"]);
}

#[test]
fn without_operate_a_task_goes_only_to_a_candidate_and_never_to_one_who_is_excluded() {
    let db = with_staff(PEOPLE);
    db.start_with("1", json!({"candidates": ["eve", "max", "sam"], "exclude": "sam"}));
    let (app, id) = (db.user("app"), db.task_id("1"));
    let assign = |actor: &str, to: &str| {
        format!("set workflow_engine.actor = '{actor}'; select wf_assign_task({id}, nullif('{to}', ''))")
    };

    for (actor, to) in [("joe", "joe"), ("eve", "max"), ("sam", "sam")] {
        app.fails("42501", &assign(actor, to));
    }
    app.run(&assign("eve", "eve"));
    assert!(!may_do(&db, &app, "max"));
    for to in ["joe", "sam"] {
        app.fails("42501", &assign("eve", to));
    }
    app.run(&assign("eve", "max"));
    app.run(&assign("max", ""));
    assert!(may_do(&db, &app, "eve"));

    db.fails("42501", &assign("", "sam"));
    db.run(&assign("", "joe"));
    assert!(may_do(&db, &app, "joe"));
}

#[test]
fn a_result_that_does_not_fit_names_each_fault_and_leaves_the_task() {
    let db = with_staff(
        "form: {decision: {options: [approve, reject]}, amount: {type: number, max: 10, label: Sum}}",
    );
    db.start("1");
    let claim = db.claim("q");
    let (before, complete) = (db.row("table wf_tasks"), |result: &str| {
        format!("select wf_complete_task({}, '{result}', {})", claim.task_id, claim.token)
    });

    let error = db.fails("22023", &complete(r#"{"amount": 11, "note": 1}"#));

    assert_contains(
        error.message(),
        r#""decision" is required; "amount" must be at most 10; "note" is not a field"#,
    );
    assert_eq!(db.row("table wf_tasks"), before);
    let form = db.json("select form from wf_tasks");
    assert_eq!(
        (&form["properties"]["amount"], &form["propertyOrder"]),
        (&json!({"type": "number", "maximum": 10, "title": "Sum"}), &json!(["decision", "amount"]))
    );
    assert_eq!(db.json(&complete(r#"{"amount": 10, "decision": "reject"}"#))["result"], "handled");
}

#[test]
fn the_inbox_takes_work_and_lists_what_is_ready_by_due_time() {
    let db = with_staff(
        "title: wf.key || '!', due: {at: (wf.data->>'due')::timestamptz}, priority: wf.data->'priority'",
    );
    db.start("claimed");
    db.claim("q");
    for (key, data) in [
        ("none", json!({})),
        ("late", json!({"due": "2030-03-01"})),
        ("soon", json!({"due": "2030-02-01"})),
        ("high", json!({"priority": 1})),
        ("paused", json!({})),
    ] {
        db.start_with(key, data);
    }
    db.run("select wf_pause('w', 'paused')");
    let clerk = db.user("clerk");

    assert_eq!(clerk.rows("select title from wf_inbox"), ["soon!", "late!", "high!", "none!"]);
    assert_eq!(clerk.count("wf_tasks"), 0);
    assert_eq!(db.count("(table wf_inbox except table wf_tasks) unlike"), 0);
    db.run("select wf_revoke('w', 'public', '{work}'); select wf_grant('w', 'public', '{read}')");
    assert_eq!(clerk.count("wf_inbox"), 0);
}

#[test]
fn a_due_time_follows_its_calendar_through_attempts_and_goes_with_the_task() {
    let db = TestDb::new();
    db.run(&office("may 1"));
    let db = db.using(&with_task("due: 2 business days, calendar: office, retry: {retries: 1, delay: 0s}"));
    db.start("1");
    assert_eq!(db.view("wf_tasks", "due_at"), ["2030-01-03 09:00:00+00"]);
    db.run(&db.claim("q").fail(""));

    db.run(&office("january 2"));
    db.advance_and_run_due("1 month");

    assert_eq!(db.view("wf_tasks", "due_at, status"), ["2030-01-04 09:00:00+00|ready"]);
    db.run(&db.claim("q").complete());
    assert_eq!(db.count("workflow_engine.agenda"), 0);
}

#[test]
fn the_log_has_each_closed_task_with_who_closed_it() {
    let db = TestDb::with_workflow(&(with_task("title: upper(wf.key)") + "on_error: b"));
    _ = ["x", "y", "z"].map(|key| db.start(key));
    db.run("set workflow_engine.actor = 'eve'");

    let claim = db.claim("q");
    db.run(&format!("select wf_complete_task({}, '7', {})", claim.task_id, claim.token));
    db.run(&db.claim("q").fail(""));
    db.send("z", "leave");

    assert_eq!(
        db.view("wf_task_log", "title, state, status, result, caller, actor, worker, closed_at is not null"),
        ["X|a|completed|7|postgres|eve|worker|t", "Y|a|failed|||||t", "Z|a|cancelled|||||t"]
    );
    assert_eq!(db.user("stranger").count("wf_task_log"), 0);
}

#[test]
fn keep_history_bounds_the_log_also_after_a_migration() {
    let source = |kept| with_task("").replace("on_done: b", "on_done: a") + "keep_history: " + kept;
    let db = TestDb::with_workflow(&source("all"));
    db.start("1");
    let mut count = 0;

    for (kept, logged) in
        [("all", &["1", "2", "3"][..]), ("4", &["3", "4", "5", "6"]), ("2", &["8", "9"]), ("0", &[])]
    {
        db.define(&source(kept));
        db.run("select wf_migrate('w', 1)");
        for _ in 0..3 {
            count += 1;
            db.complete(db.task_id("1"), json!(count));
        }
        assert_eq!(db.view("wf_task_log", "result"), logged, "{kept}");
    }
    assert_eq!(db.complete(1, json!({}))["result"], "duplicate");
}

#[test]
fn a_claims_worker_is_the_actor_of_a_task_for_people() {
    let db = TestDb::with_workflow(&with_task("candidates: \"'eve'\""));
    db.start("1");

    db.run("select wf_complete_task(task_id, token => token) from wf_claim_tasks('q', 'eve')");

    assert_eq!(db.rows("select actor from wf_history where kind = 'event'"), ["eve"]);
}

#[test]
fn a_task_is_not_freed_for_nobody_nor_passed_on_by_one_who_is_excluded() {
    let db = with_staff(PEOPLE);
    db.start_with("1", json!({"assignee": "eve", "candidates": []}));
    db.fails("WF004", &format!("select wf_assign_task({})", db.task_id("1")));

    db.start_with("2", json!({"assignee": "pg_monitor", "exclude": "eve"}));
    db.run("set role pg_monitor; set workflow_engine.actor = 'eve'");
    db.fails("42501", "select wf_assign_task(2, 'max')");
}

#[test]
fn a_retry_looks_for_candidates_with_the_payload_that_opened_the_task() {
    let db = TestDb::with_workflow(
        "name: w\ninitial: a\nstates: {a: {on: {go: b}}, b: {task: {queue: q,
          candidates: \"array(select line from log where line = wf.payload->>'who')\"}}}",
    );
    db.start("1");
    db.run(r#"select wf_send_event('w', 1, 'go', '{"who": "eve"}'); select wf_run_due(); insert into log values ('eve')"#);

    db.resolve("1", "retry");

    assert_eq!(db.rows("select candidates, status from wf_tasks where workflow = 'w'"), ["{eve}|ready"]);
}
