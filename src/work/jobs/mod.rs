//! Jobs: SQL that a state runs in the background, in rounds.

pub mod round;
pub mod running;
