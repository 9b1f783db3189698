//! The engine's side of the interpreter, for the length of one step.

use std::collections::VecDeque;
use std::rc::Rc;

use workflow_core::definition::excerpt;
use workflow_core::statechart::{
    BlockId, Configuration, Fault, GuardId, Host, Kind, MAX_MICROSTEPS, Moment, Site, StateId, done_event,
};

use super::scope::Scope;
use super::{Cause, results};
use crate::catalog::{Workflow, check_size};
use crate::pg::{Code, Error, Json, Jsonb, MAX_VALUE_BYTES, Result, check_for_interrupts, in_scratch_memory};
use crate::store::{Completion, Instance};

/// Events that no transition takes are not microsteps, yet they must end too.
const MOST_INTERNAL_EVENTS: usize = 100 * MAX_MICROSTEPS;
/// Of the payloads of the raised events that wait at any one time.
const MOST_WAITING_BYTES: usize = 4 * MAX_VALUE_BYTES;

pub struct Run<'a> {
    pub workflow: &'a Workflow,
    pub instance: &'a mut Instance,
    /// With the event that is being handled now.
    pub cause: Cause,
    pub internal: VecDeque<(Rc<str>, Jsonb)>,
    waiting_bytes: usize,
    pub actions_run: usize,
    /// In a job's round, the fields of `data` and `private` that it has set.
    pub patches: Option<[Jsonb; 2]>,
    /// A state that is known to have nothing left to cancel.
    pub spent: Option<StateId>,
    /// The states that are done and have no way on, each with its done event.
    refused: Vec<(StateId, Cause)>,
    /// The action that has failed.
    pub culprit: Option<String>,
}

/// The CONTEXT line of an error in a step.
pub fn locate(error: Error, workflow: &Workflow, key: &str, state: StateId, what: &str) -> Error {
    let state = match &*workflow.chart[state].name {
        "" => "top level".to_owned(),
        name => format!("state \"{name}\""),
    };
    error.with_context(format!("{}, key \"{}\", {state}, {what}", workflow.object, excerpt(key)))
}

pub fn guard_name(workflow: &Workflow, guard: GuardId) -> String {
    let guard = &workflow.code.guards[guard.0];
    let name = guard.name.as_ref().map(|name| format!(" \"{name}\"")).unwrap_or_default();
    format!("guard{name} at line {}", guard.place.line)
}

impl<'a> Run<'a> {
    pub fn new(workflow: &'a Workflow, instance: &'a mut Instance, cause: &Cause) -> Self {
        Self {
            workflow,
            instance,
            cause: cause.clone(),
            internal: VecDeque::new(),
            waiting_bytes: 0,
            actions_run: 0,
            patches: None,
            spent: None,
            refused: Vec::new(),
            culprit: None,
        }
    }

    pub fn scope<'s>(&'s self, at: &'s Configuration) -> Scope<'s> {
        Scope {
            workflow: self.workflow,
            instance: self.instance,
            at,
            cause: &self.cause,
            item: None,
            counts: None,
        }
    }

    pub fn locate(&self, error: Error, state: StateId, what: &str) -> Error {
        locate(error, self.workflow, &self.instance.key, state, what)
    }

    pub fn run_in(&mut self, state: StateId, role: &str, actions: BlockId, at: &Configuration) -> Result<()> {
        self.perform(actions, at).map_err(|error| {
            let culprit = self.culprit.take().unwrap_or_default();
            self.locate(error, state, &format!("{role} {culprit}"))
        })
    }

    pub fn raise(&mut self, event: Rc<str>, payload: Jsonb) -> Result<()> {
        if self.internal.len() >= MOST_INTERNAL_EVENTS {
            return Err(Error::new(
                Code::LIMIT,
                format!("a step has raised more than {MOST_INTERNAL_EVENTS} events"),
            ));
        }
        self.waiting_bytes += payload.size();
        if self.waiting_bytes > MOST_WAITING_BYTES {
            return Err(Error::new(
                Code::LIMIT,
                "the payloads of the events that a step has raised are larger than 64 MB",
            ));
        }
        self.internal.push_back((event, payload));
        Ok(())
    }

    fn output_of(&self, state: StateId, at: &Configuration) -> Result<Option<Jsonb>> {
        let output = self.scope(at).optional(self.workflow.duties(state).output.as_ref());
        let checked = output
            .and_then(|output| output.iter().try_for_each(|it| check_size("output", it)).map(|()| output));
        checked.map_err(|error| self.locate(error, state, "output"))
    }

    /// Sets the output. Where regions end together, it has each one's under the name of its final state.
    pub fn conclude(&mut self, at: &Configuration) -> Result<Completion> {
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
        let has_failed = finals.iter().any(|&id| self.workflow.duties(id).failure);
        Ok(if has_failed { Completion::Failed } else { Completion::Finished })
    }

    /// `on_step` sees the event that began the step.
    pub fn end_step(mut self, cause: &Cause, at: &Configuration) -> Result<()> {
        for (state, done) in &self.refused {
            results::keep(self.instance, &self.workflow.chart[*state].name, done);
        }
        let Some(actions) = self.workflow.on_step else { return Ok(()) };
        self.cause = cause.clone();
        self.run_in(StateId::ROOT, "on_step", actions, at)
    }
}

impl Host for Run<'_> {
    type Error = Error;

    fn holds(&mut self, guard: GuardId, site: Site, at: &Configuration) -> Result<bool> {
        self.scope(at)
            .holds(guard)
            .map_err(|error| self.locate(error, site.state, &guard_name(self.workflow, guard)))
    }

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
        let duties = self.workflow.duties(state);
        if duties.timers.is_empty() && duties.work.is_none() {
            return Ok(());
        }
        in_scratch_memory(|| self.arm_timers(state, at).and_then(|()| self.begin_work(state, at)))
    }

    fn exited(&mut self, state: StateId) -> Result<()> {
        self.refused.retain(|(refused, _)| *refused != state);
        if self.spent.take_if(|spent| *spent == state).is_none() {
            super::owned::cancel(self.workflow, self.instance, state);
        }
        Ok(())
    }

    fn raise_done(&mut self, state: StateId, by: Option<StateId>, at: &Configuration) -> Result<()> {
        let output = by.map(|by| in_scratch_memory(|| self.output_of(by, at))).transpose()?.flatten();
        self.raise(
            done_event(&self.workflow.chart[state].name).into(),
            output.unwrap_or_else(Jsonb::empty_object),
        )
    }

    fn next_internal_event(&mut self) -> Result<Option<Rc<str>>> {
        check_for_interrupts();
        let Some((event, payload)) = self.internal.pop_front() else { return Ok(None) };
        self.waiting_bytes -= payload.size();
        (self.cause.event, self.cause.payload) = (Some(event.clone()), payload);
        Ok(Some(event))
    }

    fn done_is_refused(&mut self, state: StateId) {
        if results::may_be_stranded(self.workflow, state) {
            self.refused.push((state, self.cause.clone()));
        }
    }

    fn fault(&self, fault: Fault) -> Error {
        match fault {
            Fault::NoRoute(state) => {
                let message =
                    format!("no transition of choice state \"{}\" holds", self.workflow.chart[state].name);
                let hint = "End its list with a transition that has no guard.".to_owned();
                self.locate(Error::new(Code::NO_ROUTE, message).with_hint(hint), state, "choice")
            }
            Fault::TooManyMicrosteps(state) => {
                let error =
                    Error::new(Code::LIMIT, format!("a step took more than {MAX_MICROSTEPS} microsteps"));
                let hint =
                    "Look for \"always\" transitions or raised events that go round in a circle.".to_owned();
                self.locate(error.with_hint(hint), state, "transition")
            }
        }
    }
}
