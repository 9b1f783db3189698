//! Brings inputs to the step: callers' at once, and the agenda's when they are due. Workers, `wf_drain` and
//! `wf_run_due` share it, and all that fails in the background takes its one failure path.

mod children;
mod creations;
pub mod dropping;
mod entries;
pub mod events;
mod failure;
mod held;
mod jobs;
pub mod lifecycle;
mod members;
mod order;
mod picker;
mod problems;
pub mod resolve;
mod results;
mod runner;
mod settle;
pub mod tasks;

pub use failure::Failure;
pub use runner::{Drain, Supervisor, Unsupervised};
pub use settle::{has_followed_up, settled};

use std::ops::ControlFlow;

use crate::catalog::Object;
use crate::pg::{Code, Error, Interval, Result, Stored, Wait, clock, is_impatient};
use crate::step::{describe, is_stepping};
use crate::store::{Entry, Instance, Status};

const RECENTLY: Interval = Interval::seconds(2);

/// Rolls an entry back, to be tried again without counting an attempt.
fn busy() -> Error {
    Error::new(Code::BUSY, "the instance is busy")
}

fn unless_busy<T>(locked: ControlFlow<(), T>) -> Result<T> {
    locked.continue_value().ok_or_else(busy)
}

/// The instance that an entry is for, if there is one. Its lock is waited for only briefly, and only while
/// callers pass it from one to the next: a try would never get in between them.
fn lock_instance_of(entry: &Entry) -> Result<Option<Stored<Instance>>> {
    let lock = |wait| match entry.instance_id {
        Some(id) => Instance::lock_by_id(id, wait),
        None if entry.kind.is_event() => Instance::lock_newest(entry.workflow_id, &entry.key, wait),
        None => ControlFlow::Continue(None),
    };
    let is_overtaken = || {
        let since = entry.run_at.max(clock() + Interval(-RECENTLY.0));
        Instance::newest(entry.workflow_id, &entry.key).is_some_and(|row| row.updated_at > since)
    };
    let row = unless_busy(match lock(Wait::No) {
        ControlFlow::Break(()) if is_impatient() && is_overtaken() => lock(Wait::Yes),
        outcome => outcome,
    })?;
    if let (None, Some(id)) = (&row, entry.instance_id) {
        // A drop in this very transaction may have written to an instance that is newer than its snapshot.
        Instance::BY_ID.find(&[&id]).require_current()?;
    }
    if row.as_ref().is_some_and(|row| is_stepping(row.id)) { Err(busy()) } else { Ok(row) }
}

pub fn no_instance(object: &Object, key: &str) -> Error {
    Error::new(Code::NOT_FOUND, format!("{} does not exist", describe(object, key)))
}

/// A row that only holds a place is no instance.
pub fn existing(row: Option<Stored<Instance>>, object: &Object, key: &str) -> Result<Stored<Instance>> {
    row.filter(|row| row.status != Status::Awaited).ok_or_else(|| no_instance(object, key))
}

fn wrong_status(object: &Object, instance: &Instance, status: &str, refused: &str) -> Error {
    Error::new(
        Code::WRONG_STATUS,
        format!("{} cannot {refused}: its status is {status}", describe(object, &instance.key)),
    )
}
