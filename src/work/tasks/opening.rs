//! Opening a task, and offering it to workers.

use std::collections::BTreeSet;

use workflow_core::definition::{self, Expression, FailureKind, Work};
use workflow_core::statechart::StateId;

use super::people::lack_of_people;
use crate::catalog::{Object, Workflow, check_key, check_name, check_size};
use crate::clock::now;
use crate::pg::{Interval, Jsonb, Locked, Result, Span, Table, Uuid, error, notify};
use crate::step::{Arming, Context, Evaluator, FollowUps, KEPT_TIMEOUT, Live, TermKey, Terms, computed};
use crate::store::{
    Entry, EntryKind, Failure, Instance, Lane, ObjectKind, Privilege, Purpose, Status, Task, TaskId,
    TaskStatus,
};
use crate::work::undos;

const MOST_NAMES: usize = 1000;

/// One that belongs to that state.
pub fn blank(instance: &Instance, state: &str) -> Task {
    Task {
        id: TaskId::next(),
        instance_id: instance.id,
        created_at: now(),
        ready_at: now(),
        workflow_id: instance.workflow_id,
        scope_id: instance.scope_id,
        attempt: 1,
        is_paused: instance.status == Status::Paused,
        key: instance.key.clone(),
        row_name: instance.row_name.clone(),
        state: state.to_owned(),
        idempotency_key: Some(Uuid::random()),
        ..Default::default()
    }
}

pub(super) fn queue_of(evaluator: Evaluator, keys: &definition::Task) -> Result<String> {
    let queue = match &keys.queue {
        definition::Queue::Named(name) => Some(name.clone()),
        definition::Queue::Computed(expression) => evaluator.text(Some(expression))?,
    };
    let queue = queue.ok_or_else(|| error!(NULL_ARGUMENT, "queue must not be null"))?;
    check_name("queue", &queue).map(|()| queue)
}

pub fn open(cx: &Context, evaluator: Evaluator, keys: &definition::Task, blank: Task) -> Result<()> {
    let (workflow, queue) = (evaluator.workflow, queue_of(evaluator, keys)?);
    let assignee = evaluator.text(keys.assignee.as_ref())?.filter(|name| name != Task::ANYONE);
    assignee.iter().try_for_each(|name| check_name("assignee", name))?;
    let input = evaluator.optional(keys.input.as_ref())?.unwrap_or_default();
    check_size("input", &input)?;
    let due = keys.due.map(|when| evaluator.arming(when)).transpose()?.flatten();
    let mut task = Task {
        queue,
        assignee: assignee.unwrap_or_default(),
        input,
        title: evaluator.text(keys.title.as_ref())?,
        candidates: names(evaluator, "candidates", keys.candidates.as_ref())?,
        excluded: names(evaluator, "exclude", keys.exclude.as_ref())?.filter(|names| !names.is_empty()),
        form: keys.form.map(|id| workflow.constant(id)).transpose()?,
        due_at: due.as_ref().map(|arming| arming.due),
        priority: priority(evaluator, keys)?,
        limits: limits(evaluator, keys)?,
        notifies: keys.notify,
        terms: match blank.has_all_terms() {
            true => evaluator.all_terms(keys.timeout, keys.retry)?,
            false => evaluator.terms(&computed(keys.timeout, keys.retry), None)?,
        },
        ..blank
    };
    if let Some(arming) = due.filter(Arming::has_calendar) {
        Entry { lane: Lane::Dormant, ..arming.onto(task.entry(Purpose::Due(task.id))) }.add();
    }
    task.status = status_for(cx, &task);
    // A retry looks for its candidates again.
    task.result = (task.status == TaskStatus::Failed).then(|| evaluator.cause.payload.clone());
    task.take_place();
    begin_attempt(workflow, &task.insert())
}

/// In order, so that tasks with the same names share a line.
pub fn names(
    evaluator: Evaluator,
    key: &str,
    expression: Option<&Expression>,
) -> Result<Option<Vec<String>>> {
    let Some(value) = evaluator.optional(expression)? else { return Ok(None) };
    let invalid = || error!(INVALID, "{key} must be a name or an array of names");
    let items = match serde_json::from_str(&value.to_string()).map_err(|_| invalid())? {
        serde_json::Value::Array(items) => items,
        other => vec![other],
    };
    let mut names = BTreeSet::new();
    for item in items {
        match item {
            serde_json::Value::String(name) if !name.is_empty() => _ = names.insert(name),
            serde_json::Value::Number(number) => _ = names.insert(number.to_string()),
            serde_json::Value::String(_) | serde_json::Value::Null => {}
            _ => return Err(invalid()),
        }
    }
    if names.len() > MOST_NAMES {
        return Err(error!(LIMIT, "{key} has more than {MOST_NAMES} names")
            .with_hint("Name a role that they are members of."));
    }
    names.iter().try_for_each(|name| check_name(key, name)).map(|()| Some(names.into_iter().collect()))
}

fn priority(evaluator: Evaluator, keys: &definition::Task) -> Result<i32> {
    let Some(text) = evaluator.text(keys.priority.as_ref())? else { return Ok(evaluator.workflow.priority) };
    let whole = text.trim().parse::<f64>().ok().filter(|&it| it == f64::from(it as i32));
    whole.map(|it| it as i32).ok_or_else(|| error!(INVALID, "priority must be an integer"))
}

pub(super) fn limits(evaluator: Evaluator, keys: &definition::Task) -> Result<Option<Vec<String>>> {
    let mut limits = BTreeSet::new();
    for (name, key) in &keys.limits {
        let limit = Object::named(ObjectKind::Limit, name)?;
        limit.require(evaluator.workflow.owner(), Privilege::Work)?;
        let key = evaluator.text(key.as_ref())?.unwrap_or_default();
        check_key("a limit's key", &key)?;
        limits.insert(format!("{}:{key}", limit.id));
    }
    Ok((!limits.is_empty()).then(|| limits.into_iter().collect()))
}

/// One that nobody could do has failed at once.
fn status_for(follow_ups: &FollowUps, task: &Task) -> TaskStatus {
    let Some(lack) = lack_of_people(task) else { return TaskStatus::Ready };
    follow_ups
        .add_soon(task.entry(Purpose::Failure(Failure::new(FailureKind::MissingReference, lack.to_owned()))));
    TaskStatus::Failed
}

fn begin_attempt(workflow: &Workflow, task: &Task) -> Result<()> {
    if task.status == TaskStatus::Ready {
        arm_timeout(workflow, task).and_then(|()| announce(task))
    } else {
        Ok(())
    }
}

pub(super) fn offer_again(live: &Live, task: &mut Locked<Task>, delay: Interval) -> Result<()> {
    task.ready_at = now() + delay;
    task.save_as(status_for(&live.cx, task));
    begin_attempt(&live.workflow, task)
}

/// After an operator's retry. Outside services are to take a corrected input as a new request.
pub(super) fn start_over(live: &Live, task: &mut Locked<Task>, input: Option<Jsonb>) -> Result<()> {
    if let Some(input) = input.filter(|input| *input != task.input) {
        if task.undo_version.is_some() {
            undos::settle_task(&live.cx, live, task, None);
            task.is_outcome_unknown = false;
        }
        (task.input, task.idempotency_key) = (input, Some(Uuid::random()));
    }
    task.attempt = 1;
    offer_again(live, task, Interval(0))
}

/// Tells listeners if it can be claimed, or arranges to when it can.
pub(super) fn announce(task: &Task) -> Result<()> {
    match task.notifies && task.is_offered() {
        true if task.ready_at > now() => _ = task.entry(Purpose::Notify(task.id)).due(task.ready_at).add(),
        true => notify("wf_tasks", &task.queue)?,
        false => {}
    }
    Ok(())
}

pub fn timeout_of(workflow: &Workflow, state: StateId, task: &Task) -> Result<Option<Span>> {
    let stated = workflow.extras(state).work.as_ref().and_then(Work::timeout);
    Terms(workflow, task.terms.as_ref()).span(TermKey::Timeout, stated)
}

/// Gives a task the whole of its `timeout`, from now or from when it will be ready.
pub fn arm_timeout(workflow: &Workflow, task: &Task) -> Result<()> {
    let timeout = match task.has_all_terms() {
        true => Terms(workflow, task.terms.as_ref()).span(TermKey::Timeout, Some(KEPT_TIMEOUT))?,
        false => timeout_of(workflow, workflow.state(&task.state)?, task)?,
    };
    if let Some(timeout) = timeout {
        let start = task.ready_at.max(now());
        task.entry(Purpose::Timeout(task.id)).due(workflow.after(start, timeout)?).armed(start).add();
    }
    Ok(())
}

/// Withdraws its lease, timeout and the like, whichever are `unwanted`. Returns whether its state has timers.
pub(super) fn withdraw_entries(
    follow_ups: &FollowUps,
    task: &Task,
    unwanted: impl Fn(EntryKind) -> bool,
) -> bool {
    let entries = Entry::of_state(task.instance_id, &task.state);
    let is_its = |kind| ![EntryKind::Timer, EntryKind::Compensate].contains(&kind);
    for entry in entries.iter().filter(|entry| is_its(entry.kind) && unwanted(entry.kind)) {
        follow_ups.withdraw(entry);
    }
    entries.iter().any(|entry| entry.kind == EntryKind::Timer)
}
