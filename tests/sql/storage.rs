//! The engine writes its tables without the executor. These check the result with the server's own tools.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::{fs, thread};

use crate::charts::{ALARM, COUNTER};
use crate::harness::*;
use crate::live_work::{self, WORKERS_OFF, WORKERS_ON};

const TABLES: &str = "pg_class where relnamespace = 'workflow_engine'::regnamespace and relkind = 'r'";

#[track_caller]
fn assert_sound(db: &TestDb) {
    db.run("create extension if not exists amcheck");
    let indexes = db.rows(&format!(
        "select bt_index_parent_check(indexrelid, heapallindexed => true, rootdescend => true)
           from pg_index where indrelid in (select oid from {TABLES})
            and pg_get_indexdef(indexrelid) ~ 'USING btree'"
    ));
    assert!(indexes.len() > 30);
    let faults = db.rows(&format!("select verify_heapam(oid, check_toast => true) from {TABLES}"));
    assert!(faults.is_empty(), "{faults:?}");
}

fn restart_with_workers(db: &mut TestDb, mode: &str) {
    db.cluster.stop(mode);
    db.cluster.configure(&format!("{WORKERS_ON}\nworkflow_engine.workers_enabled = on"));
    db.cluster.start();
    db.reconnect();
}

#[test]
fn tables_and_indexes_are_sound_after_a_crash_and_after_work_of_every_kind() {
    let mut db = live_work::create(Cluster::new(WORKERS_OFF));
    let contents = live_work::contents(&db);
    db.run("begin; select wf_send_event('order', 'parked', 'unpark'), wf_run_due(); checkpoint");

    restart_with_workers(&mut db, "immediate");

    assert_eq!(live_work::contents(&db), contents);
    live_work::finish(&db);
    assert_sound(&db);
}

#[test]
fn steps_and_timers_go_on_through_reindex_and_vacuum_full() {
    let db = TestDb::with_workers("").using(COUNTER);
    db.define(ALARM);
    db.start("1");
    let sender = db.connect();
    let sending = thread::spawn(move || {
        for n in 0..600 {
            sender.send("1", "add");
            sender.on("alarm").start(&n.to_string());
        }
    });

    let mut rounds = 0;
    while !sending.is_finished() || rounds == 0 {
        for table in ["instance", "history", "agenda"] {
            for command in ["reindex table concurrently", "vacuum full", "reindex table", "vacuum"] {
                db.run(&format!("{command} workflow_engine.{table}"));
            }
        }
        rounds += 1;
    }
    sending.join().unwrap();

    db.wait_for("not exists (select from wf_agenda)");
    assert_eq!(db.data("1"), json!({"n": 600}));
    assert_eq!(db.row("select count(*), count(distinct line) from log"), "600|600");
    assert_sound(&db);
}

#[test]
fn indexes_that_a_dba_adds_are_kept_up() {
    let db = TestDb::with_workflow(COUNTER);
    db.start("before");
    db.send("before", "finish");
    db.run(
        "create index on workflow_engine.instance (((data->>'n')::int)) where status = 'running';
         create index on workflow_engine.instance (seq) include (key);
         create index on workflow_engine.instance using gin (states) where completion is null;
         create index on workflow_engine.history (event desc, at)",
    );

    db.run(
        "select wf_start('counter', n) from generate_series(1, 50) n;
         select wf_send_event('counter', n % 50 + 1, 'add') from generate_series(1, 500) n;
         select wf_send_event('counter', n, 'finish') from generate_series(1, 20) n",
    );

    assert_sound(&db);
    db.run("set enable_seqscan = off");
    assert_eq!(db.count("workflow_engine.instance where states @> '{counting}' and completion is null"), 30);
}

/// The file of an empty table, which cannot grow while this lives.
struct FullDisk(PathBuf);

impl FullDisk {
    fn under(db: &TestDb, table: &str) -> Self {
        let table = format!("'workflow_engine.{table}'");
        assert_eq!(db.number(&format!("select pg_relation_size({table})")), 0);
        let file = db.row(&format!("select 'data/' || pg_relation_filepath({table})"));
        let file = PathBuf::from(db.cluster.file(&file));
        fs::rename(&file, file.with_extension("kept")).unwrap();
        symlink("/dev/full", &file).unwrap();
        Self(file)
    }
}

impl Drop for FullDisk {
    fn drop(&mut self) {
        fs::rename(self.0.with_extension("kept"), &self.0).unwrap();
    }
}

#[test]
fn a_full_disk_is_reported_and_loses_nothing() {
    let mut db = TestDb::in_cluster(Cluster::new(WORKERS_OFF)).install().using(ALARM);
    db.start("due");
    db.start_with("later", json!({"in": "1 day"}));
    db.run("truncate workflow_engine.history");
    // With no room for the attempt either, the failure cannot even be recorded.
    let full = [FullDisk::under(&db, "history"), FullDisk::under(&db, "attempt")];
    restart_with_workers(&mut db, "fast");

    let error = db.fails("53100", "select wf_send_event('alarm', 'later', 'disarm')");
    assert_eq!(error.hint(), Some("Check free disk space."));
    wait_until("a worker says so too", || {
        db.cluster.log().lines().any(|line| line.contains("worker") && line.contains("No space left"))
    });
    assert_eq!(db.view("wf_instances", "key, states"), ["due|{armed}", "later|{armed}"]);
    assert_eq!(db.count("wf_agenda"), 2);

    drop(full);
    restart_with_workers(&mut db, "fast");

    db.wait_for_state("due", "rung");
    assert_eq!(db.send("later", "disarm")["seq"], 2);
    assert_eq!(db.logged(), ["due"]);
    assert_eq!(db.count("wf_problems"), 0);
}

#[test]
fn what_the_engine_would_not_heed_on_its_tables_is_refused() {
    let db = TestDb::new();
    db.run("create function f() returns trigger language plpgsql as 'begin return new; end'; create table child ()");
    for change in [
        "create trigger t after insert on workflow_engine.instance for each row execute function f()",
        "alter table workflow_engine.instance add note text",
        "alter table workflow_engine.instance alter reason set not null",
        "alter table workflow_engine.history add check (seq < 5)",
        "create table own (id bigint references workflow_engine.instance)",
        "create schema own create table own (id bigint references workflow_engine.instance)",
        "create table heir () inherits (workflow_engine.note)",
        "create rule r as on insert to workflow_engine.note do instead nothing",
        "set local session_replication_role = replica; alter table workflow_engine.task rename input to other",
    ] {
        assert_contains(db.fails("0A000", change).hint().unwrap(), "on_step");
    }
    db.run(
        "alter table workflow_engine.instance set (fillfactor = 70), alter data set statistics 10;
         alter table workflow_engine.version disable trigger all; alter table child add n int check (n > 0)",
    );
    db.run(
        "drop extension workflow_engine; create extension workflow_engine;
         alter table child add m int not null; alter table workflow_engine.instance set (fillfactor = 70)",
    );
}

#[test]
fn a_duplicate_in_a_dbas_unique_index_is_an_error() {
    let db = TestDb::with_workflow(crate::charts::DOOR);
    db.run("create unique index own on workflow_engine.instance ((data->>'order'))");
    db.start_with("1", json!({"order": 1}));

    let error = db.fails("23505", r#"select wf_start('door', 2, '{"order": 1}')"#);

    assert_eq!(error.constraint(), Some("own"));
    db.fails("WF005", r#"select wf_start('door', 1, '{"order": 1}')"#);
    db.fails("23505", "select setval('workflow_engine.instance_id', 1, false); select wf_start('door', 3)");
}

#[test]
fn a_brin_index_follows_updates_that_are_hot() {
    let db = TestDb::with_workflow(crate::charts::COUNTER);
    db.start("1");
    db.run("create index on workflow_engine.instance using brin (seq); set enable_seqscan = off");

    db.send("1", "add");

    assert_eq!(db.count("workflow_engine.instance where seq = 2"), 1);
}

#[test]
fn ids_are_not_given_out_twice_by_rivals_or_across_a_crash() {
    let mut db = TestDb::in_cluster(Cluster::new("")).install().using(crate::charts::DOOR);
    let start = "select count(wf_start('door')) from generate_series(1, 700)";
    for before_crash in ["select 1", "checkpoint", "checkpoint; select wf_start('door')"] {
        let rivals = [db.connect(), db.connect(), db.connect()].map(|it| it.run_in_background(start));
        db.run("checkpoint");
        rivals.into_iter().for_each(|rival| _ = rival.join().unwrap());
        db.run(before_crash);
        db.cluster.stop("immediate");
        db.cluster.start();
        db.reconnect();

        let newest = db.number("select max(id) from wf_instances");
        assert!(db.start_with(before_crash, json!({}))["id"].as_i64() > Some(newest));
    }
}
