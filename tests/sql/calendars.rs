//! Business calendars: their arithmetic in SQL, the timers and schedules that use them, and their changes.

use crate::charts::{office, ringing};
use crate::harness::*;

const TWO_DAYS: &str = "{delay: 2 business days, event: ring}";

/// It is Tuesday 1 January, 10:00.
fn in_office(timers: &str) -> TestDb {
    let db = TestDb::new();
    db.run(&office("december 25"));
    db.advance("10 hours");
    db.using(&(ringing(timers) + "calendar: office"))
}

fn group(days: &str) -> String {
    let schedule = format!("{{calendar: office, day_plans: {{days: {days}, times: '06:00'}}}}");
    format!("select wf_define_group($${{name: g, members: timed, schedule: {schedule}}}$$)")
}

#[test]
fn sql_has_the_arithmetic_in_the_calendars_zone() {
    let db = TestDb::new();
    db.run("select wf_define_calendar('{name: night, time_zone: Europe/Berlin, day_plans: {days: all, hours: 22:00-06:00}}')");

    assert_eq!(
        db.row("select wf_business_add('night', '2030-03-30 12:00', '7 business hours')"),
        "2030-03-31 04:00:00+00"
    );
    assert_eq!(
        db.row("select wf_business_add('night', '2030-04-02 02:00', '-3 Business Days')"),
        "2030-03-30 03:00:00+00"
    );
    assert_eq!(
        db.row("select wf_business_time('night', '2030-03-29 12:00', '2030-04-02 12:00')"),
        "31:00:00"
    );
    assert!(db.holds("wf_business_time('night', now(), null) is null"));
    assert_eq!(db.row("select name, owner, time_zone from wf_calendars"), "night|postgres|Europe/Berlin");
}

#[test]
fn a_bad_calendar_or_amount_is_refused_and_changes_nothing() {
    let db = in_office(TWO_DAYS);
    let stored = db.row("table wf_calendars");

    for (code, call, part) in [
        ("WF001", "wf_define_calendar('{name: office, day_plans: {days: all, hours: []}}')", "never opens"),
        (
            "WF001",
            "wf_define_calendar('{name: office, day_plans: {days: all, hours: 9-5}}')",
            "invalid hours",
        ),
        (
            "WF001",
            "wf_define_calendar('{name: office, time_zone: Berlin, day_plans: {days: all, hours: 9am-5pm}}')",
            "time zone",
        ),
        ("WF002", "wf_business_add('ofice', now(), '1 business day')", "does not exist"),
        ("22023", "wf_business_add('office', now(), '2 days')", "not an amount of business time"),
        ("22023", "wf_business_add('office', now(), '2 working days')", "not an amount of business time"),
        ("22023", "wf_business_add('office', now(), '1.5 business days')", "part of a business day"),
        ("22023", "wf_business_add('office', now(), '9999999 business days')", "does not reach"),
        ("22023", "wf_business_add('office', 'infinity', '1 business hour')", "does not reach"),
        ("22023", "wf_business_time('office', '-infinity', now())", "does not reach"),
    ] {
        assert_contains(db.fails(code, &format!("select {call}")).message(), part);
    }
    assert_eq!(db.row("table wf_calendars"), stored);
}

#[test]
fn business_time_that_cannot_be_counted_is_refused_when_it_is_defined() {
    let db = TestDb::new();

    for (state, part) in [
        ("after: {delay: 2 business days, target: a}", "has no \"calendar\""),
        ("after: {delay: 2 days, calendar: office, target: a}", "has no effect"),
        ("after: {delay: 2 business weeks, calendar: office, target: a}", "not an amount"),
        ("after: {delay: -2 business days, calendar: office, target: a}", "is negative"),
        ("after: {every: 0 business hours, calendar: office, target: a}", "longer than zero"),
        ("task: {queue: q, timeout: 2 business days}", "cannot be business time"),
    ] {
        let define = format!("select wf_define('{{name: w, initial: a, states: {{a: {{{state}}}}}}}')");
        assert_contains(db.fails("WF001", &define).message(), part);
    }
}

#[test]
fn a_missing_calendar_is_a_warning_and_then_fails_the_step() {
    let source = ringing(TWO_DAYS) + "calendar: office";
    let db = TestDb::with_workflow(&source);

    assert_eq!(
        db.row("select severity, message from wf_check()"),
        "warning|calendar \"office\" does not exist"
    );
    db.fails("WF002", "select wf_start('timed', 1)");
}

#[test]
fn delays_and_periods_count_in_their_calendar() {
    for (timer, fired) in [
        ("delay: 8 business hours", &["01-02 10:00"][..]),
        ("delay: 4 business days", &["01-07 10:00"]),
        ("delay: {sql: \"2 + 2 || ' business days'\"}", &["01-07 10:00"]),
        ("delay: {sql: \"'4 days'\"}", &["01-05 10:00"]),
        ("delay: 1 business day, calendar: weekend", &["01-06 00:00"]),
        ("every: 2 business days", &["01-03 10:00", "01-07 10:00"]),
        ("every: 15 business hours", &["01-02 17:00", "01-04 16:00"]),
        ("every: 2 business days, from: {literal: '2029-12-31 16:00'}", &["01-02 16:00", "01-04 16:00"]),
        ("every: 1 business day, from: {literal: '2030-01-04 11:00'}", &["01-04 11:00", "01-07 11:00"]),
    ] {
        let db = in_office(&format!("{{{timer}, event: ring}}"));
        db.run(
            "select wf_define_calendar('{name: weekend, day_plans: {days: weekends, hours: 00:00-24:00}}')",
        );
        db.start("1");

        db.advance_and_run_due("6 days 12 hours");

        assert_eq!(db.logged(), fired, "{timer}");
    }
}

#[test]
fn computed_business_time_needs_a_calendar_that_reaches_it() {
    let db = TestDb::with_workflow(&ringing("{delay: {sql: wf.data->>'wait'}, event: ring}"));
    let start = r#"select wf_start('timed', 1, '{"wait": "2 business days"}')"#;
    assert_contains(db.fails("22023", start).message(), "there is no \"calendar\"");

    db.run("select wf_define_calendar('{name: fair, day_plans: {days: 2030-05-01, hours: 9am-5pm}}')");
    db.define(&ringing("{delay: {sql: wf.data->>'wait'}, calendar: fair, event: ring}"));

    assert_contains(db.fails("22023", start).message(), "does not reach");
}

#[test]
fn a_changed_calendar_moves_timers_and_sends_either_way() {
    let db = in_office(TWO_DAYS);
    db.define(
        &(ringing(TWO_DAYS)
            + "calendar: office\nentry: {send: {event: ring, delay: 3 business days, hold_for: 1 hour}}"),
    );
    db.run("select wf_start('timed', n) from generate_series(1, 130) n; select wf_pause('timed', 7)");
    let due = || {
        db.rows("select distinct to_char(due_at, 'DD'), hold_until - due_at from wf_agenda where event = 'ring' order by 1")
    };

    for (closed, expected) in [("january 2", ["04|", "07|01:00:00"]), ("may 1", ["03|", "04|01:00:00"])] {
        db.run(&office(closed));
        db.run_due();
        assert_eq!(due(), expected);
    }
    assert_eq!(db.count("workflow_engine.agenda"), 260);
}

#[test]
fn a_timer_does_not_fire_by_the_old_calendar_before_it_has_been_moved() {
    let db = in_office(TWO_DAYS);
    db.start("1");
    db.advance("2 days 1 hour");

    db.run(&office("january 2"));
    db.run_due();

    assert_eq!((db.logged().len(), db.due_times()), (0, vec!["01-04 10:00".to_owned()]));
}

#[test]
fn a_change_to_days_that_have_passed_leaves_a_repeating_timer_its_rhythm() {
    let db = in_office("{every: 3 business days, event: ring}");
    db.start("1");
    db.advance_and_run_due("4 days");

    db.run(&office("january 2"));
    db.advance_and_run_due("5 days");

    assert_eq!(db.logged(), ["01-04 10:00", "01-09 10:00"]);
}

#[test]
fn a_timer_waits_while_its_calendar_has_run_out() {
    let db = in_office(TWO_DAYS);
    db.start("1");

    db.run("select wf_define_calendar('{name: office, day_plans: {days: 2030-01-01, hours: 9am-5pm}}')");
    db.run_due();
    assert_eq!(db.due_times(), ["never"]);
    db.run(&office("may 1"));
    db.run_due();

    assert_eq!(db.due_times(), ["01-03 10:00"]);
}

#[test]
fn timers_of_a_busy_instance_and_of_an_open_transaction_are_moved_afterwards() {
    let db = in_office(TWO_DAYS);
    db.run(&office("january 2"));
    db.run("select wf_start('timed', key) from unnest('{busy, idle}'::text[]) key; select wf_run_due()");
    let other = db.connect();
    other.run("begin; select wf_send_event('timed', 'busy', 'set'); select wf_start('timed', 'late')");

    db.run(&office("may 1"));
    db.run_due();
    assert_eq!(db.due_times(), ["01-03 10:00", "01-04 10:00"]);
    other.run("commit");
    db.advance_and_run_due("1 second");

    assert_eq!(db.due_times(), ["01-03 10:00"; 3]);
    assert_eq!(db.count("workflow_engine.agenda"), 3);
}

#[test]
fn workers_move_another_owners_timers() {
    let db = TestDb::with_workers("");
    let (staff, team) = (db.owner("staff"), db.owner("team"));
    let define = |days| {
        format!("select wf_define_calendar('{{name: c, day_plans: {{days: {days}, hours: 00:00-24:00}}}}')")
    };
    staff.run(&define("2999-01-01"));
    staff.run("select wf_grant('c', 'public', '{read}', kind => 'calendar')");
    team.define(&ringing("{delay: 0.001 business minutes, calendar: c, event: leave}"));
    team.on("timed").start("1");

    staff.run(&define("all"));

    team.on("timed").wait_for_state("1", "left");
}

#[test]
fn a_migration_counts_a_changed_length_from_when_it_was_armed() {
    let db = in_office("{delay: 4 days, event: ring}");
    db.start("1");
    db.advance("1 day");

    for (timer, due) in [
        ("delay: 4 business days", "01-07 10:00"),
        ("every: 2 business days", "01-03 10:00"),
        ("delay: 3 days", "01-04 10:00"),
    ] {
        db.define(&(ringing(&format!("{{{timer}, event: ring}}")) + "calendar: office"));
        db.run("select wf_migrate('timed', 1)");
        assert_eq!(db.due_times(), [due], "{timer}");
    }
    db.run(&office("january 2"));
    db.run_due();

    assert_eq!(db.due_times(), ["01-04 10:00"]);
}

#[test]
fn a_schedule_has_its_calendars_days_and_zone_and_follows_its_changes() {
    let db = in_office(TWO_DAYS);
    db.run(&group("last business"));
    let next = || db.row("select next_run_at from wf_groups");
    assert_eq!(next(), "2030-01-31 06:00:00+00");

    db.run(&office("january 31").replace("name: office", "name: office, time_zone: Asia/Tokyo"));
    db.run_due();

    assert_eq!(next(), "2030-01-29 21:00:00+00");
    assert_eq!(db.count("wf_schedule_preview('g', '2030-01-01', '2031-01-01')"), 12);
    db.advance_and_run_due("29 days");
    assert_eq!(db.data("g")["run_at"], "2030-01-30T06:00:00+09:00");
}

#[test]
fn using_a_calendar_takes_read_and_changing_it_ownership() {
    let db = TestDb::new();
    let (staff, team) = (db.owner("staff"), db.owner("team"));
    staff.run(&office("may 1"));
    team.define(&(ringing(TWO_DAYS) + "calendar: office"));
    let uses = [
        "select wf_business_time('office', now(), now())",
        "select wf_start('timed', 1)",
        &group("business"),
    ];

    uses.iter().for_each(|call| _ = team.fails("42501", call));
    assert_eq!(team.count("wf_calendars"), 0);
    staff.run(&format!("select wf_grant('office', '{}', '{{read}}', kind => 'calendar')", team.user));

    uses.iter().for_each(|call| team.run(call));
    team.fails("42501", &office("may 2"));
    team.fails("42501", "select wf_drop_calendar('office')");
    assert_contains(
        staff.fails("WF004", "select wf_drop_calendar('office')").message(),
        "another role's workflow",
    );
    staff.run(&format!("select wf_revoke('office', '{}', '{{read}}', kind => 'calendar')", team.user));
    staff.run("select wf_drop_calendar('office')");
    team.run("select wf_drop_group('g')");
}

#[test]
fn a_calendar_can_be_dropped_once_nothing_uses_it() {
    let db = in_office(TWO_DAYS);
    db.start("1");
    db.run(&group("business"));
    db.define(&ringing(""));

    for release in ["select wf_stop('timed', 1)", "select wf_drop_group('g')"] {
        db.fails("WF004", "select wf_drop_calendar('office')");
        db.run(release);
    }
    db.run("select wf_drop_calendar('office')");

    assert_eq!(db.count("wf_calendars"), 0);
}

#[test]
fn drop_owned_takes_a_calendar_with_its_users() {
    let db = TestDb::new();
    let team = db.owner("team");
    team.run(&office("may 1"));
    team.define(&(ringing(TWO_DAYS) + "calendar: office"));
    team.run("select wf_start('timed', 1)");

    db.run(&format!("drop owned by {}", team.user));

    assert_eq!(db.count("workflow_engine.object where id > 0"), 0);
}

#[test]
fn a_month_has_one_last_business_run_though_its_day_moves() {
    let db = in_office("{delay: 0s, event: leave}");
    db.define("{name: timed, initial: done, states: {done: {type: final}}}");
    db.run(&office("january 31"));
    db.run(&group("last business"));

    for (time, closed) in [("01-30 18:00", "may 1"), ("02-27 18:00", "february 28"), ("04-02", "may 1")] {
        db.run(&format!("set workflow_engine.fake_now = '2030-{time}'; select wf_run_due()"));
        db.run(&office(closed));
        db.run_due();
    }

    assert_eq!(
        db.rows("select run_at::date from wf_group_runs order by 1"),
        ["2030-01-30", "2030-02-27", "2030-03-29"]
    );
}

#[test]
fn without_read_nothing_follows_the_calendar_and_what_needs_it_ends_visibly() {
    let db = TestDb::new();
    db.run(&office("may 1"));
    let team = db.owner("team").on("timed");
    db.run("select wf_grant('office', 'public', '{read}', kind => 'calendar')");
    team.define(&(ringing("{every: 2 business days, event: ring}") + "calendar: office"));
    team.start("1");
    team.run(&group("last business"));

    db.run("select wf_revoke('office', 'public', '{read}', kind => 'calendar')");
    db.run(&office("january 2, january 31"));
    db.run_due();
    assert_eq!(
        (team.due_times(), team.row("select next_run_at::date from wf_groups")),
        (vec!["01-03 09:00".to_owned()], "2030-01-31".to_owned())
    );
    team.advance_and_run_due("2 months");
    team.resolve("1", "skip");

    assert_eq!(team.row("select g.enabled, r.status from wf_groups g, wf_group_runs r"), "f|failed");
    assert_eq!(team.due_times(), [""; 0]);
    team.fails("42501", "select wf_enable_group('g')");
}

#[test]
fn a_send_keeps_its_hold_for_while_its_calendar_has_run_out() {
    let db = in_office("");
    db.define(
        &(ringing("")
            + "calendar: office\nentry: {send: {event: ring, delay: 2 business days, hold_for: 3 days}}"),
    );
    db.start("1");

    for change in [
        "select wf_define_calendar('{name: office, day_plans: {days: 2030-01-01, hours: 9am-5pm}}')",
        &office("may 1"),
    ] {
        db.run(change);
        db.run_due();
    }

    assert_eq!(db.view("wf_agenda", "hold_until - due_at"), ["3 days"]);
}
