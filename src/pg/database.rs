//! The databases of the cluster.

use std::cell::Cell;
use std::hash::Hash;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, Oid, SysCacheIdentifier as Cache};

use super::catalogs::CatalogRow;
use super::shared::is_preloaded;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Database(pub(super) Oid);

impl Database {
    pub fn current() -> Self {
        // SAFETY: a plain variable.
        Self(unsafe { pg_sys::MyDatabaseId })
    }

    /// Those that take connections. It needs a transaction.
    pub fn all() -> Vec<Self> {
        let mut databases = Vec::new();
        // SAFETY: each row is read before the next is fetched.
        unsafe {
            let table = pg_sys::table_open(pg_sys::DatabaseRelationId, pg_sys::AccessShareLock as i32);
            let scan = pg_sys::table_beginscan_catalog(table, 0, null_mut());
            while let Some(row) =
                pg_sys::heap_getnext(scan, pg_sys::ScanDirection::ForwardScanDirection).as_mut()
            {
                databases.extend(Self::if_served(&*pg_sys::heap_tuple_get_struct(row)));
            }
            pg_sys::heap_endscan(scan);
            pg_sys::table_close(table, pg_sys::AccessShareLock as i32);
        }
        databases
    }

    /// It needs a transaction.
    pub fn takes_connections(self) -> bool {
        // SAFETY: that is the cache's key and form.
        unsafe { CatalogRow::find(Cache::DATABASEOID, self.0) }
            .is_some_and(|row| Self::if_served(row.form()).is_some())
    }

    fn if_served(database: &pg_sys::FormData_pg_database) -> Option<Self> {
        let is_valid = database.datconnlimit != pg_sys::DATCONNLIMIT_INVALID_DB;
        (database.datallowconn && !database.datistemplate && is_valid).then_some(Self(database.oid))
    }

    /// Whether someone is waiting to drop, rename or copy it. It needs a transaction.
    pub fn is_wanted(self) -> bool {
        let tag = pg_sys::LOCKTAG {
            locktag_field2: pg_sys::DatabaseRelationId.into(),
            locktag_field3: self.0.into(),
            locktag_type: pg_sys::LockTagType::LOCKTAG_OBJECT as u8,
            locktag_lockmethodid: pg_sys::DEFAULT_LOCKMETHOD as u8,
            ..Default::default()
        };
        // SAFETY: this is the lock that a new connection takes, and the transaction's end releases it.
        let outcome = unsafe { pg_sys::LockAcquire(&tag, pg_sys::RowExclusiveLock as _, false, true) };
        outcome == pg_sys::LockAcquireResult::LOCKACQUIRE_NOT_AVAIL
    }

    /// The cluster's system identifier, and its own id there.
    pub fn address(self) -> (i64, i64) {
        // SAFETY: it only reads shared memory.
        (unsafe { pg_sys::GetSystemIdentifier() } as i64, self.number().into())
    }

    pub fn number(self) -> u32 {
        self.0.into()
    }
}

pub fn wal_end() -> u64 {
    // SAFETY: it only reads shared memory.
    unsafe { pg_sys::GetXLogInsertRecPtr() }
}

pub fn is_standby() -> bool {
    // SAFETY: it only reads shared memory.
    unsafe { pg_sys::RecoveryInProgress() }
}

thread_local!(static IS_SUBSCRIBER: Cell<bool> = const { Cell::new(false) });

/// To be called in each epoch, before the engine's tables are read.
pub fn note_whether_subscriber(subscribes: bool) {
    IS_SUBSCRIBER.set(subscribes);
}

/// Whether logical replication writes the engine's tables.
pub fn is_subscriber() -> bool {
    IS_SUBSCRIBER.get()
}

/// Whether shared memory hears of the rows that are written. A replica's arrive without the engine.
pub(super) fn hears_of_writes() -> bool {
    is_preloaded() && !is_standby() && !is_subscriber()
}

pub fn is_installed() -> bool {
    // SAFETY: the name is static.
    unsafe { pg_sys::get_extension_oid(c"workflow_engine".as_ptr(), true) != Oid::INVALID }
}
