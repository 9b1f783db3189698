//! Writing rows through the access methods, without the planner or the executor. Rights are not checked
//! and triggers do not fire. Locks, visibility and WAL are the same as for SQL.

use std::ptr::null_mut;
use std::rc::Rc;

use pgrx::itemptr::item_pointer_set_all;
use pgrx::pg_sys::{self, Oid, TM_Result};

use super::error::catch;
use super::indexing::{Conflicts, add_index_entries};
use super::record::Layout;
use super::row::Values;
use super::snapshot::concurrent_change;
use super::{Code, Error, Record, RowReader, RowWriter, Sight, WholeRecord};

/// The address of a row's version.
pub(super) type Tid = pg_sys::ItemPointerData;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Yes,
    No,
}

/// A lock would have to be waited for.
#[derive(Debug)]
pub struct Busy;

impl From<Busy> for Error {
    /// It rolls an agenda entry back, to be tried again without counting an attempt.
    fn from(_: Busy) -> Self {
        Self::new(Code::BUSY, "the instance is busy")
    }
}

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
    pub unsafe fn read<T: Record>(&self, tuple: pg_sys::HeapTuple) -> T {
        unsafe {
            T::read(&mut RowReader::new(
                (*self.relation).rd_att,
                tuple,
                self.layout.columns.as_slice().into(),
            ))
        }
    }

    /// The version at that address, if it is visible. The transaction has seen it, so its page is there.
    /// Also returns whether this transaction has written or locked it.
    pub fn fetch<T: Record>(&self, tid: Tid) -> Option<(T, bool)> {
        let (mut tuple, mut buffer) = (pg_sys::HeapTupleData { t_self: tid, ..Default::default() }, 0);
        // SAFETY: the server checks the address, and the row is read before its page is released.
        unsafe {
            let snapshot = pg_sys::RegisterSnapshot(Sight::present().snapshot());
            let is_visible = pg_sys::heap_fetch(self.relation, snapshot, &mut tuple, &mut buffer, false);
            pg_sys::UnregisterSnapshot(snapshot);
            is_visible.then(|| {
                let (header, is_current) =
                    (&*tuple.t_data, |id| pg_sys::TransactionIdIsCurrentTransactionId(id));
                let has_one_locker = u32::from(header.t_infomask)
                    & (pg_sys::HEAP_XMAX_INVALID | pg_sys::HEAP_XMAX_IS_MULTI)
                    == 0;
                let is_own = is_current(header.t_choice.t_heap.t_xmin)
                    || has_one_locker && is_current(header.t_choice.t_heap.t_xmax);
                ((self.read(&mut tuple), is_own), pg_sys::ReleaseBuffer(buffer)).0
            })
        }
    }

    fn form(&self, row: &impl WholeRecord) -> (pg_sys::HeapTuple, Values) {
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

    /// Returns the tuple's address, unless a conflict is to be reported.
    unsafe fn index(
        &self,
        formed: &(pg_sys::HeapTuple, Values),
        conflicts: Conflicts,
    ) -> std::result::Result<Tid, Tid> {
        unsafe {
            let is_unique = add_index_entries(self.relation, &self.layout.targets, formed, conflicts);
            let tid = (*formed.0).t_self;
            pg_sys::heap_freetuple(formed.0);
            if is_unique { Ok(tid) } else { Err(tid) }
        }
    }

    pub fn insert(&self, row: &impl WholeRecord) -> Tid {
        let formed = self.form(row);
        // SAFETY: the tuple is of this table.
        unsafe {
            pg_sys::simple_heap_insert(self.relation, formed.0);
            self.index(&formed, Conflicts::Refuse).expect("a conflict is refused")
        }
    }

    /// As ON CONFLICT DO NOTHING for that unique index, but without waiting.
    pub fn insert_unless_taken(&self, row: &impl WholeRecord, index: Oid) -> Option<Tid> {
        let formed = self.form(row);
        // SAFETY: the tuple is of this table, and the steps are the executor's.
        unsafe {
            let (transaction, command) =
                (pg_sys::GetCurrentTransactionId(), pg_sys::GetCurrentCommandId(true));
            let token = pg_sys::SpeculativeInsertionLockAcquire(transaction);
            item_pointer_set_all(
                &mut (*(*formed.0).t_data).t_ctid,
                token,
                pg_sys::SpecTokenOffsetNumber as _,
            );
            pg_sys::heap_insert(
                self.relation,
                formed.0,
                command,
                pg_sys::HEAP_INSERT_SPECULATIVE as _,
                null_mut(),
            );
            let mut outcome = self.index(&formed, Conflicts::ReportIn(index));
            match &mut outcome {
                Ok(tid) => pg_sys::heap_finish_speculative(self.relation, tid),
                Err(tid) => pg_sys::heap_abort_speculative(self.relation, tid),
            }
            pg_sys::SpeculativeInsertionLockRelease(transaction);
            outcome.ok()
        }
    }

    /// # Safety
    /// The address is that of a row of this table, which this transaction has seen.
    pub unsafe fn update(&self, mut tid: Tid, row: &impl WholeRecord) -> Tid {
        let (formed, mut failure, mut mode) = (self.form(row), pg_sys::TM_FailureData::default(), 0);
        unsafe {
            let (table, tuple, command) = (self.relation, formed.0, pg_sys::GetCurrentCommandId(true));
            #[cfg(feature = "pg15")]
            let result = pg_sys::heap_update(
                table,
                &mut tid,
                tuple,
                command,
                null_mut(),
                true,
                &mut failure,
                &mut mode,
            );
            #[cfg(not(feature = "pg15"))]
            let result = pg_sys::heap_update(
                table,
                &mut tid,
                tuple,
                command,
                null_mut(),
                true,
                &mut failure,
                &mut mode,
                &mut 0,
            );
            if result != TM_Result::TM_Ok {
                concurrent_change().unwind();
            }
            let is_hot = u32::from((*(*tuple).t_data).t_infomask2) & pg_sys::HEAP_ONLY_TUPLE != 0;
            let conflicts = if is_hot { Conflicts::NoneAfterHotUpdate } else { Conflicts::Refuse };
            let tid = self.index(&formed, conflicts).expect("a conflict is refused");
            self.layout.last_written.set(Some((pg_sys::GetTopTransactionIdIfAny(), tid)));
            tid
        }
    }

    /// # Safety
    /// As for `update`.
    pub unsafe fn delete(&self, mut tid: Tid, wait: Wait) -> TM_Result::Type {
        let (mut failure, waits) = (pg_sys::TM_FailureData::default(), wait == Wait::Yes);
        let result = unsafe {
            let command = pg_sys::GetCurrentCommandId(true);
            pg_sys::heap_delete(self.relation, &mut tid, command, null_mut(), waits, &mut failure, false)
        };
        if matches!(result, TM_Result::TM_Updated | TM_Result::TM_Deleted) && Sight::present().may_be_stale()
        {
            concurrent_change().unwind();
        }
        result
    }

    /// As FOR NO KEY UPDATE. Returns the row's newest version, or None if it is gone.
    ///
    /// # Safety
    /// As for `update`, and the slot is of this table.
    pub unsafe fn lock(
        &self,
        mut tid: Tid,
        slot: *mut pg_sys::TupleTableSlot,
        wait: Wait,
        mode: pg_sys::LockTupleMode::Type,
    ) -> std::result::Result<bool, Busy> {
        use pg_sys::LockWaitPolicy::{LockWaitBlock, LockWaitSkip};
        let (policy, sight) =
            (if wait == Wait::Yes { LockWaitBlock } else { LockWaitSkip }, Sight::present());
        let flags = if sight.may_be_stale() { 0 } else { pg_sys::TUPLE_LOCK_FLAG_FIND_LAST_VERSION as u8 };
        let (table, mut failure) = (self.relation, pg_sys::TM_FailureData::default());
        unsafe {
            let lock = (*(*table).rd_tableam).tuple_lock.expect("tables can lock rows");
            let (snapshot, command) = (sight.snapshot(), pg_sys::GetCurrentCommandId(true));
            let result =
                catch(|| lock(table, &mut tid, snapshot, slot, command, mode, policy, flags, &mut failure));
            match result.unwrap_or_else(|error| error.unwind()) {
                TM_Result::TM_Ok => Ok(true),
                TM_Result::TM_WouldBlock => Err(Busy),
                TM_Result::TM_Deleted if !sight.may_be_stale() => Ok(false),
                _ => concurrent_change().unwind(),
            }
        }
    }

    /// # Safety
    /// The slot holds a row of this table.
    pub unsafe fn read_slot<T: Record>(&self, slot: *mut pg_sys::TupleTableSlot) -> (T, Tid) {
        unsafe { (self.read(pg_sys::ExecFetchSlotHeapTuple(slot, false, null_mut())), (*slot).tts_tid) }
    }
}
