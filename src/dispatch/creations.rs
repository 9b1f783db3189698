//! The failure path of the entries that create a child, a group's member or a problem's flow.

use super::failure::Failure;
use super::{children, members, problems};
use crate::catalog::Workflow;
use crate::clock::now;
use crate::pg::{Result, Stored};
use crate::step::{Live, Policies};
use crate::store::{Entry, EntryKind};

/// The attempt has been logged. `live` is the parent, if the entry is the parent's.
pub fn has_failed(
    (workflow, mut live): (&Workflow, Option<Live>),
    mut entry: Stored<Entry>,
    failure: &Failure,
    may_recover: bool,
) -> Result<()> {
    let parent = (entry.kind == EntryKind::Create).then(|| children::parent_of(&entry)).flatten();
    let delay = match &parent {
        Some(parent) => {
            Policies::new(&Workflow::of(parent)?, Some(parent)).delay(failure.kind, entry.attempts)
        }
        None => Policies::new(workflow, live.as_deref()).delay(failure.kind, entry.attempts),
    };
    if let Some(delay) = delay?.filter(|_| may_recover) {
        entry.move_to(entry.kind.lane(), now() + delay);
        return Ok(());
    }
    // An interruption says nothing about the item, so nobody may take it for the item's outcome.
    if failure.is_interruption() && !matches!(entry.kind, EntryKind::Flow | EntryKind::Resolved) {
        return problems::open(workflow, live.as_mut(), entry, None, failure);
    }
    match entry.kind {
        _ if !entry.delete() => {}
        EntryKind::Flow => problems::fall_back_on_built_in_flow(&entry)?,
        EntryKind::Resolved => problems::abandon_flow(&workflow.object, &entry)?,
        _ => give_up(live.as_ref(), &entry, &failure.message),
    }
    Ok(())
}

/// Fails the item or the member that an entry was for, if any.
pub fn give_up(parent: Option<&Live>, entry: &Entry, error: &str) {
    match (entry.kind, parent) {
        (EntryKind::Spawn, Some(parent)) => children::next_has_failed(parent, entry, error),
        (EntryKind::Create, _) => children::creation_has_failed(entry, error),
        (EntryKind::Member, _) => members::start_has_failed(entry, error),
        _ => {}
    }
}
