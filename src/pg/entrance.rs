//! Where the server calls Rust, and where an error goes back to it.

use std::ptr::null_mut;

use pgrx::pg_sys;

use super::era::Era;
use super::guest::is_inside_a_visit;
use super::message::stop_unwinding;
use super::visit::visiting;
use super::{Result, Role, text};

/// # Safety
/// It may jump, so the caller owns nothing.
pub(super) unsafe fn as_call<T: Copy>(body: impl FnOnce() -> Result<T>) -> T {
    // The callers' CONTEXT lines are added only when the error is thrown, so that they come once, and last.
    unsafe {
        let callers = std::ptr::replace(&raw mut pg_sys::error_context_stack, null_mut());
        // An error that reached an owner's SQL would go on to whoever called that.
        let viewers =
            (!is_inside_a_visit()).then(|| [pg_sys::GetUserId(), pg_sys::GetOuterUserId()].map(Role));
        let (outcome, _) = visiting(|| {
            pg_sys::check_stack_depth();
            text::prepare();
            Era::within(body)
        });
        pg_sys::error_context_stack = callers;
        let is_owner = |owner| {
            let may_see = || Ok(viewers.is_some_and(|roles| roles.iter().all(|role| role.acts_as(owner))));
            stop_unwinding(may_see).unwrap_or(false)
        };
        outcome.unwrap_or_else(|error| error.shown_to(is_owner).throw())
    }
}
