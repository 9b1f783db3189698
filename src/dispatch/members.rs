//! Starting a member of a group's run, as the member's own owner.

use std::rc::Rc;

use super::failure::Failure;
use super::{lifecycle, unless_busy};
use crate::catalog::{Object, Workflow};
use crate::pg::{Result, Stored, Table, Wait, object};
use crate::step::{Cause, Live, NewInstance};
use crate::store::{
    Entry, EntryKind, Instance, MemberStatus, ObjectKind, Problem, Run, RunStatus, Status, Watched, Watcher,
};
use crate::work::groups::{Group, may_operate};

/// None if the run has been stopped or dropped.
fn watcher_of(entry: &Entry) -> Option<(Watcher, Stored<Run>)> {
    let run = Run::by_id(entry.subject?).filter(|run| run.status == RunStatus::Running)?;
    // An old snapshot still shows the runs of a dropped group.
    Object::peek(run.group_id)?;
    let member_no = entry.payload().get_integer("member_no")?;
    Some((
        Watcher {
            subject_id: 0,
            run_id: run.id,
            group_id: run.group_id,
            member_no,
            may_stop: true,
            subject: Watched::Instance,
        },
        run,
    ))
}

pub fn start(object: &Rc<Object>, entry: &Entry, as_group: impl FnOnce() -> Result<Group>) -> Result<()> {
    let Some((mut watcher, run)) = watcher_of(entry) else { return Ok(()) };
    if object.kind == ObjectKind::Group {
        return as_group()?.run_for(watcher, run.run_at);
    }
    let newest = unless_busy(Instance::lock_newest(object.id, &entry.key, Wait::No))?;
    let mut running = newest.filter(|row| row.is_live());
    if let Some(row) = running.take_if(|row| Watcher::is_being_stopped(Watched::Instance, row.id)) {
        let stop = Entry::for_instance(EntryKind::Stop, &row);
        let reason = object! {"reason" => "its group was stopped"}.build();
        lifecycle::run_request(&stop.carrying(reason), Live::open(row)?)?;
    }
    watcher.subject_id = match running {
        Some(running) => {
            watcher.may_stop = may_operate(run.group_id, object);
            running.id
        }
        None => {
            let row_name = entry.payload().get_text("row_name");
            let new = NewInstance::new(
                Workflow::newest(object)?,
                &entry.key,
                object! {"run_at" => run.run_at}.build(),
            );
            let cause = Cause { caller: entry.caller.clone(), ..Cause::call("start") };
            lifecycle::start(NewInstance { row_name: row_name.as_deref(), ..new }, &cause, false)?.1.id
        }
    };
    let mut row = unless_busy(Instance::lock_by_id(watcher.subject_id, Wait::No))?.ok_or_else(super::busy)?;
    let is_open = |problem: Stored<Problem>| {
        (problem.is_open() && problem.instance_id == Some(row.id)).then_some(problem)
    };
    if row.status == Status::Completed {
        watcher.tell(MemberStatus::of(row.completion), row.failure().as_deref());
    } else if let Some(problem) = Problem::BY_KEY.find(&[&object.id, &entry.key]).find_map(is_open) {
        watcher.tell(MemberStatus::Failed, Some(&problem.describe()));
    } else {
        watcher.insert().tell(MemberStatus::Running, None);
        row.watched = true;
        row.save();
    }
    Ok(())
}

/// The failure path of `start`.
pub fn start_has_failed(entry: &Entry, failure: &Failure) {
    watcher_of(entry).inspect(|(watcher, _)| watcher.tell(MemberStatus::Failed, Some(&failure.message)));
}
