//! Starting, addressing and reading instances.

use crate::charts::{COUNTER, DOOR};
use crate::harness::*;

#[test]
fn starting_is_step_one_and_returns_the_summary() {
    let db = TestDb::with_workflow(DOOR);

    let summary = db.start("42");

    let id = db.number("select id from wf_instances");
    assert_eq!(
        summary,
        json!({"id": id, "workflow": "door", "key": "42", "status": "running", "states": ["closed"], "seq": 1})
    );
}

#[test]
fn a_key_may_be_text_an_integer_or_a_uuid() {
    let db = TestDb::with_workflow(DOOR);
    let uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";

    for (given, stored) in [
        ("'a'", "a"),
        ("'b'::varchar", "b"),
        ("1::smallint", "1"),
        ("-2", "-2"),
        ("9000000000", "9000000000"),
        (&format!("'{uuid}'::uuid"), uuid),
    ] {
        assert_eq!(db.json(&format!("select wf_start('door', {given})"))["key"], stored);
        db.run(&format!("select wf_send_event('door', {given}, 'open')"));
        assert_eq!(db.states(stored), ["opened"]);
    }
}

#[test]
fn a_key_may_be_a_bound_parameter() {
    let db = TestDb::with_workflow(DOOR);

    let row =
        db.client().query_one("select wf_start($1, $2, $3)", &[&"door", &"k", &json!({"a": 1})]).unwrap();

    assert_eq!(row.get::<_, Value>(0)["key"], "k");
}

#[test]
fn a_missing_key_is_the_idempotency_key_or_else_generated() {
    let db = TestDb::with_workflow(DOOR);

    assert_eq!(db.json("select wf_start('door', idempotency_key => 'request-1')")["key"], "request-1");
    assert_ne!(db.json("select wf_start('door')")["key"], db.json("select wf_start('door', null)")["key"]);
}

#[test]
fn a_key_is_unique_among_unfinished_instances() {
    let db = TestDb::with_workflow(DOOR);
    let first = db.start("1");

    assert_contains(db.fails("WF005", "select wf_start('door', '1')").message(), "\"1\"");
    assert_eq!(db.json("select wf_start('door', '1', if_exists => 'return')")["id"], first["id"]);
    assert_eq!(db.count("wf_history"), 1);

    db.define(COUNTER);
    assert_eq!(db.on("counter").start("1")["status"], "running", "keys belong to their workflow");
}

#[test]
fn a_key_addresses_the_newest_instance_and_an_id_the_older_ones() {
    let db = TestDb::with_workflow(DOOR);
    let old = db.start("1")["id"].take();
    db.send("1", "remove");

    let new = db.start("1")["id"].take();

    assert_ne!(old, new);
    assert_eq!(db.get("1")["id"], new);
    assert_eq!(
        db.json(&format!("select wf_get('door', '1', instance_id => {old})"))["states"],
        json!(["gone"])
    );
    assert_eq!(db.count(&format!("wf_history where instance_id = {old}")), 2);

    db.run(&format!("select wf_delete('door', '1', instance_id => {old})"));
    assert_eq!(db.view("wf_instances", "id"), [new.to_string()]);
}

#[test]
fn data_given_at_the_start_overrides_the_initial_values() {
    let db = TestDb::with_workflow(&COUNTER.replace("{n: 0}", "{n: 0, unit: pieces}"));

    db.start_with("1", json!({"n": 5, "extra": [1]}));

    assert_eq!(db.data("1"), json!({"n": 5, "unit": "pieces", "extra": [1]}));
}

#[test]
fn wf_get_has_every_documented_field() {
    let db = TestDb::with_workflow(DOOR);
    db.start("1");

    let instance = db.get("1");

    let fields = "id workflow key status states seq data output completion reason version progress notes \
                  capabilities open_problems row_name params private";
    for field in fields.split(' ') {
        assert!(instance.get(field).is_some(), "no {field} in {instance}");
    }
    assert_eq!(instance["capabilities"], json!(["pause", "stop"]));
    assert_eq!(instance["open_problems"], 0);
    assert!(db.holds("wf_get('door', 'absent') is null"));
}

#[test]
fn a_final_state_completes_the_instance_with_its_output() {
    let db = TestDb::with_workflow(
        "
        name: exam
        initial: sitting
        states:
          sitting:
            on: {pass: passed, fail: failed}
          passed:
            type: final
            output: {grade: wf.data->'grade'}
          failed: {type: final, failure: true}
        ",
    );
    db.start_with("a", json!({"grade": 5}));
    db.start("b");
    db.advance("1 day");

    assert_eq!(db.send("a", "pass")["status"], "completed");
    db.send("b", "fail");

    assert_eq!(
        db.view("wf_instances", "key, status, completion, states, output"),
        [r#"a|completed|finished|{passed}|{"grade": 5}"#, "b|completed|failed|{failed}|"]
    );
    assert_eq!(
        db.view("wf_instances", "created_at::date, updated_at::date, completed_at::date"),
        ["2030-01-01|2030-01-02|2030-01-02"; 2]
    );
}

#[test]
fn active_states_include_ancestors_and_are_in_document_order() {
    let db = TestDb::with_workflow(
        "
        name: nested
        type: parallel
        states:
          z: {initial: y, states: {y: {on: {go: x}}, x: {}}}
          b: {initial: a, states: {a: {}}}
        ",
    );
    db.start("1");

    assert_eq!(db.view("wf_instances", "states, active_states"), ["{y,a}|{z,y,b,a}"]);
    assert_eq!(db.row("select wf_in_state('nested', 1, 'y'), wf_in_state('nested', 1, 'z')"), "t|t");
    assert!(!db.holds("wf_in_state('nested', 1, 'x')"));
    db.fails("WF002", "select wf_in_state('nested', 1, 'unknown')");
}

#[test]
fn history_records_each_step_and_who_took_it() {
    let db = TestDb::with_workflow(DOOR);
    db.start("1");
    db.advance("1 hour");
    db.run("set workflow_engine.actor = 'ada'");

    db.send_with("1", "open", json!({"wide": true}));

    assert_eq!(
        db.history("1", "seq, kind, at::time, to_states"),
        ["1|start|00:00:00|{closed}", "2|event|01:00:00|{opened}"]
    );
    assert_eq!(
        db.history("1", "event, payload, from_states, caller, actor")[1],
        r#"open|{"wide": true}|{closed}|postgres|ada"#
    );
}

#[test]
fn reading_works_in_a_read_only_transaction_and_takes_no_transaction_id() {
    let db = TestDb::with_workflow(DOOR);
    db.start("1");

    db.run("begin read only");

    assert_eq!(db.states("1"), ["closed"]);
    assert!(db.holds("wf_in_state('door', 1, 'closed') and 'open' = any (wf_available_events('door', 1))"));
    assert!(db.holds("pg_current_xact_id_if_assigned() is null"));
    db.fails("25006", "select wf_send_event('door', 1, 'remove')");
}
