use std::rc::Rc;

use super::*;
use crate::calendar::{BusinessTime, HOUR};
use crate::definition::tests::Utc;

fn read(plans: &str) -> Outcome<Calendar> {
    read_calendar(&format!("{{name: c, day_plans: [{plans}]}}"))
}

fn schedule(keys: &str) -> Outcome<Group> {
    read_group(&format!("{{name: g, members: a, schedule: {{{keys}}}}}"))
}

#[test]
fn days_and_hours_are_read_as_people_write_them() {
    for (days, hours, open_in_2030) in [
        ("december 25", "'09:00-17:00'", 8),
        ("'Dec  24, 25th December'", "9am - 5pm", 16),
        ("[15, feb 29, sept 1]", "'9:00\u{2013}10:00'", 13),
        ("may 1", "'09:00-12:00, 13:00-17:00'", 7),
        ("may 1", "['13:00-17:00', '09:00-14:00']", 8),
        ("may 1", "'22:00-6:00'", 8),
        ("may 1", "'09:00-05:00'", 20),
        ("may 1", "'18:00-00:00'", 6),
        ("all", "'00:00-24:00'", 365 * 24),
    ] {
        let (calendar, warnings) = read(&format!("{{days: {days}, hours: {hours}}}")).unwrap();
        let time = BusinessTime { hours: &calendar.hours, zone: &Utc };
        let open = time.between(micros("2030-01-01 00:00"), micros("2031-01-01 00:00"));
        assert_eq!((open, warnings.len()), (Some(open_in_2030 * HOUR), 0), "{days} {hours}");
    }
}

#[test]
fn each_fault_of_a_calendar_names_its_cause() {
    for (plans, part) in [
        ("", "never opens"),
        ("{days: all, hours: []}", "never opens"),
        ("{days: all}", "has no \"hours\""),
        ("{days: all, hours: 9-17}", "invalid hours \"9-17\""),
        ("{days: all, hours: closed}", "hours: []"),
        ("{days: all, hours: '9:00-5:00'}", "5pm"),
        ("{days: all, hours: '00:00-00:00'}", "00:00-24:00"),
        ("{days: all, hours: '24:00-06:00'}", "Only an end"),
        ("{days: february 30, hours: '09:00-17:00'}", "invalid day"),
        ("{days: [december 24, 25], hours: '09:00-17:00'}", "every month"),
        ("{days: business, hours: '09:00-17:00'}", "cannot be business days"),
    ] {
        assert_one(&read(plans).unwrap_err(), part);
    }
    let late_holiday = "{days: all, hours: '09:00-17:00'}, {days: may 1, hours: []}";
    assert_one(&read(late_holiday).unwrap().1, "never applies");
    assert_one(&read(&late_holiday.replace("all", "weekdays")).unwrap().1, "in most years");
}

#[test]
fn a_schedule_keeps_to_a_calendars_days() {
    let plans = "{days: [january 1, 2030-01-31], hours: []}, {days: weekdays, hours: '09:00-17:00'}";
    let hours = Rc::new(read(plans).unwrap().0.hours);
    for (days, expected) in [
        ("business", ["2030-01-02", "2030-01-03", "2030-01-04", "2030-01-07"]),
        ("first business", ["2030-01-02", "2030-02-01", "2030-03-01", "2030-04-01"]),
        ("Last business day", ["2030-01-30", "2030-02-28", "2030-03-29", "2030-04-30"]),
        ("[last business, january 5]", ["2030-01-05", "2030-01-30", "2030-02-28", "2030-03-29"]),
    ] {
        let (group, _) =
            schedule(&format!("calendar: c, day_plans: {{days: {days}, times: '06:00'}}")).unwrap();
        let runs = group.schedule.unwrap().runs.with_business_days(hours.clone());
        let first: Vec<_> = runs.runs_from(&Utc, micros("2030-01-01 00:00")).take(4).collect();
        assert_eq!(first, expected.map(|day| micros(&format!("{day} 06:00"))), "{days}");
    }
    assert_one(&schedule("day_plans: {days: business, times: '06:00'}").unwrap_err(), "no \"calendar\"");
    assert_one(&schedule("calendar: c, cron: '@daily'").unwrap().1, "days that the calendar closes");
}
