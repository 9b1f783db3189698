//! The timers and the work that a state owns. They begin on entry, and leaving cancels them.

use workflow_core::definition::{self, Work};
use workflow_core::statechart::{Configuration, StateId};

use super::kind::{Removal, WorkKind};
use super::{timers, undos};
use crate::catalog::Workflow;
use crate::pg::{Result, Stored, in_scratch_memory};
use crate::step::{Cause, Live, Step, may_be_stranded, record_unheard};
use crate::store::{Entry, EntryKind, HistoryKind};

macro_rules! kinds_of_work {
    ($($kind:ident),*) => {
        pub fn work_of(workflow: &Workflow, state: StateId) -> Option<&dyn WorkKind> {
            Some(match workflow.extras(state).work.as_ref()? {
                $(Work::$kind(work) => work as &definition::$kind,)*
            })
        }

        pub fn delete_all(live: &Live, removal: Removal) {
            $(<definition::$kind as WorkKind>::delete_all(live, removal);)*
        }
    };
}

kinds_of_work!(Job, Task, Join, Compensate);

/// The work of each active state that has some, with the state's name.
pub fn active_work<'a>(
    workflow: &'a Workflow,
    at: &Configuration,
) -> impl Iterator<Item = (&'a dyn WorkKind, &'a str)> {
    at.active.iter().filter_map(|&state| Some((work_of(workflow, state)?, &*workflow.chart[state].name)))
}

/// That of the state which owns an entry.
pub fn work_behind<'a>(workflow: &'a Workflow, entry: &Entry) -> Option<(&'a dyn WorkKind, StateId)> {
    let state = workflow.stored_state(entry.state.as_deref()?)?;
    Some((work_of(workflow, state)?, state))
}

fn owns_nothing(workflow: &Workflow, state: StateId) -> bool {
    workflow.extras(state).timers.is_empty() && workflow.extras(state).work.is_none()
}

pub fn begin(step: &mut Step, state: StateId, at: &Configuration) -> Result<()> {
    if step.workflow.extras(state).work.is_none() {
        undos::record(step.workflow, step.instance, state, None);
    }
    if owns_nothing(step.workflow, state) {
        return Ok(());
    }
    in_scratch_memory(|| timers::arm_all(step, state, at).and_then(|()| begin_work(step, state, at)))
}

pub fn begin_work(step: &mut Step, state: StateId, at: &Configuration) -> Result<()> {
    work_of(step.workflow, state).map_or(Ok(()), |work| work.begin(step, state, at))
}

pub fn cancel(step: &mut Step, state: StateId) -> Result<()> {
    let (workflow, name) = (step.workflow, &step.workflow.chart[state].name);
    if owns_nothing(workflow, state) && !may_be_stranded(workflow, state) {
        return Ok(());
    }
    step.instance.forget_unarmed(name);
    // A claim locks the task and then adds its lease, so the work comes first.
    work_of(workflow, state).map(|work| work.cancel(step.cx, step.instance, name)).transpose()?;
    entries_of(step, state).iter().for_each(|entry| withdraw(step, entry));
    Ok(())
}

fn entries_of(step: &Step, state: StateId) -> Vec<Stored<Entry>> {
    let (workflow, id) = (step.workflow, step.instance.id);
    let (name, timers) = (&workflow.chart[state].name, &workflow.extras(state).timers);
    match timers::are_all_it_owns(workflow, step.instance, state) {
        true => Entry::last_of_state(id, name, timers.len()),
        false => Entry::of_state(id, name),
    }
}

/// One of a state's entries. A result that was waiting goes into history.
pub fn withdraw(step: &mut Step, entry: &Stored<Entry>) {
    if step.cx.withdraw(entry) && entry.kind == EntryKind::Result {
        let done = Cause::entry(HistoryKind::Event, entry).done(entry.state_name(), entry.payload());
        record_unheard(step.workflow, step.instance, HistoryKind::Ignored, &done);
    }
}
