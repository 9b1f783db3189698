//! Dropping an object. Nobody may be left waiting for it.

use super::{children, creations, problems};
use crate::catalog::{Object, drop_object, drop_suspension};
use crate::pg::{Code, Error, Result, Stored, in_scratch_memory};
use crate::step::{Live, is_stepping};
use crate::store::{Entry, EntryKind, Instance, Lane, ObjectKind, Problem, Slot, Status};
use crate::work::groups::Group;

pub fn drop(kind: ObjectKind, name: &str, with_instances: bool) -> Result<()> {
    match kind {
        ObjectKind::Workflow => drop_object(kind, name, |object| {
            let is_instance = |row: Stored<Instance>| (row.status != Status::Awaited).then_some(());
            if !with_instances && Instance::BY_KEY.find(&[&object.id]).find_map(is_instance).is_some() {
                return Err(Error::new(
                    Code::WRONG_STATUS,
                    format!("{object} cannot be dropped: it has instances"),
                )
                .with_hint("Use cascade => true to delete them too.".to_owned()));
            }
            // The built-in flows go with the workflow's own rows.
            Problem::BY_KEY.find(&[&object.id]).for_each(|problem| {
                if problem.flow_id.is_some_and(|flow| flow > 0) {
                    problem.delete_flow();
                }
            });
            release_dependants(object)
        }),
        ObjectKind::Group => drop_object(kind, name, |object| {
            Group::lock(Object::by_id(object.id)?)?.release_watchers();
            release_dependants(object)
        }),
        ObjectKind::Suspension => drop_suspension(name),
        ObjectKind::Lookup => drop_object(kind, name, |_| Ok(())),
    }
}

/// Everyone else has been locked out of the object.
fn release_dependants(object: &Object) -> Result<()> {
    let error = format!("{object} was dropped");
    for lane in [Lane::Request, Lane::Parked, Lane::Failed] {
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
