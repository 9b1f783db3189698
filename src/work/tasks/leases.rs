//! What a worker or an operator can do to a task without its instance's lock.

use super::opening::{announce, withdraw_entries};
use super::{closing, limits};
use crate::catalog::Object;
use crate::clock::clock;
use crate::pg::{Code, Error, Interval, Locked, Result, Stored, error};
use crate::step::FollowUps;
use crate::store::{EntryKind, Instance, Privilege, Purpose, Task, TaskId, TaskStatus};

fn missing(id: TaskId) -> Error {
    error!(NOT_FOUND, "task {id} does not exist")
}

/// A task that the current role may work on, unlocked.
pub fn find(id: TaskId) -> Result<Stored<Task>> {
    find_with_any(id, &[Privilege::Work])
}

pub fn find_with_any(id: TaskId, privileges: &[Privilege]) -> Result<Stored<Task>> {
    let task = Task::BY_ID.find(&[&id]).first().ok_or_else(|| missing(id))?;
    Object::by_id(task.scope_id)?.require_any(privileges).map(|()| task)
}

pub fn lock(id: TaskId) -> Result<Locked<Task>> {
    Task::BY_ID.find(&[&id]).lock().ok_or_else(|| missing(id))
}

/// A claimed task needs its token, and any other task none.
pub fn check_token(task: &Task, token: Option<&str>) -> Result<()> {
    if task.token.as_deref().filter(|_| task.status != TaskStatus::Failed) == token {
        return Ok(());
    }
    let (message, detail) = match token {
        Some(_) => {
            ("the token of task {} is stale", "Its lease has ended, or it has been handed back or closed.")
        }
        None => ("task {} is claimed", "Only the token from wf_claim_tasks can end it."),
    };
    Err(Error::new(Code::STALE_TOKEN, message.replace("{}", &task.id.to_string())).with_detail(detail))
}

pub fn release(id: TaskId, token: &str) -> Result<()> {
    find(id)?;
    let mut task = lock(id)?;
    if task.status == TaskStatus::Cancelled && task.token.as_deref() != Some(token) {
        return Ok(());
    }
    check_token(&task, Some(token))?;
    task.free_slots(true);
    if task.is_awaited {
        // The rest takes its instance's lock.
        task.end_claim();
        task.save();
        closing::late_lease(&task).add();
        return Ok(());
    }
    task.save_as(TaskStatus::Ready);
    withdraw_lease(&task);
    announce(&task)
}

/// Returns whether the worker should go on. One that cannot stop keeps its lease while its outcome is awaited.
pub fn heartbeat(id: TaskId, token: &str, lease: Interval) -> Result<bool> {
    find(id)?;
    let mut task = lock(id)?;
    if task.status == TaskStatus::Cancelled && task.token.as_deref() != Some(token) {
        return Ok(false);
    }
    check_token(&task, Some(token))?;
    let until = clock() + lease;
    limits::renew(&task, token, until)?;
    // The entry of a lease that has grown finds out when it is due.
    if task.lease_until.replace(until) > Some(until) {
        let entry = if task.is_awaited {
            closing::late_lease(&task)
        } else {
            withdraw_lease(&task);
            task.entry(Purpose::Lease(id))
        };
        entry.due(until).add();
    }
    task.save();
    let may_step =
        || Instance::addressee(|| Instance::by_id(task.instance_id)).is_some_and(|it| it.may_step());
    Ok(!task.is_awaited && (task.is_detached() || may_step()))
}

/// If it had a problem, the background tells its flow.
fn withdraw_lease(task: &Task) {
    withdraw_entries(&FollowUps::default(), task, |kind| kind == EntryKind::Lease);
}
