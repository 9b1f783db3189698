//! What a restore, a copy or a subscription brings does not simply run.

use crate::charts::{ALARM, renamed};
use crate::harness::*;
use crate::live_work::{WORKERS_OFF, WORKERS_ON};

/// The role `team` owns `alarm`, whose instance "1" is overdue, in a database that workers keep out of.
fn source() -> TestDb {
    let db = TestDb::in_cluster(Cluster::new(WORKERS_ON)).install();
    db.run(&format!("alter database {} set workflow_engine.workers_enabled = off", db.name));
    db.run(&format!("create role team login; grant create on database {} to team", db.name));
    let team = db.connect_as("team");
    team.define(&ALARM.replace("wf.key)", "current_user)"));
    team.define(&renamed(ALARM, "idle"));
    team.on("alarm").start("1");
    db
}

fn restore(source: &TestDb, options: &[&str], target: &TestDb) {
    let dump = source.cluster.file("dump");
    source.cluster.run_program("pg_dump", &[options, &["--file", &dump, &source.name]].concat());
    target.cluster.run_program("psql", &["-X", "-f", &dump, &target.name]);
}

fn elsewhere(roles: &str) -> TestDb {
    let db = TestDb::in_cluster(Cluster::new(WORKERS_ON));
    db.run(roles);
    db
}

fn adoption(db: &Connection) -> String {
    db.row("select status, detail from wf_health() where item = 'adoption'")
}

/// Workers have had their chance, and have left the alarm alone.
fn assert_waits(db: &Connection, cause: &str) {
    db.define(&renamed(ALARM, "control").replace("insert into log values (wf.key)", "select 1"));
    db.run(r#"select wf_start('control', 1, '{"in": "0.5s"}')"#);
    db.on("control").wait_for_state("1", "rung");
    assert_eq!(db.count("log"), 0);
    assert_contains(&adoption(db), &format!("error|{cause}"));
    assert_contains(&adoption(db), "workflow \"alarm\"");
}

fn assert_rings_as(db: &Connection, role: &str) {
    db.on("alarm").wait_for_state("1", "rung");
    assert_eq!(db.rows("select line from log"), [role]);
}

#[test]
fn a_workflow_that_a_restore_passes_to_a_superuser_takes_no_steps() {
    let source = source();
    for (roles, options, release, role) in [
        ("create role team", &["--no-owner"][..], "select wf_set_owner('alarm', 'team')", "team"),
        ("select 1", &[], "select wf_adopt('alarm')", "postgres"),
    ] {
        let db = elsewhere(roles);

        restore(&source, options, &db);

        assert_waits(&db, "Passed to a superuser");
        assert_contains(&db.cluster.log(), "workflow \"alarm\" of role \"team\" has passed to a superuser");
        for call in ["wf_send_event('alarm', 1, 'touch')", "wf_start('alarm', 2)", "wf_stop('alarm', 1)"] {
            assert_contains(db.fails("55000", &format!("select {call}")).hint().unwrap(), "wf_set_owner");
        }
        assert_eq!(db.run_due(), 0);
        db.run(release);
        assert_rings_as(&db, role);
        assert_eq!(db.number("select wf_adopt()"), 1);
        assert_contains(&adoption(&db), "ok|");
    }
}

#[test]
fn a_workflow_that_is_given_to_a_superuser_on_purpose_goes_on() {
    let db = source();

    db.run("reassign owned by team to postgres");

    assert_eq!(db.run_due(), 1);
}

#[test]
fn wf_set_owner_follows_the_rules_of_alter_owner() {
    let db = TestDb::new();
    let (owner, heir, poor) = (db.owner("owner"), db.owner("heir"), db.user("poor"));
    owner.define(ALARM);
    owner.run("select wf_define_lookup('l', 'select 1')");
    let give =
        |name, role: &Connection, kind| format!("select wf_set_owner('{name}', '{}', '{kind}')", role.user);

    owner.fails("42501", &give("alarm", &heir, "workflow"));
    heir.fails("42501", &give("alarm", &heir, "workflow"));
    owner.fails("WF002", "select wf_set_owner('alarm', 'nobody')");
    db.run(&format!("grant {}, {} to {}", heir.user, poor.user, owner.user));
    owner.fails("42501", &give("alarm", &poor, "workflow"));
    owner.run(&give("alarm", &heir, "workflow"));
    db.run(&give("l", &poor, "lookup"));

    assert_eq!(heir.row("select owner from wf_definitions where name = 'alarm'"), heir.user);
    assert_eq!(poor.row("select owner from wf_lookups"), poor.user);
}

fn copy_of(source: &TestDb, name: &str) -> Connection {
    source.run(&format!("create database {name} template {}", source.name));
    source.connect_to(name)
}

#[test]
fn a_copy_beside_its_original_gets_no_workers_until_it_is_adopted() {
    let source = source();
    let restored = source.blank_sibling();
    restore(&source, &[], &restored);
    let copied = copy_of(&source, "staging");

    for db in [&*restored, &copied] {
        assert_waits(db, "A copy beside its original");
        db.on("idle").start("new");
        db.on("idle").wait_for_state("new", "rung");
        db.run("delete from log");
    }

    assert_contains(&source.cluster.log(), "workflow \"alarm\" is a copy beside its original");
    restored.run("call wf_drain()");
    assert_eq!(restored.logged(), ["team"]);
    source
        .cluster
        .run_program("psql", &["-c", &format!("drop database {} with (force)", source.name), "postgres"]);
    assert_contains(&adoption(&copied), "error|A copy");
    assert_eq!(copied.number("set role team; select wf_adopt()"), 1);
    assert_rings_as(&copied, "team");
}

#[test]
fn a_copy_of_a_template_database_runs_by_itself() {
    let source = source();
    source.run(&format!("alter database {} is_template true", source.name));

    assert_rings_as(&copy_of(&source, "tenant"), "team");
}

#[test]
fn a_schema_and_its_data_restored_in_turn_are_kept_until_they_are_adopted() {
    let source = source();
    for (schema, cause) in [
        (&["-s"][..], "A restore is not complete"),
        (&["-s", "-N", "workflow_engine"], "Restored without an owner"),
    ] {
        let db = elsewhere("create role team");
        restore(&source, schema, &db);
        db.run("create extension if not exists workflow_engine");
        restore(&source, &["-a"], &db);

        let _ = db.try_rows(&format!("select wf_define({})", quote(ALARM)));
        assert_waits(&db, cause);

        assert_eq!(db.number("select wf_adopt()"), 2);
        assert_rings_as(&db, "team");
    }
}

#[test]
fn the_databases_owner_can_dump_its_schema() {
    let db = source();
    db.run(&format!("alter database {} owner to team; alter table log owner to team", db.name));
    db.define(&renamed(ALARM, "anothers"));

    let dump = db.cluster.run_program("pg_dump", &["--schema-only", "--username=team", &db.name]);

    assert_contains(&dump, "CREATE EXTENSION IF NOT EXISTS workflow_engine");
    db.connect_as("team").fails("42501", "table workflow_engine.instance");
}

#[test]
fn a_subscription_to_all_tables_finishes_and_runs_nothing() {
    let mut publisher = source();
    publisher.cluster.configure("wal_level = logical");
    publisher.cluster.stop("fast");
    publisher.cluster.start();
    publisher.reconnect();
    publisher.run("create publication everything for all tables");
    for schema in [&["-s", "--no-publications"][..], &["-s", "--no-publications", "-N", "workflow_engine"]] {
        let db = elsewhere("create role team");
        restore(&publisher, schema, &db);
        db.run("create extension if not exists workflow_engine");
        db.cluster.configure("wal_retrieve_retry_interval = 50ms");
        db.run("select pg_reload_conf()");
        let address =
            format!("host={} port=5432 user=postgres dbname={}", publisher.cluster.file(""), publisher.name);

        db.run(&format!("create subscription copy connection '{address}' publication everything"));

        db.wait_for("select bool_and(srsubstate = 'r') from pg_subscription_rel");
        publisher.wait_for("select count(*) = 1 from pg_replication_slots");
        publisher.on("alarm").send("1", "touch");
        let seq = publisher.number("select seq from wf_instances");
        db.wait_for(&format!("select seq = {seq} from workflow_engine.instance"));
        db.fails("55000", "select wf_send_event('alarm', 1, 'touch')");
        db.fails("55000", "select wf_adopt()");
        assert_eq!((db.run_due(), db.count("log"), db.count("wf_health() where status <> 'ok'")), (0, 0, 0));

        db.run("drop subscription copy");
        db.run("select wf_adopt()");
        assert_rings_as(&db, "team");
        assert_eq!(db.on("idle").start("next")["id"], 2);
    }
}

#[test]
fn a_subscribers_connection_sees_the_tasks_and_requests_that_arrive_after_its_first_look() {
    let publisher =
        TestDb::in_cluster(Cluster::new(&format!("{WORKERS_OFF}\nwal_level = logical"))).install();
    let publisher = publisher.using(crate::charts::CHORE);
    publisher.start("plain");
    publisher.run("create publication everything for all tables");
    let db = elsewhere("alter system set wal_retrieve_retry_interval = '50ms'");
    db.run("select pg_reload_conf()");
    restore(&publisher, &["-s", "--no-publications"], &db);
    let address =
        format!("host={} port=5432 user=postgres dbname={}", publisher.cluster.file(""), publisher.name);
    db.run(&format!("create subscription copy connection '{address}' publication everything"));
    db.wait_for("select bool_and(srsubstate = 'r') from pg_subscription_rel");
    let (reader, inbox) = (db.connect().on("chore"), "select key from wf_inbox order by key");
    reader.run("set workflow_engine.actor = 'me'");
    assert_eq!((reader.rows(inbox), reader.status("plain")), (vec!["plain".into()], "running".into()));

    publisher.start_with("assigned", json!({"assignee": "me"}));
    publisher.start_with("urgent", json!({"priority": 5}));
    publisher.run("select wf_start('chore', 'later', background => true)");

    db.wait_for("select count(*) = 4 from wf_instances");
    assert_eq!(reader.rows(inbox), ["assigned", "plain", "urgent"]);
    assert_eq!(reader.status("later"), "start_requested");

    let waiting = reader.run_in_background("select wf_wait('chore', 'plain', '{done}')->>'result'");
    publisher.complete(publisher.task_id("plain"), json!({}));
    assert_eq!(waiting.join().unwrap(), ["reached"]);
}

#[test]
fn pg_repack_is_refused_the_engines_tables_and_loses_nothing() {
    let db = TestDb::in_cluster(Cluster::new(WORKERS_OFF)).install().using(ALARM);
    if db.count("pg_available_extensions where name = 'pg_repack'") == 0 {
        return skip("This server has no pg_repack");
    }
    db.run("create extension pg_repack; alter table log add primary key (id)");
    let writer = db.connect();
    let writes = std::thread::spawn(move || (0..500).for_each(|key| _ = writer.start(&key.to_string())));

    let refusal = db.cluster.errors_of("pg_repack", &["--no-kill-backend", &db.name]);
    let excluding = db.cluster.errors_of("pg_repack", &["--exclude-extension=workflow_engine", &db.name]);

    writes.join().unwrap();
    assert_contains(&refusal, "--exclude-extension=workflow_engine");
    assert!(excluding.contains("public.log") && !excluding.contains("ERROR"), "{excluding}");
    assert_eq!(db.count("wf_instances"), 500);
}

#[test]
fn a_copy_waits_although_its_original_is_closed_to_connections() {
    let source = source();
    let other = source.blank_sibling();
    other.run(&format!("alter database {} allow_connections false", source.name));

    assert_waits(&copy_of(&source, "staging"), "A copy beside its original");
}

#[test]
fn a_workflow_that_a_superuser_has_just_given_away_waits_after_a_restore_without_owners() {
    let source = source();
    source.run("select wf_drop('alarm', cascade => true); create role boss superuser; set role boss");
    source.define(ALARM);
    source.on("alarm").start("1");
    source.run("reassign owned by boss to team");
    let db = elsewhere("select 1");

    restore(&source, &["--no-owner"], &db);

    assert_waits(&db, "Passed to a superuser");
}
