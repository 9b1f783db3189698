//! Lengths of time that have months and days, as `interval` does.

use std::hash::Hash;

use pgrx::pg_sys::{self, Datum, Oid};
use workflow_core::calendar::DAY;

use super::error::catch;
use super::value::parse_as;
use super::{Interval, Result, TimeZone, Timestamp, Value};

/// Beyond this the server's arithmetic could leave the range of timestamps.
const LONGEST: Interval = Interval(100_000 * 366 * DAY);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub months: i32,
    pub days: i32,
    pub microseconds: i64,
}

/// How spans are added to times.
#[derive(Clone, Copy)]
pub struct Reckoning {
    pub zone: TimeZone,
    /// Otherwise a day is 24 hours.
    pub has_calendar_days: bool,
}

impl Span {
    pub fn parse(text: &str) -> Result<Self> {
        // SAFETY: it was parsed as an interval.
        parse_as(Self::TYPE, text).map(|datum| unsafe { Self::from_datum(datum) })
    }

    /// Each field has its own sign.
    pub fn to_iso_text(self) -> String {
        format!("P{}M{}DT{}S", self.months, self.days, self.microseconds as f64 / 1e6)
    }

    /// With a month of 30 days and a year of 365.25, as for `extract(epoch from …)`.
    pub fn rough_length(self) -> Interval {
        let years = i128::from(self.months / 12) * i128::from(1461 * DAY / 4);
        let days = i128::from(self.months % 12) * 30 + i128::from(self.days);
        let total = years + days * i128::from(DAY) + i128::from(self.microseconds);
        Interval(total.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    /// None if it is too long for the calendar.
    fn times(self, count: i64) -> Option<Self> {
        let scaled = |part: i32| i64::from(part).checked_mul(count)?.try_into().ok();
        let (months, days) = (scaled(self.months)?, scaled(self.days)?);
        let parts = [i128::from(months) * 31 * i128::from(DAY), i128::from(days) * i128::from(DAY)];
        let span = Self { months, days, microseconds: self.microseconds.saturating_mul(count) };
        parts.iter().all(|part| part.abs() < LONGEST.0.into()).then_some(span)
    }
}

impl Reckoning {
    pub fn after(self, start: Timestamp, span: Span) -> Timestamp {
        self.after_periods(start, span, 1)
    }

    /// The first end of a period that is later than `time`. Each is counted from `start`, so that a short
    /// month does not move those after it.
    pub fn next_period(self, start: Timestamp, period: Span, time: Timestamp) -> Timestamp {
        let mut count = ((time - start).0 / period.rough_length().0.max(1)).max(1);
        while count > 1 && self.after_periods(start, period, count - 1) > time {
            count -= 1;
        }
        let mut ends = (count..).map(|count| self.after_periods(start, period, count));
        ends.find(|&end| end > time || end == Timestamp::NEVER).expect("it has no end")
    }

    fn after_periods(self, start: Timestamp, period: Span, count: i64) -> Timestamp {
        let Some(span) = period.times(count).filter(|_| start != Timestamp::NEVER) else {
            return Timestamp::NEVER;
        };
        let days = if self.has_calendar_days { span.days } else { 0 };
        let rest = Interval(span.microseconds.saturating_add(i64::from(span.days - days) * DAY));
        match (span.months, days) {
            (0, 0) => start + rest,
            (months, days) => self.on_calendar(start, Span { months, days, microseconds: 0 }) + rest,
        }
    }

    fn on_calendar(self, start: Timestamp, span: Span) -> Timestamp {
        unsafe extern "C-unwind" {
            fn timestamptz_pl_interval(call: pg_sys::FunctionCallInfo) -> Datum;
            fn DirectFunctionCall2Coll(
                function: pg_sys::PGFunction,
                collation: Oid,
                a: Datum,
                b: Datum,
            ) -> Datum;
        }
        let (start, span) = (Datum::from(start.0), span.to_datum().expect("it is not null"));
        // SAFETY: the function takes these two types. The zone is a plain variable, which is put back.
        let sum = unsafe {
            let own = std::ptr::replace(&raw mut pg_sys::session_timezone, self.zone.0.cast_mut());
            let sum =
                catch(|| DirectFunctionCall2Coll(Some(timestamptz_pl_interval), Oid::INVALID, start, span));
            pg_sys::session_timezone = own;
            sum
        };
        Timestamp(sum.unwrap_or_else(|error| error.unwind()).value() as i64)
    }
}

unsafe impl Value for Span {
    const TYPE: Oid = pg_sys::INTERVALOID;

    fn to_datum(&self) -> Option<Datum> {
        // SAFETY: the memory is new and large enough.
        unsafe {
            let interval = pg_sys::palloc(size_of::<pg_sys::Interval>()).cast::<pg_sys::Interval>();
            interval.write(pg_sys::Interval { time: self.microseconds, day: self.days, month: self.months });
            Some(interval.into())
        }
    }

    unsafe fn from_datum(datum: Datum) -> Self {
        let pg_sys::Interval { time, day, month } = unsafe { *datum.cast_mut_ptr() };
        Self { months: month, days: day, microseconds: time }
    }
}

unsafe impl Value for Interval {
    const TYPE: Oid = pg_sys::INTERVALOID;

    fn to_datum(&self) -> Option<Datum> {
        Span { months: 0, days: (self.0 / DAY) as i32, microseconds: self.0 % DAY }.to_datum()
    }

    unsafe fn from_datum(datum: Datum) -> Self {
        unsafe { Span::from_datum(datum) }.rough_length()
    }
}
