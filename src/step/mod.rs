//! The step, which is the only writer of an instance. Events, timers, finished work and operators' calls
//! are all inputs to it.

mod actions;
mod configuration;
mod create;
mod finish;
mod history;
mod inspect;
mod lifecycle;
mod live;
pub mod loops;
mod migration;
mod owned;
mod removal;
pub mod results;
mod round;
mod run;
mod scope;
mod terms;

pub use create::{Created, NewInstance, create, exists, hold_place};
pub use inspect::Inspection;
pub use live::{Cause, Input, Live, describe, is_any_stepping, is_stepping, summary};
pub use migration::{Fit, Migration};
pub use owned::{arm_timeout, repeat_timer};
pub use removal::Removal;
pub use round::{Round, lock_for_round};
pub use terms::{Key, Policies, Terms};
