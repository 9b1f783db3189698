//! A group's runs. A run is a checklist of members, which are started and report back through the agenda.

mod needs;
mod recovery;
mod suspended;

use std::rc::Rc;

use workflow_core::definition::fleet::{OnFailure, Overlap, Target};

use self::needs::{UNFINISHED, UNSUCCESSFUL, skip_dependants, skip_unstarted, unblock};
use crate::catalog::{GroupPlan, Object};
use crate::clock::now;
use crate::pg::{Code, Error, Jsonb, Result, Stored, Table, Timestamp, Word, object};
use crate::settings::actor;
use crate::store::{
    Entry, EntryKind, GroupState, Instance, Member, MemberStatus, ObjectKind, Privilege, Run, RunStatus,
    Watched, Watcher, WorkflowRow,
};

/// A group whose lock is held.
pub struct Group {
    pub object: Rc<Object>,
    pub state: Stored<GroupState>,
}

/// Whether a group may stop what its run has only waited for.
pub fn may_operate(group_id: i32, member: &Object) -> bool {
    Object::peek(group_id)
        .and_then(|it| it.owner())
        .is_some_and(|owner| member.allows(owner, Privilege::Operate))
}

/// The entry that stops a running member, if it has been started.
fn stop_member(group: &Object, member: &Member) {
    let may_stop = |subject, id: &i64| {
        Watcher::of(subject, *id).iter().any(|watcher| watcher.run_id == member.run_id && watcher.may_stop)
    };
    if let Some(instance) =
        member.instance_id.filter(|id| may_stop(Watched::Instance, id)).and_then(Instance::by_id)
    {
        let reason = object! {"reason" => format!("{group} was stopped")}.build();
        Entry { actor: actor(), ..Entry::for_instance(EntryKind::Stop, &instance).carrying(reason) }
            .add_unless_dropped();
    }
    if let Some(run) = member.child_run_id.filter(|id| may_stop(Watched::Run, id)).and_then(Run::by_id) {
        Entry::for_object(EntryKind::StopRun, run.group_id).about(run.id).add_unless_dropped();
    }
}

impl Group {
    pub fn lock(object: Rc<Object>) -> Result<Self> {
        let state = GroupState::BY_ID.find(&[&object.id]).lock();
        let state = state.ok_or_else(|| Error::new(Code::NOT_FOUND, format!("{object} has been dropped")))?;
        Ok(Self { object, state })
    }

    pub fn plan(&self) -> Result<Rc<GroupPlan>> {
        GroupPlan::of(&self.object, self.object.version)
    }

    pub fn active_run(&self) -> Option<Stored<Run>> {
        Run::first_with(self.object.id, RunStatus::Running)
    }

    pub fn add_run(&self, run_at: Timestamp, status: RunStatus) -> Stored<Run> {
        let (group_id, version) = (self.object.id, self.object.version);
        let completed_at = (status == RunStatus::Skipped).then(now);
        Run {
            id: Run::next_id(),
            run_at,
            started_at: None,
            completed_at,
            group_id,
            version,
            running: 0,
            status,
            times: 1,
        }
        .insert()
    }

    /// Returns the run that serves the request, or None if it would overlap and is not to be queued.
    pub fn request_run(&self, run_at: Timestamp) -> Result<Option<i64>> {
        let plan = self.plan()?;
        let queues = plan.schedule.as_ref().is_some_and(|schedule| schedule.overlap == Overlap::Queue);
        match self.active_run() {
            Some(run) if GroupPlan::of(&self.object, run.version)?.realtime.is_some() => {
                self.restart_aborted(run).map(Some)
            }
            Some(_) => Ok(queues.then(|| self.add_run(run_at, RunStatus::Queued).id)),
            None => self.begin(self.add_run(run_at, RunStatus::Queued)).map(Some),
        }
    }

    /// Lists the run's members, from the rows that their workflows have now, and starts those that can.
    pub fn begin(&self, mut run: Stored<Run>) -> Result<i64> {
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
                let (run_id, instance_id, child_run_id, error) = (run.id, None, None, None);
                Member {
                    run_id,
                    instance_id,
                    child_run_id,
                    member_no,
                    place,
                    status,
                    workflow,
                    row_name,
                    member_group,
                    needs,
                    error,
                }
                .insert();
            }
        }
        let id = run.id;
        self.advance(run).map(|()| id)
    }

    fn restart_aborted(&self, run: Stored<Run>) -> Result<i64> {
        for mut member in Member::with(&run, MemberStatus::Aborted) {
            (member.error, member.instance_id, member.child_run_id) = (None, None, None);
            member.save_as(MemberStatus::Waiting);
        }
        let id = run.id;
        self.advance(run).map(|()| id)
    }

    /// Fills the free slots, and ends the run if nothing is left of it.
    fn advance(&self, mut run: Stored<Run>) -> Result<()> {
        let plan = GroupPlan::of(&self.object, run.version)?;
        // An earlier run that has opened again goes first.
        let is_behind =
            self.active_run().is_some_and(|first| (first.run_at, first.id) < (run.run_at, run.id));
        let waiting = match plan.concurrency {
            _ if is_behind => Vec::new(),
            Some(most) => suspended::next_to_start(&run, most as usize)?,
            None => Member::with(&run, MemberStatus::Waiting),
        };
        for mut member in waiting {
            run.running += 1;
            member.save_as(MemberStatus::Running);
            let watcher = Watcher::for_member(self.object.id, &member);
            match self.member_entry(&run, &member) {
                Ok(entry) => _ = entry.add(),
                Err(error) => watcher.tell(MemberStatus::Failed, Some(&error.message())),
            }
        }
        let has = |status: MemberStatus| Member::BY_STATUS.find(&[&run.id, &status]).first().is_some();
        if run.running > 0 || plan.realtime.is_some() || has(MemberStatus::Waiting) {
            run.save();
            return Ok(());
        }
        let has_failed = [MemberStatus::Failed, MemberStatus::Stopped].into_iter().any(has)
            || Member::with(&run, MemberStatus::Skipped).iter().any(recovery::was_overtaken);
        self.end(run, if has_failed { RunStatus::Failed } else { RunStatus::Finished })
    }

    fn key_of<'a>(&'a self, member: &'a Member) -> &'a str {
        if member.workflow.is_some() { member.row_name.as_deref().unwrap_or(&self.object.name) } else { "" }
    }

    /// It runs at the member's own address, as the member's owner.
    fn member_entry(&self, run: &Run, member: &Member) -> Result<Entry> {
        let ((kind, name), key) = (member.target(), self.key_of(member));
        let (target, owner) =
            (Object::named(kind, name)?, self.object.owner().expect("a group has an owner"));
        target.require(owner, Privilege::Start)?;
        let entry = Entry::new(EntryKind::Member, target.id, target.id, key).about(run.id);
        let payload =
            object! {"member_no" => member.member_no, "row_name" => member.row_name.as_ref()}.build();
        Ok(Entry { caller: Some(owner.name()), ..entry.carrying(payload) })
    }

    /// Takes in what `Watcher::tell` has left.
    pub fn take_outcome(&self, run_id: i64, outcome: &Jsonb) -> Result<()> {
        let member_no: i32 = outcome.get_integer("member_no").unwrap_or_default();
        let member = Member::find(run_id, member_no);
        let (Some(mut run), Some(mut member)) = (Run::by_id(run_id), member) else { return Ok(()) };
        let status =
            outcome.get_text("status").and_then(|word| word.parse().ok()).unwrap_or(MemberStatus::Failed);
        if let Some(id) = outcome.get_integer("subject_id") {
            *if member.workflow.is_some() { &mut member.instance_id } else { &mut member.child_run_id } =
                Some(id);
        }
        let plan = GroupPlan::of(&self.object, run.version)?;
        if member.status != MemberStatus::Running || status == MemberStatus::Running {
            member.save();
            match (member.status, status) {
                (MemberStatus::Failed | MemberStatus::Skipped, MemberStatus::Finished) => {
                    return self.recover(run, member);
                }
                (MemberStatus::Failed, _) if run.status == RunStatus::Failed => self.report_failure(&run),
                (MemberStatus::Stopped, MemberStatus::Running) => stop_member(&self.object, &member),
                // A realtime member never finishes, so what needs it follows once it runs.
                (MemberStatus::Running, _) if plan.realtime.is_some() => {
                    unblock(
                        &plan,
                        &run,
                        member.place as usize,
                        &[MemberStatus::Blocked, MemberStatus::Waiting, MemberStatus::Aborted],
                    );
                    return self.advance(run);
                }
                _ => {}
            }
            return Ok(());
        }
        run.running -= 1;
        member.error = outcome.get_text("error");
        member.save_as(if plan.realtime.is_some() { MemberStatus::Aborted } else { status });
        match member.status {
            MemberStatus::Aborted | MemberStatus::Waiting => {}
            MemberStatus::Finished => {
                unblock(&plan, &run, member.place as usize, &[&UNFINISHED[..], &UNSUCCESSFUL].concat())
            }
            MemberStatus::Skipped => {
                skip_dependants(&plan, &run, member.place as usize, Some(Member::NEEDS_SUSPENDED))
            }
            _ if plan.on_failure == OnFailure::Stop => skip_unstarted(&run),
            _ => skip_dependants(&plan, &run, member.place as usize, None),
        }
        self.advance(run)
    }

    /// Stops the active run and those that are queued behind it.
    pub fn stop_all(&self) -> Result<()> {
        let latest_active = || Run::all_with(self.object.id, RunStatus::Running).pop();
        while let Some(run) = Run::first_with(self.object.id, RunStatus::Queued).or_else(latest_active) {
            self.stop(run)?;
        }
        Ok(())
    }

    pub fn stop(&self, mut run: Stored<Run>) -> Result<()> {
        skip_unstarted(&run);
        for mut member in Member::with(&run, MemberStatus::Running) {
            member.save_as(MemberStatus::Stopped);
            stop_member(&self.object, &member);
        }
        run.running = 0;
        self.end(run, RunStatus::Stopped)
    }

    fn end(&self, mut run: Stored<Run>, status: RunStatus) -> Result<()> {
        (run.status, run.completed_at) = (status, Some(now()));
        run.save();
        let release = |outcome, error| Watcher::release(Watched::Run, run.id, outcome, error);
        match status {
            RunStatus::Failed => self.report_failure(&run),
            RunStatus::Stopped => release(MemberStatus::Stopped, Some(&self.describe_end(&run))),
            _ if Member::with(&run, MemberStatus::Skipped).is_empty() => {
                release(MemberStatus::Finished, None)
            }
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

    fn describe_end(&self, run: &Run) -> String {
        format!("run {} of {} has {}", run.id, self.object, run.status.word())
    }

    /// Before it is dropped: tells the groups that wait for its run.
    pub fn release_watchers(&self) {
        let error = format!("{} was dropped", self.object);
        for run in [RunStatus::Running, RunStatus::Failed]
            .into_iter()
            .flat_map(|it| Run::all_with(self.object.id, it))
        {
            Watcher::release(Watched::Run, run.id, MemberStatus::Stopped, Some(&error));
        }
    }

    /// Runs this group as another's member. A run that is under way is waited for.
    pub fn run_for(&self, mut watcher: Watcher, run_at: Timestamp, is_realtime: bool) -> Result<()> {
        self.pass_over_suspended()?;
        if let Some(run) = self.active_run().filter(|run| Watcher::is_being_stopped(Watched::Run, run.id)) {
            self.stop(run)?;
        }
        let active = self.active_run();
        let is_new = active.is_none();
        watcher.may_stop = is_new || may_operate(watcher.group_id, &self.object);
        let run = active.unwrap_or_else(|| self.add_run(run_at, RunStatus::Queued));
        let never_ends = is_realtime || self.plan()?.realtime.is_some();
        watcher.watch((Watched::Run, run.id), (!never_ends).then_some(run_at));
        if is_new { self.begin(run).map(drop) } else { Ok(()) }
    }
}

/// The names of a workflow's rows, or one None if it has none.
fn rows_of(workflow: &str) -> Vec<Option<String>> {
    let rows =
        Object::find(ObjectKind::Workflow, workflow).map(|it| WorkflowRow::BY_NAME.find(&[&it.id]).all());
    let names: Vec<_> = rows.into_iter().flatten().map(|row| Some(row.into_row().name)).collect();
    if names.is_empty() { vec![None] } else { names }
}
