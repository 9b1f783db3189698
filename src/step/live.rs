//! A locked instance, and its steps.

use workflow_core::statechart::{Configuration, Interpreter, StateId};

use super::{
    Cause, Context, FollowUp, Step, Stepping, history, leaf_names, load_configuration, recorded_names,
};
use crate::catalog::Workflow;
use crate::clock::now;
use crate::pg::{Locked, Result, undoing_settings};
use crate::store::{Completion, HistoryKind, Instance, InstanceId, Status};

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

/// After an error its values may be half changed, so it is locked afresh.
#[derive(derive_more::Deref, derive_more::DerefMut)]
pub struct Live {
    #[deref(forward)]
    #[deref_mut(forward)]
    row: Locked<Instance>,
    pub workflow: Workflow,
    pub cx: Context,
    _stepping: Stepping,
}

impl Live {
    pub fn new(cx: &Context, row: Locked<Instance>, workflow: Workflow) -> Result<Self> {
        Ok(Self { _stepping: Stepping::begin(&workflow.object, &row, cx)?, row, workflow, cx: cx.clone() })
    }

    pub fn open(cx: &Context, row: Locked<Instance>) -> Result<Self> {
        let workflow = Workflow::of(&row)?;
        Self::new(cx, row, workflow)
    }

    /// For one whose lock this transaction holds.
    pub fn reopen(cx: &Context, id: InstanceId) -> Result<Self> {
        Self::open(cx, Instance::wait_for_id(id).expect("its lock is held"))
    }

    pub fn into_row(self) -> Locked<Instance> {
        self.row
    }

    pub fn save(&mut self) {
        self.row.save();
    }

    pub fn configuration(&self) -> Result<Configuration> {
        load_configuration(&self.workflow, &self.row)
    }

    pub fn as_step(&mut self, cause: &Cause) -> Step<'_> {
        Step::new(&self.cx, &self.workflow, &mut self.row, cause)
    }

    /// Whether anything took the input. If nothing did, nothing has changed.
    pub fn step(&mut self, cause: &Cause, input: Input) -> Result<bool> {
        self.step_from(self.configuration()?, cause, input)
    }

    pub fn step_from(&mut self, at: Configuration, cause: &Cause, input: Input) -> Result<bool> {
        self.workflow.scope.require_released()?;
        let _lent = self.workflow.object.is_built_in().then(|| cause.lend_to_flow());
        undoing_settings(|| self.take_step(at, cause, input))
    }

    fn take_step(&mut self, mut at: Configuration, cause: &Cause, input: Input) -> Result<bool> {
        let (workflow, event) = (&self.workflow, cause.event.as_deref().unwrap_or_default());
        let mut step = Step::new(&self.cx, workflow, &mut self.row, cause);
        if let Input::LastOf(state) = input {
            step.spent = Some(state);
        }
        if let Input::Restart = input {
            Interpreter::new(&workflow.chart, &mut at, &mut step).exit_interpreter()?;
            at = Configuration::default();
        }
        let mut interpreter = Interpreter::new(&workflow.chart, &mut at, &mut step);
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
            _ => interpreter.finished().then(|| step.conclude(&at)).transpose()?,
        };
        step.end_step(cause, &at)?;
        if completion.is_none()
            && workflow.has_following_timers
            && (step.has_new_data || matches!(input, Input::Settle))
        {
            (step.cx.hooks.data_changed)(&mut step, &at)?;
        }
        self.recorded = recorded_names(&self.workflow.chart, &at);
        self.record_step(cause, leaf_names(&self.workflow.chart, &at));
        match completion {
            Some(completion) => self.finish(completion, cause)?,
            None => self.save_step(),
        }
        Ok(true)
    }

    /// Takes a step for the cause's event, or else records that it was ignored.
    pub fn step_or_ignore(&mut self, cause: &Cause, input: Input) -> Result<()> {
        if !self.step(cause, input)? {
            self.record_unheard(HistoryKind::Ignored, cause);
        }
        Ok(())
    }

    pub fn finish(&mut self, completion: Completion, cause: &Cause) -> Result<()> {
        (self.status, self.completion, self.completed_at) =
            (Status::Completed, Some(completion), Some(now()));
        (self.cx.hooks.completed)(&mut self.as_step(cause))?;
        self.save();
        Ok(())
    }

    pub fn save_step(&mut self) {
        self.save();
        if self.held > 0 && self.status == Status::Running {
            self.cx.ask(FollowUp::Held(self.id));
        }
    }

    /// Counts a step that ends in these states. Starting is step 1, so none before it counts.
    pub fn record_step(&mut self, cause: &Cause, states: Vec<String>) {
        self.seq += i64::from(self.status != Status::Registered);
        self.updated_at = now();
        let from_states = std::mem::replace(&mut self.states, states);
        history::append(&self.workflow, &mut self.row, cause, from_states);
    }

    pub fn record_unheard(&mut self, kind: HistoryKind, cause: &Cause) {
        history::record_unheard(&self.workflow, &mut self.row, kind, cause);
        self.save();
    }
}
