//! Timers: arming them, firing them, and arming the next period.

use workflow_core::definition::Due;
use workflow_core::statechart::{Configuration, StateId};

use crate::clock::now;
use crate::pg::Result;
use crate::step::{Arming, Cause, Input, Live, Step, TermKey, Terms, may_be_stranded};
use crate::store::{Entry, HistoryKind, Purpose};

pub fn arm_all(step: &mut Step, state: StateId, at: &Configuration) -> Result<()> {
    for (number, timer) in step.workflow.extras(state).timers.iter().enumerate() {
        match step.evaluator(at).arming(timer.due).map_err(|error| step.locate(error, state, "timer"))? {
            Some(arming) => arm(step, state, number, arming),
            None => step.instance.note_unarmed(&step.workflow.chart[state].name, number),
        }
    }
    Ok(())
}

pub fn arm(step: &Step, state: StateId, number: usize, Arming { due, terms }: Arming) {
    let timer = &step.workflow.extras(state).timers[number];
    let entry = step.entry_of(state, Purpose::Timer(number)).due(due).armed(now());
    Entry { event: Some(timer.event.clone()), timer: timer.id.clone(), terms, ..entry }.add();
}

/// Its entry has been taken off the agenda.
pub fn fire(live: &mut Live, entry: &Entry, number: usize) -> Result<()> {
    repeat(live, entry, number)?;
    let owns_no_more = |&state: &StateId| {
        let extras = live.workflow.extras(state);
        let is_single = matches!(&extras.timers[..], [only] if !matches!(only.due, Due::Every(_)));
        is_single && extras.work.is_none() && !may_be_stranded(&live.workflow, state) && !live.is_migrating
    };
    let input = live
        .workflow
        .stored_state(entry.state_name())
        .filter(owns_no_more)
        .map_or(Input::Event, Input::LastOf);
    live.step_or_ignore(&Cause::entry(HistoryKind::Timer, entry), input)
}

/// Arms the next period of an `every` timer. It keeps its phase, and skips the periods that have passed.
pub fn repeat(live: &Live, entry: &Entry, number: usize) -> Result<()> {
    let workflow = &live.workflow;
    let timer =
        workflow.stored_state(entry.state_name()).and_then(|state| workflow.extras(state).timers.get(number));
    if let Some(Due::Every(period)) = timer.map(|timer| timer.due)
        && let Some(period) = Terms(workflow, entry.terms.as_ref()).span(TermKey::Every, Some(period))?
    {
        let start = entry.armed_at.unwrap_or(entry.due_at);
        let next = workflow.reckoning()?.next_period(start, period, now().max(entry.due_at));
        entry.again(next).armed(start).add();
    }
    Ok(())
}
