//! The result of a state's work. One that the state's `on_done` refuses is kept, so that the work need not
//! be done again.

use workflow_core::definition::Work;
use workflow_core::statechart::{StateId, Transition, done_event};

use super::{Cause, FollowUps};
use crate::catalog::Workflow;
use crate::store::{Entry, Instance, Purpose};

/// The transitions that wait for the state to be done, nearest first.
pub fn routes(workflow: &Workflow, state: StateId) -> impl Iterator<Item = &Transition> {
    let (chart, event) = (&workflow.chart, done_event(&workflow.chart[state].name));
    chart.lineage(state).flat_map(|id| &chart[id].transitions).filter(move |it| it.matches(Some(&event)))
}

/// Whether the state can be done within a step, as a join or a super state can, and be refused.
pub fn may_be_stranded(workflow: &Workflow, state: StateId) -> bool {
    let chart = &workflow.chart;
    if chart[state].children.is_empty() {
        return workflow.extras(state).work.as_ref().is_some_and(Work::may_end_on_entry);
    }
    chart.lineage(state).flat_map(|id| &chart[id].transitions).any(|it| it.guard.is_some())
        && routes(workflow, state).any(|it| it.guard.is_some())
}

/// Leaves a result on the agenda, where it is taken when it can be, or opens a problem.
pub fn keep_result(follow_ups: &FollowUps, instance: &Instance, state_name: &str, done: &Cause) {
    follow_ups.add_soon(done.onto(Entry::for_instance(Purpose::Result, instance).owned_by(state_name)));
}
