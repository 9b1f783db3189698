//! Starting a member of a group's run, as the member's own owner.

use std::rc::Rc;

use super::lifecycle;
use crate::catalog::{GroupPlan, Object, Workflow};
use crate::pg::{Busy, Result, Stored, Wait, object};
use crate::step::{Cause, Live, NewInstance};
use crate::store::{
    Entry, EntryKind, Instance, Member, MemberStatus, ObjectKind, Problem, Run, RunStatus, Status, Watched,
    Watcher,
};
use crate::work::groups::{Group, may_operate};

/// None if the run has been stopped or dropped.
fn watcher_of(entry: &Entry) -> Option<(Watcher, Stored<Run>)> {
    let run = Run::by_id(entry.subject?).filter(|run| run.status == RunStatus::Running)?;
    let member_no = entry.payload().get_integer("member_no")?;
    Member::find(run.id, member_no).filter(|member| member.status == MemberStatus::Running)?;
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
    let plan = GroupPlan::of(&*Object::by_id(run.group_id)?, run.version)?;
    if object.kind == ObjectKind::Group {
        return as_group()?.run_for(watcher, run.run_at, plan.realtime.is_some());
    }
    let newest = Instance::lock_newest(object.id, &entry.key, Wait::No)?;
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
            let workflow = Workflow::newest(object)?;
            // As text it also gives a date, which should be the one on the schedule's calendar.
            let zone =
                if plan.schedule.is_some() { plan.zone } else { workflow.identity.environment.zone()? };
            let data = object! {"run_at" => run.run_at.to_json_text_in(zone)}.build();
            let new = NewInstance::new(workflow, &entry.key, data);
            let cause = Cause { caller: entry.caller.clone(), ..Cause::call("start") };
            lifecycle::start(NewInstance { row_name: row_name.as_deref(), ..new }, &cause, false)?.1.id
        }
    };
    let mut row = Instance::lock_by_id(watcher.subject_id, Wait::No)?.ok_or(Busy)?;
    let is_open = |problem: Stored<Problem>| {
        (problem.is_open() && problem.instance_id == Some(row.id)).then_some(problem)
    };
    if row.status == Status::Completed {
        watcher.tell(MemberStatus::of(row.completion), row.failure().as_deref());
    } else if let Some(problem) = Problem::BY_KEY.find(&[&object.id, &entry.key]).find_map(is_open) {
        watcher.tell(MemberStatus::Failed, Some(&problem.describe()));
    } else {
        watcher.watch((Watched::Instance, row.id), plan.realtime.is_none().then_some(run.run_at));
        row.watched = true;
        row.save();
    }
    Ok(())
}

/// The failure path of `start`.
pub fn start_has_failed(entry: &Entry, error: &str) {
    watcher_of(entry).inspect(|(watcher, _)| watcher.tell(MemberStatus::Failed, Some(error)));
}
