//! Subtransactions and short-lived memory.

use std::ptr::null;

use pgrx::pg_sys;

use super::Result;
use super::era::Era;
use super::message::stop_unwinding;

/// Frees what the server allocated for `body`. After an error, the rollback does.
pub fn in_scratch_memory<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: values that leave `body` are Rust's own.
    unsafe {
        let scratch = new_memory(pg_sys::CurTransactionContext);
        let outer = pg_sys::MemoryContextSwitchTo(scratch);
        let outcome = body();
        pg_sys::MemoryContextSwitchTo(outer);
        if outcome.is_ok() {
            pg_sys::MemoryContextDelete(scratch);
        }
        outcome
    }
}

/// If `body` fails, all that it did is undone and the transaction can go on.
pub fn subtransaction<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: as in PL/pgSQL's EXCEPTION blocks.
    unsafe {
        let outer = (pg_sys::CurrentMemoryContext, pg_sys::CurrentResourceOwner);
        pg_sys::BeginInternalSubTransaction(null());
        let outcome = stop_unwinding(|| {
            let value = Era::within(|| in_scratch_memory(body))?;
            pg_sys::ReleaseCurrentSubTransaction();
            Ok(value)
        });
        if outcome.is_err() {
            pg_sys::RollbackAndReleaseCurrentSubTransaction();
        }
        (pg_sys::CurrentMemoryContext, pg_sys::CurrentResourceOwner) = outer;
        outcome
    }
}

pub(super) unsafe fn new_memory(parent: pg_sys::MemoryContext) -> pg_sys::MemoryContext {
    let (small, large) =
        (pg_sys::ALLOCSET_DEFAULT_INITSIZE as usize, pg_sys::ALLOCSET_DEFAULT_MAXSIZE as usize);
    unsafe {
        pg_sys::AllocSetContextCreateInternal(parent, c"workflow_engine scratch".as_ptr(), 0, small, large)
    }
}
