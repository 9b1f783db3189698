//! A superuser's setting whose value is a time, for which pgrx has no type.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use pgrx::pg_sys;

use super::message::stop_unwinding;
use super::{Result, Timestamp, error, is_preloaded, text};

thread_local! {
    static TIME: Cell<Option<Timestamp>> = const { Cell::new(None) };
    static MAY_SET: Cell<fn() -> Result<()>> = const { Cell::new(|| Ok(())) };
}

/// There can be only one. `may_set` is asked when a connection sets it.
pub fn define_time_setting(name: &'static CStr, meaning: &'static CStr, may_set: fn() -> Result<()>) {
    static mut TEXT: *mut c_char = null_mut();
    MAY_SET.set(may_set);
    let (name, meaning, context) = (name.as_ptr(), meaning.as_ptr(), pg_sys::GucContext::PGC_SUSET);
    // SAFETY: the strings and the variable are static.
    unsafe {
        let (text, none) = (&raw mut TEXT, c"".as_ptr());
        pg_sys::DefineCustomStringVariable(
            name,
            meaning,
            null(),
            text,
            none,
            context,
            0,
            Some(check),
            Some(assign),
            None,
        );
    }
}

/// Refuses settings with that prefix which have not been defined.
pub fn reserve_settings(prefix: &'static CStr) {
    // SAFETY: the string is static.
    unsafe { pg_sys::MarkGUCPrefixReserved(prefix.as_ptr()) }
}

pub fn time_setting() -> Option<Timestamp> {
    TIME.get()
}

/// Parses the time once, so that a later change of time zone does not move it.
unsafe extern "C-unwind" fn check(
    value: *mut *mut c_char,
    extra: *mut *mut c_void,
    source: pg_sys::GucSource::Type,
) -> bool {
    unsafe {
        if (*value).is_null() || CStr::from_ptr(*value).is_empty() {
            return true;
        }
        let parsed = stop_unwinding(|| {
            if source == pg_sys::GucSource::PGC_S_SESSION && pg_sys::IsTransactionState() {
                MAY_SET.get()()?;
            }
            let time = Timestamp::parse(&text::from_c_string(*value))?;
            time.is_finite().then_some(time).ok_or_else(|| error!(INVALID, "the time must be finite"))
        });
        match parsed {
            Ok(time) => {
                #[cfg(feature = "pg15")]
                let memory = libc::malloc(size_of::<Timestamp>());
                #[cfg(not(feature = "pg15"))]
                let memory = pg_sys::guc_malloc(pg_sys::LOG as i32, size_of::<Timestamp>());
                *extra = memory;
                memory.cast::<Timestamp>().as_mut().map(|place| *place = time).is_some()
            }
            Err(error) if source == pg_sys::GucSource::PGC_S_SESSION && is_preloaded() => error.throw(),
            Err(error) => {
                pg_sys::GUC_check_errdetail_string =
                    pg_sys::pstrdup(text::c_string(&error.message()).as_ptr());
                false
            }
        }
    }
}

unsafe extern "C-unwind" fn assign(_value: *const c_char, extra: *mut c_void) {
    TIME.set(unsafe { extra.cast::<Timestamp>().as_ref() }.copied());
}
