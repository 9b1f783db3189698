//! Dropping a workflow or a group that others are using.

use crate::charts::{CHILD, acting, parent, timed};
use crate::groups::{group, runs, with_group};
use crate::harness::*;
use crate::loops::{checklist, fanned_out, with_parent};

#[test]
fn dropping_a_childs_workflow_fails_its_parents_join() {
    let db = fanned_out("count: 2");

    db.run("select wf_drop('child', true); select wf_run_due()");

    assert_eq!(checklist(&db), "failed failed");
    assert_eq!(db.view("wf_problems", "kind, message ~ 'dropped'"), ["subprocess_failed|t"]);
}

#[test]
fn dropping_a_parents_workflow_deletes_its_children_even_in_the_middle_of_a_deletion() {
    for before in ["", "select wf_delete('parent', 1)"] {
        let db = with_parent(&parent("count: 350\ntransaction: single"));
        db.start("1");
        db.run(before);

        db.run("select wf_drop('parent', true); select wf_run_due()");

        assert_eq!((db.count("wf_instances"), db.count("workflow_engine.item")), (0, 0));
    }
}

#[test]
fn dropping_a_member_ends_the_run_whether_or_not_it_has_started() {
    for (members, drop) in [("a", "wf_drop('a', true)"), ("{group: inner}", "wf_drop_group('inner')")] {
        for entries in [0, 10] {
            let db = with_group("members: a");
            db.run(&group("inner", "members: b"));
            db.run(&group("g", &format!("members: {members}")));
            db.run(&format!("select wf_run_group('g'); select wf_run_due({entries})"));

            db.run(&format!("select {drop}; select wf_run_due()"));

            assert_eq!(runs(&db), ["failed"], "{members} after {entries} entries");
        }
    }
}

#[test]
fn a_problem_whose_flow_was_dropped_restarts_with_the_built_in_one() {
    let db = TestDb::with_workflow("name: own\ninitial: s\nstates: {s: {}}");
    let db = db.using(&format!("{}problems: {{flows: {{default: own}}}}", timed("sql: select 1 / 0")));
    db.run("select wf_start('timed', 1), wf_run_due(); select wf_drop('own', true)");

    db.resolve("1", "restart_problem_flow");

    assert_eq!(db.row("select workflow, queue from wf_tasks"), "flow_problems|flow_problems");
}

#[test]
fn a_workflow_cannot_drop_itself_from_its_own_step() {
    let db = TestDb::with_workflow(&acting("sql: select wf_drop('acting', true)"));
    db.start("1");

    db.fails("WF004", "select wf_send_event('acting', 1, 'go')");
}

#[test]
fn dropping_works_in_a_database_whose_tables_are_all_published() {
    let db = TestDb::with_workflow(CHILD);
    db.run("set client_min_messages = error; create publication everything for all tables");
    db.start("1");

    db.run("select wf_drop('child', cascade => true)");

    assert_eq!(db.count("wf_instances"), 0);
}
