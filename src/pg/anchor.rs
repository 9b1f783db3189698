//! The extension's schema, and the catalog objects that carry ownership and grants.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;

use pgrx::pg_sys::{self, Datum, Oid, SysCacheIdentifier as Cache};

use super::{Code, Error, Result, Role, rows, text};

const VERSION: &str = env!("CARGO_PKG_VERSION");

thread_local! {
    static EPOCH: Cell<u64> = const { Cell::new(0) };
    static CHECKED_IN_EPOCH: Cell<u64> = const { Cell::new(0) };
    static IS_SUBSCRIBER: Cell<bool> = const { Cell::new(false) };
}

/// A number that changes whenever the server hears of a change to any relation, function, role or subscription. Caches hold for
/// one value.
pub fn catalog_epoch() -> u64 {
    unsafe extern "C-unwind" fn on_change(_: Datum, _: Oid) {
        EPOCH.set(EPOCH.get() + 1);
    }
    unsafe extern "C-unwind" fn on_row_change(_: Datum, _: i32, _: u32) {
        EPOCH.set(EPOCH.get() + 1);
    }
    if EPOCH.get() == 0 {
        EPOCH.set(1);
        // SAFETY: the callbacks only count.
        unsafe {
            pg_sys::CacheRegisterRelcacheCallback(Some(on_change), Datum::from(0));
            for cache in [Cache::PROCOID, Cache::AUTHOID, Cache::AUTHMEMROLEMEM, Cache::SUBSCRIPTIONRELMAP] {
                pg_sys::CacheRegisterSyscacheCallback(cache as i32, Some(on_row_change), Datum::from(0));
            }
        }
    }
    EPOCH.get()
}

fn schema() -> Oid {
    // SAFETY: the name is static.
    unsafe { pg_sys::get_namespace_oid(c"workflow_engine".as_ptr(), false) }
}

fn relation_named(name: &CStr) -> Option<Oid> {
    // SAFETY: the name outlives the call.
    Some(unsafe { pg_sys::get_relname_relid(name.as_ptr(), schema()) }).filter(|&id| id != Oid::INVALID)
}

/// One of the extension's own tables, indexes or sequences.
pub(super) fn engine_relation(name: &'static CStr) -> Oid {
    thread_local!(static KNOWN: RefCell<(u64, Vec<(&'static CStr, Oid)>)> = const { RefCell::new((0, Vec::new())) });
    let epoch = catalog_epoch();
    let known = KNOWN.with_borrow_mut(|(known_in, known)| {
        if std::mem::replace(known_in, epoch) != epoch {
            known.clear();
        }
        known.iter().find(|(known, _)| *known == name).map(|&(_, id)| id)
    });
    known.unwrap_or_else(|| {
        let id = relation_named(name).unwrap_or_else(|| altered(&name.to_string_lossy()).unwind());
        KNOWN.with_borrow_mut(|(_, known)| known.push((name, id)));
        id
    })
}

pub(super) fn altered(name: &str) -> Error {
    Error::new(Code::NOT_READY, format!("workflow_engine.{name} is missing or has been altered"))
}

/// The role that installed the extension; with no extension, the cluster's first superuser.
pub(super) fn schema_owner() -> Role {
    // SAFETY: the row is read before it is released.
    unsafe {
        let row = pg_sys::SearchSysCache1(Cache::NAMESPACENAME as i32, c"workflow_engine".as_ptr().into());
        if row.is_null() {
            return Role(Oid::from(pg_sys::BOOTSTRAP_SUPERUSERID));
        }
        let owner = (*pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_namespace>(row)).nspowner;
        pg_sys::ReleaseSysCache(row);
        Role(owner)
    }
}

/// Refuses a library that is not the one that the database's schema was made for.
pub fn check_schema_version() -> Result<()> {
    let epoch = catalog_epoch();
    // SAFETY: a plain variable.
    if CHECKED_IN_EPOCH.get() == epoch || unsafe { pg_sys::creating_extension } {
        return Ok(());
    }
    let query = "select extversion::text collate \"default\",
                        exists (select from pg_subscription_rel where srrelid = to_regclass('workflow_engine.instance'))
                   from pg_extension where extname = 'workflow_engine'";
    let (installed, is_subscriber): (String, _) =
        rows(query, &[], |row| (row.next(), row.next()))?.pop().unwrap_or_default();
    IS_SUBSCRIBER.set(is_subscriber);
    if installed != VERSION {
        let message = format!(
            "the workflow_engine library is version {VERSION}, but this database has version {installed}"
        );
        let hint = "Run ALTER EXTENSION workflow_engine UPDATE. If the library is the older one, restart the server.";
        return Err(Error::new(Code::NOT_READY, message).with_hint(hint.to_owned()));
    }
    CHECKED_IN_EPOCH.set(epoch);
    Ok(())
}

/// Whether logical replication writes the engine's tables, as of the last check of the version.
pub fn is_subscriber() -> bool {
    IS_SUBSCRIBER.get()
}

/// Each is kept as a privilege on the anchor that means nothing else there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Privilege {
    Read,
    Start,
    Send,
    Work,
    Operate,
}

impl Privilege {
    pub fn keyword(self) -> &'static str {
        ["select", "insert", "update", "references", "trigger"][self as usize]
    }

    fn mask(self) -> pg_sys::AclMode {
        let masks = [
            pg_sys::ACL_SELECT,
            pg_sys::ACL_INSERT,
            pg_sys::ACL_UPDATE,
            pg_sys::ACL_REFERENCES,
            pg_sys::ACL_TRIGGER,
        ];
        masks[self as usize] as pg_sys::AclMode
    }
}

/// An empty materialized view, as it was when it was looked up.
#[derive(Clone, Copy, Debug)]
pub struct Anchor {
    id: Oid,
    pub owner: Role,
    /// A restore fills materialized views last.
    pub is_restored: bool,
}

impl Anchor {
    pub fn name(object_id: i32) -> String {
        format!("object_{object_id}")
    }

    pub fn of(object_id: i32) -> Option<Self> {
        let id = relation_named(&text::c_string(&Self::name(object_id)))?;
        // SAFETY: the row is read before it is released.
        unsafe {
            let row = pg_sys::SearchSysCache1(Cache::RELOID as i32, id.into());
            let class = pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_class>(row).as_ref()?;
            let anchor = Self { id, owner: Role(class.relowner), is_restored: class.relispopulated };
            pg_sys::ReleaseSysCache(row);
            Some(anchor)
        }
    }

    /// Keeps it from being dropped until the transaction ends. This may change the epoch.
    pub fn share(self) {
        self.lock(pg_sys::AccessShareLock);
    }

    /// Waits for others who change the object, but not for those who use it.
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

    /// `pg_write_all_data` gives no right to start or send, so only grants on the anchor itself count.
    pub fn allows(self, role: Role, privilege: Privilege) -> bool {
        if role.acts_as(self.owner) {
            return true;
        }
        // SAFETY: the row is read before it is released.
        unsafe {
            if privilege == Privilege::Read {
                return pg_sys::pg_class_aclcheck(self.id, role.0, privilege.mask())
                    == pg_sys::AclResult::ACLCHECK_OK;
            }
            let row = pg_sys::SearchSysCache1(Cache::RELOID as i32, self.id.into());
            if row.is_null() {
                return false;
            }
            let mut is_null = false;
            let list = pg_sys::SysCacheGetAttr(
                Cache::RELOID as i32,
                row,
                pg_sys::Anum_pg_class_relacl as i16,
                &mut is_null,
            );
            let held = !is_null && {
                let list = pg_sys::pg_detoast_datum(list.cast_mut_ptr()).cast();
                pg_sys::aclmask(list, role.0, self.owner.0, privilege.mask(), pg_sys::AclMaskHow::ACLMASK_ANY)
                    != 0
            };
            pg_sys::ReleaseSysCache(row);
            held
        }
    }

    fn lock(self, mode: u32) {
        // SAFETY: any OID can be locked.
        unsafe { pg_sys::LockRelationOid(self.id, mode as i32) }
    }
}
