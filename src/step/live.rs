//! A locked instance, and one step of it.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use workflow_core::definition::Due;
use workflow_core::statechart::{Configuration, Interpreter, StateId};

use super::configuration::{self, leaf_names, recorded_names};
use super::history;
use super::results::may_be_stranded;
use super::run::Run;
use crate::catalog::{Object, Workflow};
use crate::clock::now;
use crate::pg::{Code, Error, Json, Jsonb, Result, Role, Stored, object, undoing_settings};
use crate::settings::actor;
use crate::store::prompts::{self, Prompt};
use crate::store::{Completion, Entry, EntryKind, Instance, Status};

/// Why a step is taken, as its history row and its SQL see it.
#[derive(Clone)]
pub struct Cause {
    pub kind: &'static str,
    pub event: Option<Rc<str>>,
    pub payload: Jsonb,
    pub caller: Option<String>,
    pub actor: Option<String>,
}

impl Cause {
    /// A call by the current role.
    pub fn call(kind: &'static str) -> Self {
        Self {
            kind,
            event: None,
            payload: Jsonb::empty_object(),
            caller: Some(Role::current().name()),
            actor: actor(),
        }
    }

    /// As `call`. A built-in problem flow calls on behalf of whoever has completed its task.
    pub fn call_or_flows(kind: &'static str) -> Self {
        FLOW_CAUSE.take().map_or_else(|| Self::call(kind), |cause| Self { kind, ..cause })
    }

    pub fn entry(kind: &'static str, entry: &Entry) -> Self {
        let event = entry.event.as_deref().map(Rc::from);
        Self {
            kind,
            event,
            payload: entry.payload(),
            caller: entry.caller.clone(),
            actor: entry.actor.clone(),
        }
    }

    pub fn with_event(self, event: &str, payload: Jsonb) -> Self {
        Self { event: Some(event.into()), payload, ..self }
    }

    /// Leaves it with an entry, for the step that the entry leads to.
    pub fn onto(&self, entry: Entry) -> Entry {
        Entry {
            event: self.event.as_deref().map(str::to_owned),
            payload: Some(self.payload.clone()).filter(|payload| !payload.is_empty_object()),
            caller: self.caller.clone(),
            actor: self.actor.clone(),
            ..entry
        }
    }
}

#[derive(Clone, Copy)]
pub enum Input<'a> {
    Start,
    /// The cause's event.
    Event,
    /// The cause's event, which only this state and its ancestors hear.
    EventFrom(StateId),
    /// The cause's event, from a timer or a task that was the last thing that this state owned.
    LastOf(StateId),
    Jump(&'a [StateId]),
    /// The data has changed, which eventless transitions may be waiting for.
    Settle,
    /// As `Settle`, but no step is taken unless one of them holds.
    Always,
    Restart,
    Stop,
}

thread_local!(static FLOW_CAUSE: RefCell<Option<Cause>> = RefCell::default());

struct ForgetFlowCause;

impl Drop for ForgetFlowCause {
    fn drop(&mut self) {
        FLOW_CAUSE.take();
    }
}

thread_local!(static STEPPING: RefCell<Vec<i64>> = RefCell::default());

/// Whether this call comes from inside the instance's own step.
pub fn is_stepping(instance_id: i64) -> bool {
    STEPPING.with_borrow(|ids| ids.contains(&instance_id))
}

pub fn is_any_stepping() -> bool {
    STEPPING.with_borrow(|ids| !ids.is_empty())
}

/// While it lives, the instance counts as taking a step.
pub struct Stepping(i64);

impl Stepping {
    pub fn begin(object: &Object, instance: &Instance) -> Result<Self> {
        if is_stepping(instance.id) {
            let message = format!(
                "{} cannot be changed that way from inside its own step",
                describe(object, &instance.key)
            );
            return Err(Error::new(Code::WRONG_STATUS, message));
        }
        STEPPING.with_borrow_mut(|ids| ids.push(instance.id));
        Ok(Self(instance.id))
    }
}

impl Drop for Stepping {
    fn drop(&mut self) {
        STEPPING.with_borrow_mut(|ids| ids.retain(|&id| id != self.0));
    }
}

/// After an error its values may be half changed, so it is locked afresh.
pub struct Live {
    pub row: Stored<Instance>,
    pub workflow: Workflow,
    _stepping: Stepping,
}

impl Deref for Live {
    type Target = Instance;

    fn deref(&self) -> &Instance {
        &self.row
    }
}

impl DerefMut for Live {
    fn deref_mut(&mut self) -> &mut Instance {
        &mut self.row
    }
}

pub fn describe(object: &Object, key: &str) -> String {
    format!("instance \"{}\" of {object}", workflow_core::definition::excerpt(key))
}

pub fn summary<'a>(object: &'a Object, instance: &'a Instance, status: &'a str) -> Json<'a> {
    object! {
        "id" => instance.id,
        "workflow" => &object.name,
        "key" => &instance.key,
        "status" => status,
        "states" => instance.states.as_slice(),
        "seq" => instance.seq,
    }
}

impl Live {
    /// `row` is locked.
    pub fn new(row: Stored<Instance>, workflow: Workflow) -> Result<Self> {
        Ok(Self { _stepping: Stepping::begin(&workflow.object, &row)?, row, workflow })
    }

    pub fn open(row: Stored<Instance>) -> Result<Self> {
        let workflow = Workflow::of(&row)?;
        Self::new(row, workflow)
    }

    pub fn configuration(&self) -> Result<Configuration> {
        configuration::load(&self.workflow, &self.row)
    }

    /// Whether a transition would take the cause's event.
    pub fn accepts(&mut self, cause: &Cause) -> Result<bool> {
        let (mut at, event) = (self.configuration()?, cause.event.as_deref().unwrap_or_default());
        let mut run = Run::new(&self.workflow, &mut self.row, cause);
        Interpreter::new(&self.workflow.chart, &mut at, &mut run).accepts(event)
    }

    /// Takes a step for the cause's event, or else records that it was ignored.
    pub fn step_or_ignore(&mut self, cause: &Cause, input: Input) -> Result<()> {
        if !self.step(cause, input)? {
            self.ignore(cause);
        }
        Ok(())
    }

    /// As `step_or_ignore`, for a timer that has been taken off the agenda.
    pub fn fire(&mut self, timer: &Entry) -> Result<()> {
        let owns_no_more = |&state: &StateId| {
            let duties = self.workflow.duties(state);
            let is_single = matches!(&duties.timers[..], [only] if !matches!(only.due, Due::Every(_)));
            is_single
                && duties.work.is_none()
                && !may_be_stranded(&self.workflow, state)
                && !self.is_migrating
        };
        let state = timer.state.as_deref().and_then(|name| self.workflow.stored_state(name));
        let input = state.filter(owns_no_more).map_or(Input::Event, Input::LastOf);
        self.step_or_ignore(&Cause::entry("timer", timer), input)
    }

    pub fn ignore(&mut self, cause: &Cause) {
        self.record_unheard("ignored", cause);
        self.row.save();
    }

    /// Whether anything took the input. If nothing did, nothing has changed.
    pub fn step(&mut self, cause: &Cause, input: Input) -> Result<bool> {
        self.step_from(self.configuration()?, cause, input)
    }

    pub(super) fn step_from(&mut self, at: Configuration, cause: &Cause, input: Input) -> Result<bool> {
        self.workflow.scope.require_released()?;
        if !self.workflow.object.is_built_in() {
            return undoing_settings(|| self.take_step(at, cause, input));
        }
        FLOW_CAUSE.set(Some(Cause { event: None, payload: Jsonb::empty_object(), ..cause.clone() }));
        let _forgotten = ForgetFlowCause;
        undoing_settings(|| self.take_step(at, cause, input))
    }

    fn take_step(&mut self, mut at: Configuration, cause: &Cause, input: Input) -> Result<bool> {
        let (workflow, event) = (&self.workflow, cause.event.as_deref().unwrap_or_default());
        let mut run = Run::new(workflow, &mut self.row, cause);
        if let Input::LastOf(state) = input {
            run.spent = Some(state);
        }
        if let Input::Restart = input {
            Interpreter::new(&workflow.chart, &mut at, &mut run).exit_interpreter()?;
            at = Configuration::default();
        }
        let mut interpreter = Interpreter::new(&workflow.chart, &mut at, &mut run);
        let is_taken = match input {
            Input::Event | Input::LastOf(_) => interpreter.send(event)?,
            Input::EventFrom(origin) => interpreter.send_from(origin, event)?,
            Input::Start | Input::Restart => interpreter.start().map(|()| true)?,
            Input::Jump(targets) => interpreter.jump(targets).map(|()| true)?,
            Input::Settle => interpreter.settle().map(|_| true)?,
            Input::Always => interpreter.settle()?,
            Input::Stop => interpreter.exit_interpreter().map(|()| true)?,
        };
        if !is_taken {
            return Ok(false);
        }
        let completion = match input {
            Input::Stop => Some(Completion::Stopped),
            _ => interpreter.finished().then(|| run.conclude(&at)).transpose()?,
        };
        run.end_step(cause, &at)?;
        self.recorded = recorded_names(&self.workflow.chart, &at);
        self.record_step(cause, leaf_names(&self.workflow.chart, &at));
        match completion {
            Some(completion) => self.finish(completion)?,
            None => self.save_step(),
        }
        Ok(true)
    }

    /// After a change to the data that was no step.
    pub fn try_always(&mut self, cause: &Cause) -> Result<()> {
        if self.has_always()? {
            self.step(&Cause { kind: "always", ..cause.clone() }, Input::Always)?;
        }
        Ok(())
    }

    /// After a change that was no step: leaves it to the background to try the eventless transitions.
    pub fn try_always_later(&self) -> Result<()> {
        if self.has_always()? {
            Entry::for_instance(EntryKind::Always, self).add();
        }
        Ok(())
    }

    fn has_always(&self) -> Result<bool> {
        let (chart, at) = (&self.workflow.chart, self.configuration()?);
        Ok(at.active.iter().flat_map(|&id| &chart[id].transitions).any(|it| it.matches(None)))
    }

    pub(super) fn save_step(&mut self) {
        self.row.save();
        if self.held > 0 && self.status == Status::Running {
            prompts::add(Prompt::Held { instance_id: self.id });
        }
    }

    /// Counts a step that ends in these states. Starting is step 1, so none before it counts.
    pub(super) fn record_step(&mut self, cause: &Cause, states: Vec<String>) {
        self.seq += i64::from(self.status != Status::Registered);
        self.updated_at = now();
        let from_states = std::mem::replace(&mut self.states, states);
        history::append(&self.workflow, &mut self.row, cause, from_states);
    }

    /// The instance is still to be saved.
    pub fn record_unheard(&mut self, kind: &'static str, cause: &Cause) {
        history::record_unheard(&self.workflow, &mut self.row, kind, cause);
    }
}
