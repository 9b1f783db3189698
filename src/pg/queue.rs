//! Reading a queue from its front, without passing the rows that have left it.
//!
//! Their index entries stay until a vacuum, and for as long as any old snapshot lives. So shared memory
//! notes a *start* for each queue that has been slow to search: no row that is or may become live is ahead of
//! it. Whoever writes a row ahead of the start moves it back, before committing.

use pgrx::pg_sys;

use super::database::hears_of_writes;
use super::relation::engine_relation;
use super::scan::Scan;
use super::shortcut::fingerprint;
use super::snapshot::is_serializable;
use super::{Index, Interval, Param, Record, Stored, Timestamp, is_preloaded, real_clock, shared};

/// Queues that share a room push each other out, which costs only time.
const ROOMS: usize = 4096;
/// More than a search reads if its first entry is live.
const MOST_PAGES_READ: i64 = 8;
/// A start is then found afresh, in case something other than the engine has written to the table.
const LIFETIME: Interval = Interval::seconds(60);

/// A row's time and id, by which a queue is ordered.
pub type Position = (Timestamp, i64);

/// Before every row.
pub const FRONT: Position = (Timestamp::EARLIEST, 0);
const END: Position = (Timestamp::NEVER, i64::MAX);

#[derive(Clone, Copy)]
struct Note {
    queue: u64,
    made_at: Timestamp,
    start: Position,
    /// Counts each beginning and end of a survey, which looks for a later start.
    survey: u64,
    /// The first row written since the survey began. `FRONT` if none is under way.
    first_arrival: Position,
}

const BLANK: Note =
    Note { queue: 0, made_at: Timestamp::EARLIEST, start: FRONT, survey: 0, first_arrival: FRONT };

shared!(static NOTES: [Note; ROOMS] = [BLANK; _]);

impl Note {
    fn is_for(&self, queue: u64, time: Timestamp) -> bool {
        self.queue == queue && (self.made_at..self.made_at + LIFETIME).contains(&time)
    }
}

/// The rows whose index columns, but for a last time and id, equal some values. All who write such a row
/// must call `admit`.
pub struct Queue<'a, T> {
    index: &'a Index<T>,
    equal: &'a [&'a dyn Param],
    name: u64,
}

impl<T: Record> Index<T> {
    pub fn queue<'a>(&'a self, equal: &'a [&'a dyn Param]) -> Queue<'a, T> {
        let table = T::with_name(|table| engine_relation(table.name));
        Queue { index: self, equal, name: fingerprint(table, equal) }
    }

    /// For an index that ends in a time and an id: the next rows after a position, up to a time.
    pub fn page(
        &self,
        equal: &[&dyn Param],
        after: Position,
        until: Timestamp,
        count: usize,
    ) -> Vec<Stored<T>> {
        self.page_to(equal, after, (until, i64::MAX), count)
    }

    fn page_to(
        &self,
        equal: &[&dyn Param],
        after: Position,
        until: Position,
        count: usize,
    ) -> Vec<Stored<T>> {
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
        (time, id): Position,
        (until, last_id): Position,
        mut search: impl FnMut(Scan<T>) -> Option<R>,
    ) -> Option<R> {
        if time > until {
            return None;
        }
        if (time, id) <= FRONT {
            return search(self.find(equal).up_to(&until));
        }
        let at_that_time = [equal, &[&time]].concat();
        let first = self.find(&at_that_time).above(&id);
        if time == until {
            return search(first.up_to(&last_id));
        }
        search(first).or_else(|| search(self.find(equal).above(&time).up_to(&until)))
    }
}

impl<T: Record> Queue<'_, T> {
    /// A row has just been written at this position.
    pub fn admit(&self, position: Position) {
        let is_ahead = |note: &Note| note.queue == self.name && position < note.start.max(note.first_arrival);
        if is_preloaded() && is_ahead(&NOTES.share().0[self.room()]) {
            let note = &mut NOTES.exclusive().0[self.room()];
            if is_ahead(note) {
                (note.start, note.first_arrival) =
                    (note.start.min(position), note.first_arrival.min(position));
            }
        }
    }

    /// As `Index::page`.
    pub fn page(&self, after: Position, until: Timestamp, count: usize) -> Vec<Stored<T>> {
        self.page_to(after, (until, i64::MAX), count)
    }

    /// It may also return rows with a later id at the last time.
    pub fn page_to(&self, after: Position, until: Position, count: usize) -> Vec<Stored<T>> {
        // The predicate locks of SERIALIZABLE must cover all that is ahead.
        if !hears_of_writes() || is_serializable() {
            return self.index.page_to(self.equal, after, until, count);
        }
        let note = NOTES.share().0[self.room()];
        let known = note.is_for(self.name, real_clock()).then(|| just_before(note.start));
        let start = known.unwrap_or(FRONT).max(FRONT);
        let pages_before = pages_read();
        let rows = self.index.page_to(self.equal, after.max(start), until, count);
        if after <= start && pages_read() - pages_before > MOST_PAGES_READ + rows.len() as i64 {
            self.move_start(until.0);
        }
        rows
    }

    fn move_start(&self, until: Timestamp) {
        let (survey, start) = self.begin_survey();
        let found = self.index.search_after(self.equal, just_before(start), (until, i64::MAX), |scan| {
            scan.first_that_may_live(self.equal.len(), |entry| (entry.next(), entry.next()))
        });
        let note = &mut NOTES.exclusive().0[self.room()];
        if note.survey == survey {
            note.start = found.unwrap_or((until, i64::MAX)).max(start).min(note.first_arrival);
            (note.survey, note.first_arrival) = (survey + 1, FRONT);
        }
    }

    /// One that is under way is joined, so that busy readers do not undo each other's. The first to end counts.
    fn begin_survey(&self) -> (u64, Position) {
        let note = &mut NOTES.exclusive().0[self.room()];
        let time = real_clock();
        if !note.is_for(self.name, time) {
            *note = Note { queue: self.name, made_at: time, start: FRONT, first_arrival: FRONT, ..*note };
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

pub fn just_before((time, id): Position) -> Position {
    (time, id - 1)
}

fn pages_read() -> i64 {
    // SAFETY: plain variables.
    unsafe { pg_sys::pgBufferUsage.shared_blks_hit + pg_sys::pgBufferUsage.shared_blks_read }
}
