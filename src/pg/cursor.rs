//! One pass over a stretch of an index, with one snapshot.

use std::ffi::CStr;
use std::ptr::null_mut;

use pgrx::itemptr::item_pointer_get_both;
use pgrx::pg_sys::{self, ScanDirection};

use super::relation::engine_relation;
use super::shortcut::Shortcut;
use super::snapshot::is_serializable;
use super::table::OpenTable;
use super::{Param, RowReader, Sight, check_for_interrupts};

/// The entries whose first columns equal some values, and whose next is within some bounds.
pub(super) struct Stretch<'a> {
    pub index: &'static CStr,
    pub equal: &'a [&'a dyn Param],
    pub bounds: Vec<(u32, &'a dyn Param)>,
    pub direction: ScanDirection::Type,
}

/// After an error, the rollback gives back all that it has taken.
pub(super) struct Cursor<'a> {
    table: &'a OpenTable,
    stretch: &'a Stretch<'a>,
    snapshot: pg_sys::Snapshot,
    /// With whether it has been taken.
    shortcut: Option<(Shortcut<'a>, bool)>,
    /// Null until the index is needed.
    scan: pg_sys::IndexScanDesc,
    pub slot: *mut pg_sys::TupleTableSlot,
}

// SAFETY, for these two blocks: the index is checked to be the table's, as the slot is. The scan copies its keys,
// whose values outlive it.
impl<'a> Cursor<'a> {
    /// It sees no row that is written while it lives.
    pub fn new(table: &'a OpenTable, stretch: &'a Stretch, sight: Sight, has_shortcuts: bool) -> Self {
        // SERIALIZABLE needs the index's predicate locks.
        let shortcut = (has_shortcuts && !is_serializable())
            .then(|| Shortcut::new(table, engine_relation(stretch.index), stretch.equal));
        unsafe {
            let mut snapshot = sight.snapshot();
            // A transaction's one snapshot would come to show what each later command writes.
            if sight.may_be_stale() {
                pg_sys::PushCopiedSnapshot(snapshot);
                snapshot = pg_sys::RegisterSnapshot(pg_sys::GetActiveSnapshot());
                pg_sys::PopActiveSnapshot();
            } else {
                snapshot = pg_sys::RegisterSnapshot(snapshot);
            }
            let mut cursor = Self::with_snapshot(table, stretch, snapshot);
            cursor.shortcut = shortcut.flatten().map(|shortcut| (shortcut, false));
            cursor
        }
    }

    /// # Safety
    /// The snapshot outlives the cursor. An MVCC one has been registered for it.
    pub unsafe fn with_snapshot(
        table: &'a OpenTable,
        stretch: &'a Stretch,
        snapshot: pg_sys::Snapshot,
    ) -> Self {
        let slot = unsafe {
            pg_sys::MakeSingleTupleTableSlot(
                (*table.relation).rd_att,
                &raw const pg_sys::TTSOpsBufferHeapTuple,
            )
        };
        Self { table, stretch, snapshot, shortcut: None, scan: null_mut(), slot }
    }

    /// Puts the next row in the slot, and returns its address.
    pub fn next_row(&mut self) -> Option<(u32, u16)> {
        unsafe {
            let is_found = match &mut self.shortcut {
                None => pg_sys::index_getnext_slot(self.scan(false), self.stretch.direction, self.slot),
                Some((_, true)) => false,
                Some((shortcut, is_taken)) => {
                    *is_taken = true;
                    shortcut.follow(self.snapshot, self.slot) || self.note_only_row()
                }
            };
            is_found.then(|| item_pointer_get_both((*self.slot).tts_tid))
        }
    }

    unsafe fn note_only_row(&mut self) -> bool {
        unsafe {
            while let Some(&root) =
                pg_sys::index_getnext_tid(self.scan(false), self.stretch.direction).as_ref()
            {
                if pg_sys::index_fetch_heap(self.scan, self.slot) {
                    let buffer = (*self.slot.cast::<pg_sys::BufferHeapTupleTableSlot>()).buffer;
                    self.shortcut.as_ref().inspect(|(shortcut, _)| shortcut.note(buffer, root));
                    return true;
                }
            }
            false
        }
    }

    /// Goes to the first entry, even a dead one. Returns whether its row is visible, and so in the slot.
    pub fn first_entry(&mut self) -> Option<bool> {
        unsafe {
            (*self.scan(true)).ignore_killed_tuples = false;
            pg_sys::index_getnext_tid(self.scan, self.stretch.direction).as_ref()?;
            Some(pg_sys::index_fetch_heap(self.scan, self.slot))
        }
    }

    /// Goes to the first row that is live, or will be if some open transaction commits or rolls back. A dirty
    /// snapshot would not do, since it hides the rows that this transaction has deleted.
    pub fn first_that_may_live(table: &'a OpenTable, stretch: &'a Stretch) -> Option<Self> {
        use pg_sys::HTSV_Result::{HEAPTUPLE_DEAD, HEAPTUPLE_RECENTLY_DEAD};
        unsafe {
            let mut cursor = Self::with_snapshot(table, stretch, &raw mut pg_sys::SnapshotAnyData);
            cursor.scan(true);
            loop {
                cursor.next_row()?;
                let row = &*cursor.slot.cast::<pg_sys::BufferHeapTupleTableSlot>();
                pg_sys::LockBuffer(row.buffer, pg_sys::BUFFER_LOCK_SHARE as i32);
                let verdict =
                    pg_sys::HeapTupleSatisfiesVacuumHorizon(row.base.tuple, row.buffer, &mut 0.into());
                pg_sys::LockBuffer(row.buffer, pg_sys::BUFFER_LOCK_UNLOCK as i32);
                if !matches!(verdict, HEAPTUPLE_DEAD | HEAPTUPLE_RECENTLY_DEAD) {
                    return Some(cursor);
                }
                check_for_interrupts();
            }
        }
    }

    /// Reads the entry that one of those two has found, from that column on.
    pub fn entry(&self, column: usize) -> RowReader<'_> {
        unsafe { RowReader::of_entry((*self.scan).xs_itupdesc, (*self.scan).xs_itup, column) }
    }

    unsafe fn scan(&mut self, wants_entries: bool) -> pg_sys::IndexScanDesc {
        if !self.scan.is_null() {
            return self.scan;
        }
        let (table, Stretch { equal, bounds, .. }) = (self.table.relation, self.stretch);
        unsafe {
            let index = pg_sys::index_open(engine_relation(self.stretch.index), self.table.lock as i32);
            assert!((*(*index).rd_index).indrelid == (*table).rd_id, "the index is the table's");
            let equals = equal
                .iter()
                .zip(0..)
                .map(|(&value, column)| scan_key(index, column, pg_sys::BTEqualStrategyNumber, value));
            let bounds =
                bounds.iter().map(|&(strategy, value)| scan_key(index, equal.len(), strategy, value));
            let mut keys: Vec<_> = equals.chain(bounds).collect();
            #[cfg(not(feature = "pg18"))]
            let scan = pg_sys::index_beginscan(table, index, self.snapshot, keys.len() as i32, 0);
            #[cfg(feature = "pg18")]
            let scan = pg_sys::index_beginscan(table, index, self.snapshot, null_mut(), keys.len() as i32, 0);
            (self.scan, (*scan).xs_want_itup) = (scan, wants_entries);
            pg_sys::index_rescan(scan, keys.as_mut_ptr(), keys.len() as i32, null_mut(), 0);
            scan
        }
    }
}

impl Drop for Cursor<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        unsafe {
            if let Some(index) = self.scan.as_ref().map(|scan| scan.indexRelation) {
                pg_sys::index_endscan(self.scan);
                // A reader's lock, if kept, would deadlock a later write with a waiting REINDEX.
                let released =
                    if self.table.lock == pg_sys::AccessShareLock { self.table.lock } else { pg_sys::NoLock };
                pg_sys::index_close(index, released as i32);
            }
            pg_sys::ExecDropSingleTupleTableSlot(self.slot);
            if (*self.snapshot).snapshot_type == pg_sys::SnapshotType::SNAPSHOT_MVCC {
                pg_sys::UnregisterSnapshot(self.snapshot);
            }
        }
    }
}

unsafe fn scan_key(
    index: pg_sys::Relation,
    column: usize,
    strategy: u32,
    value: &dyn Param,
) -> pg_sys::ScanKeyData {
    use pg_sys::*;
    // Less or equal, equal, greater.
    let operators = match value.type_id() {
        BOOLOID => [F_BOOLLE, F_BOOLEQ, F_BOOLGT],
        INT2OID => [F_INT2LE, F_INT2EQ, F_INT2GT],
        INT4OID => [F_INT4LE, F_INT4EQ, F_INT4GT],
        INT8OID => [F_INT8LE, F_INT8EQ, F_INT8GT],
        TEXTOID => [F_TEXT_LE, F_TEXTEQ, F_TEXT_GT],
        UUIDOID => [F_UUID_LE, F_UUID_EQ, F_UUID_GT],
        TIMESTAMPTZOID => [F_TIMESTAMPTZ_LE, F_TIMESTAMPTZ_EQ, F_TIMESTAMPTZ_GT],
        other => panic!("no search by type {other:?}"),
    };
    let operator = operators[[BTLessEqualStrategyNumber, BTEqualStrategyNumber]
        .iter()
        .position(|&it| it == strategy)
        .unwrap_or(2)];
    let mut key = ScanKeyData::default();
    unsafe {
        assert!(column < (*(*index).rd_index).indnkeyatts as usize, "the index has that column");
        assert!(*(*index).rd_opcintype.add(column) == value.type_id(), "the index column has that type");
        let (datum, collation) =
            (value.datum().expect("no search for null"), *(*index).rd_indcollation.add(column));
        ScanKeyEntryInitialize(
            &mut key,
            0,
            column as i16 + 1,
            strategy as u16,
            Oid::INVALID,
            collation,
            Oid::from(operator),
            datum,
        );
    }
    key
}
