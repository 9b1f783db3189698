//! Which of a run's members may start, by what they need.

use crate::catalog::GroupPlan;
use crate::store::{Member, MemberStatus, Run};

pub const UNFINISHED: [MemberStatus; 3] =
    [MemberStatus::Blocked, MemberStatus::Waiting, MemberStatus::Running];
pub const UNSUCCESSFUL: [MemberStatus; 4] =
    [MemberStatus::Failed, MemberStatus::Skipped, MemberStatus::Stopped, MemberStatus::Aborted];

fn place_has(run: &Run, place: usize, statuses: &[MemberStatus]) -> bool {
    statuses
        .iter()
        .any(|status| Member::BY_STATUS.find(&[&run.id, status, &(place as i32)]).first().is_some())
}

fn dependants(plan: &GroupPlan, place: usize) -> impl Iterator<Item = usize> {
    (0..plan.members.len()).filter(move |&it| plan.members[it].needs.binary_search(&place).is_ok())
}

/// Returns whether any member was blocked there.
fn change_blocked(run: &Run, place: usize, status: MemberStatus, error: Option<&str>) -> bool {
    let blocked = Member::BY_STATUS.find(&[&run.id, &MemberStatus::Blocked, &(place as i32)]).all();
    blocked.iter().for_each(|member| member.set_status(status, error));
    !blocked.is_empty()
}

/// Frees those that need `place`, if none of what they need has a member with a status in `unmet`.
pub fn unblock(plan: &GroupPlan, run: &Run, place: usize, unmet: &[MemberStatus]) {
    if place_has(run, place, unmet) {
        return;
    }
    for dependant in dependants(plan, place) {
        if plan.members[dependant].needs.iter().rev().all(|&need| !place_has(run, need, unmet)) {
            change_blocked(run, dependant, MemberStatus::Waiting, None);
        }
    }
}

pub fn skip_dependants(plan: &GroupPlan, run: &Run, place: usize, error: Option<&str>) {
    let mut failed = vec![place];
    while let Some(place) = failed.pop() {
        failed.extend(
            dependants(plan, place).filter(|&it| change_blocked(run, it, MemberStatus::Skipped, error)),
        );
    }
}

pub fn skip_unstarted(run: &Run) {
    for status in [MemberStatus::Blocked, MemberStatus::Waiting] {
        Member::with(run, status)
            .iter()
            .for_each(|member| _ = member.update(|it| it.status = MemberStatus::Skipped));
    }
}

/// Decides afresh for every member that is blocked.
pub fn reconsider(plan: &GroupPlan, run: &Run) {
    let places = 0..plan.members.len();
    for place in places.clone().filter(|&it| place_has(run, it, &UNSUCCESSFUL)) {
        let skipped = Member::BY_STATUS.find(&[&run.id, &MemberStatus::Skipped, &(place as i32)]).first();
        let reason = skipped.and_then(|it| it.into_row().error);
        let is_suspended =
            [Some(Member::SUSPENDED), Some(Member::NEEDS_SUSPENDED)].contains(&reason.as_deref());
        skip_dependants(plan, run, place, is_suspended.then_some(Member::NEEDS_SUSPENDED));
    }
    let unmet = [&UNFINISHED[..], &UNSUCCESSFUL].concat();
    for place in places.filter(|&it| plan.members[it].needs.iter().all(|&need| !place_has(run, need, &unmet)))
    {
        change_blocked(run, place, MemberStatus::Waiting, None);
    }
}
