//! Changing the server's settings for a while.

use std::cell::Cell;
use std::ffi::CStr;

use pgrx::pg_sys::{self, GucAction, GucContext, GucSource, Oid};

use super::{Result, text};

/// Who may make a change, and how it ranks against others.
pub(super) type Origin = (GucContext::Type, GucSource::Type);

const USER: Origin = (GucContext::PGC_USERSET, GucSource::PGC_S_SESSION);

/// A refusal is reported at that level, or with 0 as an error.
pub(super) fn change(
    name: &CStr,
    value: &CStr,
    origin: Origin,
    action: GucAction::Type,
    applies: bool,
    level: u32,
) -> bool {
    let (name, value, (context, source)) = (name.as_ptr(), value.as_ptr(), origin);
    // SAFETY: the strings outlive the call.
    unsafe {
        pg_sys::set_config_option(name, value, context, source, action, applies, level as i32, false) != 0
    }
}

pub(super) fn set(name: &CStr, value: &CStr, action: GucAction::Type) {
    change(name, value, USER, action, true, 0);
}

/// Whether the value is valid. If it is, and is `applied`, it lasts until the present level is closed.
pub(super) fn offer(name: &CStr, value: &CStr, applied: bool) -> bool {
    change(name, value, USER, GucAction::GUC_ACTION_SAVE, applied, pg_sys::DEBUG1)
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

/// Lasts until the end of the `undoing_settings` around it.
pub fn set_for_now(name: &CStr, value: &str) {
    set(name, &text::c_string(value), GucAction::GUC_ACTION_SAVE);
}
