//! Finding and locking rows through an index. Each search sees what a new statement would.

use std::ops::ControlFlow;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, ScanDirection};

use super::anchor::engine_relation;
use super::shortcut::Shortcut;
use super::snapshot::{concurrent_change, has_one_snapshot, is_serializable, statement_snapshot};
use super::table::{OpenTable, Unlocked};
use super::{Index, Param, Record, Result, RowReader, Stored, check_for_interrupts};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Yes,
    No,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sight {
    Statement,
    Caller,
    Latest,
    Uncommitted,
    Everything,
}

impl Sight {
    fn is_mvcc(self) -> bool {
        !matches!(self, Self::Uncommitted | Self::Everything)
    }
}

/// What an index has first.
pub enum Lead<T, K> {
    Row(Stored<T>),
    /// The columns of an entry whose row is dead, or not yet to be seen.
    Hidden(K),
}

/// The rows whose first index columns equal some values, in the index's order.
pub struct Scan<'a, T> {
    index: &'a Index<T>,
    equal: &'a [&'a dyn Param],
    bounds: Vec<(u32, &'a dyn Param)>,
    direction: ScanDirection::Type,
    sight: Sight,
}

impl<T: Record> Index<T> {
    pub fn find<'a>(&'a self, equal: &'a [&'a dyn Param]) -> Scan<'a, T> {
        Scan {
            index: self,
            equal,
            bounds: Vec::new(),
            direction: ScanDirection::ForwardScanDirection,
            sight: Sight::Statement,
        }
    }
}

impl<'a, T: Record> Scan<'a, T> {
    /// Only rows whose next index column is greater.
    pub fn above(mut self, bound: &'a dyn Param) -> Self {
        self.bounds.push((pg_sys::BTGreaterStrategyNumber, bound));
        self
    }

    /// Only rows whose next index column is less or equal.
    pub fn up_to(mut self, bound: &'a dyn Param) -> Self {
        self.bounds.push((pg_sys::BTLessEqualStrategyNumber, bound));
        self
    }

    pub fn backward(self) -> Self {
        Self { direction: ScanDirection::BackwardScanDirection, ..self }
    }

    /// Sees all that has been committed at any isolation level, as a look at a system catalog does.
    pub fn latest(self) -> Self {
        Self { sight: Sight::Latest, ..self }
    }

    /// Sees what the calling statement sees, however often it asks.
    pub fn in_callers_snapshot(self) -> Self {
        Self { sight: Sight::Caller, ..self }
    }

    /// Looks at one entry, where `first` may pass any number. `read` begins at the column after the equal ones.
    pub fn lead<K>(&self, read: impl FnOnce(&mut RowReader) -> K) -> Option<Lead<T, K>> {
        let table = OpenTable::to_read::<T>();
        // SAFETY: the scan is at an entry, and the slot then holds a row of the table.
        self.with_scan(&table, |scan, slot| unsafe {
            ((*scan).xs_want_itup, (*scan).ignore_killed_tuples) = (true, false);
            self.position(scan);
            pg_sys::index_getnext_tid(scan, self.direction).as_ref()?;
            Some(match pg_sys::index_fetch_heap(scan, slot) {
                true => Lead::Row(table.read_slot(slot)),
                false => Lead::Hidden(read(&mut entry_of(scan, self.equal.len()))),
            })
        })
    }

    /// Finds the first row that is live, or will be if some open transaction commits or rolls back. Reads its
    /// entry, from the column at that place on.
    pub(super) fn first_that_may_live<K>(
        self,
        place: usize,
        read: impl FnOnce(&mut RowReader) -> K,
    ) -> Option<K> {
        let all = Self { sight: Sight::Everything, ..self };
        // SAFETY: the scan is at an entry, and the slot then holds a row of the table.
        all.with_scan(&OpenTable::to_read::<T>(), |scan, slot| unsafe {
            (*scan).xs_want_itup = true;
            all.position(scan);
            while pg_sys::index_getnext_slot(scan, all.direction, slot) {
                if may_live(slot) {
                    return Some(read(&mut entry_of(scan, place)));
                }
                check_for_interrupts();
            }
            None
        })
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
        self.search(&OpenTable::to_read::<T>(), |_, _| {
            count += 1;
            None::<()>
        });
        count
    }

    pub fn delete_all(&self) {
        self.for_each(|row| _ = row.delete());
    }

    /// Hands over rows until `visit` answers. It sees none that are written meanwhile.
    pub fn find_map<R>(&self, mut visit: impl FnMut(Stored<T>) -> Option<R>) -> Option<R> {
        let table = OpenTable::to_read::<T>();
        // SAFETY: the slot holds a row of the table.
        self.search(&table, |slot, _| visit(unsafe { table.read_slot(slot) }))
    }

    /// The first row, locked as by FOR NO KEY UPDATE and in its newest version, which may no longer match.
    /// `Break` if it would have to be waited for.
    pub fn lock_first(&self, wait: Wait) -> ControlFlow<(), Option<Stored<T>>> {
        let table = OpenTable::to_write::<T>();
        loop {
            // SAFETY: the slot holds a row of the table, before and after.
            let locked = self.search(&table, |slot, _| unsafe {
                Some(table.lock_into((*slot).tts_tid, slot, wait).map(|()| table.read_slot(slot)))
            });
            match locked {
                // Whoever deleted it may have put another in its place.
                Some(Err(Unlocked::Gone)) => {}
                Some(Err(Unlocked::Busy)) => return ControlFlow::Break(()),
                Some(Ok(row)) => return ControlFlow::Continue(Some(row)),
                None => return ControlFlow::Continue(None),
            }
        }
    }

    /// As `lock_first`, waiting.
    pub fn lock(&self) -> Option<Stored<T>> {
        self.lock_first(Wait::Yes).continue_value().flatten()
    }

    /// Fails with 40001 if the transaction's snapshot shows other rows than the latest.
    pub fn require_current(self) -> Result<()> {
        if !has_one_snapshot() {
            return Ok(());
        }
        let (seen, latest) = (self.all(), self.latest().all());
        let is_current = seen.len() == latest.len()
            && seen.iter().zip(&latest).all(|(one, other)| one.is_same_version(other));
        if is_current { Ok(()) } else { Err(concurrent_change()) }
    }

    /// After a conflict on inserting: waits until the other row's transaction has ended. A transaction with
    /// one snapshot could never see that row, so it fails.
    pub fn wait_for_rival(self) -> Result<()> {
        let rival =
            Self { sight: Sight::Uncommitted, ..self }.search(&OpenTable::to_read::<T>(), |_, snapshot| {
                // SAFETY: a dirty snapshot tells who is inserting or deleting the row that it found.
                let (inserter, deleter) = unsafe { ((*snapshot).xmin, (*snapshot).xmax) };
                let is_settled = unsafe { (*snapshot).speculativeToken } == 0;
                is_settled
                    .then(|| [inserter, deleter].into_iter().find(|&id| id != pg_sys::InvalidTransactionId))
            });
        match rival {
            // SAFETY: the rest of the arguments only describe the wait.
            Some(Some(rival)) => unsafe {
                pg_sys::XactLockTableWait(rival, null_mut(), null_mut(), pg_sys::XLTW_Oper::XLTW_None)
            },
            Some(None) if has_one_snapshot() => return Err(concurrent_change()),
            _ => check_for_interrupts(),
        }
        Ok(())
    }

    fn search<R>(
        &self,
        table: &OpenTable,
        mut visit: impl FnMut(*mut pg_sys::TupleTableSlot, pg_sys::Snapshot) -> Option<R>,
    ) -> Option<R> {
        let shortcut = self.shortcut(table);
        // SAFETY: the scan has been begun, with that slot's table.
        self.with_sight(table, |snapshot, slot| unsafe {
            if shortcut.as_ref().is_some_and(|shortcut| shortcut.follow(snapshot, slot)) {
                return visit(slot, snapshot);
            }
            self.with_index(table, snapshot, |scan| {
                self.position(scan);
                if let Some(shortcut) = &shortcut {
                    return note_only_row(scan, slot, shortcut).then(|| visit(slot, snapshot))?;
                }
                let mut answer = None;
                while answer.is_none() && pg_sys::index_getnext_slot(scan, self.direction, slot) {
                    answer = visit(slot, snapshot);
                    check_for_interrupts();
                }
                answer
            })
        })
    }

    /// SERIALIZABLE needs the index's predicate locks.
    fn shortcut<'t>(&'t self, table: &'t OpenTable) -> Option<Shortcut<'t>> {
        let is_usable = self.index.has_shortcuts && self.sight.is_mvcc() && !is_serializable();
        is_usable.then(|| Shortcut::new(table, engine_relation(self.index.name), self.equal))?
    }

    /// `body` has yet to call `position`.
    fn with_scan<R>(
        &self,
        table: &OpenTable,
        body: impl FnOnce(pg_sys::IndexScanDesc, *mut pg_sys::TupleTableSlot) -> R,
    ) -> R {
        self.with_sight(table, |snapshot, slot| self.with_index(table, snapshot, |scan| body(scan, slot)))
    }

    fn with_sight<R>(
        &self,
        table: &OpenTable,
        body: impl FnOnce(pg_sys::Snapshot, *mut pg_sys::TupleTableSlot) -> R,
    ) -> R {
        // SAFETY: all that is taken is given back here or, after an error, by the rollback.
        unsafe {
            let mut dirty = pg_sys::SnapshotData {
                snapshot_type: pg_sys::SnapshotType::SNAPSHOT_DIRTY,
                ..Default::default()
            };
            let snapshot = match self.sight {
                Sight::Statement => pg_sys::RegisterSnapshot(statement_snapshot()),
                Sight::Caller => pg_sys::RegisterSnapshot(pg_sys::GetActiveSnapshot()),
                Sight::Latest => pg_sys::RegisterSnapshot(pg_sys::GetLatestSnapshot()),
                Sight::Uncommitted => &raw mut dirty,
                Sight::Everything => &raw mut pg_sys::SnapshotAnyData,
            };
            let slot = pg_sys::MakeSingleTupleTableSlot(
                (*table.relation).rd_att,
                &raw const pg_sys::TTSOpsBufferHeapTuple,
            );
            let answer = body(snapshot, slot);
            pg_sys::ExecDropSingleTupleTableSlot(slot);
            if self.sight.is_mvcc() {
                pg_sys::UnregisterSnapshot(snapshot);
            }
            answer
        }
    }

    fn with_index<R>(
        &self,
        table: &OpenTable,
        snapshot: pg_sys::Snapshot,
        body: impl FnOnce(pg_sys::IndexScanDesc) -> R,
    ) -> R {
        // SAFETY: all that is opened is closed here or, after an error, by the rollback.
        unsafe {
            let index = pg_sys::index_open(engine_relation(self.index.name), table.lock as i32);
            let key_count = (self.equal.len() + self.bounds.len()) as i32;
            #[cfg(not(feature = "pg18"))]
            let scan = pg_sys::index_beginscan(table.relation, index, snapshot, key_count, 0);
            #[cfg(feature = "pg18")]
            let scan = pg_sys::index_beginscan(table.relation, index, snapshot, null_mut(), key_count, 0);
            let answer = body(scan);
            pg_sys::index_endscan(scan);
            // A reader's lock, if kept, would deadlock a later write with a waiting REINDEX.
            let released = if table.lock == pg_sys::AccessShareLock { table.lock } else { pg_sys::NoLock };
            pg_sys::index_close(index, released as i32);
            answer
        }
    }

    /// # Safety
    /// The scan is from `with_scan`. It copies the keys, whose values outlive it.
    unsafe fn position(&self, scan: pg_sys::IndexScanDesc) {
        let equal =
            self.equal.iter().zip(0..).map(|(&value, place)| (place, pg_sys::BTEqualStrategyNumber, value));
        let bounds = self.bounds.iter().map(|&(strategy, value)| (self.equal.len(), strategy, value));
        unsafe {
            let mut keys: Vec<_> = equal
                .chain(bounds)
                .map(|(place, strategy, value)| scan_key((*scan).indexRelation, place, strategy, value))
                .collect();
            pg_sys::index_rescan(scan, keys.as_mut_ptr(), keys.len() as i32, null_mut(), 0);
        }
    }
}

/// Whether there is a row, which is then in the slot.
///
/// # Safety
/// The scan has been positioned, with an MVCC snapshot and that slot's table.
unsafe fn note_only_row(
    scan: pg_sys::IndexScanDesc,
    slot: *mut pg_sys::TupleTableSlot,
    shortcut: &Shortcut,
) -> bool {
    unsafe {
        while let Some(&root) = pg_sys::index_getnext_tid(scan, ScanDirection::ForwardScanDirection).as_ref()
        {
            if pg_sys::index_fetch_heap(scan, slot) {
                shortcut.note((*slot.cast::<pg_sys::BufferHeapTupleTableSlot>()).buffer, root);
                return true;
            }
        }
        false
    }
}

/// # Safety
/// The scan has been asked for entries, and is at one.
unsafe fn entry_of(scan: pg_sys::IndexScanDesc, place: usize) -> RowReader<'static> {
    unsafe { RowReader::of_entry((*scan).xs_itupdesc, (*scan).xs_itup, place) }
}

/// A dirty snapshot would not do, since it hides the rows that this transaction has deleted.
///
/// # Safety
/// The slot holds a row in a buffer.
unsafe fn may_live(slot: *mut pg_sys::TupleTableSlot) -> bool {
    use pg_sys::HTSV_Result::{HEAPTUPLE_DEAD, HEAPTUPLE_RECENTLY_DEAD};
    unsafe {
        let row = &*slot.cast::<pg_sys::BufferHeapTupleTableSlot>();
        pg_sys::LockBuffer(row.buffer, pg_sys::BUFFER_LOCK_SHARE as i32);
        let verdict = pg_sys::HeapTupleSatisfiesVacuumHorizon(row.base.tuple, row.buffer, &mut 0.into());
        pg_sys::LockBuffer(row.buffer, pg_sys::BUFFER_LOCK_UNLOCK as i32);
        !matches!(verdict, HEAPTUPLE_DEAD | HEAPTUPLE_RECENTLY_DEAD)
    }
}

unsafe fn scan_key(
    index: pg_sys::Relation,
    place: usize,
    strategy: u32,
    value: &dyn Param,
) -> pg_sys::ScanKeyData {
    use pg_sys::*;
    // Less or equal, equal, greater.
    let operators = match value.type_id() {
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
        assert!(place < (*(*index).rd_index).indnkeyatts as usize, "the index has that column");
        assert!(*(*index).rd_opcintype.add(place) == value.type_id(), "the index column has that type");
        let (datum, collation) =
            (value.datum().expect("no search for null"), *(*index).rd_indcollation.add(place));
        ScanKeyEntryInitialize(
            &mut key,
            0,
            place as i16 + 1,
            strategy as u16,
            Oid::INVALID,
            collation,
            Oid::from(operator),
            datum,
        );
    }
    key
}
