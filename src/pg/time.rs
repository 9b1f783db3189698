//! Times, and lengths of time in microseconds.

use std::fmt;
use std::ops::{Add, Sub};

use pgrx::pg_sys;
use workflow_core::calendar::{SECOND, Zone};

use super::value::{parse_as, printed};
use super::{Result, Value, stored_as, text};

/// Microseconds since 2000, as in `timestamptz`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub(super) i64);

/// Microseconds. `Span` has the calendar's days and months.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interval(pub i64);

const FROM_1970_TO_2000: i64 = 946_684_800 * SECOND;
const END_OF_TIMESTAMPS: i64 = 9_223_371_331_200_000_000;

impl Timestamp {
    pub const EARLIEST: Self = Self(i64::MIN);
    pub const NEVER: Self = Self(i64::MAX);

    /// From the calendar's microseconds since 1970.
    pub fn from_instant(instant: i64) -> Self {
        Self(instant.saturating_sub(FROM_1970_TO_2000))
    }

    pub fn instant(self) -> i64 {
        self.0.saturating_add(FROM_1970_TO_2000)
    }

    pub fn is_finite(self) -> bool {
        self != Self::EARLIEST && self != Self::NEVER
    }

    pub fn rounded_up(self, grain: Interval) -> Self {
        self + Interval(self.0.wrapping_neg().checked_rem_euclid(grain.0).unwrap_or(0))
    }

    pub fn parse(text: &str) -> Result<Self> {
        Ok(Self(parse_as(Self::TYPE, text)?.value() as i64))
    }

    /// ISO 8601, as `to_jsonb` writes it.
    pub fn to_json_text(self) -> String {
        self.json_text_at(None)
    }

    pub fn to_json_text_in(self, zone: impl Zone) -> String {
        self.json_text_at(Some(&-zone.offset_at(self.instant())))
    }

    /// The offset is in seconds west of UTC. None is the present zone's.
    fn json_text_at(self, offset: Option<&i32>) -> String {
        let (no_buffer, offset) = (std::ptr::null_mut(), offset.map_or(std::ptr::null(), std::ptr::from_ref));
        // SAFETY: without a buffer, it makes its own.
        unsafe {
            text::from_c_string(pg_sys::JsonEncodeDateTime(no_buffer, self.0.into(), Self::TYPE, offset))
        }
    }
}

/// A date as the present settings read it, in the form that all settings read alike.
pub fn iso_date(text: &str) -> Result<String> {
    let date = parse_as(pg_sys::DATEOID, text)?;
    // SAFETY: without a buffer, it makes its own.
    let iso =
        unsafe { pg_sys::JsonEncodeDateTime(std::ptr::null_mut(), date, pg_sys::DATEOID, std::ptr::null()) };
    Ok(unsafe { text::from_c_string(iso) })
}

/// As `iso_date`, in UTC.
pub fn iso_timestamp(text: &str) -> Result<String> {
    Timestamp::parse(text).map(|time| time.json_text_at(Some(&0)))
}

impl fmt::Display for Timestamp {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: it is a timestamptz.
        out.write_str(&unsafe { printed(Self::TYPE, self.0.into()) })
    }
}

impl Add<Interval> for Timestamp {
    type Output = Self;

    fn add(self, length: Interval) -> Self {
        let sum = self.0.saturating_add(length.0);
        if sum >= END_OF_TIMESTAMPS { Self::NEVER } else { Self(sum) }
    }
}

impl Sub for Timestamp {
    type Output = Interval;

    fn sub(self, earlier: Self) -> Interval {
        Interval(self.0.saturating_sub(earlier.0))
    }
}

stored_as!(@ pg_sys::TIMESTAMPTZOID, Timestamp: i64, |time| time.0, Timestamp);

impl Interval {
    pub const fn milliseconds(count: i64) -> Self {
        Self(count * 1000)
    }

    pub const fn seconds(count: i64) -> Self {
        Self(count * SECOND)
    }
}

pub fn real_clock() -> Timestamp {
    // SAFETY: it only asks the system.
    Timestamp(unsafe { pg_sys::GetCurrentTimestamp() })
}

pub fn transaction_start() -> Timestamp {
    // SAFETY: it only reads a variable.
    Timestamp(unsafe { pg_sys::GetCurrentTransactionStartTimestamp() })
}
