//! What becomes of an instance's timers and work in another version. All is planned before anything is
//! changed, since two states may swap their names, and so that a dry run can show it.

use std::collections::HashSet;
use std::mem::discriminant;

use workflow_core::definition::{ConstantId, Due, SqlId, Term, Work};
use workflow_core::statechart::{Configuration, StateId, done_state};

use super::timers::{self, Timing, amount, bare_sql};
use crate::catalog::{Workflow, check_size};
use crate::clock::{at_time, now};
use crate::pg::{Interval, Json, Jsonb, Result, Span, Stored, Timestamp, Word, check_for_interrupts};
use crate::step::run::{Run, locate};
use crate::step::scope::Scope;
use crate::step::terms::{self, Arming};
use crate::step::{Cause, Key, Live, Migration, Terms, configuration, loops, owned, results};
use crate::store::{Entry, EntryKind, Instance, Lane, Loop, Task, TaskStatus};

enum Change {
    /// Of a state of the old version.
    CancelWork(StateId),
    Withdraw(Stored<Entry>),
    /// It has been given its new values, and is to be due at that time.
    KeepEntry(Stored<Entry>, Option<Timestamp>),
    KeepTask(Stored<Task>),
    KeepJoin(Stored<Loop>),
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
    changes: Vec<Change>,
    /// The changes that a user would notice.
    pub notes: Vec<String>,
}

fn work_name(work: &Work) -> &'static str {
    match work {
        Work::Job(_) => "job",
        Work::Task(_) => "task",
        Work::Join(_) => "join",
    }
}

fn timer_name(workflow: &Workflow, state: StateId, place: usize) -> String {
    let id = workflow.duties(state).timers[place].id.as_ref();
    id.map_or_else(|| format!("timer {}", place + 1), |id| format!("timer \"{id}\""))
}

fn is_same_work(old: Option<&Work>, new: Option<&Work>) -> bool {
    match (old, new) {
        (Some(Work::Join(old)), Some(Work::Join(new))) => old.loop_name == new.loop_name,
        _ => old.map(discriminant) == new.map(discriminant),
    }
}

impl<'a> Handover<'a> {
    /// Unless it `locks` the instance's tasks, it can only be shown.
    pub fn plan(
        migration: &'a Migration,
        (from, instance): (&'a Workflow, &Instance),
        (at, cause): (&'a Configuration, &'a Cause),
        locks: bool,
    ) -> Result<Self> {
        let (to, before) = (&migration.to, configuration::load(from, instance)?);
        let copy = Instance { unarmed: None, ..instance.clone() };
        let mut plan = Self { from, to, at, cause, instance: copy, changes: Vec::new(), notes: Vec::new() };
        plan.adapt_instance()?;
        let mut kept = HashSet::new();
        for &old in &before.active {
            let name = &*from.chart[old].name;
            // A claim locks the task and then adds its lease, so the task comes first.
            let task = matches!(from.duties(old).work, Some(Work::Task(_))).then(|| match locks {
                true => Task::open_in(plan.instance.id, name),
                false => Task::last_in(plan.instance.id, name).filter(|task| task.is_open()),
            });
            let entries = Entry::of_state(plan.instance.id, name);
            let (timers, others) = entries.into_iter().partition(|entry| entry.kind == EntryKind::Timer);
            let new = migration.counterpart(from, old).filter(|&new| at.contains(new) && kept.insert(new));
            plan.timers(migration, (old, new), timers, &instance.unarmed_in(name).collect())?;
            plan.work((old, new), task.flatten(), others)?;
        }
        for &new in at.active.iter().filter(|new| !kept.contains(new)) {
            (0..to.duties(new).timers.len()).try_for_each(|place| plan.add_timer(new, place))?;
            plan.add_work(new);
        }
        Ok(plan)
    }

    fn scope(&self) -> Scope<'_> {
        let Self { to, instance, at, cause, .. } = self;
        Scope { workflow: to, instance, at, cause, item: None, counts: None }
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
        let policies = [self.from, to].map(|workflow| terms::computed(None, workflow.retry));
        self.instance.terms = self.terms(StateId::ROOT, policies, self.instance.terms.as_ref())?;
        Ok(())
    }

    /// A value whose SQL is unchanged stays as it was computed.
    fn terms(
        &self,
        state: StateId,
        [old, new]: [Vec<(Key, SqlId)>; 2],
        stored: Option<&Jsonb>,
    ) -> Result<Option<Jsonb>> {
        let is_unchanged = |&&(key, sql): &&(Key, SqlId)| {
            old.iter().any(|it| it.0 == key && bare_sql(self.from, it.1) == bare_sql(self.to, sql))
        };
        let known = new.iter().filter(is_unchanged);
        let known = known.filter_map(|(key, _)| Some((key.word(), stored?.get(key.word())?.into())));
        let terms = self.scope().terms(&new, Some(&Json::Object(known.collect()).build()));
        terms.map_err(|error| locate(error, self.to, &self.instance.key, state, "computed value"))
    }

    fn arming(&self, state: StateId, place: usize) -> Result<Option<Arming>> {
        let arming = self.scope().arming(self.to.duties(state).timers[place].due);
        arming.map_err(|error| locate(error, self.to, &self.instance.key, state, "timer"))
    }

    fn add_timer(&mut self, state: StateId, place: usize) -> Result<()> {
        check_for_interrupts();
        match self.arming(state, place)? {
            Some(arming) => {
                self.note("add", &timer_name(self.to, state, place), (self.to, state), Some(arming.due));
                self.changes.push(Change::AddTimer(state, place, arming));
            }
            None => self.instance.note_unarmed(&self.to.chart[state].name, place),
        }
        Ok(())
    }

    /// `unarmed` are the places of the old state's timers that had no time.
    fn timers(
        &mut self,
        migration: &Migration,
        (old, new): (StateId, Option<StateId>),
        entries: Vec<Stored<Entry>>,
        unarmed: &HashSet<usize>,
    ) -> Result<()> {
        let old_marks = timers::marks(self.from, old, |id| migration.counterpart(self.from, id))?;
        let new_marks = new.map(|new| timers::marks(self.to, new, Some)).transpose()?.unwrap_or_default();
        let places = timers::pair(&old_marks, &new_marks);
        let is_retimed = |old: usize, new: usize| old_marks[old].timing != new_marks[new].timing;
        let mut is_settled = vec![false; new_marks.len()];
        for entry in entries {
            check_for_interrupts();
            let old_place = entry.subject.unwrap_or_default() as usize;
            let Some((new, place)) = new.zip(places[old_place]) else {
                self.cancel_timer(old, entry);
                continue;
            };
            is_settled[place] = true;
            self.keep_timer((old, new), place, entry, is_retimed(old_place, place))?;
        }
        let Some(new) = new else { return Ok(()) };
        for (old_place, place) in places.into_iter().enumerate().filter_map(|(old, new)| Some((old, new?))) {
            let had_no_time = unarmed.contains(&old_place) || old_marks[old_place].timing == Timing::Never;
            let is_spent = !had_no_time && !matches!(new_marks[place].timing, Timing::Every(_));
            if had_no_time && !is_retimed(old_place, place) {
                self.instance.note_unarmed(&self.to.chart[new].name, place);
            }
            is_settled[place] |= is_spent || !is_retimed(old_place, place);
        }
        (0..new_marks.len())
            .filter(|&place| !is_settled[place])
            .try_for_each(|place| self.add_timer(new, place))
    }

    /// The first period of a changed `every` that has not had its turn. One that ends close to the last firing
    /// is that same period.
    fn next_period(&self, old: StateId, entry: &Entry, start: Timestamp, period: Span) -> Result<Timestamp> {
        let old_period = match self.from.duties(old).timers[entry.subject.unwrap_or_default() as usize].due {
            Due::Every(length) => Terms(self.from, entry.terms.as_ref()).span(Key::Every, Some(length))?,
            _ => None,
        };
        let has_had_turn_until = old_period.map(Span::rough_length).map_or(start, |old_period| {
            entry.due_at + Interval(old_period.min(period.rough_length()).0 / 2 - old_period.0)
        });
        Ok(self.to.reckoning()?.next_period(start, period, has_had_turn_until))
    }

    fn cancel_timer(&mut self, old: StateId, entry: Stored<Entry>) {
        let name = timer_name(self.from, old, entry.subject.unwrap_or_default() as usize);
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
        place: usize,
        mut entry: Stored<Entry>,
        is_retimed: bool,
    ) -> Result<()> {
        let (timer, mut due) = (&self.to.duties(new).timers[place], None);
        if is_retimed {
            let start = match self.from.duties(old).timers[entry.subject.unwrap_or_default() as usize].due {
                Due::After(length) | Due::Every(length) => self.armed_at(&entry, Some(length))?,
                Due::At(_) | Due::Never => self.armed_at(&entry, None)?,
            };
            let Some(mut arming) = at_time(start, || self.arming(new, place))? else {
                self.cancel_timer(old, entry);
                self.instance.note_unarmed(&self.to.chart[new].name, place);
                return Ok(());
            };
            if let Due::Every(period) = timer.due
                && let Some(period) = Terms(self.to, arming.terms.as_ref()).span(Key::Every, Some(period))?
            {
                arming.due = self.next_period(old, &entry, start, period)?;
            }
            (entry.armed_at, entry.terms) = (Some(start), arming.terms);
            // One that has failed has fired, and waits for its retry or its problem.
            due = Some(arming.due).filter(|&due| due != entry.due_at && entry.attempts == 0);
        }
        if due.is_some() {
            self.note("move", &timer_name(self.to, new, place), (self.to, new), due);
        }
        (entry.subject, entry.event, entry.timer) =
            (Some(place as i64), Some(timer.event.clone()), timer.id.clone());
        self.keep_entry(new, entry, due);
        Ok(())
    }

    fn keep_entry(&mut self, state: StateId, mut entry: Stored<Entry>, due: Option<Timestamp>) {
        entry.state = Some(self.to.chart[state].name.to_string());
        self.changes.push(Change::KeepEntry(entry, due));
    }

    fn add_work(&mut self, state: StateId) {
        if let Some(work) = &self.to.duties(state).work {
            self.note("add", work_name(work), (self.to, state), None);
            self.changes.push(Change::AddWork(state));
        }
    }

    fn work(
        &mut self,
        (old, new): (StateId, Option<StateId>),
        task: Option<Stored<Task>>,
        mut entries: Vec<Stored<Entry>>,
    ) -> Result<()> {
        let (from, to) = (self.from, self.to);
        let work = from.duties(old).work.as_ref();
        let Some(new) = new.filter(|&new| is_same_work(work, to.duties(new).work.as_ref())) else {
            work.inspect(|work| self.note("cancel", work_name(work), (from, old), None));
            self.changes.push(Change::CancelWork(old));
            self.changes.extend(entries.into_iter().map(Change::Withdraw));
            new.inspect(|&new| self.add_work(new));
            return Ok(());
        };
        let computed = || [work, to.duties(new).work.as_ref()].map(terms::computed_for);
        let name = &to.chart[new].name;
        if let Some(mut task) = task {
            let timeout = entries.iter().position(|entry| entry.kind == EntryKind::Timeout);
            (task.terms, task.state) = (self.terms(new, computed(), task.terms.as_ref())?, name.to_string());
            self.timeout((old, new), &task, timeout.map(|place| entries.swap_remove(place)))?;
            self.changes.push(Change::KeepTask(task));
        }
        if let Some(Work::Join(join)) = work
            && let Some(mut round) = loops::joined_round(&self.instance, join, &from.chart[old].name)
        {
            round.joined_by = Some(name.to_string());
            self.changes.push(Change::KeepJoin(round));
        }
        for mut entry in entries {
            if entry.kind == EntryKind::Job {
                entry.terms = self.terms(new, computed(), entry.terms.as_ref())?;
            }
            self.keep_entry(new, entry, None);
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
        let stated = |workflow: &Workflow, state| workflow.duties(state).work.as_ref()?.timeout();
        let amount_in = |workflow, state| stated(workflow, state).map(|it| amount(workflow, it)).transpose();
        let is_changed = amount_in(from, old)? != amount_in(to, new)?;
        match (entry, owned::timeout_of(to, new, task.terms.as_ref())?) {
            (Some(entry), None) => {
                self.note("cancel", "timeout", (from, old), None);
                self.changes.push(Change::Withdraw(entry));
            }
            (Some(mut entry), Some(span)) if is_changed && entry.attempts == 0 => {
                let start = self.armed_at(&entry, stated(from, old))?;
                let due = Some(to.after(start, span)?.max(now()));
                entry.armed_at = Some(start);
                self.note("move", "timeout", (to, new), due);
                self.keep_entry(new, entry, due);
            }
            (Some(entry), Some(_)) => self.keep_entry(new, entry, None),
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
        live.withdraw_migration_problems();
        // What is cancelled is found by its old name, and what is added may take that name.
        self.changes.sort_by_key(|change| match change {
            Change::CancelWork(_) | Change::Withdraw(_) => 0,
            Change::KeepEntry(..) | Change::KeepTask(_) | Change::KeepJoin(_) => 1,
            Change::AddTimer(..) | Change::AddTimeout(_) | Change::AddWork(_) => 2,
        });
        let (mut run, mut joins) = (Run::new(self.to, &mut live.row, self.cause), Vec::new());
        for change in self.changes {
            check_for_interrupts();
            match change {
                Change::CancelWork(state) => owned::cancel_work(self.from, run.instance, state),
                Change::Withdraw(entry) => owned::withdraw(self.to, run.instance, &entry),
                Change::KeepEntry(entry, _) if entry.kind == EntryKind::Migrate => {}
                // Saving it also undoes a round of the old version's job that is under way.
                Change::KeepEntry(mut entry, None) => entry.save(),
                Change::KeepEntry(mut entry, Some(due)) => {
                    entry.due_at = due;
                    entry.move_to(Lane::Step, due);
                }
                Change::KeepTask(mut task) => task.save(),
                Change::KeepJoin(mut round) => {
                    round.save();
                    joins.push(round.id);
                }
                Change::AddTimer(state, place, arming) => run.add_timer(state, place, arming),
                Change::AddTimeout(task) => owned::arm_timeout(self.to, &task)?,
                Change::AddWork(state) => run.begin_work(state, self.at)?,
            }
        }
        // A new join that is done at once ends in a step of its own.
        for (event, payload) in std::mem::take(&mut run.internal) {
            let state = done_state(&event).expect("no action has run");
            results::keep(run.instance, state, &self.cause.done(state, payload));
        }
        // Its `until` may have changed.
        joins.into_iter().filter_map(Loop::by_id).for_each(|round| live.watch_join(&round));
        Ok(self.notes)
    }
}
