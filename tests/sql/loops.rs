//! Loops: how children are created, and when a join ends.

use std::thread;

use crate::charts::{CHILD, parent, renamed, task};
use crate::harness::*;

/// With `CHILD` defined too, and nothing started.
pub fn with_parent(definition: &str) -> TestDb {
    let db = TestDb::new();
    db.define(CHILD);
    db.using(definition)
}

/// The parent "1", after all that is due has run.
pub fn fanned_out(keys: &str) -> TestDb {
    let db = with_parent(&parent(keys));
    db.start("1");
    db.run_due();
    db
}

pub fn child_key(item_no: u32) -> String {
    format!("parent/1/items/{item_no}")
}

/// Sends an event to some children of the parent "1", and lets it hear of that.
#[track_caller]
pub fn tell_children(db: &TestDb, event: &str, items: &[u32]) {
    for &item_no in items {
        db.on("child").send(&child_key(item_no), event);
    }
    db.run_due();
}

/// The items' statuses in order, with spaces between.
pub fn checklist(db: &Connection) -> String {
    db.row("select string_agg(status, ' ' order by item_no) from wf_loop_checklist")
}

/// Makes the entry action of each loop's third child fail.
pub const REFUSE_THIRD_CHILD: &str = "alter table log add constraint refusal check (line not like '%/3')";

#[test]
fn each_row_of_a_query_becomes_a_child_with_the_row_as_its_data() {
    let db = fanned_out("for_each: select * from (values ('tea', 2), ('jam', 1)) as line (sku, quantity)");

    assert_eq!(
        db.view("wf_loop_checklist", "item_no, key, loop_name, round, code, item, status"),
        [
            r#"1|1|items|1|parent/1/items/1|{"sku": "tea", "quantity": 2}|created"#,
            r#"2|1|items|1|parent/1/items/2|{"sku": "jam", "quantity": 1}|created"#
        ]
    );
    assert_eq!(
        db.on("child").view("wf_instances", "id, key, data, parent_id, parent_id"),
        db.view("wf_loop_checklist", "child_id, code, item, parent_id, instance_id")
    );
    assert_eq!(db.get("1")["id"], db.number("select distinct parent_id from wf_loop_checklist"));
}

#[test]
fn code_and_input_are_computed_for_each_item() {
    let db = fanned_out(
        "for_each: select chr(96 + n) as letter from generate_series(1, 2) as n
code: wf.key || (wf.item->>'letter')
input: {position: wf.item_no}",
    );

    assert_eq!(
        db.on("child").view("wf_instances", "key, data"),
        [r#"1a|{"position": 1}"#, r#"1b|{"position": 2}"#]
    );
}

#[test]
fn count_adds_so_many_empty_items() {
    let db = with_parent(&parent("count: (wf.data->>'n')::int"));

    db.start_with("1", json!({"n": 3}));

    assert_eq!(db.view("wf_loop_checklist", "item_no, item"), ["1|{}", "2|{}", "3|{}"]);
}

#[test]
fn by_default_a_subprocess_has_one_child_in_a_loop_named_after_its_state() {
    let db = with_parent(&parent("").replace("loop: items", ""));

    db.start("1");

    assert_eq!(db.view("wf_loop_checklist", "loop_name, item_no"), ["working|1"]);
}

#[test]
fn the_join_ends_with_its_last_child_and_its_result_is_the_counts() {
    let db = fanned_out("count: 2\ninput: {n: wf.item_no}");

    tell_children(&db, "finish", &[2]);
    assert_eq!(db.states("1"), ["working"]);
    tell_children(&db, "finish", &[1]);

    assert_eq!(
        db.data("1")["result"],
        json!({"total": 2, "started": 2, "waiting": 0, "created": 0, "finished": 2, "failed": 0, "cancelled": 0})
    );
    assert_eq!(db.view("wf_loop_checklist", "item_no, output"), [r#"1|{"n": 1}"#, r#"2|{"n": 2}"#]);
}

#[test]
fn an_empty_loop_is_done_at_once() {
    for items in ["count: 0", "for_each: select 1 where false"] {
        let db = with_parent(&parent(items));

        assert_eq!(db.start("1")["states"], json!(["done"]), "{items}");
        assert_eq!(db.data("1")["result"]["total"], 0);
    }
}

#[test]
fn the_caller_returns_at_once_and_can_watch_children_being_created_in_order() {
    let db = with_parent(&parent("count: 3"));

    db.start("1");
    assert_eq!(checklist(&db), "waiting waiting waiting");
    db.run("call wf_drain(1)");
    assert_eq!(checklist(&db), "created waiting waiting");
    db.run("call wf_drain()");

    assert_eq!(checklist(&db), "created created created");
    assert_eq!(db.logged(), [1, 2, 3].map(child_key));
}

#[test]
fn with_a_transaction_each_a_third_child_that_fails_leaves_the_first_two() {
    let db = with_parent(&parent("count: 5"));
    db.run(REFUSE_THIRD_CHILD);
    db.run("alter table log add xact xid8 default pg_current_xact_id()");
    db.start("1");

    db.run("call wf_drain()");

    assert_eq!(db.on("child").view("wf_instances", "key"), [1, 2].map(child_key));
    assert_eq!(db.number("select count(distinct xact) from log"), 2);
    assert!(checklist(&db).starts_with("created created failed "), "{}", checklist(&db));
    assert_contains(&db.row("select error from wf_loop_checklist where item_no = 3"), "refusal");
    assert_eq!(db.view("wf_problems", "state, kind"), ["working|subprocess_failed"]);
}

#[test]
fn a_single_transaction_creates_every_child_before_the_call_returns() {
    let db = with_parent(&parent("count: 3\ntransaction: single"));

    db.start("1");

    assert_eq!(db.logged(), [1, 2, 3].map(child_key));
    assert_eq!(checklist(&db), "created created created");
}

#[test]
fn in_a_single_transaction_a_third_child_that_fails_leaves_nothing() {
    let db = with_parent(&parent("count: 5\ntransaction: single"));
    db.run(REFUSE_THIRD_CHILD);

    db.fails("23514", "select wf_start('parent', 1)");

    for rows in ["wf_instances", "wf_loop_checklist", "wf_agenda", "log"] {
        assert_eq!(db.count(rows), 0, "in {rows}");
    }
}

#[test]
fn children_that_end_as_they_start_are_counted() {
    let db = TestDb::new();
    db.define("{name: child, initial: over, states: {over: {type: final}}}");

    for transaction in ["each", "single"] {
        db.define(&parent(&format!("count: 3\ntransaction: {transaction}")));
        db.on("parent").start(transaction);
        db.run_due();
        assert_eq!(db.on("parent").data(transaction)["result"]["finished"], 3, "{transaction}");
    }
}

#[test]
fn a_key_that_is_taken_fails_the_item() {
    let db = fanned_out("count: 2\ncode: {literal: same}");

    assert_eq!(checklist(&db), "created failed");
}

#[test]
fn a_child_that_ends_unsuccessfully_stops_creation_and_fails_the_join() {
    let on_error = "on_error: {target: left, actions: {set: {kind: wf.payload->>'kind'}}}\n";
    let db = with_parent(&(parent("count: 4\nconcurrency: 2") + on_error));
    db.start("1");
    db.run_due();

    tell_children(&db, "fail", &[1]);

    assert_eq!(db.data("1")["kind"], "subprocess_failed");
    assert_eq!(db.logged(), [1, 2].map(child_key));
}

#[test]
fn continue_goes_past_children_that_fail_or_cannot_be_created() {
    let db = with_parent(&parent("count: 4\non_item_error: continue"));
    db.run(REFUSE_THIRD_CHILD);
    db.start("1");
    db.run_due();

    tell_children(&db, "fail", &[1]);
    tell_children(&db, "finish", &[2, 4]);

    assert_eq!(checklist(&db), "failed finished failed finished");
    assert_eq!(db.view("wf_instances", "states, data->'result'->'failed', open_problems"), ["{done}|2|0"]);
}

#[test]
fn concurrency_caps_the_unfinished_children() {
    let db = fanned_out("count: 4\nconcurrency: 2");
    assert_eq!(checklist(&db), "created created waiting waiting");

    tell_children(&db, "finish", &[2]);

    assert_eq!(checklist(&db), "created finished created waiting");
}

#[test]
fn a_join_that_waits_for_creation_leaves_its_children_running() {
    let db = fanned_out("count: 2\nwait_for: created");

    assert_eq!(db.states("1"), ["done"]);
    assert_eq!(db.on("child").view("wf_instances", "status"), ["running"; 2]);
}

const QUORUM: &str = "count: 3\non_item_error: continue\nuntil: (wf.loop->>'finished')::int >= 2";

#[test]
fn a_quorum_ends_the_join_and_cancels_the_rest() {
    let db = fanned_out(QUORUM);

    tell_children(&db, "finish", &[1]);
    assert_eq!(db.states("1"), ["working"]);
    tell_children(&db, "finish", &[3]);

    assert_eq!(db.states("1"), ["done"]);
    assert_eq!(checklist(&db), "finished cancelled finished");
    assert_eq!(db.on("child").get(&child_key(2))["completion"], "stopped");
}

#[test]
fn a_quorum_may_leave_the_rest_to_finish() {
    let db = fanned_out(&format!("{QUORUM}\nunfinished: leave"));
    tell_children(&db, "finish", &[1, 3]);

    tell_children(&db, "finish", &[2]);

    assert_eq!(checklist(&db), "finished finished finished");
    assert_eq!(db.data("1")["result"]["finished"], 2);
}

#[test]
fn a_quorum_that_all_children_end_without_fails_the_join() {
    let db = fanned_out(QUORUM);

    tell_children(&db, "finish", &[1]);
    tell_children(&db, "fail", &[2, 3]);

    assert_eq!(db.view("wf_problems", "state, kind"), ["working|subprocess_failed"]);
}

#[test]
fn a_second_round_numbers_on_and_counts_only_its_own_items() {
    let db = fanned_out("count: 2");
    tell_children(&db, "finish", &[1, 2]);

    db.run("select wf_move('parent', 1, '{working}'); select wf_run_due()");

    assert_eq!(
        db.view("wf_loop_checklist", "item_no, round, status"),
        ["1|1|finished", "2|1|finished", "3|2|created", "4|2|created"]
    );
    tell_children(&db, "finish", &[3, 4]);
    assert_eq!(db.view("wf_instances", "states, data->'result'->'total'"), ["{done}|2"]);
}

#[test]
fn a_child_left_from_an_earlier_round_does_not_count_in_the_next() {
    let db = fanned_out("unfinished: leave");
    db.send("1", "leave");
    db.send("1", "return");
    db.run_due();

    tell_children(&db, "finish", &[1]);

    assert_eq!(checklist(&db), "finished created");
    assert_eq!(db.states("1"), ["working"]);
}

#[test]
fn a_loop_can_be_built_from_a_choice_and_a_timer() {
    let db = with_parent(
        "name: parent
initial: deciding
data: {n: 0}
states:
  deciding:
    type: choice
    always: [{guard: (wf.data->>'n')::int < 3, target: adding}, {target: joining}]
  adding:
    entry:
      - spawn: {workflow: child, loop: items, transaction: single}
      - set: {n: (wf.data->>'n')::int + 1}
    after: {delay: 0s, target: deciding}
  joining: {join: {loop: items}, on_done: done}
  done: {type: final}",
    );

    db.start("1");
    assert_eq!(checklist(&db), "created");
    db.run("call wf_drain()");
    assert_eq!(db.states("1"), ["joining"]);

    tell_children(&db, "finish", &[1, 2, 3]);
    assert_eq!(db.states("1"), ["done"]);
}

const BY_HAND: &str = "\
name: parent
initial: collecting
states:
  collecting:
    on:
      add: {actions: {spawn: {workflow: child, loop: items, input: wf.payload}}}
      close: joining
  joining: {join: {loop: items}, on_done: done}
  done: {type: final}
";

#[test]
fn a_person_adds_children_one_at_a_time_and_then_sends_the_parent_to_its_join() {
    let db = with_parent(BY_HAND);
    db.start("1");
    for name in ["ada", "alan"] {
        db.send_with("1", "add", json!({"name": name}));
    }
    db.run_due();
    tell_children(&db, "finish", &[1]);

    assert_eq!(db.send("1", "close")["states"], json!(["joining"]));
    tell_children(&db, "finish", &[2]);

    assert_eq!(db.states("1"), ["done"]);
    assert_eq!(db.view("wf_loop_checklist", "item_no, round, output->>'name'"), ["1|1|ada", "2|1|alan"]);
}

#[test]
fn a_join_whose_children_have_ended_already_is_done() {
    let db = with_parent(BY_HAND);
    db.start("1");
    db.send("1", "add");
    db.run_due();
    tell_children(&db, "finish", &[1]);

    db.send("1", "close");

    db.run_due();
    assert_eq!(db.states("1"), ["done"]);
}

#[test]
fn sixteen_connections_finish_sixty_four_children_and_on_done_runs_once() {
    for level in ISOLATION_LEVELS {
        let db = TestDb::with_workers("");
        db.define(&renamed(&task(""), "child").replace("done: {}", "done: {type: final}"));
        let db = db.using(
            &parent("count: 64").replace("set: {result: wf.payload}", "sql: insert into log values (1)"),
        );
        db.start("1");
        db.wait_for("select count(*) = 64 from wf_tasks");
        let workers: Vec<_> =
            (0..16).map(|_| (db.connect_at(level), db.claim_as("chores", "ada", 4))).collect();

        thread::scope(|scope| {
            for (worker, claims) in &workers {
                scope.spawn(move || {
                    claims.iter().for_each(|claim| drop(worker.until_it_commits(&claim.complete())))
                });
            }
        });

        db.wait_for_state("1", "done");
        db.wait_for("not exists (select from wf_agenda)");
        assert_eq!(db.count("wf_loop_checklist where status = 'finished'"), 64);
        assert_eq!((db.count("log"), db.count("wf_attempts")), (1, 0));
    }
}

#[test]
fn a_loop_has_one_join_at_a_time() {
    let db = with_parent(
        "name: w\ntype: parallel\nentry: {spawn: {workflow: child, loop: l}}
states: {first: {join: {loop: l}}, r: {initial: a, states: {a: {on: {go: second}}, second: {join: {loop: l}}}}}",
    );
    db.start("1");

    let refusal = db.fails("22023", "select wf_send_event('w', 1, 'go')");

    assert_eq!(refusal.message(), r#"state "first" is already waiting for loop "l""#);
}
