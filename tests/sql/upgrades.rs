//! Live work carried to a newer release of the extension, and to a newer PostgreSQL.

use std::env;
use std::path::PathBuf;

use crate::harness::*;
use crate::live_work::{self, ROLES, WORKERS_OFF, WORKERS_ON};

const RELEASES: &str = include_str!("../upgrade/releases.txt");

/// Every object of the extension, with its definition, comment and rights.
fn schema(db: &TestDb) -> Vec<String> {
    db.rows(include_str!("../upgrade/schema.sql"))
}

fn releases() -> Vec<&'static str> {
    let releases: Vec<_> = RELEASES.lines().filter(|line| !line.starts_with('#')).collect();
    assert!(!releases.is_empty());
    releases
}

/// A later release may add columns.
fn assert_keeps(db: &TestDb, contents: &[String]) {
    let (before, after) = (json!(contents).to_string(), json!(live_work::contents(db)).to_string());
    let lost = db.rows(&format!(
        "select old from jsonb_array_elements_text({}) old
          where not exists (select from jsonb_array_elements_text({}) new where new::jsonb @> old::jsonb)",
        quote(&before),
        quote(&after)
    ));
    assert_eq!(lost, [""; 0]);
    let agrees = "(select array_agg(id order by id) from workflow_engine.instance where completion is null and status <> 'awaited')
                = (select array_agg(i.id order by i.id) from wf_definitions d, wf_instance_ids(name, 'unfinished', max_rows => 9999) i where d.version = 1)
              and (select sum(instances) from wf_state_counts)
                = (select sum(cardinality(states)) from workflow_engine.instance where completion is null)";
    db.run("begin isolation level repeatable read");
    assert!(db.holds(agrees));
    db.run("commit");
}

/// What tests/upgrade/0.1.0.sql has stored is reported, and runs as it did.
fn assert_mistakes_load(db: &TestDb) {
    let clerk = db.connect_as("clerk").on("mistaken");
    let lines = clerk.rows("select line from wf_check('mistaken') where severity = 'error'");
    assert_eq!(lines, ["4", "5", "10", "11", "17", "19"]);
    clerk.fails("WF001", "select wf_define(source) from wf_definitions where name = 'mistaken'");
    let repeat = "select wf_send_event('mistaken', 1, 'second', idempotency_key => 'nameless')";
    assert_eq!(clerk.json(repeat)["result"], "duplicate");

    clerk.complete(clerk.task_id("1"), json!({}));

    clerk.wait_for_state("1", "done");
    let data = clerk.data("1");
    assert_eq!(
        [&data["folded"], &data["zone"], &data["day"]],
        [&json!(1), &json!("Asia/Tokyo"), &json!("2030-04-03")]
    );
}

fn assert_restores(old: &TestDb, contents: &[String]) {
    let dump = old.cluster.file("dump");
    old.cluster.run_program("pg_dump", &["--file", &dump, &old.name]);
    let db = TestDb::in_cluster(Cluster::new(WORKERS_ON));
    db.run(&format!("{ROLES}; grant create on database {} to clerk", db.name));
    db.run("alter role clerk set timezone = 'Asia/Tokyo'");

    db.cluster.run_program("psql", &["-X", "-v", "ON_ERROR_STOP=1", "-f", &dump, &db.name]);

    assert_keeps(&db, contents);
    assert_mistakes_load(&db);
    live_work::finish(&db);
}

fn assert_updates_from(release: &str) {
    let server = scratch_folder().join(format!("release-{release}")).display().to_string();
    let bindir = run_script("tests/upgrade/stage-release.sh", &[release, &server]);
    let mut db = live_work::create(Cluster::of_server(bindir.trim().into(), WORKERS_OFF));
    db.run(include_str!("../upgrade/0.1.0.sql"));
    let (old_schema, contents) = (schema(&db), live_work::contents(&db));
    assert_restores(&db, &contents);

    run_script("tests/upgrade/install-present.sh", &[&server]);
    db.cluster.stop("fast");
    db.cluster.configure(&format!("{WORKERS_ON}\nworkflow_engine.workers_enabled = on"));
    db.cluster.start();
    db.reconnect();
    let fresh = db.sibling();
    if old_schema != schema(&fresh) {
        let mismatch = db.fails("55000", "select wf_start('reminder')");
        assert_contains(mismatch.message(), env!("CARGO_PKG_VERSION"));
        assert_contains(mismatch.hint().unwrap(), "ALTER EXTENSION workflow_engine UPDATE");
        assert_eq!(db.row("select item, status from wf_health()"), "versions|error");
        crate::workers::wait_for_a_control_timer(&fresh);
        assert_eq!(db.count("rung"), 0);
    }

    db.run("create view nudge as select wf_send_event('mistaken', 0, 'e', unhandled => 'ignore')->>'result'");

    db.run("alter extension workflow_engine update");

    assert_eq!(db.row("table nudge"), "ignored");
    let (updated, installed) = (schema(&db), schema(&fresh));
    let only_in = |one: &[String], other: &[String]| one.iter().find(|line| !other.contains(line)).cloned();
    assert_eq!((only_in(&updated, &installed), only_in(&installed, &updated)), (None, None));
    assert_keeps(&db, &contents);
    assert_mistakes_load(&db);
    live_work::finish(&db);
}

#[test]
fn every_releases_work_is_finished_after_an_update_and_after_a_restore() {
    if TestDb::new().row("show debug_assertions") == "on" {
        return skip("Release 0.1.0 fails this server's assertions");
    }
    releases().into_iter().for_each(assert_updates_from);
}

#[test]
fn every_releases_examples_run_unchanged() {
    for release in releases() {
        let folder = scratch_folder().join(format!("examples-{release}"));
        run_script("tests/upgrade/extract.sh", &[release, folder.to_str().unwrap(), "examples"]);
        let examples = files_under(&folder, "sql");
        assert!(!examples.is_empty());
        for file in examples {
            // The others drive the agenda themselves.
            let db = if file.ends_with("demo.sql") { TestDb::with_workers("") } else { TestDb::blank("") };
            db.cluster.run_program(
                "psql",
                &["-X", "-v", "ON_ERROR_STOP=1", "-f", file.to_str().unwrap(), &db.name],
            );
            assert!(db.count("wf_instances") > 0, "{} started nothing", file.display());
        }
    }
}

/// From the server that `OLD_PG_CONFIG` names, or else from another cluster of this version.
#[test]
fn pg_upgrade_keeps_live_work() {
    let old = match env::var_os("WF_OLD_PG_BINDIR") {
        Some(bindir) => Cluster::of_server(PathBuf::from(bindir), WORKERS_OFF),
        None => Cluster::new(WORKERS_OFF),
    };
    let source = live_work::create(old);
    let contents = live_work::contents(&source);
    // PostgreSQL 15.20 gives every column an option that 18.6, which came out before it, refuses.
    source.run(
        "update pg_attribute set attoptions = (select array_agg(it) from unnest(attoptions) it where it !~ '^pg_attver=')
         where attoptions::text ~ 'pg_attver='",
    );
    source.cluster.stop("fast");
    source.cluster.configure("workflow_engine.workers_enabled = on");

    let target = TestDb::named(source.cluster.upgraded(WORKERS_ON), &source.name);

    assert_eq!(live_work::contents(&target), contents);
    live_work::finish(&target);
    // No worker ran while pg_upgrade had the old server up.
    source.cluster.configure(WORKERS_OFF);
    source.cluster.start();
    assert_eq!(source.connect_to(&source.name).count("rung"), 0);
}

#[test]
fn stored_instances_do_not_depend_on_the_order_of_states() {
    let states = [
        "busy: {initial: first, after: {delay: 1h, target: late}, on: {park: parked}, states: \
         {first: {on: {next: second}}, second: {}, back: {type: history}}}",
        "parked: {on: {unpark: back}}",
        "late: {}",
    ];
    let definition = |order: [usize; 3]| {
        format!("name: chores\ninitial: busy\nstates: {{{}}}", order.map(|place| states[place]).join(", "))
    };
    let db = TestDb::with_workflow(&definition([0, 1, 2]));
    for (key, events) in [("timed", &["next"][..]), ("parked", &["next", "park"])] {
        db.start(key);
        events.iter().for_each(|event| _ = db.send(key, event));
    }

    // As if a later compiler numbered the same version's states differently.
    db.run(&format!(
        "update workflow_engine.version set source = {}, uuid = gen_random_uuid() where object_id > 0",
        quote(&definition([2, 1, 0]))
    ));

    let later = db.connect();
    assert_eq!(later.advance_and_run_due("1 hour"), 1);
    assert_eq!(later.states("timed"), ["late"]);
    assert_eq!(later.send("parked", "unpark")["states"], json!(["second"]));
}
