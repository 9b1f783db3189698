//! Secrets, private data and what has been deleted stay out of sight.

use crate::charts::{CHILD, acting, job, parent, timed};
use crate::groups::{group, runs};
use crate::harness::*;

/// Longer than the server quotes, and with a character that it would escape.
const SECRET: &str = "hunter2\"-0123456789-0123456789-0123456789-0123456789-0123456789-0123456789";

/// The owner has a table `vault` that refuses every row, and a `reader` has all other rights.
fn with_secret(definition: &str) -> (TestDb, Connection, Connection) {
    let db = TestDb::new();
    let (owner, reader) = (db.owner("owner"), db.user("reader"));
    owner.run(
        "create table vault (token text constraint sealed check (false));
         create table known (token text primary key);
         create table later (token text references known initially deferred)",
    );
    let top = format!(
        "params: {{token: {{value: '{SECRET}', secret: true}}, batch: {{value: many}}}}\nprivate: {{key: '{SECRET}'}}\n"
    );
    owner.define(&format!("{definition}{top}"));
    owner.run(&format!("select wf_grant(name, '{}', '{{read, start, send, work, operate}}') from wf_definitions where owner is not null", reader.user));
    (db, owner, reader)
}

fn all_views(reader: &Connection) -> String {
    let views = reader.rows("select viewname from pg_views where viewname like 'wf\\_%'");
    views.iter().flat_map(|view| reader.rows(&format!("select v::text from {view} v"))).collect()
}

const LEAKS: [(&str, &str); 6] = [
    ("23514", "sql: insert into vault values (wf.params->>'token')"),
    ("23514", "sql: insert into vault values (wf.private::text)"),
    ("22P02", "sql: select upper(wf.params::text)::int"),
    ("22P02", "{if: (wf.private->>'key')::int > 0, then: []}"),
    ("22P02", "sql: select (wf.private->>'key')::jsonb"),
    ("22007", "send: {event: e, delay: {sql: \"left(wf.private->>'key', 6)\"}}"),
];

#[test]
fn only_the_owner_gets_the_error_of_sql_that_reads_a_secret() {
    for (code, action) in LEAKS {
        let (_db, owner, reader) = with_secret(&acting(action));
        let go = "select wf_start('acting', 1); select wf_send_event('acting', 1, 'go')";

        let shown = reader.fails(code, go);

        assert!(!format!("{shown:?}").to_lowercase().contains("hunter"), "{shown:?}");
        assert_contains(shown.where_().unwrap(), "state \"idle\"");
        assert_eq!(shown.constraint(), (code == "23514").then_some("sealed"));
        assert_contains(&format!("{:?}", owner.fails(code, go)).to_lowercase(), "hunter");
    }
}

#[test]
fn no_view_shows_a_reader_the_secret_in_a_background_failure() {
    let at_commit = ("23503", "sql: insert into later values (wf.private->>'key')");
    for (code, action) in LEAKS[..5].iter().chain([&at_commit]) {
        let (_db, owner, reader) = with_secret(&timed(action));
        reader.run("select wf_start('timed', 1)");

        reader.run("call wf_drain()");

        assert_eq!(reader.rows("select sqlstate from wf_problems"), [*code]);
        assert!(!all_views(&reader).to_lowercase().contains("hunter"), "{action}");
        assert!(!owner.row("select message from wf_problems").contains("SQL that reads a secret"));
    }
}

#[test]
fn a_guards_error_is_withheld_from_wf_explain_event_and_through_a_nested_call() {
    let guarded =
        acting("[]").replace("target: acted", "target: acted\n        guard: (wf.private->>'key')::int > 0");
    let (_db, owner, reader) = with_secret(&guarded);
    owner.on("acting").start("1");
    owner.define(&timed("sql: select wf_send_event('acting', 1, 'go')"));
    owner.run(&format!(
        "select wf_grant('timed', '{}', '{{read}}'), wf_start('timed', 1); select wf_run_due()",
        reader.user
    ));

    for call in ["wf_explain_event('acting', 1, 'go')", "wf_available_events('acting', 1)"] {
        assert!(!format!("{:?}", reader.fails("22P02", &format!("select {call}"))).contains("hunter"));
    }
    assert!(!all_views(&reader).contains("hunter"));
}

#[test]
fn other_errors_and_those_raised_on_purpose_stay_as_they_are() {
    let go = "select wf_start('acting', 1); select wf_send_event('acting', 1, 'go')";
    let (_db, _, reader) = with_secret(&acting("sql: select (wf.params->>'batch')::int"));
    assert_contains(reader.fails("22P02", go).message(), "\"many\"");

    let (_db, owner, reader) = with_secret(&acting("[]"));
    owner.run("create function refuse(jsonb) returns void language plpgsql as $$ begin raise 'over the limit'; end $$");
    owner.define(&acting("sql: select refuse(wf.private)"));
    assert_eq!(reader.fails("P0001", go).message(), "over the limit");
}

#[test]
fn a_sender_cannot_have_a_plan_with_a_secret_printed() {
    let (db, _, reader) =
        with_secret(&acting("sql: insert into known values (wf.params->>'token'), (wf.private::text)"));
    let script = "set client_min_messages = log; set debug_print_plan = on; set debug_print_rewritten = on;
                  select wf_start('acting', 1); select wf_send_event('acting', 1, 'go')";

    let notices = db.cluster.errors_of("psql", &["-X", "-U", &reader.user, "-c", script, &db.name]);

    let words = notices.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_contains(&words, "PLANNEDSTMT");
    // The bytes of "hunter".
    assert!(!words.contains("104 117 110 116 101 114"));
    assert_eq!(db.count("known"), 2);
}

#[test]
fn private_defaults_and_a_parameter_that_becomes_secret_are_masked() {
    let definition = |secret| {
        format!(
            "name: w\nparams: {{pin: {{value: hunter1, secret: {secret}}}}}\nprivate: {{a: [hunter2]}}\ninitial: a\nstates: {{a: {{}}}}"
        )
    };
    let db = TestDb::with_workflow(&definition(false));
    let reader = db.user("reader").on("w");
    db.run(&format!(
        r#"select wf_grant('w', '{}', '{{read}}'), wf_set_row('w', 'r', '{{"pin": "hunter3"}}')"#,
        reader.user
    ));
    db.run("select wf_start('w', 'plain'), wf_start('w', row_name => 'r')");
    assert_eq!(reader.get("r")["params"]["pin"], "hunter3");

    db.define(&definition(true));

    let seen = format!("{} {} {}", all_views(&reader), reader.get("r"), reader.get("plain"));
    assert!(!seen.contains("hunter"), "{seen}");
    assert_eq!(db.count("wf_definitions where source like '%hunter1%hunter2%'"), 2);
}

#[test]
fn a_row_that_is_fed_back_keeps_its_secrets() {
    let db = TestDb::with_workflow(
        "name: w\nparams: {own: {secret: true}, usual: {value: u, secret: true}, n: {value: 1}}\ninitial: a\nentry: {merge: wf.params}\nstates: {a: {}}",
    );
    db.run(r#"select wf_set_row('w', 'r', '{"own": "o"}')"#);

    db.run(r#"select wf_set_row(workflow, row_name, params || '{"n": 2}') from wf_workflow_table"#);

    db.run("select wf_start('w', row_name => 'r')");
    assert_eq!(db.data("r"), json!({"own": "o", "usual": "u", "n": 2}));
    db.fails("22023", "select wf_set_row(workflow, 'copy', params) from wf_workflow_table");
}

#[test]
fn a_problems_flow_goes_with_the_problem() {
    let own_flow = "problems: {flows: {default: child}}\n";
    for flow in ["", own_flow] {
        for removal in
            ["select wf_delete('job', 1)", "select wf_stop('job', 1)", "select wf_drop('job', true)"]
        {
            let db = TestDb::with_workflow(CHILD)
                .using(&(job("actions: {sql: select 1 / 0}") + flow + "retention: 1 day"));
            db.start("1");
            db.run_due();
            db.resolve("1", "restart_problem_flow");
            assert_eq!(db.count("wf_instances"), 3);

            db.run(removal);
            db.advance_and_run_due("2 days");

            assert_eq!(
                db.count("workflow_engine.instance") + db.count("workflow_engine.task"),
                0,
                "{removal}"
            );
        }
    }
}

#[test]
fn drop_owned_is_a_drop_with_cascade() {
    let db = TestDb::new();
    let owner = db.owner("owner");
    owner.define(CHILD);
    owner.run(&group("own", "members: child"));
    owner.run("select wf_define_lookup('l', 'select 1'), wf_define_suspension('{name: s, groups: own, windows: {from: monday 1:00, to: monday 2:00}}')");
    let db = db.using(&parent(""));
    db.run(&group("g", "members: child"));
    db.run("select wf_start('parent', 1), wf_run_group('g'); select wf_run_due()");
    db.user("stranger").fails("42501", &format!("drop owned by {}", owner.user));

    db.run(&format!("drop owned by {0}; drop role {0}", owner.user));
    db.run_due();

    assert_eq!(
        (db.view("wf_problems", "kind"), runs(&db)),
        (vec!["subprocess_failed".into()], vec!["failed".into()])
    );
    assert_eq!(db.rows("select name from workflow_engine.object where id > 0 order by 1"), ["g", "parent"]);
    assert_eq!(db.count("workflow_engine.instance where workflow_id > 0"), 1);
}

#[test]
fn a_secret_that_has_gone_into_a_row_or_a_raised_event_is_not_quoted() {
    let stored = "{sql: insert into kept values (wf.private->>'key')}";
    let raising = "{raise: {event: r, payload: wf.private}}";
    for (code, first, then) in [
        ("23514", stored, "go: {actions: {sql: update kept set n = -1}}"),
        (
            "22P02",
            "[]",
            &*format!(
                "go: {{actions: {raising}}}, r: {{actions: {{sql: \"select (wf.payload->>'key')::int\"}}}}"
            ),
        ),
        (
            "22P02",
            "[]",
            &*format!("go: {{actions: {raising}}}, r: {{guard: \"(wf.payload->>'key')::int > 0\"}}"),
        ),
    ] {
        let (_db, owner, reader) = with_secret("name: w\ninitial: a\nstates: {a: {}}\n");
        owner.run("create table kept (token text, n int check (n > 0))");
        owner.define(&format!(
            "{{name: w, private: {{key: hunter2}}, initial: a, states: {{a: {{entry: {first}, on: {{{then}}}}}}}}}"
        ));
        reader.run("select wf_start('w', 1)");
        let go = "select wf_send_event('w', 1, 'go')";

        assert!(!format!("{:?}", reader.fails(code, go)).contains("hunter"), "{then}");
        assert_contains(&format!("{:?}", owner.fails(code, go)), "hunter");
        // The owner's, since its failed step may still hold the instance's lock.
        owner.run("select wf_enqueue_event('w', 1, 'go'); select wf_run_due()");
        assert_eq!(reader.rows("select sqlstate from wf_problems"), [code]);
        assert!(!all_views(&reader).contains("hunter"), "{then}");
    }
}
