//! Loops: a checklist of items, a child for each, and the join that waits for them.

pub mod cascades;
pub mod children;
pub mod joins;
pub mod spawning;
