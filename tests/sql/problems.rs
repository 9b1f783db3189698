//! Real failures of each kind, and the flows that they start.

use crate::charts::{FAIL_FUNCTION, job, parent, renamed, task, timed};
use crate::concurrency::BLOCKED;
use crate::harness::*;
use crate::loops::{REFUSE_THIRD_CHILD, with_parent};

/// A job that fails until `data.n` is not 0.
pub fn dividing() -> String {
    job("actions: {sql: select 6 / (wf.data->>'n')::int, into: share}")
}

/// Starts the instance "1" and runs it into its problem.
pub fn run_into_problem(db: &Connection) -> i64 {
    db.start("1");
    db.run_due();
    db.problem_id("1")
}

/// Each problem with the open task of its flow.
const ROUTED: &str = "wf_problems as p join wf_tasks as t on (t.workflow, t.key) = (p.flow, p.id::text)";

/// Asserts the only problem's kind, flow and queue.
#[track_caller]
fn assert_lands_in(db: &Connection, expected: &str) {
    db.run_due();
    assert_eq!(db.rows(&format!("select p.kind, p.flow, t.queue from {ROUTED}")), [expected]);
}

/// A flow of one's own, which logs how its problem was resolved and ends only on `retry`.
pub const OWN_FLOW: &str = "\
name: own_flow
initial: waiting
states:
  waiting:
    on:
      wf.resolved.retry: {target: over, actions: note}
      wf.resolved.*: {actions: note}
  over: {type: final}
actions:
  note: {sql: insert into log values (wf.event)}
";

/// `dividing`, with `flow` for all its problems.
pub fn with_flow(flow: &str) -> TestDb {
    let db = TestDb::new();
    db.define(flow);
    db.using(&(dividing() + "problems: {flows: {default: own_flow}}\n"))
}

#[test]
fn a_dropped_function_is_a_missing_reference() {
    let db = TestDb::new();
    db.run("create function price() returns int language sql as 'select 1'");
    let db = db.using(&job("actions: {sql: select price()}"));
    db.start("1");

    db.run("drop function price");

    assert_lands_in(&db, "missing_reference|flow_problems|flow_problems");
}

#[test]
fn a_revoked_right_is_access_denied() {
    let db = TestDb::new();
    let owner = db.owner("owner").on("job");
    owner.define(&job("actions: {sql: insert into log values (1)}"));
    owner.start("1");

    db.run("revoke insert on log from public");

    assert_lands_in(&db, "access_denied|flow_problems|flow_problems");
}

#[test]
fn a_choice_with_no_way_out_is_no_route() {
    let choice = "fired: {type: choice, always: {guard: wf.data ? 'way', target: left}}";
    let db = TestDb::with_workflow(&timed("sql: select 1").replace("fired: {}", choice));

    db.start("1");

    assert_lands_in(&db, "no_route|flow_problems|flow_problems");
}

#[test]
fn bad_data_is_invalid_data() {
    let db = TestDb::with_workflow(&dividing());

    db.start_with("1", json!({"n": "many"}));

    assert_lands_in(&db, "invalid_data|flow_problems|flow_problems");
}

#[test]
fn a_task_that_nobody_does_in_time_is_a_timeout() {
    let db = TestDb::with_workflow(&task("timeout: 1 day"));
    db.start("1");

    db.advance("1 day");

    assert_lands_in(&db, "timeout|flow_problems|flow_problems");
}

#[test]
fn a_child_that_cannot_be_created_is_subprocess_failed() {
    let db = with_parent(&parent("count: 3"));
    db.run(REFUSE_THIRD_CHILD);

    db.start("1");

    assert_lands_in(&db, "subprocess_failed|flow_problems|flow_problems");
}

#[test]
fn a_removed_state_is_state_missing() {
    let db = TestDb::with_workflow(&task(""));
    db.start("1");
    db.define(&task("").replace("working", "toiling"));

    db.run("select wf_migrate('task', 1)");

    assert_lands_in(&db, "state_missing|stage_problems|flow_problems");
}

#[test]
fn any_other_error_is_action_failed() {
    let db = TestDb::new();
    db.run(FAIL_FUNCTION);
    let db = db.using(&job("actions: {sql: select fail('P0001')}"));

    db.start("1");

    assert_lands_in(&db, "action_failed|flow_problems|flow_problems");
}

#[test]
fn a_foreign_server_that_is_down_is_retried_and_then_waits_for_an_operator() {
    let remote = Cluster::new("");
    remote.run_program("psql", &["-Xc", "create table ledger (entry text)"]);
    let db = TestDb::new();
    db.run(&format!(
        "create extension postgres_fdw;
         create server remote foreign data wrapper postgres_fdw
             options (host {}, port '5432', dbname 'postgres');
         create user mapping for current_user server remote;
         create foreign table ledger (entry text) server remote",
        quote(&remote.file(""))
    ));
    let db = db.using(&job("actions: {sql: insert into ledger values (wf.key)}"));
    remote.stop("fast");

    db.start("1");
    db.advance("1 hour");
    db.run("call wf_drain()");
    assert_eq!(db.view("wf_attempts", "kind"), ["resource_unavailable"; 6]);
    assert_lands_in(&db, "resource_unavailable|connection_problem|incomplete_connections");

    remote.start();
    db.resolve("1", "retry");
    assert_eq!(db.states("1"), ["done"]);
    assert_eq!(db.rows("table ledger"), ["1"]);
}

#[test]
fn a_flow_is_keyed_by_its_problem_and_has_its_columns_as_data() {
    let db = TestDb::with_workflow(&(dividing() + "problems: {queue: night_shift, operator: ada}\n"));

    let id = run_into_problem(&db);

    let data = db.on("flow_problems").data(&id.to_string());
    assert_eq!(
        json!(
            ["id", "workflow", "key", "state", "kind", "sqlstate", "queue", "operator"].map(|it| &data[it])
        ),
        json!([id, "job", "1", "working", "invalid_data", "22012", "night_shift", "ada"])
    );
    assert_eq!(db.view("wf_problems", "instance_id"), db.view("wf_instances", "id"));
}

#[test]
fn a_flows_task_says_what_failed() {
    let db = TestDb::with_workflow(&dividing());

    let id = run_into_problem(&db);

    let input = db.json("select input from wf_claim_tasks('flow_problems', 'anyone')");
    assert_eq!(
        json!(["problem_id", "workflow", "key", "state", "kind", "message"].map(|it| &input[it])),
        json!([id, "job", "1", "working", "invalid_data", "division by zero"])
    );
}

#[test]
fn problems_can_be_routed_to_a_queue_and_an_operator() {
    let db = TestDb::with_workflow(&(dividing() + "problems: {queue: night_shift, operator: ada}\n"));

    run_into_problem(&db);

    assert_eq!(db.rows("select workflow, queue, assignee from wf_tasks"), ["flow_problems|night_shift|ada"]);
}

#[test]
fn a_kinds_flow_comes_before_the_default_and_both_hold_for_one_workflow_only() {
    let db = TestDb::new();
    db.run(FAIL_FUNCTION);
    db.define(OWN_FLOW);
    db.define(&renamed(OWN_FLOW, "data_flow"));
    let failing = job("actions: {sql: select fail(wf.key)}");
    db.define(&renamed(&failing, "plain"));
    db.define(&(failing + "problems: {flows: {default: own_flow, invalid_data: data_flow}}\n"));

    db.run("select wf_start('job', '22012'), wf_start('job', 'P0001'), wf_start('plain', '22012')");
    db.run_due();

    assert_eq!(
        db.rows(
            "select p.workflow, p.kind, p.flow
               from wf_problems as p join wf_instances as i on (i.workflow, i.key) = (p.flow, p.id::text)
              order by 1, 2"
        ),
        ["job|action_failed|own_flow", "job|invalid_data|data_flow", "plain|invalid_data|flow_problems"]
    );
}

#[test]
fn the_source_of_each_built_in_flow_can_be_copied() {
    for name in ["flow_problems", "connection_problem", "stage_problems"] {
        let source = TestDb::new().row(&format!("select source from wf_definitions where name = '{name}'"));
        let db = with_flow(&source.replace(&format!("name: {name}"), "name: own_flow"));
        let id = run_into_problem(&db);

        db.complete(db.on("own_flow").task_id(&id.to_string()), json!({"action": "cancel"}));

        db.run_due();
        assert_eq!(db.view("wf_problems", "status, resolution"), ["resolved|cancel"], "{name}");
    }
}

#[test]
fn a_broken_flow_does_not_multiply() {
    let failing_later = renamed(&dividing(), "own_flow") + "problems: {flows: {default: own_flow}}\n";
    let failing_at_its_start = format!("{OWN_FLOW}entry: {{sql: select 1 / 0}}\n");

    for flow in [failing_later, failing_at_its_start] {
        let db = with_flow(&flow);
        db.start("1");

        db.advance_and_run_due("1 year");

        assert_eq!(db.view("wf_problems", "status"), ["open"]);
        assert!(db.count("wf_problems") <= 2 && db.count("wf_instances") <= 2, "{flow}");
        assert_eq!(db.advance_and_run_due("1 year"), 0);
    }
}

#[test]
fn a_problem_opens_and_can_be_resolved_although_its_flow_is_gone() {
    let db = with_flow(OWN_FLOW);
    db.run("select wf_drop('own_flow')");
    run_into_problem(&db);

    db.resolve("1", "skip");

    assert_eq!(db.states("1"), ["done"]);
}

#[test]
fn a_flow_that_is_restarted_before_it_has_started_runs_once() {
    let broken = format!("{OWN_FLOW}entry: {{sql: select 1 / 0}}\n");
    for (flow, running) in [(OWN_FLOW, "own_flow"), (&broken, "flow_problems")] {
        let db = TestDb::new();
        db.owner("operator").define(flow);
        let db = db.using(&(dividing() + "problems: {flows: {default: own_flow}}\n"));
        db.start("1");
        db.run("select wf_run_due(1)");

        db.run("select wf_resolve_problem(1, 'restart_problem_flow') from generate_series(1, 3)");
        db.run_due();

        assert_eq!(db.view("wf_problems", "flow"), [running]);
        assert_eq!(
            db.rows("select workflow from wf_instances where status = 'running' and workflow <> 'job'"),
            [running]
        );
    }
}

#[test]
fn a_flow_that_resolves_its_problem_as_it_starts_does_not_deadlock_with_a_sender() {
    let resolve = "sql: \"select wf_resolve_problem(wf.key::int, 'skip')\"";
    let db = with_flow(&format!("{OWN_FLOW}entry:\n- {}\n- {resolve}", Gate::ACTION));
    db.start("1");
    db.run("select wf_run_due(1)");
    let gate = Gate::shut(&db);
    let runner = db.connect().run_in_background("select wf_run_due()");
    gate.wait_for(1);
    let sender =
        db.connect().run_in_background("select wf_send_event('job', 1, 'leave', unhandled => 'ignore')");
    wait_until("the sender waits too", || db.count(BLOCKED) == 2);

    gate.open();

    for call in [runner, sender] {
        call.join().unwrap();
    }
    assert_eq!(db.view("wf_problems", "resolution"), ["skip"]);
}

#[test]
fn a_flow_that_was_dropped_while_it_ran_is_sent_nothing() {
    let db = with_flow(OWN_FLOW);
    run_into_problem(&db);
    db.run("select wf_drop('own_flow', cascade => true)");

    db.resolve("1", "skip");

    assert_eq!((db.states("1"), db.count("workflow_engine.agenda")), (vec!["done".into()], 0));
}

#[test]
fn a_flow_ends_when_its_problem_goes_away_by_itself() {
    for call in ["wf_send_event('job', 1, 'leave')", "wf_stop('job', 1)", "wf_delete('job', 1)"] {
        let db = TestDb::with_workflow(&dividing());
        run_into_problem(&db);

        db.run(&format!("select {call}"));

        db.run_due();
        assert_eq!((db.count("wf_problems where status = 'open'"), db.count("wf_tasks")), (0, 0), "{call}");
    }
}

#[test]
fn an_owner_reaches_only_their_own_problems_even_inside_a_built_in_flow() {
    let db = TestDb::new();
    let [ada, alan] = ["ada", "alan"].map(|name| db.owner(name).on(name));
    ada.define(&renamed(&dividing(), "ada"));
    alan.define(&renamed(&dividing(), "alan"));
    let (hers, his) = (run_into_problem(&ada), run_into_problem(&alan));
    db.run_due();

    assert_eq!(ada.rows("select workflow from wf_problems"), ["ada"]);
    for view in ["wf_instances", "wf_tasks", "wf_history"] {
        assert_eq!(ada.on("flow_problems").view(view, "distinct key"), [hers.to_string()], "in {view}");
    }
    let his_task = db.on("flow_problems").task_id(&his.to_string());
    for call in [
        format!("wf_resolve_problem({his}, 'cancel')"),
        format!(r#"wf_complete_task({his_task}, '{{"action": "cancel"}}')"#),
        format!("wf_get('flow_problems', {his})"),
        format!("wf_stop('flow_problems', {his})"),
    ] {
        ada.fails("42501", &format!("select {call}"));
    }
    assert_eq!(ada.rows("select key from wf_claim_tasks('flow_problems', 'ada', 9)"), [hers.to_string()]);

    alan.complete(his_task, json!({"action": "cancel"}));
    db.run_due();
    assert_eq!(db.rows("select workflow, status from wf_problems order by 1"), ["ada|open", "alan|resolved"]);
}
