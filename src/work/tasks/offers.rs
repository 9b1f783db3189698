//! What its state does to a task.

use workflow_core::definition;
use workflow_core::statechart::{Configuration, StateId};

use super::people::lack_of_people;
use super::renewal::renew;
use super::{closing, opening};
use crate::catalog::Workflow;
use crate::pg::{Jsonb, Locked, Result, Stored, Wait, undoing_settings};
use crate::step::{Cause, Context, Evaluator, Live, Step};
use crate::store::{Entry, Front, HistoryKind, Instance, Status, Task};
use crate::work::kind::{Removal, WorkKind};
use crate::work::undos;

impl WorkKind for definition::Task {
    fn name(&self) -> &'static str {
        "task"
    }

    fn begin(&self, step: &mut Step, state: StateId, at: &Configuration) -> Result<()> {
        let undo_version = step.workflow.extras(state).undo.as_ref().map(|_| step.workflow.version);
        let task = Task { undo_version, ..opening::blank(step.instance, &step.workflow.chart[state].name) };
        opening::open(step.cx, step.evaluator(at), self, task)
            .map_err(|error| step.locate(error, state, "task"))
    }

    fn try_lock(&self, instance: &Instance, state: &str) -> bool {
        try_lock(instance, state)
    }

    fn follow_status(&self, instance: &Instance, state: &str) -> Result<()> {
        follow_status(instance, state)
    }

    fn give_way(&self, cx: &Context, instance: &Instance, state: &str) -> Result<()> {
        closing::cancel_in(cx, instance, state).map(drop)
    }

    fn input(&self, instance: &Instance, failed: &Entry) -> Option<Jsonb> {
        input(instance, failed)
    }

    fn retry(&self, live: &Live, failed: Locked<Entry>, input: Option<Jsonb>) -> Result<()> {
        retry(live, (&live.workflow, self, None), failed, input)
    }

    fn skip(&self, live: &mut Live, state: StateId, cause: &Cause, result: Jsonb) -> Result<()> {
        let name = &live.workflow.chart[state].name;
        if let Some(mut task) = Task::open_in(live.id, name).filter(|_| undos::says_it_was_done(&result)) {
            undos::settle_task(&live.cx, live, &task, Some(&result));
            task.undo_version = None;
            task.save_as(task.status);
        }
        self.give_way(&live.cx, live, name)?;
        live.work_done(state, cause, result)
    }

    fn cancel(&self, cx: &Context, instance: &Instance, state: &str) -> Result<()> {
        self.give_way(cx, instance, state)
    }

    fn delete_all(live: &Live, removal: Removal) {
        if removal == Removal::Drop {
            return;
        }
        Task::BY_STATE.find(&[&live.id]).for_each(|task| {
            let task =
                if task.is_open() { task.lock(Wait::Yes).map(Stored::into_stored) } else { Some(task) };
            if let Some(task) = task.filter(|task| task.delete()) {
                task.free_slots(false);
                task.line.inspect(|&line| Front::clear_if_empty(line));
            }
        });
    }
}

/// A claim that has not been committed may hold it.
pub fn try_lock(instance: &Instance, state: &str) -> bool {
    Task::last_in(instance.id, state).is_none_or(|task| !task.is_open() || task.lock(Wait::No).is_some())
}

pub fn follow_status(instance: &Instance, state: &str) -> Result<()> {
    let Some(mut task) = Task::open_in(instance.id, state) else { return Ok(()) };
    task.is_paused = instance.status == Status::Paused;
    task.save_as(task.status);
    opening::announce(&task)
}

pub fn input(instance: &Instance, failed: &Entry) -> Option<Jsonb> {
    Task::last_in(instance.id, failed.state_name()).map(|task| task.into_row().input)
}

/// Candidates that came to nobody are looked for again. `payload` is an undo's.
pub fn retry(
    live: &Live,
    (workflow, keys, payload): (&Workflow, &definition::Task, Option<Jsonb>),
    failed: Locked<Entry>,
    input: Option<Jsonb>,
) -> Result<()> {
    failed.delete();
    let Some(mut task) = Task::open_in(live.id, failed.state_name()) else { return Ok(()) };
    let (has_payload, payload) = (payload.is_some(), payload.or_else(|| task.result.clone()));
    let (at, cause) = (
        undos::configuration_in(workflow, live),
        Cause { payload: payload.unwrap_or_default(), ..Cause::call(HistoryKind::Event) },
    );
    let evaluator = Evaluator::new(workflow, live, &at, &cause);
    undoing_settings(|| {
        if lack_of_people(&task).is_some() {
            task.candidates = opening::names(evaluator, "candidates", keys.candidates.as_ref())?;
        }
        renew((evaluator, has_payload), keys, &mut task, input.is_some())
    })?;
    opening::start_over(live, &mut task, input)
}
