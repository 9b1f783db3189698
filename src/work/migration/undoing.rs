//! What is to be undone follows its state, if that still has an undo. Otherwise it stays with its version, and
//! lists the states of the new one that are to run it.

use std::mem::discriminant;

use workflow_core::definition::{Undo, Work};
use workflow_core::statechart::StateId;

use super::counterparts::Migration;
use crate::catalog::Workflow;
use crate::pg::{Result, Stored};
use crate::step::Live;
use crate::store::{InstanceId, Task, UndoRow, UndoStatus};
use crate::work::compensation::{self, Origin};
use crate::work::tasks::closing;
use crate::work::undos;

fn unfinished(instance_id: InstanceId) -> impl Iterator<Item = Stored<UndoRow>> {
    [UndoStatus::Recorded, UndoStatus::Running]
        .into_iter()
        .flat_map(move |status| UndoRow::BY_STATUS.find(&[&instance_id, &status]).all())
}

/// Those whose claim may yet have to be undone.
fn doubtful(instance_id: InstanceId) -> impl Iterator<Item = (Origin, Stored<Task>)> {
    closing::awaited(instance_id).filter_map(|task| Some((Origin::of_task(&task)?, task)))
}

fn compensating(workflow: &Workflow) -> impl Iterator<Item = StateId> {
    workflow.chart.ids().filter(|&id| matches!(workflow.extras(id).work, Some(Work::Compensate(_))))
}

impl Migration {
    /// None also if another state takes over its name.
    fn match_of(&self, from: &Workflow, name: &str) -> Option<StateId> {
        let is_taken = |(old, new): (&String, &String)| new == name && from.chart.find(old).is_some();
        match from.chart.find(name).filter(|_| self.state_map.contains_key(name)) {
            Some(state) => self.counterpart(from, state),
            None => self.to.chart.find(name).filter(|_| !self.state_map.iter().any(is_taken)),
        }
    }

    /// One that has been left behind has its name from a version before `from`, where another state may have it now.
    fn successor(&self, from: &Workflow, origin: &Origin) -> Option<StateId> {
        match (&origin.undone_by, &origin.successor) {
            _ if origin.version == self.to.version => self.to.chart.find(&origin.state),
            (None, _) => self.match_of(from, &origin.state),
            (_, Some(name)) => self.match_of(from, name),
            (_, None) => {
                self.match_of(from, &origin.state).filter(|_| from.chart.find(&origin.state).is_none())
            }
        }
    }

    pub(super) fn undo_for(&self, from: &Workflow, origin: &Origin) -> Option<(StateId, &Undo)> {
        let state = self.successor(from, origin)?;
        self.to.extras(state).undo.as_ref().map(|undo| (state, undo))
    }

    /// A state that is gone counts as lying in its nearest ancestor, and stays in reach of what has reached it.
    fn undoers(&self, from: &Workflow, origin: &Origin) -> Result<Vec<String>> {
        let (to, own) = (&self.to, from.at_version(origin.version)?);
        let (successor, mut ancestors) =
            (self.successor(from, origin), own.chart.ancestors(own.state(&origin.state)?));
        let place = successor
            .or_else(|| ancestors.find_map(|id| self.match_of(from, &own.chart[id].name)))
            .unwrap_or(StateId::ROOT);
        let is_gone = successor.is_none();
        let earlier: Vec<_> = compensating(from)
            .filter(|&id| is_gone && origin.is_undone_by(from, id))
            .filter_map(|id| self.counterpart(from, id))
            .collect();
        let undoers =
            compensating(to).filter(|id| earlier.contains(id) || compensation::covers(to, *id, place));
        Ok(undoers.map(|id| to.chart[id].name.to_string()).collect())
    }

    /// A state without a match whose undo nothing would run, though the new version still compensates.
    pub(super) fn stranded_undo(&self, from: &Workflow, instance_id: InstanceId) -> Result<Option<String>> {
        let recorded = unfinished(instance_id).map(|undo| Origin::of(&undo));
        // Cancelling one of these may leave something to undo.
        let is_begun =
            |task: &&Stored<Task>| task.is_open() && (task.lease_until.is_some() || task.is_outcome_unknown);
        let tasks = compensating(from).next().map(|_| Task::BY_STATE.find(&[&instance_id]).all());
        let begun = tasks.iter().flatten().filter(is_begun).filter_map(|task| Origin::of_task(task));
        for origin in recorded.chain(begun).chain(doubtful(instance_id).map(|it| it.0)) {
            if self.successor(from, &origin).is_none()
                && compensating(from).any(|id| origin.is_undone_by(from, id))
                && compensating(&self.to).next().is_some()
                && self.undoers(from, &origin)?.is_empty()
            {
                return Ok(Some(origin.state));
            }
        }
        Ok(None)
    }

    fn carried(&self, from: &Workflow, origin: Origin) -> Result<Origin> {
        let name = |state: StateId| self.to.chart[state].name.to_string();
        Ok(match self.undo_for(from, &origin) {
            Some((state, _)) => {
                Origin { state: name(state), version: self.to.version, undone_by: None, successor: None }
            }
            None => Origin {
                undone_by: Some(self.undoers(from, &origin)?),
                successor: self.successor(from, &origin).map(name),
                ..origin
            },
        })
    }

    pub(super) fn carry_undos(&self, from: &Workflow, live: &Live) -> Result<()> {
        for undo in UndoRow::running(live.id) {
            if let Some((run_by, (_, new))) =
                undo.run_by.as_ref().zip(self.undo_for(from, &Origin::of(&undo)))
            {
                let (workflow, state) = undos::definition_of(from, &undo)?;
                if workflow.extras(state).undo.as_ref().map(discriminant) != Some(discriminant(new)) {
                    compensation::begin_anew(live, run_by)?;
                }
            }
        }
        for undo in unfinished(live.id) {
            let Origin { state, version, undone_by, successor } = self.carried(from, Origin::of(&undo))?;
            undo.update(|it| {
                (it.state, it.version, it.undone_by, it.successor) = (state, version, undone_by, successor)
            });
        }
        for (origin, task) in doubtful(live.id) {
            let Origin { state, version, undone_by, successor } = self.carried(from, origin)?;
            task.update(|it| {
                *it.opened_in.as_mut().unwrap_or(&mut it.state) = state;
                (it.undo_version, it.undone_by, it.successor) = (Some(version), undone_by, successor);
            });
        }
        Ok(())
    }
}
