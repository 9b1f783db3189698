//! Guards and expressions, and the `wf.*` values that their SQL reads.

use super::Cause;
use super::configuration::leaf_names;
use crate::catalog::Workflow;
use crate::definition::{Expression, Guard, SqlId};
use crate::pg::{Bindings, Json, Jsonb, OwnerSql, Param, Result, Variable, check_stack_depth, now};
use crate::statechart::{Configuration, GuardId};
use crate::store::{Instance, Item};

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub workflow: &'a Workflow,
    pub instance: &'a Instance,
    pub at: &'a Configuration,
    pub cause: &'a Cause,
    /// The item that is being spawned. Without one, a child sees its own.
    pub item: Option<&'a Item>,
    pub counts: Option<&'a Jsonb>,
}

impl Scope<'_> {
    pub fn sql(&self, id: SqlId) -> Result<&OwnerSql> {
        self.workflow.sql(id, &self.workflow.identity)
    }

    pub fn holds(&self, guard: GuardId) -> Result<bool> {
        // True if any of the guards has that verdict.
        let any_is = |guards: &[GuardId], verdict| {
            check_stack_depth();
            guards.iter().try_fold(false, |found, &it| Ok(found || self.holds(it)? == verdict))
        };
        match &self.workflow.code.guards[guard.0].body {
            Guard::Always(verdict) => Ok(*verdict),
            Guard::Sql(id) => self.sql(*id)?.holds(&self.workflow.identity, self),
            Guard::In(state) => Ok(self.at.contains(*state)),
            Guard::Not(inner) => any_is(&[*inner], false),
            Guard::Any(guards) => any_is(guards, true),
            Guard::All(guards) => any_is(guards, false).map(|one_fails: bool| !one_fails),
        }
    }

    pub fn value(&self, expression: &Expression) -> Result<Jsonb> {
        self.json(expression).map(|json| json.build())
    }

    pub fn optional(&self, expression: Option<&Expression>) -> Result<Option<Jsonb>> {
        expression.map(|expression| self.value(expression)).transpose()
    }

    pub fn text(&self, expression: Option<&Expression>) -> Result<Option<String>> {
        Ok(self.optional(expression)?.and_then(|value| value.as_text()))
    }

    fn json<'e>(&self, expression: &'e Expression) -> Result<Json<'e>> {
        Ok(match expression {
            Expression::Constant(id) => self.workflow.constant(*id)?.into(),
            Expression::Sql(id) => self.sql(*id)?.json(&self.workflow.identity, self)?.into(),
            Expression::Array(items) => {
                Json::Array(items.iter().map(|it| self.json(it)).collect::<Result<_>>()?)
            }
            Expression::Object(members) => {
                let members = members.iter().map(|(key, value)| Ok((key.as_str(), self.json(value)?)));
                Json::Object(members.collect::<Result<_>>()?)
            }
        })
    }

    fn of_item<T>(&self, read: impl FnOnce(&Item) -> T) -> Option<T> {
        match self.item {
            Some(item) => Some(read(item)),
            None => Item::find(self.instance.loop_id?, self.instance.item_no?).map(|item| read(&item)),
        }
    }
}

impl Bindings for Scope<'_> {
    fn value_of(&self, variable: Variable) -> Box<dyn Param> {
        let Self { workflow, instance, cause, .. } = self;
        match variable {
            Variable::Workflow => Box::new(workflow.object.name.clone()),
            Variable::Key => Box::new(instance.key.clone()),
            Variable::Event => Box::new(cause.event.as_deref().map(str::to_owned)),
            Variable::Caller => Box::new(cause.caller.clone()),
            Variable::Actor => Box::new(cause.actor.clone()),
            Variable::Code => Box::new(self.of_item(|item| item.code.clone())),
            Variable::Data => Box::new(instance.data.for_reading()),
            Variable::Private => Box::new(instance.private.clone().unwrap_or_else(Jsonb::empty_object)),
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
