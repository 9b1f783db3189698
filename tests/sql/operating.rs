//! What operators and tools ask: what is running, who may do what, counts, lists and charts.

use crate::charts::with_task;
use crate::groups::member;
use crate::harness::*;

#[test]
fn work_in_hand_is_shown_with_the_process_that_it_waits_for() {
    let db = TestDb::with_workflow(
        "name: w\ninitial: a\nstates: {a: {job: {actions: {sql: insert into log values (1)}}, on_done: b}, b: {type: final}}",
    );
    db.start("1");
    let (blocker, runner, stranger) = (db.connect(), db.connect(), db.user("stranger"));
    let pids = [&runner, &blocker].map(|it| it.number("select pg_backend_pid()"));
    blocker.run("begin; lock table log");

    let drain = runner.run_in_background("call wf_drain()");
    db.wait_for_a_lock_wait();

    assert_eq!(
        db.rows("select workflow, key, state, kind, pid, blocked_by, clock_timestamp() - started_at between '0' and '1 hour' from wf_running"),
        [format!("w|1|a|job|{}|{{{}}}|t", pids[0], pids[1])]
    );
    assert_eq!(
        (db.row("select status from wf_agenda"), stranger.count("wf_running")),
        ("running".to_owned(), 0)
    );
    blocker.run("commit");
    drain.join().unwrap();
    assert_eq!(db.count("wf_running"), 0);
}

#[test]
fn an_owner_sees_all_grants_and_others_their_own() {
    let db = TestDb::new();
    let (owner, clerk, other) = (db.owner("owner"), db.user("clerk"), db.user("other"));
    let [owner_name, clerk_name] = [&owner, &clerk].map(|it| it.row("select current_user"));
    owner.define(&member("a"));
    owner.run(&format!("select wf_grant('a', '{clerk_name}', '{{operate, read}}'), wf_grant('a', 'public', '{{send}}'), wf_define_limit('l')"));
    let grants =
        |it: &Connection| it.rows("select kind, name, grantee, privileges from wf_grants order by 1, 3");
    let all = "{read,start,send,work,operate}";

    let expected = [
        format!("limit|l|{owner_name}|{all}"),
        format!("workflow|a|{clerk_name}|{{read,operate}}"),
        format!("workflow|a|{owner_name}|{all}"),
        "workflow|a|public|{send}".to_owned(),
    ];
    assert_eq!(grants(&owner), expected);
    assert_eq!(grants(&clerk), [expected[1].clone(), expected[3].clone()]);
    assert_eq!(grants(&other), expected[3..]);
}

#[test]
fn a_problem_lists_its_actions_and_then_who_resolved_it() {
    let db = TestDb::with_workflow(&member("a"));
    db.start("1");
    db.send("1", "break");
    db.run_due();
    let seen = || db.row("select actions, resolved_by, resolved_by_actor from wf_problems");
    assert_eq!(seen(), "{retry,skip,restart,restart_problem_flow,move,cancel}||");

    db.run(r#"set workflow_engine.actor = 'eve'; select wf_complete_task(id, '{"action": "skip"}') from wf_tasks"#);

    assert_eq!(seen(), "{}|postgres|eve");
}

#[test]
fn unfinished_instances_are_counted_for_each_active_leaf() {
    let db = TestDb::with_workflow(
        "name: w\ntype: parallel\nentry: {alias: \"'x' || wf.key\"}\nstates: {p: {initial: a, states: {a: {on: {go: b}}, b: {}}}, q: {}}",
    );
    db.run("select wf_start('w', n) from generate_series(1, 5) n; select wf_register('w', 6)");
    db.run("select wf_send_event('w', 1, 'go'), wf_pause('w', 2), wf_stop('w', 3)");

    assert_eq!(
        db.rows("select version, state, status, instances from wf_state_counts order by 2, 3"),
        ["1|a|paused|1", "1|a|running|2", "1|b|running|1", "1|q|paused|1", "1|q|running|3"]
    );
    assert_eq!(db.user("stranger").count("wf_state_counts"), 0);
}

#[test]
fn ids_are_listed_newest_first_by_how_their_instances_ended() {
    let db = TestDb::with_workflow(&member("a"));
    db.run("select wf_start('a', n) from generate_series(1, 6) n");
    db.run("select wf_send_event('a', 2, 'finish'), wf_send_event('a', 3, 'fail'), wf_stop('a', 5), wf_send_event('a', 7, 'x', unhandled => 'hold')");
    let ids = |arguments: &str| db.rows(&format!("select id from wf_instance_ids('a'{arguments})")).join(" ");

    assert_eq!(
        [
            ids(""),
            ids(", 'unfinished'"),
            ids(", 'failed'"),
            ids(", before => 6, max_rows => 3"),
            ids(", max_rows => 0")
        ],
        ["6 5 4 3 2 1", "6 4 1", "3", "5 4 3", ""]
    );
    db.fails("22023", "select wf_instance_ids('a', 'running')");
    db.fails("WF008", "select wf_instance_ids('a', max_rows => 100001)");
    db.user("stranger").fails("42501", "select wf_instance_ids('a')");
}

#[test]
fn a_chart_has_each_state_and_transition_with_its_place() {
    let source = "name: w\ninitial: a\nstates:\n  a:\n    task: {queue: q}\n    on: {é: a, go: {guard: 1 = 1, target: b}}\n  b: {type: final, failure: true}\n";
    let db = TestDb::with_workflow(source);

    let chart = db.json("select wf_chart('w')");

    let parts = |list: &str, fields: &[&str]| -> Value {
        chart[list]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| fields.iter().map(|&field| it[field].clone()).collect::<Value>())
            .collect()
    };
    assert_eq!(
        parts("states", &["name", "type", "work", "failure", "line", "column"]),
        json!([["a", "atomic", "task", false, 4, 3], ["b", "final", null, true, 7, 3]])
    );
    assert_eq!(
        parts("transitions", &["source", "targets", "label", "line", "column"]),
        json!([["a", ["a"], "é", 6, 10], ["a", ["b"], "go [1 = 1]", 6, 20]])
    );
    let stranger = db.user("stranger");
    assert!(db.holds(&format!(
        "wf_chart('w') - 'version' = wf_chart(definition => {}) - 'version'",
        quote(source)
    )));
    stranger.fails("42501", "select wf_chart('w')");
    stranger.fails("WF001", "select wf_chart(definition => 'name: w')");
    db.fails("22023", "select wf_chart()");
    db.fails("WF002", "select wf_chart('w', 2)");
}

#[test]
fn a_finding_has_its_column() {
    let db = TestDb::new();
    let place = |source: &str| {
        db.rows(&format!(
            "select line, column_no from wf_validate({}) where severity = 'error'",
            quote(source)
        ))
    };

    assert_eq!(place("name: w\ninitial: a\nstates:\n  a: {on: {go: nowhere}}"), ["4|16"]);
    assert_eq!(place("name: w\r\ninitial: a\r\nstates:\r\n  a: {tpye: final}"), ["4|7"]);
    assert_eq!(place(&with_task("")), [""; 0]);
}
