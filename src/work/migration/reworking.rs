//! What becomes of a state's work in another version.

use std::mem::discriminant;

use workflow_core::definition::{self, Undo, Work};
use workflow_core::statechart::StateId;

use super::changes::{Change, Handover};
use super::pairing::amount;
use crate::catalog::Workflow;
use crate::clock::now;
use crate::pg::{Jsonb, Result, Stored};
use crate::step::computed_for;
use crate::store::{Entry, EntryKind, Lane, Task, TaskStatus, UndoRow};
use crate::work::compensation::Origin;
use crate::work::loops::joins;
use crate::work::owned::work_of;
use crate::work::tasks::opening::timeout_of;

impl Handover<'_> {
    pub(super) fn add_work(&mut self, state: StateId) {
        if let Some(work) = work_of(self.to, state) {
            self.note("add", work.name(), (self.to, state), None);
            self.changes.push(Change::AddWork(state));
        }
    }

    fn is_same_work(&self, old: Option<&Work>, new: Option<&Work>) -> bool {
        match (old, new) {
            (Some(Work::Join(old)), Some(Work::Join(new))) => {
                *self.loop_names.get(&*old.loop_name).unwrap_or(&&*old.loop_name) == new.loop_name
            }
            _ => old.map(discriminant) == new.map(discriminant),
        }
    }

    /// Its result will go to the new version, so it takes that one's form. `state` has its keys there.
    fn carry_task(
        &mut self,
        task: &mut Task,
        (version, name): (i32, &str),
        (state, keys): (StateId, &definition::Task),
    ) -> Result<()> {
        if task.keys_version.is_none() {
            (task.keys_version, task.keys_state) = (Some(version), Some(name.to_owned()));
        }
        let form = keys.form.map(|id| self.to.constant(id)).transpose()?;
        if form != task.form {
            self.note("change", "form", (self.to, state), None);
            let old = std::mem::replace(&mut task.form, form);
            if task.status == TaskStatus::Claimed {
                task.claimed_form.get_or_insert(old.unwrap_or_else(Jsonb::null));
            }
        }
        Ok(())
    }

    pub(super) fn work(
        &mut self,
        (old, new): (StateId, Option<StateId>),
        task: Option<Stored<Task>>,
        mut entries: Vec<Stored<Entry>>,
    ) -> Result<()> {
        let (from, to) = (self.from, self.to);
        let work = from.extras(old).work.as_ref();
        let Some(new) = new.filter(|&new| self.is_same_work(work, to.extras(new).work.as_ref())) else {
            work_of(from, old).inspect(|work| self.note("cancel", work.name(), (from, old), None));
            self.changes.push(Change::CancelWork(old));
            self.changes.extend(entries.into_iter().map(Change::Withdraw));
            new.inspect(|&new| self.add_work(new));
            return Ok(());
        };
        let computed = || [work, to.extras(new).work.as_ref()].map(computed_for);
        match work {
            Some(Work::Task(_)) => {
                if let (Some(task), Some(Work::Task(keys))) = (task, &to.extras(new).work) {
                    let timeout = entries.iter().position(|entry| entry.kind == EntryKind::Timeout);
                    let (terms, state) =
                        (self.terms(new, computed(), task.terms.as_ref())?, to.chart[new].name.to_string());
                    let undo_version = to.extras(new).undo.as_ref().map(|_| to.version);
                    let mut kept = Box::new(Task { terms, state, undo_version, ..Task::clone(&task) });
                    self.carry_task(&mut kept, (from.version, &from.chart[old].name), (new, keys))?;
                    self.timeout((old, new), &kept, timeout.map(|index| entries.swap_remove(index)))?;
                    self.changes.push(Change::KeepTask(Box::new(task), kept));
                }
            }
            Some(Work::Join(join)) => {
                let checklist = joins::joined_checklist(&self.instance, join, &from.chart[old].name);
                self.changes.extend(checklist.map(|it| Change::KeepJoin(it, new)));
            }
            Some(Work::Compensate(_)) => {
                let undo = UndoRow::run_by(self.instance.id, &from.chart[old].name);
                if let Some(task) = task {
                    let mut kept =
                        Box::new(Task { state: to.chart[new].name.to_string(), ..Task::clone(&task) });
                    if let Some(undo) = &undo
                        && let Some((state, Undo::Task(keys))) =
                            self.migration.undo_for(from, &Origin::of(undo))
                    {
                        self.carry_task(&mut kept, (undo.version, &undo.state), (state, keys))?;
                    }
                    self.changes.push(Change::KeepTask(Box::new(task), kept));
                }
                self.changes.extend(undo.map(|undo| Change::KeepUndo(undo, new)));
                // Cancelling another compensation would wake it under its old name.
                let is_asleep =
                    |it: &mut Stored<Entry>| it.kind == EntryKind::Compensate && it.lane == Lane::Dormant;
                for entry in entries.extract_if(.., is_asleep) {
                    self.changes.extend([Change::Withdraw(entry), Change::AddWork(new)]);
                }
            }
            // It has only its entry.
            Some(Work::Job(_)) | None => {}
        }
        for entry in entries {
            let mut kept = Entry::clone(&entry);
            if entry.kind == EntryKind::Job && matches!(work, Some(Work::Job(_))) {
                kept.terms = self.terms(new, computed(), entry.terms.as_ref())?;
            }
            self.keep_entry(new, entry, kept, None);
        }
        Ok(())
    }

    fn timeout(
        &mut self,
        (old, new): (StateId, StateId),
        task: &Task,
        entry: Option<Stored<Entry>>,
    ) -> Result<()> {
        let (from, to) = (self.from, self.to);
        let stated = |workflow: &Workflow, state| workflow.extras(state).work.as_ref()?.timeout();
        let amount_in = |workflow, state| stated(workflow, state).map(|it| amount(workflow, it)).transpose();
        let is_changed = amount_in(from, old)? != amount_in(to, new)?;
        match (entry, timeout_of(to, new, task)?) {
            (Some(entry), None) => {
                self.note("cancel", "timeout", (from, old), None);
                self.changes.push(Change::Withdraw(entry));
            }
            (Some(entry), Some(span)) if is_changed && entry.attempts == 0 => {
                let start = self.armed_at(&entry, stated(from, old))?;
                let due = Some(to.after(start, span)?.max(now()));
                self.note("move", "timeout", (to, new), due);
                self.keep_entry(new, entry.clone(), Entry::clone(&entry).armed(start), due);
            }
            (Some(entry), Some(_)) => self.keep_entry(new, entry.clone(), entry.into_row(), None),
            (None, Some(span)) if is_changed && task.status != TaskStatus::Failed => {
                self.note("add", "timeout", (to, new), Some(to.after(task.ready_at.max(now()), span)?));
                self.changes.push(Change::AddTimeout(Box::new(task.clone())));
            }
            (None, _) => {}
        }
        Ok(())
    }
}
