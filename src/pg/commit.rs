//! What is put off until a transaction has committed.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use pgrx::pg_sys;

use super::error::catch;
use super::{Result, text};

pub fn notify(channel: &str, payload: &str) -> Result<()> {
    unsafe extern "C-unwind" {
        fn Async_Notify(channel: *const c_char, payload: *const c_char);
    }
    let (channel, payload) = (text::c_string(channel), text::c_string(payload));
    // SAFETY: the strings outlive the call, and are owned outside it.
    unsafe { catch(|| Async_Notify(channel.as_ptr(), payload.as_ptr())) }
}

/// There can be only one. It is told whether the transaction has committed, and must not fail: that would
/// restart the cluster.
pub fn after_each_transaction(callback: fn(bool)) {
    use pg_sys::XactEvent::{XACT_EVENT_ABORT, XACT_EVENT_COMMIT, XACT_EVENT_PREPARE};
    thread_local!(static CALLBACK: Cell<Option<fn(bool)>> = const { Cell::new(None) });
    unsafe extern "C-unwind" fn call(event: pg_sys::XactEvent::Type, _: *mut c_void) {
        // SAFETY: a plain variable. At exit, what the callback uses may be gone.
        if [XACT_EVENT_COMMIT, XACT_EVENT_ABORT, XACT_EVENT_PREPARE].contains(&event)
            && !unsafe { pg_sys::proc_exit_inprogress }
        {
            CALLBACK.get().inspect(|callback| callback(event == XACT_EVENT_COMMIT));
        }
    }
    if CALLBACK.replace(Some(callback)).is_none() {
        // SAFETY: the function is static.
        unsafe { pg_sys::RegisterXactCallback(Some(call), null_mut()) };
    }
}
