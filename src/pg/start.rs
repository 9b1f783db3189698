//! What each process does when it loads the library.

use super::{check_for_interrupts, deferred, is_preloaded, queue, shortcut, vacancy};

pub fn initialize() {
    workflow_core::interrupts::set_check(check_for_interrupts);
    deferred::install_hooks();
    if is_preloaded() {
        queue::reserve_shared_memory();
        shortcut::reserve_shared_memory();
        vacancy::reserve_shared_memory();
    }
}
