//! Finding and locking rows through an index. Each search sees what a new statement would.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr::null_mut;

use either::Either;
use pgrx::itemptr::item_pointer_get_both;
use pgrx::pg_sys::{self, ScanDirection};

use super::cursor::{Cursor, Stretch};
use super::relation::engine_relation;
use super::shortcut::Shortcut;
use super::snapshot::concurrent_change;
use super::table::OpenTable;
use super::{
    Busy, Locked, Param, Record, Result, RowReader, Sight, Stored, Wait, WholeRecord, check_for_interrupts,
    is_read_only,
};

/// A btree index on the table of `T`, by name.
pub struct Index<T> {
    name: &'static CStr,
    has_shortcuts: bool,
    sight: Option<Sight>,
    table: PhantomData<T>,
}

/// The rows whose first index columns equal some values, in the index's order.
pub struct Scan<'a, T> {
    index: &'a Index<T>,
    stretch: Stretch<'a>,
}

type Spared<T> = Either<Stored<T>, Locked<T>>;

/// What an index has first.
pub enum Lead<T, K> {
    Row(Stored<T>),
    /// The columns of an entry whose row is dead, or not yet to be seen.
    Hidden(K),
}

impl<T: Record, K> Lead<T, K> {
    pub fn or_of_row(self, columns: impl FnOnce(&T) -> K) -> K {
        match self {
            Self::Row(row) => columns(&row),
            Self::Hidden(columns) => columns,
        }
    }
}

impl<T: Record> Index<T> {
    pub const fn named(name: &'static CStr) -> Self {
        Self { name, has_shortcuts: false, sight: None, table: PhantomData }
    }

    /// For a unique index in which the same keys are sought again and again.
    pub const fn with_shortcuts(self) -> Self {
        Self { has_shortcuts: true, ..self }
    }

    pub const fn seeing(self, sight: Sight) -> Self {
        Self { sight: Some(sight), ..self }
    }

    pub fn find<'a>(&'a self, equal: &'a [&'a dyn Param]) -> Scan<'a, T> {
        let direction = ScanDirection::ForwardScanDirection;
        Scan { index: self, stretch: Stretch { index: self.name, equal, bounds: Vec::new(), direction } }
    }
}

impl<T: WholeRecord> Index<T> {
    /// None if this unique index has an equal row, whose transaction may still be open. It does not wait.
    pub fn insert_unless_taken(&self, row: T) -> Option<Locked<T>> {
        let tid = OpenTable::to_write::<T>().insert_unless_taken(&row, engine_relation(self.name))?;
        row.has_been_written();
        Some(Stored::new((row, tid)))
    }

    /// Notes the way to a row that has just got its index entries, so that not even the first search needs the index.
    pub fn note_new(&self, key: &[&dyn Param], row: &Locked<T>) {
        let table = OpenTable::to_write::<T>();
        Shortcut::new(&table, engine_relation(self.name), key).expect("the key is whole").note_new(row.tid());
    }
}

impl<'a, T: Record> Scan<'a, T> {
    /// Only rows whose next index column is greater.
    pub fn above(mut self, bound: &'a dyn Param) -> Self {
        self.stretch.bounds.push((pg_sys::BTGreaterStrategyNumber, bound));
        self
    }

    /// Only rows whose next index column is less or equal.
    pub fn up_to(mut self, bound: &'a dyn Param) -> Self {
        self.stretch.bounds.push((pg_sys::BTLessEqualStrategyNumber, bound));
        self
    }

    pub fn backward(mut self) -> Self {
        self.stretch.direction = ScanDirection::BackwardScanDirection;
        self
    }

    /// Looks at one entry, where `first` may pass any number. `read` begins at the column after the equal ones.
    pub fn lead<K>(&self, read: impl FnOnce(&mut RowReader) -> K) -> Option<Lead<T, K>> {
        let table = OpenTable::to_read::<T>();
        let mut cursor = Cursor::new(&table, &self.stretch, self.sight(), false);
        Some(match cursor.first_entry()? {
            // SAFETY: the slot holds a row of the table.
            true => Lead::Row(Stored::new(unsafe { table.read_slot(cursor.slot) })),
            false => Lead::Hidden(read(&mut cursor.entry(self.stretch.equal.len()))),
        })
    }

    /// Reads, from that column on, the entry of the first row that is live or may come to be.
    pub(super) fn first_that_may_live<K>(
        &self,
        column: usize,
        read: impl FnOnce(&mut RowReader) -> K,
    ) -> Option<K> {
        let table = OpenTable::to_read::<T>();
        Cursor::first_that_may_live(&table, &self.stretch).map(|cursor| read(&mut cursor.entry(column)))
    }

    pub fn first(&self) -> Option<Stored<T>> {
        self.find_map(Some)
    }

    pub fn all(&self) -> Vec<Stored<T>> {
        self.take(usize::MAX)
    }

    pub fn take(&self, count: usize) -> Vec<Stored<T>> {
        let mut rows = Vec::new();
        self.find_map(|row| {
            rows.push(row);
            (rows.len() >= count).then_some(())
        });
        rows
    }

    pub fn for_each(&self, mut visit: impl FnMut(Stored<T>)) {
        self.find_map(|row| {
            visit(row);
            None::<()>
        });
    }

    pub fn try_for_each(&self, mut visit: impl FnMut(Stored<T>) -> Result<()>) -> Result<()> {
        self.find_map(|row| visit(row).err()).map_or(Ok(()), Err)
    }

    pub fn count(&self) -> usize {
        let mut count = 0;
        self.search(&OpenTable::to_read::<T>(), |_| {
            count += 1;
            None::<()>
        });
        count
    }

    /// Hands over rows until `visit` answers. It sees none that are written meanwhile.
    pub fn find_map<R>(&self, mut visit: impl FnMut(Stored<T>) -> Option<R>) -> Option<R> {
        let table = OpenTable::to_read::<T>();
        // SAFETY: the slot holds a row of the table.
        self.search(&table, |slot| visit(Stored::new(unsafe { table.read_slot(slot) })))
    }

    pub(super) fn sight(&self) -> Sight {
        self.index.sight.unwrap_or_else(Sight::present)
    }

    fn search<R>(
        &self,
        table: &OpenTable,
        mut visit: impl FnMut(*mut pg_sys::TupleTableSlot) -> Option<R>,
    ) -> Option<R> {
        let (sight, open) =
            (self.sight(), |sight| Cursor::new(table, &self.stretch, sight, self.index.has_shortcuts));
        let is_checked = sight == Sight::Checked && sight.may_be_stale() && !is_read_only();
        let (mut cursor, mut latest) = (open(sight), is_checked.then(|| open(Sight::Latest)));
        loop {
            let row = cursor.next_row();
            if latest.as_mut().is_some_and(|latest| latest.next_row() != row) {
                concurrent_change().unwind();
            }
            if let Some(answer) = row.map(|_| visit(cursor.slot))? {
                return Some(answer);
            }
            check_for_interrupts();
        }
    }
}

impl<T: WholeRecord> Scan<'_, T> {
    pub fn delete_all(&self) {
        self.for_each(|row| _ = row.delete());
    }

    /// The first row, locked and in its newest version, which may no longer match.
    pub fn lock_first(&self, wait: Wait) -> std::result::Result<Option<Locked<T>>, Busy> {
        Ok(self.lock_first_unless(wait, |_| false)?.and_then(Either::right))
    }

    /// As `lock_first`, but a row that `is_spared` is only read.
    pub fn lock_first_unless(
        &self,
        wait: Wait,
        is_spared: impl Fn(&T) -> bool,
    ) -> std::result::Result<Option<Spared<T>>, Busy> {
        let table = OpenTable::to_write::<T>();
        // SAFETY: the slot holds a row of the table.
        let take = |slot| unsafe {
            let (row, tid) = table.read_slot(slot);
            if is_spared(&row) {
                return Ok(Some(Either::Left(Stored::new((row, tid)))));
            }
            let newest = || match item_pointer_get_both((*slot).tts_tid) == item_pointer_get_both(tid) {
                true => (row, tid),
                false => table.read_slot(slot),
            };
            Ok(table
                .lock(tid, slot, wait, pg_sys::LockTupleMode::LockTupleNoKeyExclusive)?
                .then(newest)
                .map(|row| Either::Right(Stored::new(row))))
        };
        loop {
            match self.search(&table, |slot| Some(take(slot))).transpose()? {
                // Whoever deleted it may have put another in its place.
                Some(None) => {}
                row => return Ok(row.flatten()),
            }
        }
    }

    /// As `lock_first`, waiting.
    pub fn lock(&self) -> Option<Locked<T>> {
        self.lock_first(Wait::Yes).ok().flatten()
    }

    pub fn lock_all(&self) -> Vec<Locked<T>> {
        self.all().iter().filter_map(|row| row.lock(Wait::Yes)).collect()
    }

    /// Replaces the row that has this key in a unique index, or inserts it.
    pub fn upsert(&self, row: T) -> Result<()> {
        loop {
            if let Some(mut stored) = self.lock() {
                *stored = row;
                stored.save();
                return Ok(());
            }
            if self.index.insert_unless_taken(row.clone()).is_some() {
                return Ok(());
            }
            self.wait_for_rival()?;
        }
    }

    /// After a conflict on inserting: waits until the other row's transaction has ended. A transaction with
    /// one snapshot could never see that row, so it fails.
    pub fn wait_for_rival(&self) -> Result<()> {
        let mut dirty = pg_sys::SnapshotData {
            snapshot_type: pg_sys::SnapshotType::SNAPSHOT_DIRTY,
            ..Default::default()
        };
        let table = OpenTable::to_read::<T>();
        // SAFETY: the snapshot outlives the cursor, and then tells who is inserting or deleting the row.
        let is_found =
            unsafe { Cursor::with_snapshot(&table, &self.stretch, &raw mut dirty) }.next_row().is_some();
        let rival = [dirty.xmin, dirty.xmax].into_iter().find(|&id| id != pg_sys::InvalidTransactionId);
        match (is_found && dirty.speculativeToken == 0).then_some(rival) {
            // SAFETY: the rest of the arguments only describe the wait.
            Some(Some(rival)) => unsafe {
                pg_sys::XactLockTableWait(rival, null_mut(), null_mut(), pg_sys::XLTW_Oper::XLTW_None)
            },
            Some(None) if self.sight().may_be_stale() => return Err(concurrent_change()),
            _ => check_for_interrupts(),
        }
        Ok(())
    }
}
