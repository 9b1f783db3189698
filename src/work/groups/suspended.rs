//! Suspended members must not hold up the others, in their own run or in later ones.

use crate::catalog::Object;
use crate::clock::now;
use crate::pg::{Result, Stored, check_stack_depth};
use crate::store::{Member, MemberStatus, Run, RunStatus};

fn is_suspended(member: &Member) -> Result<bool> {
    if let Some(nested) = member.child_run_id.and_then(Run::by_id) {
        check_stack_depth();
        return Ok(nested.status == RunStatus::Running && held_up_by(&nested)?.is_some());
    }
    let (kind, name) = member.target();
    let until = Object::find(kind, name).map(|it| it.suspended_until(member.row_name.as_deref(), now()));
    Ok(until.transpose()?.flatten().is_some())
}

/// The members that could run, if all of them are suspended.
pub(super) fn held_up_by(run: &Run) -> Result<Option<Vec<Stored<Member>>>> {
    let members =
        [MemberStatus::Running, MemberStatus::Waiting].into_iter().flat_map(|it| Member::with(run, it));
    let suspended = members.map(|member| Ok(is_suspended(&member)?.then_some(member)));
    Ok(suspended.collect::<Result<Option<Vec<_>>>>()?.filter(|members| !members.is_empty()))
}

/// Whether it has members, and none has finished, even in a nested group.
pub(super) fn has_skipped_all(run: &Run) -> bool {
    check_stack_depth();
    let is_skipped_whole = |member: &Stored<Member>| {
        member.child_run_id.and_then(Run::by_id).is_none_or(|it| has_skipped_all(&it))
    };
    Member::last_number(run) > 0
        && !Member::any_with(run, MemberStatus::Finished)
        && Member::with(run, MemberStatus::Skipped).iter().all(is_skipped_whole)
}

/// A suspended member would only block its slot, so it gets one that no other member wants, and not the last
/// while others may still come to want it.
pub fn next_to_start(run: &Run, slots: usize) -> Result<Vec<Stored<Member>>> {
    let free = slots.saturating_sub(run.running as usize);
    let (mut ready, mut suspended) = (Vec::new(), Vec::new());
    let failure = Member::BY_STATUS.find(&[&run.id, &MemberStatus::Waiting]).find_map(|member| {
        match is_suspended(&member) {
            _ if ready.len() == free => return Some(Ok(())),
            Ok(true) => suspended.extend((suspended.len() < free).then_some(member)),
            Ok(false) => ready.push(member),
            Err(error) => return Some(Err(error)),
        }
        None
    });
    failure.transpose()?;
    if !suspended.is_empty() && ready.len() < free {
        let running = Member::with(run, MemberStatus::Running)
            .iter()
            .map(|it| is_suspended(it))
            .collect::<Result<Vec<_>>>()?;
        let blocking = running.iter().filter(|&&it| it).count();
        let is_stalled = ready.is_empty() && blocking == running.len();
        let room =
            if is_stalled { free } else { (slots - 1).saturating_sub(blocking).min(free - ready.len()) };
        ready.extend(suspended.into_iter().take(room));
    }
    Ok(ready)
}
