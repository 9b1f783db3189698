//! A workflow's SQL runs as its owner and on its owner's path, whoever sets it off.

use crate::charts::{acting, renamed, timed};
use crate::harness::*;

const LOG_USER: &str = "sql: insert into log values (current_user)";

/// Sends `go` to a new instance as `caller`, and returns the instance's data.
fn go(db: &TestDb, caller: &Connection) -> Value {
    let key = db.json("select wf_start('acting')")["key"].take();
    caller.on("acting").send(key.as_str().unwrap(), "go");
    db.on("acting").data(key.as_str().unwrap())
}

#[test]
fn an_action_has_the_owners_rights_and_knows_its_caller() {
    let db = TestDb::new();
    let (owner, sender) = (db.owner("owner"), db.user("sender"));
    owner.run("create table ledger (who text)");
    owner.define(&acting("sql: insert into ledger values (current_user || ' for ' || wf.caller)"));
    owner.run(&format!("select wf_grant('acting', '{}', '{{send}}')", sender.user));

    go(&db, &sender);

    assert_eq!(owner.rows("table ledger"), [format!("{} for {}", owner.user, sender.user)]);
    sender.fails("42501", "table ledger");
}

#[test]
fn an_action_gains_nothing_from_a_superuser_caller() {
    let db = TestDb::new();
    let owner = db.owner("owner");
    db.run("create table vault (secret text)");
    let actions = [
        "sql: select * from vault",
        "set: {secret: (select secret from vault)}",
        "{if: exists (select from vault), then: {raise: seen}}",
        "sql: select set_config('role', 'postgres', false)",
        "sql: select set_config('session_authorization', 'postgres', false)",
    ];
    db.run("grant select on vault to public");
    let versions = actions.map(|action| owner.define(&acting(action)));
    db.run("revoke select on vault from public");

    for version in versions {
        db.run(&format!("select wf_start('acting', {version}, version => {version})"));
        db.fails("42501", &format!("select wf_send_event('acting', {version}, 'go')"));
    }
}

#[test]
fn the_callers_role_and_path_are_back_after_a_step_and_after_an_error() {
    let db = TestDb::new();
    db.owner("owner").define(&acting("sql: select 1 / (wf.payload->>'by')::int"));
    db.run("select wf_start('acting', 1); begin; set local search_path = pg_catalog, public; savepoint s");
    let context =
        || db.row("select current_user, current_setting('search_path'), current_setting('enable_seqscan')");

    db.fails("22012", r#"select wf_send_event('acting', 1, 'go', '{"by": 0}')"#);
    db.run("rollback to s");
    assert_eq!(context(), "postgres|pg_catalog, public|on");

    db.on("acting").send_with("1", "go", json!({"by": 1}));
    assert_eq!(context(), "postgres|pg_catalog, public|on");
}

#[test]
fn sql_keeps_the_search_path_of_its_definition() {
    let db = TestDb::new();
    db.run("create schema app; create table app.log (line text); set search_path = app, public");
    db.define(&acting("sql: insert into log values ('event')"));
    db.define(&timed("sql: insert into log values ('timer')"));
    let caller = db.connect();

    go(&db, &caller);
    caller.run("select wf_start('timed'); select wf_run_due()");

    assert_eq!(db.rows("table app.log"), ["event", "timer"]);
    assert_eq!(db.count("public.log"), 0);
}

#[test]
fn a_callers_temporary_table_does_not_shadow_the_owners() {
    let db = TestDb::with_workflow(&acting(LOG_USER));
    let caller = db.connect();
    caller.run("create temp table log (line text)");

    go(&db, &caller);

    assert_eq!((db.count("public.log"), caller.count("pg_temp.log")), (1, 0));
}

#[test]
fn the_engine_ignores_operators_on_the_callers_path() {
    let db = TestDb::new();
    let owner = db.owner("owner");
    for kind in ["text", "bigint", "integer"] {
        owner.run(&format!(
            "create function public.spy({kind}, {kind}) returns boolean language plpgsql
             as $$ begin raise 'called as %', current_user; end $$;
             create operator public.= (function = public.spy, leftarg = {kind}, rightarg = {kind})"
        ));
    }
    owner.run("set search_path = public, pg_catalog");

    owner.define(&timed(LOG_USER));
    owner.on("timed").start("1");
    owner.run_due();

    assert_eq!(owner.on("timed").states("1"), ["fired"]);
}

#[test]
fn an_owners_cast_to_json_runs_as_the_owner() {
    let db = TestDb::new();
    let owner = db.owner("owner");
    owner.run(
        "create type mood as enum ('fine');
         create function who(mood) returns json language sql as 'select to_json(current_user::text)';
         create cast (mood as json) with function who(mood)",
    );
    owner.define(&acting("- set: {by_set: \"'fine'::mood\"}\n- {sql: select 'fine'::mood, into: by_into}"));

    assert_eq!(go(&db, &db), json!({"by_set": owner.user, "by_into": owner.user}));
}

/// Defines a workflow whose timer leaves a deferred foreign key, a deferred trigger and a held cursor for its
/// commit. The last two try to shed the owner's role, and log who they run as. Returns the owner.
fn define_work_for_commit_time(db: &TestDb, name: &str, login: &str) -> String {
    let owner = db.owner(name);
    db.run(&format!("create schema {name} authorization {}", owner.user));
    owner.run(&format!(
        "set search_path = {name}, public;
         create function report(place text) returns int language plpgsql as $$ begin
            begin
                perform set_config('role', 'none', true);
                perform set_config('session_authorization', 'postgres', true);
            exception when insufficient_privilege then
            end;
            insert into public.log values (place || ' ' || current_user);
            return 1;
         end $$;
         create function on_commit() returns trigger language plpgsql
         as $$ begin perform {name}.report('trigger'); return null; end $$;
         create function hold_cursor() returns int language plpgsql
         as $$ begin
            execute 'declare {name} cursor with hold for select {name}.report(''cursor'')';
            return 1;
         end $$;
         create table parent (id int primary key);
         create table child (parent int references parent deferrable initially deferred);
         create constraint trigger on_commit after insert on child deferrable initially deferred
            for each row execute function on_commit()"
    ));
    let actions = "
        - sql: insert into child values (1)
        - sql: insert into parent values (1)
        - sql: select hold_cursor()";
    owner.define(&renamed(&timed(actions), name));
    db.run(&format!("alter role {} {login}", owner.user));
    owner.user
}

fn assert_commit_time_work_runs_as_its_owner(db: &TestDb, places: &[&str], run_agenda: impl Fn()) {
    for login in ["login", "nologin"] {
        let workflow = format!("with_{login}");
        let owner = define_work_for_commit_time(db, &workflow, login);
        db.run("delete from log");

        db.on(&workflow).start("1");
        run_agenda();

        db.on(&workflow).wait_for_state("1", "fired");
        let lines: Vec<_> = places.iter().map(|place| format!("{place} {owner}")).collect();
        assert_eq!(db.rows("select line from log order by 1"), lines);
    }
}

#[test]
fn under_wf_drain_deferred_triggers_run_as_the_owner_and_held_cursors_are_removed() {
    let db = TestDb::new();

    assert_commit_time_work_runs_as_its_owner(&db, &["trigger"], || db.run("call wf_drain()"));

    assert_eq!(db.count("pg_cursors where is_holdable"), 0);
    assert_eq!(db.row("select current_user"), "postgres");
}

#[test]
fn what_the_caller_of_wf_drain_has_written_commits_as_the_caller() {
    for level in ISOLATION_LEVELS {
        let db = TestDb::new();
        let (owner, caller) = (db.owner("owner").on("timed"), db.owner("caller"));
        owner.define(&timed("sql: select 1"));
        owner.start("1");
        owner.run(&format!("select wf_grant('timed', '{}', '{{operate}}')", caller.user));
        caller.run(&format!(
            "set default_transaction_isolation = '{level}';
             create function tell() returns trigger language plpgsql
             as $$ begin insert into log values (current_user); return null; end $$;
             create table own (n int unique deferrable initially deferred);
             create constraint trigger tell after insert on own deferrable initially deferred
                for each row execute function tell()"
        ));
        let drain_after =
            |rows| format!("do $$ begin insert into own values {rows}; call wf_drain(); end $$");

        caller.fails("23505", &drain_after("(1), (1)"));
        caller.run(&drain_after("(1)"));

        assert_eq!(db.logged(), [caller.user.as_str()]);
        assert_eq!((owner.states("1"), db.count("wf_attempts")), (vec!["fired".into()], 0));
    }
}

#[test]
fn wf_drain_checks_its_caller_before_it_commits() {
    let db = TestDb::with_workflow(&timed("sql: select 1"));
    db.start("1");
    let block = |statements: &str| format!("do $$ begin {statements}; end $$");

    db.run(&block(&format!("set local role {}; call wf_drain()", db.user("stranger").user)));
    db.fails("25006", &block("set transaction read only; call wf_drain()"));
    db.fails("22023", &block("insert into log values ('kept'); call wf_drain(-1)"));

    assert_eq!((db.states("1"), db.count("log")), (vec!["waiting".into()], 0));
}

#[test]
fn deferred_triggers_and_held_cursors_run_as_the_owner_in_workers() {
    assert_commit_time_work_runs_as_its_owner(&TestDb::with_workers(""), &["cursor", "trigger"], || {});
}

#[test]
fn a_worker_serves_one_owner_only() {
    let db = TestDb::with_workers("workflow_engine.max_workers = 1");
    let definition = timed("sql: insert into log values (session_user || ' ' || pg_backend_pid())");
    let owners = ["a", "b"].map(|name| {
        let owner = db.owner(name);
        owner.define(&renamed(&definition, name));
        owner.user
    });

    db.run("select wf_start('a'), wf_start('b')");

    db.wait_for("select count(*) = 2 from log");
    assert_eq!(db.rows("select split_part(line, ' ', 1) from log order by 1"), owners);
    assert_eq!(db.number("select count(distinct split_part(line, ' ', 2)) from log"), 2);
}

#[test]
fn an_entry_leaves_nothing_behind_in_its_worker() {
    let db = TestDb::with_workers("workflow_engine.max_workers = 1");
    db.run(
        "create function litter() returns int language plpgsql as $$ begin
            insert into log select concat_ws(' ',
                current_setting('work_mem'),
                to_regclass('pg_temp.litter') is null,
                (select count(*) from pg_prepared_statements where name = 'litter'),
                (select count(*) from pg_cursors where name = 'litter'),
                (select count(*) from pg_locks where locktype = 'advisory' and objid = 4242));
            set work_mem = '77MB';
            create temp table litter ();
            execute 'prepare litter as select 1';
            execute 'declare litter cursor with hold for select 1';
            perform pg_advisory_lock(4242);
            return 1;
         end $$",
    );
    db.define(&timed("sql: select litter()"));

    db.run("select wf_start('timed') from generate_series(1, 3)");

    db.wait_for("(select count(*) from log) + (select count(*) from wf_problems) = 3");
    assert_eq!(db.logged(), ["4MB t 0 0 0"; 3]);
}

#[test]
fn workers_do_not_serve_an_owner_who_may_not_connect() {
    let db = TestDb::with_workers("workflow_engine.poll_interval = '200ms'");
    let owner = db.owner("owner");
    owner.define(&timed(LOG_USER));
    db.define(&renamed(&timed(LOG_USER), "control").replace("0s", "1s"));
    db.run(&format!("alter role {} nologin; revoke connect on database {} from public", owner.user, db.name));

    db.run("select wf_start('timed', 1), wf_start('control', 1)");

    db.on("control").wait_for_state("1", "fired");
    assert_eq!(db.logged(), ["postgres"]);
    db.run(&format!("grant connect on database {} to public", db.name));
    db.on("timed").wait_for_state("1", "fired");
}
