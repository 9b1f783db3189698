//! How errors name an instance, and a place in its workflow.

use std::fmt;
use std::ops::Deref;

use workflow_core::definition::excerpt;
use workflow_core::statechart::StateId;

use crate::catalog::{Object, Workflow};
use crate::pg::{Error, Result, error};
use crate::store::{Instance, Status};

pub fn describe(object: &Object, key: &str) -> String {
    format!("instance \"{}\" of {object}", excerpt(key))
}

pub fn no_instance(object: &Object, key: &str) -> Error {
    error!(NOT_FOUND, "{} does not exist", describe(object, key))
}

/// A row that only holds a key is no instance.
pub fn existing<T: Deref<Target = Instance>>(row: Option<T>, object: &Object, key: &str) -> Result<T> {
    row.filter(|row| row.status != Status::Awaited).ok_or_else(|| no_instance(object, key))
}

pub fn exists(object: &Object, instance: &Instance, key: &str) -> Error {
    let as_alias = (instance.key != key).then(|| "Another instance has that key as an alias.".to_owned());
    error!(EXISTS, "{} already exists", describe(object, key)).with_any_hint(as_alias)
}

pub fn wrong_status(object: &Object, instance: &Instance, status: impl fmt::Display, refused: &str) -> Error {
    error!(WRONG_STATUS, "{} cannot {refused}: its status is {status}", describe(object, &instance.key))
}

/// The CONTEXT line of an error in a step.
pub fn locate(error: Error, workflow: &Workflow, key: &str, state: StateId, what: &str) -> Error {
    let state = match &*workflow.chart[state].name {
        "" => "top level".to_owned(),
        name => format!("state \"{name}\""),
    };
    error.with_context(format!("{}, key \"{}\", {state}, {what}", workflow.object, excerpt(key)))
}
