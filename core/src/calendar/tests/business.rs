use std::ops::Range;

use chrono::{Datelike, Weekday};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::properties::near_a_change;
use super::*;
use crate::definition::business_length;
use crate::definition::scheduling::read_calendar;

const OFFICE: &str = "{name: office, day_plans: [
    {days: [2030-04-19, december 25], hours: []},
    {days: friday, hours: '09:00-14:00'},
    {days: weekdays, hours: ['09:00-12:00', '13:00-17:00']}]}";
const NIGHTS: &str = "{name: nights, day_plans: [{days: mon-sat, hours: '22:00-06:00'}]}";

fn hours_of(source: &str) -> OpeningHours {
    read_calendar(source).unwrap().0.hours
}

fn berlin(text: &str) -> i64 {
    zone::first_reaching(wall(text), &BERLIN)
}

fn shown(instant: Option<i64>) -> String {
    instant.map_or("never".to_owned(), |it| local(it, BERLIN).format("%F %R").to_string())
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
        (NIGHTS, "2030-03-30 22:00", "7 business hours", "2030-03-31 06:00"),
        (NIGHTS, "2030-04-14 02:00", "1 business day", "2030-04-16 02:00"),
        (NIGHTS, "2030-04-15 02:00", "1 business day", "2030-04-16 22:00"),
    ] {
        let time = BusinessTime { hours: &hours_of(calendar), zone: &BERLIN };
        assert_eq!(shown(time.add(berlin(start), length(amount))), end, "{start} and {amount}");
    }
}

#[test]
fn a_calendar_of_dates_runs_out() {
    let hours = hours_of("{name: fair, day_plans: {days: [2030-05-01, 2030-05-03], hours: '10:00-12:00'}}");
    let add = |amount| shown(BusinessTime { hours: &hours, zone: &BERLIN }.add(0, length(amount)));

    assert_eq!([add("4 business hours"), add("1 business day")], ["2030-05-03 12:00", "2030-05-03 10:00"]);
    assert_eq!([add("5 business hours"), add("2 business days"), add("-1 business hour")], ["never"; 3]);
}

#[test]
fn a_short_day_does_not_move_the_periods_after_it() {
    let time = BusinessTime { hours: &hours_of(OFFICE), zone: &BERLIN };
    let mut last = berlin("2030-04-11 16:00");
    let mut count = Count { origin: Origin::Instant(last), length: BusinessLength::Days(1) };

    let ends = [(); 2].map(|()| {
        count = time.period_after(count, last);
        last = time.end(count).unwrap();
        shown(Some(last))
    });

    assert_eq!(ends, ["2030-04-12 14:00", "2030-04-15 16:00"]);
}

/// Each weekday's spans from Monday on, in minutes, and the days of the month that are holidays.
#[derive(Clone, Debug)]
struct Week(Vec<Vec<Range<i64>>>, Vec<u32>);

impl Week {
    fn on(&self, day: NaiveDate) -> &[Range<i64>] {
        if self.1.contains(&day.day()) { &[] } else { &self.0[day.weekday() as usize] }
    }

    fn hours(&self) -> OpeningHours {
        let holidays = (Days { of_month: self.1.iter().copied().collect(), ..Days::default() }, Vec::new());
        let days = WeekdaySet::ALL.iter(Weekday::Mon).zip(&self.0).map(|(day, spans)| {
            let spans = spans.iter().map(|it| it.start * MINUTE..it.end * MINUTE).collect();
            (Days { weekdays: WeekdaySet::single(day), ..Days::default() }, spans)
        });
        OpeningHours::new(&std::iter::once(holidays).chain(days).collect::<Vec<_>>()).unwrap()
    }
}

/// Split days, night shifts, whole days and overlaps, often with an edge where the clocks change.
fn week() -> impl Strategy<Value = Week> {
    let start = prop_oneof![0..16_i64, 0..96_i64, 84..96_i64];
    let span =
        (start, prop_oneof![1..8_i64, 1..=96_i64]).prop_map(|(from, length)| from * 15..(from + length) * 15);
    let days = prop::collection::vec(prop::collection::vec(span, 0..3), 7);
    (days, prop::collection::vec(1..=31_u32, 0..3))
        .prop_filter("most days are closed", |(days, _)| days.iter().filter(|it| !it.is_empty()).count() > 3)
        .prop_map(|(days, holidays)| Week(days, holidays))
}

/// A minute, as someone who watches the clock finds it.
struct Minute {
    instant: i64,
    /// In minutes. It does not go back with the clock.
    furthest: i64,
    shown: i64,
    /// The latest day whose hours it is in.
    day: Option<NaiveDate>,
}

fn minute_of(day: NaiveDate) -> i64 {
    midnight(day) / MINUTE
}

fn minutes(week: &Week, zone: Tz, first: i64, count: i64) -> Vec<Minute> {
    let mut furthest = i64::MIN;
    let minute = |number| {
        let instant = first + number * MINUTE;
        let shown = local(instant, zone).naive_local().and_utc().timestamp() / 60;
        furthest = furthest.max(shown);
        let today = DateTime::from_timestamp(furthest * 60, 0).unwrap().date_naive();
        let holds =
            |&day: &NaiveDate| week.on(day).iter().any(|it| it.contains(&(furthest - minute_of(day))));
        Minute { instant, furthest, shown, day: [today, today.pred_opt().unwrap()].into_iter().find(holds) }
    };
    (0..count).map(minute).collect()
}

fn counted_days(week: &Week, minutes: &[Minute], start: usize, days: usize) -> i64 {
    let open = minutes[start..].iter().find(|it| it.day.is_some()).unwrap();
    let (first, mut time) = (open.day.unwrap(), open.shown - minute_of(open.day.unwrap()));
    let day = first.iter_days().filter(|&day| !week.on(day).is_empty()).nth(days).unwrap();
    let is_open = |time: i64| week.on(day).iter().any(|span| span.contains(&time));
    if !is_open(time) {
        let closing = (0..=time).rev().find(|&it| is_open(it - 1));
        time = closing.or((0..).find(|&it| is_open(it))).unwrap();
    }
    minutes.iter().find(|it| it.furthest >= minute_of(day) + time).unwrap().instant
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..ProptestConfig::with_cases(300) })]

    #[test]
    fn the_arithmetic_agrees_with_a_count_of_the_minutes(
        week in week(),
        (zone, near) in near_a_change(),
        earlier in 0..4 * 1440_usize,
        (amount, days) in (1..3000_usize, 1..4_usize),
    ) {
        let minutes = minutes(&week, zone, near - near % MINUTE - 7 * DAY, 28 * 1440);
        let start = 8 * 1440 - earlier;
        let (from, time) = (minutes[start].instant, BusinessTime { hours: &week.hours(), zone: &zone });
        let is_open = |minute: &&Minute| minute.day.is_some();
        let length = amount as i64 * MINUTE;

        let counted = minutes[start..start + 3 * amount].iter().filter(is_open).count() as i64 * MINUTE;
        prop_assert_eq!(time.between(from, from + 3 * length), Some(counted));
        prop_assert_eq!(time.between(from + 3 * length, from), Some(-counted));
        if let Some(last) = minutes[start..].iter().filter(is_open).nth(amount - 1) {
            prop_assert_eq!(time.add(from, BusinessLength::Time(length)), Some(last.instant + MINUTE));
        }
        if let Some(first) = minutes[1440..start].iter().filter(is_open).nth_back(amount - 1) {
            prop_assert_eq!(time.add(from, BusinessLength::Time(-length)), Some(first.instant));
        }
        let end = time.add(from, BusinessLength::Days(days as i32));
        prop_assert_eq!(end, Some(counted_days(&week, &minutes, start, days)));
    }

    #[test]
    fn each_period_ends_where_its_multiple_does(
        week in week(),
        (zone, near) in near_a_change(),
        (is_days, size, later) in (any::<bool>(), 1..4_i32, 0..6 * DAY),
    ) {
        let (start, time) = (near - 3 * DAY, BusinessTime { hours: &week.hours(), zone: &zone });
        let times = |count: i32| match is_days {
            true => BusinessLength::Days(count * size),
            false => BusinessLength::Time(i64::from(count * size) * 3 * HOUR),
        };

        let count = time.period_after(Count { origin: Origin::Instant(start), length: times(1) }, start + later);

        let mut ends = (1..).map(|count| time.add(start, times(count)));
        prop_assert_eq!(time.end(count), ends.find(|&end| end > Some(start + later)).unwrap());
    }
}
