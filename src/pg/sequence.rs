//! The engine's ids. `nextval` would change what `lastval()` gives the application, so they are counted on the
//! sequence's page as it would count them, and `setval` does the logging.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Oid};

use super::prevent_if_read_only;
use super::relation::engine_relation;
use super::spi::as_engine;

/// How many ids one WAL record covers. A crash skips those that are left.
const LOGGED_AHEAD: i64 = 256;

/// A sequence that counts up by one, and that only the engine uses.
pub struct Sequence(pub &'static CStr);

/// `FormData_pg_sequence_data`, which is the row that `select * from a_sequence` shows.
#[repr(C)]
struct State {
    last_value: i64,
    log_cnt: i64,
    is_called: bool,
}

/// `change` is told whether the page has been logged since the last checkpoint began.
unsafe fn with_state<T>(relation: pg_sys::Relation, change: impl FnOnce(&mut State, bool) -> T) -> T {
    unsafe {
        let buffer = pg_sys::ReadBuffer(relation, 0);
        pg_sys::LockBuffer(buffer, pg_sys::BUFFER_LOCK_EXCLUSIVE as i32);
        let page = pg_sys::BufferGetPage(buffer);
        let header = page.cast::<pg_sys::PageHeaderData>();
        let only_item = *(&raw const (*header).pd_linp).cast::<pg_sys::ItemIdData>();
        let row = page.add(only_item.lp_off() as usize).cast::<pg_sys::HeapTupleHeaderData>();
        let logged_at = (*header).pd_lsn;
        let is_logged =
            (u64::from(logged_at.xlogid) << 32 | u64::from(logged_at.xrecoff)) > pg_sys::GetRedoRecPtr();
        let state = &mut *row.byte_add((*row).t_hoff.into()).cast::<State>();
        let before = state.last_value;
        let value = change(state, is_logged);
        if state.last_value != before {
            pg_sys::MarkBufferDirty(buffer);
        }
        pg_sys::UnlockReleaseBuffer(buffer);
        value
    }
}

/// An id that the log covers already, or else the next, which is not taken yet.
fn take(state: &mut State, is_logged: bool) -> std::result::Result<i64, i64> {
    if !(is_logged && state.is_called && state.log_cnt > 0) {
        // Nobody takes another until it has been logged.
        state.log_cnt = 0;
        return Err(state.last_value + i64::from(state.is_called));
    }
    (state.last_value, state.log_cnt) = (state.last_value + 1, state.log_cnt - 1);
    Ok(state.last_value)
}

unsafe fn log_up_to(sequence: Oid, last: i64) {
    let arguments = [Some(sequence.into()), Some(last.into())];
    // SAFETY: it takes a sequence and a value.
    let set = || Ok(unsafe { pgrx::direct_function_call_as_datum(pg_sys::setval_oid, &arguments) });
    as_engine(set).unwrap_or_else(|error| error.unwind());
}

impl Sequence {
    pub fn next(&self) -> i64 {
        prevent_if_read_only();
        let (id, alone) = (engine_relation(self.0), pg_sys::ExclusiveLock as i32);
        let mut row = pg_sys::ItemPointerData { ip_posid: 1, ..Default::default() };
        // SAFETY: its kind is checked. After an error, the rollback releases it and its locks.
        unsafe {
            let relation = pg_sys::relation_open(id, pg_sys::RowExclusiveLock as i32);
            assert!((*(*relation).rd_rel).relkind as u8 == pg_sys::RELKIND_SEQUENCE, "it is a sequence");
            let next = with_state(relation, take).unwrap_or_else(|_| {
                pg_sys::LockTuple(relation, &mut row, alone);
                let next = with_state(relation, take).unwrap_or_else(|next| {
                    log_up_to(id, next + LOGGED_AHEAD);
                    with_state(relation, |state, _| (state.last_value, state.log_cnt) = (next, LOGGED_AHEAD));
                    next
                });
                pg_sys::UnlockTuple(relation, &mut row, alone);
                next
            });
            pg_sys::relation_close(relation, pg_sys::NoLock as i32);
            next
        }
    }
}
