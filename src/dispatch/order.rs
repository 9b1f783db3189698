//! Which of an address's entries runs first: its requests, and then its steps in their order.

use std::num::NonZeroUsize;

use lru::LruCache;

use crate::pg::{Place, Stored, Timestamp};
use crate::store::{Entry, Slot, lane};

const MOST_REMEMBERED: NonZeroUsize = NonZeroUsize::new(1000).expect("not zero");

/// The last step that has run at each address, kept only where all run in one transaction. That cannot clear
/// away the entries that it deletes, so each search would pass them all again. It also keeps its instances
/// locked, so nobody else can put an entry back in front.
pub struct Order(Option<LruCache<(i32, String), Place>>);

impl Order {
    pub fn new(is_one_transaction: bool) -> Self {
        Self(is_one_transaction.then(|| LruCache::new(MOST_REMEMBERED)))
    }

    pub fn note_run(&mut self, slot: &Slot) {
        if let Some(last_run) = self.0.as_mut().filter(|_| slot.lane == lane::STEP) {
            last_run.put((slot.workflow_id, slot.key.clone()), (slot.run_at, slot.id));
        }
    }

    /// None if the slot's entry has gone.
    pub fn head_of(&self, slot: &Slot, time: Timestamp) -> Option<Stored<Entry>> {
        let first_in = |lane, time| Entry::due_at_address(slot.workflow_id, &slot.key, lane, time, 1).pop();
        let last_run = self.0.as_ref().and_then(|all| all.peek(&(slot.workflow_id, slot.key.clone())));
        if let Some(&last) =
            last_run.filter(|&&last| slot.lane == lane::STEP && last < (slot.run_at, slot.id))
        {
            return first_in(lane::REQUEST, time)
                .or_else(|| Entry::next_step(slot.workflow_id, &slot.key, last, slot.run_at));
        }
        match (Entry::first_at_address(slot.workflow_id, &slot.key), slot.lane) {
            (Some(first), _) if first.lane == lane::REQUEST && first.run_at <= time => Some(first),
            (_, lane::JOB) => Entry::by_id(slot.id).filter(|it| it.lane == lane::JOB && it.run_at <= time),
            (Some(first), lane::STEP) if first.lane == lane::STEP => {
                (first.run_at <= slot.run_at).then_some(first)
            }
            (Some(_), lane::STEP) => first_in(lane::STEP, slot.run_at),
            _ => None,
        }
    }
}
