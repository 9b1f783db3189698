use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::calendar::{DAY, HOUR, Zone};

/// UTC, but for an hour of summer time from March 2025, 00:00, to April, 01:00.
struct TestZone;

impl TestZone {
    fn summer() -> std::ops::Range<i64> {
        micros("2025-03-01 00:00")..micros("2025-04-01 00:00")
    }
}

impl Zone for TestZone {
    fn offset_at(&self, instant: i64) -> i32 {
        if Self::summer().contains(&instant) { 3600 } else { 0 }
    }

    fn next_change(&self, after: i64) -> Option<i64> {
        [Self::summer().start, Self::summer().end].into_iter().find(|&change| change > after)
    }
}

fn read(keys: &str) -> Outcome<GroupSchedule> {
    let (group, warnings) = read_group(&format!("name: g\nmembers: a\nschedule: {{{keys}}}"))?;
    Ok((group.schedule.unwrap(), warnings))
}

fn plan(days: &str, times: &str) -> String {
    format!("day_plans: {{days: {days}, times: {times}}}")
}

/// The runs in the first `days` of 2024, which began on a Monday.
fn runs(keys: &str, days: i64, format: &str) -> String {
    let (calendar, from) = (read(keys).unwrap().0.runs, micros("2024-01-01 00:00"));
    let runs = calendar.runs_from(&TestZone, from).take_while(|&run| run < from + days * DAY);
    let shown =
        runs.map(|run| chrono::DateTime::from_timestamp_micros(run).unwrap().format(format).to_string());
    shown.collect::<Vec<_>>().join(" ")
}

#[test]
fn days_are_read_as_people_write_them() {
    for (days, expected) in [
        ("Monday", "1 8"),
        ("mon", "1 8"),
        ("[TUES, thurs, Saturdays]", "2 4 6"),
        ("'mon, wed'", "1 3 8"),
        ("weekdays", "1 2 3 4 5 8"),
        ("weekends", "6 7"),
        ("fri-mon", "1 5 6 7 8"),
        ("all", "1 2 3 4 5 6 7 8"),
        ("[1st, 2nd, 3rd, 4th, 5, 06]", "1 2 3 4 5 6"),
        ("2024-01-03", "3"),
    ] {
        assert_eq!(runs(&plan(days, "6:00"), 8, "%-d"), expected, "{days}");
    }
    assert_eq!(runs(&plan("last", "6:00"), 60, "%F"), "2024-01-31 2024-02-29");
}

#[test]
fn times_are_read_as_people_write_them() {
    for (times, expected) in [
        ("[23:30, 6:00, '06:00', 7:00:15]", "06:00:00 07:00:15 23:30:00"),
        ("[12am, 12 PM, 6:30pm]", "00:00:00 12:00:00 18:30:00"),
        ("{every: 1 hour, from: 22:00, to: 24:00}", "22:00:00 23:00:00"),
        ("[{every: 30m, to: 1:00}, 9:00]", "00:00:00 00:30:00 01:00:00 09:00:00"),
        ("{every: 1 day, from: 5:00}", "05:00:00"),
    ] {
        assert_eq!(runs(&plan("monday", times), 2, "%T"), expected, "{times}");
    }
}

#[test]
fn intervals_are_read_as_people_write_them() {
    for (spellings, second_run) in [
        (&["90 minutes", "1h30m", "1 hour 30 mins", "1.5 hours", "PT1H30M", "01:30"][..], "01:30:00"),
        (&["5m", "5 Min", "PT5M", "300s"], "00:05:00"),
        (&["1 hour", "hour"], "01:00:00"),
    ] {
        for every in spellings {
            let runs = runs(&plan("all", &format!("{{every: {every}}}")), 1, "%T");
            assert_eq!(runs.split(' ').nth(1), Some(second_run), "{every}");
        }
    }
}

#[test]
fn cron_takes_names_steps_and_the_last_day() {
    assert_eq!(runs("cron: 5/30 6 * JAN sat-sun", 7, "%a %R"), "Sat 06:05 Sat 06:35 Sun 06:05 Sun 06:35");
    assert_eq!(runs("cron: 0 0 L * *", 60, "%F"), "2024-01-31 2024-02-29");
}

#[test]
fn policies_are_read() {
    let count = |schedule: &GroupSchedule, day| {
        let runs = schedule.runs.runs_from(&TestZone, micros(day) - HOUR);
        runs.take_while(|&run| run < micros(day) + HOUR).count()
    };
    let counts = |schedule| ["2025-03-01 00:00", "2025-04-01 00:00"].map(|day| count(schedule, day));
    let usual = read("cron: 30 0 * * *").unwrap().0;
    assert_eq!((usual.time_zone.is_none(), counts(&usual)), (true, [1, 1]));
    let other =
        read("cron: 30 0 * * *, overlap: queue, missed: all, dst_gap: skip, dst_repeat: twice").unwrap().0;
    assert_eq!((other.overlap, other.missed, counts(&other)), (Overlap::Queue, Missed::All, [0, 2]));
}

#[test]
fn faulty_day_plans_are_refused() {
    for (days, times, part) in [
        ("Wensday", "6:00", "mean \"wednesday\""),
        ("mon-frday", "6:00", "mean \"friday\""),
        ("lsat", "6:00", "mean \"last\""),
        ("holidays", "6:00", "unrecognized day \"holidays\""),
        ("32", "6:00", "invalid day \"32\""),
        ("12-25", "6:00", "invalid day \"12-25\""),
        ("2023-02-29", "6:00", "a date that exists"),
        ("[]", "6:00", "day plan has no days"),
        ("all", "null", "times: []"),
        ("all", "6", "invalid time of day \"6\""),
        ("all", "6:60", "invalid time of day"),
        ("all", "13pm", "invalid time of day"),
        ("all", "24:00", "Only \"to\" can be 24:00"),
        ("all", "every 5m", "Write a range as a map"),
        ("all", "{from: 6:00}", "has no \"every\""),
        ("all", "{every: 15}", "has no unit"),
        ("all", "{every: 0m}", "shorter than a second"),
        ("all", "{every: 1.5s}", "whole number of seconds"),
        ("all", "{every: -5m}", "invalid interval"),
        ("all", "{every: 2 days}", "longer than a day"),
        ("all", "{every: P1M}", "longer than a day"),
        ("all", "{every: 99999999999999999999999 h}", "longer than a day"),
        ("all", "{every: 1h, from: 22:00, to: 6:00}", "ends before it begins"),
    ] {
        assert_one(&read(&plan(days, times)).unwrap_err(), part);
    }
}

#[test]
fn faulty_schedules_are_refused() {
    for (keys, part) in [
        ("", "has no \"day_plans\" or \"cron\""),
        ("cron: '@daily', day_plans: []", "cannot have both"),
        ("cron: '@daily', timezone: UTC", "mean \"time_zone\""),
        ("cron: '@daily', overlap: queu", "mean \"queue\""),
        ("cron: 0 0 6 * * *", "expected 5 fields, but found 6"),
        ("cron: 60 6 * * *", "minute (0-59)"),
        ("cron: 0 6 * * someday", "unrecognized name or character"),
        ("cron: '@reboot'", "unrecognized nickname"),
    ] {
        assert_one(&read(keys).unwrap_err(), part);
    }
}

#[test]
fn a_schedule_that_can_never_run_is_a_warning() {
    for keys in ["cron: 0 0 30 2 *", "day_plans: []", &plan("all", "[]")] {
        assert_one(&read(keys).unwrap().1, "schedule can never run");
    }
}

#[test]
fn a_plan_hidden_by_earlier_ones_is_a_warning() {
    let warnings = |first, second| {
        read(&format!("day_plans: [{{days: {first}, times: 1:00}}, {{days: {second}, times: 2:00}}]"))
            .unwrap()
            .1
    };
    for (first, second) in [("all", "last"), ("weekdays", "mon"), ("last", "31"), ("mon", "2024-01-01")] {
        assert_one(&warnings(first, second), "day plan never applies");
    }
    assert!(warnings("31", "last").is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn odd_text_is_refused_or_gives_a_schedule_that_runs_as_it_says(
        text in "([0-9]{1,2}|[-:., ]|é|PT|m|h|pm|mon|st){0,5}",
        pattern in "((\\*|\\*|\\*|[1-9]|[0-9*/,LW#?+é-]{1,4}) ){5}",
    ) {
        let text = format!("'{text}'");
        let every = format!("{{every: {text}}}");
        let cron = format!("cron: '{pattern}'");
        for keys in [plan(&text, "6:00"), plan("all", &text), plan("all", &every), cron] {
            match read(&keys) {
                Ok((schedule, warnings)) => {
                    let runs = schedule.runs.runs_from(&TestZone, 0).next().is_some();
                    prop_assert_eq!(runs, warnings.is_empty(), "{}", keys);
                }
                Err(faults) => prop_assert!(faults.iter().any(|it| it.is_error() && it.place.line == 3)),
            }
        }
    }
}
