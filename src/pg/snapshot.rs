//! What the engine's reads and writes see, by isolation level.

use std::cell::Cell;

use pgrx::pg_sys;

use super::{Code, Error};

thread_local!(static IS_RELAXED: Cell<bool> = const { Cell::new(false) });

/// For changes to the catalog. Like DDL, they must reach rows that the transaction's snapshot would hide.
/// Users' SQL keeps the transaction's level.
pub fn as_read_committed<T>(body: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_RELAXED.set(self.0);
        }
    }
    let _restore = Restore(IS_RELAXED.replace(true));
    body()
}

/// What a statement that began now would see. It lasts until the next snapshot is taken.
pub(super) fn statement_snapshot() -> pg_sys::Snapshot {
    // SAFETY: the engine runs only inside transactions.
    unsafe { if IS_RELAXED.get() { pg_sys::GetLatestSnapshot() } else { pg_sys::GetTransactionSnapshot() } }
}

/// Whether the isolation level is REPEATABLE READ or above.
pub(super) fn has_one_snapshot() -> bool {
    // SAFETY: a plain variable.
    unsafe { pg_sys::XactIsoLevel >= pg_sys::XACT_REPEATABLE_READ as i32 && !IS_RELAXED.get() }
}

pub(super) fn is_serializable() -> bool {
    // SAFETY: a plain variable.
    unsafe { pg_sys::XactIsoLevel == pg_sys::XACT_SERIALIZABLE as i32 }
}

pub(super) fn concurrent_change() -> Error {
    Error::new(Code::SERIALIZATION, "could not serialize access due to concurrent update")
}
