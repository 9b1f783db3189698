//! One version of a workflow, with whose rights it runs.

use std::rc::Rc;

use workflow_core::definition::{CalendarId, did_you_mean, excerpt};
use workflow_core::statechart::StateId;

use super::program::Program;
use super::{Calendar, Object};
use crate::pg::{Identity, Reckoning, Result, Role, Span, Timestamp, error};
use crate::store::Instance;

#[derive(Clone, derive_more::Deref)]
pub struct Workflow {
    pub object: Rc<Object>,
    /// Whose rights apply: `object`, or for a built-in flow the workflow that failed.
    pub scope: Rc<Object>,
    pub version: i32,
    pub identity: Identity,
    #[deref(forward)]
    program: Rc<Program>,
}

impl Workflow {
    pub fn new(object: &Rc<Object>, scope: &Rc<Object>, version: i32) -> Result<Self> {
        let handle = object.handle(version)?;
        let identity = match (&handle.identity, scope.owner()) {
            (Some(identity), _) => identity.clone(),
            (None, owner) => Identity::new(
                owner.unwrap_or_else(Role::current),
                &handle.search_path,
                handle.environment.clone(),
            ),
        };
        let program = Program::cached(object, version, handle.uuid)?;
        Ok(Self { object: object.clone(), scope: scope.clone(), version, identity, program })
    }

    pub fn at_version(&self, version: i32) -> Result<Self> {
        Self::new(&self.object, &self.scope, version)
    }

    pub fn newest(object: &Rc<Object>) -> Result<Self> {
        Self::new(object, object, object.version)
    }

    pub fn of(instance: &Instance) -> Result<Self> {
        Self::of_known(&Object::by_id(instance.workflow_id)?, instance)
    }

    pub fn of_known(object: &Rc<Object>, instance: &Instance) -> Result<Self> {
        Self::new(object, &Self::scope_of(object, instance)?, instance.version)
    }

    pub fn scope_of(object: &Rc<Object>, instance: &Instance) -> Result<Rc<Object>> {
        if instance.scope_id == object.id { Ok(object.clone()) } else { Object::by_id(instance.scope_id) }
    }

    pub fn owner(&self) -> Role {
        self.identity.role()
    }

    pub fn reckoning(&self) -> Result<Reckoning> {
        Ok(Reckoning { zone: self.identity.environment.zone()?, has_calendar_days: self.time_zone.is_some() })
    }

    pub fn after(&self, start: Timestamp, span: Span) -> Result<Timestamp> {
        if span.months == 0 && span.days == 0 {
            return Ok(start + span.rough_length());
        }
        Ok(self.reckoning()?.after(start, span))
    }

    pub fn end_of_retention(&self, start: Timestamp) -> Result<Option<Timestamp>> {
        self.retention.map(|retention| self.after(start, self.span(retention)?)).transpose()
    }

    pub fn calendar(&self, id: CalendarId) -> Result<Calendar> {
        Calendar::open(&self.code.calendars[id.0].0, self.owner())?.for_counting()
    }

    /// The top level has the empty name.
    pub fn stored_state(&self, name: &str) -> Option<StateId> {
        if name.is_empty() { Some(StateId::ROOT) } else { self.chart.find(name) }
    }

    pub fn state(&self, name: &str) -> Result<StateId> {
        self.chart.find(name).ok_or_else(|| {
            error!(
                NOT_FOUND,
                "state \"{}\" does not exist in version {} of {}",
                excerpt(name),
                self.version,
                self.object
            )
            .with_any_hint(did_you_mean(name, self.chart.names()))
        })
    }
}
