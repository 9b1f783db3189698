//! Knowing without a search that a stretch of an index, which is usually empty, still is.
//!
//! Shared memory counts the rows that have been written to such stretches. A connection that has found none
//! that is or may become live need not look again until the count changes.

use std::cell::{Cell, RefCell};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use pgrx::{PgAtomic, pg_guard, pg_shmem_init, pg_sys};
use xxhash_rust::const_xxh64;
use xxhash_rust::xxh64::xxh64;

use super::database::hears_of_writes;
use super::scan::Scan;
use super::snapshot::is_serializable;
use super::{Interval, Record, Timestamp, catalog_epoch, is_preloaded, real_clock};

/// A survey passes dead rows, so surveys get no more than this share of a connection's time.
const TIME_OVER_SURVEYS: i64 = 200;
/// Stretches that share a counter are surveyed more often, which costs only time.
const COUNTERS: usize = 1024;

// SAFETY: the name is the extension's own.
static ARRIVALS: PgAtomic<[AtomicU64; COUNTERS]> = unsafe { PgAtomic::new(c"workflow_engine arrivals") };

pub(super) fn reserve_shared_memory() {
    pg_shmem_init!(ARRIVALS = [const { AtomicU64::new(0) }; _]);
}

/// What one connection knows of one kind of stretch. Each stretch has a name, and all who write a row to it must
/// call `note_arrival`.
pub struct Vacancy {
    /// The hash of its kind.
    seed: u64,
    /// The one that was surveyed last.
    name: RefCell<String>,
    /// The count of its arrivals and the catalog's epoch, which a restore changes.
    found_at: Cell<Option<(u64, u64)>>,
    next_survey: Cell<Timestamp>,
}

impl Vacancy {
    pub const fn of(kind: &str) -> Self {
        Self {
            seed: const_xxh64::xxh64(kind.as_bytes(), 0),
            name: RefCell::new(String::new()),
            found_at: Cell::new(None),
            next_survey: Cell::new(Timestamp::EARLIEST),
        }
    }

    fn arrivals(&self, name: &str) -> &'static AtomicU64 {
        &ARRIVALS.get()[xxh64(name.as_bytes(), self.seed) as usize % COUNTERS]
    }

    /// After the row has been written, and before it is committed.
    pub fn note_arrival(&self, name: &str) {
        if is_preloaded() {
            self.arrivals(name).fetch_add(1, SeqCst);
        }
    }

    /// It looks at one entry at most, which may be dead.
    pub fn may_have_rows<T: Record>(&self, name: &str, stretch: &Scan<T>) -> bool {
        !self.holds_for(name, stretch) && stretch.lead(|_| ()).is_some()
    }

    /// Whether a search of the stretch would find nothing. False if it is not known.
    pub fn holds_for<T: Record>(&self, name: &str, stretch: &Scan<T>) -> bool {
        // An older snapshot may show rows that have gone.
        if !hears_of_writes() || is_serializable() || stretch.sight().may_be_stale() {
            return false;
        }
        let present = Some((self.arrivals(name).load(SeqCst), catalog_epoch()));
        let is_known = || self.found_at.get() == present && *self.name.borrow() == name;
        if !is_known() && real_clock() >= self.next_survey.get() {
            let began = real_clock();
            let is_vacant = stretch.first_that_may_live(0, |_| ()).is_none();
            self.name.replace(name.to_owned());
            self.found_at.set(present.filter(|_| is_vacant));
            self.next_survey.set(began + Interval((real_clock() - began).0 * TIME_OVER_SURVEYS));
        }
        is_known()
    }
}
