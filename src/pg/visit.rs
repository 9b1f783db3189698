//! The owner's environment. An owner's SQL is a guest in someone's connection: this is where it arrives, and
//! where it is made to leave nothing behind.

use pgrx::pg_sys;

use super::guest::{Guest, with_guest, with_visits};
use super::message::stop_unwinding;
use super::{Identity, Result, Role, leftovers};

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
pub(super) fn visiting<T>(body: impl FnOnce() -> Result<T>) -> (Result<T>, Option<Guest>) {
    with_visits(|visits| visits.push(None));
    let outcome = stop_unwinding(|| {
        let value = body()?;
        see_off().map(|()| value)
    });
    (outcome, with_visits(Vec::pop).flatten().map(|(guest, _)| guest))
}

/// Runs an owner's SQL. A call from that owner's own SQL goes on with the visit around it.
pub(super) fn as_guest<T>(identity: &Identity, body: impl FnOnce() -> Result<T>) -> Result<T> {
    let owner = identity.role();
    if with_guest(|guest| guest.identity.role() == owner) != Some(true) {
        see_off()?;
        with_visits(|visits| visits.last_mut().and_then(Option::take));
        let watch = (!hosts().all(|host| owner.acts_as(host))).then(leftovers::watch);
        let guest = Guest { identity: identity.clone(), has_read_secrets: false };
        with_visits(|visits| {
            *visits.last_mut().expect("all SQL runs in a call or an entry") = Some((guest, watch))
        });
    }
    identity.run(body)
}

fn see_off() -> Result<()> {
    let watched = with_visits(|visits| Some(visits.last()?.as_ref().filter(|it| it.1.is_some())?.0.clone()));
    watched.map_or(Ok(()), |guest| leftovers::clear(&guest).map_err(|error| guest.discreet(error)))
}
