//! What the engine's searches see in a transaction that has one snapshot, as above READ COMMITTED.

use std::cell::Cell;

use pgrx::pg_sys;

use super::{Error, error};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sight {
    /// The transaction's snapshot. A search fails with 40001 if the latest rows differ from those that it finds,
    /// so code that does nothing special cannot act on stale ones.
    Checked,
    /// The transaction's snapshot, for those who only read, or who pick a row and then lock it.
    Snapshot,
    /// The calling statement's snapshot at any isolation level, for a STABLE function.
    Statement,
    /// All that has been committed, as DDL sees the server's catalogs.
    Latest,
}

thread_local!(static SIGHT: Cell<Sight> = const { Cell::new(Sight::Checked) });

/// For all searches whose index has no sight of its own. Users' SQL keeps the transaction's level.
pub fn seeing<T>(sight: Sight, body: impl FnOnce() -> T) -> T {
    let _restore = scopeguard::guard(SIGHT.replace(sight), |outer| SIGHT.set(outer));
    body()
}

impl Sight {
    pub(super) fn present() -> Self {
        SIGHT.get()
    }

    /// It lasts until the next snapshot is taken.
    pub(super) fn snapshot(self) -> pg_sys::Snapshot {
        // SAFETY: the engine runs only inside transactions.
        unsafe {
            match self {
                Self::Checked | Self::Snapshot => pg_sys::GetTransactionSnapshot(),
                Self::Statement => pg_sys::GetActiveSnapshot(),
                Self::Latest => pg_sys::GetLatestSnapshot(),
            }
        }
    }

    /// Whether rows may have been committed that a new statement would not see.
    pub(super) fn may_be_stale(self) -> bool {
        // SAFETY: a plain variable.
        self != Self::Latest && unsafe { pg_sys::XactIsoLevel >= pg_sys::XACT_REPEATABLE_READ as i32 }
    }
}

/// Whether this transaction will never see another's commit.
pub fn has_one_snapshot() -> bool {
    Sight::Snapshot.may_be_stale()
}

pub(super) fn is_serializable() -> bool {
    // SAFETY: a plain variable.
    unsafe { pg_sys::XactIsoLevel == pg_sys::XACT_SERIALIZABLE as i32 }
}

pub(super) fn concurrent_change() -> Error {
    error!(SERIALIZATION, "could not serialize access due to concurrent update")
}
