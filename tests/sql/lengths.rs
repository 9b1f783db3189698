//! Lengths of time on the calendar, and values that SQL computes.

use crate::charts::{CHILD, FAIL_FUNCTION, job, parent, task};
use crate::harness::*;
use crate::schedules::set_clock;

/// Logs `wf.now`, as the workflow's SQL shows it, whenever its timer fires.
fn ticking(top: &str, timer: &str) -> String {
    format!(
        "name: ticking\n{top}\ninitial: a\nstates:\n  a:\n    after:\n      {timer}\n      \
         actions:\n        sql: insert into log values (to_char(wf.now, 'YYYY-MM-DD HH24:MI'))"
    )
}

fn ticks(definition: &str, start: &str, data: Value, length: &str) -> Vec<String> {
    let db = TestDb::with_workflow(definition);
    set_clock(&db, start);
    db.start_with("1", data);
    db.advance_and_run_due(length);
    db.logged()
}

#[test]
fn months_and_years_are_the_calendars_and_count_from_the_first_instant() {
    let from = |timer, start, length| ticks(&ticking("", timer), start, json!({}), length);

    assert_eq!(
        from("every: 1 month", "2030-01-31", "90 days"),
        ["2030-02-28 00:00", "2030-03-31 00:00", "2030-04-30 00:00"]
    );
    assert_eq!(from("every: 2 years", "2032-02-29", "4 years"), ["2034-02-28 00:00", "2036-02-29 00:00"]);
    assert_eq!(from("delay: 1 month 1 hour", "2030-02-01", "1 year"), ["2030-03-01 01:00"]);
}

#[test]
fn a_monthly_timer_returns_to_its_day_after_an_outage() {
    let db = TestDb::with_workflow(&ticking("", "every: 1 month"));
    set_clock(&db, "2030-01-31");
    db.start("1");
    db.run("set workflow_engine.fake_outage = on");

    db.advance_and_run_due("100 days");

    assert_eq!(db.view("wf_agenda", "due_at::date"), ["2030-05-31"]);
}

#[test]
fn a_day_is_the_zones_only_if_the_definition_names_one() {
    let daily = |top| ticking(top, "every: 1 day");
    let start = "2030-03-30 09:00 Europe/Berlin";
    assert_eq!(ticks(&daily("time_zone: Europe/Berlin"), start, json!({}), "36 hours"), ["2030-03-31 09:00"]);

    let db = TestDb::new();
    db.run(&format!("alter database {} set timezone = 'Europe/Berlin'", db.name));
    db.run("set timezone = 'Asia/Tokyo'");
    let db = db.using(&daily(""));
    set_clock(&db, start);
    db.start("1");
    db.advance_and_run_due("36 hours");
    assert_eq!(db.logged(), ["2030-03-31 10:00"]);
    db.fails("WF001", &format!("select wf_define({})", quote(&daily("time_zone: Berlin"))));
}

#[test]
fn retention_sends_retries_and_refreshes_count_months_too() {
    let keys = "timeout: 3 months\nretry: {retries: 1, delay: 1 month}";
    let definition = task(keys) + "retention: 1 month\nentry: {send: {event: later, delay: 2 months}}";
    let db = TestDb::with_workflow(&definition);
    set_clock(&db, "2030-02-01");
    db.start("1");
    let agenda = || db.view("wf_agenda", "kind, due_at::date");
    assert_eq!(agenda(), ["send|2030-04-01", "timeout|2030-05-01"]);

    db.run(&db.claim("chores").fail(""));
    assert_eq!(agenda(), ["send|2030-04-01", "timeout|2030-06-01"]);

    db.run("select wf_stop('task', 1); select wf_define_lookup('l', 'select 1', '1 month')");
    assert_eq!(agenda(), ["expire|2030-03-01"]);
    assert_eq!(db.row("select refresh_every, next_refresh_at::date from wf_lookups"), "1 mon|2030-03-01");
}

#[test]
fn a_computed_delay_or_period_is_text_or_an_interval_and_null_arms_nothing() {
    let from = |timer, data| ticks(&ticking("", timer), "2030-01-31", data, "2 months");
    let (delay, every) = ("delay: {sql: wf.data->>'in'}", "every: {sql: (wf.data->>'in')::interval}");

    assert_eq!(from(delay, json!({"in": "2 days"})), ["2030-02-02 00:00"]);
    assert_eq!(from(delay, json!({"in": "-2 days"})), ["2030-01-31 00:00"]);
    assert_eq!(from(every, json!({"in": "1 month"})), ["2030-02-28 00:00", "2030-03-31 00:00"]);
    assert_eq!([from(delay, json!({})), from(every, json!({}))].concat(), [""; 0]);
}

#[test]
fn a_value_is_computed_once_when_its_state_is_entered() {
    let db = TestDb::with_workflow(&ticking("", "id: poll\n      every: {sql: wf.data->>'in'}"));
    db.start_with("1", json!({"in": "1 hour"}));
    db.run(r#"select wf_set_data('ticking', 1, '{"in": "1 minute"}')"#);

    assert_eq!(db.advance_and_run_due("2 hours"), 2);

    assert_eq!(db.view("wf_agenda", "timer, due_at::time"), ["poll|03:00:00"]);
}

#[test]
fn a_computed_value_that_does_not_fit_fails_the_step() {
    let db = TestDb::with_workflow(CHILD);
    for (definition, value) in [
        (ticking("", "delay: {sql: wf.data->'v'}"), json!(5)),
        (ticking("", "delay: {sql: wf.data->'v'}"), json!("1,5 hours")),
        (ticking("", "every: {sql: wf.data->'v'}"), json!("0s")),
        (task("timeout: {sql: wf.data->'v'}"), json!("-1 hour")),
        (task("retry: {retries: {sql: wf.data->'v'}}"), json!(1.5)),
        (task("retry: {retries: 1, backoff: {sql: wf.data->'v'}}"), json!("NaN")),
        (parent("concurrency: {sql: wf.data->'v'}"), json!(0)),
    ] {
        db.define(&crate::charts::renamed(&definition, "unfit"));
        db.fails(
            "22023",
            &format!("select wf_start('unfit', 1, {})", quote(&json!({"v": value}).to_string())),
        );
    }
}

const POLICY: &str = "retry:
  retries: {sql: wf.data->>'retries'}
  delay: {sql: wf.data->>'delay'}
  backoff: {sql: wf.data->'backoff'}
  max_delay: {sql: wf.data->>'most'}";

#[test]
fn a_computed_retry_policy_applies_and_its_nulls_are_the_defaults() {
    let failing = "actions: {sql: select fail('P0001')}";
    for definition in [job(&format!("{failing}\n{POLICY}")), job(failing) + POLICY] {
        let db = TestDb::new();
        db.run(FAIL_FUNCTION);
        let db = db.using(&definition);
        db.start_with("full", json!({"retries": 3, "delay": "1 minute", "backoff": 3, "most": "5 minutes"}));
        db.start_with("part", json!({"retries": 2}));
        db.start("none");

        db.advance_and_run_due("1 hour");

        let attempts = "select string_agg(to_char(at, 'MI:SS'), ' ' order by at) from wf_attempts group by key order by key";
        assert_eq!(db.rows(attempts), ["00:00 01:00 04:00 09:00", "00:00", "00:00 00:10 00:30"]);
    }
}

#[test]
fn a_computed_timeout_and_concurrency_apply() {
    let db =
        TestDb::with_workflow(&task("timeout: {sql: wf.data->>'limit'}\nretry: {retries: 1, delay: 0s}"));
    db.start_with("1", json!({"limit": "1 hour"}));
    db.start("2");
    db.advance_and_run_due("1 day");
    assert_eq!(db.rows("select key, at::time from wf_attempts order by at"), ["1|01:00:00", "1|02:00:00"]);

    let db = TestDb::with_workflow(CHILD).using(&parent("count: 5\nconcurrency: {sql: wf.data->'width'}"));
    db.start_with("narrow", json!({"width": 2}));
    db.start("wide");
    db.run_due();
    assert_eq!(db.count("wf_instances where workflow = 'child'"), 7);
}
