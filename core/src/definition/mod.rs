//! From a definition's text to a chart with its guards, actions, timers and work. Pure: SQL, intervals
//! and JSON constants are collected with their places, for the catalog to compile.

mod actions;
mod calendars;
mod connectors;
mod diagnostic;
mod diagram;
pub mod document;
mod expressions;
mod failures;
mod field;
mod forms;
mod guards;
mod import;
mod lengths;
mod loops;
mod model;
mod outline;
mod params;
mod reader;
mod references;
pub mod scheduling;
pub mod script;
mod sql_text;
mod states;
mod tasks;
#[cfg(test)]
mod tests;
mod timers;
mod top_level;
mod transitions;
mod warnings;
mod work;
mod yaml;

pub use connectors::{CONNECTOR_KINDS, METHODS, header_fault};
pub use diagnostic::{Diagnostic, Place, Severity, did_you_mean, excerpt, words_hint};
pub use diagram::{DiagramFormat, chart_as_json, describe_guard, draw};
pub use expressions::text_hint;
pub use failures::{FailureKind, Problems, Retry};
pub use forms::form_faults;
pub use import::import;
pub use lengths::{Misreading, NOT_BUSINESS_TIME, NOT_IN_BUSINESS_TIME, business_length, misreading};
pub use loops::{Creation, Items, Join, OnItemError, Spawn, Unfinished, WaitFor};
pub use model::*;
pub use params::{MASK, Mode, Param, ParamType, mask_secrets};
pub use sql_text::{bare_sql, params_read_by};
pub use tasks::{Queue, Task};
pub use top_level::{Reading, read, same_text};
pub use work::{Compensate, Job, Undo, Work};

pub const MAX_DEFINITION_BYTES: usize = 4 * 1024 * 1024;
pub const MAX_NAME_BYTES: usize = 200;
const MAX_DIAGNOSTICS: usize = 1000;
const MAX_STATES: usize = 10_000;
const MAX_LEVELS: usize = 64;
