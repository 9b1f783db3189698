//! The timers and the work that a state owns. They begin on entry, and leaving cancels them.

use workflow_core::definition::{self, Due, Queue, Work};
use workflow_core::statechart::{Configuration, StateId};

use super::results::may_be_stranded;
use super::run::Run;
use super::terms::{self, Arming};
use super::{Cause, Key, Live, Terms, history, loops};
use crate::catalog::{Workflow, check_name, check_size};
use crate::clock::now;
use crate::pg::{Code, Error, Jsonb, Result, Span, Stored, Table};
use crate::store::{Entry, EntryKind, Instance, Status, Task, TaskStatus};

impl Run<'_> {
    pub fn arm_timers(&mut self, state: StateId, at: &Configuration) -> Result<()> {
        for (place, timer) in self.workflow.duties(state).timers.iter().enumerate() {
            let arming =
                self.scope(at).arming(timer.due).map_err(|error| self.locate(error, state, "timer"))?;
            match arming {
                Some(arming) => self.add_timer(state, place, arming),
                None => self.instance.note_unarmed(&self.workflow.chart[state].name, place),
            }
        }
        Ok(())
    }

    pub fn add_timer(&self, state: StateId, place: usize, Arming { due, terms }: Arming) {
        let timer = &self.workflow.duties(state).timers[place];
        let entry = self.entry_of(state, EntryKind::Timer).about(place as i64).due(due).armed(now());
        Entry { event: Some(timer.event.clone()), timer: timer.id.clone(), terms, ..entry }.add();
    }

    /// Those of the top level's retry policy.
    pub fn compute_own_terms(&mut self, at: &Configuration) -> Result<()> {
        let terms = self.scope(at).terms(&terms::computed(None, self.workflow.retry), None);
        self.instance.terms = terms.map_err(|error| self.locate(error, StateId::ROOT, "retry"))?;
        Ok(())
    }

    fn terms_of_work(&self, state: StateId, at: &Configuration) -> Result<Option<Jsonb>> {
        self.scope(at).terms(&terms::computed_for(self.workflow.duties(state).work.as_ref()), None)
    }

    pub fn entry_of(&self, state: StateId, kind: EntryKind) -> Entry {
        Entry::for_instance(kind, self.instance).owned_by(&self.workflow.chart[state].name)
    }

    pub fn begin_work(&mut self, state: StateId, at: &Configuration) -> Result<()> {
        match &self.workflow.duties(state).work {
            None => Ok(()),
            Some(Work::Job(_)) => {
                let terms = self.terms_of_work(state, at).map_err(|it| self.locate(it, state, "job"))?;
                Entry { terms, ..self.entry_of(state, EntryKind::Job) }.add();
                Ok(())
            }
            Some(Work::Task(task)) => {
                self.open_task(state, task, at).map_err(|it| self.locate(it, state, "task"))
            }
            Some(Work::Join(join)) => {
                self.begin_join(state, join, at).map_err(|it| self.locate(it, state, "loop"))
            }
        }
    }

    fn open_task(&mut self, state: StateId, keys: &definition::Task, at: &Configuration) -> Result<()> {
        let scope = self.scope(at);
        let queue = match &keys.queue {
            Queue::Named(name) => Some(name.clone()),
            Queue::Computed(expression) => scope.text(Some(expression))?,
        };
        let queue = queue.ok_or_else(|| Error::new(Code::NULL_ARGUMENT, "queue must not be null"))?;
        check_name("queue", &queue)?;
        let assignee = scope.text(keys.assignee.as_ref())?.filter(|name| name != Task::ANYONE);
        assignee.iter().try_for_each(|name| check_name("assignee", name))?;
        let input = scope.optional(keys.input.as_ref())?.unwrap_or_else(Jsonb::empty_object);
        check_size("input", &input)?;
        let is_paused = self.instance.status == Status::Paused;
        let task = Task {
            id: Task::next_id(),
            instance_id: self.instance.id,
            created_at: now(),
            ready_at: now(),
            workflow_id: self.instance.workflow_id,
            scope_id: self.instance.scope_id,
            attempt: 1,
            claimable_at: (!is_paused).then(now),
            lease_until: None,
            is_paused,
            notifies: keys.notify,
            status: TaskStatus::Ready,
            worker: None,
            token: None,
            key: self.instance.key.clone(),
            row_name: self.instance.row_name.clone(),
            state: self.workflow.chart[state].name.to_string(),
            queue,
            assignee: assignee.unwrap_or_default(),
            input,
            terms: self.terms_of_work(state, at)?,
        };
        let task = task.insert();
        arm_timeout(self.workflow, &task)?;
        task.announce()
    }
}

/// Of the state's job or task, which has these terms.
pub fn timeout_of(workflow: &Workflow, state: StateId, terms: Option<&Jsonb>) -> Result<Option<Span>> {
    Terms(workflow, terms).span(Key::Timeout, workflow.duties(state).work.as_ref().and_then(Work::timeout))
}

/// Gives a task the whole of its `timeout`, from now or from when it will be ready.
pub fn arm_timeout(workflow: &Workflow, task: &Task) -> Result<()> {
    if let Some(timeout) = timeout_of(workflow, workflow.state(&task.state)?, task.terms.as_ref())? {
        let start = task.ready_at.max(now());
        task.entry(EntryKind::Timeout).due(workflow.after(start, timeout)?).armed(start).add();
    }
    Ok(())
}

/// Arms the next period of an `every` timer. It keeps its phase, and skips the periods that have passed.
pub fn repeat_timer(live: &Live, entry: &Entry) -> Result<()> {
    let workflow = &live.workflow;
    let state = entry.state.as_deref().and_then(|name| workflow.stored_state(name));
    let timer = state.and_then(|state| workflow.duties(state).timers.get(entry.subject? as usize));
    if let Some(Due::Every(period)) = timer.map(|timer| timer.due)
        && let Some(period) = Terms(workflow, entry.terms.as_ref()).span(Key::Every, Some(period))?
    {
        let start = entry.armed_at.unwrap_or(entry.due_at);
        let next = workflow.reckoning()?.next_period(start, period, now().max(entry.due_at));
        entry.again(next).armed(start).add();
    }
    Ok(())
}

pub fn cancel(workflow: &Workflow, instance: &mut Instance, state: StateId) {
    let duties = workflow.duties(state);
    if duties.timers.is_empty() && duties.work.is_none() && !may_be_stranded(workflow, state) {
        return;
    }
    instance.forget_unarmed(&workflow.chart[state].name);
    // A claim locks the task and then adds its lease, so the task comes first.
    cancel_work(workflow, instance, state);
    Entry::of_state(instance.id, &workflow.chart[state].name)
        .iter()
        .for_each(|it| withdraw(workflow, instance, it));
}

/// One of a state's entries. A result that was waiting goes into history, so the instance is still to be saved.
pub fn withdraw(workflow: &Workflow, instance: &mut Instance, entry: &Stored<Entry>) {
    if entry.withdraw() && entry.kind == EntryKind::Result {
        let done =
            Cause::entry("event", entry).done(entry.state.as_deref().unwrap_or_default(), entry.payload());
        history::record_unheard(workflow, instance, "ignored", &done);
    }
}

/// All but its agenda entries.
pub fn cancel_work(workflow: &Workflow, instance: &Instance, state: StateId) {
    let name = &*workflow.chart[state].name;
    match &workflow.duties(state).work {
        Some(Work::Task(_)) => {
            if let Some(mut task) = Task::open_in(instance.id, name) {
                task.save_as(TaskStatus::Cancelled);
            }
        }
        Some(Work::Join(join)) => {
            if let Some(mut round) = loops::joined_round(instance, join, name) {
                loops::end_join(instance, &mut round, join.unfinished);
            }
        }
        Some(Work::Job(_)) | None => {}
    }
}
