//! A member that has failed for a problem, or was passed over while suspended, may still finish.
//! Its run then goes on, even if it had ended.

use workflow_core::definition::fleet::OnFailure;

use super::Group;
use super::needs::{reconsider, skip_unstarted};
use crate::catalog::GroupPlan;
use crate::pg::{Result, Stored, rows};
use crate::store::{Member, MemberStatus, Run, RunStatus, Watched, Watcher};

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

fn was_blocked(skipped: &Stored<Member>) -> bool {
    skipped.error.as_deref().is_none_or(|error| error == Member::NEEDS_SUSPENDED)
}

/// Whether it was skipped because a later run had started it.
pub fn was_overtaken(skipped: &Stored<Member>) -> bool {
    !was_blocked(skipped) && skipped.error.as_deref() != Some(Member::SUSPENDED)
}

impl Group {
    /// Tells the groups that wait for a run that it has failed. They go on watching while it may recover.
    pub(super) fn report_failure(&self, run: &Run) {
        let is_watching = |member: &Stored<Member>| {
            member
                .subject()
                .is_some_and(|(subject, id)| Watcher::of(subject, id).iter().any(|it| it.run_id == run.id))
        };
        let error = self.describe_end(run);
        match Member::with(run, MemberStatus::Failed).iter().any(is_watching) {
            true => Watcher::report_problem(Watched::Run, run.id, &error),
            false => Watcher::release(Watched::Run, run.id, MemberStatus::Failed, Some(&error)),
        }
    }

    pub(super) fn recover(&self, mut run: Stored<Run>, mut member: Stored<Member>) -> Result<()> {
        member.error = None;
        member.save_as(MemberStatus::Finished);
        if run.status == RunStatus::Stopped {
            return Ok(());
        }
        let later: std::collections::HashMap<i32, i64> =
            rows(STARTED_LATER, &[&run.id], |row| (row.next(), row.next()))?.into_iter().collect();
        for mut skipped in Member::with(&run, MemberStatus::Skipped).into_iter().filter(was_blocked) {
            skipped.error = later.get(&skipped.member_no).map(|id| format!("run {id} has started it since"));
            skipped.save_as(if skipped.error.is_some() {
                MemberStatus::Skipped
            } else {
                MemberStatus::Blocked
            });
        }
        let plan = GroupPlan::of(&self.object, run.version)?;
        let has_other_failure = [MemberStatus::Failed, MemberStatus::Stopped]
            .iter()
            .any(|&it| !Member::with(&run, it).is_empty());
        match plan.on_failure {
            OnFailure::Stop if has_other_failure => skip_unstarted(&run),
            _ => reconsider(&plan, &run),
        }
        (run.status, run.completed_at) = (RunStatus::Running, None);
        run.save();
        self.advance(run)
    }
}
