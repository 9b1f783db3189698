//! Locking the instance that an entry is for.

use crate::catalog::Object;
use crate::clock::clock;
use crate::pg::{Busy, Code, Error, Interval, Result, Stored, Wait, has_lock_timeout};
use crate::step::{describe, is_stepping};
use crate::store::{Entry, Instance, Status};

const RECENTLY: Interval = Interval::seconds(2);

/// The instance that an entry is for, if there is one. Its lock is waited for only briefly, and only while
/// callers pass it from one to the next: a try would never get in between them.
pub fn lock_instance_of(entry: &Entry) -> Result<Option<Stored<Instance>>> {
    let lock = |wait| match entry.instance_id {
        Some(id) => Instance::lock_by_id(id, wait),
        None if entry.kind.is_event() => Instance::lock_newest(entry.workflow_id, &entry.key, wait),
        None => Ok(None),
    };
    let is_overtaken = || {
        let since = entry.run_at.max(clock() + Interval(-RECENTLY.0));
        Instance::newest(entry.workflow_id, &entry.key).is_some_and(|row| row.updated_at > since)
    };
    let row = match lock(Wait::No) {
        Err(Busy) if has_lock_timeout() && is_overtaken() => lock(Wait::Yes),
        outcome => outcome,
    }?;
    if row.as_ref().is_some_and(|row| is_stepping(row.id)) { Err(Busy.into()) } else { Ok(row) }
}

pub fn no_instance(object: &Object, key: &str) -> Error {
    Error::new(Code::NOT_FOUND, format!("{} does not exist", describe(object, key)))
}

/// A row that only holds a place is no instance.
pub fn existing(row: Option<Stored<Instance>>, object: &Object, key: &str) -> Result<Stored<Instance>> {
    row.filter(|row| row.status != Status::Awaited).ok_or_else(|| no_instance(object, key))
}

pub fn wrong_status(object: &Object, instance: &Instance, status: &str, refused: &str) -> Error {
    Error::new(
        Code::WRONG_STATUS,
        format!("{} cannot {refused}: its status is {status}", describe(object, &instance.key)),
    )
}
