use super::*;

const WEEKEND: Window = Window::Weekly { from: 4 * DAY + 22 * HOUR, to: 6 * HOUR };

#[test]
fn a_weekend_wraps_the_end_of_the_week_and_follows_the_clocks() {
    let (begins, ends) = (instant("2024-03-29 22:00 +01:00"), instant("2024-04-01 06:00 +02:00"));
    let until = [begins - 1, begins, ends - 1, ends].map(|at| suspended_until(&[WEEKEND], &BERLIN, at));
    assert_eq!(until, [None, Some(ends), Some(ends), None]);
}

#[test]
fn the_next_suspension_begins_strictly_later() {
    let begins = instant("2024-03-29 22:00 +01:00");
    assert_eq!(next_suspension(&[WEEKEND], &BERLIN, begins - 1), Some(begins));
    assert_eq!(next_suspension(&[WEEKEND], &BERLIN, begins), Some(instant("2024-04-05 22:00 +02:00")));
}

#[test]
fn an_absolute_window_comes_once() {
    let (begins, ends) = (instant("2024-12-24 00:00 -06:00"), instant("2024-12-27 00:00 +00:00"));
    let windows =
        [Window::Absolute { from: Moment::Wall(wall("2024-12-24 00:00")), to: Moment::Instant(ends) }];
    assert_eq!(next_suspension(&windows, &CHICAGO, i64::MIN), Some(begins));
    assert_eq!(suspended_until(&windows, &CHICAGO, begins), Some(ends));
    assert_eq!(next_suspension(&windows, &CHICAGO, begins), None);
}

#[test]
fn of_overlapping_windows_the_latest_end_counts() {
    let windows = [WEEKEND, Window::Weekly { from: 6 * DAY, to: DAY }];
    assert_eq!(suspended_until(&windows, &UTC, wall("2024-01-07 12:00")), Some(wall("2024-01-09 00:00")));
}

#[test]
fn a_window_inside_the_spring_gap_is_left_out() {
    let windows = [Window::Weekly { from: 6 * DAY + 2 * HOUR, to: 6 * DAY + 3 * HOUR }];
    let next = next_suspension(&windows, &BERLIN, instant("2024-03-25 00:00 +01:00"));
    assert_eq!(next, Some(instant("2024-04-07 02:00 +02:00")));
}

#[test]
fn a_window_that_has_ended_does_not_return_with_the_repeated_hour() {
    let windows = [Window::Weekly { from: 6 * DAY, to: 6 * DAY + 150 * MINUTE }];
    let until = |at| suspended_until(&windows, &BERLIN, instant(at));
    assert_eq!(until("2024-10-27 02:15 +02:00"), Some(instant("2024-10-27 02:30 +02:00")));
    assert_eq!(until("2024-10-27 02:15 +01:00"), None);
}

#[test]
fn no_weekly_window_holds_an_infinite_time() {
    assert_eq!([i64::MIN, i64::MAX].map(|at| suspended_until(&[WEEKEND], &UTC, at)), [None, None]);
}
