//! Deleting a group's runs once their retention is over. The newest is always kept, and so is one that a retry of
//! another group's run would go on with.

use super::group::Group;
use super::needs::{UNFINISHED, UNSUCCESSFUL};
use crate::clock::now;
use crate::pg::{Reckoning, Result, Span, Timestamp, execute};
use crate::store::{Entry, EntryKind, Lane, Member, MemberStatus, ObjectId, Purpose, Run, RunId};

const MOST_DELETED_AT_ONCE: usize = 100;

const DELETE_RUN: &str = "
    with members as (delete from workflow_engine.member where run_id = $1),
    watchers as (delete from workflow_engine.watcher where run_id = $1 or subject = 'run' and subject_id = $1)
    delete from workflow_engine.run where id = $1";

/// Only it knows which of its members have finished.
fn is_needed(id: RunId) -> bool {
    Member::BY_CHILD_RUN.find(&[&id]).all().iter().any(|member| member.status != MemberStatus::Finished)
}

fn newest(group_id: ObjectId) -> Option<RunId> {
    Run::BY_TIME.find(&[&group_id]).backward().first().map(|run| run.id)
}

/// The member has finished or is to be deleted, so its nested run need no longer be kept.
pub(super) fn release_nested(member: &Member) {
    if let Some(run) =
        member.child_run_id.and_then(Run::by_id).filter(|it| newest(it.group_id) != Some(it.id))
    {
        Entry::for_object(Purpose::Prune, run.group_id).add();
    }
}

fn release_all_nested(run_id: RunId) {
    for status in UNSUCCESSFUL.iter().chain(&UNFINISHED) {
        Member::BY_STATUS.find(&[&run_id, status]).all().iter().for_each(|member| release_nested(member));
    }
}

impl Group {
    /// Before it is dropped.
    pub(super) fn release_nested_runs(&self) {
        Run::BY_TIME.find(&[&self.object.id]).for_each(|run| release_all_nested(run.id));
    }

    /// The runs that ended first, each with the end of its retention.
    fn expiries(&self, count: usize) -> Result<Vec<(RunId, Timestamp)>> {
        let plan = self.plan()?;
        let Some((text, _)) = &plan.retention else { return Ok(Vec::new()) };
        let (span, reckoning) = (Span::parse(text)?, Reckoning { zone: plan.zone, has_calendar_days: false });
        let newest = newest(self.object.id);
        let mut expiries = Vec::new();
        Run::BY_END.find(&[&self.object.id]).find_map(|run| {
            if Some(run.id) != newest && !is_needed(run.id) {
                expiries.extend(run.completed_at.map(|end| (run.id, reckoning.after(end, span))));
            }
            (expiries.len() == count).then_some(())
        });
        Ok(expiries)
    }

    /// After a run has been added or has ended, or the definition has changed.
    pub(super) fn arrange_pruning(&self) -> Result<()> {
        let Some(&(_, due)) = self.expiries(1)?.first() else { return Ok(()) };
        let entries = Entry::in_lane(self.object.id, "", Lane::Step);
        let waiting = entries.iter().find(|entry| entry.kind == EntryKind::Prune);
        if waiting.is_none_or(|entry| entry.due_at > due && entry.delete()) {
            Entry::for_object(Purpose::Prune, self.object.id).due(due).add();
        }
        Ok(())
    }

    pub fn prune(&self) -> Result<()> {
        for (id, _) in self.expiries(MOST_DELETED_AT_ONCE)?.into_iter().filter(|&(_, due)| due <= now()) {
            release_all_nested(id);
            execute(DELETE_RUN, &[&id])?;
        }
        self.arrange_pruning()
    }
}
