//! Changing the server's settings for a while.

use std::cell::Cell;
use std::ffi::CStr;

use pgrx::pg_sys::{self, GucAction, Oid};

use super::Result;

pub(super) fn set(name: &CStr, value: &CStr, action: GucAction::Type) {
    let (anyone, source) = (pg_sys::GucContext::PGC_USERSET, pg_sys::GucSource::PGC_S_SESSION);
    // SAFETY: the strings outlive the call.
    unsafe {
        pg_sys::set_config_option(name.as_ptr(), value.as_ptr(), anyone, source, action, true, 0, false)
    };
}

/// Whether the value is valid. If it is, and is `applied`, it lasts until the present level is closed.
pub(super) fn offer(name: &CStr, value: &CStr, applied: bool) -> bool {
    let (anyone, source) = (pg_sys::GucContext::PGC_USERSET, pg_sys::GucSource::PGC_S_SESSION);
    let (save, quietly) = (GucAction::GUC_ACTION_SAVE, pg_sys::DEBUG1 as i32);
    // SAFETY: the strings outlive the call.
    unsafe {
        pg_sys::set_config_option(
            name.as_ptr(),
            value.as_ptr(),
            anyone,
            source,
            save,
            applied,
            quietly,
            false,
        ) != 0
    }
}

thread_local!(static KEEPS_SETTINGS: Cell<bool> = const { Cell::new(false) });

/// What SQL sets inside `body` lasts until its end, and no longer. Outside, it lasts only for its statement.
pub fn undoing_settings<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    let _restore = scopeguard::guard(KEEPS_SETTINGS.replace(true), |outer| KEEPS_SETTINGS.set(outer));
    // SAFETY: the level is closed here, or by the rollback.
    let level = unsafe { pg_sys::NewGUCNestLevel() };
    let value = body()?;
    unsafe { pg_sys::AtEOXact_GUC(false, level) };
    Ok(value)
}

/// Like a SECURITY DEFINER function with a SET clause, both of which `assume` applies. It returns the role and
/// the security context to go back to. After an error, the rollback restores all that.
pub(super) fn as_role<T>(assume: impl FnOnce() -> (Oid, i32), body: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: the level and the role are put back in the order in which they were taken.
    unsafe {
        let level = pg_sys::NewGUCNestLevel();
        let (role, context) = assume();
        let value = body()?;
        pg_sys::AtEOXact_GUC(KEEPS_SETTINGS.get(), level);
        pg_sys::SetUserIdAndSecContext(role, context);
        Ok(value)
    }
}
