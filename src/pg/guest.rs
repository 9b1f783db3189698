//! Whose SQL each call that is under way has run.

use std::cell::RefCell;

use super::watch::Watch;
use super::{Error, Identity};

#[derive(Clone)]
pub(super) struct Guest {
    pub identity: Identity,
    pub has_read_secrets: bool,
}

impl Guest {
    /// What a secret was written to may fail only later.
    pub fn discreet(&self, error: Error) -> Error {
        if self.has_read_secrets { error.withheld(self.identity.role()) } else { error }
    }
}

/// There is no watch if the caller has no right that the owner lacks.
pub(super) type Visit = Option<(Guest, Option<Watch>)>;

thread_local!(static VISITS: RefCell<Vec<Visit>> = RefCell::default());

/// One for each call or agenda entry that is under way, the innermost last. `change` must not run SQL.
pub(super) fn with_visits<T>(change: impl FnOnce(&mut Vec<Visit>) -> T) -> T {
    VISITS.with_borrow_mut(change)
}

/// Whether this call comes from an owner's SQL.
pub(super) fn is_inside_a_visit() -> bool {
    with_guest(|_| ()).is_some()
}

pub(super) fn with_guest<T>(change: impl FnOnce(&mut Guest) -> T) -> Option<T> {
    with_visits(|visits| visits.iter_mut().flatten().next_back().map(|(guest, _)| change(guest)))
}

pub(super) fn with_watch<T>(change: impl FnOnce(&mut Watch) -> T) -> Option<T> {
    with_visits(|visits| visits.iter_mut().flatten().next_back()?.1.as_mut().map(change))
}

pub fn has_read_secrets() -> bool {
    with_guest(|guest| guest.has_read_secrets) == Some(true)
}

pub(super) fn note_secrets() {
    with_guest(|guest| guest.has_read_secrets = true);
}
