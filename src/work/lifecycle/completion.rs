//! What follows when an instance is completed.

use workflow_core::definition::Unhandled;

use crate::clock::{fake_now, now};
use crate::pg::{Interval, Result, Sight, Timestamp, notify, seeing};
use crate::step::{Cause, EndsWith, Step, record_unheard};
use crate::store::{
    Entry, EntryKind, HistoryKind, Instance, Lane, Listing, MemberStatus, Purpose, Registration, SetAside,
    Watched,
};
use crate::work::loops::{children, joins};

/// Instances that end close together expire together, so that a worker wakes once and deletes them in batches.
/// The fake clock is left exact.
fn expiry(end: Timestamp) -> Timestamp {
    let grain = Interval((end - now()).0 / 10).min(Interval::seconds(1));
    if fake_now().is_some() { end } else { end.rounded_up(grain) }
}

pub fn completed(step: &mut Step) -> Result<()> {
    Registration::remove(step.instance);
    Listing::remove(step.instance, None);
    Listing::add(step.instance);
    // Events are enqueued without its lock, so they are no conflict.
    seeing(Sight::Latest, || clear_agenda(step));
    let Step { cx, workflow, instance, .. } = step;
    joins::end_all(cx, instance);
    let failure = instance.failure();
    report_end(instance, failure);
    if let Some(end) = workflow.end_of_retention(now())? {
        Entry::for_instance(Purpose::Expire, instance).due(expiry(end)).add();
    }
    if workflow.notify { notify("wf_completed", &instance.id.to_string()) } else { Ok(()) }
}

/// What stays is the creation of children and their results, the events that are about to find it
/// completed, and those for whoever has the key then.
fn clear_agenda(Step { cx, workflow, instance, .. }: &mut Step) {
    let (workflow_id, key, mut has_parked) = (instance.workflow_id, instance.key.clone(), false);
    Entry::BY_KEY.find(&[&workflow_id, &key]).for_each(|entry| {
        let goes_too = match (cx.hooks.rules)(&entry).ends_with {
            EndsWith::Completion => entry.instance_id == Some(instance.id),
            EndsWith::Nondelivery => takes_along(instance, &entry),
            EndsWith::Deletion | EndsWith::Purge => false,
        };
        // What it has sent itself ends with it, as its timers do.
        let is_own_reminder = entry.kind == EntryKind::Send && entry.sender_id == Some(instance.id);
        if !goes_too {
            has_parked |= entry.lane == Lane::Parked;
        } else if cx.withdraw(&entry) && entry.kind.is_event() && !is_own_reminder {
            record_unheard(
                workflow,
                instance,
                HistoryKind::Undelivered,
                &Cause::entry(HistoryKind::Event, &entry),
            );
            SetAside::file_if_owed(instance, &entry);
        }
    });
    (instance.held, instance.blocker) = (0, None);
    if has_parked {
        Entry::unpark(workflow_id, &key);
    }
}

fn takes_along(instance: &Instance, event: &Entry) -> bool {
    // Its sender may not have seen the instance yet, or have been release 0.1, which bound no event.
    let was_made_since =
        event.armed_at.map_or(event.queued_at >= instance.created_at, |it| it > instance.created_at);
    let is_own = event.instance_id.map_or(was_made_since, |id| id == instance.id);
    let is_for_later = event.due_at > now().max(event.queued_at) && event.unhandled != Some(Unhandled::Error);
    [Lane::Held, Lane::Failed].contains(&event.lane)
        || event.sender_id == Some(instance.id) && event.instance_id == Some(instance.id)
        || is_own && is_for_later
}

/// Tells its parent and the groups that wait for it.
pub(super) fn report_end(instance: &mut Instance, failure: Option<String>) {
    children::report_end(instance, failure.as_deref());
    if std::mem::take(&mut instance.watched) {
        Watched::Instance(instance.id).release(MemberStatus::of(instance.completion), failure.as_deref());
    }
}
