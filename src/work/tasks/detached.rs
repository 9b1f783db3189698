//! Tasks that nothing waits for. Each has a state's name of its own, which no state has, to own its entries.

use workflow_core::definition;
use workflow_core::statechart::{Configuration, StateId};

use super::opening::{self, withdraw_entries};
use super::{closing, leases};
use crate::catalog::Workflow;
use crate::clock::clock;
use crate::pg::{Jsonb, Locked, Result, Table};
use crate::step::{Cause, Context, Live, Step};
use crate::store::{DETACHED, Entry, Failure, Instance, Purpose, Task, TaskId};
use crate::work::problems;

pub fn open(step: &mut Step, keys: &definition::Task, state: StateId, at: &Configuration) -> Result<()> {
    let (blank, opened_in) =
        (opening::blank(step.instance, ""), Some(step.workflow.chart[state].name.to_string()));
    let task = Task { state: format!("{DETACHED}{}", blank.id), opened_in, is_paused: false, ..blank };
    opening::open(step.cx, step.evaluator(at), keys, task)
}

/// `by` is the call that has completed it.
pub fn close(cx: &Context, instance: &Instance, task: &mut Locked<Task>, by: Option<&Cause>) -> Result<()> {
    let workflow = Workflow::of(instance)?;
    withdraw_entries(cx, task, |_| true);
    closing::close(cx, (&workflow, instance), task, by);
    // Retention may have been waiting for it.
    let end = instance.completed_at.map(|time| workflow.end_of_retention(time)).transpose()?.flatten();
    if end.is_some_and(|end| end <= clock()) {
        Entry::for_instance(Purpose::Expire, instance).add();
    }
    Ok(())
}

/// It has no retry left, and no `on_error`.
pub fn open_problem(live: &Live, id: TaskId, failure: &Failure) -> Result<()> {
    let task = leases::lock(id)?;
    let (entry, shown) =
        (task.entry(Purpose::Reoffer(id)).insert(), (task.shown_state(), Some(task.input.clone())));
    problems::open(&live.cx, (&live.workflow, Some(live)), entry, shown, failure)
}

pub fn retry(live: &Live, id: TaskId, input: Option<Jsonb>) -> Result<()> {
    opening::start_over(live, &mut leases::lock(id)?, input)
}

pub fn skip(live: &Live, id: TaskId) -> Result<()> {
    close(&live.cx, live, &mut leases::lock(id)?, None)
}
