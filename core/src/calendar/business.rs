//! Business time. An opening or a closing is passed when the clock first reaches it, as a window's edge is.
//! Each result is None if the calendar has too little open time, or a time lies outside its years.

use std::cmp::Ordering;
use std::ops::Range;

use chrono::NaiveDate;

use super::zone::{Clock, FIRST_DAY, LAST_DAY, day_of, first_reaching, offset};
use super::{DAY, OpeningHours, Zone, midnight};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BusinessLength {
    Days(i32),
    /// Of real time during which the calendar is open.
    Time(i64),
}

impl BusinessLength {
    pub fn sign(self) -> Ordering {
        match self {
            Self::Days(days) => days.cmp(&0),
            Self::Time(time) => time.cmp(&0),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Instant(i64),
    /// A day since 1970, and a wall time since its midnight, at which it may be closed.
    Day(i32, i64),
}

/// A length that is being counted. Each period of a repeating one begins where the last ended, so that a
/// change to days that have passed does not move it, and a short day does not move its time of day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count {
    pub origin: Origin,
    pub length: BusinessLength,
}

#[derive(Clone, Copy)]
pub struct BusinessTime<'a> {
    pub hours: &'a OpeningHours,
    pub zone: &'a dyn Zone,
}

pub fn is_in_the_years(instant: i64) -> bool {
    (midnight(FIRST_DAY)..=midnight(LAST_DAY)).contains(&instant)
}

fn covered(instant: i64) -> Option<i64> {
    is_in_the_years(instant).then_some(instant)
}

impl BusinessTime<'_> {
    fn spans_on(self, day: NaiveDate) -> impl DoubleEndedIterator<Item = Range<i64>> {
        let midnight = midnight(day);
        let clock = Clock::for_day_from(midnight, self.zone);
        let instant = move |time| match time {
            ..=DAY => clock.first_reaching(midnight + time).0,
            _ => first_reaching(midnight + time, self.zone),
        };
        self.hours.on(day).iter().map(move |span| instant(span.start)..instant(span.end))
    }

    /// The open time from an instant on. A night shift may reach into the next day's hours, which count once.
    fn open_from(self, mut reached: i64, last_day: NaiveDate) -> impl Iterator<Item = Range<i64>> {
        let days = self.hours.open_days(day_of(reached - 3 * DAY), last_day);
        days.flat_map(move |day| self.spans_on(day)).filter_map(move |span| {
            let new = span.start.max(reached)..span.end;
            reached = reached.max(span.end);
            (!new.is_empty()).then_some(new)
        })
    }

    /// Negative if `to` is the earlier.
    pub fn between(self, from: i64, to: i64) -> Option<i64> {
        if covered(from)? > covered(to)? {
            return self.between(to, from).map(|time| -time);
        }
        Some(self.open_from(from, day_of(to + DAY)).map(|span| span.end.min(to) - span.start.min(to)).sum())
    }

    pub fn add(self, start: i64, length: BusinessLength) -> Option<i64> {
        self.end(Count { origin: Origin::Instant(start), length })
    }

    pub fn end(self, Count { origin, length }: Count) -> Option<i64> {
        match (length, origin) {
            (BusinessLength::Time(time), _) => self.add_time(covered(self.instant(origin)?)?, time),
            (BusinessLength::Days(0), Origin::Instant(start)) => {
                self.open_from(covered(start)?, LAST_DAY).next().map(|span| span.start)
            }
            // The next day's hours may lie within the night shift that it starts in.
            (BusinessLength::Days(days @ 1..), Origin::Instant(start)) => {
                Some(self.instant(self.add_days(origin, days)?)?.max(start))
            }
            (BusinessLength::Days(days), _) => self.instant(self.add_days(origin, days)?),
        }
    }

    /// The first period of a repeating count that ends after `time`, or that has no end.
    pub fn period_after(self, mut count: Count, time: i64) -> Count {
        while self.end(count).is_some_and(|end| end <= time) {
            let origin = match count.length {
                BusinessLength::Days(days) => self.add_days(count.origin, days),
                BusinessLength::Time(period) => self.instant(count.origin).and_then(|start| {
                    let passed = self.between(start, time)?;
                    self.add_time(start, passed - passed % period).map(Origin::Instant)
                }),
            };
            let Some(origin) = origin else { break };
            count.origin = origin;
        }
        count
    }

    fn add_time(self, start: i64, mut time: i64) -> Option<i64> {
        covered(start.checked_add(time)?)?;
        match time.cmp(&0) {
            Ordering::Equal => Some(start),
            Ordering::Less => self.take_time(start, time.saturating_neg()),
            Ordering::Greater => self.open_from(start, LAST_DAY).find_map(|span| {
                time -= span.end - span.start;
                (time <= 0).then_some(span.end + time)
            }),
        }
    }

    /// The latest instant from which that much open time is left.
    fn take_time(self, mut end: i64, mut time: i64) -> Option<i64> {
        for day in self.hours.open_days(FIRST_DAY, day_of(end + DAY)).rev() {
            let start = self.spans_on(day).next()?.start.min(end);
            let spans: Vec<_> = self.open_from(start, day).take_while(|span| span.start < end).collect();
            for span in spans.into_iter().rev() {
                time -= span.end.min(end) - span.start;
                if time <= 0 {
                    return Some(span.start - time);
                }
            }
            end = start;
        }
        None
    }

    /// The day that an instant's hours belong to, and its time on that day. A closed one stands for the next
    /// opening.
    fn place_of(self, start: i64) -> Option<(NaiveDate, i64)> {
        let open = self.open_from(covered(start)?, LAST_DAY).next()?.start;
        let mut near = self.hours.open_days(day_of(open - 3 * DAY), day_of(open + DAY));
        let day = near.rfind(|&day| self.spans_on(day).any(|span| span.contains(&open)))?;
        Some((day, open + offset(open, self.zone) - midnight(day)))
    }

    fn add_days(self, origin: Origin, days: i32) -> Option<Origin> {
        let (day, time) = match origin {
            Origin::Instant(start) => self.place_of(start)?,
            Origin::Day(day, time) => (NaiveDate::from_epoch_days(day)?, time),
        };
        let between = (days.unsigned_abs() as usize).saturating_sub(1);
        let day = match days.cmp(&0) {
            Ordering::Equal => day,
            Ordering::Less => self.hours.open_days(FIRST_DAY, day.pred_opt()?).nth_back(between)?,
            Ordering::Greater => self.hours.open_days(day.succ_opt()?, LAST_DAY).nth(between)?,
        };
        Some(Origin::Day(day.to_epoch_days(), time))
    }

    /// A time at which its day is closed stands for the last closing before it, or else the first opening.
    fn instant(self, origin: Origin) -> Option<i64> {
        let (day, time) = match origin {
            Origin::Instant(instant) => return Some(instant),
            Origin::Day(day, time) => (NaiveDate::from_epoch_days(day)?, time),
        };
        let spans = self.hours.on(day);
        let time = match spans.iter().rfind(|span| span.start <= time) {
            Some(span) => time.min(span.end),
            None => spans.first()?.start,
        };
        Some(first_reaching(midnight(day) + time, self.zone))
    }
}
