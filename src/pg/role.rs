//! Roles, and running as one.

use std::cell::Cell;
use std::cell::RefCell;
use std::ffi::CStr;
use std::rc::Rc;

use pgrx::pg_sys::{self, GucAction, Oid};

use super::{
    Environment, Result, as_read_committed, catalog_epoch, environment, rows, settings, text, visit,
};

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

    pub fn name(self) -> String {
        unsafe { text::from_c_string(pg_sys::GetUserNameFromId(self.0, false)) }
    }

    /// Whether it is that role, inherits its rights, or is a superuser.
    pub fn acts_as(self, other: Self) -> bool {
        // The server remembers one role's memberships, and a step asks about the caller's and the owner's.
        type Answer = (u64, Role, Role, bool);
        thread_local!(static KNOWN: Cell<[Option<Answer>; 4]> = const { Cell::new([None; _]) });
        if self == other {
            return true;
        }
        let (epoch, mut known) = (catalog_epoch(), KNOWN.get());
        if let Some(it) = known.iter().flatten().find(|it| (it.0, it.1, it.2) == (epoch, self, other)) {
            return it.3;
        }
        let verdict = unsafe { pg_sys::has_privs_of_role(self.0, other.0) };
        // That role's member changes with the database's owner, within an epoch.
        if other.0.to_u32() != pg_sys::ROLE_PG_DATABASE_OWNER {
            known.rotate_right(1);
            known[0] = Some((epoch, self, other, verdict));
            KNOWN.set(known);
        }
        verdict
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

    /// Its own name, and those of the roles that it has been granted and inherits from.
    pub fn memberships(self) -> Result<Rc<[String]>> {
        type Known = ((u64, Role), Rc<[String]>);
        thread_local!(static KNOWN: RefCell<Option<Known>> = RefCell::default());
        let key = (catalog_epoch(), self);
        if let Some((_, names)) = KNOWN.with_borrow(|known| known.clone().filter(|it| it.0 == key)) {
            return Ok(names);
        }
        let query = "with recursive granted (id) as (
                         select $1::oid union select roleid from pg_auth_members join granted on member = id)
                     select pg_get_userbyid(id)::text collate \"default\" from granted where pg_has_role($1::oid, id, 'usage')";
        let names: Rc<[_]> =
            as_read_committed(|| rows(query, &[&i64::from(self.0.to_u32())], |row| row.next()))?.into();
        KNOWN.set(Some((key, names.clone())));
        Ok(names)
    }

    /// None if the role does not exist.
    pub fn can_log_in(self) -> Option<bool> {
        unsafe {
            let row = pg_sys::SearchSysCache1(pg_sys::SysCacheIdentifier::AUTHOID as i32, self.0.into());
            let can = pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_authid>(row).as_ref()?.rolcanlogin;
            pg_sys::ReleaseSysCache(row);
            Some(can)
        }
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

/// The application's own user.
pub fn actor() -> Option<String> {
    settings::actor()
}

/// Whose SQL is running, where its names are looked up, and under which settings.
#[derive(Clone)]
pub struct Identity {
    role: Role,
    search_path: Rc<CStr>,
    pub environment: Environment,
}

impl Identity {
    pub fn new(role: Role, search_path: &str, environment: Environment) -> Self {
        Self { role, search_path: text::c_string(search_path).into(), environment }
    }

    pub fn role(&self) -> Role {
        self.role
    }

    /// The current `search_path`, with `pg_temp` last and with `$user` as the current role.
    pub fn current_search_path() -> String {
        // SAFETY: the server has checked that the setting is a list of names.
        let names: Vec<String> = unsafe {
            let mut list = std::ptr::null_mut();
            pg_sys::SplitIdentifierString(
                pg_sys::pstrdup(pg_sys::namespace_search_path),
                b',' as _,
                &mut list,
            );
            super::spi::items_of(list).map(|name| text::from_c_string(name)).collect()
        };
        let kept = names.into_iter().filter(|name| !name.is_empty() && !name.starts_with("pg_temp"));
        let kept =
            kept.map(|name| quote_identifier(&if name == "$user" { Role::current().name() } else { name }));
        kept.chain(["pg_temp".to_owned()]).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn engine() -> Self {
        Self::new(super::anchor::schema_owner(), "pg_catalog, pg_temp", Environment::default())
    }

    pub(super) fn run_owners_sql<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        visit::arrive(self)?;
        self.run(body)
    }

    /// Like a SECURITY DEFINER function with a SET clause. After an error, the rollback restores both.
    pub(super) fn run<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the level and the role are put back in the order in which they were taken.
        unsafe {
            let level = pg_sys::NewGUCNestLevel();
            let (role, context) = self.assume(GucAction::GUC_ACTION_SAVE);
            let value = body()?;
            pg_sys::AtEOXact_GUC(visit::keeps_settings(), level);
            pg_sys::SetUserIdAndSecContext(role, context);
            Ok(value)
        }
    }

    /// Returns the role and the security context to go back to.
    pub(super) fn assume(&self, action: GucAction::Type) -> (Oid, i32) {
        let (mut role, mut context) = (Oid::INVALID, 0);
        // SAFETY: both pointers are to locals.
        unsafe {
            pg_sys::GetUserIdAndSecContext(&mut role, &mut context);
            pg_sys::SetUserIdAndSecContext(
                self.role.0,
                context | pg_sys::SECURITY_LOCAL_USERID_CHANGE as i32,
            );
        }
        environment::set(c"search_path", &self.search_path, action);
        self.environment.enter(action);
        (role, context)
    }
}
