use super::*;

#[test]
fn a_chart_shows_runs_suspensions_and_clock_changes() {
    let burst = |minutes, hour| Times::Every {
        period: minutes * MINUTE,
        from: hour * HOUR,
        to: hour * HOUR + 29 * MINUTE,
    };
    let schedule = daily(&[at(2, 30), burst(10, 6), burst(1, 12), at(23, 59)], ClockChanges::default());
    let windows = [Window::Weekly { from: 4 * DAY + 12 * HOUR + 15 * MINUTE, to: 6 * DAY }];
    let runs = schedule.runs_from(&BERLIN, wall("2024-03-20 00:00"));
    let runs = runs.map(|run| (run, suspended_until(&windows, &BERLIN, run).is_some()));
    let expected = "               00    03    06    09    12    15    18    21       runs  susp.
Thu 2024-03-28 .....*......3...........#......................*     35
Fri 2024-03-29 .....*......3.........../......................x     19     16
Sat 2024-03-30 .....x......x...........x......................x      0     35
Sun 2024-03-31 ......*.....3...........#......................*     35

Each mark is half an hour:  . no run   * one run   2-9 that many   # more
                            x suspended   / partly suspended
Sun 2024-03-31: the clocks go forward from 02:00 to 03:00";
    assert_eq!(draw_chart(day("2024-03-28"), 4, &BERLIN, runs), expected);
}

#[test]
fn a_busy_week_fits_psql_in_80_columns() {
    let schedule = cron("* * * * *");
    let runs = schedule.runs_from(&CAIRO, wall("2024-10-27 00:00")).map(|run| (run, run % HOUR == 0));
    let chart = draw_chart(day("2024-10-28"), 7, &CAIRO, runs);
    assert!(chart.lines().all(|line| line.len() <= 77), "{chart}");
    assert!(chart.contains("   1475     25\n"), "{chart}");
    assert!(chart.ends_with("Thu 2024-10-31: the clocks go back from 24:00 to 23:00"), "{chart}");
}
