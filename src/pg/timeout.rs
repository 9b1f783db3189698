//! Time limits that cancel a statement and never end the process.

use std::cell::{Cell, OnceCell};
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};

use pgrx::pg_sys;

use super::message::stop_unwinding;
use super::{Code, Error, Interval, Result, subtransaction};

/// Any number above those of the server's own timeouts asks for a free one.
const ANY_FREE_TIMEOUT: c_int = c_int::MAX;

unsafe extern "C-unwind" {
    fn RegisterTimeout(id: c_int, handler: unsafe extern "C" fn()) -> c_int;
    fn enable_timeout_after(id: c_int, milliseconds: c_int);
    fn disable_timeout(id: c_int, keep_indicator: bool);
    fn get_timeout_active(id: c_int) -> bool;
}

static HAS_FIRED: AtomicBool = AtomicBool::new(false);

/// The server's signal handler calls this, and sets the latch itself.
unsafe extern "C" fn cancel_statement() {
    HAS_FIRED.store(true, Ordering::SeqCst);
    unsafe {
        (&raw mut pg_sys::QueryCancelPending).write_volatile(1);
        (&raw mut pg_sys::InterruptPending).write_volatile(1);
    }
}

/// Also returns whether `body` has outrun the limit. Inside another limit, only the outer one holds.
pub fn with_timeout<T>(limit: Interval, body: impl FnOnce() -> Result<T>) -> (Result<T>, bool) {
    thread_local!(static ID: OnceCell<c_int> = const { OnceCell::new() });
    // SAFETY: the handler only sets flags, and the timeout is always disabled again.
    unsafe {
        let id = ID.with(|id| *id.get_or_init(|| RegisterTimeout(ANY_FREE_TIMEOUT, cancel_statement)));
        if get_timeout_active(id) {
            return (body(), false);
        }
        enable_timeout_after(id, (limit.0 / 1000).clamp(1, c_int::MAX.into()) as c_int);
        let outcome = stop_unwinding(body);
        disable_timeout(id, false);
        let has_fired = HAS_FIRED.swap(false, Ordering::SeqCst);
        if has_fired {
            (&raw mut pg_sys::QueryCancelPending).write_volatile(0);
        }
        // SQL that catches the cancel has run too long all the same.
        let timed_out = has_fired && !outcome.as_ref().is_err_and(|error| error.code() != Code::CANCELED);
        (outcome, timed_out)
    }
}

/// The shorter of `statement_timeout` and `transaction_timeout`, which the server applies only to clients.
pub fn statement_timeout() -> Option<Interval> {
    // SAFETY: plain variables.
    let limits = unsafe {
        [
            pg_sys::StatementTimeout,
            #[cfg(not(any(feature = "pg15", feature = "pg16")))]
            pg_sys::TransactionTimeout,
        ]
    };
    limits.into_iter().filter(|&limit| limit > 0).min().map(|limit| Interval::milliseconds(limit.into()))
}

thread_local!(static HAS_LOCK_TIMEOUT: Cell<bool> = const { Cell::new(false) });

/// Whether this is inside `with_lock_timeout`.
pub fn has_lock_timeout() -> bool {
    HAS_LOCK_TIMEOUT.get()
}

pub fn with_lock_timeout<T>(limit: Interval, body: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: a plain variable, which is put back.
    unsafe {
        let outer = std::ptr::replace(&raw mut pg_sys::LockTimeout, (limit.0 / 1000) as c_int);
        let had_one = HAS_LOCK_TIMEOUT.replace(true);
        // SQL that sets it would have this limit put back later, so its setting is undone first.
        let level = pg_sys::NewGUCNestLevel();
        let outcome = stop_unwinding(body);
        pg_sys::AtEOXact_GUC(false, level);
        HAS_LOCK_TIMEOUT.set(had_one);
        pg_sys::LockTimeout = outer;
        outcome
    }
}

/// Waits for the lock that `take` takes, so that in a deadlock this side is the one that fails. The server
/// looks for a deadlock once in each wait, and fails whoever looks first.
pub fn wait_losing_deadlocks(take: impl Fn()) -> Result<()> {
    const EACH_WAIT: Interval = Interval::milliseconds(100);
    loop {
        // SAFETY: a plain variable, which is put back.
        let outer = unsafe { std::ptr::replace(&raw mut pg_sys::DeadlockTimeout, 10) };
        let outcome = with_lock_timeout(EACH_WAIT, || {
            subtransaction(|| {
                take();
                Ok(())
            })
        });
        unsafe { pg_sys::DeadlockTimeout = outer };
        if !outcome.as_ref().is_err_and(Error::is_lock_timeout) {
            return outcome;
        }
    }
}
