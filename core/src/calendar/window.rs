//! The windows of a suspension. An edge is passed when the clock first reaches it: one in a gap at the
//! gap's end, one in a repeated hour the first time round. So a clock change never splits a window.

use std::ops::Range;

use chrono::Weekday;

use super::zone::{day_of, first_reaching};
use super::{DAY, WEEK, Zone, midnight};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Instant(i64),
    Wall(i64),
}

/// `from` is inclusive and `to` exclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    Absolute {
        from: Moment,
        to: Moment,
    },
    /// Wall time since Monday 00:00, at most a week. A `to` that is not after `from` is in the next week.
    Weekly {
        from: i64,
        to: i64,
    },
}

impl Moment {
    fn instant(self, zone: &dyn Zone) -> i64 {
        match self {
            Self::Instant(instant) => instant,
            Self::Wall(wall) => first_reaching(wall, zone),
        }
    }
}

impl Window {
    /// Its first stretch of time that ends after `at` and is `wanted`.
    fn find(self, zone: &dyn Zone, at: i64, wanted: impl Fn(&Range<i64>) -> bool) -> Option<Range<i64>> {
        let fits = |stretch: &Range<i64>| !stretch.is_empty() && stretch.end > at && wanted(stretch);
        match self {
            Self::Absolute { from, to } => Some(from.instant(zone)..to.instant(zone)).filter(fits),
            Self::Weekly { from, to } => {
                let to = if to > from { to } else { to + WEEK };
                let monday = midnight(day_of(at).week(Weekday::Mon).first_day());
                // The local week may not be UTC's, and a gap may swallow one week's stretch.
                let weeks = (-2..=3).map(|weeks| monday + weeks * WEEK).filter(|week| week + to + DAY > at);
                weeks
                    .map(|week| first_reaching(week + from, zone)..first_reaching(week + to, zone))
                    .find(fits)
            }
        }
    }
}

/// The end of the window that holds `at`; the latest, if several do. Another may have begun by then.
pub fn suspended_until(windows: &[Window], zone: &dyn Zone, at: i64) -> Option<i64> {
    let stretches = windows.iter().filter_map(|window| window.find(zone, at, |_| true));
    stretches.filter(|stretch| stretch.start <= at).map(|stretch| stretch.end).max()
}

/// The first beginning of a window that is later than `after`.
pub fn next_suspension(windows: &[Window], zone: &dyn Zone, after: i64) -> Option<i64> {
    let stretches = windows.iter().filter_map(|window| window.find(zone, after, |it| it.start > after));
    stretches.map(|stretch| stretch.start).min()
}
