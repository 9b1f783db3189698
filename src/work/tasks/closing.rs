//! Closing a task, and the log of those that are closed. The caller has the instance's lock.

use std::collections::BTreeSet;

use super::opening::withdraw_entries;
use crate::catalog::Workflow;
use crate::clock::now;
use crate::pg::{Index, Locked, Result, Stored};
use crate::step::{Cause, Context};
use crate::store::{
    AWAITED, DETACHED, Entry, EntryKind, Instance, InstanceId, Purpose, Task, TaskId, TaskStatus,
};
use crate::work::undos;

const BY_LOG_NO: Index<Task> = Index::named(c"task_log");

/// `by` is the call that has completed it, with its result.
pub fn close(
    cx: &Context,
    (workflow, instance): (&Workflow, &Instance),
    task: &mut Locked<Task>,
    by: Option<&Cause>,
) {
    let status = if by.is_some() { TaskStatus::Completed } else { TaskStatus::Cancelled };
    task.result = None;
    if !task.is_awaited {
        undos::settle_task(cx, instance, task, by.map(|by| &by.payload));
    }
    if workflow.keep_history != Some(0) {
        (task.closed_at, task.outcome) =
            (Some(now()), Some(if task.status == TaskStatus::Failed { task.status } else { status }));
        by.inspect(|by| note_result(task, by));
    }
    if let Some(kept) = workflow.keep_history.filter(|&kept| kept > 0) {
        let last =
            BY_LOG_NO.find(&[&instance.id]).backward().first().and_then(|last| last.log_no).unwrap_or(0);
        task.log_no = Some(last + 1);
        BY_LOG_NO.find(&[&instance.id, &(last + 1 - i64::from(kept))]).all().iter().for_each(forget);
    }
    task.save_as(status);
}

fn note_result(task: &mut Task, by: &Cause) {
    (task.result, task.caller, task.actor) = (Some(by.payload.clone()), by.caller.clone(), by.actor.clone());
}

/// Its row stays, so that a late or repeated completion can be told what became of it.
fn forget(task: &Stored<Task>) {
    task.update(|it| {
        (it.closed_at, it.log_no, it.title, it.result, it.caller, it.actor) = Default::default()
    });
}

/// After a migration, to a version that may keep less.
pub fn bound_log(instance_id: InstanceId, kept: i32) {
    let mut logged = Task::BY_STATE.find(&[&instance_id]).all();
    logged.retain(|task| task.closed_at.is_some());
    logged.sort_by_key(|task| (task.closed_at, task.id));
    let (older, newer) = logged.split_at(logged.len().saturating_sub(kept as usize));
    older.iter().for_each(forget);
    newer.iter().zip(1..).for_each(|(task, number)| _ = task.update(|it| it.log_no = Some(number)));
}

/// A state's task is found as the newest with its name, and a migration may have given that name to closed ones.
pub fn uncover_open_tasks(instance_id: InstanceId) {
    for open in Task::BY_STATE.find(&[&instance_id]).all().iter().filter(|task| task.is_open()) {
        for newer in Task::BY_STATE.find(&[&instance_id, &open.state]).above(&open.id).all() {
            newer.update(|it| {
                (it.opened_in, it.state) = (Some(it.state.clone()), format!("{DETACHED}{}", it.id))
            });
        }
    }
}

/// Cancels the state's task, if it has one. Returns whether its claim is awaited, since it may yet have its effect.
pub fn cancel_in(cx: &Context, instance: &Instance, state: &str) -> Result<bool> {
    let Some(mut task) = Task::open_in(instance.id, state) else { return Ok(false) };
    if let Some(until) = task.lease_until.filter(|_| task.needs_its_claim_ended()) {
        task.is_awaited = true;
        late_lease(&task).due(until).add();
    }
    withdraw_entries(cx, &task, |kind| kind == EntryKind::Due);
    close(cx, (&Workflow::of(instance)?, instance), &mut task, None);
    Ok(task.is_awaited)
}

pub(super) fn late_lease(task: &Task) -> Entry {
    task.entry(Purpose::LateLease(task.id)).owned_by(AWAITED)
}

fn task_of(entry: &Entry) -> Option<TaskId> {
    if let Purpose::LateLease(id) = entry.purpose() { Some(id) } else { None }
}

pub fn awaited(instance_id: InstanceId) -> impl Iterator<Item = Stored<Task>> {
    let ids: BTreeSet<_> =
        Entry::of_state(instance_id, AWAITED).iter().filter_map(|entry| task_of(entry)).collect();
    ids.into_iter().filter_map(|id| Task::BY_ID.find(&[&id]).first())
}

/// The claim of one that is awaited has ended, with the result in `by` if it has succeeded.
pub(super) fn stop_awaiting(cx: &Context, instance: &Instance, task: &mut Locked<Task>, by: Option<&Cause>) {
    undos::settle_task(cx, instance, task, by.map(|by| &by.payload));
    by.filter(|_| task.closed_at.is_some()).inspect(|by| note_result(task, by));
    task.is_awaited = false;
    task.save_as(TaskStatus::Cancelled);
    Entry::of_state(instance.id, AWAITED)
        .iter()
        .filter(|it| task_of(it) == Some(task.id))
        .for_each(|it| _ = cx.withdraw(it));
    undos::wake_compensations(cx, instance);
}
