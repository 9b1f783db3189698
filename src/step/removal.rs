//! Deleting an instance with all that it owns.

use super::{Live, loops};
use crate::clock::now;
use crate::store::{
    Attempt, EndsWith, Entry, EntryKind, History, Idempotency, Instance, Item, Lane, Loop, Note, Problem,
    Registration, SetAside, Status, Task,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    /// Its children, the events that wait for it and the inputs that it set aside go too.
    Delete,
    /// Its retention is over. Those others have lives of their own, but not its undelivered events.
    Expire,
}

impl Live {
    pub fn has_children_to_create(&self) -> bool {
        self.has_loops && Loop::of(self.id).iter().any(|round| round.waiting > 0 && round.may_create())
    }

    /// Its workflow is being dropped, which will remove its rows. Its children go too.
    pub fn cut_ties(mut self) {
        if self.status != Status::Completed {
            self.report_end(Some("its workflow was dropped"));
        }
        Loop::of(self.id).iter().for_each(|round| loops::delete_children(round.id));
    }

    pub fn remove(mut self, removal: Removal) {
        let (id, is_newest) = (self.id, self.retired == 0);
        if self.status != Status::Completed {
            self.report_end(Some("deleted"));
        }
        Registration::remove(&mut self);
        Task::BY_STATE.find(&[&id]).delete_all();
        let address: [&dyn crate::pg::Param; 2] = [&self.workflow_id, &self.key];
        let is_own =
            |owner: Option<i64>| owner.map_or(is_newest && removal == Removal::Delete, |owner| owner == id);
        Entry::BY_KEY.find(&address).for_each(|entry| {
            let outlasts = entry.kind.rules().ends_with == EndsWith::Object;
            if !outlasts && is_own(entry.instance_id) {
                entry.withdraw();
            } else if outlasts && entry.lane == Lane::Failed && entry.withdraw() {
                // Its problem is about to go, so it is tried again.
                entry.again(now()).add();
            }
        });
        Problem::BY_KEY.find(&address).for_each(|problem| {
            if is_own(problem.instance_id) && problem.delete() {
                problem.delete_flow();
            }
        });
        Attempt::BY_KEY.find(&address).for_each(|it| _ = is_own(it.instance_id) && it.delete());
        SetAside::BY_INSTANCE.find(&[&id]).for_each(|it| {
            _ = (removal == Removal::Delete || it.is_reprocessed || it.event.is_some()) && it.delete()
        });
        for round in self.has_loops.then(|| Loop::of(id)).into_iter().flatten() {
            round.delete();
            match removal {
                Removal::Delete => loops::cascade(&self, &round, EntryKind::Delete),
                Removal::Expire => Item::BY_NUMBER.find(&[&round.id]).delete_all(),
            }
        }
        History::delete_up_to(id, i64::MAX);
        Note::delete_of(id);
        Idempotency::forget(&self);
        self.row.delete();
        if is_newest && let Some(mut previous) = Instance::BY_KEY.find(&address).backward().lock() {
            previous.retired = 0;
            previous.save();
        }
    }
}
