//! What is put off until a transaction has committed.

use std::ffi::{c_char, c_void};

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

/// Each call adds one for the life of the process. It is told whether the transaction has committed, and must
/// not fail: that would restart the cluster.
pub fn after_each_transaction(callback: fn(bool)) {
    use pg_sys::XactEvent::{XACT_EVENT_ABORT, XACT_EVENT_COMMIT, XACT_EVENT_PREPARE};
    unsafe extern "C-unwind" fn call(event: pg_sys::XactEvent::Type, callback: *mut c_void) {
        // SAFETY: it is the function that was registered. At exit, what that uses may be gone.
        unsafe {
            if [XACT_EVENT_COMMIT, XACT_EVENT_ABORT, XACT_EVENT_PREPARE].contains(&event)
                && !pg_sys::proc_exit_inprogress
            {
                std::mem::transmute::<*mut c_void, fn(bool)>(callback)(event == XACT_EVENT_COMMIT);
            }
        }
    }
    // SAFETY: both functions are static.
    unsafe { pg_sys::RegisterXactCallback(Some(call), callback as *mut c_void) };
}
