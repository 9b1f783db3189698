//! Times of day, and the instants that they stand for on a day whose clocks may change.

use super::zone::Clock;
use super::{DAY, HOUR};

/// What becomes of a fixed time that the clocks skip.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum DstGap {
    /// It runs at the first instant after the gap.
    #[default]
    Shift,
    Skip,
}

/// What becomes of a fixed time that the clocks show twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum DstRepeat {
    /// It runs the first time round.
    #[default]
    Once,
    Twice,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ClockChanges {
    pub gap: DstGap,
    pub repeat: DstRepeat,
}

#[derive(Clone, Copy, Debug)]
pub enum Times {
    /// A fixed time.
    At(i64),
    /// Whenever the clock shows this time, whatever `ClockChanges` say: a beat of a fast cron pattern.
    Whenever(i64),
    /// `period` is positive and `from <= to`. `to` is inclusive, but midnight belongs to the next day.
    Every { period: i64, from: i64, to: i64 },
}

/// The instants `first`, `first + step` and so on, to `last`. Ordered by `first`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Series {
    pub first: i64,
    pub last: i64,
    step: i64,
}

impl Series {
    fn single(instant: i64) -> Self {
        Self { first: instant, last: instant, step: 1 }
    }

    /// The instants from `from` to `to`, both inclusive, that are a whole number of steps from `anchor`.
    fn on_grid(anchor: i64, step: i64, from: i64, to: i64) -> Option<Self> {
        if from > to {
            return None;
        }
        let first = from + (anchor - from).rem_euclid(step);
        let last = to - (to - anchor).rem_euclid(step);
        (first <= last).then_some(Self { first, last, step })
    }

    pub fn within(self, from: i64, to: i64) -> Option<Self> {
        Self::on_grid(self.first, self.step, from.max(self.first), to.min(self.last))
    }
}

impl Times {
    /// Adds the runs of the day that begins at the wall time `midnight`.
    pub(super) fn resolve(self, midnight: i64, clock: &Clock, changes: ClockChanges, runs: &mut Vec<Series>) {
        match self {
            Self::At(time) => {
                let wall = midnight + time;
                let mut showing = clock.showing(wall);
                let shifted = || (changes.gap == DstGap::Shift).then(|| clock.first_reaching(wall).0);
                runs.extend(showing.next().or_else(shifted).map(Series::single));
                if changes.repeat == DstRepeat::Twice {
                    runs.extend(showing.map(Series::single));
                }
            }
            Self::Whenever(time) => runs.extend(clock.showing(midnight + time).map(Series::single)),
            Self::Every { period, from, to } if period > HOUR => {
                let times = std::iter::successors(Some(from), |time| Some(time + period));
                for time in times.take_while(|&time| time <= to && time < DAY) {
                    Self::At(time).resolve(midnight, clock, changes, runs);
                }
            }
            // The pace is kept in elapsed time, while the wall clock says when the range is open.
            Self::Every { period, from, to } => {
                let (from, to) = (midnight + from, midnight + to.min(DAY - 1));
                let anchor = from - clock.first_reaching(from).1;
                runs.extend(clock.spans.iter().filter_map(|span| {
                    let opens = (from - span.offset).max(span.start);
                    Series::on_grid(anchor, period, opens, (to - span.offset).min(span.end - 1))
                }));
            }
        }
    }
}
