//! Lets code that knows no server be cancelled. Every loop over users' input passes a checkpoint.

use std::sync::OnceLock;

static CHECK: OnceLock<fn()> = OnceLock::new();

/// `check` may unwind.
pub fn set_check(check: fn()) {
    CHECK.get_or_init(|| check);
}

pub fn checkpoint() {
    if let Some(check) = CHECK.get() {
        check();
    }
}
