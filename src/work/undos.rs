//! Recording what can be undone, and ending an undo. `compensation.rs` runs them.

use workflow_core::statechart::{Configuration, StateId};

use crate::catalog::Workflow;
use crate::clock::now;
use crate::pg::{Jsonb, Result, Table};
use crate::step::FollowUps;
use crate::store::{Entry, EntryKind, Instance, Lane, Task, UndoRow, UndoStatus};

/// The state's work has succeeded with that result, or it has none and has been entered.
pub fn record(workflow: &Workflow, instance: &Instance, state: StateId, result: Option<&Jsonb>) {
    if workflow.extras(state).undo.is_some() {
        UndoRow::new(instance.id, workflow.version, &workflow.chart[state].name, result.cloned()).insert();
    }
}

/// An operator who skips failed work gives a result only if it was done after all.
pub fn says_it_was_done(result: &Jsonb) -> bool {
    !result.is_empty_object()
}

/// A task will not be worked on again. It has a result if it has succeeded.
pub fn settle_task(follow_ups: &FollowUps, instance: &Instance, task: &Task, result: Option<&Jsonb>) {
    if let Some(undo_no) = task.undo_no {
        // A corrected input has given it a new key.
        if let Some(key) = task.idempotency_key.filter(|_| result.is_none()) {
            UndoRow::BY_NUMBER
                .find(&[&instance.id, &undo_no])
                .for_each(|undo| _ = undo.update(|it| it.own_key = key));
        }
        end(
            follow_ups,
            instance,
            undo_no,
            if result.is_some() { UndoStatus::Done } else { UndoStatus::Recorded },
        );
    } else if let Some(version) = task.undo_version.filter(|_| result.is_some() || task.is_outcome_unknown) {
        let undo =
            UndoRow::new(instance.id, version, &task.shown_state().unwrap_or_default(), result.cloned());
        UndoRow {
            task_id: Some(task.id),
            idempotency_key: task.idempotency_key,
            input: Some(task.input.clone()),
            undone_by: task.undone_by.clone(),
            successor: task.successor.clone(),
            ..undo
        }
        .insert();
    }
}

pub fn end(follow_ups: &FollowUps, instance: &Instance, undo_no: i32, status: UndoStatus) {
    UndoRow::set_status(instance.id, undo_no, status);
    wake_compensations(follow_ups, instance);
}

/// Each compensating state looks at what it can do next.
pub fn wake_compensations(follow_ups: &FollowUps, instance: &Instance) {
    for entry in Entry::in_lane(instance.workflow_id, &instance.key, Lane::Dormant) {
        if entry.kind == EntryKind::Compensate && entry.delete() {
            follow_ups.add_soon(entry.again(now()));
        }
    }
}

/// One that has been recorded, in the version that says how it is undone.
pub fn definition_of(workflow: &Workflow, undo: &UndoRow) -> Result<(Workflow, StateId)> {
    let workflow = workflow.at_version(undo.version)?;
    workflow.state(&undo.state).map(|state| (workflow, state))
}

/// The instance's active states, as far as that version has them.
pub fn configuration_in(workflow: &Workflow, instance: &Instance) -> Configuration {
    let leaves = instance.states.iter().filter_map(|name| workflow.chart.find(name));
    Configuration {
        active: leaves.flat_map(|leaf| workflow.chart.lineage(leaf)).collect(),
        ..Configuration::default()
    }
}
