use super::*;

const USUAL: ClockChanges = ClockChanges { gap: DstGap::Shift, repeat: DstRepeat::Once };
const OTHER: ClockChanges = ClockChanges { gap: DstGap::Skip, repeat: DstRepeat::Twice };

/// The same times, as a day plan and as a cron pattern.
fn both(times: &[Times], pattern: &str, changes: ClockChanges) -> [Schedule; 2] {
    [daily(times, changes), Schedule::from_cron(pattern, changes).unwrap()]
}

#[test]
fn times_in_the_spring_gap_run_once_after_it_or_are_skipped() {
    for (zone, date, hour, expected) in [
        (BERLIN, "2024-03-31", 2, "03:00 +02:00"),
        (CHICAGO, "2024-03-10", 2, "03:00 -05:00"),
        (CAIRO, "2024-04-26", 0, "01:00 +03:00"),
        (LORD_HOWE, "2024-10-06", 2, "02:30 +11:00"),
    ] {
        let (times, pattern) = ([at(hour, 0), at(hour, 15)], format!("0,15 {hour} * * *"));
        for schedule in both(&times, &pattern, USUAL) {
            assert_eq!(times_on(&schedule, zone, date), [expected]);
        }
        for schedule in both(&times, &pattern, OTHER) {
            assert!(runs_on(&schedule, zone, date).is_empty(), "{zone}");
        }
    }
}

#[test]
fn a_repeated_time_runs_the_first_time_round_or_twice() {
    for (zone, date, hour, expected) in [
        (BERLIN, "2024-10-27", 2, ["02:45 +02:00", "02:45 +01:00"]),
        (CHICAGO, "2024-11-03", 1, ["01:45 -05:00", "01:45 -06:00"]),
        (CAIRO, "2024-10-31", 23, ["23:45 +03:00", "23:45 +02:00"]),
        (LORD_HOWE, "2024-04-07", 1, ["01:45 +11:00", "01:45 +10:30"]),
    ] {
        for (changes, count) in [(USUAL, 1), (OTHER, 2)] {
            for schedule in both(&[at(hour, 45)], &format!("45 {hour} * * *"), changes) {
                assert_eq!(times_on(&schedule, zone, date), expected[..count]);
            }
        }
    }
}

#[test]
fn an_every_minute_schedule_runs_in_every_minute_of_long_and_short_days() {
    for (zone, date, minutes) in [
        (BERLIN, "2024-10-27", 1500),
        (CHICAGO, "2024-11-03", 1500),
        (CAIRO, "2024-10-31", 1500),
        (LORD_HOWE, "2024-04-07", 1470),
        (BERLIN, "2024-03-31", 1380),
        (CHICAGO, "2024-03-10", 1380),
        (CAIRO, "2024-04-26", 1380),
        (LORD_HOWE, "2024-10-06", 1410),
    ] {
        for schedule in [USUAL, OTHER].into_iter().flat_map(|it| both(&[every(MINUTE)], "* * * * *", it)) {
            assert_eq!(runs_on(&schedule, zone, date).len(), minutes, "{zone} {date}");
        }
    }
}

#[test]
fn a_period_that_does_not_divide_the_change_keeps_its_pace() {
    for (zone, date, period) in [
        (BERLIN, "2024-03-31", 45 * MINUTE),
        (BERLIN, "2024-10-27", 45 * MINUTE),
        (LORD_HOWE, "2024-04-07", HOUR),
        (LORD_HOWE, "2024-10-06", HOUR),
    ] {
        let runs = runs_on(&daily(&[every(period)], USUAL), zone, date);
        assert!(runs.len() >= 24 && runs.windows(2).all(|pair| pair[1] - pair[0] == period), "{zone} {date}");
    }
}

#[test]
fn a_period_over_an_hour_stands_for_fixed_times() {
    for schedule in both(&[every(2 * HOUR)], "0 */2 * * *", USUAL) {
        assert_eq!(
            times_on(&schedule, BERLIN, "2024-03-31")[..3],
            ["00:00 +01:00", "03:00 +02:00", "04:00 +02:00"]
        );
        assert_eq!(
            times_on(&schedule, BERLIN, "2024-10-27")[..3],
            ["00:00 +02:00", "02:00 +02:00", "04:00 +01:00"]
        );
    }
}

#[test]
fn cron_repeats_over_a_range_of_hours_but_not_over_a_list() {
    let count = |pattern| runs_on(&cron(pattern), BERLIN, "2024-10-27").len();
    assert_eq!(["30 1-3 * * *", "30 1,2,3 * * *", "*/30 2 * * *", "@hourly"].map(count), [4, 3, 4, 25]);
}

#[test]
fn a_time_shifted_onto_another_run_makes_one_run() {
    assert_eq!(times_on(&daily(&[at(2, 30), at(3, 0)], USUAL), BERLIN, "2024-03-31"), ["03:00 +02:00"]);
    // Samoa left out 30 December 2011.
    let (zone, schedule) = (chrono_tz::Pacific::Apia, daily(&[at(0, 0), at(12, 0)], USUAL));
    assert_eq!(times_on(&schedule, zone, "2011-12-31"), ["00:00 +14:00", "12:00 +14:00"]);
}

#[test]
fn a_day_whose_midnight_is_skipped_starts_after_the_gap() {
    assert_eq!(start_of_day(day("2024-04-26"), &CAIRO), instant("2024-04-26 01:00 +03:00"));
    assert_eq!(start_of_day(day("2024-11-01"), &CAIRO), instant("2024-11-01 00:00 +02:00"));
}
