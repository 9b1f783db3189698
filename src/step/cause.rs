//! Why a step is taken.

use std::cell::RefCell;
use std::rc::Rc;

use workflow_core::statechart::done_event;

use crate::pg::{Jsonb, Role, object};
use crate::settings::actor;
use crate::store::{Entry, HistoryKind};

/// As its history row and its SQL see it.
#[derive(Clone)]
pub struct Cause {
    pub kind: HistoryKind,
    pub event: Option<Rc<str>>,
    pub payload: Jsonb,
    pub caller: Option<String>,
    pub actor: Option<String>,
}

impl Cause {
    /// A call by the current role.
    pub fn call(kind: HistoryKind) -> Self {
        Self {
            kind,
            event: None,
            payload: Jsonb::empty_object(),
            caller: Some(Role::current().name()),
            actor: actor(),
        }
    }

    /// As `call`. A built-in problem flow calls on behalf of whoever has completed its task.
    pub fn call_or_flows(kind: HistoryKind) -> Self {
        FLOW_CAUSE.take().map_or_else(|| Self::call(kind), |cause| Self { kind, ..cause })
    }

    pub fn entry(kind: HistoryKind, entry: &Entry) -> Self {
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

    /// The work of a state has ended with this result.
    pub fn done(&self, state_name: &str, result: Jsonb) -> Self {
        Self { kind: HistoryKind::Event, ..self.clone() }.with_event(&done_event(state_name), result)
    }

    /// For a stop that no caller has asked for by name.
    pub fn stop(reason: &str) -> Self {
        let payload = object! {"reason" => reason}.build();
        Self { kind: HistoryKind::Stop, event: None, payload, caller: None, actor: actor() }
    }

    /// Lets the SQL of a built-in flow's step, which calls back through the server, find it.
    pub(super) fn lend_to_flow(&self) -> impl Drop + use<> {
        FLOW_CAUSE.set(Some(Self { event: None, payload: Jsonb::empty_object(), ..self.clone() }));
        scopeguard::guard((), |()| FLOW_CAUSE.set(None))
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

thread_local!(static FLOW_CAUSE: RefCell<Option<Cause>> = RefCell::default());
