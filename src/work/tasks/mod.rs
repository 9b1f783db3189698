//! Tasks: work that a program or a person does outside the database.

mod assignees;
pub mod claims;
pub mod ends;
pub mod leases;
pub mod offers;
