//! What a kind of work has to decide. `owned.rs` lists the kinds.

use workflow_core::statechart::{Configuration, StateId};

use crate::pg::{Jsonb, Locked, Result};
use crate::step::{Cause, Context, Live, Step};
use crate::store::{Entry, Instance};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    /// Its children, the events that wait for it and the inputs that it set aside go too.
    Delete,
    /// Its retention is over. Those others have lives of their own, but not its undelivered events.
    Expire,
    /// Its workflow is being dropped, which deletes all of its own rows.
    Drop,
}

/// It is implemented for the work's definition. The agenda entries that its state owns are withdrawn,
/// parked and deleted for it.
pub trait WorkKind {
    fn name(&self) -> &'static str;

    /// Its state has been entered.
    fn begin(&self, step: &mut Step, state: StateId, at: &Configuration) -> Result<()>;

    /// Whether it can be paused or stopped without waiting for another transaction.
    fn try_lock(&self, instance: &Instance, state: &str) -> bool;

    /// Its instance has been paused or resumed.
    fn follow_status(&self, instance: &Instance, state: &str) -> Result<()>;

    /// It has failed for good, and `on_error` is about to be taken, which may not leave its state.
    fn give_way(&self, cx: &Context, instance: &Instance, state: &str) -> Result<()>;

    /// What its problem shows, and a retry may replace.
    fn input(&self, instance: &Instance, failed: &Entry) -> Option<Jsonb>;

    fn retry(&self, live: &Live, failed: Locked<Entry>, input: Option<Jsonb>) -> Result<()>;

    /// Its state is to go on as if it were done.
    fn skip(&self, live: &mut Live, state: StateId, cause: &Cause, result: Jsonb) -> Result<()>;

    /// Its state has been left.
    fn cancel(&self, cx: &Context, instance: &Instance, state: &str) -> Result<()>;

    /// All that an instance has had of this kind, in any state.
    fn delete_all(live: &Live, removal: Removal)
    where
        Self: Sized;
}
