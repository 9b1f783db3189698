//! A definition means what it seems to, or is refused.

use crate::charts::{CHILD, acting, job, parent, task};
use crate::harness::*;

fn define(definition: &str) -> String {
    format!("select wf_define({})", quote(definition))
}

fn findings(db: &Connection, definition: &str) -> Vec<String> {
    db.rows(&format!("select severity, message from wf_validate({})", quote(definition)))
}

#[test]
fn a_comment_that_would_swallow_a_where_clause_is_refused() {
    let db = TestDb::new();
    db.run("create table price (sku text, p int); insert into price values ('a', 1), ('b', 1)");
    let update = |style| acting(&format!("sql: {style}update price set p = 0 -- note\n  where sku = 'a'"));

    let error = db.fails("WF001", &define(&update("")));

    assert_contains(error.hint().unwrap(), "\"|\"");
    let db = db.using(&update("|\n  "));
    db.start("1");
    db.send("1", "go");
    assert_eq!(db.rows("select p from price order by sku"), ["0", "1"]);
}

#[test]
fn columns_of_one_name_are_refused_where_a_row_is_kept() {
    let db = TestDb::with_workflow(CHILD);
    let query = "select a.id, b.id from log a, log b";

    for definition in [acting(&format!("sql: {query}\ninto: pair")), parent(&format!("for_each: {query}"))] {
        assert_contains(
            db.fails("WF001", &define(&definition)).message(),
            "more than one column named \"id\"",
        );
    }
    db.define(&acting(&format!("sql: {query}")));
}

#[test]
fn an_expression_where_a_constant_belongs_gets_a_hint() {
    let db = TestDb::with_workflow(CHILD);
    for definition in [
        task("").replace("chores", "wf.data->>'tenant'"),
        task("timeout: (wf.data->>'limit')::interval"),
        task("retry: {retries: wf.params->>'retries'}"),
        parent("concurrency: wf.data->'width'"),
        acting("send: {event: e, delay: wf.data->>'days' || ' days'}"),
    ] {
        assert_contains(db.fails("WF001", &define(&definition)).hint().unwrap(), "{sql: ");
    }
    db.fails("WF001", &define(&acting("send: {event: e, id: wf.key}")));
    db.fails("WF001", &define(&task("timeout: {sql: (wf.data->>'days')::int}")));
    db.define(&task("").replace("chores", "Billing::Invoice"));
}

#[test]
fn a_workflow_that_is_named_and_missing_is_a_warning() {
    let db = TestDb::new();
    let warning = ["warning|workflow \"child\" does not exist"];
    let missing = |db: &TestDb, definition: &str| -> Vec<_> {
        findings(db, definition).into_iter().filter(|it| it.contains("does not exist")).collect()
    };
    let naming = [
        parent(""),
        acting("send: {event: e, to: {workflow: child, key: wf.key}}"),
        acting("set_aside: {input: wf.data, reprocess_with: child}"),
        acting("[]") + "problems: {flows: {default: child}}",
    ];

    naming.iter().for_each(|definition| assert_eq!(missing(&db, definition), warning));

    assert_eq!(missing(&db, &parent("").replace("child", "parent")), [""; 0]);
    db.define(CHILD);
    naming.iter().for_each(|definition| assert_eq!(missing(&db, definition), [""; 0]));
}

#[test]
fn a_job_can_use_the_temporary_table_that_it_creates() {
    let db = TestDb::with_workflow(&job("
        actions:
          - sql: create temp table Staging on commit drop as select generate_series(1, 3) n
          - sql: create temp table doubled on commit drop as select 2 * n as n from staging
          - {sql: select sum(n) from pg_temp.doubled, into: total}"));
    db.start("1");
    db.start("2");

    db.run("call wf_drain()");

    assert_eq!(db.view("wf_instances", "key, data->'total'"), ["1|12", "2|12"]);
    let misspelt = job("actions: [{sql: create temp table staging (n int)}, {sql: table stagin}]");
    db.fails("WF001", &define(&misspelt));
    let in_one = job("actions: {sql: create temp table staging (n int); table staging}");
    assert_contains(db.fails("WF001", &define(&in_one)).hint().unwrap(), "use it in the next");
}

#[test]
fn a_statement_that_needs_its_own_transaction_is_refused() {
    let db = TestDb::new();
    for statement in [
        "vacuum log",
        "select 1; vacuum",
        "create index concurrently on log (id)",
        "drop index concurrently i",
        "reindex table concurrently log",
        "reindex schema public",
        "cluster",
        "create database d",
        "alter system reset all",
        "discard all",
        "alter table p detach partition q concurrently",
        "copy log to stdout",
    ] {
        let error = db.fails("WF001", &define(&job(&format!("actions:\n  sql: {statement}"))));
        assert_contains(error.message(), "cannot run in an action");
    }
    db.define(&job(
        "actions: [{sql: analyze log}, {sql: reindex table log}, {sql: create index on log (id)}]",
    ));
}

const DATED: &str = "\
name: dated
params:
  day: {type: date}
  at: {type: timestamptz, value: '2030-01-01 09:00'}
  grace: {type: interval, value: 1 day}
  phone: {type: text, value: +4712345678}
  code: {type: text, value: 12e03}
time_zone: Asia/Tokyo
initial: a
entry: {set: {seen: wf.params}}
states: {a: {}}
";

#[test]
fn a_parameter_is_stored_as_its_writer_meant_it() {
    let db = TestDb::with_workflow(DATED);
    let writer = db.connect();
    writer.run(
        r#"set datestyle = 'iso, dmy'; set timezone = 'America/New_York'; set intervalstyle = sql_standard;
           select wf_set_row('dated', 'own', '{"day": "03/04/2030", "at": "2030-04-03 12:00", "grace": "-1 2:00:00"}');
           select wf_set_row('dated', 'usual', '{"day": "today"}')"#,
    );

    db.run("select wf_start('dated', row_name => 'own'), wf_start('dated', row_name => 'usual')");

    let own = &db.data("own")["seen"];
    assert_eq!((&own["day"], &own["at"]), (&json!("2030-04-03"), &json!("2030-04-03T16:00:00+00:00")));
    assert!(db.holds(&format!("interval '{}' = '-26 hours'", own["grace"].as_str().unwrap())));
    let usual = json!({
        "day": "today", "at": "2030-01-01T00:00:00+00:00", "grace": "1 day", "phone": "+4712345678", "code": "12e03"
    });
    assert_eq!(db.data("usual")["seen"], usual);
}

#[test]
fn a_parameter_that_could_be_misread_is_refused() {
    let db = TestDb::with_workflow(DATED);

    db.fails("22023", r#"select wf_set_row('dated', 'r', '{"day": "2030-01-01", "grace": "1,5 hours"}')"#);
    db.fails("WF001", &define(&DATED.replace("1 day", "1h30")));
    db.fails("WF001", &define(&DATED.replace("2030-01-01 09:00", "03/04/2030")));
}

#[test]
fn both_day_fields_of_cron_must_match_if_either_begins_with_a_star() {
    let db = TestDb::with_workflow(CHILD);
    for (pattern, runs) in
        [("0 0 */2 * sat", 2), ("0 0 13 * */1", 1), ("0 0 13 * sat", 5), ("0 0 1-31/2 * sat", 18)]
    {
        db.run(&crate::groups::group("g", &format!("members: child, schedule: {{cron: '{pattern}'}}")));
        assert_eq!(db.count("wf_schedule_preview('g', '2030-01-01', '2030-02-01')"), runs, "{pattern}");
    }
}

#[test]
fn wf_check_compiles_the_versions_in_use_against_the_database_as_it_is() {
    let db = TestDb::new();
    db.run("create table old (n int); create table older (n int)");
    let reading = |table| {
        format!(
            "name: reader\ninitial: a\nstates:\n  a: {{on: {{go: b}}}}\n  b: {{type: final, entry: {{sql: table {table}}}}}"
        )
    };
    let db = db.using(&reading("older"));
    db.start("ended");
    db.send("ended", "go");
    db.define(&reading("old"));
    db.start("live");
    db.define(&reading("log"));
    assert_eq!(db.count("wf_check()"), 0);

    db.run("drop table old, older");

    assert_eq!(db.rows("select * from wf_check()"), ["reader|2|error|5|relation \"old\" does not exist"]);
    assert_eq!(db.count("wf_check('reader')"), 1);
    db.fails("WF002", "select wf_check('nothing')");
    let stranger = db.user("stranger");
    assert_eq!(stranger.count("wf_check()"), 0);
    stranger.fails("42501", "select wf_check('reader')");
}
