//! Deleting a group's runs once their retention is over. The newest is always kept.

use super::group::Group;
use crate::clock::now;
use crate::pg::{Reckoning, Result, Span, Timestamp, execute};
use crate::store::{Entry, EntryKind, Lane, Purpose, Run, RunId};

const MOST_DELETED_AT_ONCE: usize = 100;

const DELETE_RUN: &str = "
    with members as (delete from workflow_engine.member where run_id = $1),
    watchers as (delete from workflow_engine.watcher where run_id = $1 or subject = 'run' and subject_id = $1)
    delete from workflow_engine.run where id = $1";

impl Group {
    /// The runs that ended first, each with the end of its retention.
    fn expiries(&self, count: usize) -> Result<Vec<(RunId, Timestamp)>> {
        let plan = self.plan()?;
        let Some((text, _)) = &plan.retention else { return Ok(Vec::new()) };
        let (span, reckoning) = (Span::parse(text)?, Reckoning { zone: plan.zone, has_calendar_days: false });
        let newest = Run::BY_TIME.find(&[&self.object.id]).backward().first().map(|run| run.id);
        let ended = Run::BY_END.find(&[&self.object.id]).take(count + 1);
        let others = ended.iter().filter(|run| Some(run.id) != newest);
        Ok(others.filter_map(|run| Some((run.id, reckoning.after(run.completed_at?, span)))).collect())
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
            execute(DELETE_RUN, &[&id])?;
        }
        self.arrange_pruning()
    }
}
