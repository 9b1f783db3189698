//! Before a workflow or a group is dropped: nobody may be left waiting for it.

use super::{children, creations, problems};
use crate::catalog::Object;
use crate::pg::{Code, Error, Result, in_scratch_memory};
use crate::step::{Live, is_stepping};
use crate::store::{Entry, EntryKind, Instance, Slot, lane};

/// Everyone else has been locked out of the object.
pub fn release_dependants(object: &Object) -> Result<()> {
    let error = format!("{object} was dropped");
    for lane in [lane::REQUEST, lane::PARKED, lane::FAILED] {
        Slot::BY_TIME.find(&[&object.id, &lane]).try_for_each(|slot| {
            in_scratch_memory(|| Entry::by_id(slot.id).map_or(Ok(()), |entry| refuse(&entry, &error)))
        })?;
    }
    Instance::BY_KEY.find(&[&object.id]).try_for_each(|row| {
        if is_stepping(row.id) {
            let message = format!("{object} cannot be dropped from inside its own step");
            return Err(Error::new(Code::WRONG_STATUS, message));
        }
        let has_ties = row.loop_id.is_some() || row.watched || row.has_loops;
        if has_ties { in_scratch_memory(|| Live::open(row).map(Live::cut_ties)) } else { Ok(()) }
    })
}

fn refuse(entry: &Entry, error: &str) -> Result<()> {
    match entry.kind {
        EntryKind::Create | EntryKind::Member => creations::give_up(None, entry, error),
        EntryKind::Flow => problems::fall_back_on_built_in_flow(entry)?,
        // What is left of an earlier deletion would go with the workflow.
        EntryKind::Cascade => children::finish_deletion(entry),
        _ => {}
    }
    Ok(())
}
