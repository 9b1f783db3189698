//! Tasks: work that a program or a person does outside the database.

mod backlogs;
pub mod claims;
pub mod closing;
pub mod detached;
pub mod ends;
pub mod inbox;
pub mod leases;
pub mod limits;
pub mod offers;
pub mod opening;
mod people;
mod renewal;
