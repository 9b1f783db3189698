//! The limits on names, keys and values.

use workflow_core::definition::MAX_NAME_BYTES;

use crate::pg::{Jsonb, MAX_VALUE_BYTES, Result, error, too_large};

const MAX_KEY_BYTES: usize = 1000;

fn check_length(what: &str, text: &str, most: usize) -> Result<()> {
    if text.len() > most {
        return Err(error!(LIMIT, "{what} is longer than {most} bytes"));
    }
    Ok(())
}

pub fn check_name(what: &str, name: &str) -> Result<()> {
    if name.is_empty() {
        return Err(error!(INVALID, "{what} must not be empty"));
    }
    check_length(what, name, MAX_NAME_BYTES)
}

pub fn check_key(what: &str, key: &str) -> Result<()> {
    check_length(what, key, MAX_KEY_BYTES)
}

pub fn check_size(what: &str, json: &Jsonb) -> Result<()> {
    if json.is_heavier_than(MAX_VALUE_BYTES) {
        return Err(too_large(what));
    }
    Ok(())
}

pub fn check_object(what: &str, json: &Jsonb) -> Result<()> {
    if !json.is_object() {
        return Err(error!(INVALID, "{what} must be a JSON object, not {}", json.type_name()));
    }
    check_size(what, json)
}
