//! Work that needs no step: handing out tasks, the runs of groups, and lookups.

pub mod assignees;
pub mod claims;
pub mod groups;
pub mod lookups;
pub mod schedules;
pub mod tasks;
