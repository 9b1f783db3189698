//! Beginning a group's run, starting its members, and ending it.

use workflow_core::definition::scheduling::{Overlap, Target};

use super::group::Group;
use super::needs::{skip_dependants, skip_unstarted};
use super::suspended::{self, held_up_by};
use crate::catalog::{GroupPlan, Object};
use crate::clock::now;
use crate::pg::{Locked, Result, Stored, Table, Timestamp};
use crate::step::Cause;
use crate::store::{
    Entry, Instance, Lane, Member, MemberStart, MemberStatus, ObjectKind, Privilege, Purpose, Run, RunId,
    RunStatus, Watched, Watcher, WorkflowRow,
};

/// The entry that stops a running member, if it has been started.
pub(super) fn stop_member(group: &Object, member: &Member) {
    let may_stop =
        |subject: &Watched| subject.watchers().iter().any(|it| it.run_id == member.run_id && it.may_stop);
    let entry = match Watched::by(member).filter(may_stop) {
        Some(Watched::Instance(id)) => Instance::addressee(|| Instance::by_id(id)).map(|instance| {
            Cause::stop(&format!("{group} was stopped")).onto(Entry::for_instance(Purpose::Stop, &instance))
        }),
        Some(Watched::Run(id)) => {
            Run::by_id(id).map(|run| Entry::for_object(Purpose::StopRun(id), run.group_id))
        }
        None => None,
    };
    entry.map(Entry::add);
}

pub(super) fn was_blocked(skipped: &Stored<Member>) -> bool {
    skipped.error.as_deref().is_none_or(|error| error == Member::NEEDS_SUSPENDED)
}

/// Whether it was skipped because a later run had started it.
fn was_overtaken(skipped: &Stored<Member>) -> bool {
    !was_blocked(skipped) && skipped.error.as_deref() != Some(Member::SUSPENDED)
}

impl Group {
    /// Returns the run that serves the request, or None if it would overlap and is not to be queued.
    pub fn request_run(&self, run_at: Timestamp, is_backfill: bool) -> Result<Option<RunId>> {
        let plan = self.plan()?;
        let queues =
            is_backfill || plan.schedule.as_ref().is_some_and(|schedule| schedule.overlap == Overlap::Queue);
        match self.active_run() {
            Some(run) if GroupPlan::of(&self.object, run.version)?.realtime.is_some() => {
                self.restart_aborted(run).map(Some)
            }
            Some(_) => Ok(queues.then(|| self.add_run(run_at, RunStatus::Queued).id)),
            None => self.begin(self.add_run(run_at, RunStatus::Queued)).map(Some),
        }
    }

    /// Lists the run's members, from the rows that their workflows have now, and starts those that can.
    pub fn begin(&self, mut run: Locked<Run>) -> Result<RunId> {
        (run.status, run.started_at, run.version) = (RunStatus::Running, Some(now()), self.object.version);
        let (plan, mut member_no) = (self.plan()?, 0);
        for (member, place) in plan.members.iter().zip(0..) {
            let (workflow, member_group, rows) = match &member.target {
                Target::Group(name) => (None, Some(name.clone()), vec![None]),
                Target::Workflow { name, row: Some(row) } => {
                    (Some(name.clone()), None, vec![Some(row.clone())])
                }
                Target::Workflow { name, row: None } => (Some(name.clone()), None, rows_of(name)),
            };
            let mut needs: Vec<_> =
                member.needs.iter().map(|&it| plan.members[it].target.name().to_owned()).collect();
            needs.dedup();
            for row_name in rows {
                member_no += 1;
                let status = if needs.is_empty() { MemberStatus::Waiting } else { MemberStatus::Blocked };
                let (workflow, member_group, needs) = (workflow.clone(), member_group.clone(), needs.clone());
                let member = Member { run_id: run.id, member_no, place, status, ..Default::default() };
                Member { workflow, row_name, member_group, needs, ..member }.insert();
            }
        }
        let id = run.id;
        self.arrange_pruning()?;
        self.advance(run).map(|()| id)
    }

    fn restart_aborted(&self, run: Locked<Run>) -> Result<RunId> {
        for member in Member::with(&run, MemberStatus::Aborted) {
            member.update(|it| {
                (it.status, it.error, it.instance_id, it.child_run_id) =
                    (MemberStatus::Waiting, None, None, None)
            });
        }
        let id = run.id;
        self.advance(run).map(|()| id)
    }

    /// Fills the free slots, and ends the run if nothing is left of it.
    pub(super) fn advance(&self, mut run: Locked<Run>) -> Result<()> {
        let plan = GroupPlan::of(&self.object, run.version)?;
        // An earlier run that has opened again goes first.
        let is_behind =
            self.active_run().is_some_and(|first| (first.run_at, first.id) < (run.run_at, run.id));
        let waiting = match plan.concurrency {
            _ if is_behind => Vec::new(),
            Some(most) => suspended::next_to_start(&run, most as usize)?,
            None => Member::with(&run, MemberStatus::Waiting),
        };
        for member in waiting {
            run.running += 1;
            member.update(|it| it.status = MemberStatus::Running);
            let watcher = Watcher::for_member(&run, member.member_no);
            match self.member_entry(&run, &member) {
                Ok(entry) => _ = entry.add(),
                Err(error) => watcher.tell(None, MemberStatus::Failed, Some(&error.message())),
            }
        }
        let has = |status: MemberStatus| Member::any_with(&run, status);
        if run.running > 0 || plan.realtime.is_some() || has(MemberStatus::Waiting) {
            run.save();
            return Ok(());
        }
        let has_failed = [MemberStatus::Failed, MemberStatus::Stopped].into_iter().any(has)
            || Member::with(&run, MemberStatus::Skipped).iter().any(was_overtaken);
        let status = match has_failed {
            true => RunStatus::Failed,
            false if suspended::has_skipped_all(&run) => RunStatus::Skipped,
            false => RunStatus::Finished,
        };
        self.end(run, status)
    }

    /// It runs at the member's own address, as the member's owner.
    fn member_entry(&self, run: &Run, member: &Member) -> Result<Entry> {
        let ((kind, name), key) = (member.target(), self.key_of(member));
        let (target, owner) =
            (Object::named(kind, name)?, self.object.owner().expect("a group has an owner"));
        target.require(owner, Privilege::Start)?;
        let start = MemberStart { member_no: member.member_no, row_name: member.row_name.clone() };
        Ok(Entry {
            caller: Some(owner.name()),
            ..Entry::new(Purpose::Member(run.id, start), target.id, target.id, key)
        })
    }

    /// Stops the active run and those that are queued behind it.
    pub fn stop_all(&self) -> Result<()> {
        let latest_active = || Run::all_with(self.object.id, RunStatus::Running).pop();
        while let Some(run) = Run::first_with(self.object.id, RunStatus::Queued).or_else(latest_active) {
            self.stop(run)?;
        }
        Ok(())
    }

    /// For the run that this one is a member of.
    pub fn stop_if_running(&self, id: RunId) -> Result<()> {
        Run::lock_by_id(id)
            .filter(|run| run.status == RunStatus::Running)
            .map_or(Ok(()), |run| self.stop(run))
    }

    pub(super) fn stop(&self, mut run: Locked<Run>) -> Result<()> {
        skip_unstarted(&run);
        for member in Member::with(&run, MemberStatus::Running) {
            member.update(|it| it.status = MemberStatus::Stopped);
            stop_member(&self.object, &member);
        }
        run.running = 0;
        self.end(run, RunStatus::Stopped)
    }

    fn end(&self, mut run: Locked<Run>, status: RunStatus) -> Result<()> {
        (run.status, run.completed_at) = (status, Some(now()));
        run.save();
        self.arrange_pruning()?;
        let release = |outcome, error| Watched::Run(run.id).release(outcome, error);
        match status {
            RunStatus::Failed => self.report_failure(&run),
            RunStatus::Stopped => release(MemberStatus::Stopped, Some(&self.describe_end(&run))),
            _ if !Member::any_with(&run, MemberStatus::Skipped) => release(MemberStatus::Finished, None),
            _ => release(MemberStatus::Skipped, Some(Member::SUSPENDED)),
        }
        if let Some(behind) = self.active_run() {
            return self.advance(behind);
        }
        while let Some(mut next) = Run::first_with(self.object.id, RunStatus::Queued) {
            if self.object.suspended_until(None, now())?.is_none() {
                return self.begin(next).map(drop);
            }
            (next.status, next.completed_at) = (RunStatus::Skipped, Some(now()));
            next.save();
        }
        Ok(())
    }

    /// Before it is dropped: tells the groups that wait for its run.
    pub fn release_watchers(&self) {
        self.release_nested_runs();
        let error = format!("{} was dropped", self.object);
        for run in [RunStatus::Running, RunStatus::Failed]
            .into_iter()
            .flat_map(|it| Run::all_with(self.object.id, it))
        {
            Watched::Run(run.id).release(MemberStatus::Stopped, Some(&error));
        }
    }

    /// Tells the groups that wait for a run that it has failed. They go on watching while it may recover.
    pub(super) fn report_failure(&self, run: &Run) {
        let error = self.describe_end(run);
        match Member::with(run, MemberStatus::Failed).iter().any(|member| member.is_watching()) {
            true => Watched::Run(run.id).report_problem(&error),
            false => Watched::Run(run.id).release(MemberStatus::Failed, Some(&error)),
        }
    }

    /// The time of the next run has come. One that waits only for suspended members ends without them.
    pub fn pass_over_suspended(&self) -> Result<()> {
        let Some(mut run) = self.active_run() else { return Ok(()) };
        let plan = GroupPlan::of(&self.object, run.version)?;
        let Some(members) = held_up_by(&run)?.filter(|_| plan.realtime.is_none()) else { return Ok(()) };
        for member in members {
            self.withdraw_start(&member);
            member.set_status(MemberStatus::Skipped, Some(Member::SUSPENDED));
            skip_dependants(&plan, &run, member.place as usize, Some(Member::NEEDS_SUSPENDED));
        }
        run.running = 0;
        self.advance(run)
    }

    /// One that is missed here does nothing when it runs.
    fn withdraw_start(&self, member: &Member) {
        let (kind, name) = member.target();
        let parked =
            Object::find(kind, name).map(|it| Entry::in_lane(it.id, self.key_of(member), Lane::Parked));
        let is_its_start =
            |it: &Stored<Entry>| matches!(it.purpose(), Purpose::Member(id, _) if id == member.run_id);
        parked.into_iter().flatten().filter(is_its_start).for_each(|entry| _ = entry.try_delete());
    }
}

/// The names of a workflow's rows, or one None if it has none.
fn rows_of(workflow: &str) -> Vec<Option<String>> {
    let rows =
        Object::find(ObjectKind::Workflow, workflow).map(|it| WorkflowRow::BY_NAME.find(&[&it.id]).all());
    let names: Vec<_> = rows.into_iter().flatten().map(|row| Some(row.into_row().name)).collect();
    if names.is_empty() { vec![None] } else { names }
}
