//! Moving an instance to another version of its workflow. No action runs.

mod handover;
pub mod moving;
mod pairing;
pub mod plan;
