//! Which of an address's entries runs first: its requests, and then its steps in their order.

use std::num::NonZeroUsize;

use lru::LruCache;

use crate::pg::{FRONT, Index, Position, Stored, Timestamp};
use crate::store::{EntryOutline, Lane, ObjectId};

const MOST_REMEMBERED: NonZeroUsize = NonZeroUsize::new(1000).expect("not zero");

/// The last step that has run at each address. A plain search there would pass all that have run before it.
pub struct Order {
    last_run: LruCache<(ObjectId, String), Position>,
    is_one_transaction: bool,
}

impl Order {
    pub fn new(is_one_transaction: bool) -> Self {
        Self { last_run: LruCache::new(MOST_REMEMBERED), is_one_transaction }
    }

    pub fn note_run(&mut self, listed: &EntryOutline) {
        if listed.lane == Lane::Step {
            self.last_run.put((listed.workflow_id, listed.key.clone()), listed.position());
        }
    }

    /// None if the listed entry has gone.
    pub fn head_of(&self, listed: &EntryOutline, time: Timestamp) -> Option<Stored<EntryOutline>> {
        const BY_KEY: Index<EntryOutline> = Index::named(c"agenda_by_key");
        let (workflow_id, key) = (&listed.workflow_id, &listed.key);
        let first_in = |lane: Lane, time| BY_KEY.find(&[workflow_id, key, &lane]).up_to(&time).first();
        let last_run = self.last_run.peek(&(listed.workflow_id, listed.key.clone()));
        if let Some(&last) = last_run.filter(|&&last| listed.lane == Lane::Step && last < listed.position()) {
            // One transaction keeps its instances locked, so nobody else can put an entry back in front.
            let after = if self.is_one_transaction { last } else { FRONT };
            return first_in(Lane::Request, time).or_else(|| {
                BY_KEY.queue(&[workflow_id, key, &Lane::Step]).page(after, listed.run_at, 1).pop()
            });
        }
        match (BY_KEY.find(&[workflow_id, key]).up_to(&Lane::Step).first(), listed.lane) {
            (Some(first), _) if first.lane == Lane::Request && first.run_at <= time => Some(first),
            (_, Lane::Job) => {
                BY_KEY.find(&[workflow_id, key, &listed.lane, &listed.run_at, &listed.id]).first()
            }
            (Some(first), Lane::Step) if first.lane == Lane::Step => {
                (first.run_at <= listed.run_at).then_some(first)
            }
            (Some(_), Lane::Step) => first_in(Lane::Step, listed.run_at),
            _ => None,
        }
    }
}
