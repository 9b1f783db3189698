//! Brings inputs to the step: callers' at once, and the agenda's when they are due. Workers, `wf_drain` and
//! `wf_run_due` share it, and all that fails in the background takes its one failure path.

mod children;
mod creations;
pub mod dropping;
mod entries;
pub mod events;
pub mod failure;
mod held;
mod jobs;
pub mod lifecycle;
pub mod locking;
mod members;
mod order;
mod picker;
mod problems;
pub mod resolve;
mod results;
pub mod runner;
pub mod settle;
pub mod tasks;
