//! The engine's side of the interpreter, for the length of one step.

use std::rc::Rc;

use workflow_core::statechart::{
    BlockId, Configuration, Fault, GuardId, Guards, Host, Kind, Moment, Site, StateId, done_event,
};

use super::{Cause, Step, computed, keep_result, may_be_stranded};
use crate::catalog::check_size;
use crate::pg::{Error, Json, Jsonb, Result, check_for_interrupts, in_scratch_memory};
use crate::store::Completion;

impl Step<'_> {
    /// Those of the top level's retry policy.
    pub(super) fn compute_own_terms(&mut self, at: &Configuration) -> Result<()> {
        let terms = self.evaluator(at).terms(&computed(None, self.workflow.retry), None);
        self.instance.terms = terms.map_err(|error| self.locate(error, StateId::ROOT, "retry"))?;
        Ok(())
    }

    fn output_of(&self, state: StateId, at: &Configuration) -> Result<Option<Jsonb>> {
        let output = self.evaluator(at).optional(self.workflow.extras(state).output.as_ref());
        let checked = output
            .and_then(|output| output.iter().try_for_each(|it| check_size("output", it)).map(|()| output));
        checked.map_err(|error| self.locate(error, state, "output"))
    }

    /// Sets the output. Where regions end together, it has each one's under the name of its final state.
    pub(super) fn conclude(&mut self, at: &Configuration) -> Result<Completion> {
        let chart = &self.workflow.chart;
        let finals: Vec<_> = at.leaves(chart).filter(|&id| chart[id].kind == Kind::Final).collect();
        let mut outputs = Vec::new();
        for &state in &finals {
            outputs
                .extend(self.output_of(state, at)?.map(|output| (&*chart[state].name, Json::from(output))));
        }
        self.instance.output = match chart[StateId::ROOT].kind {
            Kind::Parallel if !outputs.is_empty() => Some(Json::Object(outputs).build()),
            _ => outputs.pop().map(|(_, output)| output.build()),
        };
        let has_failed = finals.iter().any(|&id| self.workflow.extras(id).failure);
        Ok(if has_failed { Completion::Failed } else { Completion::Finished })
    }

    /// `on_step` sees the event that began the step.
    pub(super) fn end_step(&mut self, cause: &Cause, at: &Configuration) -> Result<()> {
        for (state, done) in &self.refused {
            keep_result(self.cx, self.instance, &self.workflow.chart[*state].name, done);
        }
        let Some(actions) = self.workflow.on_step else { return Ok(()) };
        self.cause = cause.clone();
        self.run_in(StateId::ROOT, "on_step", actions, at)
    }
}

impl Guards for Step<'_> {
    type Error = Error;

    fn holds(&mut self, guard: GuardId, site: Site, at: &Configuration) -> Result<bool> {
        self.evaluator(at).holds_in(site.state, guard)
    }

    fn fault(&self, fault: Fault) -> Error {
        self.evaluator(&Configuration::default()).fault(fault)
    }
}

impl Host for Step<'_> {
    fn run(&mut self, actions: BlockId, site: Site, at: &Configuration) -> Result<()> {
        let role = match site.moment {
            Moment::Entry => "entry",
            Moment::Initial => "initial",
            Moment::Transition => "transition",
            Moment::Exit => "exit",
        };
        self.run_in(site.state, role, actions, at)
    }

    fn entered(&mut self, state: StateId, at: &Configuration) -> Result<()> {
        check_for_interrupts();
        if state == StateId::ROOT {
            self.compute_own_terms(at)?;
        }
        (self.cx.hooks.entered)(self, state, at)
    }

    fn exited(&mut self, state: StateId) -> Result<()> {
        self.refused.retain(|(refused, _)| *refused != state);
        if self.spent.take_if(|spent| *spent == state).is_none() {
            (self.cx.hooks.exited)(self, state)?;
        }
        Ok(())
    }

    fn raise_done(&mut self, state: StateId, by: Option<StateId>, at: &Configuration) -> Result<()> {
        let output = by.map(|by| in_scratch_memory(|| self.output_of(by, at))).transpose()?.flatten();
        self.raise(done_event(&self.workflow.chart[state].name).into(), output.unwrap_or_default())
    }

    fn next_internal_event(&mut self) -> Result<Option<Rc<str>>> {
        check_for_interrupts();
        let Some((event, payload)) = self.internal.pop_front() else { return Ok(None) };
        self.waiting_bytes -= payload.size();
        (self.cause.event, self.cause.payload) = (Some(event.clone()), payload);
        Ok(Some(event))
    }

    fn done_is_refused(&mut self, state: StateId) {
        if may_be_stranded(self.workflow, state) {
            self.refused.push((state, self.cause.clone()));
        }
    }
}
