//! Rows that have been read. Only one that is locked can be changed and saved.

use std::marker::PhantomData;
use std::ops::DerefMut;
use std::ptr::null_mut;

use pgrx::itemptr::item_pointer_get_both;
use pgrx::pg_sys::{self, TM_Result};

use super::era::Era;
use super::table::{OpenTable, Tid};
use super::{Record, Wait, WholeRecord};

#[derive(derive_more::Deref)]
pub struct Stored<T, const IS_LOCKED: bool = false> {
    #[deref]
    row: T,
    tid: Tid,
    era: Era,
}

/// This transaction has locked it, or has written it.
pub type Locked<T> = Stored<T, true>;

/// Which version of a row was read. Unlike the row, it may be kept for a later transaction.
#[derive(Clone, Copy)]
pub struct RowVersion<T> {
    tid: Tid,
    era: Era,
    table: PhantomData<fn() -> T>,
}

impl<T: Clone> Clone for Stored<T> {
    fn clone(&self) -> Self {
        Self { row: self.row.clone(), ..*self }
    }
}

impl<T> DerefMut for Locked<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.row
    }
}

impl<T: Record, const IS_LOCKED: bool> Stored<T, IS_LOCKED> {
    pub(super) fn new((row, tid): (T, Tid)) -> Self {
        Self { row, tid, era: Era::innermost() }
    }

    pub(super) fn tid(&self) -> Tid {
        self.era.require();
        self.tid
    }

    pub fn into_row(self) -> T {
        self.row
    }

    pub fn into_stored(self) -> Stored<T> {
        Stored { row: self.row, tid: self.tid, era: self.era }
    }

    /// Whether this transaction has written or locked it.
    pub fn is_own(&self) -> bool {
        OpenTable::to_read::<T>().fetch::<T>(self.tid()).is_some_and(|(_, is_own)| is_own)
    }

    pub fn row_version(&self) -> RowVersion<T> {
        RowVersion { tid: self.tid(), era: Era::outermost(), table: PhantomData }
    }
}

impl<T: Record> RowVersion<T> {
    pub fn is_of<U, const IS_LOCKED: bool>(&self, row: &Stored<U, IS_LOCKED>) -> bool {
        item_pointer_get_both(self.tid) == item_pointer_get_both(row.tid)
    }

    /// That very version, as any record of its table. In a later transaction its address may have gone to
    /// another row, so then it has to be searched for.
    pub fn read<U: Record>(&self, search: impl FnOnce() -> Option<Stored<U>>) -> Option<Stored<U>> {
        if !self.era.is_under_way() {
            return search().filter(|row| self.is_of(row));
        }
        assert_eq!(T::with_name(|it| it.name), U::with_name(|it| it.name));
        OpenTable::to_read::<U>().fetch(self.tid).map(|(row, _)| Stored::new((row, self.tid)))
    }
}

/// What can be done with any whole record.
pub trait Table: WholeRecord {
    fn insert(self) -> Locked<Self> {
        let tid = OpenTable::to_write::<Self>().insert(&self);
        self.has_been_written();
        Stored::new((self, tid))
    }

    /// The row that this transaction saved last, unless it has changed since. Finding it by an index
    /// would pass every earlier version that the transaction made.
    fn last_written() -> Option<Locked<Self>> {
        // SAFETY: it only reads a variable.
        let transaction = unsafe { pg_sys::GetTopTransactionIdIfAny() };
        let table = (transaction != pg_sys::InvalidTransactionId).then(OpenTable::to_read::<Self>)?;
        let (_, tid) = table.layout.last_written.get().filter(|last| last.0 == transaction)?;
        // After a rollback to a savepoint, the address may have gone to another transaction's row.
        table.fetch(tid).filter(|(_, is_own)| *is_own).map(|(row, _)| Stored::new((row, tid)))
    }
}

impl<T: WholeRecord> Table for T {}

impl<T: WholeRecord> Locked<T> {
    pub fn save(&mut self) {
        // SAFETY: the address has been read in this era.
        self.tid = unsafe { OpenTable::to_write::<T>().update(self.tid(), &self.row) };
        self.era = Era::innermost();
        self.row.has_been_written();
    }
}

// SAFETY, for this block: the address has been read in an era that is under way.
impl<T: WholeRecord, const IS_LOCKED: bool> Stored<T, IS_LOCKED> {
    /// Deletes the row's newest version, waiting for it. False if someone else has deleted it.
    pub fn delete(&self) -> bool {
        match unsafe { OpenTable::to_write::<T>().delete(self.tid(), Wait::Yes) } {
            TM_Result::TM_Updated => self.lock(Wait::Yes).is_some_and(|newest| newest.delete()),
            outcome => outcome == TM_Result::TM_Ok,
        }
    }

    /// Deletes this very version, unless it is locked or has changed.
    pub fn try_delete(&self) -> bool {
        match unsafe { OpenTable::to_write::<T>().delete(self.tid(), Wait::No) } {
            // The lock may be this transaction's own.
            TM_Result::TM_BeingModified => self.lock_unchanged(Wait::No).is_some_and(|own| own.delete()),
            outcome => outcome == TM_Result::TM_Ok,
        }
    }

    /// Returns the row's newest version. None if it is gone, or would have to be waited for.
    pub fn lock(&self, wait: Wait) -> Option<Locked<T>> {
        self.newest_under(pg_sys::LockTupleMode::LockTupleNoKeyExclusive, wait).map(Stored::new)
    }

    /// Keeps others from changing its newest version, which it returns. It does not wait.
    pub fn try_share(&self) -> Option<Stored<T>> {
        self.newest_under(pg_sys::LockTupleMode::LockTupleShare, Wait::No).map(Stored::new)
    }

    fn newest_under(&self, mode: pg_sys::LockTupleMode::Type, wait: Wait) -> Option<(T, Tid)> {
        let table = OpenTable::to_write::<T>();
        unsafe {
            let slot = pg_sys::table_slot_create(table.relation, null_mut());
            let row =
                table.lock(self.tid(), slot, wait, mode).unwrap_or(false).then(|| table.read_slot(slot));
            pg_sys::ExecDropSingleTupleTableSlot(slot);
            row
        }
    }

    /// Locks the row's newest version, changes it and saves it. None if it is gone.
    pub fn update(&self, change: impl FnOnce(&mut T)) -> Option<Locked<T>> {
        let mut row = self.lock(Wait::Yes)?;
        change(&mut row);
        row.save();
        Some(row)
    }

    /// As `lock`, but None also if it has changed.
    pub fn lock_unchanged(&self, wait: Wait) -> Option<Locked<T>> {
        self.lock(wait).filter(|newest| self.row_version().is_of(newest))
    }
}
