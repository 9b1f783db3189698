//! Taking in what has become of a run's members.

use std::collections::HashMap;

use workflow_core::definition::scheduling::OnFailure;

use super::group::Group;
use super::needs::{UNFINISHED, UNSUCCESSFUL, reconsider, skip_dependants, skip_unstarted, unblock};
use super::retention::release_nested;
use super::runs::{stop_member, was_blocked};
use crate::catalog::GroupPlan;
use crate::pg::{Locked, Result, Wait, rows};
use crate::store::{InstanceId, Member, MemberOutcome, MemberStatus, Run, RunId, RunStatus};

/// The members of `$1` that a later run has started, each with the first such run.
const STARTED_LATER: &str = "
    select own.member_no, min(later.id)
      from workflow_engine.run this
      join workflow_engine.run later
        on later.group_id = this.group_id and later.status in ('running', 'finished', 'failed', 'stopped')
       and (later.run_at, later.id) > (this.run_at, this.id)
      join workflow_engine.member other on other.run_id = later.id and other.status not in ('blocked', 'waiting', 'skipped')
      join workflow_engine.member own
        on own.run_id = this.id and own.status = 'skipped'
       and array[own.workflow, own.row_name, own.member_group] = array[other.workflow, other.row_name, other.member_group]
     where this.id = $1
     group by 1";

impl Group {
    pub fn take_outcome(&self, run_id: RunId, outcome: MemberOutcome) -> Result<()> {
        let MemberOutcome { member_no, subject_id, status, error } = outcome;
        let member = Member::find(run_id, member_no).and_then(|member| member.lock(Wait::Yes));
        let (Some(mut run), Some(mut member)) = (Run::lock_by_id(run_id), member) else { return Ok(()) };
        match subject_id {
            Some(id) if member.workflow.is_some() => member.instance_id = Some(InstanceId(id)),
            Some(id) => member.child_run_id = Some(RunId(id)),
            None => {}
        }
        if status == MemberStatus::Finished {
            release_nested(&member);
        }
        let plan = GroupPlan::of(&self.object, run.version)?;
        if member.status != MemberStatus::Running || status == MemberStatus::Running {
            member.save();
            match (member.status, status) {
                (MemberStatus::Finished | MemberStatus::Aborted, _) => {}
                (_, MemberStatus::Finished) => {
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
        (member.status, member.error) =
            (if plan.realtime.is_some() { MemberStatus::Aborted } else { status }, error);
        member.save();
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

    /// A member that has failed for a problem, was passed over while suspended or is being stopped may still
    /// finish. Its run then goes on, even if it had ended, unless it was stopped.
    fn recover(&self, mut run: Locked<Run>, mut member: Locked<Member>) -> Result<()> {
        (member.status, member.error) = (MemberStatus::Finished, None);
        member.save();
        if run.status == RunStatus::Stopped {
            return Ok(());
        }
        let later: HashMap<i32, RunId> =
            rows(STARTED_LATER, &[&run.id], |row| (row.next(), row.next()))?.into_iter().collect();
        for skipped in Member::with(&run, MemberStatus::Skipped).into_iter().filter(was_blocked) {
            match later.get(&skipped.member_no) {
                Some(id) => {
                    skipped.set_status(MemberStatus::Skipped, Some(&format!("run {id} has started it since")))
                }
                None => skipped.set_status(MemberStatus::Blocked, None),
            }
        }
        let plan = GroupPlan::of(&self.object, run.version)?;
        let has_other_failure =
            [MemberStatus::Failed, MemberStatus::Stopped].iter().any(|&it| Member::any_with(&run, it));
        match plan.on_failure {
            OnFailure::Stop if has_other_failure => skip_unstarted(&run),
            _ => reconsider(&plan, &run),
        }
        (run.status, run.completed_at) = (RunStatus::Running, None);
        run.save();
        self.advance(run)
    }
}
