//! Running again what an ended run has not finished.

use super::group::Group;
use super::needs::{UNSUCCESSFUL, reconsider};
use crate::catalog::GroupPlan;
use crate::pg::{Locked, Result, error};
use crate::store::{Member, MemberStatus, Run, RunStatus};

impl Group {
    pub fn retry(&self, mut run: Locked<Run>) -> Result<()> {
        let refusal = |cause: &str| Err(error!(WRONG_STATUS, "run {} {cause}", run.id));
        let plan = GroupPlan::of(&self.object, run.version)?;
        let members: Vec<_> =
            UNSUCCESSFUL.into_iter().flat_map(|status| Member::with(&run, status)).collect();
        if run.completed_at.is_none() {
            return refusal("has not ended");
        } else if plan.realtime.is_some() {
            return refusal("is a realtime group's").map_err(|it| it.with_hint("Call wf_run_group."));
        } else if run.times > 1 {
            let hint = "Call wf_run_group with each run_at from wf_schedule_preview.";
            return refusal("stands for several missed times").map_err(|it| it.with_hint(hint));
        } else if run.started_at.is_some() && members.is_empty() {
            return refusal("has no member that failed or was skipped");
        }
        run.completed_at = None;
        if run.started_at.is_none() {
            run.status = RunStatus::Queued;
            run.save();
            return if self.active_run().is_some() { Ok(()) } else { self.begin(run).map(drop) };
        }
        // A nested group's run is retried in its turn, so that its finished members do not run twice.
        for member in members {
            member.update(|it| (it.status, it.error, it.instance_id) = (MemberStatus::Blocked, None, None));
        }
        reconsider(&plan, &run);
        run.status = RunStatus::Running;
        run.save();
        self.advance(run)
    }
}
