//! Running again what an ended run has not finished.

use workflow_core::definition::FailureKind;

use super::group::Group;
use super::needs::{UNSUCCESSFUL, reconsider};
use crate::catalog::GroupPlan;
use crate::pg::{Locked, Result, Stored, Table, check_stack_depth, error};
use crate::store::{Completion, Instance, Member, MemberStatus, Problem, Run, RunStatus, Watched};

pub(super) fn unsuccessful_in(run: &Run) -> Vec<Stored<Member>> {
    UNSUCCESSFUL.into_iter().flat_map(|status| Member::with(run, status)).collect()
}

/// The open problems for which its members have failed, also in nested groups. A migration's cannot be retried.
pub fn problems_in(run: &Run) -> Vec<Stored<Problem>> {
    check_stack_depth();
    let of_instance = |it: Stored<Instance>| {
        let mut problems = Problem::open_of(&it);
        problems.retain(|problem| it.is_live() && problem.kind != FailureKind::StateMissing);
        problems
    };
    let of_member = |member: &Stored<Member>| match Watched::by(member)? {
        Watched::Instance(id) => Instance::by_id(id).map(of_instance),
        Watched::Run(id) => Run::by_id(id).map(|nested| problems_in(&nested)),
    };
    Member::with(run, MemberStatus::Failed).iter().filter_map(of_member).flatten().collect()
}

/// Whether what it has started may yet finish, or has done so without its knowing.
fn goes_on(run: &Run, member: &Member) -> bool {
    let has_finished =
        |it: Stored<Instance>| it.completion == Some(Completion::Finished) && it.run_at() == Some(run.run_at);
    member.status != MemberStatus::Stopped && member.is_watching()
        || member.instance_id.and_then(Instance::by_id).is_some_and(has_finished)
}

impl Group {
    pub fn retry(&self, mut run: Locked<Run>) -> Result<()> {
        let refusal = |cause: &str| Err(error!(WRONG_STATUS, "run {} {cause}", run.id));
        let plan = GroupPlan::of(&self.object, run.version)?;
        let mut members = unsuccessful_in(&run);
        members.sort_by_key(|member| member.member_no);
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
        // A new number keeps what is still on its way for the last attempt from finding it. One whose work goes on
        // keeps its own, and a nested group's run is retried in its turn.
        for (member, number) in members.into_iter().zip(Member::last_number(&run) + 1..) {
            let (member_no, instance_id) =
                if goes_on(&run, &member) { (member.member_no, member.instance_id) } else { (number, None) };
            member.delete();
            Member {
                member_no,
                instance_id,
                status: MemberStatus::Blocked,
                error: None,
                ..member.into_row()
            }
            .insert();
        }
        reconsider(&plan, &run);
        run.status = RunStatus::Running;
        run.save();
        self.advance(run)
    }
}
