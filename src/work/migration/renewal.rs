//! What a task that goes on takes from the new version: the form that its result must fit and, if it has
//! failed, the queue and the input that may be the cause.

use workflow_core::definition::{self, Expression, Queue};

use super::pairing::bare_sql;
use crate::catalog::{Workflow, check_size};
use crate::pg::{Json, Jsonb, Result, Uuid, check_for_interrupts};
use crate::step::Evaluator;
use crate::store::{Task, TaskStatus};
use crate::work::tasks::opening::queue_of;

pub struct Renewal<'a> {
    pub from: &'a Workflow,
    /// For the new version.
    pub evaluator: Evaluator<'a>,
    /// Whether the evaluator has the payload that the task was opened with.
    pub has_payload: bool,
}

/// Each is a verb and its object, for the migration's notes.
type Changes = Vec<(&'static str, &'static str)>;

impl Renewal<'_> {
    pub fn apply(&self, [old, new]: [&definition::Task; 2], task: &mut Task) -> Result<Changes> {
        let mut changes = Changes::new();
        let form = new.form.map(|id| self.evaluator.workflow.constant(id)).transpose()?;
        if task.status != TaskStatus::Claimed && form != task.form {
            task.form = form;
            changes.push(("change", "form"));
        }
        if task.status != TaskStatus::Failed {
            return Ok(changes);
        }
        let can_be_asked = match (&old.queue, &new.queue) {
            (Queue::Computed(old), Queue::Computed(new)) if self.is_same(old, new)? => None,
            (_, Queue::Computed(new)) => Some(self.can_compute(new)?),
            (_, Queue::Named(name)) => (*name != task.queue).then_some(true),
        };
        if let Some(can_be_asked) = can_be_asked {
            if can_be_asked {
                task.queue = queue_of(self.evaluator, new)?;
            }
            changes.push((if can_be_asked { "change" } else { "keep" }, "queue"));
        }
        let input = match (&old.input, &new.input) {
            (None, None) => return Ok(changes),
            (Some(_), None) => Some(Jsonb::empty_object()),
            (old, Some(new)) => self.value(old.as_ref(), new, Some(task.input.clone()))?,
        };
        match input {
            None => changes.push(("keep", "input")),
            Some(input) if input != task.input => {
                check_size("input", &input)?;
                task.input = input;
                // If an attempt may have had its effect, only the same key keeps it from being done twice.
                if !task.is_outcome_unknown {
                    task.idempotency_key = Some(Uuid::random());
                }
                changes.push(("change", "input"));
            }
            Some(_) => {}
        }
        Ok(changes)
    }

    /// The parts whose expression is unchanged stay as they are. None if a changed part cannot be computed.
    fn value(
        &self,
        old: Option<&Expression>,
        new: &Expression,
        stored: Option<Jsonb>,
    ) -> Result<Option<Jsonb>> {
        match (old, new, stored) {
            (Some(old), _, Some(stored)) if self.is_same(old, new)? => Ok(Some(stored)),
            (Some(Expression::Object(old)), Expression::Object(new), Some(stored)) => {
                let mut members = Vec::new();
                for (key, new) in new {
                    let Some(value) = self.value(member(old, key), new, stored.get(key))? else {
                        return Ok(None);
                    };
                    members.push((key.as_str(), value.into()));
                }
                Ok(Some(Json::Object(members).build()))
            }
            _ => self.can_compute(new)?.then(|| self.evaluator.value(new)).transpose(),
        }
    }

    fn can_compute(&self, expression: &Expression) -> Result<bool> {
        match expression {
            Expression::Constant(_) => Ok(true),
            Expression::Sql(id) => Ok(self.has_payload || !self.evaluator.reads_cause(*id)?),
            Expression::Array(items) => all(items, |it| self.can_compute(it)),
            Expression::Object(members) => all(members, |(_, it)| self.can_compute(it)),
        }
    }

    fn is_same(&self, old: &Expression, new: &Expression) -> Result<bool> {
        use Expression::{Array, Constant, Object, Sql};
        let (from, to) = (self.from, self.evaluator.workflow);
        Ok(match (old, new) {
            (Constant(old), Constant(new)) => from.constant(*old)? == to.constant(*new)?,
            (Sql(old), Sql(new)) => bare_sql(from, *old) == bare_sql(to, *new),
            (Array(old), Array(new)) => {
                old.len() == new.len() && all(old.iter().zip(new), |(old, new)| self.is_same(old, new))?
            }
            (Object(old), Object(new)) => {
                let is_kept = |key, new| member(old, key).map_or(Ok(false), |old| self.is_same(old, new));
                old.len() == new.len() && all(new, |(key, new)| is_kept(key, new))?
            }
            _ => false,
        })
    }
}

fn member<'a>(members: &'a [(String, Expression)], key: &str) -> Option<&'a Expression> {
    check_for_interrupts();
    members.iter().find(|it| it.0 == key).map(|it| &it.1)
}

fn all<T>(items: impl IntoIterator<Item = T>, holds: impl Fn(T) -> Result<bool>) -> Result<bool> {
    items.into_iter().try_fold(true, |so_far, item| Ok(so_far && holds(item)?))
}
