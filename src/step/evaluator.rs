//! Guards and expressions, and the `wf.*` values that their SQL reads.

use std::cell::Cell;
use std::collections::BTreeMap;

use workflow_core::definition::{Expression, Guard, SqlId};
use workflow_core::statechart::{
    Configuration, Fault, GuardId, Guards, Interpreter, MAX_MICROSTEPS, Site, StateId,
};

use super::{Cause, leaf_names, locate};
use crate::catalog::{Variable, Workflow};
use crate::clock::now;
use crate::pg::{
    Bindings, BoundSql, Code, Error, Json, Jsonb, MAX_VALUE_BYTES, Param, Result, check_for_interrupts,
    check_stack_depth, error, has_read_secrets, too_large,
};
use crate::store::{Instance, Item};

#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    pub workflow: &'a Workflow,
    pub instance: &'a Instance,
    pub at: &'a Configuration,
    pub cause: &'a Cause,
    /// The item that is being spawned. Without one, a child sees its own.
    pub item: Option<&'a Item>,
    pub counts: Option<&'a Jsonb>,
}

impl<'a> Evaluator<'a> {
    pub fn new(
        workflow: &'a Workflow,
        instance: &'a Instance,
        at: &'a Configuration,
        cause: &'a Cause,
    ) -> Self {
        Self { workflow, instance, at, cause, item: None, counts: None }
    }

    pub fn locate(&self, error: Error, state: StateId, what: &str) -> Error {
        locate(error, self.workflow, &self.instance.key, state, what)
    }

    /// As `holds`, with an error's CONTEXT.
    pub fn holds_in(&self, state: StateId, guard: GuardId) -> Result<bool> {
        Evaluator::holds(self, guard).map_err(|error| {
            let guard = &self.workflow.code.guards[guard.0];
            let name = guard.name.as_ref().map(|name| format!(" \"{name}\"")).unwrap_or_default();
            self.locate(error, state, &format!("guard{name} at line {}", guard.place.line))
        })
    }

    /// Puts a question to the interpreter, for which only guards run.
    pub fn ask<T>(mut self, question: impl FnOnce(&mut Interpreter<'_, Self>) -> Result<T>) -> Result<T> {
        question(&mut Interpreter::new(&self.workflow.chart, &mut self.at.clone(), &mut self))
    }

    pub fn sql(&self, id: SqlId) -> Result<BoundSql<'_>> {
        let workflow = self.workflow;
        workflow.scope.require_released()?;
        let (sql, params_read) = workflow.sql(id, &workflow.identity)?;
        let reads = |variable: Variable| sql.reads(variable as usize);
        let is_read = |name: &String| params_read.as_ref().is_none_or(|names| names.contains(name));
        let is_secret = reads(Variable::Private)
            || reads(Variable::Params) && workflow.params.iter().any(|it| is_read(&it.name) && workflow.object.is_secret(&it.name))
            // It may be of an event that the step has raised.
            || reads(Variable::Payload) && has_read_secrets();
        Ok(BoundSql { sql, owner: &workflow.identity, bindings: self, is_secret })
    }

    /// Whether it reads anything of the event that is being handled.
    pub fn reads_cause(&self, id: SqlId) -> Result<bool> {
        let sql = self.sql(id)?.sql;
        Ok([Variable::Event, Variable::Payload, Variable::Caller, Variable::Actor]
            .into_iter()
            .any(|variable| sql.reads(variable as usize)))
    }

    pub fn holds(&self, guard: GuardId) -> Result<bool> {
        self.verdict(guard, &mut BTreeMap::new())
    }

    /// Named guards can name each other many times over, so each that is made of others is asked once.
    fn verdict(&self, guard: GuardId, known: &mut BTreeMap<usize, bool>) -> Result<bool> {
        let (inner, sought, if_found) = match &self.workflow.code.guards[guard.0].body {
            Guard::Always(verdict) => return Ok(*verdict),
            Guard::Sql(id) => return self.sql(*id)?.holds(),
            Guard::In(state) => return Ok(self.at.contains(*state)),
            Guard::Code(codes) => {
                return Ok(self.cause.payload.get_text("code").is_some_and(|it| codes.contains(&it)));
            }
            Guard::Not(inner) => (std::slice::from_ref(inner), false, true),
            Guard::Any(guards) => (&guards[..], true, true),
            Guard::All(guards) => (&guards[..], false, false),
        };
        if let Some(&verdict) = known.get(&guard.0) {
            return Ok(verdict);
        }
        check_stack_depth();
        check_for_interrupts();
        let is_found = inner
            .iter()
            .try_fold(false, |found, &it| Result::Ok(found || self.verdict(it, known)? == sought))?;
        known.insert(guard.0, is_found == if_found);
        Ok(is_found == if_found)
    }

    pub fn value(&self, expression: &Expression) -> Result<Jsonb> {
        self.json(expression, &Cell::new(0)).map(|json| json.build())
    }

    pub fn optional(&self, expression: Option<&Expression>) -> Result<Option<Jsonb>> {
        expression.map(|expression| self.value(expression)).transpose()
    }

    pub fn text(&self, expression: Option<&Expression>) -> Result<Option<String>> {
        Ok(self.optional(expression)?.and_then(|value| value.as_text()))
    }

    /// `bytes` counts its parts, so that one that is too large is refused before it is put together.
    fn json<'e>(&self, expression: &'e Expression, bytes: &Cell<usize>) -> Result<Json<'e>> {
        let counted = |part: Jsonb| {
            bytes.set(bytes.get() + part.weight());
            if bytes.get() > MAX_VALUE_BYTES {
                Err(too_large("the value of an expression"))
            } else {
                Ok(part.into())
            }
        };
        match expression {
            Expression::Constant(id) => counted(self.workflow.constant(*id)?),
            Expression::Sql(id) => counted(self.sql(*id)?.json()?),
            Expression::Array(items) => {
                items.iter().map(|it| self.json(it, bytes)).collect::<Result<_>>().map(Json::Array)
            }
            Expression::Object(members) => {
                let members = members.iter().map(|(key, value)| Ok((key.as_str(), self.json(value, bytes)?)));
                members.collect::<Result<_>>().map(Json::Object)
            }
        }
    }

    fn of_item<T>(&self, read: impl FnOnce(&Item) -> T) -> Option<T> {
        match self.item {
            Some(item) => Some(read(item)),
            None => Item::find(self.instance.loop_id?, self.instance.item_no?).map(|item| read(&item)),
        }
    }
}

impl Guards for Evaluator<'_> {
    type Error = Error;

    fn holds(&mut self, guard: GuardId, site: Site, _: &Configuration) -> Result<bool> {
        self.holds_in(site.state, guard)
    }

    fn fault(&self, fault: Fault) -> Error {
        match fault {
            Fault::NoRoute(state) => {
                let message =
                    format!("no transition of choice state \"{}\" holds", self.workflow.chart[state].name);
                let hint = "End its list with a transition that has no guard.";
                self.locate(Error::new(Code::NO_ROUTE, message).with_hint(hint), state, "choice")
            }
            Fault::TooManyMicrosteps(state) => {
                let error = error!(LIMIT, "a step took more than {MAX_MICROSTEPS} microsteps");
                let hint = "Look for \"always\" transitions or raised events that go round in a circle.";
                self.locate(error.with_hint(hint), state, "transition")
            }
        }
    }
}

impl Bindings for Evaluator<'_> {
    fn have_secrets(&self) -> bool {
        self.instance.private.as_ref().is_some_and(|private| !private.is_empty_object())
            || self.workflow.params.iter().any(|param| self.workflow.object.is_secret(&param.name))
    }

    fn value_of(&self, variable: usize) -> Box<dyn Param> {
        let Self { workflow, instance, cause, .. } = self;
        match Variable::from_repr(variable).expect("it is in the list") {
            Variable::Workflow => Box::new(workflow.object.name.clone()),
            Variable::Key => Box::new(instance.key.clone()),
            Variable::Event => Box::new(cause.event.as_deref().map(str::to_owned)),
            Variable::Caller => Box::new(cause.caller.clone()),
            Variable::Actor => Box::new(cause.actor.clone()),
            Variable::Code => Box::new(self.of_item(|item| item.code.clone())),
            Variable::Data => Box::new(instance.data.for_reading()),
            Variable::Private => Box::new(instance.private.clone().unwrap_or_default()),
            Variable::Params => Box::new(
                workflow.param_values(instance.params.as_ref(), false).unwrap_or_else(|error| error.unwind()),
            ),
            Variable::Payload => Box::new(cause.payload.for_reading()),
            Variable::Item => Box::new(self.of_item(|item| item.item.clone())),
            Variable::Loop => Box::new(self.counts.cloned()),
            Variable::Id => Box::new(instance.id),
            Variable::States => Box::new(leaf_names(&workflow.chart, self.at)),
            Variable::Now => Box::new(now()),
            Variable::ItemNo => Box::new(self.of_item(|item| item.item_no)),
        }
    }
}
