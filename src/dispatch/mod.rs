//! Brings agenda entries to the code in `work`, and deals with their failures and with what they ask for.
//! Workers, `wf_drain` and `wf_run_due` share it.

pub mod entry_kinds;
mod failure;
mod giving_up;
pub mod object_kinds;
mod order;
mod picker;
pub mod resolve;
pub mod runner;
pub mod settle;
