//! Knowing without a search that an index, which is usually empty, still is.
//!
//! Shared memory counts the rows that have been written to such indexes. A connection that has found none
//! that is or may become live need not look again until the count changes.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use pgrx::{PgAtomic, pg_guard, pg_shmem_init, pg_sys};

use super::snapshot::is_serializable;
use super::{Index, Interval, Record, Timestamp, catalog_epoch, is_preloaded, is_standby, real_clock};

/// A survey passes dead rows, so surveys get no more than this share of a connection's time.
const TIME_OVER_SURVEYS: i64 = 200;

// SAFETY: the name is the extension's own.
static ARRIVALS: PgAtomic<AtomicU64> = unsafe { PgAtomic::new(c"workflow_engine arrivals") };

pub(super) fn reserve_shared_memory() {
    pg_shmem_init!(ARRIVALS);
}

/// What one connection knows of one index. All who write a row to it must call `note_arrival`.
pub struct Vacancy {
    /// The count of arrivals and the catalog's epoch, which a restore changes.
    found_at: Cell<Option<(u64, u64)>>,
    next_survey: Cell<Timestamp>,
}

impl Vacancy {
    pub const fn unknown() -> Self {
        Self { found_at: Cell::new(None), next_survey: Cell::new(Timestamp::EARLIEST) }
    }

    /// After the row has been written, and before it is committed.
    pub fn note_arrival() {
        if is_preloaded() {
            ARRIVALS.get().fetch_add(1, SeqCst);
        }
    }

    /// False if it is not known.
    pub fn holds_for<T: Record>(&self, index: &Index<T>) -> bool {
        // A standby's rows arrive uncounted.
        if !is_preloaded() || is_serializable() || is_standby() {
            return false;
        }
        let present = Some((ARRIVALS.get().load(SeqCst), catalog_epoch()));
        if self.found_at.get() != present && real_clock() >= self.next_survey.get() {
            let began = real_clock();
            let is_vacant = index.find(&[]).first_that_may_live(0, |_| ()).is_none();
            self.found_at.set(present.filter(|_| is_vacant));
            self.next_survey.set(began + Interval((real_clock() - began).0 * TIME_OVER_SURVEYS));
        }
        self.found_at.get() == present
    }
}
