//! The ends of a task's attempts: completion, failure, an expired lease and a timeout.

use workflow_core::definition::FailureKind;
use workflow_core::statechart::error_event;

use super::events::Delivery;
use super::failure::{self, Failure};
use super::results;
use crate::catalog::{Object, Workflow};
use crate::clock::now;
use crate::pg::{Busy, Code, Error, Interval, Jsonb, Result, Role, Span, Stored, Wait, notify, object};
use crate::step::{Cause, Input, Live, Policies, arm_timeout, is_stepping};
use crate::store::prompts::{self, Prompt};
use crate::store::{Entry, EntryKind, Halt, Instance, Lane, Privilege, Status, Task, TaskStatus};
use crate::work::assignees::{is_caller, require_assignee};
use crate::work::tasks::{check_token, lock};

/// The instance comes first.
fn lock_both(seen: &Task) -> Result<(Stored<Instance>, Stored<Task>)> {
    let row = Instance::wait_for_id(seen.instance_id);
    let task = lock(seen.id)?;
    Ok((row.expect("a task goes with its instance"), task))
}

/// A valid token acts as its claim did.
fn check_holder(task: &Task, token: Option<&str>) -> Result<()> {
    check_token(task, token)?;
    if token.is_none() && task.is_open() {
        require_assignee(task)?;
    }
    if task.status == TaskStatus::Failed {
        return Err(Error::new(
            Code::WRONG_STATUS,
            format!("task {} has failed, and has no retries left", task.id),
        )
        .with_hint("Resolve its problem with wf_resolve_problem.".to_owned()));
    }
    Ok(())
}

/// Adds a row to history. From inside the instance's own step, an entry of that kind does so afterwards.
fn record(
    row: Stored<Instance>,
    (history_kind, entry_kind): (&'static str, EntryKind),
    cause: &Cause,
) -> Result<()> {
    if is_stepping(row.id) {
        let entry_id = cause.onto(Entry::for_instance(entry_kind, &row)).add().id;
        prompts::add(Prompt::Nested { instance_id: row.id, entry_id });
        return Ok(());
    }
    let mut live = Live::open(row)?;
    live.record_unheard(history_kind, cause);
    live.row.save();
    Ok(())
}

/// A task's state has been left, so what became of the work is only recorded.
fn too_late(row: Stored<Instance>, outcome: &Cause) -> Result<Delivery> {
    record(row, ("ignored", EntryKind::Result), outcome).map(|()| Delivery::Ignored)
}

/// A claim that has been made stands.
pub fn assign(seen: &Task, assignee: Option<String>) -> Result<()> {
    let (row, mut task) = lock_both(seen)?;
    if !task.is_open() {
        return Err(Error::new(Code::WRONG_STATUS, format!("task {} is closed", task.id)));
    }
    let is_own_affair = match &*task.assignee {
        Task::ANYONE => task.status != TaskStatus::Claimed && assignee.as_deref().is_none_or(is_caller),
        present => is_caller(present),
    };
    let scope = Object::by_id(task.scope_id)?;
    if !(is_own_affair && scope.allows(Role::current(), Privilege::Work)) {
        scope.require(Role::current(), Privilege::Operate)?;
    }
    let payload =
        object! {"task_id" => task.id, "state" => &task.state, "assignee" => assignee.as_ref()}.build();
    task.assignee = assignee.unwrap_or_default();
    task.save();
    task.announce()?;
    record(row, ("assign", EntryKind::Assign), &Cause { payload, ..Cause::call("assign") })
}

pub fn complete(seen: &Task, result: Jsonb, token: Option<&str>) -> Result<Delivery> {
    let (row, mut task) = lock_both(seen)?;
    let done = Cause::call("event").done(&task.state, result);
    match task.status {
        TaskStatus::Completed => return Ok(Delivery::Duplicate),
        TaskStatus::Cancelled => return too_late(row, &done),
        _ => check_holder(&task, token)?,
    }
    // The flow resolves the problem as the workflow's owner.
    if task.workflow_id != task.scope_id
        && done.payload.get_text("action").is_some_and(|action| action != "retry")
    {
        Object::by_id(task.scope_id)?.require(Role::current(), Privilege::Operate)?;
    }
    task.save_as(TaskStatus::Completed);
    let has_timers = task.delete_entries(|_| true);
    let for_later = || done.onto(task.entry(EntryKind::Result));
    let (halt, is_paused) = (row.halt(), row.status == Status::Paused);
    let is_suspended =
        Object::by_id(row.workflow_id)?.suspended_until(row.row_name.as_deref(), now())?.is_some();
    let must_wait = is_paused || is_suspended || halt.is_some();
    if is_stepping(row.id) {
        prompts::add(Prompt::Nested { instance_id: row.id, entry_id: for_later().add().id });
        return Ok(if must_wait { Delivery::Held } else { Delivery::Queued });
    }
    let mut live = Live::open(row)?;
    let state = live.workflow.state(&task.state)?;
    // With a token, work has been done that must not be done again.
    let is_refused = (token.is_none() || !must_wait) && live.refuses_result(state, &done)?;
    if is_refused && token.is_none() {
        return Err(results::refusal(&live, state));
    }
    if is_paused {
        Entry { lane: Lane::Parked, ..for_later() }.add();
    } else if must_wait || is_refused {
        prompts::soon(&for_later().add());
    } else {
        let input = if has_timers { Input::Event } else { Input::LastOf(state) };
        return live.step_or_ignore(&done, input).map(|()| Delivery::Handled);
    }
    Ok(if halt == Some(Halt::Stop) { Delivery::Ignored } else { Delivery::Held })
}

pub struct FailedAttempt {
    pub failure: Failure,
    pub is_retryable: bool,
    pub retry_after: Option<Span>,
}

/// Returns None unless the task had been closed.
pub fn fail(seen: &Task, attempt: &FailedAttempt, token: Option<&str>) -> Result<Option<Delivery>> {
    let (row, task) = lock_both(seen)?;
    if task.status == TaskStatus::Cancelled {
        let failure = attempt.failure.masked(&Workflow::of(&row)?, Some(&row))?;
        let failed = Cause::call("event").with_event(&error_event(failure.kind.into()), failure.payload());
        return too_late(row, &failed).map(Some);
    }
    check_holder(&task, token)?;
    if task.status == TaskStatus::Completed {
        return Err(Error::new(Code::WRONG_STATUS, format!("task {} has been completed", task.id)));
    }
    end_attempt(&Live::open(row)?, task, attempt).map(|()| None)
}

fn end_attempt(live: &Live, mut task: Stored<Task>, attempt: &FailedAttempt) -> Result<()> {
    let failure = attempt.failure.masked(&live.workflow, Some(live))?;
    let entry = Entry { attempts: task.attempt, ..task.entry(EntryKind::Failure) };
    failure::log_attempt(&entry, Some(live), entry.state.clone(), &failure);
    task.delete_entries(|_| true);
    let delay = Policies::new(&live.workflow, Some(live))
        .for_work(live.workflow.stored_state(&task.state), task.terms.as_ref())
        .delay(failure.kind, task.attempt)?;
    match delay.filter(|_| attempt.is_retryable) {
        Some(delay) => {
            task.attempt += 1;
            let asked = attempt.retry_after.map(|span| live.workflow.after(now(), span)).transpose()?;
            offer_again(live, &mut task, asked.map_or(delay, |time| time - now()))
        }
        None => {
            task.save_as(TaskStatus::Failed);
            prompts::soon(&entry.carrying(failure.payload()).add());
            Ok(())
        }
    }
}

pub(super) fn offer_again(live: &Live, task: &mut Stored<Task>, delay: Interval) -> Result<()> {
    task.ready_at = now() + delay;
    task.save_as(TaskStatus::Ready);
    arm_timeout(&live.workflow, task)?;
    task.announce()
}

/// Runs one of a task's entries.
pub(super) fn run(live: &mut Live, entry: &Entry) -> Result<()> {
    let locked = Task::BY_ID.find(&[&entry.subject.unwrap_or_default()]).lock_first(Wait::No);
    let Some(task) = locked.ok().ok_or(Busy)? else { return Ok(()) };
    let (kind, message) = match (entry.kind, task.status, task.lease_until) {
        (EntryKind::Notify, TaskStatus::Ready, _) => return notify("wf_tasks", &task.queue),
        (EntryKind::Lease, _, Some(until)) if until > now() => {
            entry.again(until).add();
            return Ok(());
        }
        (EntryKind::Lease, _, Some(_)) => {
            let worker = task.worker.as_deref().unwrap_or_default();
            (FailureKind::ResourceUnavailable, format!("the lease of worker \"{worker}\" expired"))
        }
        // It has been parked, and meanwhile nobody could claim the task.
        (EntryKind::Timeout, TaskStatus::Ready, _) if entry.queued_at > entry.due_at => {
            return arm_timeout(&live.workflow, &task);
        }
        (EntryKind::Timeout, TaskStatus::Ready | TaskStatus::Claimed, _) => {
            (FailureKind::Timeout, "the task was not completed within its timeout".to_owned())
        }
        _ => return Ok(()),
    };
    end_attempt(
        live,
        task,
        &FailedAttempt { failure: Failure::new(kind, message), is_retryable: true, retry_after: None },
    )
}
