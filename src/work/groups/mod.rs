//! Groups. A run is a checklist of members, which are started and report back through the agenda.

pub mod group;
pub mod members;
mod needs;
pub mod outcomes;
mod retention;
pub mod retries;
mod runs;
pub mod schedules;
mod suspended;
