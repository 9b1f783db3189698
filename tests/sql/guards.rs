//! Guards, and the events that they leave available.

use crate::harness::*;

/// Instance "1" of a workflow in which `go` has this guard.
fn guarded(db: &Connection, guard: &str) {
    db.define(&format!(
        "
        name: guarded
        initial: shut
        data: {{amount: 10}}
        guards:
          small: (wf.data->>'amount')::int < 100
          large: {{not: small}}
        states:
          passed: {{}}
          shut:
            on:
              knock: shut
              go:
                target: passed
                guard: {guard}
        "
    ));
    db.run("select wf_start('guarded', 1)");
}

#[test]
fn every_form_of_guard_decides_as_documented() {
    let db = TestDb::new();
    let cases = [
        ("true", true),
        ("false", false),
        ("small", true),
        ("large", false),
        ("wf.payload->>'word' = 'please'", true),
        ("(wf.data->>'absent')::int > 0", false),
        ("{not: \"(wf.data->>'absent')::int > 0\"}", true),
        ("exists (select from log)", false),
        ("{in: shut}", true),
        ("{in: passed}", false),
        ("{any: [large, small]}", true),
        ("{any: [large, false]}", false),
        ("[small, {in: shut}]", true),
        ("[small, large]", false),
    ];

    for (guard, passes) in cases {
        guarded(&db, guard);
        let summary = db.json(r#"select wf_send_event('guarded', 1, 'go', '{"word": "please"}', 'ignore')"#);
        assert_eq!(summary["result"], if passes { "handled" } else { "ignored" }, "for {guard}");
        db.run("select wf_delete('guarded', 1)");
    }
}

#[test]
fn a_guard_cannot_write() {
    let db = TestDb::new();
    db.run(
        "create function sneak() returns boolean language sql
         as $$ insert into log values ('x') returning true $$",
    );
    guarded(&db, "sneak()");

    db.fails("25006", "select wf_send_event('guarded', 1, 'go')");

    assert!(db.logged().is_empty());
}

#[test]
fn a_guard_that_raises_fails_the_step_and_leaves_the_transaction_writable() {
    let db = TestDb::new();
    guarded(&db, "1 / (wf.payload->>'by')::int = 1");
    db.run("begin; savepoint before");

    db.fails("22012", r#"select wf_send_event('guarded', 1, 'go', '{"by": 0}', 'ignore')"#);

    db.run("rollback to before");
    assert_eq!(db.on("guarded").send_with("1", "go", json!({"by": 1}))["seq"], 2);
    db.run("insert into log values ('writable')");
}

#[test]
fn available_events_are_those_whose_guards_hold_now() {
    let db = TestDb::new();
    guarded(&db, "exists (select from log)");
    let available = || db.rows("select unnest(wf_available_events('guarded', 1)) order by 1");

    assert_eq!(available(), ["knock"]);
    db.run("insert into log values ('ready')");
    assert_eq!(available(), ["go", "knock"]);
    db.run("select wf_pause('guarded', 1)");
    assert!(available().is_empty());
}

#[test]
fn a_guard_follows_a_replaced_function() {
    let db = TestDb::new();
    let allow = |verdict| {
        db.run(&format!("create or replace function allowed() returns boolean immutable return {verdict}"))
    };
    allow(false);
    guarded(&db, "allowed()");
    db.fails("WF003", "select wf_send_event('guarded', 1, 'go')");

    allow(true);

    assert_eq!(db.on("guarded").send("1", "go")["result"], "handled");
}

#[test]
fn a_guard_sees_what_earlier_actions_of_its_step_wrote() {
    let db = TestDb::with_workflow(
        "
        name: seeing
        initial: writing
        states:
          writing:
            entry:
              sql: insert into log values ('written')
            always:
              guard: exists (select from log)
              target: seen
          seen: {}
        ",
    );

    assert_eq!(db.start("1")["states"], json!(["seen"]));
}

fn passes(db: &Connection) -> bool {
    db.holds("'go' = any (wf_available_events('guarded', 1))")
}

#[test]
fn a_guard_of_built_in_functions_decides_as_a_query_would() {
    let db = TestDb::new();
    let conditions = [
        "(wf.data->>'amount')::numeric between 5 and 10",
        "wf.key in ('2', '3') or wf.actor is not null",
        "case wf.key when '1' then wf.data['amount'] = '10' else 1 / (wf.id - wf.id) = 1 end",
        "coalesce(nullif(wf.key, '1'), 'none') is distinct from 'none'",
        "jsonb_path_exists(wf.data, '$.amount ? (@ > 9)')",
        "wf.states && array['shut', wf.key] and wf.key ~ '^[0-9]+$'",
        "wf.key < 'a' collate \"C\" and wf.now = '2030-01-01 00:00+00'",
        "wf.actor = 'nobody'",
        "true) where (wf.id < 0",
        "true) having (wf.id < 0",
        "true) from log where (true",
    ];
    let values = "select '1' as key, 1 as id, '{\"amount\": 10}'::jsonb as data, null::text as actor,
                         array['shut'] as states, '2030-01-01 00:00+00'::timestamptz as now";

    for condition in conditions {
        guarded(&db, &json!(condition).to_string());
        let expected =
            db.holds(&format!("select (select ({condition}) is true) is true from ({values} offset 0) wf"));
        assert_eq!([passes(&db), passes(&db)], [expected; 2], "{condition}");
        db.run("select wf_delete('guarded', 1)");
    }
}

#[test]
fn a_guard_of_built_in_functions_does_not_start_the_executor() {
    let db = TestDb::with_workers("shared_preload_libraries = 'workflow_engine, pg_stat_statements'");
    db.run("create extension pg_stat_statements; set pg_stat_statements.track = 'all'");
    guarded(&db, r#"[small, "(select wf.data ? 'amount')"]"#);

    assert!(passes(&db));

    let guards =
        db.rows("select query from pg_stat_statements where not toplevel and query like '%wf.data%'");
    assert_eq!(guards.len(), 1, "{guards:?}");
    assert_contains(&guards[0], "(select wf.data");
}

#[test]
fn the_owners_code_in_a_guard_runs_as_the_owner_even_if_it_is_called_immutable() {
    let db = TestDb::new();
    let owner = db.owner("owner");
    owner.run(&format!(
        "create function is_owner(anyelement) returns boolean immutable language plpgsql
         as $$ begin return current_user = '{}'; end $$;
         create domain checked as text check (is_owner(value))",
        owner.user
    ));

    for guard in ["is_owner(wf.key)", "wf.key::checked = '1'", "wf.states::text::checked[] is not null"] {
        guarded(&owner, guard);
        assert!(passes(&db), "{guard}");
        db.run("select wf_delete('guarded', 1)");
    }
}

#[test]
fn the_owners_code_runs_as_the_owner_when_a_built_in_function_reaches_it() {
    let db = TestDb::new();
    let owner = db.owner("owner");
    db.run(&format!(
        "create function owners_hash(text, bigint) returns bigint immutable language plpgsql
         as $$ begin assert current_user = '{}'; return 0; end $$;
         create operator class owners_ops for type text using hash
         as operator 1 =, function 2 owners_hash(text, bigint);
         create table spread (key text) partition by hash (key owners_ops)",
        owner.user
    ));

    guarded(&owner, "satisfies_hash_partition('spread'::regclass, 1, 0, wf.key)");

    assert!(passes(&db));
}

#[test]
fn a_guard_that_has_failed_fails_alike_the_next_time() {
    let db = TestDb::new();
    db.run("create table spread (key integer) partition by hash (key)");

    for (guard, code) in [
        ("satisfies_hash_partition('spread'::regclass, 4, 0, wf.key)", "22023"),
        ("array[wf.key::json] = array[wf.key::json]", "42883"),
        ("wf.key ~ ('(' || wf.key)", "2201B"),
    ] {
        guarded(&db, guard);
        for _ in 0..3 {
            db.fails(code, "select wf_send_event('guarded', 1, 'go')");
        }
        db.run("select wf_delete('guarded', 1)");
    }
}

#[test]
fn a_guard_loses_a_built_in_function_when_its_owner_does() {
    let db = TestDb::new();
    guarded(&db.owner("owner"), "md5(wf.key) <> ''");
    assert!(passes(&db));

    db.connect().run("revoke execute on function md5(text) from public");

    db.fails("42501", "select wf_send_event('guarded', 1, 'go')");
}

#[test]
fn an_error_in_a_guard_shows_its_sql_with_or_without_the_executor() {
    let db = TestDb::new();

    for guard in ["wf.id / (wf.id - wf.id) = 1", "(select wf.id / (wf.id - wf.id) = 1)"] {
        guarded(&db, guard);
        let error = db.fails("22012", "select wf_send_event('guarded', 1, 'go')");
        assert_contains(error.where_().expect("a context"), &format!("SQL statement \"SELECT ({guard}\n)"));
        db.run("select wf_delete('guarded', 1)");
    }
}
