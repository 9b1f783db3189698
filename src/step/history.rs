//! Writing an instance's history. The instance is still to be saved afterwards.

use super::Cause;
use crate::catalog::Workflow;
use crate::clock::now;
use crate::pg::Table;
use crate::store::{History, HistoryKind, Instance};

/// For an event or a result that has led to no step.
pub fn record_unheard(workflow: &Workflow, instance: &mut Instance, kind: HistoryKind, cause: &Cause) {
    append(workflow, instance, &Cause { kind, ..cause.clone() }, instance.states.clone());
}

pub fn append(workflow: &Workflow, instance: &mut Instance, cause: &Cause, from_states: Vec<String>) {
    instance.history_length += 1;
    let kept = workflow.keep_history.map(i64::from);
    if kept != Some(0) {
        let row = History {
            instance_id: instance.id,
            entry_no: instance.history_length,
            seq: instance.seq,
            at: now(),
            kind: cause.kind,
            event: cause.event.as_deref().map(str::to_owned),
            caller: cause.caller.clone(),
            actor: cause.actor.clone(),
            from_states,
            to_states: instance.states.clone(),
            payload: Some(cause.payload.clone()).filter(|payload| !payload.is_empty_object()),
        };
        row.insert();
    }
    if let Some(kept) = kept.filter(|&kept| kept > 0 && instance.history_length > kept) {
        History::delete_one(instance.id, instance.history_length - kept);
    }
}
