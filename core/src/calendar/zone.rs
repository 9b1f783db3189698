//! Time zones, and the way between wall times and instants.

use chrono::{NaiveDate, NaiveTime};

use super::{DAY, SECOND};

pub trait Zone {
    /// Seconds east of UTC: less than a day either way.
    fn offset_at(&self, instant: i64) -> i32;
    /// The first instant later than `after` at which a new offset holds. It may equal the old one.
    fn next_change(&self, after: i64) -> Option<i64>;
}

pub(super) const FIRST_DAY: NaiveDate = NaiveDate::from_ymd_opt(1, 1, 1).expect("a valid date");
pub(super) const LAST_DAY: NaiveDate = NaiveDate::from_ymd_opt(9999, 12, 31).expect("a valid date");

/// The wall time at which a day begins.
pub fn midnight(day: NaiveDate) -> i64 {
    day.and_time(NaiveTime::MIN).and_utc().timestamp_micros()
}

/// The first instant of a day, which is not 00:00 where the clocks skip midnight.
pub fn start_of_day(day: NaiveDate, zone: &dyn Zone) -> i64 {
    first_reaching(midnight(day), zone)
}

/// The day of a wall time, or the nearest one that the calendar covers.
pub(super) fn day_of(wall: i64) -> NaiveDate {
    let wall = wall.clamp(midnight(FIRST_DAY), midnight(LAST_DAY));
    chrono::DateTime::from_timestamp_micros(wall).expect("clamped to the calendar").date_naive()
}

pub(super) fn offset(instant: i64, zone: &dyn Zone) -> i64 {
    i64::from(zone.offset_at(instant)) * SECOND
}

/// The first instant at which the clock shows `wall` or has passed it.
pub(super) fn first_reaching(wall: i64, zone: &dyn Zone) -> i64 {
    Clock::for_day_from(wall, zone).first_reaching(wall).0
}

/// Instants with one offset, `start` inclusive and `end` exclusive.
pub(super) struct Span {
    pub start: i64,
    pub end: i64,
    pub offset: i64,
}

/// A zone's offsets around one day, so that the zone is asked once a day and not once a run.
pub(super) struct Clock {
    /// In order. The first and the last are open-ended.
    pub spans: Vec<Span>,
}

impl Clock {
    /// Right for the 24 hours of wall time from `wall`.
    pub fn for_day_from(wall: i64, zone: &dyn Zone) -> Self {
        let mut at = wall - DAY;
        let mut spans = Vec::new();
        let mut open = Span { start: i64::MIN, end: i64::MAX, offset: offset(at, zone) };
        while let Some(change) = zone.next_change(at).filter(|&change| at < change && change < wall + 2 * DAY)
        {
            at = change;
            spans.push(Span { end: at, ..open });
            open = Span { start: at, end: i64::MAX, offset: offset(at, zone) };
        }
        spans.push(open);
        Self { spans }
    }

    /// When the clock shows `wall`: never in a gap, twice in a repeat.
    pub fn showing(&self, wall: i64) -> impl Iterator<Item = i64> {
        self.spans.iter().filter_map(move |span| {
            Some(wall - span.offset).filter(|instant| (span.start..span.end).contains(instant))
        })
    }

    /// The first instant at which the clock shows `wall` or has passed it, and the offset then.
    pub fn first_reaching(&self, wall: i64) -> (i64, i64) {
        let span = self.spans.iter().find(|span| wall - span.offset < span.end);
        let span = span.expect("the last span has no end");
        ((wall - span.offset).max(span.start), span.offset)
    }
}
