//! The step, which is the only writer of an instance. Events, timers, finished work and operators' calls
//! are all inputs to it.

mod actions;
mod arming;
mod cause;
mod configuration;
mod context;
mod create;
mod errors;
mod evaluator;
mod follow_ups;
mod history;
mod host;
mod inputs;
mod inspect;
mod keys;
mod live;
mod results;
mod rules;
mod stepping;
mod terms;

pub use actions::{Field, merge_into};
pub use arming::Arming;
pub use cause::Cause;
pub use configuration::{leaf_names, load_configuration, recorded_names};
pub use context::{Context, Hooks, Step};
pub use create::{Created, NewInstance, create};
pub use errors::{describe, existing, exists, locate, no_instance, wrong_status};
pub use evaluator::Evaluator;
pub use follow_ups::{FollowUp, FollowUps, GiveUp};
pub use history::record_unheard;
pub use inspect::Inspection;
pub use keys::{add_alias, hold_key};
pub use live::{Input, Live};
pub use results::{keep_result, may_be_stranded, routes};
pub use rules::{EndsWith, Remedies, Rules, WhenHindered};
pub use stepping::{Stepping, is_stepping, outer_follow_ups};
pub use terms::{KEPT_RETRY, KEPT_TIMEOUT, TermKey, Terms, computed, computed_for, misread};
