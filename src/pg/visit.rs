//! The owner's environment. An owner's SQL is a guest in someone's connection: this is where it arrives, and
//! where it is made to leave nothing behind.

use std::cell::{Cell, RefCell};

use pgrx::pg_sys;

use super::error::stop_unwinding;
use super::leftovers::Watch;
use super::{Error, Identity, Result, Role};

struct Guest {
    identity: Identity,
    /// None if the caller has no right that the owner lacks.
    watch: Option<Watch>,
    has_read_secrets: bool,
}

thread_local! {
    /// One place for each call or agenda entry that is under way, the innermost last.
    static VISITS: RefCell<Vec<Option<Guest>>> = RefCell::default();
    static STEPS_UNDER_WAY: Cell<u32> = const { Cell::new(0) };
}

/// Who has come, for a commit that follows.
#[derive(Clone)]
pub(super) struct Departed {
    pub identity: Identity,
    pub has_read_secrets: bool,
}

impl Departed {
    /// What a secret was written to may fail only later.
    pub fn discreet(&self, error: Error) -> Error {
        if self.has_read_secrets { error.withheld(self.identity.role()) } else { error }
    }
}

/// Every role that this connection's later statements may run as.
fn hosts() -> impl Iterator<Item = Role> {
    // SAFETY: they only read variables.
    unsafe {
        let is_worker = pg_sys::MyBackendType == pg_sys::BackendType::B_BG_WORKER;
        let login = (!is_worker).then(|| pg_sys::GetAuthenticatedUserId());
        [pg_sys::GetUserId(), pg_sys::GetOuterUserId(), pg_sys::GetSessionUserId()]
            .into_iter()
            .chain(login)
            .map(Role)
    }
}

/// Runs a call or an agenda entry. Also returns the owner whose SQL it has run last.
pub(super) fn visiting<T>(body: impl FnOnce() -> Result<T>) -> (Result<T>, Option<Departed>) {
    VISITS.with_borrow_mut(|visits| visits.push(None));
    let outcome = stop_unwinding(|| {
        let value = body()?;
        see_off().map(|()| value)
    });
    let guest = VISITS.with_borrow_mut(Vec::pop).flatten();
    (outcome, guest.map(|Guest { identity, has_read_secrets, .. }| Departed { identity, has_read_secrets }))
}

/// Whether this call comes from an owner's SQL.
pub(super) fn is_inside_a_visit() -> bool {
    VISITS.with_borrow(|visits| visits.iter().any(Option::is_some))
}

fn with_guest<T>(change: impl FnOnce(&mut Guest) -> T) -> Option<T> {
    VISITS.with_borrow_mut(|visits| visits.iter_mut().flatten().next_back().map(change))
}

/// None unless a guest is being watched. `change` must not run SQL.
pub(super) fn with_watch<T>(change: impl FnOnce(&mut Watch) -> T) -> Option<T> {
    with_guest(|guest| guest.watch.as_mut().map(change)).flatten()
}

pub(super) fn has_read_secrets() -> bool {
    with_guest(|guest| guest.has_read_secrets) == Some(true)
}

pub(super) fn note_secrets() {
    with_guest(|guest| guest.has_read_secrets = true);
}

/// Before any of an owner's SQL. A call from that owner's own SQL goes on with the visit around it.
pub(super) fn arrive(identity: &Identity) -> Result<()> {
    let owner = identity.role();
    if with_guest(|guest| guest.identity.role() == owner) == Some(true) {
        return Ok(());
    }
    see_off()?;
    VISITS.with_borrow_mut(|visits| visits.last_mut().and_then(Option::take));
    let watch = (!hosts().all(|host| owner.acts_as(host))).then(Watch::begin);
    let guest = Guest { identity: identity.clone(), watch, has_read_secrets: false };
    VISITS.with_borrow_mut(|visits| {
        *visits.last_mut().expect("all SQL runs in a call or an entry") = Some(guest)
    });
    Ok(())
}

fn see_off() -> Result<()> {
    let watched = VISITS.with_borrow(|visits| {
        let guest = visits.last()?.as_ref().filter(|guest| guest.watch.is_some())?;
        Some(Departed { identity: guest.identity.clone(), has_read_secrets: guest.has_read_secrets })
    });
    watched.map_or(Ok(()), |guest| super::leftovers::clear(&guest).map_err(|error| guest.discreet(error)))
}

/// Runs a step or a round. What its SQL sets lasts until its end, and no longer.
pub fn undoing_settings<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    struct UnderWay;
    impl Drop for UnderWay {
        fn drop(&mut self) {
            STEPS_UNDER_WAY.set(STEPS_UNDER_WAY.get() - 1);
        }
    }
    STEPS_UNDER_WAY.set(STEPS_UNDER_WAY.get() + 1);
    let _under_way = UnderWay;
    // SAFETY: the level is closed here, or by the rollback.
    let level = unsafe { pg_sys::NewGUCNestLevel() };
    let value = body()?;
    unsafe { pg_sys::AtEOXact_GUC(false, level) };
    Ok(value)
}

/// Outside a step, settings last only for their statement.
pub(super) fn keeps_settings() -> bool {
    STEPS_UNDER_WAY.get() > 0
}
