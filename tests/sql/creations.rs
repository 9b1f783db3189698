//! Creating a child, a member or a registered instance loses nothing that was asked for.

use crate::charts::{CHILD, FAIL_FUNCTION, parent};
use crate::groups::{group, runs};
use crate::harness::*;

/// Real workers, and a `child` whose start waits at the gate.
fn with_gated_child(top: &str) -> (TestDb, Gate) {
    let db = TestDb::with_workers("");
    db.define(&format!(
        "name: child\n{top}\ninitial: end\nentry: {{{}}}\nstates: {{end: {{type: final}}}}",
        Gate::ACTION
    ));
    let gate = Gate::shut(&db);
    (db, gate)
}

fn cancel_the_worker(db: &TestDb, gate: Gate) {
    gate.wait_for(1);
    db.run("select pg_cancel_backend(pid) from pg_stat_activity where wait_event = 'advisory'");
    db.wait_for("exists (select from wf_attempts where sqlstate = '57014')");
    gate.open();
}

const RETRY: &str = "retry: {retries: 1, delay: 0s}";

#[test]
fn a_cancel_while_a_child_is_created_is_an_attempt() {
    for (policy, action, finished) in [(RETRY, None, 1), ("", Some("retry"), 1), ("", Some("skip"), 0)] {
        let (db, gate) = with_gated_child("");
        let db = db.using(&(parent("on_item_error: continue") + policy));
        db.start("1");

        cancel_the_worker(&db, gate);
        if let Some(action) = action {
            assert_eq!(db.states("1"), ["working"]);
            db.run(&format!("select wf_resolve_problem({}, '{action}')", db.problem_id("1")));
        }

        db.wait_for_state("1", "done");
        assert_eq!(db.data("1")["result"]["finished"], finished);
    }
}

#[test]
fn a_cancel_while_a_member_is_started_is_an_attempt() {
    for policy in [RETRY, ""] {
        let (db, gate) = with_gated_child(policy);
        db.run(&group("g", "members: child"));
        db.run("select wf_run_group('g')");

        cancel_the_worker(&db, gate);
        assert_eq!(
            db.rows("select wf_resolve_problem(id, 'retry') from wf_problems").len(),
            usize::from(policy.is_empty())
        );

        wait_until("the run has finished", || runs(&db) == ["finished"]);
    }
}

#[test]
fn another_owners_child_is_retried_by_its_parents_policy() {
    let db = TestDb::new();
    db.run(FAIL_FUNCTION);
    let other = db.owner("other");
    other.define(&CHILD.replace(
        "insert into log values (wf.key)",
        "select fail('P0001') where wf.now < '2030-01-01 00:01'",
    ));
    let db = db.using(&(parent("") + "retry: {retries: 1, delay: 1 minute}"));
    db.start("1");

    db.advance_and_run_due("1 minute");

    assert_eq!(db.view("wf_loop_checklist", "status"), ["created"]);
}

#[test]
fn a_default_key_that_an_earlier_parents_child_still_has_is_made_unique() {
    let definition = parent("wait_for: created").replace("done: {}", "done: {type: final}");
    let db = TestDb::with_workflow(CHILD).using(&definition);
    let run = || {
        let id = db.start("1")["id"].take();
        db.run_due();
        assert_eq!(db.status("1"), "completed");
        id
    };

    let second = [run(), run()][1].clone();
    db.on("child").send("parent/1/items/1", "finish");
    run();

    assert_eq!(db.logged(), ["parent/1/items/1", &format!("parent/1/items/1/{second}"), "parent/1/items/1"]);
}

#[test]
fn starting_a_registered_instance_applies_a_row_and_refuses_another_version() {
    let definition =
        "name: w\nparams: {p: {value: 0}}\ninitial: a\nentry: {merge: wf.params}\nstates: {a: {}}";
    let db = TestDb::with_workflow(definition);
    db.run(r#"select wf_set_row('w', 'r', '{"p": 1}'); select wf_register('w', 1)"#);
    db.define(&format!("{definition}\ndescription: second"));

    assert_contains(db.fails("WF004", "select wf_start('w', 1, version => 2)").hint().unwrap(), "wf_migrate");
    db.fails("WF002", "select wf_start('w', 1, row_name => 'nothing')");
    db.run("select wf_start('w', 1, version => 1, row_name => 'r')");

    assert_eq!(db.view("wf_instances", "row_name, version, data"), [r#"r|1|{"p": 1}"#]);
}
