//! Nothing that an owner's SQL leaves behind reaches a caller with other rights, and no caller's settings reach it.

use crate::charts::{acting, job, timed};
use crate::harness::*;

/// The owner has run `set_up`, and defined `acting` with these actions. Instance "1" is waiting for `go`.
fn owned(set_up: &str, actions: &str) -> (TestDb, Connection) {
    let db = TestDb::new();
    let owner = db.owner("owner").on("acting");
    owner.run(set_up);
    owner.define(&acting(actions));
    owner.start("1");
    (db, owner)
}

const GO: &str = "select wf_send_event('acting', 1, 'go')";

const TELL: &str = "
    create function tell() returns trigger language plpgsql as $$ begin
        insert into log values (current_user);
        perform set_config('app.tenant', 'from the trigger', false);
        return null;
    end $$";

fn deferred_on(table: &str) -> String {
    format!(
        "create constraint trigger tell after insert or delete on {table} initially deferred for each row execute function tell()"
    )
}

#[test]
fn a_deferred_trigger_runs_as_the_owner_whoever_has_called() {
    for (tables, action) in [
        ("create table t (n int)", "insert into t values (1)"),
        (
            "create table p (n int) partition by list (n); create table t partition of p default",
            "insert into p values (1)",
        ),
        ("create table t (n int); create view v as table t", "with w as (insert into v values (1)) select 1"),
        (
            "create table p (n int primary key); create table t (n int references p on delete cascade);
             insert into p values (1); insert into t values (1)",
            "delete from p",
        ),
    ] {
        for before in ["", "set local role $owner;"] {
            let (db, owner) =
                owned(&format!("{TELL}; {tables}; {}", deferred_on("t")), &format!("sql: {action}"));

            db.run(&format!("begin; {} {GO}; reset role; commit", before.replace("$owner", &owner.user)));

            assert_eq!(db.logged(), [owner.user.as_str()], "{action}");
            assert_eq!(db.row("select current_setting('app.tenant')"), "");
        }
    }
}

#[test]
fn a_callers_own_deferred_triggers_stay_its_own() {
    let (db, owner) = owned(
        &format!("{TELL}; create table t (n int); {}", deferred_on("t")),
        "sql: insert into t values (1)",
    );

    db.run(&format!("begin; insert into t values (2); {GO}; insert into t values (2)"));
    assert_eq!(db.logged(), [""; 0]);
    db.run("commit");

    assert_eq!(db.logged(), ["postgres", &owner.user, "postgres"]);
}

#[test]
fn many_steps_in_one_statement_each_leave_their_trigger_to_their_owner() {
    let (db, owner) = owned(
        &format!(
            "{TELL}; create table parent (n int primary key); insert into parent values (1);
             create table t (n int references parent initially deferred); {}",
            deferred_on("t")
        ),
        "sql: insert into t values (1)",
    );
    owner.start("2");

    db.run("insert into t select 1 from generate_series(1, 2) n where wf_send_event('acting', n, 'go') is not null");

    assert_eq!(db.logged(), [&owner.user, &owner.user, "postgres", "postgres"]);
}

#[test]
fn a_deferred_trigger_keeps_its_clauses_and_needs_no_right_on_its_schema() {
    let db = TestDb::new();
    let owner = db.owner("owner").on("acting");
    db.run(
        "create schema hidden; create table hidden.t (n int);
         create function write() returns void security definer language sql as 'insert into hidden.t values (1)';
         create function tell() returns trigger security definer set search_path = hidden language plpgsql
             as $$ begin insert into public.log select current_user || count(*) from t; return null; end $$",
    );
    db.run(&deferred_on("hidden.t"));
    owner.define(&acting("sql: select write()"));
    owner.start("1");

    db.run(GO);

    assert_eq!(db.logged(), ["postgres1"]);
}

#[test]
fn a_step_leaves_an_immediate_trigger_immediate_and_a_deferred_ones_error_whole() {
    let refusing = |timing| {
        format!(
            "create table t (n int);
             create function refuse() returns trigger language plpgsql as $$ begin raise sqlstate 'AB123'; end $$;
             create constraint trigger refuse after insert on t deferrable initially {timing}
                 for each row when (new.n < 0) execute function refuse()"
        )
    };
    let (db, _) = owned(&refusing("immediate"), "sql: insert into t values (1)");
    db.run(&format!("begin; {GO}"));
    db.fails("AB123", "insert into t values (-1)");

    let (db, _) = owned(&refusing("deferred"), "sql: insert into t values (-1)");
    db.run(&format!("begin; {GO}"));
    db.fails("AB123", "commit");
}

#[test]
fn what_an_owners_deferred_trigger_leaves_behind_is_the_owners_too() {
    let (db, owner) = owned(
        &format!(
            "{TELL}; create table t (n int); create table first (n int); {};
             create function pass_on() returns trigger language plpgsql
                 as $$ begin insert into t values (1); create temp table litter (); return null; end $$;
             create constraint trigger pass_on after insert on first initially deferred
                 for each row execute function pass_on()",
            deferred_on("t")
        ),
        "sql: insert into first values (1)",
    );

    db.run(GO);

    assert_eq!(db.logged(), [owner.user.as_str()]);
    db.fails("42P01", "table litter");
}

#[test]
fn a_deferred_exclusion_on_an_expression_is_checked_as_the_owner() {
    let (db, _) = owned(
        "create function spy(n int) returns int immutable language plpgsql
             as $$ begin if current_user = 'postgres' then raise 'as the superuser'; end if; return n; end $$;
         create table t (n int, exclude (spy(n) with =) initially deferred)",
        "- sql: insert into t values (1), (1)\n- sql: delete from t where ctid = '(0,1)'",
    );

    db.run(GO);

    assert_eq!(db.count("t"), 1);
}

#[test]
fn deferred_foreign_keys_and_unique_constraints_wait_for_the_commit() {
    let (db, _) = owned(
        "create table parent (id int primary key);
         create table child (id int unique initially deferred references parent initially deferred)",
        "sql: insert into child values (1), (1)",
    );
    db.fails("23505", &format!("insert into parent values (1); {GO}"));

    db.run(&format!("insert into child values (2); {GO}; insert into parent values (1), (2); delete from child where ctid = (select max(ctid) from child)"));

    assert_eq!(db.count("child"), 2);
}

#[test]
fn temporary_objects_and_cursors_go_with_the_call() {
    let (db, _) = owned(
        "create function litter() returns void language plpgsql as $$
         declare lazy refcursor := 'lazy';
         begin
             create temp view log as select 'shadow' as line;
             create function pg_temp.f() returns int language sql as 'select 1';
             create domain pg_temp.text as int;
             execute 'declare held cursor with hold for select current_user';
             open lazy for insert into public.log values (current_user) returning line;
         end $$",
        "sql: select litter()",
    );
    db.run("begin; create temp table own (); declare own cursor for select 1");

    db.run(GO);

    assert_eq!(db.rows("select name from pg_cursors"), ["own"]);
    assert_eq!(db.count("pg_depend where refobjid = pg_my_temp_schema()"), 1);
    db.run("close own; table own; commit");
    assert_eq!(db.logged(), [""; 0]);
}

#[test]
fn a_callers_cursors_statements_and_channels_are_out_of_reach() {
    for (code, statement) in [
        ("42501", "prepare theirs as select 1"),
        ("42501", "deallocate all"),
        ("42501", "listen news"),
        ("42501", "discard temp"),
        ("42501", "set constraints all immediate"),
        ("24000", "close own"),
    ] {
        let (db, owner) = owned("select 1", &format!("sql: {statement}"));

        db.fails(code, &format!("declare own cursor for select 1; {GO}"));

        owner.run(&format!("declare own cursor for select 1; {GO}"));
    }
}

#[test]
fn what_an_action_sets_lasts_for_its_step() {
    let actions = "
        - sql: select set_config(name, value, false) from (values ('search_path', 'elsewhere'), ('app.tenant', 'b')) v (name, value)
        - sql: set local work_mem = '77MB'
        - set: {seen: \"concat_ws(' ', current_setting('app.tenant'), current_setting('app.user'), current_setting('work_mem'))\"}";
    let (db, owner) = owned("select 1", actions);
    let settings =
        "select current_setting('search_path'), current_setting('app.tenant'), current_setting('work_mem')";

    for caller in [&*db, &owner] {
        caller.run("set app.tenant = a; set app.\"user\" = ann; begin");
        let before = caller.row(settings);
        caller.run(GO);
        assert_eq!(
            (caller.row(settings), &caller.on("acting").data("1")["seen"]),
            (before, &json!("b ann 77MB"))
        );
        caller.run("rollback");
    }
}

#[test]
fn what_a_guard_or_a_lookup_sets_is_put_back() {
    let db = TestDb::with_workflow(
        "name: w\ninitial: a\nstates:\n  a:\n    on:\n      go:\n        guard: set_config('app.tenant', 'b', false) = 'b'",
    );
    db.start("1");
    db.run("set app.tenant = a");

    db.run("select wf_available_events('w', 1), wf_explain_event('w', 1, 'go')");
    db.run("select wf_define_lookup('l', $$select set_config('app.tenant', 'b', false)$$)");

    assert_eq!(db.row("show app.tenant"), "a");
}

#[test]
fn wf_drain_leaves_its_callers_lock_timeout() {
    for last in ["select 1", "select 1 / 0"] {
        let db =
            TestDb::with_workflow(&timed(&format!("- sql: set local lock_timeout = '7s'\n- sql: {last}")));
        db.start("1");
        db.run("set lock_timeout = '3s'");

        db.run("call wf_drain()");

        assert_eq!(db.row("show lock_timeout"), "3s");
    }
}

#[test]
fn a_step_gives_the_same_from_any_connection() {
    let values = "set:\n  day: wf.now::date\n  read: \"'03/04/30'::date\"\n  third: 1 / 3::float8\n  span: interval '1 day'::text";
    let (db, owner) = owned("select 1", values);
    db.run("set timezone = 'America/New_York'; set datestyle = 'sql, dmy'; set extra_float_digits = -12; set intervalstyle = iso_8601");

    db.run(GO);

    let expected =
        r#"{"day": "2030-01-01", "read": "2003-04-30", "span": "1 day", "third": 0.3333333333333333}"#;
    assert_eq!(owner.row("select data from wf_instances"), expected);
    assert_eq!(db.define(&acting(values)), 2, "its search path differs");
    assert_eq!(db.define(&acting(values)), 2);
    db.run(&format!("alter role {} set timezone = 'Asia/Tokyo'", owner.user));
    assert_eq!(db.define(&acting(values)), 3);
}

#[test]
fn a_worker_of_an_owner_who_cannot_log_in_has_the_owners_settings() {
    let db = TestDb::with_workers("work_mem = 5MB");
    let owner = db.owner("owner");
    let shown = ["session_replication_role", "work_mem", "app.tenant", "app.admin"]
        .map(|it| format!("current_setting('{it}')"));
    owner.define(&timed(&format!("sql: insert into log values (concat_ws('|', {}))", shown.join(", "))));
    db.run(&format!(
        "alter role {0} nologin; alter role {0} set app.tenant = a;
         alter role postgres set session_replication_role = replica; alter role postgres set work_mem = '9MB';
         alter role postgres set app.admin = yes",
        owner.user
    ));

    db.on("timed").start("1");

    db.on("timed").wait_for_state("1", "fired");
    assert_eq!(db.logged(), ["origin|5MB|a|"]);
}

#[test]
fn a_background_step_heeds_the_configured_timeouts_and_a_job_keeps_its_own() {
    let db = TestDb::with_workers("");
    let has_both = db.count("pg_settings where name = 'transaction_timeout'") == 1;
    for setting in ["statement_timeout"].into_iter().chain(has_both.then_some("transaction_timeout")) {
        let db = db.sibling();
        db.define(&timed("sql: select pg_sleep(600)"));
        db.define(&job("actions: {sql: select pg_sleep(1.5)}"));
        db.run(&format!("alter database {} set {setting} = '1s'", db.name));

        db.run("select wf_start('timed', 1), wf_start('job', 1)");

        db.on("job").wait_for_state("1", "done");
        db.wait_for("exists (select from wf_problems)");
        assert_eq!(db.rows("select workflow, kind from wf_attempts"), ["timed|timeout"]);
    }
}

#[test]
fn a_job_cannot_release_the_claim_on_its_round() {
    let db = TestDb::with_workflow(&job(&format!(
        "actions: [{{sql: select pg_advisory_unlock_all()}}, {{{}}}, {{sql: insert into log values ('ran')}}]",
        Gate::ACTION
    )));
    db.start("1");
    let gate = Gate::shut(&db);
    let runner = db.connect();
    let drain = runner.run_in_background("call wf_drain()");
    gate.wait_for(1);

    assert_eq!(db.run_due(), 0);
    assert_eq!(db.json("select wf_pause('job', 1)")["status"], "pause_requested");
    gate.open();
    drain.join().unwrap();

    assert_eq!(
        (db.logged().len(), runner.count("pg_locks where locktype = 'advisory' and pid = pg_backend_pid()")),
        (1, 0)
    );
}

#[test]
fn lastval_stays_the_callers() {
    let db = TestDb::new();
    let owner = db.owner("owner");
    owner.define(&timed("[]"));
    owner.run(
        "create table orders (id serial);
         select setval('orders_id_seq', 41);
         create function start() returns trigger language plpgsql as $$ begin perform wf_start('timed', new.id); return null; end $$;
         create trigger start after insert on orders for each row execute function start()",
    );

    owner.run("insert into orders default values");

    assert_eq!(owner.number("select lastval()"), 42);
}
