//! Reading a queue from its front, without passing the rows that have left it.
//!
//! Their index entries stay until a vacuum, and for as long as any old snapshot lives. So shared memory
//! notes a *start* for each line that has been slow to search: no row that is or may become live is ahead of
//! it. Whoever writes a row ahead of the start moves it back, before committing.

use pgrx::{PGRXSharedMemory, PgLwLock, pg_guard, pg_shmem_init, pg_sys};

use super::anchor::engine_relation;
use super::settings::is_preloaded;
use super::shortcut::fingerprint;
use super::snapshot::is_serializable;
use super::{Index, Interval, Param, Record, Scan, Stored, Timestamp, real_clock};

/// Lines that share a room push each other out, which costs only time.
const ROOMS: usize = 4096;
/// More than a search reads if its first entry is live.
const MOST_PAGES_READ: i64 = 8;
/// A start is then found afresh, in case something other than the engine has written to the table.
const LIFETIME: Interval = Interval::seconds(60);

/// A row's time and id, by which a line is ordered.
pub type Place = (Timestamp, i64);

/// Before every row.
pub const FRONT: Place = (Timestamp::EARLIEST, 0);
const END: Place = (Timestamp::NEVER, i64::MAX);

#[derive(Clone, Copy)]
struct Note {
    line: u64,
    made_at: Timestamp,
    start: Place,
    /// Counts each beginning and end of a survey, which looks for a later start.
    survey: u64,
    /// The first row written since the survey began. `FRONT` if none is under way.
    first_arrival: Place,
}

struct Notes([Note; ROOMS]);

// SAFETY: it is plain data.
unsafe impl PGRXSharedMemory for Notes {}

// SAFETY: the name is the extension's own.
static NOTES: PgLwLock<Notes> = unsafe { PgLwLock::new(c"workflow_engine lines") };

pub(super) fn reserve_shared_memory() {
    const BLANK: Note =
        Note { line: 0, made_at: Timestamp::EARLIEST, start: FRONT, survey: 0, first_arrival: FRONT };
    pg_shmem_init!(NOTES = Notes([BLANK; _]));
}

impl Note {
    fn is_for(&self, line: u64, time: Timestamp) -> bool {
        self.line == line && (self.made_at..self.made_at + LIFETIME).contains(&time)
    }
}

/// The rows whose index columns, but for a last time and id, equal some values. All who write such a row
/// must call `admit`.
pub struct Line<'a, T> {
    index: &'a Index<T>,
    equal: &'a [&'a dyn Param],
    name: u64,
}

impl<T: Record> Index<T> {
    pub fn line<'a>(&'a self, equal: &'a [&'a dyn Param]) -> Line<'a, T> {
        let table = T::with_name(|table| engine_relation(table.name));
        Line { index: self, equal, name: fingerprint(table, equal) }
    }

    /// For an index that ends in a time and an id: the next rows after a place, up to a time.
    pub fn page(&self, equal: &[&dyn Param], after: Place, until: Timestamp, count: usize) -> Vec<Stored<T>> {
        let mut rows = Vec::new();
        self.search_after(equal, after, until, |scan| {
            rows.extend(scan.take(count - rows.len()));
            (rows.len() >= count).then_some(())
        });
        rows
    }

    /// Hands over the scans that make up such a stretch, until `search` answers.
    fn search_after<R>(
        &self,
        equal: &[&dyn Param],
        (time, id): Place,
        until: Timestamp,
        mut search: impl FnMut(Scan<T>) -> Option<R>,
    ) -> Option<R> {
        if time > until {
            return None;
        }
        search(self.find(&[equal, &[&time]].concat()).above(&id))
            .or_else(|| search(self.find(equal).above(&time).up_to(&until)))
    }
}

impl<T: Record> Line<'_, T> {
    /// A row has just been written at this place.
    pub fn admit(&self, place: Place) {
        let is_ahead = |note: &Note| note.line == self.name && place < note.start.max(note.first_arrival);
        if is_preloaded() && is_ahead(&NOTES.share().0[self.room()]) {
            let note = &mut NOTES.exclusive().0[self.room()];
            if is_ahead(note) {
                (note.start, note.first_arrival) = (note.start.min(place), note.first_arrival.min(place));
            }
        }
    }

    /// As `Index::page`.
    pub fn page(&self, after: Place, until: Timestamp, count: usize) -> Vec<Stored<T>> {
        // The predicate locks of SERIALIZABLE must cover all that is ahead.
        // SAFETY: it only reads variables.
        if !is_preloaded() || is_serializable() || unsafe { pg_sys::RecoveryInProgress() } {
            return self.index.page(self.equal, after, until, count);
        }
        let note = NOTES.share().0[self.room()];
        let known = note.is_for(self.name, real_clock()).then(|| just_before(note.start));
        let start = known.unwrap_or(FRONT).max(FRONT);
        let pages_before = pages_read();
        let rows = self.index.page(self.equal, after.max(start), until, count);
        if after <= start && pages_read() - pages_before > MOST_PAGES_READ + rows.len() as i64 {
            self.move_start(until);
        }
        rows
    }

    fn move_start(&self, until: Timestamp) {
        let (survey, start) = self.begin_survey();
        let found = self.index.search_after(self.equal, just_before(start), until, |scan| {
            scan.first_that_may_live(self.equal.len(), |entry| (entry.next(), entry.next()))
        });
        let note = &mut NOTES.exclusive().0[self.room()];
        if note.survey == survey {
            note.start = found.unwrap_or((until, i64::MAX)).max(start).min(note.first_arrival);
            (note.survey, note.first_arrival) = (survey + 1, FRONT);
        }
    }

    /// One that is under way is joined, so that busy readers do not undo each other's. The first to end counts.
    fn begin_survey(&self) -> (u64, Place) {
        let note = &mut NOTES.exclusive().0[self.room()];
        let time = real_clock();
        if !note.is_for(self.name, time) {
            *note = Note { line: self.name, made_at: time, start: FRONT, first_arrival: FRONT, ..*note };
        }
        if note.first_arrival == FRONT {
            (note.survey, note.first_arrival) = (note.survey + 1, END);
        }
        (note.survey, note.start)
    }

    fn room(&self) -> usize {
        self.name as usize % ROOMS
    }
}

pub fn just_before((time, id): Place) -> Place {
    (time, id - 1)
}

fn pages_read() -> i64 {
    // SAFETY: plain variables.
    unsafe { pg_sys::pgBufferUsage.shared_blks_hit + pg_sys::pgBufferUsage.shared_blks_read }
}
