//! Running as an owner.

use std::ffi::CStr;
use std::rc::Rc;

use pgrx::pg_sys::{self, GucAction, Oid};

use super::guc::as_role;
use super::list::items_of;
use super::{Environment, Result, Role, quote_identifier, text};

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
            items_of(list).map(|name| text::from_c_string(name)).collect()
        };
        let kept = names.into_iter().filter(|name| !name.is_empty() && !name.starts_with("pg_temp"));
        let kept =
            kept.map(|name| quote_identifier(&if name == "$user" { Role::current().name() } else { name }));
        kept.chain(["pg_temp".to_owned()]).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn run<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        as_role(|| self.assume(GucAction::GUC_ACTION_SAVE), body)
    }

    /// As `Role::assume`.
    pub(super) fn assume(&self, action: GucAction::Type) -> (Oid, i32) {
        let outer = self.role.assume(&self.search_path, action);
        self.environment.enter(action);
        outer
    }
}
