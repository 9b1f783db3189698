//! What becomes of an instance's timers and work in another version. All is planned before anything is
//! changed, since two states may swap their names, and so that a dry run can show it.

use std::collections::HashSet;
use std::mem::discriminant;

use workflow_core::definition::{self, ConstantId, Due, SqlId, Term, Undo, Work};
use workflow_core::statechart::{Configuration, StateId, done_state};

use super::counterparts::Migration;
use super::pairing::{self, Timing, amount, bare_sql};
use super::renaming::{LoopNames, rename_loops, renamed_loops};
use super::renewal::Renewal;
use crate::catalog::{Workflow, check_size};
use crate::clock::{at_time, now};
use crate::pg::{Interval, Json, Jsonb, Result, Span, Stored, Timestamp, Wait, Word, check_for_interrupts};
use crate::step::{
    Arming, Cause, Evaluator, Live, TermKey, computed, computed_for, keep_result, load_configuration, locate,
};
use crate::store::{Entry, EntryKind, Instance, Lane, Loop, Purpose, Task, TaskStatus, UndoRow};
use crate::work::loops::joins;
use crate::work::owned::{self, work_of};
use crate::work::tasks::opening::{arm_timeout, timeout_of};
use crate::work::{timers, undos};

enum Change {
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
    from: &'a Workflow,
    to: &'a Workflow,
    at: &'a Configuration,
    cause: &'a Cause,
    /// As the new version will see it.
    instance: Instance,
    loop_names: LoopNames<'a>,
    changes: Vec<Change>,
    /// The changes that a user would notice.
    pub notes: Vec<String>,
}

fn timer_number(entry: &Entry) -> usize {
    let Purpose::Timer(number) = entry.purpose() else { unreachable!("it is a timer's") };
    number
}

fn timer_name(workflow: &Workflow, state: StateId, number: usize) -> String {
    let id = workflow.extras(state).timers[number].id.as_ref();
    id.map_or_else(|| format!("timer {}", number + 1), |id| format!("timer \"{id}\""))
}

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
        let loop_names = renamed_loops(migration, from);
        let changes = (!loop_names.is_empty()).then_some(Change::RenameLoops).into_iter().collect();
        let mut plan = Self { from, to, at, cause, instance: copy, loop_names, changes, notes: Vec::new() };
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
            plan.timers(migration, (old, new), timers, instance.unarmed_in(name).collect())?;
            plan.work(migration, (old, new), task.flatten(), others)?;
        }
        for &new in at.active.iter().filter(|new| !kept.contains(new)) {
            (0..to.extras(new).timers.len()).try_for_each(|number| plan.add_timer(new, number))?;
            plan.add_work(new);
        }
        Ok(plan)
    }

    fn evaluator(&self) -> Evaluator<'_> {
        Evaluator::new(self.to, &self.instance, self.at, self.cause)
    }

    fn note(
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

    /// A value whose SQL is unchanged stays as it was computed.
    fn terms(
        &self,
        state: StateId,
        [old, new]: [Vec<(TermKey, SqlId)>; 2],
        stored: Option<&Jsonb>,
    ) -> Result<Option<Jsonb>> {
        let is_unchanged = |&&(key, sql): &&(TermKey, SqlId)| {
            old.iter().any(|it| it.0 == key && bare_sql(self.from, it.1) == bare_sql(self.to, sql))
        };
        let known = new.iter().filter(is_unchanged);
        let known = known.filter_map(|(key, _)| Some((key.word(), stored?.get(key.word())?.into())));
        let terms = self.evaluator().terms(&new, Some(&Json::Object(known.collect()).build()));
        terms.map_err(|error| locate(error, self.to, &self.instance.key, state, "computed value"))
    }

    fn arming(&self, state: StateId, number: usize) -> Result<Option<Arming>> {
        let arming = self.evaluator().arming(self.to.extras(state).timers[number].when);
        arming.map_err(|error| locate(error, self.to, &self.instance.key, state, "timer"))
    }

    fn add_timer(&mut self, state: StateId, number: usize) -> Result<()> {
        check_for_interrupts();
        match self.arming(state, number)? {
            Some(arming) => {
                self.note("add", &timer_name(self.to, state, number), (self.to, state), Some(arming.due));
                self.changes.push(Change::AddTimer(state, number, arming));
            }
            None => self.instance.note_unarmed(&self.to.chart[state].name, number),
        }
        Ok(())
    }

    /// `unarmed` are the numbers of the old state's timers that had no time.
    fn timers(
        &mut self,
        migration: &Migration,
        (old, new): (StateId, Option<StateId>),
        entries: Vec<Stored<Entry>>,
        mut unarmed: HashSet<usize>,
    ) -> Result<()> {
        let old_marks = pairing::marks(self.from, old, |id| migration.counterpart(self.from, id))?;
        let new_marks = new.map(|new| pairing::marks(self.to, new, Some)).transpose()?.unwrap_or_default();
        let numbers = pairing::pair(&old_marks, &new_marks);
        let is_retimed = |old: usize, new: usize| old_marks[old].timing != new_marks[new].timing;
        let mut is_settled = vec![false; new_marks.len()];
        for entry in entries {
            check_for_interrupts();
            let old_number = timer_number(&entry);
            let counterpart = new.zip(numbers[old_number]);
            let still_follows =
                counterpart.is_some_and(|(new, number)| self.to.extras(new).timers[number].when.follows);
            if entry.lane == Lane::Dormant && !still_follows {
                unarmed.extend(Some(old_number).filter(|_| timers::fired_at(&entry).is_none()));
                self.changes.push(Change::Withdraw(entry));
                continue;
            }
            let Some((new, number)) = counterpart else {
                self.cancel_timer(old, entry);
                continue;
            };
            is_settled[number] = true;
            // A dormant one is computed again once all is carried out.
            let is_retimed = is_retimed(old_number, number) && entry.lane != Lane::Dormant;
            self.keep_timer((old, new), number, entry, is_retimed)?;
        }
        let Some(new) = new else { return Ok(()) };
        for (old_number, number) in numbers.into_iter().enumerate().filter_map(|(old, new)| Some((old, new?)))
        {
            let had_no_time = unarmed.contains(&old_number) || old_marks[old_number].timing == Timing::Never;
            let is_spent = !had_no_time && !matches!(new_marks[number].timing, Timing::Every(..));
            if had_no_time && !is_retimed(old_number, number) {
                self.instance.note_unarmed(&self.to.chart[new].name, number);
            }
            is_settled[number] |= is_spent || !is_retimed(old_number, number);
        }
        (0..new_marks.len())
            .filter(|&number| !is_settled[number])
            .try_for_each(|number| self.add_timer(new, number))
    }

    /// The time up to which a changed `every` has had its turns. A period that ends close to the last firing is
    /// that same period.
    fn turns_end(
        &self,
        old: StateId,
        entry: &Entry,
        start: Timestamp,
        period: Option<Span>,
    ) -> Result<Timestamp> {
        let when = self.from.extras(old).timers[timer_number(entry)].when;
        let lengths =
            [Arming::of(entry).period(self.from, when)?, period].map(|it| it.map(Span::rough_length));
        Ok(match (when.due, lengths) {
            (Due::Every(_), [Some(old), Some(new)]) => {
                let last = entry.due_at + Interval(-old.0);
                let has_fired = last - start > Interval(old.0 / 2) && last - now() < Interval(old.0 / 2);
                if has_fired { last + Interval(old.min(new).0 / 2) } else { start }
            }
            // Business periods have no one length.
            (Due::Every(_), _) => now().min(entry.due_at + Interval(-1)),
            _ => start,
        })
    }

    fn cancel_timer(&mut self, old: StateId, entry: Stored<Entry>) {
        let name = timer_name(self.from, old, timer_number(&entry));
        self.note("cancel", &name, (self.from, old), None);
        self.changes.push(Change::Withdraw(entry));
    }

    /// Release 0.1 did not store it, and gave every month 30 days.
    fn armed_at(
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

    fn keep_timer(
        &mut self,
        (old, new): (StateId, StateId),
        number: usize,
        entry: Stored<Entry>,
        is_retimed: bool,
    ) -> Result<()> {
        let (timer, mut kept, mut due) = (&self.to.extras(new).timers[number], Entry::clone(&entry), None);
        if is_retimed {
            let start = match self.from.extras(old).timers[timer_number(&entry)].when.due {
                Due::After(length) | Due::Every(length) => self.armed_at(&entry, Some(length))?,
                Due::At(_) | Due::Never => self.armed_at(&entry, None)?,
            };
            let Some(mut arming) = at_time(start, || self.arming(new, number))? else {
                self.cancel_timer(old, entry);
                self.instance.note_unarmed(&self.to.chart[new].name, number);
                return Ok(());
            };
            if let Due::Every(_) = timer.when.due {
                let time = self.turns_end(old, &entry, start, arming.period(self.to, timer.when)?)?;
                arming = arming.period_after(self.to, timer.when, start, time)?.expect("it repeats");
            }
            // One that has failed has fired, and waits for its retry or its problem.
            due = Some(arming.due).filter(|&due| due != entry.due_at && entry.attempts == 0);
            kept.armed_at = Some(start);
            arming.keep_in(&mut kept);
        }
        if due.is_some() {
            self.note("move", &timer_name(self.to, new, number), (self.to, new), due);
        }
        (kept.event, kept.timer) = (Some(timer.event.clone()), timer.id.clone());
        self.keep_entry(new, entry, kept.with_purpose(Purpose::Timer(number)), due);
        Ok(())
    }

    fn keep_entry(&mut self, state: StateId, entry: Stored<Entry>, kept: Entry, due: Option<Timestamp>) {
        self.changes.push(Change::KeepEntry(entry, Box::new(kept.owned_by(&self.to.chart[state].name)), due));
    }

    fn add_work(&mut self, state: StateId) {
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

    /// `state` is the one of the new version that has the task's keys, and `payload` is an undo's.
    fn renew(
        &mut self,
        (from, state): (&Workflow, StateId),
        keys: [&definition::Task; 2],
        payload: Option<Jsonb>,
        task: &mut Task,
    ) -> Result<()> {
        let has_payload = payload.is_some();
        let cause = Cause { payload: payload.unwrap_or_default(), ..self.cause.clone() };
        let evaluator = Evaluator { cause: &cause, ..self.evaluator() };
        let changes = Renewal { from, evaluator, has_payload }.apply(keys, task);
        let owner = if has_payload { "undo" } else { "task" };
        for (verb, part) in changes.map_err(|error| evaluator.locate(error, state, owner))? {
            self.note(verb, &format!("{part} of {owner}"), (self.to, state), None);
        }
        Ok(())
    }

    fn renew_undo(&mut self, migration: &Migration, undo: &UndoRow, task: &mut Task) -> Result<()> {
        let (own, old) = undos::definition_of(self.from, undo)?;
        match (&own.extras(old).undo, migration.undo_for(self.from, &undo.state)) {
            (Some(Undo::Task(old)), Some((state, Undo::Task(new)))) => {
                self.renew((&own, state), [old, new], Some(undo.payload()), task)
            }
            _ => Ok(()),
        }
    }

    fn work(
        &mut self,
        migration: &Migration,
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
            Some(Work::Task(old_keys)) => {
                if let (Some(task), Some(Work::Task(keys))) = (task, &to.extras(new).work) {
                    let timeout = entries.iter().position(|entry| entry.kind == EntryKind::Timeout);
                    let (terms, state) =
                        (self.terms(new, computed(), task.terms.as_ref())?, to.chart[new].name.to_string());
                    let undo_version = to.extras(new).undo.as_ref().map(|_| to.version);
                    let mut kept = Box::new(Task { terms, state, undo_version, ..Task::clone(&task) });
                    self.renew((from, new), [old_keys, keys], None, &mut kept)?;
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
                    undo.iter().try_for_each(|undo| self.renew_undo(migration, undo, &mut kept))?;
                    self.changes.push(Change::KeepTask(Box::new(task), kept));
                }
                self.changes.extend(undo.map(|undo| Change::KeepUndo(undo, new)));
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

    /// Returns its notes.
    pub fn carry_out(mut self, live: &mut Live) -> Result<Vec<String>> {
        let Instance { params, data, private, terms, unarmed, .. } = self.instance;
        live.unarmed = unarmed;
        (live.params, live.data, live.private, live.terms) = (params, data, private, terms);
        (live.workflow, live.version, live.is_migrating) = (self.to.clone(), self.to.version, false);
        // What is cancelled is found by its old name, and what is added may take that name.
        self.changes.sort_by_key(|change| match change {
            Change::CancelWork(_) | Change::Withdraw(_) => 0,
            Change::KeepEntry(..) | Change::KeepTask(..) | Change::KeepJoin(..) | Change::KeepUndo(..) => 1,
            Change::RenameLoops => 2,
            Change::AddTimer(..) | Change::AddTimeout(_) | Change::AddWork(_) => 3,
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
