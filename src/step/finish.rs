//! What follows when an instance is completed.

use super::{Cause, Live, loops};
use crate::clock::{fake_now, now};
use crate::pg::{Interval, Result, Timestamp, notify, object};
use crate::store::{
    Completion, EndsWith, Entry, EntryKind, Instance, ItemStatus, Lane, Loop, LoopStatus, MemberStatus,
    Registration, SetAside, Status, Watched, Watcher,
};

/// Instances that end close together expire together, so that a worker wakes once and deletes them in batches.
/// The fake clock is left exact.
fn expiry(end: Timestamp) -> Timestamp {
    let grain = Interval((end - now()).0 / 10).min(Interval::seconds(1));
    if fake_now().is_some() { end } else { end.rounded_up(grain) }
}

impl Live {
    pub(super) fn finish(&mut self, completion: Completion) -> Result<()> {
        (self.status, self.completion, self.completed_at) =
            (Status::Completed, Some(completion), Some(now()));
        Registration::remove(self);
        self.clear_agenda();
        self.end_loops(completion == Completion::Stopped);
        self.report_end(self.failure().as_deref());
        if let Some(retention) = self.workflow.retention {
            let end = self.workflow.after(now(), self.workflow.span(retention)?)?;
            Entry::for_instance(EntryKind::Expire, self).due(expiry(end)).add();
        }
        self.row.save();
        if self.workflow.notify { notify("wf_completed", &self.id.to_string()) } else { Ok(()) }
    }

    /// What stays is the creation of children and their results, the events that are about to find it
    /// completed, and those for whoever has the key then.
    fn clear_agenda(&mut self) {
        let mut has_parked = false;
        let (workflow_id, key) = (self.workflow_id, self.key.clone());
        Entry::BY_KEY.find(&[&workflow_id, &key]).for_each(|entry| {
            if !self.takes_along(&entry) {
                has_parked |= entry.lane == Lane::Parked;
            } else if entry.withdraw() && entry.kind.is_event() && !self.is_own_reminder(&entry) {
                self.record_unheard("undelivered", &Cause::entry("event", &entry));
                SetAside::file_if_owed(self, &entry);
            }
        });
        (self.held, self.blocker) = (0, None);
        if has_parked {
            Entry::unpark(self.workflow_id, &self.key);
        }
    }

    fn takes_along(&self, entry: &Entry) -> bool {
        match entry.kind.rules().ends_with {
            EndsWith::Completion => entry.instance_id == Some(self.id),
            EndsWith::Nondelivery => self.takes_event_along(entry),
            EndsWith::Deletion | EndsWith::Object => false,
        }
    }

    fn takes_event_along(&self, entry: &Entry) -> bool {
        // Its sender may not have seen the instance yet, or have been release 0.1, which bound no event.
        let was_made_since =
            entry.armed_at.map_or(entry.queued_at >= self.created_at, |it| it > self.created_at);
        let is_own = entry.instance_id.map_or(was_made_since, |id| id == self.id);
        let is_for_later =
            entry.due_at > now().max(entry.queued_at) && entry.unhandled.as_deref() != Some("error");
        [Lane::Held, Lane::Failed].contains(&entry.lane)
            || entry.sender_id == Some(self.id) && entry.instance_id == Some(self.id)
            || is_own && is_for_later
    }

    /// What it has sent itself ends with it, as its timers do.
    fn is_own_reminder(&self, event: &Entry) -> bool {
        event.kind == EntryKind::Send && event.sender_id == Some(self.id)
    }

    fn end_loops(&mut self, stops_children: bool) {
        for mut round in self.has_loops.then(|| Loop::of(self.id)).into_iter().flatten() {
            if stops_children && round.status != LoopStatus::Stopped {
                loops::end_join(self, &mut round, workflow_core::definition::Unfinished::Stop);
            } else if matches!(round.status, LoopStatus::Open | LoopStatus::Failed) {
                loops::end_join(self, &mut round, workflow_core::definition::Unfinished::Leave);
            }
        }
    }

    /// Tells its parent and the groups that wait for it. A child never locks its parent.
    pub(super) fn report_end(&mut self, failure: Option<&str>) {
        if let (Some(loop_id), Some(parent)) =
            (self.loop_id, Instance::addressee(|| Instance::by_id(self.parent_id?)))
        {
            let report = object! {
                "item_no" => self.item_no,
                "child_id" => self.id,
                "status" => if failure.is_some() { ItemStatus::Failed } else { ItemStatus::Finished },
                "completion" => self.completion,
                "output" => self.output.as_ref(),
                "error" => failure,
            };
            Entry::for_instance(EntryKind::Report, &parent)
                .about(loop_id)
                .carrying(report.build())
                .add_unless_dropped();
        }
        if std::mem::take(&mut self.watched) {
            Watcher::release(Watched::Instance, self.id, MemberStatus::of(self.completion), failure);
        }
    }
}
