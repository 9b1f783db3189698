use chrono::{Datelike, Timelike, Weekday};

use super::*;

fn weekdays<const N: usize>(days: [Weekday; N]) -> Days {
    Days { weekdays: WeekdaySet::from_array(days), ..Days::default() }
}

fn last() -> Days {
    Days { last_of_month: true, ..Days::default() }
}

fn dates<const N: usize>(dates: [&str; N]) -> Days {
    Days { dates: dates.map(day).into(), ..Days::default() }
}

fn first_dates(schedule: &Schedule, from: &str, count: usize) -> Vec<String> {
    let runs = schedule.runs_from(&UTC, midnight(day(from))).take(count);
    runs.map(|run| local(run, UTC).date_naive().to_string()).collect()
}

#[test]
fn the_billing_schedule_is_right_on_every_day_of_a_leap_year() {
    let zone = chrono_tz::Europe::Stockholm;
    let billing = plans([
        (weekdays([Weekday::Mon]), &[]),
        (last(), &[at(23, 30)]),
        (weekdays([Weekday::Sat, Weekday::Sun]), &[every(3 * HOUR)]),
        (all_days(), &[Times::Every { period: HOUR, from: 6 * HOUR, to: 18 * HOUR }]),
    ]);
    let mut expected = Vec::new();
    let mut weekday = 0; // 2024 began on a Monday.
    for (month, length) in (1..).zip([31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]) {
        for day in 1..=length {
            let times: Vec<(u32, u32)> = match weekday {
                0 => Vec::new(),
                _ if day == length => vec![(23, 30)],
                5 | 6 => (0..8).map(|third| (3 * third, 0)).collect(),
                _ => (6..=18).map(|hour| (hour, 0)).collect(),
            };
            expected.extend(times.into_iter().map(|(hour, minute)| (month, day, hour, minute)));
            weekday = (weekday + 1) % 7;
        }
    }
    let runs = billing.runs_from(&zone, instant("2024-01-01 00:00 +01:00")).map(|run| local(run, zone));
    let runs =
        runs.take_while(|run| run.year() == 2024).map(|it| (it.month(), it.day(), it.hour(), it.minute()));
    assert_eq!(runs.collect::<Vec<_>>(), expected);
}

#[test]
fn the_last_day_follows_the_length_of_the_month() {
    for schedule in [plans([(last(), &[at(0, 0)])]), cron("0 0 L * *")] {
        assert_eq!(
            first_dates(&schedule, "2024-01-01", 4),
            ["2024-01-31", "2024-02-29", "2024-03-31", "2024-04-30"]
        );
        assert_eq!(first_dates(&schedule, "2100-02-01", 1), ["2100-02-28"]);
    }
}

#[test]
fn a_short_month_has_no_31st() {
    let schedule = plans([(Days { of_month: [31].into(), ..Days::default() }, &[at(0, 0)])]);
    assert_eq!(first_dates(&schedule, "2024-02-01", 2), ["2024-03-31", "2024-05-31"]);
}

#[test]
fn the_29th_of_february_comes_only_in_leap_years() {
    let schedule = cron("0 0 29 2 *");
    assert_eq!(first_dates(&schedule, "2093-01-01", 2), ["2096-02-29", "2104-02-29"]);
    assert_eq!(
        schedule.last_run_in(&UTC, i64::MIN, wall("2104-02-28 00:00")),
        Some(wall("2096-02-29 00:00"))
    );
}

#[test]
fn cron_takes_a_day_of_the_month_or_a_weekday() {
    assert_eq!(
        first_dates(&cron("0 0 1 * fri"), "2024-04-25", 3),
        ["2024-04-26", "2024-05-01", "2024-05-03"]
    );
    assert_eq!(first_dates(&cron("0 0 * * 5L"), "2024-04-01", 2), ["2024-04-26", "2024-05-31"]);
}

#[test]
fn a_schedule_that_can_never_run_has_no_runs() {
    let hidden = plans([(all_days(), &[]), (last(), &[at(6, 0)]), (dates(["2030-01-01"]), &[at(6, 0)])]);
    for schedule in [cron("0 0 30 2 *"), plans([]), hidden] {
        assert!(!schedule.can_ever_run());
        assert_eq!(schedule.runs_from(&UTC, i64::MIN).next(), None);
        assert_eq!(schedule.last_run_in(&UTC, i64::MIN, i64::MAX), None);
    }
}

#[test]
fn a_schedule_of_dates_ends_after_the_last() {
    let schedule = plans([(dates(["0001-01-01", "2024-02-29", "9999-12-31"]), &[at(6, 0)])]);
    assert!(schedule.can_ever_run());
    assert_eq!(first_dates(&schedule, "0001-01-01", 9), ["0001-01-01", "2024-02-29", "9999-12-31"]);
    assert_eq!(schedule.last_run_in(&UTC, 0, wall("9000-01-01 00:00")), Some(wall("2024-02-29 06:00")));
}

#[test]
fn the_calendar_runs_from_the_year_1_to_9999() {
    for schedule in [cron("* * * * *"), daily(&[every(MINUTE)], ClockChanges::default())] {
        assert_eq!(schedule.runs_from(&UTC, i64::MIN).next(), Some(wall("0001-01-01 00:00")));
        assert_eq!(schedule.runs_from(&UTC, wall("9999-12-31 23:00")).count(), 60);
        assert_eq!(schedule.runs_from(&UTC, i64::MAX).next(), None);
        assert_eq!(schedule.last_run_in(&UTC, i64::MIN, i64::MAX), Some(wall("9999-12-31 23:59")));
        assert_eq!(schedule.last_run_in(&UTC, i64::MIN, i64::MIN), None);
    }
}

#[test]
fn a_range_starts_afresh_each_day_and_leaves_midnight_to_the_next() {
    let schedule = plans([(weekdays([Weekday::Mon, Weekday::Tue]), &[every(7 * HOUR), every(12 * HOUR)])]);
    let expected = ["00:00", "07:00", "12:00", "14:00", "21:00"].map(|time| format!("{time} +00:00"));
    assert_eq!(times_on(&schedule, UTC, "2024-01-02"), expected);
    assert!(runs_on(&schedule, UTC, "2024-01-03").is_empty());
}

#[test]
fn the_last_run_after_a_long_outage_is_found_without_walking_through_it() {
    struct Counting(std::cell::Cell<u32>);
    impl Zone for Counting {
        fn offset_at(&self, _: i64) -> i32 {
            self.0.set(self.0.get() + 1);
            0
        }
        fn next_change(&self, _: i64) -> Option<i64> {
            None
        }
    }
    let (zone, now) = (Counting(0.into()), wall("2090-06-01 12:00"));
    assert_eq!(cron("* * * * *").last_run_in(&zone, 0, now + SECOND), Some(now));
    assert!(zone.0.get() < 10);
}
