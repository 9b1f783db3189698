//! The changes that a migration is to make to one instance, while they are being planned.

use workflow_core::definition::{SqlId, Term};
use workflow_core::statechart::{Configuration, StateId};

use super::counterparts::Migration;
use super::renaming::LoopNames;
use crate::catalog::Workflow;
use crate::pg::{Interval, Json, Jsonb, Result, Stored, Timestamp, Word};
use crate::step::{Arming, Cause, Evaluator, TermKey, locate};
use crate::store::{Entry, Instance, Loop, Task, UndoRow};

pub(super) enum Change {
    /// Of a state of the old version.
    CancelWork(StateId),
    Withdraw(Stored<Entry>),
    /// With its new values, and the time at which it is to be due.
    KeepEntry(Stored<Entry>, Box<Entry>, Option<Timestamp>),
    /// With its new state and terms.
    KeepTask(Box<Stored<Task>>, Box<Task>),
    KeepJoin(Stored<Loop>, StateId),
    /// With the state that runs it.
    KeepUndo(Stored<UndoRow>, StateId),
    RenameLoops,
    AddTimer(StateId, usize, Arming),
    AddTimeout(Box<Task>),
    AddWork(StateId),
}

pub struct Handover<'a> {
    pub(super) migration: &'a Migration,
    pub(super) from: &'a Workflow,
    pub(super) to: &'a Workflow,
    pub(super) at: &'a Configuration,
    pub(super) cause: &'a Cause,
    /// As the new version will see it.
    pub(super) instance: Instance,
    pub(super) loop_names: LoopNames<'a>,
    pub(super) changes: Vec<Change>,
    /// The changes that a user would notice.
    pub notes: Vec<String>,
}

impl Handover<'_> {
    pub(super) fn evaluator(&self) -> Evaluator<'_> {
        Evaluator::new(self.to, &self.instance, self.at, self.cause)
    }

    pub(super) fn note(
        &mut self,
        verb: &str,
        what: &str,
        (workflow, state): (&Workflow, StateId),
        due: Option<Timestamp>,
    ) {
        let owner = match &*workflow.chart[state].name {
            "" => "the top level".to_owned(),
            name => format!("state \"{name}\""),
        };
        let due = due.map(|due| format!(", due {due}")).unwrap_or_default();
        self.notes.push(format!("{verb} {what} of {owner}{due}"));
    }

    /// A value whose SQL is unchanged stays as it was computed.
    pub(super) fn terms(
        &self,
        state: StateId,
        [old, new]: [Vec<(TermKey, SqlId)>; 2],
        stored: Option<&Jsonb>,
    ) -> Result<Option<Jsonb>> {
        let is_unchanged = |&&(key, sql): &&(TermKey, SqlId)| {
            old.iter().any(|it| it.0 == key && self.from.code.bare_sql(it.1) == self.to.code.bare_sql(sql))
        };
        let known = new.iter().filter(is_unchanged);
        let known = known.filter_map(|(key, _)| Some((key.word(), stored?.get(key.word())?.into())));
        let terms = self.evaluator().terms(&new, Some(&Json::Object(known.collect()).build()));
        terms.map_err(|error| locate(error, self.to, &self.instance.key, state, "computed value"))
    }

    /// Release 0.1 did not store it, and gave every month 30 days.
    pub(super) fn armed_at(
        &self,
        entry: &Entry,
        length: Option<workflow_core::definition::Length>,
    ) -> Result<Timestamp> {
        Ok(match (entry.armed_at, length) {
            (Some(time), _) => time,
            (None, Some(Term::Fixed(id))) => entry.due_at + Interval(-self.from.span(id)?.rough_length().0),
            (None, _) => entry.queued_at,
        })
    }

    pub(super) fn keep_entry(
        &mut self,
        state: StateId,
        entry: Stored<Entry>,
        kept: Entry,
        due: Option<Timestamp>,
    ) {
        self.changes.push(Change::KeepEntry(entry, Box::new(kept.owned_by(&self.to.chart[state].name)), due));
    }
}
