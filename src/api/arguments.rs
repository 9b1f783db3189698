//! Checks that many functions make of their arguments.

use std::str::FromStr;

use strum::VariantNames;
use workflow_core::definition::{excerpt, words_hint};
use workflow_core::statechart::is_reserved;

use crate::catalog::{check_key, check_name, check_size};
use crate::pg::{Interval, Jsonb, Result, error};
use crate::step::Cause;
use crate::store::HistoryKind;

pub fn word<T: FromStr + VariantNames>(name: &str, given: &str) -> Result<T> {
    given.parse().map_err(|_| {
        error!(INVALID, "invalid value for {name}: \"{}\"", excerpt(given))
            .with_hint(words_hint(given, T::VARIANTS))
    })
}

pub fn word_or<T: FromStr + VariantNames>(name: &str, given: Option<String>, default: T) -> Result<T> {
    given.map_or(Ok(default), |given| word(name, &given))
}

pub fn at_least<T: PartialOrd + std::fmt::Display>(
    name: &str,
    given: Option<T>,
    least: T,
) -> Result<Option<T>> {
    match given {
        Some(given) if given < least => Err(error!(INVALID, "{name} must be {least} or more, not {given}")),
        given => Ok(given),
    }
}

pub fn longer_than_zero(name: &str, given: Option<Interval>) -> Result<Option<Interval>> {
    match given {
        Some(Interval(..=0)) => Err(error!(INVALID, "{name} must be longer than zero")),
        given => Ok(given),
    }
}

/// Any JSON value. The default is an empty object.
pub fn json(name: &str, given: Option<Jsonb>) -> Result<Jsonb> {
    let value = given.map_or_else(Jsonb::empty_object, |given| given.for_reading());
    check_size(name, &value).map(|()| value)
}

pub fn json_object(name: &str, given: Option<Jsonb>) -> Result<Jsonb> {
    let value = json(name, given)?;
    crate::catalog::check_object(name, &value).map(|()| value)
}

pub fn idempotency_key(given: Option<String>) -> Result<Option<String>> {
    given.iter().try_for_each(|key| check_key("idempotency_key", key)).map(|()| given)
}

pub fn event(name: &str, payload: Option<Jsonb>) -> Result<Cause> {
    check_name("event", name)?;
    if is_reserved(name) {
        return Err(error!(INVALID, "event \"{name}\" cannot be sent: it is one of the engine's own")
            .with_hint("Names that begin with \"done.\", \"error.\" or \"wf.\" are reserved."));
    }
    Ok(Cause::call(HistoryKind::Event).with_event(name, json("payload", payload)?))
}
