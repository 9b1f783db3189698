//! The engine's own entries can fail too, by a cancel or by crashes. No child may be lost to that.

use crate::charts::{CHILD, parent};
use crate::harness::*;

/// A parent whose last child is beyond the first batch of a cascade.
fn with_many_children() -> TestDb {
    let db = TestDb::new();
    db.define(CHILD);
    let db = db.using(&parent("count: 101\ntransaction: single"));
    db.start("1");
    db
}

/// Makes `call`, and lets the first entry of this kind that it leaves open a problem.
fn fail_errand(db: &TestDb, call: &str, kind: &str) {
    db.run(&format!("select {call}"));
    let crash = format!("update workflow_engine.agenda set crashes = 3 where kind = '{kind}' returning id");
    while db.rows(&crash).is_empty() {
        assert_eq!(db.row("select wf_run_due(1)"), "1", "no {kind} is left");
    }
    db.run_due();
    assert_ne!(db.count("wf_problems where status = 'open'"), 0);
}

#[track_caller]
fn assert_nothing_is_left(db: &TestDb) {
    db.run_due();
    let left = ["wf_instances where workflow = 'child'", "workflow_engine.item", "wf_agenda", "wf_tasks"];
    assert_eq!(left.map(|rows| db.count(rows)), [0; 4]);
}

#[test]
fn a_failed_deletion_can_only_be_retried() {
    for kind in ["cascade", "delete"] {
        let db = with_many_children();
        fail_errand(&db, "wf_delete('parent', 1)", kind);

        for action in ["skip", "cancel", "restart"] {
            db.fails("WF004", &format!("select wf_resolve_problem(1, '{action}')"));
        }
        db.run("select wf_resolve_problem(id, 'retry') from wf_problems");

        assert_nothing_is_left(&db);
    }
}

#[test]
fn a_failed_cascade_goes_on_when_a_deletion_takes_its_problem_away() {
    for call in ["wf_delete('parent', 1)", "wf_stop('parent', 1)"] {
        let db = with_many_children();
        fail_errand(&db, call, "cascade");

        db.run("select wf_delete('parent', instance_id => id) from wf_instances where workflow = 'parent'");
        db.run("select wf_register('parent', 1); select wf_delete('parent', 1)");

        assert_nothing_is_left(&db);
    }
}

#[test]
fn a_drop_finishes_a_deletion_that_has_failed() {
    let db = with_many_children();
    fail_errand(&db, "wf_delete('parent', 1)", "cascade");

    db.run("select wf_drop('parent')");

    assert_nothing_is_left(&db);
}

#[test]
fn a_retry_cannot_replace_what_the_engine_has_stored_in_an_entry() {
    let db = with_many_children();
    fail_errand(&db, "wf_delete('parent', 1)", "cascade");

    db.run(r#"select wf_resolve_problem(id, 'retry', '{"request": "pause"}') from wf_problems"#);

    assert_nothing_is_left(&db);
}
