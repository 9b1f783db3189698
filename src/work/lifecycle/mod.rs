//! An instance from its start to its deletion.

pub mod completion;
pub mod pausing;
pub mod removal;
pub mod requests;
