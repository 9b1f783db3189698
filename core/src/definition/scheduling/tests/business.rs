use chrono::{NaiveDateTime, TimeZone};
use chrono_tz::Europe::Berlin;

use super::*;
use crate::calendar::{BusinessLength, BusinessTime, Count, OpeningHours, Origin};
use crate::definition::business_length;

const OFFICE: &str = "{name: office, day_plans: [
    {days: [2030-04-19, december 25], hours: []},
    {days: friday, hours: '09:00-14:00'},
    {days: weekdays, hours: ['09:00-12:00', '13:00-17:00']}]}";
const NIGHTS: &str = "{name: nights, day_plans: [{days: mon-sat, hours: '22:00-06:00'}]}";

fn hours_of(source: &str) -> OpeningHours {
    read_calendar(source).unwrap().0.hours
}

fn berlin(text: &str) -> i64 {
    NaiveDateTime::parse_from_str(text, "%F %R")
        .unwrap()
        .and_local_timezone(Berlin)
        .unwrap()
        .timestamp_micros()
}

fn shown(instant: Option<i64>) -> String {
    instant.map_or("never".to_owned(), |it| Berlin.timestamp_micros(it).unwrap().format("%F %R").to_string())
}

fn length(text: &str) -> BusinessLength {
    business_length(text).unwrap().ok().unwrap()
}

#[test]
fn sums_are_those_that_the_manual_gives() {
    // 2030-04-12 is a Friday, and the clocks go forward on 2030-03-31.
    for (calendar, start, amount, end) in [
        (OFFICE, "2030-04-12 09:00", "5 business hours", "2030-04-12 14:00"),
        (OFFICE, "2030-04-12 09:00", "301 business minutes", "2030-04-15 09:01"),
        (OFFICE, "2030-04-15 11:30", "1 business hour", "2030-04-15 13:30"),
        (OFFICE, "2030-04-13 11:30", "0 business hours", "2030-04-13 11:30"),
        (OFFICE, "2030-04-15 10:00", "-1 business hour", "2030-04-15 09:00"),
        (OFFICE, "2030-04-15 10:00", "-1.5 business hours", "2030-04-12 13:30"),
        (OFFICE, "2030-04-11 16:00", "1 business day", "2030-04-12 14:00"),
        (OFFICE, "2030-04-11 16:00", "2 business days", "2030-04-15 16:00"),
        (OFFICE, "2030-04-12 12:30", "1 business day", "2030-04-15 12:00"),
        (OFFICE, "2030-04-12 14:00", "1 business day", "2030-04-16 09:00"),
        (OFFICE, "2030-04-13 11:30", "0 business days", "2030-04-15 09:00"),
        (OFFICE, "2030-04-18 10:00", "1 business day", "2030-04-22 10:00"),
        (OFFICE, "2030-04-22 10:00", "-1 business day", "2030-04-18 10:00"),
        (OFFICE, "2035-12-24 10:00", "1 business day", "2035-12-26 10:00"),
        (OFFICE, "2030-04-12 09:00", "2147483648 business days", "never"),
        (OFFICE, "2030-04-12 09:00", "9999999999 business hours", "never"),
        (NIGHTS, "2030-03-30 22:00", "7 business hours", "2030-03-31 06:00"),
        (NIGHTS, "2030-04-14 02:00", "1 business day", "2030-04-16 02:00"),
        (NIGHTS, "2030-04-15 02:00", "1 business day", "2030-04-16 22:00"),
    ] {
        let time = BusinessTime { hours: &hours_of(calendar), zone: &Berlin };
        assert_eq!(shown(time.add(berlin(start), length(amount))), end, "{start} and {amount}");
    }
}

#[test]
fn a_calendar_of_dates_runs_out() {
    let hours = hours_of("{name: fair, day_plans: {days: [2030-05-01, 2030-05-03], hours: '10:00-12:00'}}");
    let add = |amount| shown(BusinessTime { hours: &hours, zone: &Berlin }.add(0, length(amount)));

    assert_eq!([add("4 business hours"), add("1 business day")], ["2030-05-03 12:00", "2030-05-03 10:00"]);
    assert_eq!([add("5 business hours"), add("2 business days"), add("-1 business hour")], ["never"; 3]);
}

#[test]
fn a_short_day_does_not_move_the_periods_after_it() {
    let time = BusinessTime { hours: &hours_of(OFFICE), zone: &Berlin };
    let mut last = berlin("2030-04-11 16:00");
    let mut count = Count { origin: Origin::Instant(last), length: BusinessLength::Days(1) };

    let ends = [(); 2].map(|()| {
        count = time.period_after(count, last);
        last = time.end(count).unwrap();
        shown(Some(last))
    });

    assert_eq!(ends, ["2030-04-12 14:00", "2030-04-15 16:00"]);
}
