//! When an operator retries a task that has been migrated, it takes what the new version has changed of its
//! queue, input and limits, since that may be what it has failed for.

use workflow_core::definition::{self, Expression, Queue, Undo, Work};

use super::opening::{limits, queue_of};
use crate::catalog::{Workflow, check_size};
use crate::pg::{Json, Jsonb, Result, Uuid, check_for_interrupts};
use crate::step::Evaluator;
use crate::store::Task;

type Limit = (String, Option<Expression>);

struct Renewal<'a> {
    from: &'a Workflow,
    evaluator: Evaluator<'a>,
    has_payload: bool,
}

/// `has_payload` says whether the evaluator has the one that the task was opened with. An input that the operator
/// gives stands for the new version's.
pub(super) fn renew(
    (evaluator, has_payload): (Evaluator, bool),
    keys: &definition::Task,
    task: &mut Task,
    is_input_given: bool,
) -> Result<()> {
    let Some((version, state)) = task.keys_version.zip(task.keys_state.as_deref()) else { return Ok(()) };
    // Its undo must get what the attempt in doubt was given.
    if task.is_outcome_unknown && task.undo_version.is_some() && !is_input_given {
        return Ok(());
    }
    let from = evaluator.workflow.at_version(version)?;
    let extras = from.extras(from.state(state)?);
    let old = match (task.undo_no, &extras.undo, &extras.work) {
        (Some(_), Some(Undo::Task(old)), _) | (None, _, Some(Work::Task(old))) => old,
        _ => unreachable!("it was opened from there"),
    };
    Renewal { from: &from, evaluator, has_payload }.apply([old, keys], task, is_input_given)
}

impl Renewal<'_> {
    /// All or nothing, since an input is meant for its queue.
    fn apply(&self, [old, new]: [&definition::Task; 2], task: &mut Task, is_input_given: bool) -> Result<()> {
        let (has_same_queue, queue_sql) = match (&old.queue, &new.queue) {
            (Queue::Computed(old), Queue::Computed(new)) if self.is_same(old, new)? => (true, None),
            (_, Queue::Computed(new)) => (false, Some(new)),
            (_, Queue::Named(name)) => (*name == task.queue, None),
        };
        let has_same_limits = self.are_same_limits(&old.limits, &new.limits)?;
        let limit_keys = new.limits.iter().filter_map(|it| it.1.as_ref()).filter(|_| !has_same_limits);
        if !all(limit_keys.chain(queue_sql), |it| self.can_compute(it))? {
            return Ok(());
        }
        let input = match (&old.input, &new.input) {
            (old, Some(new)) if !is_input_given => self.value(old.as_ref(), new, Some(task.input.clone()))?,
            (Some(_), None) if !is_input_given => Some(Jsonb::empty_object()),
            _ => Some(task.input.clone()),
        };
        let Some(input) = input else { return Ok(()) };
        check_size("input", &input)?;
        // If an attempt may have had its effect, only the same key keeps it from being done twice. An undo
        // may have had earlier tasks.
        if input != task.input && !task.is_outcome_unknown && task.undo_no.is_none() {
            task.idempotency_key = Some(Uuid::random());
        }
        task.input = input;
        if !has_same_queue {
            task.queue = queue_of(self.evaluator, new)?;
        }
        if !has_same_limits {
            task.free_slots(false);
            task.limits = limits(self.evaluator, new)?;
        }
        (task.keys_version, task.keys_state) = (None, None);
        Ok(())
    }

    fn are_same_limits(&self, old: &[Limit], new: &[Limit]) -> Result<bool> {
        let is_same = |(old, new): (&Limit, &Limit)| match (&old.1, &new.1) {
            _ if old.0 != new.0 => Ok(false),
            (Some(old), Some(new)) => self.is_same(old, new),
            (old, new) => Ok(old.is_none() && new.is_none()),
        };
        Ok(old.len() == new.len() && all(old.iter().zip(new), is_same)?)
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
                let entries = if stored.is_object() { stored.entries() } else { Vec::new() };
                let by_operator = entries.iter().filter(|it| member(old, &it.0).is_none());
                let mut members: Vec<_> =
                    by_operator.map(|it| (it.0.as_str(), it.1.clone().into())).collect();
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
            (Sql(old), Sql(new)) => from.code.bare_sql(*old) == to.code.bare_sql(*new),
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
