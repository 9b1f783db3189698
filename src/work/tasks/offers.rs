//! Opening a task, offering it to workers, and what its state does to it.

use workflow_core::definition::{self, Queue, Work};
use workflow_core::statechart::{Configuration, StateId};

use crate::catalog::{Workflow, check_name, check_size};
use crate::clock::now;
use crate::pg::{Interval, Jsonb, Locked, Result, Span, Table, Wait, error, notify};
use crate::step::{Cause, Context, FollowUps, Live, Step, TermKey, Terms, computed};
use crate::store::{Entry, EntryKind, Instance, Purpose, Status, Task, TaskId, TaskStatus};
use crate::work::kind::{Removal, WorkKind};

impl WorkKind for definition::Task {
    fn name(&self) -> &'static str {
        "task"
    }

    fn begin(&self, step: &mut Step, state: StateId, at: &Configuration) -> Result<()> {
        open(self, step, state, at).map_err(|error| step.locate(error, state, "task"))
    }

    /// A claim that has not been committed may hold it.
    fn try_lock(&self, instance: &Instance, state: &str) -> bool {
        Task::last_in(instance.id, state).is_none_or(|task| !task.is_open() || task.lock(Wait::No).is_some())
    }

    fn follow_status(&self, instance: &Instance, state: &str) -> Result<()> {
        let Some(mut task) = Task::open_in(instance.id, state) else { return Ok(()) };
        task.is_paused = instance.status == Status::Paused;
        task.save_as(task.status);
        announce(&task)
    }

    fn give_way(&self, instance: &Instance, state: &str) {
        Task::open_in(instance.id, state)
            .into_iter()
            .for_each(|mut task| task.save_as(TaskStatus::Cancelled));
    }

    fn input(&self, instance: &Instance, failed: &Entry) -> Option<Jsonb> {
        Task::last_in(instance.id, failed.state_name()).map(|task| task.into_row().input)
    }

    fn retry(&self, live: &Live, failed: Locked<Entry>, input: Option<Jsonb>) -> Result<()> {
        failed.delete();
        let Some(mut task) = Task::open_in(live.id, failed.state_name()) else { return Ok(()) };
        (task.attempt, task.input) = (1, input.unwrap_or_else(|| task.input.clone()));
        offer_again(&live.workflow, &mut task, Interval(0))
    }

    fn skip(&self, live: &mut Live, state: StateId, cause: &Cause, result: Jsonb) -> Result<()> {
        self.give_way(live, &live.workflow.chart[state].name);
        live.work_done(state, cause, result)
    }

    fn cancel(&self, _: &Context, instance: &Instance, state: &str) {
        self.give_way(instance, state);
    }

    fn delete_all(live: &Live, removal: Removal) {
        if removal != Removal::Drop {
            Task::BY_STATE.find(&[&live.id]).delete_all();
        }
    }
}

fn open(keys: &definition::Task, step: &Step, state: StateId, at: &Configuration) -> Result<()> {
    let evaluator = step.evaluator(at);
    let queue = match &keys.queue {
        Queue::Named(name) => Some(name.clone()),
        Queue::Computed(expression) => evaluator.text(Some(expression))?,
    };
    let queue = queue.ok_or_else(|| error!(NULL_ARGUMENT, "queue must not be null"))?;
    check_name("queue", &queue)?;
    let assignee = evaluator.text(keys.assignee.as_ref())?.filter(|name| name != Task::ANYONE);
    assignee.iter().try_for_each(|name| check_name("assignee", name))?;
    let input = evaluator.optional(keys.input.as_ref())?.unwrap_or_default();
    check_size("input", &input)?;
    let is_paused = step.instance.status == Status::Paused;
    let task = Task {
        id: TaskId::next(),
        instance_id: step.instance.id,
        created_at: now(),
        ready_at: now(),
        workflow_id: step.instance.workflow_id,
        scope_id: step.instance.scope_id,
        attempt: 1,
        claimable_at: (!is_paused).then(now),
        is_paused,
        notifies: keys.notify,
        status: TaskStatus::Ready,
        key: step.instance.key.clone(),
        row_name: step.instance.row_name.clone(),
        state: step.workflow.chart[state].name.to_string(),
        queue,
        assignee: assignee.unwrap_or_default(),
        input,
        terms: evaluator.terms(&computed(keys.timeout, keys.retry), None)?,
        ..Default::default()
    };
    let task = task.insert();
    arm_timeout(step.workflow, &task)?;
    announce(&task)
}

pub(super) fn offer_again(workflow: &Workflow, task: &mut Locked<Task>, delay: Interval) -> Result<()> {
    task.ready_at = now() + delay;
    task.save_as(TaskStatus::Ready);
    arm_timeout(workflow, task)?;
    announce(task)
}

/// Tells listeners if it can be claimed, or arranges to when it can.
pub(super) fn announce(task: &Task) -> Result<()> {
    match task.claimable_at.filter(|_| task.notifies) {
        Some(later) if later > now() => _ = task.entry(Purpose::Notify(task.id)).due(later).add(),
        Some(_) => notify("wf_tasks", &task.queue)?,
        None => {}
    }
    Ok(())
}

pub fn timeout_of(workflow: &Workflow, state: StateId, task: &Task) -> Result<Option<Span>> {
    let stated = workflow.extras(state).work.as_ref().and_then(Work::timeout);
    Terms(workflow, task.terms.as_ref()).span(TermKey::Timeout, stated)
}

/// Gives a task the whole of its `timeout`, from now or from when it will be ready.
pub fn arm_timeout(workflow: &Workflow, task: &Task) -> Result<()> {
    if let Some(timeout) = timeout_of(workflow, workflow.state(&task.state)?, task)? {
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
    for entry in entries.iter().filter(|entry| entry.kind != EntryKind::Timer && unwanted(entry.kind)) {
        follow_ups.withdraw(entry);
    }
    entries.iter().any(|entry| entry.kind == EntryKind::Timer)
}
