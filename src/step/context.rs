//! What one step works with. It knows no kind of timer, work or agenda entry: those reach it as hooks.

use std::collections::VecDeque;
use std::rc::Rc;

use workflow_core::definition::{self, Spawn};
use workflow_core::statechart::{Configuration, MAX_MICROSTEPS, StateId};

use super::{Cause, Evaluator, FollowUps, Rules, locate};
use crate::catalog::Workflow;
use crate::pg::{Error, Jsonb, MAX_VALUE_BYTES, Result, error};
use crate::store::{Entry, Instance, Purpose};

/// Events that no transition takes are not microsteps, yet they must end too.
const MOST_INTERNAL_EVENTS: usize = 100 * MAX_MICROSTEPS;
/// Of the payloads of the raised events that wait at any one time.
const MOST_WAITING_BYTES: usize = 4 * MAX_VALUE_BYTES;

pub struct Hooks {
    /// Begins the timers and the work of a state that has been entered.
    pub entered: fn(&mut Step, StateId, &Configuration) -> Result<()>,
    /// Cancels them.
    pub exited: fn(&mut Step, StateId) -> Result<()>,
    /// Moves the timers that follow the data.
    pub data_changed: fn(&mut Step, &Configuration) -> Result<()>,
    pub spawn: fn(&mut Step, &Spawn, &Configuration) -> Result<()>,
    /// Opens a task that nothing waits for, in an action of that state.
    pub open_task: fn(&mut Step, &definition::Task, StateId, &Configuration) -> Result<()>,
    /// Ends what the instance owns, and tells those who wait for it.
    pub completed: fn(&mut Step) -> Result<()>,
    pub rules: fn(&Entry) -> Rules,
}

/// What a call, or an agenda entry's turn, hands to all that it does.
#[derive(Clone, derive_more::Deref)]
pub struct Context {
    pub hooks: &'static Hooks,
    #[deref]
    pub follow_ups: FollowUps,
}

pub struct Step<'a> {
    pub cx: &'a Context,
    pub workflow: &'a Workflow,
    /// Whoever has begun the step saves it.
    pub instance: &'a mut Instance,
    /// With the event that is being handled now.
    pub cause: Cause,
    pub internal: VecDeque<(Rc<str>, Jsonb)>,
    pub(super) waiting_bytes: usize,
    pub(super) actions_run: usize,
    /// In a job's round, the fields of `data` and `private` that it has set.
    pub patches: Option<[Jsonb; 2]>,
    /// And the aliases that it is to give.
    pub aliases: Vec<String>,
    pub(super) has_new_data: bool,
    /// A state that is known to have nothing left to cancel.
    pub(super) spent: Option<StateId>,
    /// The states that are done and have no way on, each with its done event.
    pub(super) refused: Vec<(StateId, Cause)>,
    /// The action that has failed.
    pub(super) culprit: Option<String>,
}

impl<'a> Step<'a> {
    pub fn new(cx: &'a Context, workflow: &'a Workflow, instance: &'a mut Instance, cause: &Cause) -> Self {
        let (internal, waiting_bytes, actions_run, patches, aliases, has_new_data, spent, refused, culprit) =
            Default::default();
        Self {
            cx,
            workflow,
            instance,
            cause: cause.clone(),
            internal,
            waiting_bytes,
            actions_run,
            patches,
            aliases,
            has_new_data,
            spent,
            refused,
            culprit,
        }
    }

    pub fn evaluator<'s>(&'s self, at: &'s Configuration) -> Evaluator<'s> {
        Evaluator::new(self.workflow, self.instance, at, &self.cause)
    }

    pub fn locate(&self, error: Error, state: StateId, what: &str) -> Error {
        locate(error, self.workflow, &self.instance.key, state, what)
    }

    pub fn entry_of(&self, state: StateId, purpose: Purpose) -> Entry {
        Entry::for_instance(purpose, self.instance).owned_by(&self.workflow.chart[state].name)
    }

    pub fn raise(&mut self, event: Rc<str>, payload: Jsonb) -> Result<()> {
        if self.internal.len() >= MOST_INTERNAL_EVENTS {
            return Err(error!(LIMIT, "a step has raised more than {MOST_INTERNAL_EVENTS} events"));
        }
        self.waiting_bytes += payload.size();
        if self.waiting_bytes > MOST_WAITING_BYTES {
            return Err(error!(
                LIMIT,
                "the payloads of the events that a step has raised are larger than 64 MB"
            ));
        }
        self.internal.push_back((event, payload));
        Ok(())
    }
}
