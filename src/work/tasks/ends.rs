//! The ends of a task's attempts: completion, failure, an expired lease and a timeout.

use workflow_core::definition::{FailureKind, form_faults};
use workflow_core::statechart::error_event;

use super::leases::{check_token, lock};
use super::opening::{announce, arm_timeout, offer_again, withdraw_entries};
use super::people::{Caller, is_excluded, lack_of_people};
use super::{closing, detached};
use crate::catalog::{Object, Workflow};
use crate::clock::now;
use crate::pg::{Jsonb, Locked, Result, Role, Span, Wait, error, notify, object};
use crate::step::{Cause, Context, Input, Live, is_stepping};
use crate::store::{
    Attempt, Entry, EntryKind, Failure, HistoryKind, Instance, Lane, Privilege, Purpose, Request, Status,
    Task, TaskId, TaskStatus,
};
use crate::work::events::Delivery;
use crate::work::results;
use crate::work::retries::Policies;

/// The instance comes first.
fn lock_both(seen: &Task) -> Result<(Locked<Instance>, Locked<Task>)> {
    let row = Instance::wait_for_id(seen.instance_id);
    let task = lock(seen.id)?;
    Ok((row.expect("a task goes with its instance"), task))
}

/// A valid token acts as its claim did.
fn check_holder(task: &Task, token: Option<&str>) -> Result<()> {
    check_token(task, token)?;
    if token.is_none() && task.is_open() {
        Caller::current(None).require(task)?;
    }
    if task.status == TaskStatus::Failed {
        return Err(error!(WRONG_STATUS, "task {} has failed, and has no retries left", task.id)
            .with_hint("Resolve its problem with wf_resolve_problem."));
    }
    Ok(())
}

/// Adds a row to history. From inside the instance's own step, an entry with that purpose does so afterwards.
fn record(
    cx: &Context,
    row: Locked<Instance>,
    (kind, purpose): (HistoryKind, Purpose),
    cause: &Cause,
) -> Result<()> {
    match is_stepping(row.id) {
        true => cx.add_nested(&row, cause.onto(Entry::for_instance(purpose, &row))),
        false => Live::open(cx, row)?.record_unheard(kind, cause),
    }
    Ok(())
}

/// A task's state has been left, so what became of the work is only recorded.
fn too_late(cx: &Context, row: Locked<Instance>, outcome: &Cause) -> Result<Delivery> {
    record(cx, row, (HistoryKind::Ignored, Purpose::Result), outcome).map(|()| Delivery::Ignored)
}

/// A claim that has been made stands.
pub fn assign(cx: &Context, seen: &Task, assignee: Option<String>) -> Result<()> {
    let (row, mut task) = lock_both(seen)?;
    if !task.is_open() {
        return Err(error!(WRONG_STATUS, "task {} is closed", task.id));
    }
    if let Some(name) = assignee.as_ref().filter(|name| is_excluded(&task, name)) {
        return Err(error!(NO_RIGHT, "task {} excludes \"{name}\"", task.id));
    }
    let scope = Object::by_id(task.scope_id)?;
    if !(Caller::current(None).may_assign(&task, assignee.as_deref())
        && scope.allows(Role::current(), Privilege::Work))
    {
        let hint = "Without it, a candidate can take a free task, and its assignee can free it or pass it to another candidate.";
        scope.require(Role::current(), Privilege::Operate).map_err(|error| error.with_hint(hint))?;
    }
    let payload =
        object! {"task_id" => task.id, "state" => task.shown_state(), "assignee" => assignee.as_ref()}
            .build();
    task.assignee = assignee.unwrap_or_default();
    if let Some(lack) = lack_of_people(&task).filter(|_| task.status != TaskStatus::Failed) {
        return Err(error!(WRONG_STATUS, "task {} cannot be freed, since {lack}", task.id)
            .with_hint("Give it to someone."));
    }
    task.save_as(task.status);
    announce(&task)?;
    record(
        cx,
        row,
        (HistoryKind::Assign, Purpose::Assign),
        &Cause { payload, ..Cause::call(HistoryKind::Assign) },
    )
}

/// For one that was made from inside the instance's own step.
pub fn record_assignment(mut live: Live, entry: &Entry) -> Result<()> {
    live.record_unheard(HistoryKind::Assign, &Cause::entry(HistoryKind::Assign, entry));
    Ok(())
}

fn is_awaited(task: &Task, token: Option<&str>) -> bool {
    task.is_awaited && token.is_some() && task.token.as_deref() == token
}

fn check_form(task: &Task, result: &Jsonb) -> Result<()> {
    let faults = (task.claimed_form.as_ref().or(task.form.as_ref()))
        .filter(|form| !form.is_null())
        .map(|form| form_faults(&form.to_string(), &result.to_string()))
        .unwrap_or_default();
    if faults.is_empty() {
        return Ok(());
    }
    Err(error!(INVALID, "result does not fit the form of task {}: {}", task.id, faults.join("; "))
        .with_hint("wf_tasks and wf_inbox show the form."))
}

pub fn complete(cx: &Context, seen: &Task, result: Jsonb, token: Option<&str>) -> Result<Delivery> {
    let (row, mut task) = lock_both(seen)?;
    let mut done = Cause::call(HistoryKind::Event).done(&task.shown_state().unwrap_or_default(), result);
    // A claim's worker can be the person, whom a later task may have to exclude.
    if task.candidates.is_some() || task.excluded.is_some() {
        done.actor = done.actor.or_else(|| task.worker.clone());
    }
    match task.status {
        TaskStatus::Completed => return Ok(Delivery::Duplicate),
        TaskStatus::Cancelled => {
            if is_awaited(&task, token) {
                closing::stop_awaiting(cx, &row, &mut task, Some(&done));
            }
            return too_late(cx, row, &done);
        }
        _ => check_holder(&task, token)?,
    }
    check_form(&task, &done.payload)?;
    if task.is_detached() {
        return detached::close(cx, &row, &mut task, Some(&done)).map(|()| Delivery::Handled);
    }
    // The flow resolves the problem as the workflow's owner.
    if task.workflow_id != task.scope_id
        && done.payload.get_text("action").is_some_and(|action| action != "retry")
    {
        Object::by_id(task.scope_id)?.require(Role::current(), Privilege::Operate)?;
    }
    let workflow = Workflow::of(&row)?;
    let has_timers = withdraw_entries(cx, &task, |_| true);
    closing::close(cx, (&workflow, &row), &mut task, Some(&done));
    if task.undo_no.is_some() {
        return Ok(Delivery::Handled);
    }
    let for_later = || done.onto(task.entry(Purpose::Result));
    let (halt, is_paused) = (row.halt(), row.status == Status::Paused);
    let is_suspended = workflow.object.suspended_until(row.row_name.as_deref(), now())?.is_some();
    let must_wait = is_paused || is_suspended || halt.is_some();
    if is_stepping(row.id) {
        cx.add_nested(&row, for_later());
        return Ok(if must_wait { Delivery::Held } else { Delivery::Queued });
    }
    let mut live = Live::new(cx, row, workflow)?;
    let state = live.workflow.state(&task.state)?;
    // With a token, work has been done that must not be done again.
    let is_refused = (token.is_none() || !must_wait) && live.refuses_result(state, &done)?;
    if is_refused && token.is_none() {
        return Err(results::refusal(&live, state));
    }
    if is_paused {
        Entry { lane: Lane::Parked, ..for_later() }.add();
    } else if must_wait || is_refused {
        cx.add_soon(for_later());
    } else if token.is_some() && results::is_from_connector(&live.workflow, state) {
        cx.add_soon(for_later());
        return Ok(Delivery::Queued);
    } else {
        let input = if has_timers { Input::Event } else { Input::LastOf(state) };
        return live.step_or_ignore(&done, input).map(|()| Delivery::Handled);
    }
    Ok(if halt == Some(Request::Stop) { Delivery::Ignored } else { Delivery::Held })
}

pub struct FailedAttempt {
    pub failure: Failure,
    pub is_retryable: bool,
    pub retry_after: Option<Span>,
}

/// Returns None unless the task had been closed.
pub fn fail(
    cx: &Context,
    seen: &Task,
    attempt: &FailedAttempt,
    token: Option<&str>,
) -> Result<Option<Delivery>> {
    let (row, mut task) = lock_both(seen)?;
    let leaves_doubt =
        [FailureKind::Timeout, FailureKind::ResourceUnavailable].contains(&attempt.failure.kind);
    task.is_outcome_unknown |= leaves_doubt;
    if task.status == TaskStatus::Cancelled {
        if is_awaited(&task, token) {
            closing::stop_awaiting(cx, &row, &mut task, None);
        }
        let failure = Workflow::of(&row)?.masked(&attempt.failure, row.params.as_ref())?;
        let failed =
            Cause::call(HistoryKind::Event).with_event(&error_event(failure.kind.into()), failure.payload());
        return too_late(cx, row, &failed).map(Some);
    }
    check_holder(&task, token)?;
    if task.status == TaskStatus::Completed {
        return Err(error!(WRONG_STATUS, "task {} has been completed", task.id));
    }
    end_attempt(&Live::open(cx, row)?, task, attempt, false).map(|()| None)
}

fn end_attempt(
    live: &Live,
    mut task: Locked<Task>,
    attempt: &FailedAttempt,
    is_still_at_work: bool,
) -> Result<()> {
    let failure = live.workflow.masked(&attempt.failure, live.params.as_ref())?;
    let entry = Entry { attempts: task.attempt, ..task.entry(Purpose::Failure(failure.clone())) };
    Attempt::log(&entry, Some(live), task.shown_state(), &failure);
    withdraw_entries(&live.cx, &task, |kind| kind != EntryKind::Due);
    let delay =
        Policies::new(&live.workflow, Some(live)).for_task(&task).delay(failure.kind, task.attempt)?;
    match delay.filter(|_| attempt.is_retryable) {
        Some(delay) => {
            task.attempt += 1;
            let asked = attempt.retry_after.map(|span| live.workflow.after(now(), span)).transpose()?;
            offer_again(live, &mut task, asked.map_or(delay, |time| time - now()))
        }
        None => {
            if is_still_at_work && task.needs_its_claim_ended() {
                // It keeps its claim, which `on_error` may have to await.
                task.status = TaskStatus::Failed;
                task.save();
            } else {
                task.save_as(TaskStatus::Failed);
            }
            live.cx.add_soon(entry);
            Ok(())
        }
    }
}

/// Runs `work` unless the task has been deleted.
fn with_task(id: TaskId, work: impl FnOnce(Locked<Task>) -> Result<()>) -> Result<()> {
    Task::BY_ID.find(&[&id]).lock_first(Wait::No)?.map_or(Ok(()), work)
}

fn retryable(kind: FailureKind, message: String) -> FailedAttempt {
    FailedAttempt { failure: Failure::new(kind, message), is_retryable: true, retry_after: None }
}

pub fn end_lease(live: &Live, entry: &Entry, id: TaskId) -> Result<()> {
    with_task(id, |mut task| match task.lease_until {
        Some(until) if until > now() => {
            entry.again(until).add();
            Ok(())
        }
        lease if task.is_awaited => {
            task.is_outcome_unknown |= lease.is_some();
            closing::stop_awaiting(&live.cx, live, &mut task, None);
            Ok(())
        }
        Some(_) => {
            task.is_outcome_unknown = true;
            let message =
                format!("the lease of worker \"{}\" expired", task.worker.as_deref().unwrap_or_default());
            end_attempt(live, task, &retryable(FailureKind::ResourceUnavailable, message), false)
        }
        None => Ok(()),
    })
}

pub fn time_out(live: &Live, entry: &Entry, id: TaskId) -> Result<()> {
    with_task(id, |mut task| match task.status {
        // It has been parked, and meanwhile nobody could claim the task.
        TaskStatus::Ready if entry.queued_at > entry.due_at => arm_timeout(&live.workflow, &task),
        TaskStatus::Ready | TaskStatus::Claimed => {
            task.is_outcome_unknown |= task.status == TaskStatus::Claimed;
            let message = "the task was not completed within its timeout".to_owned();
            end_attempt(live, task, &retryable(FailureKind::Timeout, message), true)
        }
        TaskStatus::Failed | TaskStatus::Completed | TaskStatus::Cancelled => Ok(()),
    })
}

/// A retry's delay is over.
pub fn notify_ready(id: TaskId) -> Result<()> {
    with_task(
        id,
        |task| if task.status == TaskStatus::Ready { notify("wf_tasks", &task.queue) } else { Ok(()) },
    )
}
