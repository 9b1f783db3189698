//! A key leads straight to where its row was last found. Whatever is there now, the answer is the index's.

use crate::charts::{CHORE, COUNTER, renamed};
use crate::harness::*;

const KEYS: &str = "generate_series(1, 500) n";

/// Connections share their shortcuts only where the library is preloaded.
fn with_counters() -> TestDb {
    let db = TestDb::with_workers("workflow_engine.workers_enabled = off\nautovacuum = off").using(COUNTER);
    db.run(&format!("select wf_start('counter', n, jsonb_build_object('n', n)) from {KEYS}"));
    db
}

fn counts_are(db: &Connection, expected: &str) -> bool {
    let count = "(wf_get('counter', n)->'data'->>'n')::int";
    db.holds(&format!("select bool_and({count} is not distinct from {expected}) from {KEYS}"))
}

fn index_searches(db: &Connection, index: &str, statement: &str) -> i64 {
    let so_far =
        || db.number(&format!("select pg_stat_get_xact_numscans('workflow_engine.{index}'::regclass)"));
    db.run("begin");
    let before = so_far();
    db.run(statement);
    let searches = so_far() - before;
    db.run("commit");
    searches
}

#[test]
fn any_connection_finds_a_known_key_without_the_index_unless_it_is_serializable() {
    let db = with_counters();
    db.run(&format!("select wf_define_lookup('squares', 'select n, n * n as square from {KEYS}')"));
    let send = format!("select wf_send_event('counter', n, 'add') from {KEYS}");
    let look_up = format!("select wf_lookup('squares', n) from {KEYS}");
    assert_eq!(index_searches(&db, "lookup_row_pkey", &look_up), 500);

    let other = db.connect();
    assert_eq!(index_searches(&other, "instance_by_key", &send), 0);
    assert_eq!(index_searches(&other, "lookup_row_pkey", &look_up), 0);

    other.run("set default_transaction_isolation = serializable");
    assert_eq!(index_searches(&other, "lookup_row_pkey", &look_up), 500);
}

#[test]
fn a_page_that_is_reached_without_the_index_counts_as_used() {
    let mut db = with_counters();
    db.run("create extension pg_buffercache");
    db.run("select wf_define_lookup('single', 'select 1 as n')");
    db.cluster.stop("fast");
    db.cluster.start();
    db.reconnect();
    let uses = "select usagecount from pg_buffercache
                where relfilenode = pg_relation_filenode('workflow_engine.lookup_row') and relforknumber = 0";
    db.run("select wf_lookup('single', 1)");
    let before = db.number(uses);

    assert_eq!(index_searches(&db, "lookup_row_pkey", "select wf_lookup('single', 1)"), 0);

    assert_eq!(db.number(uses), before + 1);
}

#[test]
fn a_place_that_another_row_has_taken_is_not_mistaken() {
    let db = with_counters();
    db.define(&renamed(COUNTER, "other"));
    db.run(&format!("select wf_delete('counter', n) from {KEYS}"));
    db.run("vacuum (truncate false) workflow_engine.instance");

    db.run(&format!("select wf_start('other', n) from {KEYS}"));

    assert!(db.count("workflow_engine.instance where ctid < '(1,0)'") > 0);
    db.fails("WF002", "select wf_send_event('counter', 1, 'add')");
    db.run(&format!("select wf_start('counter', n, jsonb_build_object('n', -n)) from {KEYS}"));
    assert!(counts_are(&db, "-n"));
}

#[test]
fn rows_are_found_after_their_table_has_been_rewritten_or_cut_short() {
    let db = with_counters();
    db.run(&format!("select wf_delete('counter', n) from {KEYS} where n % 2 = 0"));
    db.run("vacuum full workflow_engine.instance");
    db.run(&format!("select wf_start('counter', n, jsonb_build_object('n', n)) from {KEYS} where n % 2 = 0"));
    assert!(counts_are(&db, "n"));

    db.run(&format!("select wf_delete('counter', n) from {KEYS}"));
    db.run("vacuum workflow_engine.instance");

    assert_eq!(db.number("select pg_relation_size('workflow_engine.instance')"), 0);
    db.fails("WF002", "select wf_send_event('counter', 500, 'add')");
}

#[test]
fn each_snapshot_finds_its_own_instance_of_a_key_that_was_used_again() {
    let db = with_counters();
    let earlier = db.connect();
    earlier.run("begin isolation level repeatable read; select 1");

    db.run(&format!("select wf_send_event('counter', n, 'finish') from {KEYS}"));
    db.run(&format!("select wf_start('counter', n) from {KEYS}"));

    for _ in 0..2 {
        assert!(counts_are(&db, "0"));
        assert!(counts_are(&earlier, "n"));
    }
    earlier.fails("40001", "select wf_send_event('counter', 1, 'add')");
}

#[test]
fn an_instance_that_was_rolled_back_is_not_found() {
    let db = with_counters();

    db.run("begin; select wf_start('counter', 'undone'); rollback");

    db.fails("WF002", "select wf_send_event('counter', 'undone', 'add')");
}

#[test]
fn rows_are_found_while_their_pages_come_and_go() {
    let db = TestDb::with_workers("workflow_engine.workers_enabled = off\nshared_buffers = 1MB");
    let keys = "generate_series(1, 10000) n";
    db.run(&format!("select wf_define_lookup('long', 'select n, repeat(n::text, 100) as long from {keys}')"));

    for order in ["n", "n desc", "hashint4(n)"] {
        let is_right = "wf_lookup('long', n)->>'long' is not distinct from repeat(n::text, 100)";
        assert!(
            db.holds(&format!("select bool_and({is_right}) from (select n from {keys} order by {order}) it"))
        );
    }
}

fn with_chores() -> TestDb {
    TestDb::with_workers("workflow_engine.workers_enabled = off\nautovacuum = off").using(CHORE)
}

#[test]
fn a_claim_stops_looking_for_lines_in_a_queue_that_has_none() {
    let db = with_chores();
    db.run("select wf_start('chore', n) from generate_series(1, 20) n");
    let other = db.connect();
    other.claim("chores");

    let claims =
        "do $$ begin for n in 1..10 loop perform from wf_claim_tasks('chores', 'me'); end loop; end $$";

    assert_eq!(index_searches(&other, "front_in_order", claims), 0);
    assert_eq!(db.count("wf_tasks where status = 'claimed'"), 11);
}

#[test]
fn a_claim_searches_once_in_a_queue_that_has_no_assigned_tasks() {
    let db = with_chores();
    db.run("select wf_start('chore', n) from generate_series(1, 20) n");
    let other = db.connect();
    other.claim("chores");

    assert_eq!(index_searches(&other, "task_by_age", "select from wf_claim_tasks('chores', 'me')"), 1);
    assert_eq!(db.count("wf_tasks where status = 'claimed'"), 2);
}

#[test]
fn instances_end_without_a_search_for_requests_or_on_the_roster() {
    for index in ["agenda_requests", "roster_pkey"] {
        let db = with_counters();
        db.send("1", "add");
        let finish = format!("select wf_send_event('counter', n, 'finish') from {KEYS}");

        assert_eq!(index_searches(&db, index, &finish), 0, "{index}");
        assert_eq!(db.count("wf_instances where status = 'completed'"), 500);
    }
}

#[test]
fn a_queues_first_task_with_an_assignee_or_a_priority_is_claimed_as_soon_as_it_is_committed() {
    for data in [json!({"assignee": "me"}), json!({"priority": 5})] {
        let db = with_chores();
        let (before, meanwhile, elsewhere) = (db.connect(), db.connect(), db.connect());
        assert!(before.claim_as("chores", "me", 1).is_empty());
        db.run("begin");
        db.start_with("1", data);
        assert!(meanwhile.claim_as("chores", "me", 1).is_empty());
        db.run("commit");
        assert!(elsewhere.claim_as("errands", "me", 1).is_empty());

        for worker in [before, meanwhile, elsewhere] {
            worker.run("begin");
            assert_eq!(worker.claim_as("chores", "me", 1).len(), 1);
            worker.run("rollback");
        }
    }
}
