//! What the extension puts where, in which databases it works, and dumps.

use crate::charts::{ALARM, COUNTER, DOOR, acting, timed};
use crate::harness::*;

#[track_caller]
fn assert_none(db: &TestDb, query: &str) {
    let found = db.rows(query);
    assert!(found.is_empty(), "{query}\nfound {found:?}");
}

#[test]
fn the_target_schema_gets_only_wf_functions_and_views() {
    let db = TestDb::blank("");

    db.run("create extension workflow_engine");

    let functions = "select proname from pg_proc where pronamespace = 'public'::regnamespace";
    let relations = "select relname from pg_class where relnamespace = 'public'::regnamespace";
    assert_none(&db, &format!("{functions} and (proname !~ '^wf_' or proisstrict or prosecdef)"));
    assert_none(&db, &format!("{functions} group by proname having count(*) > 1"));
    assert_none(&db, &format!("{relations} and (relname !~ '^wf_' or relkind <> 'v')"));
    assert_none(
        &db,
        &format!("{relations} and coalesce(reloptions::text, '') !~ 'security_barrier(=true|=on|[,}}])'"),
    );
}

#[test]
fn the_views_have_their_documented_columns() {
    let db = TestDb::new();
    let views = [
        ("wf_definitions", "name version owner source created_at"),
        (
            "wf_instances",
            "id workflow key version status completion states active_states data output seq parent_id progress \
             open_problems created_at updated_at completed_at",
        ),
        (
            "wf_history",
            "instance_id workflow key seq at kind event payload from_states to_states caller actor",
        ),
        ("wf_agenda", "instance_id id workflow key kind event due_at attempts"),
        ("wf_attempts", "instance_id workflow key state attempt at kind sqlstate message"),
        (
            "wf_problems",
            "instance_id id workflow key state kind sqlstate message detail event payload status \
             resolution flow opened_at resolved_at",
        ),
    ];

    for (view, columns) in views {
        assert_none(
            &db,
            &format!(
                "select string_to_table('{columns}', ' ')
                 except select attname::text from pg_attribute where attrelid = '{view}'::regclass"
            ),
        );
    }
}

#[test]
fn the_tables_have_no_foreign_keys_and_the_agenda_is_vacuumed_eagerly() {
    let db = TestDb::new();

    assert_none(
        &db,
        "select conname from pg_constraint
          where connamespace = 'workflow_engine'::regnamespace and contype = 'f'",
    );
    assert!(db.holds(
        "select reloptions::text ~ 'autovacuum' from pg_class where oid = 'workflow_engine.agenda'::regclass"
    ));
}

#[test]
fn the_engines_writes_are_counted_for_autovacuum() {
    let db = TestDb::with_workflow(ALARM);

    db.run("begin; select wf_start('alarm', 1), wf_send_event('alarm', 1, 'touch'), wf_run_due()");

    let counts = |table: &str, columns: &str| {
        db.row(&format!("select {columns} from pg_stat_xact_user_tables where relname = '{table}'"))
    };
    assert_eq!(counts("agenda", "n_tup_ins, n_tup_del"), "1|1");
    assert_eq!(counts("instance", "n_tup_upd >= 2, n_tup_upd = n_tup_hot_upd"), "t|t");
}

#[test]
fn it_works_in_another_schema_that_is_not_on_the_path() {
    let db = TestDb::blank("");
    db.run(
        r#"create schema "Other"; create extension workflow_engine schema "Other";
           create table log (line text)"#,
    );
    db.run(&format!(
        r#"select "Other".wf_define({}), "Other".wf_define({})"#,
        quote(ALARM),
        quote(&timed("sql: select 1 / 0"))
    ));

    db.run(
        r#"select "Other".wf_start('alarm', 1), "Other".wf_start('timed', 1),
                  "Other".wf_send_event('alarm', 1, 'touch')"#,
    );
    db.run(r#"call "Other".wf_drain()"#);

    assert_eq!(db.rows(r#"select states from "Other".wf_instances where workflow = 'alarm'"#), ["{rung}"]);
    assert_eq!(db.rows(r#"select workflow from "Other".wf_problems"#), ["timed"]);
    assert_none(&db, "select proname from pg_proc where pronamespace = 'public'::regnamespace");
}

#[test]
fn it_works_in_a_latin1_database() {
    let db = TestDb::blank("encoding 'LATIN1'").install().using(
        "
        name: ärende
        initial: öppet
        data: {stad: Malmö}
        states:
          öppet:
            on: {stäng: stängt}
          stängt:
            entry:
              - sql: insert into log
                  values (concat_ws(' ', 'é', wf.workflow, wf.key, wf.event, length(wf.key)))
              - set: {svår: wf.payload->'å'}
            after: {delay: 0s, actions: {sql: select wf.key::int}}
        ",
    );

    assert_eq!(db.start("nº1")["states"], json!(["öppet"]));
    assert_contains(
        db.fails("WF003", "select wf_send_event('ärende', 'nº1', 'öka')").hint().unwrap(),
        "stäng",
    );
    db.send_with("nº1", "stäng", json!({"å": "ü"}));
    db.run_due();

    assert_eq!(db.logged(), ["é ärende nº1 stäng 3"]);
    assert_eq!(db.data("nº1"), json!({"stad": "Malmö", "svår": "ü"}));
    assert_eq!(db.view("wf_problems", "state, message ~ 'nº1'"), ["stängt|t"]);
}

#[test]
fn a_character_that_the_database_cannot_hold_is_an_error() {
    let db = TestDb::blank("encoding 'LATIN1'").install();
    let definition = quote(r#"{"name": "\u20ac", "initial": "s", "states": {"s": {}}}"#);

    let error = db.try_rows(&format!("select wf_define({definition})")).unwrap_err();

    assert!(error.code().is_some_and(|code| ["WF001", "22P05"].contains(&code.code())), "{error:?}");
}

#[test]
fn dropping_the_extension_takes_its_workflows_with_it() {
    let db = TestDb::with_workflow(DOOR);
    db.start("1");

    db.run("drop extension workflow_engine cascade; create extension workflow_engine");

    db.fails("WF002", "select wf_start('door', 1)");
    assert_eq!(db.define(DOOR), 1);
    assert_eq!(db.start("1")["seq"], 1);
}

#[test]
fn every_table_and_sequence_is_dumped() {
    assert_none(
        &TestDb::new(),
        "select relname from pg_class, pg_extension
          where extname = 'workflow_engine' and relnamespace = 'workflow_engine'::regnamespace
            and relkind in ('r', 'S') and relpersistence = 'p' and pg_class.oid <> all (extconfig)",
    );
}

/// A new database restored from a dump of `db`, with the same clock.
fn restored_from(db: &TestDb, format: &str) -> TestDb {
    let (copy, dump) = (db.blank_sibling(), db.cluster.file(&format!("{}.{format}", db.name)));
    db.cluster.run_program("pg_dump", &["--format", format, "--file", &dump, &db.name]);
    match format {
        "plain" => db.cluster.run_program("psql", &["-X", "-v", "ON_ERROR_STOP=1", "-f", &dump, &copy.name]),
        _ => db.cluster.run_program("pg_restore", &["--exit-on-error", "--jobs=2", "-d", &copy.name, &dump]),
    };
    copy.run(&format!("set workflow_engine.fake_now = {}", quote(&db.row("show workflow_engine.fake_now"))));
    copy
}

#[test]
fn live_work_survives_a_dump_and_restore() {
    let db = TestDb::with_workflow(ALARM);
    for definition in [COUNTER, DOOR, &timed("sql: select 1 / 0")] {
        db.define(definition);
    }
    let add_once = "select wf_send_event('counter', 1, 'add', idempotency_key => 'request')";
    db.start_with("1", json!({"in": "1 hour"}));
    db.run(&format!(
        "select wf_start('counter', 1), wf_start('door', 1), wf_start('timed', 1); {add_once};
         select wf_send_event('door', 1, 'close', unhandled => 'hold'), wf_progress('door', 1, 3), wf_run_due()"
    ));
    let contents = |db: &TestDb| {
        ["wf_instances", "wf_history", "wf_agenda", "wf_attempts", "wf_problems"]
            .map(|view| db.rows(&format!("select v::text from {view} v order by 1")))
    };

    for format in ["plain", "custom"] {
        let copy = restored_from(&db, format);
        assert_eq!(contents(&copy), contents(&db));
        assert_eq!(copy.count("wf_definitions"), db.count("wf_definitions"));

        assert_eq!(copy.json(add_once)["result"], "duplicate");
        copy.on("door").send("1", "open");
        assert_eq!(copy.on("door").states("1"), ["closed"]);
        copy.advance_and_run_due("1 hour");
        assert_eq!(copy.logged(), ["opened 1", "1"]);

        assert_eq!(copy.define(DOOR), 1);
        assert_eq!(copy.define(&acting("raise: nothing")), 1);
        assert!(
            copy.on("alarm").start("2")["id"].as_i64() > Some(db.number("select max(id) from wf_instances"))
        );
    }
}

#[test]
fn owners_and_grants_survive_a_dump_and_restore() {
    let db = TestDb::new();
    let (owner, sender) = (db.owner("owner"), db.user("sender"));
    owner.define(&acting("sql: insert into log values (current_user)"));
    owner.run(&format!("select wf_start('acting', 1), wf_grant('acting', '{}', '{{send}}')", sender.user));

    let copy = restored_from(&db, "custom");

    let sender = copy.connect_as(&sender.user);
    sender.fails("42501", "select wf_start('acting', 2)");
    sender.on("acting").send("1", "go");
    assert_eq!(copy.logged(), [owner.user.as_str()]);
}

#[test]
fn workflows_can_be_defined_in_a_copy_of_the_schema_alone() {
    let db = TestDb::with_workflow(DOOR);
    let (copy, dump) = (db.blank_sibling(), db.cluster.file(&format!("{}.schema", db.name)));
    db.cluster.run_program("pg_dump", &["--schema-only", "--file", &dump, &db.name]);
    db.cluster.run_program("psql", &["-X", "-v", "ON_ERROR_STOP=1", "-f", &dump, &copy.name]);

    assert_eq!(copy.define(DOOR), 1);

    assert_eq!(copy.on("door").start("1")["states"], json!(["closed"]));
}

#[test]
fn every_function_is_declared_as_the_library_expects() {
    let db = TestDb::new();
    let calls = db.rows(
        "select format('%s %s(%s)', case prokind when 'p' then 'call' else 'select' end, oid::regproc,
                       (select string_agg('null::' || replace(id::regtype::text, 'anycompatible', 'text'), ', ')
                          from unnest(proargtypes) id))
           from pg_proc
          where probin like '%workflow_engine' and prorettype <> 'event_trigger'::regtype",
    );

    assert!(calls.len() > 60, "{calls:?}");
    for call in calls {
        let refusal = db.try_rows(&call).err().map(|error| format!("{error:?}")).unwrap_or_default();
        assert!(!refusal.contains("not declared"), "{call}: {refusal}");
    }
}

#[test]
fn a_function_that_is_declared_otherwise_reads_no_argument() {
    let db = TestDb::new();

    for (declaration, argument) in [
        ("(definition integer) returns integer", "1"),
        ("(definition text) returns text", "'x'"),
        ("(definition text, more text) returns integer", "'x', 'y'"),
        ("() returns integer", ""),
    ] {
        db.run(&format!("create function wrong{declaration} language c as 'workflow_engine', 'wf_define'"));
        let refusal = db.try_rows(&format!("select wrong({argument})")).unwrap_err();
        assert_eq!(refusal.code().unwrap().code(), "55000", "{declaration}");
        db.run("drop function wrong");
    }
}
