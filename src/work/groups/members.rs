//! Starting a member of a group's run, as the member's own owner.

use super::group::{Group, may_operate};
use super::retries::unsuccessful_in;
use crate::catalog::{GroupPlan, Object, Workflow};
use crate::pg::{Busy, Result, Stored, Timestamp, Wait, object};
use crate::step::{Cause, Live, NewInstance};
use crate::store::{
    Completion, HistoryKind, Instance, Member, MemberStart, MemberStatus, ObjectKind, Problem, Request, Run,
    RunId, RunStatus, Status, Watched, Watcher,
};
use crate::work::lifecycle::requests;
use crate::work::retrying::retry_marked_problems;
use crate::work::turn::Turn;

/// None if the run has been stopped or dropped.
fn watcher_of(run_id: RunId, member_no: i32) -> Option<(Watcher, Stored<Run>, Stored<Member>)> {
    let run = Run::by_id(run_id).filter(|run| run.status == RunStatus::Running)?;
    let member = Member::find(run_id, member_no).filter(|member| member.status == MemberStatus::Running)?;
    Some((Watcher::for_member(&run, member_no), run, member))
}

pub fn start(Turn { cx, object, entry, .. }: &Turn, run_id: RunId, member: MemberStart) -> Result<()> {
    let Some((mut watcher, run, listed)) = watcher_of(run_id, member.member_no) else { return Ok(()) };
    let plan = GroupPlan::of(&*Object::by_id(run.group_id)?, run.version)?;
    if object.kind == ObjectKind::Group {
        return Group::try_lock(object)?.run_for(watcher, run.run_at, plan.realtime.is_some());
    }
    let mut running = Instance::lock_newest(object.id, &entry.key, Wait::No)?.filter(|row| row.is_live());
    // It was retried while it waited for this turn.
    let earlier = listed.instance_id.and_then(Instance::by_id);
    if let Some(earlier) = earlier.filter(|it| it.completion == Some(Completion::Finished)) {
        watcher.tell(Some(Watched::Instance(earlier.id)), MemberStatus::Finished, None);
        return Ok(());
    }
    if let Some(row) = running.take_if(|row| Watched::Instance(row.id).is_being_stopped()) {
        let stop = Cause { actor: None, ..Cause::stop("its group was stopped") };
        requests::carry_out(Request::Stop, Live::open(cx, row)?, &stop)?;
    }
    let is_new = running.is_none();
    let id = match running {
        Some(running) => {
            let started =
                Watched::Instance(running.id).watchers().iter().any(|it| it.run_id == run_id && it.may_stop);
            watcher.may_stop = started || may_operate(run.group_id, object);
            let live = Live::open(cx, running)?;
            retry_marked_problems(&live)?;
            live.id
        }
        None => {
            let workflow = Workflow::newest(object)?;
            // As text it also gives a date, which should be the one on the schedule's calendar.
            let zone =
                if plan.schedule.is_some() { plan.zone } else { workflow.identity.environment.zone()? };
            let data = object! {"run_at" => run.run_at.to_json_text_in(zone)}.build();
            let new = NewInstance {
                row_name: member.row_name.as_deref(),
                has_had_its_turn: true,
                ..NewInstance::new(workflow, &entry.key, data)
            };
            let cause = Cause { caller: entry.caller.clone(), ..Cause::call(HistoryKind::Start) };
            requests::start(cx, new, &cause, false)?.1.id
        }
    };
    let (mut row, subject) = (Instance::lock_by_id(id, Wait::No)?.ok_or(Busy)?, Watched::Instance(id));
    if row.status == Status::Completed {
        watcher.tell(Some(subject), MemberStatus::of(row.completion), row.failure().as_deref());
        return Ok(());
    }
    watcher.watch(subject, (plan.realtime.is_none() && !is_new).then_some(run.run_at));
    row.watched = true;
    row.save();
    Problem::open_of(&row).first().inspect(|problem| subject.report_problem(&problem.describe()));
    Ok(())
}

/// The failure path of `start`.
pub fn start_has_failed(run_id: RunId, member_no: i32, error: &str) {
    watcher_of(run_id, member_no)
        .inspect(|(watcher, ..)| watcher.tell(None, MemberStatus::Failed, Some(error)));
}

impl Group {
    /// Runs this group as another's member. A run that is under way is waited for.
    fn run_for(&self, mut watcher: Watcher, run_at: Timestamp, is_realtime: bool) -> Result<()> {
        self.pass_over_suspended()?;
        if let Some(run) = self.active_run().filter(|run| Watched::Run(run.id).is_being_stopped()) {
            self.stop(run)?;
        }
        let active = self.active_run();
        let is_new = active.is_none();
        watcher.may_stop = is_new || may_operate(watcher.group_id, &self.object);
        let earlier =
            Member::find(watcher.run_id, watcher.member_no).and_then(|it| Run::lock_by_id(it.child_run_id?));
        let earlier = earlier.filter(|run| run.run_at == run_at && run.completed_at.is_some());
        let earlier = earlier.filter(|_| self.plan().is_ok_and(|plan| plan.realtime.is_none()));
        // It has been retried by itself.
        if let Some(run) =
            earlier.as_ref().filter(|run| run.started_at.is_some() && unsuccessful_in(run).is_empty())
        {
            watcher.tell(Some(Watched::Run(run.id)), MemberStatus::Finished, None);
            return Ok(());
        }
        let run = active.or(earlier).unwrap_or_else(|| self.add_run(run_at, RunStatus::Queued));
        let never_ends = is_realtime || GroupPlan::of(&self.object, run.version)?.realtime.is_some();
        watcher.watch(Watched::Run(run.id), (!never_ends).then_some(run_at));
        match run.status {
            _ if !is_new => Ok(()),
            RunStatus::Queued => self.begin(run).map(drop),
            _ => self.retry(run),
        }
    }
}
