//! The server's time zones, so that schedules agree with `timestamptz`.

use std::ffi::c_long;

use pgrx::pg_sys;
use workflow_core::calendar::{SECOND, Zone};

use super::text;

/// The server keeps a zone for the life of the process.
#[derive(Clone, Copy, Debug)]
pub struct TimeZone(pub(super) *const pg_sys::pg_tz);

impl TimeZone {
    /// It also takes POSIX's rules, such as `UTC+3`, whose sign surprises people.
    pub fn named(name: &str) -> Option<Self> {
        // SAFETY: the string outlives the call.
        let zone = unsafe { pg_sys::pg_tzset(text::c_string(name).as_ptr()) };
        (!zone.is_null()).then_some(Self(zone))
    }

    /// The offset at an instant, and the second of the next change.
    fn rule_at(self, instant: i64) -> (c_long, Option<i64>) {
        let second = instant.div_euclid(SECOND);
        let (mut offset, mut change, mut next_offset, mut is_dst, mut next_is_dst) = (0, 0, 0, 0, 0);
        // SAFETY: every pointer is to a local, or to a zone that lives on.
        let found = unsafe {
            pg_sys::pg_next_dst_boundary(
                &second,
                &mut offset,
                &mut is_dst,
                &mut change,
                &mut next_offset,
                &mut next_is_dst,
                self.0,
            )
        };
        (offset, (found == 1).then_some(change))
    }
}

impl Zone for TimeZone {
    fn offset_at(&self, instant: i64) -> i32 {
        self.rule_at(instant).0 as i32
    }

    fn next_change(&self, after: i64) -> Option<i64> {
        self.rule_at(after).1?.checked_mul(SECOND)
    }
}
