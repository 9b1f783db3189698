//! What an operator can do to an instance.

use workflow_core::definition::Work;
use workflow_core::statechart::StateId;

use super::actions::{Field, assign};
use super::{Cause, Input, Live, loops};
use crate::pg::{Error, Jsonb, Result};
use crate::store::{Entry, EntryKind, Lane, Loop, LoopStatus, Status, Task, prompts};

impl Live {
    /// A cause without a caller comes from the parent.
    pub fn pause(&mut self, cause: &Cause) -> Result<()> {
        self.has_own_pause |= cause.caller.is_some();
        if self.status == Status::Running {
            return self.set_paused(true, cause);
        }
        self.row.save();
        // A resume that this pause has overtaken may have been on its way down.
        self.pass_on(EntryKind::Pause);
        Ok(())
    }

    pub fn resume(&mut self, cause: &Cause) -> Result<()> {
        if self.has_own_pause && cause.caller.is_none() {
            return Ok(());
        }
        self.has_own_pause = false;
        if self.status == Status::Running {
            self.carry_on();
            return Ok(());
        }
        self.set_paused(false, cause)?;
        self.wake();
        Ok(())
    }

    /// After a pause that was in force, and was called off before it was carried out.
    pub fn carry_on(&mut self) {
        self.pass_on(EntryKind::Resume);
        self.save_step();
        self.wake();
    }

    /// Lets what has been parked go on. Completions of tasks take effect at once.
    fn wake(&self) {
        let entries = Entry::unpark(self.workflow_id, &self.key).into_iter();
        entries.filter(|entry| entry.kind == EntryKind::Result).for_each(|entry| prompts::soon(&entry));
    }

    fn set_paused(&mut self, is_paused: bool, cause: &Cause) -> Result<()> {
        self.status = if is_paused { Status::Paused } else { Status::Running };
        for &state in &self.configuration()?.active {
            if let Some(Work::Task(_)) = self.workflow.duties(state).work
                && let Some(mut task) = Task::open_in(self.id, &self.workflow.chart[state].name)
            {
                task.is_paused = is_paused;
                task.save_as(task.status);
                task.announce()?;
            }
        }
        self.pass_on(if is_paused { EntryKind::Pause } else { EntryKind::Resume });
        self.record_step(cause, self.states.clone());
        self.save_step();
        Ok(())
    }

    /// An earlier pause or resume that is still on its way down must not overtake this one.
    fn pass_on(&self, request: EntryKind) {
        if !self.has_loops {
            return;
        }
        for entry in Entry::in_lane(self.workflow_id, &self.key, Lane::Request) {
            if entry.instance_id == Some(self.id)
                && matches!(entry.cascaded(), Some(EntryKind::Pause | EntryKind::Resume))
            {
                entry.delete();
            }
        }
        let rounds = Loop::of(self.id).into_iter().filter(|round| round.status != LoopStatus::Stopped);
        rounds.for_each(|round| loops::cascade(self, &round, request));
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
            super::owned::cancel(&self.workflow, &mut self.row, state);
        }
        self.record_step(cause, self.states.clone());
        self.finish(crate::store::Completion::Stopped)
    }

    /// The instance is still to be saved.
    pub fn add_data(&mut self, patch: &Jsonb) -> Result<()> {
        assign(self, Field::Data, patch)
    }

    pub fn set_data(&mut self, cause: &Cause, patch: &Jsonb) -> Result<()> {
        self.add_data(patch)?;
        if self.may_step() {
            return self.step(cause, Input::Settle).map(drop);
        }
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
            return Err(Error::invalid("states must name at least one state"));
        }
        let chart = &self.workflow.chart;
        if let Some((first, second)) = chart.incompatible_pair(&targets) {
            let (first, second) = (&chart[first].name, &chart[second].name);
            return Err(Error::invalid(format!(
                "states \"{first}\" and \"{second}\" cannot be active together"
            )));
        }
        self.step(cause, Input::Jump(&targets)).map(drop)
    }
}
