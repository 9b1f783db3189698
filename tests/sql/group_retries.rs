//! Retrying a group's run, backfills, and how long runs are kept.

use crate::groups::{group, member, with_group};
use crate::harness::*;

fn end(db: &TestDb, workflow: &str, event: &str) {
    db.run_due();
    db.run(&format!("select wf_send_event(workflow, key, '{event}') from wf_instances where workflow = '{workflow}' and status = 'running'"));
    db.run_due();
}

#[test]
fn a_retry_runs_only_what_has_not_finished_even_in_a_nested_group() {
    let db = with_group("members: [{workflow: a}, {workflow: b}]");
    db.run(&group("outer", "members: [{group: g}, {workflow: c, needs: g}]"));
    let id = db.number("select wf_run_group('outer', '2020-01-01 00:00+00')");
    let retry = format!("select wf_retry_run({id})");
    db.fails("WF004", &retry);
    end(&db, "a", "finish");
    end(&db, "b", "fail");
    db.user("stranger").fails("42501", &retry);

    db.run(&retry);
    end(&db, "b", "finish");
    end(&db, "c", "finish");

    assert_eq!(db.logged(), ["a/g", "b/g", "b/g", "c/outer"]);
    assert_eq!(db.rows("select status from wf_group_runs"), ["finished", "finished"]);
    assert_eq!(db.count("wf_instances where (data->>'run_at')::timestamptz = '2020-01-01 00:00+00'"), 4);
    db.fails("WF004", &retry);
    db.fails("WF002", "select wf_retry_run(99)");
}

#[test]
fn runs_for_given_times_queue_and_a_stopped_one_can_be_retried() {
    let db = with_group("members: [{workflow: a}]");
    db.run("select wf_run_group('g', make_date(2020, 1, day)) from unnest('{1,3,2}'::int[]) day");
    db.fails("WF004", "select wf_run_group('g')");
    db.fails("22023", "select wf_run_group('g', 'infinity')");
    end(&db, "a", "finish");
    db.run("select wf_stop_group('g'); select wf_run_due()");

    db.run("select wf_retry_run(id) from wf_group_runs where status = 'stopped' order by run_at");
    (0..2).for_each(|_| end(&db, "a", "finish"));

    assert_eq!(
        db.rows(
            "select left(data->>'run_at', 10) from wf_instances where completion = 'finished' order by id"
        ),
        ["2020-01-01", "2020-01-02", "2020-01-03"]
    );
}

#[test]
fn ended_runs_go_after_their_retention_but_for_the_newest() {
    let db = with_group("members: [{workflow: a}], retention: 10 days");
    let runs = || db.rows("select id from wf_group_runs order by id").join(" ");
    for _ in 0..3 {
        db.run("select wf_run_group('g')");
        end(&db, "a", "finish");
        db.advance_and_run_due("3 days");
    }
    assert_eq!(runs(), "1 2 3");

    db.advance_and_run_due("1 day");
    assert_eq!(runs(), "2 3");
    db.advance_and_run_due("100 days");
    assert_eq!((runs(), db.count("workflow_engine.member"), db.count("wf_agenda")), ("3".to_owned(), 1, 0));
    db.run("select wf_run_group('g'); select wf_run_due()");
    assert_eq!(runs(), "4");
    for wrong in ["soon", "-1 day", "2 business days"] {
        db.fails("WF001", &group("g", &format!("members: [{{workflow: a}}], retention: {wrong}")));
    }
}

#[test]
fn a_retry_on_the_heels_of_a_stop_runs_the_member_once_more() {
    for has_started in [false, true] {
        let db = with_group("members: [{workflow: a}]");
        db.run("select wf_run_group('g')");
        has_started.then(|| db.run_due());

        db.run("select wf_stop_group('g'); select wf_retry_run(1)");
        end(&db, "a", "finish");

        assert_eq!(
            (db.logged().len(), db.row("select status, total from wf_group_runs")),
            (1 + usize::from(has_started), "finished|1".to_owned())
        );
        assert_eq!(
            db.count("wf_instances where completion is null") + db.count("workflow_engine.watcher"),
            0
        );
    }
}

#[test]
fn a_nested_run_that_has_been_retried_by_itself_does_not_run_again() {
    let db = with_group("members: [{workflow: a}]");
    db.run(&group("outer", "members: [{group: g}]"));
    db.run("select wf_run_group('outer')");
    end(&db, "a", "fail");
    db.run("select wf_retry_run(2)");
    end(&db, "a", "finish");

    db.run("select wf_retry_run(1); select wf_run_due()");

    assert_eq!(
        (db.logged().len(), db.rows("select status from wf_group_runs").join(" ")),
        (2, "finished finished".to_owned())
    );
}

#[test]
fn a_retry_retries_the_problem_for_which_a_member_has_failed() {
    let db = with_group("members: [{workflow: a}, {workflow: b, needs: a}]");
    db.run("select wf_run_group('g')");
    end(&db, "a", "break");
    db.define(&member("a").replace("1 / 0", "1"));
    db.run("select wf_migrate('a', 'g'), wf_grant('g', 'public', '{operate}', 'group')");
    db.user("stranger").fails("42501", "select wf_retry_run(1)");

    db.run("select wf_retry_run(1)");
    end(&db, "b", "finish");

    assert_eq!(
        (db.logged().join(" "), db.row("select status from wf_group_runs")),
        ("a/g b/g".to_owned(), "finished".to_owned())
    );
}

#[test]
fn a_nested_run_is_kept_for_as_long_as_a_retry_would_go_on_with_it() {
    for (next, left) in [("retry", &["3", "4"][..]), ("wait", &["3", "4"]), ("drop", &["4"])] {
        let db = with_group("members: [{workflow: a}, {workflow: b}], retention: 1 day");
        db.run(&group("outer", "members: [{group: g}], retention: 10 days"));
        for event in ["fail", "finish"] {
            db.run("select wf_run_group('outer')");
            end(&db, "a", "finish");
            end(&db, "b", event);
        }
        db.advance_and_run_due("5 days");

        if next == "drop" {
            db.run("select wf_drop_group('outer')");
        } else if next == "retry" {
            db.run("select wf_retry_run(1)");
            end(&db, "b", "finish");
            assert_eq!(db.logged(), ["a/g", "b/g", "a/g", "b/g", "b/g"]);
        }

        (0..2).for_each(|_| _ = db.advance_and_run_due("20 days"));
        assert_eq!(db.rows("select id from wf_group_runs order by id"), left);
    }
}

#[test]
fn a_member_that_could_not_be_migrated_does_not_keep_the_others_from_being_retried() {
    let db = with_group("members: [{workflow: a}, {workflow: b}]");
    db.run("select wf_run_group('g')");
    end(&db, "b", "fail");
    db.define(&member("a").replace("working", "busy"));
    db.run("select wf_migrate('a', 'g'); select wf_run_due()");

    db.run("select wf_retry_run(1)");
    end(&db, "b", "finish");

    assert_eq!(
        db.rows("select workflow, status from wf_group_members order by 1"),
        ["a|failed", "b|finished"]
    );
}

/// The workflow `a` has three rows, whose jobs have all failed, and would now succeed.
fn with_failed_jobs(groups: &[(&str, &str)]) -> TestDb {
    let db = TestDb::with_workflow(
        "name: a\ninitial: working
states: {working: {job: {actions: {sql: insert into log values (wf.key)}}, on_done: waiting}, waiting: {on: {finish: z}}, z: {type: final}}",
    );
    db.run("select wf_set_row('a', n::text, '{}') from generate_series(1, 3) n");
    groups.iter().for_each(|(name, keys)| db.run(&group(name, keys)));
    db.run(
        "alter table log add constraint shut check (false); select wf_run_group('g'); select wf_run_due()",
    );
    db.run("alter table log drop constraint shut");
    db
}

const ONE_AT_A_TIME: &str = "members: a, concurrency: 1";

#[test]
fn a_retry_does_each_members_failed_work_once_and_in_its_turn() {
    for groups in [&[("g", ONE_AT_A_TIME)][..], &[("inner", ONE_AT_A_TIME), ("g", "members: {group: inner}")]]
    {
        let db = with_failed_jobs(groups);

        db.run("set workflow_engine.actor = ada; select wf_retry_run(1); reset workflow_engine.actor");
        for done in 1..=3 {
            db.run_due();
            assert_eq!(db.count("log"), done, "{groups:?}");
            db.run(&format!("select wf_send_event('a', {done}, 'finish')"));
        }
        db.run_due();

        assert_eq!(
            (db.logged().join(" "), db.count("wf_instances where workflow = 'a'")),
            ("1 2 3".to_owned(), 3)
        );
        assert_eq!(db.rows("select distinct status from wf_group_runs"), ["finished"]);
        assert_eq!(db.rows("select distinct resolution, resolved_by_actor from wf_problems"), ["retry|ada"]);
    }
}

#[test]
fn a_member_that_finishes_by_itself_around_a_retry_of_its_run_is_not_started_again() {
    let resolve = "select wf_resolve_problem(id, 'retry') from wf_problems where status = 'open'";
    let finish =
        "select wf_move('a', key, '{z}') from wf_instances where workflow = 'a' and status = 'running'";
    let (retry, run) = ("select wf_retry_run(1)", "select wf_run_due()");
    let (shut, open) =
        ("alter table log add constraint shut check (false)", "alter table log drop constraint shut");
    for calls in [
        &[finish, retry][..],
        &[retry, finish],
        &[retry, run, finish],
        &[shut, retry, run, open, resolve, run, finish],
    ] {
        let db = with_failed_jobs(&[("g", ONE_AT_A_TIME)]);

        calls.iter().for_each(|call| db.run(call));
        db.run_due();

        assert_eq!(
            (
                db.row("select status, finished from wf_group_runs"),
                db.count("wf_instances where workflow = 'a'")
            ),
            ("finished|3".to_owned(), 3),
            "{calls:?}"
        );
    }
}

#[test]
fn an_instance_whose_run_is_gone_does_not_count_for_another_time() {
    let db = with_group("members: a");
    db.run("select wf_run_group('g', '2020-01-01'); select wf_run_due(); select wf_drop_group('g')");
    db.run(&group("g", "members: a"));

    db.run("select wf_run_group('g', '2020-01-02')");
    (0..2).for_each(|_| end(&db, "a", "finish"));

    assert_eq!(
        db.rows("select left(data->>'run_at', 10) from wf_instances order by id"),
        ["2020-01-01", "2020-01-02"]
    );
    assert_eq!(db.row("select status from wf_group_runs"), "finished");
}

#[test]
fn retention_deletes_the_attempts_of_a_start_that_has_failed() {
    let db = with_group("members: a");
    db.define("{name: a, retention: 1 day, initial: s, states: {s: {entry: {sql: select 1 / 0}}}}");
    for _ in 0..2 {
        db.run("select wf_run_group('g'); select wf_run_due()");
        db.advance("10 hours");
    }

    for left in [1, 0] {
        db.advance_and_run_due("10 hours");
        assert_eq!(db.count("wf_attempts"), left);
    }
}

#[test]
fn a_problem_that_a_run_shares_with_its_nested_group_is_retried_once() {
    let db = with_failed_jobs(&[("inner", "members: a"), ("g", "members: [a, {group: inner}]")]);

    db.run("select wf_retry_run(1)");
    end(&db, "a", "finish");

    assert_eq!(
        (db.count("log"), db.rows("select distinct status from wf_group_runs").join(" ")),
        (3, "finished".to_owned())
    );
}

#[test]
fn a_member_that_finishes_as_its_run_is_stopped_is_not_run_again() {
    for between in ["", "select wf_run_due()"] {
        let db = with_group("members: [a, {workflow: b, needs: a}]");
        db.run("select wf_run_group('g'); select wf_run_due()");
        db.run(&format!("select wf_send_event('a', 'g', 'finish'); select wf_stop_group('g'); {between}"));

        db.run("select wf_retry_run(1)");
        end(&db, "b", "finish");

        assert_eq!(
            (db.logged().join(" "), db.row("select status from wf_group_runs")),
            ("a/g b/g".to_owned(), "finished".to_owned())
        );
    }
}
