//! Moving an instance to another version of its workflow. No action runs.

pub mod counterparts;
mod handover;
pub mod moving;
mod pairing;
pub mod plan;
mod renaming;
mod renewal;
mod undoing;
