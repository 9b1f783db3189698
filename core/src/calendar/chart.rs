//! A schedule drawn as text: a row for each day and a mark for each half hour. Lines are ASCII and at
//! most 77 wide, since psql adds a margin and a `+`.

use chrono::{Datelike, NaiveDate};

use super::zone::{Clock, LAST_DAY, offset};
use super::{DAY, HOUR, MINUTE, Zone, midnight, start_of_day};

const CELL: i64 = 30 * MINUTE;
const CELLS: usize = (DAY / CELL) as usize;
const LEGEND: &str = "Each mark is half an hour:  . no run   * one run   2-9 that many   # more\n\
                      \x20                           x suspended   / partly suspended";

#[derive(Clone, Copy, Default)]
struct Cell {
    running: u64,
    suspended: u64,
}

impl Cell {
    fn mark(self) -> char {
        match (self.running, self.suspended) {
            (0, 0) => '.',
            (0, _) => 'x',
            (_, 1..) => '/',
            (1, _) => '*',
            (count @ 2..=9, _) => char::from(b'0' + count as u8),
            _ => '#',
        }
    }
}

/// `runs` are in order, each with whether it is suspended. They may begin earlier and go on for ever.
pub fn draw_chart(
    first_day: NaiveDate,
    days: u32,
    zone: &dyn Zone,
    runs: impl Iterator<Item = (i64, bool)>,
) -> String {
    let begins = start_of_day(first_day, zone);
    let mut runs = runs.skip_while(|&(instant, _)| instant < begins).peekable();
    let hours: String = (0..24).step_by(3).map(|hour| format!("{hour:02}    ")).collect();
    let mut lines = vec![format!("{:15}{hours}{:>7}{:>7}", "", "runs", "susp.")];
    let mut notes = Vec::new();
    for day in first_day.iter_days().take(days as usize).take_while(|&day| day <= LAST_DAY) {
        let midnight = midnight(day);
        let clock = Clock::for_day_from(midnight, zone);
        let ends = clock.first_reaching(midnight + DAY).0;
        let mut cells = [Cell::default(); CELLS];
        while let Some((instant, suspended)) = runs.next_if(|&(instant, _)| instant < ends) {
            let time = (instant + offset(instant, zone) - midnight).clamp(0, DAY - 1);
            let cell = &mut cells[(time / CELL) as usize];
            *(if suspended { &mut cell.suspended } else { &mut cell.running }) += 1;
        }
        let label = format!("{} {day}", day.weekday());
        lines.push(row(&label, &cells));
        notes.extend(clock_changes(&clock, midnight).map(|change| format!("{label}: {change}")));
    }
    lines.extend([String::new(), LEGEND.to_owned()]);
    lines.extend(notes);
    lines.join("\n")
}

fn row(label: &str, cells: &[Cell]) -> String {
    let marks: String = cells.iter().map(|cell| cell.mark()).collect();
    let running: u64 = cells.iter().map(|cell| cell.running).sum();
    match cells.iter().map(|cell| cell.suspended).sum::<u64>() {
        0 => format!("{label} {marks}{running:>7}"),
        suspended => format!("{label} {marks}{running:>7}{suspended:>7}"),
    }
}

/// A change belongs to the day whose times it skips or repeats.
fn clock_changes(clock: &Clock, midnight: i64) -> impl Iterator<Item = String> {
    let show = |time: i64| {
        let time = if time > DAY { time - DAY } else { time };
        format!("{:02}:{:02}", time / HOUR, time % HOUR / MINUTE)
    };
    clock.spans.windows(2).filter_map(move |pair| {
        let [old, new] = [&pair[0], &pair[1]].map(|span| pair[1].start + span.offset - midnight);
        let direction = if new > old { "forward" } else { "back" };
        (old != new && (0..DAY).contains(&old.min(new)))
            .then(|| format!("the clocks go {direction} from {} to {}", show(old), show(new)))
    })
}
