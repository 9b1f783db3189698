//! `wf_resolve_problem` and its six actions.

use std::thread;

use crate::charts::{COUNTER, parent, task, timed};
use crate::concurrency::BLOCKED;
use crate::harness::*;
use crate::loops::{REFUSE_THIRD_CHILD, checklist, tell_children, with_parent};
use crate::problems::{OWN_FLOW, dividing, run_into_problem, with_flow};
use crate::tasks::with_task;

const REPAIR: &str = r#"select wf_set_data('job', 1, '{"n": 2}')"#;

fn failed_job() -> (TestDb, i64) {
    let db = TestDb::with_workflow(&dividing());
    let id = run_into_problem(&db);
    (db, id)
}

/// An enqueued event with the tag "bad" has failed, and one with the tag "behind" waits for it.
fn failed_event() -> TestDb {
    let db = TestDb::with_workflow(COUNTER);
    db.run("alter table log add check (line <> 'bad')");
    db.start("1");
    for tag in ["bad", "behind"] {
        db.run(&format!(r#"select wf_enqueue_event('counter', 1, 'add', '{{"tag": "{tag}"}}')"#));
    }
    db.run_due();
    db
}

fn failed_task() -> TestDb {
    let db = with_task("");
    db.run(&db.claim("chores").fail(""));
    db.run_due();
    db
}

/// The third child could not be created.
fn failed_join() -> TestDb {
    let db = with_parent(&parent("count: 4"));
    db.run(REFUSE_THIRD_CHILD);
    run_into_problem(&db);
    db
}

/// The second version calls the active state `toiling`.
fn failed_migration() -> TestDb {
    let db = with_task("");
    db.define(&task("").replace("working", "toiling"));
    db.run("select wf_migrate('task', 1); select wf_run_due()");
    db
}

#[test]
fn retry_runs_the_work_again_and_ends_the_problem_and_its_flow() {
    let (db, id) = failed_job();
    db.run(REPAIR);
    db.advance("1 hour");

    assert_eq!(db.json(&format!("select wf_resolve_problem({id}, 'retry')"))["workflow"], "job");

    db.run_due();
    assert_eq!(db.view("wf_instances", "states, data->'share', open_problems"), ["{done}|3|0"]);
    assert_eq!(
        db.view("wf_problems", "status, resolution, resolved_at"),
        ["resolved|retry|2030-01-01 01:00:00+00"]
    );
    assert_eq!(db.on("flow_problems").view("wf_instances", "completion"), ["finished"]);
    assert_eq!(db.count("wf_tasks"), 0);
}

#[test]
fn a_retry_that_fails_too_opens_another_problem() {
    let (db, first) = failed_job();

    db.resolve("1", "retry");

    assert_ne!(db.problem_id("1"), first);
    assert_eq!((&db.get("1")["open_problems"], db.count("wf_tasks")), (&json!(1), 1));
}

#[test]
fn retry_takes_a_corrected_payload_and_frees_the_events_behind() {
    let db = failed_event();

    db.run(&format!(r#"select wf_resolve_problem({}, 'retry', '{{"tag": "good"}}')"#, db.problem_id("1")));

    db.run_due();
    assert_eq!(db.logged(), ["good", "behind"]);
}

#[test]
fn retry_offers_a_task_again() {
    let db = failed_task();

    db.resolve("1", "retry");

    assert_eq!(db.json(&db.claim("chores").complete())["states"], json!(["done"]));
}

#[test]
fn retry_fires_a_timer_again() {
    let db = TestDb::with_workflow(&timed("sql: insert into log values (wf.key)"));
    db.run("alter table log add constraint closed check (false)");
    run_into_problem(&db);
    db.run("alter table log drop constraint closed");

    db.resolve("1", "retry");

    assert_eq!(db.states("1"), ["fired"]);
}

#[test]
fn retry_goes_on_with_a_loop_from_the_child_that_could_not_be_created() {
    let db = failed_join();
    db.run("alter table log drop constraint refusal");

    db.resolve("1", "retry");

    assert_eq!(checklist(&db), "created created created created");
    tell_children(&db, "finish", &[1, 2, 3, 4]);
    assert_eq!(db.states("1"), ["done"]);
}

#[test]
fn skip_goes_on_as_if_a_job_task_or_join_had_succeeded() {
    for db in [failed_job().0, failed_task(), failed_join()] {
        db.resolve("1", "skip");

        assert_eq!(db.view("wf_instances", "states, open_problems"), ["{done}|0"]);
        assert_eq!(db.count("wf_tasks"), 0);
    }
}

#[test]
fn skip_drops_a_failed_event_and_frees_those_behind() {
    let db = failed_event();

    db.resolve("1", "skip");

    assert_eq!(db.logged(), ["behind"]);
}

#[test]
fn restart_begins_again_with_the_present_data() {
    let db = TestDb::with_workflow(&dividing().replace("initial: working", "initial: left"));
    db.start("1");
    db.send("1", "return");
    db.run_due();
    db.run(REPAIR);

    db.resolve("1", "restart");

    assert_eq!(db.get("1")["open_problems"], 0);
    assert_eq!((db.states("1"), db.data("1")), (vec!["left".into()], json!({"n": 2})));
}

#[test]
fn restart_problem_flow_leaves_the_problem_open_with_a_fresh_flow() {
    let (db, id) = failed_job();
    let (flows, key) = (db.on("flow_problems"), id.to_string());
    let old_task = flows.task_id(&key);

    db.resolve("1", "restart_problem_flow");

    assert_eq!(db.problem_id("1"), id);
    assert_eq!(flows.view("wf_instances", "status"), ["completed", "running"]);
    assert_ne!(flows.task_id(&key), old_task);
}

#[test]
fn move_jumps_to_the_target() {
    let (db, id) = failed_job();

    db.run(&format!("select wf_resolve_problem({id}, 'move', target => 'left'); select wf_run_due()"));

    assert_eq!(db.view("wf_instances", "states, open_problems"), ["{left}|0"]);
    assert_eq!(db.view("wf_problems", "resolution"), ["move"]);
}

#[test]
fn after_a_migration_move_names_a_state_of_the_new_version() {
    let db = failed_migration();

    db.run(&format!("select wf_resolve_problem({}, 'move', target => 'toiling')", db.problem_id("1")));

    assert_eq!(db.view("wf_instances", "version, states, open_problems"), ["2|{toiling}|0"]);
    assert_eq!(db.view("wf_tasks", "state"), ["toiling"]);
}

#[test]
fn cancel_stops_the_instance() {
    let (db, _) = failed_job();

    db.resolve("1", "cancel");

    assert_eq!(db.view("wf_instances", "completion, open_problems"), ["stopped|0"]);
    assert_eq!(db.view("wf_problems", "resolution"), ["cancel"]);
}

#[test]
fn a_flows_task_lists_exactly_the_actions_that_apply() {
    for db in [failed_job().0, failed_event(), failed_task(), failed_join(), failed_migration()] {
        let id = db.problem_id("1");
        let listed = db.rows("select jsonb_array_elements_text(input->'actions') from wf_tasks");
        assert!(listed.contains(&"cancel".into()), "{listed:?}");
        let state =
            db.row("select case workflow when 'counter' then 'finished' else 'left' end from wf_problems");

        for action in ["retry", "skip", "restart", "restart_problem_flow", "move", "cancel"] {
            let target = if action == "move" { quote(&state) } else { "null".into() };
            let call = format!("select wf_resolve_problem({id}, '{action}', target => {target})");
            db.run("begin");
            if listed.contains(&action.into()) {
                db.run(&call);
            } else {
                db.fails("WF004", &call);
            }
            db.run("rollback");
        }
    }
}

#[test]
fn completing_a_flows_task_with_an_action_resolves_the_problem() {
    let (db, _) = failed_job();
    let task_id = db.number("select id from wf_tasks");

    db.fails("22023", &format!(r#"select wf_complete_task({task_id}, '{{"action": "pray"}}')"#));
    db.complete(task_id, json!({"action": "skip"}));

    db.run_due();
    assert_eq!(db.view("wf_problems", "status, resolution"), ["resolved|skip"]);
    assert_eq!(db.states("1"), ["done"]);
    assert_eq!(db.on("flow_problems").view("wf_instances", "completion"), ["finished"]);
}

#[test]
fn a_flow_is_told_the_action_and_is_stopped_if_that_does_not_end_it() {
    for (action, completion) in [("retry", "finished"), ("skip", "stopped")] {
        let db = with_flow(OWN_FLOW);
        run_into_problem(&db);
        db.run(REPAIR);

        db.resolve("1", action);

        assert_eq!(db.logged(), [format!("wf.resolved.{action}")]);
        assert_eq!(db.on("own_flow").view("wf_instances", "completion"), [completion]);
    }
}

#[test]
fn a_flow_can_resolve_its_own_problem() {
    let timer =
        r#"after: {delay: 1 hour, actions: {sql: "select wf_resolve_problem(wf.key::bigint, 'skip')"}}"#;
    let db = with_flow(&format!("{OWN_FLOW}{timer}\n"));
    run_into_problem(&db);

    db.advance_and_run_due("1 hour");

    assert_eq!(db.states("1"), ["done"]);
    assert_eq!(db.logged(), ["wf.resolved.skip"]);
}

#[test]
fn of_two_operators_at_once_one_succeeds_and_the_other_is_refused() {
    let (db, id) = failed_job();
    let (first, second) = (db.connect(), db.connect());
    first.run(&format!("begin; select wf_resolve_problem({id}, 'skip')"));

    let refusal =
        thread::spawn(move || second.fails("WF004", &format!("select wf_resolve_problem({id}, 'cancel')")));
    wait_until("the second waits or is refused", || refusal.is_finished() || db.count(BLOCKED) > 0);
    first.run("commit");

    assert_contains(refusal.join().unwrap().message(), "resolved");
    db.run_due();
    assert_eq!(db.view("wf_instances", "status, states"), ["running|{done}"]);
}

#[test]
fn a_refused_call_leaves_the_problem_open() {
    let (db, id) = failed_job();

    db.fails("22023", &format!("select wf_resolve_problem({id}, 'pray')"));
    db.fails("22004", &format!("select wf_resolve_problem({id}, null)"));
    db.fails("WF002", &format!("select wf_resolve_problem({id}, 'move', target => 'nowhere')"));
    db.fails("WF002", "select wf_resolve_problem(999999, 'retry')");
    assert!(db.try_rows(&format!("select wf_resolve_problem({id}, 'move')")).is_err());

    assert_eq!(db.problem_id("1"), id);
}

#[test]
fn resolving_takes_the_operate_privilege() {
    let (db, id) = failed_job();
    let operator = db.user("operator");
    let call = format!("select wf_resolve_problem({id}, 'skip')");

    db.run(&format!("select wf_grant('job', '{}', '{{read,start,send,work}}')", operator.user));
    operator.fails("42501", &call);

    db.run(&format!("select wf_grant('job', '{}', '{{operate}}')", operator.user));
    operator.run(&call);
    assert_eq!(db.view("wf_problems", "status"), ["resolved"]);
}

#[test]
fn a_move_after_a_migration_leaves_the_other_regions_as_they_are() {
    let definition = "name: regions
type: parallel
states:
  left: {initial: old, states: {old: {on: {go: picked}}, picked: {entry: {sql: insert into log values ('in')}}}}
  middle: {initial: older, states: {older: {}}}
  right: {initial: idle, states: {idle: {on: {work: busy}}, busy: {task: {queue: chores}}}}";
    let db = TestDb::with_workflow(definition);
    db.start("1");
    db.send("1", "work");
    let task_id = db.task_id("1");
    db.define(&definition.replace("old", "new"));
    db.run("select wf_migrate('regions', 1)");

    db.run(&format!("select wf_resolve_problem({}, 'move', target => 'picked')", db.problem_id("1")));

    assert_eq!(db.view("wf_instances", "version, states"), ["2|{picked,newer,busy}"]);
    assert_eq!(db.task_id("1"), task_id);
    assert_eq!(db.logged(), ["in"]);
}

#[test]
fn cancel_stops_an_instance_whose_exit_action_is_what_fails() {
    let db = TestDb::with_workflow(
        &timed("raise: x").replace("    after:", "    exit: {sql: select 1 / 0}\n    after:"),
    );
    run_into_problem(&db);

    db.resolve("1", "cancel");

    assert_eq!(db.view("wf_instances", "completion, open_problems"), ["stopped|0"]);
}

#[test]
fn a_move_must_leave_the_state_whose_work_has_failed() {
    for work in [
        "task: {queue: q}",
        "job: {actions: {sql: select 1 / 0}}",
        "job: {actions: []}, on_done: {guard: 'false', target: z}",
    ] {
        let db = TestDb::with_workflow(&format!(
            "name: w\ntype: parallel\nstates: {{
               r: {{initial: a, states: {{a: {{{work}, initial: inner, states: {{inner: {{}}}}}}, z: {{}}}}}}, other: {{}}}}"
        ));
        db.start("1");
        db.run("select wf_fail_task(id, 'no') from wf_tasks; select wf_run_due()");
        let to = |target: &str| {
            format!("select wf_resolve_problem({}, 'move', target => '{target}')", db.problem_id("1"))
        };

        for target in ["other", "inner"] {
            assert_contains(db.fails("22023", &to(target)).message(), r#"would not leave state "a""#);
        }
        db.run(&to("z"));

        assert_eq!(db.view("wf_instances", "states, open_problems"), ["{z,other}|0"]);
    }
}
