//! Every kind of object in one table: what runs for it, how that fails, and how it is dropped.

use super::entry_kinds::{OnDrop, OnFailure, handling, new_context};
use super::failure;
use crate::catalog::{Object, delete_object, lock_for_drop, release_targets};
use crate::clock::now;
use crate::pg::{
    Index, Interval, Result, Sight, Stored, Wait, error, execute, in_scratch_memory, seeing, warn,
};
use crate::step::{Context, Live, is_stepping};
use crate::store::{Entry, Failure, Figures, Instance, Lane, ObjectKind, Problem, Status, Task};
use crate::work::groups::group::Group;
use crate::work::kind::Removal;
use crate::work::lifecycle::removal::{delete_flow, remove};
use crate::work::tasks::limits;
use crate::work::{lookups, recounting};

pub struct ObjectHandling {
    pub runs: Runs,
    /// One of its entries has failed and been rolled back. Unless it may recover, nothing is to be retried.
    pub on_failure: fn(&Context, &Stored<Entry>, &Failure, bool) -> Result<()>,
    /// Before it is dropped: ends what is under way, so that nobody is left waiting for it.
    cancel: fn(&Context, &Object) -> Result<()>,
    /// Deletes the rows that only this kind has. `$1` is its id.
    delete: Option<&'static str>,
}

#[derive(PartialEq, Eq)]
pub enum Runs {
    /// They are its users' data, so a drop takes `cascade`.
    Instances,
    /// Agenda entries of its own.
    Entries,
    Nothing,
}

pub fn object_handling(kind: ObjectKind) -> ObjectHandling {
    match kind {
        ObjectKind::Workflow => ObjectHandling {
            runs: Runs::Instances,
            on_failure: failure::record,
            cancel: cancel_instances,
            delete: Some(include_str!("delete_workflow.sql")),
        },
        ObjectKind::Group => ObjectHandling {
            runs: Runs::Entries,
            on_failure: |cx, entry, failure, _| try_again_later(cx, entry, failure),
            // Members that are running go on by themselves.
            cancel: |_, group| Group::lock(Object::by_id(group.id)?).map(|group| group.release_watchers()),
            delete: Some(include_str!("delete_group.sql")),
        },
        ObjectKind::Suspension => ObjectHandling {
            runs: Runs::Nothing,
            on_failure: |_, _, _, _| unreachable!("it has no entries"),
            cancel: |_, suspension| release_targets(suspension),
            delete: Some("delete from workflow_engine.suspension_target where suspension_id = $1"),
        },
        ObjectKind::Calendar => ObjectHandling {
            runs: Runs::Entries,
            on_failure: |cx, entry, failure, _| try_again_later(cx, entry, failure),
            cancel: |_, calendar| recounting::refuse_if_used(calendar),
            delete: None,
        },
        ObjectKind::Limit => ObjectHandling {
            runs: Runs::Nothing,
            on_failure: |_, _, _, _| unreachable!("it has no entries"),
            // Its open tasks go on without it.
            cancel: |_, limit| {
                limits::wake(limit.id, Figures::NO_KEY);
                Ok(())
            },
            delete: Some("delete from workflow_engine.limit_figures where limit_id = $1"),
        },
        ObjectKind::Lookup => ObjectHandling {
            runs: Runs::Entries,
            on_failure: |_, entry, failure, _| lookups::refresh_has_failed(entry, failure),
            cancel: |_, _| Ok(()),
            delete: Some(
                "with rows as (delete from workflow_engine.lookup_row
                                    where slot >= ($1::bigint << 32) and slot < (($1 + 1::bigint) << 32))
                     delete from workflow_engine.lookup where lookup_id = $1",
            ),
        },
    }
}

/// Waits for all who are using the object. Like DROP TABLE, it reaches rows that the snapshot would hide.
pub fn drop_object(kind: ObjectKind, name: &str, with_instances: bool) -> Result<()> {
    let (object, ObjectHandling { runs, cancel, delete, .. }) =
        (lock_for_drop(kind, name)?, object_handling(kind));
    seeing(Sight::Latest, || {
        let is_instance = |row: Stored<Instance>| (row.status != Status::Awaited).then_some(());
        if runs == Runs::Instances
            && !with_instances
            && Instance::BY_KEY.find(&[&object.id]).find_map(is_instance).is_some()
        {
            return Err(error!(WRONG_STATUS, "{object} cannot be dropped: it has instances")
                .with_hint("Use cascade => true to delete them too."));
        }
        // What it leaves to others is done in the background.
        let cx = new_context();
        if runs != Runs::Nothing {
            cancel_entries(&cx, &object)?;
        }
        cancel(&cx, &object)
    })?;
    delete.map(|statement| execute(statement, &[&object.id])).transpose()?;
    delete_object(&object)
}

fn cancel_entries(cx: &Context, object: &Object) -> Result<()> {
    let cancel = |entry: Stored<Entry>| {
        let handling = handling(&entry);
        let turn = handling.turn(cx, &entry)?;
        match handling.on_drop {
            OnDrop::Tell(tell) => tell(&turn, None, &format!("{object} was dropped")),
            OnDrop::Nothing => Ok(()),
        }
    };
    [Lane::Request, Lane::Parked, Lane::Failed].iter().try_for_each(|lane| {
        let entries = Index::named(c"agenda_by_time");
        entries.find(&[&object.id, lane]).try_for_each(|entry| in_scratch_memory(|| cancel(entry)))
    })
}

fn cancel_instances(cx: &Context, workflow: &Object) -> Result<()> {
    Task::CLAIMED.find(&[&workflow.id]).for_each(|task| task.free_slots(false));
    // The built-in flows go with the workflow's own rows.
    Problem::BY_KEY.find(&[&workflow.id]).for_each(|problem| {
        if problem.flow_id.is_some_and(|flow| !flow.is_built_in()) {
            delete_flow(cx, &problem);
        }
    });
    Instance::BY_KEY.find(&[&workflow.id]).try_for_each(|row| {
        if is_stepping(row.id) {
            return Err(error!(WRONG_STATUS, "{workflow} cannot be dropped from inside its own step"));
        }
        let has_ties = row.loop_id.is_some() || row.watched || row.has_loops;
        if has_ties {
            in_scratch_memory(|| Live::reopen(cx, row.id).map(|live| remove(live, Removal::Drop)))
        } else {
            Ok(())
        }
    })
}

/// A group's or a calendar's bookkeeping runs nobody's SQL, so it has no problems to open.
fn try_again_later(cx: &Context, seen: &Stored<Entry>, failure: &Failure) -> Result<()> {
    let handling = handling(seen);
    let turn = handling.turn(cx, seen)?;
    let Some(mut entry) = seen.lock_unchanged(Wait::Yes) else { return Ok(()) };
    if let OnFailure::Fail(fallback) = handling.on_failure
        && !failure.is_interruption()
    {
        entry.delete();
        return fallback(&turn, None, &failure.message);
    }
    warn(
        format!("{} will be tried again in a minute: {}", turn.object, failure.message),
        failure.detail.clone(),
        None,
    );
    entry.attempts += 1;
    entry.move_to(entry.lane, now() + Interval::seconds(60));
    Ok(())
}
