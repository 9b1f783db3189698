//! What becomes of an instance's timers and work in another version. All is planned before anything is
//! changed, since two states may swap their names, and so that a dry run can show it.

use std::collections::HashSet;

use workflow_core::definition::{ConstantId, Work};
use workflow_core::statechart::{Configuration, StateId, done_state};

use super::changes::{Change, Handover};
use super::counterparts::Migration;
use super::renaming::{rename_loops, renamed_loops};
use crate::catalog::{Workflow, check_size};
use crate::pg::{Jsonb, Result, Stored, Wait, check_for_interrupts};
use crate::step::{Cause, Live, computed, keep_result, load_configuration};
use crate::store::{Entry, EntryKind, Instance, Lane, Loop, Task};
use crate::work::loops::joins;
use crate::work::owned::{self, work_of};
use crate::work::tasks::opening::arm_timeout;
use crate::work::timers;

impl<'a> Handover<'a> {
    /// Unless it `locks` the instance's tasks, it can only be shown.
    pub fn plan(
        migration: &'a Migration,
        (from, instance): (&'a Workflow, &Instance),
        (at, cause): (&'a Configuration, &'a Cause),
        locks: bool,
    ) -> Result<Self> {
        let (to, before) = (&migration.to, load_configuration(from, instance)?);
        let copy = Instance { unarmed: None, ..instance.clone() };
        let loop_names = renamed_loops(migration, from, instance, &before);
        let changes = (!loop_names.is_empty()).then_some(Change::RenameLoops).into_iter().collect();
        let mut plan =
            Self { migration, from, to, at, cause, instance: copy, loop_names, changes, notes: Vec::new() };
        plan.adapt_instance()?;
        let mut kept = HashSet::new();
        for &old in &before.active {
            let name = &*from.chart[old].name;
            // A claim locks the task and then adds its lease, so the task comes first.
            let task = matches!(from.extras(old).work, Some(Work::Task(_) | Work::Compensate(_))).then(
                || match locks {
                    true => Task::open_in(plan.instance.id, name).map(Stored::into_stored),
                    false => Task::last_in(plan.instance.id, name).filter(|task| task.is_open()),
                },
            );
            let entries = Entry::of_state(plan.instance.id, name);
            let (timers, others) = entries.into_iter().partition(|entry| entry.kind == EntryKind::Timer);
            let new = migration.counterpart(from, old).filter(|&new| at.contains(new) && kept.insert(new));
            plan.timers((old, new), timers, instance.unarmed_in(name).collect())?;
            plan.work((old, new), task.flatten(), others)?;
        }
        for &new in at.active.iter().filter(|new| !kept.contains(new)) {
            (0..to.extras(new).timers.len()).try_for_each(|number| plan.add_timer(new, number))?;
            plan.add_work(new);
        }
        Ok(plan)
    }

    /// Its parameters, the defaults that it lacks, and the top level's computed values.
    fn adapt_instance(&mut self) -> Result<()> {
        let (to, instance) = (self.to, &mut self.instance);
        let over = |defaults: Option<ConstantId>, own: Option<&Jsonb>, name| -> Result<_> {
            let Some(defaults) = defaults.map(|id| to.constant(id)).transpose()? else {
                return Ok(own.cloned());
            };
            let merged = own.map_or(defaults.clone(), |own| defaults.merged(own));
            check_size(name, &merged).map(|()| Some(merged))
        };
        instance.params = to.values_after_migration(instance)?;
        instance.data = over(to.data, Some(&instance.data), "data")?.expect("it had some");
        instance.private = over(to.private, instance.private.as_ref(), "private")?;
        let policies = [self.from, to].map(|workflow| computed(None, workflow.retry));
        self.instance.terms = self.terms(StateId::ROOT, policies, self.instance.terms.as_ref())?;
        Ok(())
    }

    /// Returns its notes.
    pub fn carry_out(mut self, live: &mut Live) -> Result<Vec<String>> {
        let Instance { params, data, private, terms, unarmed, .. } = self.instance;
        live.unarmed = unarmed;
        (live.params, live.data, live.private, live.terms) = (params, data, private, terms);
        (live.workflow, live.version, live.is_migrating) = (self.to.clone(), self.to.version, false);
        // What is cancelled is found by its old name, and what is added may take that name.
        self.changes.sort_by_key(|change| match change {
            Change::Withdraw(_) => 0,
            Change::CancelWork(_) => 1,
            Change::KeepEntry(..) | Change::KeepTask(..) | Change::KeepJoin(..) | Change::KeepUndo(..) => 2,
            Change::RenameLoops => 3,
            Change::AddTimer(..) | Change::AddTimeout(_) | Change::AddWork(_) => 4,
        });
        let (mut step, mut checklists) = (live.as_step(self.cause), Vec::new());
        for change in self.changes {
            check_for_interrupts();
            match change {
                Change::CancelWork(state) => {
                    let name = &self.from.chart[state].name;
                    work_of(self.from, state)
                        .map(|work| work.cancel(step.cx, step.instance, name))
                        .transpose()?;
                }
                Change::Withdraw(entry) => owned::withdraw(&mut step, &entry),
                // Saving it also undoes a round of the old version's job that is under way.
                Change::KeepEntry(entry, kept, None) => _ = entry.update(|it| *it = *kept),
                Change::KeepEntry(entry, kept, Some(due)) => {
                    if let Some(mut entry) = entry.lock(Wait::Yes) {
                        *entry = kept.due(due);
                        entry.move_to(Lane::Step, due);
                    }
                }
                Change::KeepTask(task, kept) => _ = task.update(|it| *it = *kept),
                Change::KeepJoin(checklist, state) => {
                    checklist.update(|it| it.joined_by = Some(self.to.chart[state].name.to_string()));
                    checklists.push(checklist.id);
                }
                Change::KeepUndo(undo, state) => {
                    _ = undo.update(|it| it.run_by = Some(self.to.chart[state].name.to_string()))
                }
                Change::RenameLoops => rename_loops(step.instance.id, &self.loop_names),
                Change::AddTimer(state, number, arming) => timers::arm(&step, state, number, arming),
                Change::AddTimeout(task) => arm_timeout(self.to, &task)?,
                Change::AddWork(state) => owned::begin_work(&mut step, state, self.at)?,
            }
        }
        timers::follow_all(&mut step, self.at)?;
        // A new join that is done at once ends in a step of its own.
        for (event, payload) in std::mem::take(&mut step.internal) {
            let state = done_state(&event).expect("no action has run");
            keep_result(step.cx, step.instance, state, &self.cause.done(state, payload));
        }
        // Its `until` may have changed.
        checklists.into_iter().filter_map(Loop::by_id).for_each(|checklist| joins::watch(live, &checklist));
        Ok(self.notes)
    }
}
