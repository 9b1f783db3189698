//! Roles.

use std::ffi::CStr;
use std::hash::Hash;

use pgrx::pg_sys::{self, GucAction, Oid, SysCacheIdentifier as Cache};

use super::catalogs::CatalogRow;
use super::{EpochCache, guc, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Role(pub(super) Oid);

// SAFETY, for this block: these look up catalogs, and report a missing role as an ordinary error.
impl Role {
    pub fn current() -> Self {
        Self(unsafe { pg_sys::GetUserId() })
    }

    pub fn named(name: &str) -> Option<Self> {
        // A longer name would be cut, and so stand for another.
        if text::to_server(name).len() >= pg_sys::NAMEDATALEN as usize {
            return None;
        }
        let id = unsafe { pg_sys::get_role_oid(text::c_string(name).as_ptr(), true) };
        (id != Oid::INVALID).then_some(Self(id))
    }

    pub fn number(self) -> u32 {
        self.0.into()
    }

    pub fn name(self) -> String {
        unsafe { text::from_c_string(pg_sys::GetUserNameFromId(self.0, false)) }
    }

    /// Whether it is that role, inherits its rights, or is a superuser.
    pub fn acts_as(self, other: Self) -> bool {
        // The server remembers one role's memberships, and a step asks about the caller's and the owner's.
        thread_local!(static KNOWN: EpochCache<Vec<((Role, Role), bool)>> = EpochCache::default());
        let ask = || unsafe { pg_sys::has_privs_of_role(self.0, other.0) };
        match other.number() {
            _ if self == other => true,
            // That role's member changes with the database's owner, within an epoch.
            pg_sys::ROLE_PG_DATABASE_OWNER => ask(),
            _ => KNOWN.with(|known| known.get((self, other), ask)),
        }
    }

    /// Returns the role and the security context to go back to.
    pub(super) fn assume(self, search_path: &CStr, action: GucAction::Type) -> (Oid, i32) {
        let (mut role, mut context) = (Oid::INVALID, 0);
        unsafe {
            pg_sys::GetUserIdAndSecContext(&mut role, &mut context);
            pg_sys::SetUserIdAndSecContext(self.0, context | pg_sys::SECURITY_LOCAL_USERID_CHANGE as i32);
        }
        guc::set(c"search_path", search_path, action);
        (role, context)
    }

    pub fn is_superuser(self) -> bool {
        unsafe { pg_sys::superuser_arg(self.0) }
    }

    pub fn is_monitor(self) -> bool {
        self.acts_as(Self(pg_sys::ROLE_PG_MONITOR.into()))
    }

    /// Whether it may SET ROLE to the other.
    pub fn may_become(self, other: Self) -> bool {
        #[cfg(feature = "pg15")]
        return unsafe { pg_sys::is_member_of_role(self.0, other.0) };
        #[cfg(not(feature = "pg15"))]
        return unsafe { pg_sys::member_can_set_role(self.0, other.0) };
    }

    /// None if the role does not exist.
    pub fn can_log_in(self) -> Option<bool> {
        unsafe { CatalogRow::<pg_sys::FormData_pg_authid>::find(Cache::AUTHOID, self.0) }
            .map(|it| it.form().rolcanlogin)
    }

    pub fn may_create_in_database(self) -> bool {
        self.has_in_database(pg_sys::ACL_CREATE as pg_sys::AclMode)
    }

    pub fn may_connect(self) -> bool {
        self.has_in_database(pg_sys::ACL_CONNECT as pg_sys::AclMode)
    }

    fn has_in_database(self, privilege: pg_sys::AclMode) -> bool {
        let database = unsafe { pg_sys::MyDatabaseId };
        #[cfg(feature = "pg15")]
        let verdict = unsafe { pg_sys::pg_database_aclcheck(database, self.0, privilege) };
        #[cfg(not(feature = "pg15"))]
        let verdict =
            unsafe { pg_sys::object_aclcheck(pg_sys::DatabaseRelationId, database, self.0, privilege) };
        verdict == pg_sys::AclResult::ACLCHECK_OK
    }
}

pub fn quote_identifier(name: &str) -> String {
    let name = text::c_string(name);
    // SAFETY: the result may be the argument, which outlives it.
    unsafe { text::from_c_string(pg_sys::quote_identifier(name.as_ptr())) }
}
