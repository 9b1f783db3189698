//! What the engine does for each of its subjects. Calls and agenda entries both end up here.

pub mod compensation;
pub mod events;
pub mod groups;
pub mod held;
pub mod jobs;
pub mod kind;
pub mod lifecycle;
pub mod lookups;
pub mod loops;
pub mod migration;
pub mod owned;
pub mod problems;
pub mod recounting;
pub mod results;
pub mod retries;
pub mod retrying;
pub mod tasks;
pub mod timers;
pub mod turn;
pub mod undos;
