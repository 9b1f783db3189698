//! The `wf_*` functions, as sql/install declares them: each checks its arguments and the caller's rights,
//! and delegates.

mod address;
mod agenda;
mod arguments;
mod calendars;
mod ddl;
mod definitions;
mod events;
mod gates;
mod groups;
mod health;
mod inspection;
mod lifecycle;
mod limits;
mod listing;
mod lookups;
mod migration;
mod problems;
mod simulation;
mod starting;
mod tasks;
mod views;
mod waiting;
