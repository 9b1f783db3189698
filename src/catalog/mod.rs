//! What has been defined, whose it is and who may use it, with each connection's caches of it.

mod adoption;
mod built_in;
mod check;
mod define;
mod fleet;
mod grants;
mod object;
mod params;
mod program;
mod suspension;
mod workflow;

use define::{Source, define_object};

pub use adoption::{Restraint, adopt, set_owner, survey_objects};
pub use built_in::{built_in_flow, install_built_in_flows};
pub use check::{check_stored, refusal, validate};
pub use define::{define_lookup, define_workflow, drop_object};
pub use fleet::{GroupPlan, define_group};
pub use grants::{grant, revoke};
pub use object::Object;
pub use params::{delete_row, masked_source_of, set_row, shown_defaults_of};
pub use program::Program;
pub use suspension::{SuspensionPlan, define_suspension, drop_suspension};
pub use workflow::Workflow;
use workflow_core::definition::{FailureKind, MAX_NAME_BYTES, Unhandled};

use crate::pg::{Code, Error, Jsonb, MAX_VALUE_BYTES, Result, Word, too_large};

const MAX_KEY_BYTES: usize = 1000;

impl Word for FailureKind {}
impl Word for Unhandled {}

fn check_length(what: &str, text: &str, most: usize) -> Result<()> {
    if text.len() > most {
        return Err(Error::new(Code::LIMIT, format!("{what} is longer than {most} bytes")));
    }
    Ok(())
}

pub fn check_name(what: &str, name: &str) -> Result<()> {
    if name.is_empty() {
        return Err(Error::invalid(format!("{what} must not be empty")));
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
        return Err(Error::invalid(format!("{what} must be a JSON object, not {}", json.type_name())));
    }
    check_size(what, json)
}
