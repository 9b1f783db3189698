//! The checks that keep long or deep work from harming the server.

use pgrx::pg_sys;

pub fn check_for_interrupts() {
    // SAFETY: a flag that signal handlers set. pgrx's own check would garble a message that is not UTF-8.
    unsafe {
        if (&raw const pg_sys::InterruptPending).read_volatile() != 0 {
            checked!(ProcessInterrupts()).unwrap_or_else(|error| error.unwind());
        }
    }
}

pub fn check_stack_depth() {
    // SAFETY: it only measures.
    unsafe { pg_sys::check_stack_depth() }
}
