use std::ops::Range;

use chrono::{Datelike, Weekday};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::properties::near_a_change;
use super::*;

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
        prop_assert_eq!(end, Some(counted_days(&week, &minutes, start, days).max(from)));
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
