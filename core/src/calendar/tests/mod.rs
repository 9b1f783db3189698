mod business;
mod chart;
mod clock_changes;
mod days;
mod properties;
mod windows;

use chrono::{DateTime, NaiveDate, NaiveDateTime, Offset, TimeZone, WeekdaySet};
use chrono_tz::Tz;

use super::*;

const BERLIN: Tz = chrono_tz::Europe::Berlin;
const CHICAGO: Tz = chrono_tz::America::Chicago;
const CAIRO: Tz = chrono_tz::Africa::Cairo;
const LORD_HOWE: Tz = chrono_tz::Australia::Lord_Howe;
const UTC: Tz = chrono_tz::UTC;

impl Zone for Tz {
    fn offset_at(&self, instant: i64) -> i32 {
        let instant = DateTime::from_timestamp_micros(instant).unwrap().naive_utc();
        self.offset_from_utc_datetime(&instant).fix().local_minus_utc()
    }

    /// chrono-tz does not list its changes, so this bisects a day, and may report one that changes nothing.
    fn next_change(&self, after: i64) -> Option<i64> {
        let (mut before, mut changed) = (after, after + DAY);
        while changed - before > 1 && self.offset_at(changed) != self.offset_at(after) {
            let middle = before.midpoint(changed);
            *(if self.offset_at(middle) == self.offset_at(after) { &mut before } else { &mut changed }) =
                middle;
        }
        Some(changed)
    }
}

fn day(text: &str) -> NaiveDate {
    text.parse().unwrap()
}

fn wall(text: &str) -> i64 {
    NaiveDateTime::parse_from_str(text, "%F %R").unwrap().and_utc().timestamp_micros()
}

/// `2024-03-31 03:00 +02:00`.
fn instant(text: &str) -> i64 {
    DateTime::parse_from_str(text, "%F %R %:z").unwrap().timestamp_micros()
}

fn local(instant: i64, zone: Tz) -> DateTime<Tz> {
    zone.timestamp_micros(instant).unwrap()
}

fn at(hour: i64, minute: i64) -> Times {
    Times::At(hour * HOUR + minute * MINUTE)
}

fn every(period: i64) -> Times {
    Times::Every { period, from: 0, to: DAY }
}

fn all_days() -> Days {
    Days { weekdays: WeekdaySet::ALL, ..Days::default() }
}

fn plans<const N: usize>(plans: [(Days, &[Times]); N]) -> Schedule {
    let plans = plans.map(|(days, times)| DayPlan { days, times: times.to_vec() });
    Schedule::from_day_plans(plans.into(), ClockChanges::default())
}

fn daily(times: &[Times], changes: ClockChanges) -> Schedule {
    Schedule::from_day_plans(vec![DayPlan { days: all_days(), times: times.to_vec() }], changes)
}

fn cron(pattern: &str) -> Schedule {
    Schedule::from_cron(pattern, ClockChanges::default()).unwrap()
}

fn runs_on(schedule: &Schedule, zone: Tz, date: &str) -> Vec<i64> {
    let [begins, ends] = [day(date), day(date).succ_opt().unwrap()].map(|day| start_of_day(day, &zone));
    schedule.runs_from(&zone, begins).take_while(|&run| run < ends).collect()
}

/// Each as `02:30 +02:00`.
fn times_on(schedule: &Schedule, zone: Tz, date: &str) -> Vec<String> {
    runs_on(schedule, zone, date)
        .into_iter()
        .map(|run| local(run, zone).format("%R %:z").to_string())
        .collect()
}
