//! Moving an instance to another version of its workflow. No action runs.

mod changes;
pub mod counterparts;
mod handover;
pub mod moving;
mod pairing;
pub mod plan;
mod renaming;
mod retiming;
mod reworking;
mod undoing;
