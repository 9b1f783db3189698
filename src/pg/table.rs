//! Writing rows through the access methods, without the planner or the executor. Rights are not checked
//! and triggers do not fire. Locks, visibility and WAL are the same as for SQL.

use std::rc::Rc;

use pgrx::pg_sys::{self, TM_Result};

use super::anchor::engine_relation;
use super::indexing::{Conflicts, add_index_entries};
use super::record::{Layout, Values};
use super::snapshot::{concurrent_change, has_one_snapshot, statement_snapshot};
use super::{Index, Param, Record, Result, RowReader, RowWriter, Stored, Wait};

pub fn is_read_only() -> bool {
    // SAFETY: a plain variable.
    unsafe { pg_sys::XactReadOnly }
}

pub fn prevent_if_read_only() {
    // SAFETY: a plain variable, and a static name.
    unsafe {
        if pg_sys::XactReadOnly {
            pg_sys::PreventCommandIfReadOnly(c"a change to a workflow".as_ptr());
        }
    }
}

/// After an error, the rollback closes it.
pub(super) struct OpenTable {
    pub relation: pg_sys::Relation,
    pub layout: Rc<Layout>,
    pub lock: u32,
}

impl Drop for OpenTable {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // SAFETY: it was opened once.
            unsafe { pg_sys::RelationClose(self.relation) };
        }
    }
}

impl OpenTable {
    /// All that the transaction has written so far becomes visible.
    pub fn to_read<T: Record>() -> Self {
        Self::open::<T>(pg_sys::AccessShareLock)
    }

    pub fn to_write<T: Record>() -> Self {
        prevent_if_read_only();
        Self::open::<T>(pg_sys::RowExclusiveLock)
    }

    fn open<T: Record>(lock: u32) -> Self {
        // SAFETY: it does nothing unless the transaction has written.
        unsafe { pg_sys::CommandCounterIncrement() };
        let (relation, layout) = T::with_name(|name| name.open(lock));
        Self { relation, layout, lock }
    }

    /// # Safety
    /// The tuple is of this table.
    pub unsafe fn read<T: Record>(&self, tuple: pg_sys::HeapTuple) -> Stored<T> {
        unsafe {
            let mut reader =
                RowReader::new((*self.relation).rd_att, tuple, self.layout.columns.as_slice().into());
            Stored { row: T::read(&mut reader), place: (*tuple).t_self }
        }
    }

    fn form<T: Record>(&self, row: &T) -> (pg_sys::HeapTuple, Values) {
        // SAFETY: the writer checks each value's type.
        unsafe {
            let description = (*self.relation).rd_att;
            let mut writer =
                RowWriter { values: Values::all_null(description), columns: self.layout.columns.iter() };
            row.write(&mut writer);
            let mut values = writer.values;
            (
                pg_sys::heap_form_tuple(description, values.datums.as_mut_ptr(), values.nulls.as_mut_ptr()),
                values,
            )
        }
    }
}

pub(super) enum Unlocked {
    Gone,
    Busy,
}

impl OpenTable {
    /// # Safety
    /// The slot holds a row of this table.
    pub unsafe fn read_slot<T: Record>(&self, slot: *mut pg_sys::TupleTableSlot) -> Stored<T> {
        unsafe {
            Stored {
                place: (*slot).tts_tid,
                ..self.read(pg_sys::ExecFetchSlotHeapTuple(slot, false, std::ptr::null_mut()))
            }
        }
    }

    /// # Safety
    /// The place and the slot are of this table.
    pub unsafe fn lock_into(
        &self,
        mut place: pg_sys::ItemPointerData,
        slot: *mut pg_sys::TupleTableSlot,
        wait: Wait,
    ) -> std::result::Result<(), Unlocked> {
        let policy = if wait == Wait::Yes {
            pg_sys::LockWaitPolicy::LockWaitBlock
        } else {
            pg_sys::LockWaitPolicy::LockWaitSkip
        };
        let flags = if has_one_snapshot() { 0 } else { pg_sys::TUPLE_LOCK_FLAG_FIND_LAST_VERSION as u8 };
        let (relation, mut failure) = (self.relation, pg_sys::TM_FailureData::default());
        let result = unsafe {
            let lock = (*(*relation).rd_tableam).tuple_lock.expect("tables can lock rows");
            let (snapshot, command) = (statement_snapshot(), pg_sys::GetCurrentCommandId(true));
            let mode = pg_sys::LockTupleMode::LockTupleNoKeyExclusive;
            super::error::catch(|| {
                lock(relation, &mut place, snapshot, slot, command, mode, policy, flags, &mut failure)
            })
        };
        match result.unwrap_or_else(|error| error.unwind()) {
            TM_Result::TM_Ok => Ok(()),
            TM_Result::TM_WouldBlock => Err(Unlocked::Busy),
            TM_Result::TM_Deleted if !has_one_snapshot() => Err(Unlocked::Gone),
            _ => concurrent_change().unwind(),
        }
    }
}

/// What can be done with any record.
pub trait Table: Record {
    fn insert(self) -> Stored<Self> {
        let table = OpenTable::to_write::<Self>();
        let (tuple, values) = table.form(&self);
        // SAFETY: the tuple is of this table.
        unsafe {
            pg_sys::simple_heap_insert(table.relation, tuple);
            add_index_entries(&table, tuple, &values, Conflicts::Refuse);
            let place = (*tuple).t_self;
            pg_sys::heap_freetuple(tuple);
            self.has_been_written();
            Stored { row: self, place }
        }
    }

    /// None if that unique index has an equal row, whose transaction may still be open. It does not wait.
    fn insert_unless_taken(self, index: &Index<Self>) -> Option<Stored<Self>> {
        const SPECULATIVE: (i32, u16) = (0x0010, 0xfffe);
        let table = OpenTable::to_write::<Self>();
        let (tuple, values) = table.form(&self);
        // SAFETY: the tuple is of this table, and the steps are those of ON CONFLICT DO NOTHING.
        unsafe {
            let (transaction, command) =
                (pg_sys::GetCurrentTransactionId(), pg_sys::GetCurrentCommandId(true));
            let token = pg_sys::SpeculativeInsertionLockAcquire(transaction);
            pgrx::itemptr::item_pointer_set_all(&mut (*(*tuple).t_data).t_ctid, token, SPECULATIVE.1);
            pg_sys::heap_insert(table.relation, tuple, command, SPECULATIVE.0, std::ptr::null_mut());
            let mut place = (*tuple).t_self;
            let is_unique =
                add_index_entries(&table, tuple, &values, Conflicts::ReportIn(engine_relation(index.name)));
            if is_unique {
                pg_sys::heap_finish_speculative(table.relation, &mut place);
                self.has_been_written();
            } else {
                pg_sys::heap_abort_speculative(table.relation, &mut place);
            }
            pg_sys::SpeculativeInsertionLockRelease(transaction);
            pg_sys::heap_freetuple(tuple);
            is_unique.then_some(Stored { row: self, place })
        }
    }

    /// Inserts it, or replaces the row that has `key` in a unique index.
    fn upsert(self, index: &Index<Self>, key: &[&dyn Param]) -> Result<()>
    where
        Self: Clone,
    {
        loop {
            if let Some(mut stored) = index.find(key).lock() {
                stored.row = self;
                stored.save();
                return Ok(());
            }
            if self.clone().insert_unless_taken(index).is_some() {
                return Ok(());
            }
            index.find(key).wait_for_rival()?;
        }
    }

    /// The row that this transaction wrote last, unless it has changed since. Finding it by an index
    /// would pass every earlier version that the transaction made.
    fn last_written() -> Option<Stored<Self>> {
        let table = OpenTable::to_read::<Self>();
        let (transaction, place) = table.layout.last_written.get()?;
        // SAFETY: while the transaction lasts, its lock keeps the page in the table.
        unsafe {
            if transaction != pg_sys::GetTopTransactionIdIfAny() {
                return None;
            }
            let (mut tuple, mut buffer) = (pg_sys::HeapTupleData { t_self: place, ..Default::default() }, 0);
            let snapshot = pg_sys::RegisterSnapshot(statement_snapshot());
            let is_visible = pg_sys::heap_fetch(table.relation, snapshot, &mut tuple, &mut buffer, false);
            pg_sys::UnregisterSnapshot(snapshot);
            is_visible.then(|| {
                let row = table.read(&mut tuple);
                pg_sys::ReleaseBuffer(buffer);
                row
            })
        }
    }
}

impl<T: Record> Table for T {}

impl<T: Record> Stored<T> {
    /// Writes the row's present values. It must be locked, or this transaction's own.
    pub fn save(&mut self) {
        let table = OpenTable::to_write::<T>();
        let (tuple, values) = table.form(&self.row);
        let (mut failure, mut mode) = (pg_sys::TM_FailureData::default(), 0);
        // SAFETY: the tuple and the place are of this table.
        unsafe {
            let (command, no_crosscheck) = (pg_sys::GetCurrentCommandId(true), std::ptr::null_mut());
            #[cfg(feature = "pg15")]
            let result = pg_sys::heap_update(
                table.relation,
                &mut self.place,
                tuple,
                command,
                no_crosscheck,
                true,
                &mut failure,
                &mut mode,
            );
            #[cfg(not(feature = "pg15"))]
            let result = pg_sys::heap_update(
                table.relation,
                &mut self.place,
                tuple,
                command,
                no_crosscheck,
                true,
                &mut failure,
                &mut mode,
                &mut 0,
            );
            if result != TM_Result::TM_Ok {
                concurrent_change().unwind();
            }
            self.place = (*tuple).t_self;
            let is_hot = u32::from((*(*tuple).t_data).t_infomask2) & pg_sys::HEAP_ONLY_TUPLE != 0;
            add_index_entries(
                &table,
                tuple,
                &values,
                if is_hot { Conflicts::NoneAfterHotUpdate } else { Conflicts::Refuse },
            );
            pg_sys::heap_freetuple(tuple);
            table.layout.last_written.set(Some((pg_sys::GetTopTransactionIdIfAny(), self.place)));
        }
        self.row.has_been_written();
    }

    /// Deletes the row's newest version, waiting for it. False if someone else has deleted it.
    pub fn delete(&self) -> bool {
        match self.delete_this_version(Wait::Yes) {
            TM_Result::TM_Ok => true,
            TM_Result::TM_Updated => self.lock(Wait::Yes).is_some_and(|newest| newest.delete()),
            _ => false,
        }
    }

    /// Deletes this very version, unless it is locked or has changed.
    pub fn try_delete(&self) -> bool {
        match self.delete_this_version(Wait::No) {
            // The lock may be this transaction's own.
            TM_Result::TM_BeingModified => {
                self.lock(Wait::No).is_some_and(|own| own.is_same_version(self) && own.delete())
            }
            outcome => outcome == TM_Result::TM_Ok,
        }
    }

    /// Locks the row as FOR NO KEY UPDATE does, and returns its newest version. None if it is gone, or
    /// would have to be waited for.
    pub fn lock(&self, wait: Wait) -> Option<Self> {
        let table = OpenTable::to_write::<T>();
        // SAFETY: the place is of this table, and the slot is dropped here or by the rollback.
        unsafe {
            let slot = pg_sys::table_slot_create(table.relation, std::ptr::null_mut());
            let row = table.lock_into(self.place, slot, wait).ok().map(|_| table.read_slot(slot));
            pg_sys::ExecDropSingleTupleTableSlot(slot);
            row
        }
    }

    fn delete_this_version(&self, wait: Wait) -> TM_Result::Type {
        let table = OpenTable::to_write::<T>();
        let (mut place, mut failure) = (self.place, pg_sys::TM_FailureData::default());
        // SAFETY: the place is of this table.
        let result = unsafe {
            let (command, no_crosscheck) = (pg_sys::GetCurrentCommandId(true), std::ptr::null_mut());
            pg_sys::heap_delete(
                table.relation,
                &mut place,
                command,
                no_crosscheck,
                wait == Wait::Yes,
                &mut failure,
                false,
            )
        };
        if matches!(result, TM_Result::TM_Updated | TM_Result::TM_Deleted) && has_one_snapshot() {
            concurrent_change().unwind();
        }
        result
    }
}
