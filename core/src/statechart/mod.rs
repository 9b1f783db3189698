//! Statecharts as W3C SCXML 1.0 defines them. Pure: guards, actions and the internal event queue
//! belong to a [`Host`].

mod chart;
mod configuration;
mod entry_set;
mod event;
mod interpreter;
mod reachability;
mod selection;

pub use chart::{BlockId, Chart, GuardId, Kind, State, StateId, Transition};
pub use configuration::Configuration;
pub use event::{EventPattern, done_event, done_state, error_event, is_reserved};
pub use interpreter::{Fault, Guards, Host, Interpreter, MAX_MICROSTEPS, Moment, Site};

#[cfg(test)]
pub(crate) mod tests;
