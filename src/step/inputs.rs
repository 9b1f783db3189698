//! The inputs to a step that are no plain events.

use workflow_core::statechart::{Configuration, StateId};

use super::{Cause, Evaluator, Field, Input, Live, keep_result, merge_into, routes, wrong_status};
use crate::pg::{Jsonb, Result, error, undoing_settings};
use crate::store::{Completion, Entry, HistoryKind, Purpose, Status};

impl Live {
    /// A start that fails in the background is retried by the top level's policy, so that is computed now.
    pub fn await_start(&mut self, cause: &Cause) -> Result<()> {
        self.as_step(cause).compute_own_terms(&Configuration::default())?;
        self.save();
        Ok(())
    }

    pub fn start(&mut self, cause: &Cause) -> Result<()> {
        self.status = Status::Running;
        self.step(cause, Input::Start).map(drop)
    }

    /// Only guards run.
    pub fn refuses_result(&self, state: StateId, done: &Cause) -> Result<bool> {
        if routes(&self.workflow, state).next().is_none_or(|first| first.guard.is_none()) {
            return Ok(false);
        }
        Evaluator::new(&self.workflow, self, &self.configuration()?, done)
            .ask(|chart| chart.refuses_done(state))
    }

    /// The work of `state` has ended with this result.
    pub fn work_done(&mut self, state: StateId, cause: &Cause, result: Jsonb) -> Result<()> {
        let name = self.workflow.chart[state].name.clone();
        let done = cause.done(&name, result);
        if self.refuses_result(state, &done)? {
            keep_result(&self.cx, self, &name, &done);
            return Ok(());
        }
        self.step_or_ignore(&done, Input::Event)
    }

    /// After a change to the data that was no step.
    pub fn try_always(&mut self, cause: &Cause) -> Result<()> {
        if self.has_always()? {
            self.step(&Cause { kind: HistoryKind::Always, ..cause.clone() }, Input::Always)?;
        }
        Ok(())
    }

    /// As `try_always`, but in the background.
    pub fn try_always_later(&self) -> Result<()> {
        if self.has_always()? {
            Entry::for_instance(Purpose::Always, self).add();
        }
        Ok(())
    }

    fn has_always(&self) -> Result<bool> {
        let (chart, at) = (&self.workflow.chart, self.configuration()?);
        Ok(at.active.iter().flat_map(|&id| &chart[id].transitions).any(|it| it.matches(None)))
    }

    pub fn require_may_step(&self, verb: &str) -> Result<()> {
        let refusal = || wrong_status(&self.workflow.object, self, self.status_in_force(), verb);
        self.may_step().then_some(()).ok_or_else(refusal)
    }

    pub fn stop(&mut self, cause: &Cause) -> Result<()> {
        self.reason = cause.payload.get_text("reason");
        if self.status == Status::Registered {
            return self.abandon(cause);
        }
        self.step(cause, Input::Stop).map(drop)
    }

    /// Stops it without running any action.
    pub fn abandon(&mut self, cause: &Cause) -> Result<()> {
        self.reason = cause.payload.get_text("reason");
        for &state in &self.configuration()?.active {
            (self.cx.hooks.exited)(&mut self.as_step(cause), state)?;
        }
        self.record_step(cause, self.states.clone());
        self.finish(Completion::Stopped, cause)
    }

    /// The instance is still to be saved.
    pub fn add_data(&mut self, patch: &Jsonb) -> Result<()> {
        merge_into(self, Field::Data, patch)
    }

    /// After a change to the data that no step has made.
    pub fn follow_data(&mut self, cause: &Cause) -> Result<()> {
        if !self.workflow.has_following_timers {
            return Ok(());
        }
        let at = self.configuration()?;
        undoing_settings(|| (self.cx.hooks.data_changed)(&mut self.as_step(cause), &at))
    }

    pub fn set_data(&mut self, cause: &Cause, patch: &Jsonb) -> Result<()> {
        self.add_data(patch)?;
        if self.may_step() {
            return self.step(cause, Input::Settle).map(drop);
        }
        self.follow_data(cause)?;
        self.record_step(cause, self.states.clone());
        self.save_step();
        self.try_always_later()
    }

    pub fn jump(&mut self, cause: &Cause, names: &[String]) -> Result<()> {
        let mut targets =
            names.iter().map(|name| self.workflow.state(name)).collect::<Result<Vec<StateId>>>()?;
        targets.sort();
        targets.dedup();
        if targets.is_empty() {
            return Err(error!(INVALID, "states must name at least one state"));
        }
        let chart = &self.workflow.chart;
        if let Some((first, second)) = chart.incompatible_pair(&targets) {
            let (first, second) = (&chart[first].name, &chart[second].name);
            return Err(error!(INVALID, "states \"{first}\" and \"{second}\" cannot be active together"));
        }
        self.step(cause, Input::Jump(&targets)).map(drop)
    }
}
