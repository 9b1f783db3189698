//! The result of a state's work. One that the state's `on_done` refuses is kept, so that the work need not
//! be done again.

use workflow_core::definition::Work;
use workflow_core::statechart::{Interpreter, StateId, Transition, done_event};

use super::run::Run;
use super::{Cause, Input, Live};
use crate::catalog::Workflow;
use crate::pg::{Jsonb, Result};
use crate::store::{Entry, EntryKind, Instance, Status, prompts};

/// The transitions that wait for the state to be done, nearest first.
pub fn routes(workflow: &Workflow, state: StateId) -> impl Iterator<Item = &Transition> {
    let (chart, event) = (&workflow.chart, done_event(&workflow.chart[state].name));
    chart.lineage(state).flat_map(|id| &chart[id].transitions).filter(move |it| it.matches(Some(&event)))
}

/// Whether the state can be done within a step, as a join or a super state can, and be refused.
pub fn may_be_stranded(workflow: &Workflow, state: StateId) -> bool {
    let chart = &workflow.chart;
    if chart[state].children.is_empty() {
        return matches!(workflow.duties(state).work, Some(Work::Join(_)));
    }
    chart.lineage(state).flat_map(|id| &chart[id].transitions).any(|it| it.guard.is_some())
        && routes(workflow, state).any(|it| it.guard.is_some())
}

impl Cause {
    pub fn done(&self, state_name: &str, result: Jsonb) -> Self {
        Self { kind: "event", ..self.clone() }.with_event(&done_event(state_name), result)
    }
}

/// Leaves a result on the agenda, where it is taken when it can be, or opens a problem.
pub fn keep(instance: &Instance, state_name: &str, done: &Cause) {
    prompts::soon(&done.onto(Entry::for_instance(EntryKind::Result, instance).owned_by(state_name)).add());
}

impl Live {
    /// Only guards run.
    pub fn refuses_result(&mut self, state: StateId, done: &Cause) -> Result<bool> {
        if routes(&self.workflow, state).next().is_none_or(|first| first.guard.is_none()) {
            return Ok(false);
        }
        let mut at = self.configuration()?;
        let mut run = Run::new(&self.workflow, &mut self.row, done);
        Interpreter::new(&self.workflow.chart, &mut at, &mut run).refuses_done(state)
    }

    /// The work of `state` has ended with this result.
    pub fn work_done(&mut self, state: StateId, cause: &Cause, result: Jsonb, input: Input) -> Result<()> {
        debug_assert!(self.status != Status::Completed);
        let name = self.workflow.chart[state].name.clone();
        let done = cause.done(&name, result);
        if self.refuses_result(state, &done)? {
            keep(self, &name, &done);
            return Ok(());
        }
        self.step_or_ignore(&done, input)
    }
}
