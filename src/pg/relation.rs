//! The extension's schema, and what the server's catalogs say about the relations in it.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Oid, SysCacheIdentifier as Cache};

use super::catalogs::CatalogRow;
use super::{EpochCache, Error, Role, error, text};

const SCHEMA: &CStr = c"workflow_engine";

fn relation_named(name: &CStr) -> Option<Oid> {
    // SAFETY: the names outlive the calls.
    let id = unsafe {
        pg_sys::get_relname_relid(name.as_ptr(), pg_sys::get_namespace_oid(SCHEMA.as_ptr(), false))
    };
    (id != Oid::INVALID).then_some(id)
}

/// One of the extension's own tables, indexes or sequences.
pub(super) fn engine_relation(name: &'static CStr) -> Oid {
    thread_local!(static KNOWN: EpochCache<Vec<(&'static CStr, Oid)>> = EpochCache::default());
    let look_up = || relation_named(name).unwrap_or_else(|| altered(&name.to_string_lossy()).unwind());
    KNOWN.with(|known| known.get(name, look_up))
}

pub(super) fn altered(name: &str) -> Error {
    error!(NOT_READY, "workflow_engine.{name} is missing or has been altered")
}

/// The role that installed the extension; with no extension, the cluster's first superuser.
pub(super) fn schema_owner() -> Role {
    // SAFETY: that is the cache's key and form.
    let row =
        unsafe { CatalogRow::<pg_sys::FormData_pg_namespace>::find(Cache::NAMESPACENAME, SCHEMA.as_ptr()) };
    Role(row.map_or(pg_sys::BOOTSTRAP_SUPERUSERID.into(), |row| row.form().nspowner))
}

#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[repr(u32)]
pub enum TablePrivilege {
    Select = pg_sys::ACL_SELECT,
    Insert = pg_sys::ACL_INSERT,
    Update = pg_sys::ACL_UPDATE,
    References = pg_sys::ACL_REFERENCES,
    Trigger = pg_sys::ACL_TRIGGER,
}

/// A relation in the extension's schema, as it was when it was looked up.
#[derive(Clone, Copy, Debug)]
pub struct Relation {
    id: Oid,
    pub owner: Role,
    pub is_populated: bool,
}

impl Relation {
    pub fn named(name: &str) -> Option<Self> {
        let id = relation_named(&text::c_string(name))?;
        Self::row(id).map(|row| Self {
            id,
            owner: Role(row.form().relowner),
            is_populated: row.form().relispopulated,
        })
    }

    fn row(id: Oid) -> Option<CatalogRow<pg_sys::FormData_pg_class>> {
        // SAFETY: that is the cache's key and form.
        unsafe { CatalogRow::find(Cache::RELOID, id) }
    }

    /// Keeps it from being dropped until the transaction ends. This may change the epoch.
    pub fn share(self) {
        self.lock(pg_sys::AccessShareLock);
    }

    /// Waits for others who change it, but not for those who use it.
    pub fn lock_for_change(self) {
        self.lock(pg_sys::ShareUpdateExclusiveLock);
    }

    pub fn lock_out_everyone(self) {
        self.lock(pg_sys::AccessExclusiveLock);
    }

    /// Ends the epoch here at once, and in other connections at commit.
    pub fn announce_change(self) {
        // SAFETY: a missing relation is an ordinary error.
        unsafe {
            pg_sys::CacheInvalidateRelcacheByRelid(self.id);
            pg_sys::GetCurrentCommandId(true);
            pg_sys::CommandCounterIncrement();
        }
    }

    /// `pg_write_all_data` does not count, though `pg_read_all_data` does.
    pub fn allows(self, role: Role, privilege: TablePrivilege) -> bool {
        let (mask, any) = (privilege as _, pg_sys::AclMaskHow::ACLMASK_ANY);
        // SAFETY: the list is read before its row is released.
        role.acts_as(self.owner)
            || unsafe {
                match privilege {
                    TablePrivilege::Select => {
                        pg_sys::pg_class_aclcheck(self.id, role.0, mask) == pg_sys::AclResult::ACLCHECK_OK
                    }
                    _ => Self::row(self.id).is_some_and(|row| {
                        let list = row.column(pg_sys::Anum_pg_class_relacl);
                        list.is_some_and(|list| pg_sys::aclmask(list, role.0, self.owner.0, mask, any) != 0)
                    }),
                }
            }
    }

    fn lock(self, mode: u32) {
        // SAFETY: any OID can be locked.
        unsafe { pg_sys::LockRelationOid(self.id, mode as i32) }
    }
}
