use std::collections::BTreeSet;

use chrono::{MappedLocalTime, Timelike};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

/// Days on which the clocks change. Nuuk skips the hour before midnight, and St John's went back over it.
const CHANGES: &[(Tz, &str)] = &[
    (BERLIN, "2024-03-31"),
    (BERLIN, "2024-10-27"),
    (CHICAGO, "2024-03-10"),
    (CHICAGO, "2024-11-03"),
    (CAIRO, "2024-04-26"),
    (CAIRO, "2024-10-31"),
    (LORD_HOWE, "2024-04-07"),
    (LORD_HOWE, "2024-10-06"),
    (chrono_tz::America::Nuuk, "2024-03-30"),
    (chrono_tz::America::St_Johns, "2006-10-29"),
];

/// A zone, and an instant less than two days before a change or soon after it.
pub fn near_a_change() -> impl Strategy<Value = (Tz, i64)> {
    (select(CHANGES), -DAY..DAY).prop_map(|((zone, date), off)| (zone, start_of_day(day(date), &zone) + off))
}

/// Mostly at night, when the clocks change.
fn time() -> impl Strategy<Value = i64> {
    prop_oneof![0..40_i64, 276..288_i64, 0..288_i64].prop_map(|fives| fives * 5 * MINUTE)
}

fn changes() -> impl Strategy<Value = ClockChanges> {
    (select(&[DstGap::Shift, DstGap::Skip]), select(&[DstRepeat::Once, DstRepeat::Twice]))
        .prop_map(|(gap, repeat)| ClockChanges { gap, repeat })
}

fn range(minutes: impl Strategy<Value = i64>) -> impl Strategy<Value = Times> {
    (minutes, time(), time()).prop_map(|(minutes, one, other)| Times::Every {
        period: minutes * MINUTE,
        from: one.min(other),
        to: one.max(other),
    })
}

fn schedule() -> impl Strategy<Value = Schedule> {
    let times = prop::collection::vec(prop_oneof![time().prop_map(Times::At), range(1..200_i64)], 1..4);
    let patterns = select(&["*/7 * * * *", "0 * * * *", "15 0-3 * * *", "0,30 0,2,23 * * *", "30 2 * * sun"]);
    prop_oneof![
        (times, changes()).prop_map(|(times, changes)| daily(&times, changes)),
        (patterns, changes()).prop_map(|(pattern, changes)| Schedule::from_cron(pattern, changes).unwrap()),
    ]
}

fn two_days(schedule: &Schedule, zone: Tz, from: i64) -> Vec<i64> {
    schedule.runs_from(&zone, from).take_while(|&run| run < from + 2 * DAY).collect()
}

/// What chrono makes of a fixed wall time.
fn expected_runs(wall: i64, zone: Tz, changes: ClockChanges) -> Vec<i64> {
    let naive = DateTime::from_timestamp_micros(wall).unwrap().naive_utc();
    match zone.from_local_datetime(&naive).map(|it| it.timestamp_micros()) {
        MappedLocalTime::Ambiguous(first, second) if changes.repeat == DstRepeat::Twice => {
            vec![first, second]
        }
        MappedLocalTime::Single(first) | MappedLocalTime::Ambiguous(first, _) => vec![first],
        MappedLocalTime::None if changes.gap == DstGap::Skip => Vec::new(),
        MappedLocalTime::None => expected_runs(wall + MINUTE, zone, changes),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_next_run_is_later_than_now_and_is_the_one_previewed(
        schedule in schedule(),
        (zone, from) in near_a_change(),
    ) {
        let preview: Vec<_> = schedule.runs_from(&zone, from).take(40).collect();
        let mut now = from - 1;
        for previewed in preview {
            prop_assert!(previewed > now);
            prop_assert_eq!(schedule.runs_from(&zone, now + 1).next(), Some(previewed));
            now = previewed;
        }
    }

    #[test]
    fn the_last_run_is_the_last_of_the_runs(
        schedule in schedule(),
        (zone, from) in near_a_change(),
        length in 0..2 * DAY,
    ) {
        let last = schedule.runs_from(&zone, from).take_while(|&run| run <= from + length).last();
        prop_assert_eq!(schedule.last_run_in(&zone, from, from + length), last);
        if let Some(last) = last {
            prop_assert_eq!(schedule.last_run_in(&zone, last, last), Some(last));
        }
    }

    #[test]
    fn fixed_times_agree_with_chrono(
        times in prop::collection::vec(time(), 1..6),
        changes in changes(),
        (zone, from) in near_a_change(),
    ) {
        let walls = (-2..4).flat_map(|days| times.iter().map(move |time| (from / DAY + days) * DAY + time));
        let expected: BTreeSet<_> = walls.flat_map(|wall| expected_runs(wall, zone, changes)).collect();
        let expected: Vec<_> = expected.range(from..from + 2 * DAY).copied().collect();
        let times: Vec<_> = times.into_iter().map(Times::At).collect();
        prop_assert_eq!(two_days(&daily(&times, changes), zone, from), expected);
    }

    #[test]
    fn a_fast_range_agrees_with_watching_the_clock(
        times in range(select(&[1, 5, 10, 15, 30])),
        changes in changes(),
        (zone, start) in near_a_change(),
    ) {
        let Times::Every { period, from, to } = times else { unreachable!() };
        let start = start / MINUTE * MINUTE;
        let expected = (0..2 * 24 * 60).map(|minute| start + minute * MINUTE).filter(|&instant| {
            let time = i64::from(local(instant, zone).num_seconds_from_midnight()) * SECOND;
            (from..=to).contains(&time) && (time - from) % period == 0
        });
        prop_assert_eq!(two_days(&daily(&[times], changes), zone, start), expected.collect::<Vec<_>>());
    }

    #[test]
    fn a_weekly_window_holds_from_its_beginning_to_its_end(
        (from, to) in ((0..7_i64, time()), (0..7_i64, time())),
        (zone, now) in near_a_change(),
    ) {
        let (from, to) = (from.0 * DAY + from.1, to.0 * DAY + to.1);
        // A gap would close a shorter pause between one week's window and the next.
        prop_assume!((from - to).rem_euclid(WEEK) > HOUR);
        let windows = [Window::Weekly { from, to }];
        let begins = next_suspension(&windows, &zone, now).unwrap();
        let ends = suspended_until(&windows, &zone, begins).unwrap();
        prop_assert!(now < begins && begins < ends);
        prop_assert_eq!(suspended_until(&windows, &zone, begins - 1), None);
        prop_assert_eq!(suspended_until(&windows, &zone, ends - 1), Some(ends));
        prop_assert_eq!(suspended_until(&windows, &zone, ends), None);
    }
}
