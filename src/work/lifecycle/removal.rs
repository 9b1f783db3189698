//! Deleting an instance with all that it owns.

use super::completion::report_end;
use crate::clock::{clock, now};
use crate::pg::{Interval, Locked, Param, Result, Wait};
use crate::step::{Context, EndsWith, FollowUps, Live, is_stepping};
use crate::store::{
    Attempt, Entry, EntryKind, EntryOutline, History, Idempotency, Instance, InstanceId, Lane, Listing, Loop,
    Note, Problem, Purpose, Registration, SetAside, Status, Task,
};
use crate::work::kind::Removal;
use crate::work::owned;

const MOST_EXPIRED_AT_ONCE: usize = 100;
const BETWEEN_TRIES_TO_EXPIRE: Interval = Interval::seconds(60);

pub fn remove(mut live: Live, removal: Removal) {
    if live.status != Status::Completed {
        let cause = if removal == Removal::Drop { "its workflow was dropped" } else { "deleted" };
        report_end(&mut live, Some(cause.to_owned()));
    }
    if removal == Removal::Drop {
        return owned::delete_all(&live, removal);
    }
    Registration::remove(&mut live);
    Listing::remove(&live, live.completion);
    owned::delete_all(&live, removal);
    let (cx, row) = (live.cx.clone(), live.into_row());
    SetAside::BY_INSTANCE.find(&[&row.id]).for_each(|it| {
        _ = (removal == Removal::Delete || it.is_reprocessed || it.event.is_some()) && it.delete()
    });
    Note::delete_of(row.id);
    row.id.bell().ring_at_commit();
    let aliases = row.aliases();
    aliases
        .iter()
        .filter_map(|alias| alias.lock(Wait::Yes))
        .chain([row])
        .for_each(|row| give_up_key(&cx, row, removal));
}

/// Deletes the row of an instance or of an alias, with all that is at its address. The key goes back to whoever had it
/// before.
fn give_up_key(cx: &Context, row: Locked<Instance>, removal: Removal) {
    let address: [&dyn Param; 2] = [&row.workflow_id, &row.key];
    let is_own = |owner: Option<InstanceId>| {
        owner.map_or(row.retired == 0 && removal == Removal::Delete, |owner| {
            [row.id, row.holder_id()].contains(&owner)
        })
    };
    Entry::BY_KEY.find(&address).for_each(|entry| {
        let outlasts = (cx.hooks.rules)(&entry).ends_with == EndsWith::Purge;
        if !outlasts && is_own(entry.instance_id) {
            cx.withdraw(&entry);
        } else if outlasts && entry.lane == Lane::Failed && cx.withdraw(&entry) {
            // Its problem is about to go, so it is tried again.
            entry.again(now()).add();
        }
    });
    Problem::BY_KEY.find(&address).for_each(|problem| {
        if is_own(problem.instance_id) && problem.delete() {
            delete_flow(cx, &problem);
        }
    });
    Attempt::BY_KEY.find(&address).for_each(|it| _ = is_own(it.instance_id) && it.delete());
    History::delete_up_to(row.id, i64::MAX);
    Idempotency::forget(&row);
    row.delete();
    if row.retired == 0
        && let Some(mut previous) = Instance::BY_KEY.find(&address).backward().lock()
    {
        previous.retired = 0;
        previous.save();
    }
}

/// For a key that has had undelivered events, unless an instance or a later one has come since.
pub fn forget(live: Live, entry: &Entry) -> Result<()> {
    if live.status != Status::Awaited || live.alias_of.is_some() || live.updated_at > entry.queued_at {
        return Ok(());
    }
    if Entry::last_in_lane(live.workflow_id, &live.key, Lane::Held).is_none() {
        remove(live, Removal::Expire);
    } else if let Some(end) = live.workflow.end_of_retention(clock())? {
        entry.again(end.max(clock() + BETWEEN_TRIES_TO_EXPIRE)).add();
    }
    Ok(())
}

/// Those that no instance owns, as when a start has failed.
pub fn forget_attempts(entry: &Entry) -> Result<()> {
    Attempt::BY_KEY
        .find(&[&entry.workflow_id, &entry.key])
        .for_each(|it| _ = it.instance_id.is_none() && it.at <= entry.queued_at && it.delete());
    Ok(())
}

/// Its instances have the problem's payload and message, so they go with it.
pub fn delete_flow(follow_ups: &FollowUps, problem: &Problem) {
    let Some(flow_id) = problem.flow_id else { return };
    for flow in
        Instance::BY_KEY.find(&[&flow_id, &problem.id.to_string()]).all().iter().filter(|it| it.in_flow)
    {
        follow_ups.add_soon(Entry::for_instance(Purpose::Delete, flow));
    }
}

fn has_children_to_create(parent: &Instance) -> bool {
    parent.has_loops
        && Loop::of(parent.id).iter().any(|checklist| checklist.waiting > 0 && checklist.may_create())
}

/// Also removes the workflow's other instances whose retention is over, so that each does not cost a commit.
pub fn expire(live: Live, entry: &Entry) -> Result<()> {
    if has_children_to_create(&live) {
        entry.again(now() + BETWEEN_TRIES_TO_EXPIRE).add();
        return Ok(());
    }
    // The last to be closed brings the entry back.
    if Task::has_open_detached(live.id) {
        return Ok(());
    }
    let cx = live.cx.clone();
    remove(live, Removal::Expire);
    let due = EntryOutline::BY_TIME.page(
        &[&entry.scope_id, &Lane::Request],
        entry.position(),
        now(),
        MOST_EXPIRED_AT_ONCE,
    );
    for id in due.iter().filter(|it| it.kind == EntryKind::Expire).filter_map(|it| it.instance_id) {
        if !is_stepping(id)
            && let Ok(Some(row)) = Instance::lock_by_id(id, Wait::No)
            && !has_children_to_create(&row)
            && !Task::has_open_detached(id)
        {
            remove(Live::open(&cx, row)?, Removal::Expire);
        }
    }
    Ok(())
}
