//! A task's keys, as a state's work, an undo or an action.

use super::field::{Field, Keys};
use super::lengths::computed_hint;
use super::reader::{Read, Reader};
use super::{ConstantId, Diagnostic, Due, Expression, Length, Retry, Severity, When};

const KEYS: &[&str] = &[
    "queue",
    "input",
    "http",
    "email",
    "title",
    "assignee",
    "candidates",
    "exclude",
    "form",
    "due",
    "calendar",
    "priority",
    "limits",
    "timeout",
    "retry",
    "notify",
];
const MAX_LIMITS: usize = 16;

#[derive(Debug)]
pub struct Task {
    pub queue: Queue,
    pub input: Option<Expression>,
    pub title: Option<Expression>,
    pub assignee: Option<Expression>,
    pub candidates: Option<Expression>,
    pub exclude: Option<Expression>,
    /// As JSON Schema.
    pub form: Option<ConstantId>,
    pub due: Option<When>,
    pub priority: Option<Expression>,
    /// Each name with its key.
    pub limits: Vec<(String, Option<Expression>)>,
    pub timeout: Option<Length>,
    pub retry: Option<Retry>,
    pub notify: bool,
    /// It is an `http` or an `email`.
    pub is_for_connector: bool,
}

#[derive(Debug)]
pub enum Queue {
    Named(String),
    Computed(Expression),
}

impl Reader {
    pub(super) fn task(&mut self, field: &Field) -> Read<Task> {
        let keys = self.keys(field, "a task", KEYS)?;
        let [input, title, assignee, candidates, exclude, priority] =
            ["input", "title", "assignee", "candidates", "exclude", "priority"]
                .map(|key| self.optional(keys.get(key), Self::expression));
        let due = self.task_due(&keys, field);
        let connector = self.connector(&keys);
        let is_for_connector = connector.is_some();
        let (queue, input) = match connector {
            Some(Ok((queue, input))) => (Ok(Queue::Named(queue)), Some(input)),
            Some(Err(fault)) => (Err(fault), None),
            None => (keys.required("queue", field, "task").and_then(|it| self.queue(it)), input),
        };
        Ok(Task {
            input,
            title,
            assignee,
            candidates,
            exclude,
            priority,
            form: self.optional(keys.get("form"), Self::form),
            due: self.keep(due).flatten(),
            limits: self.optional(keys.get("limits"), Self::limits).unwrap_or_default(),
            timeout: self.timeout(&keys),
            retry: self.optional(keys.get("retry"), Self::retry),
            notify: self.flag(keys.get("notify")),
            is_for_connector,
            queue: queue?,
        })
    }

    fn queue(&mut self, field: &Field) -> Read<Queue> {
        if !field.is_map() {
            let name = field.name("a queue's name or {sql: expression}")?;
            self.refuse_sql_as_name(field, name, computed_hint(name));
            return Ok(Queue::Named(name.to_owned()));
        }
        let keys = self.keys(field, "a queue", &["sql"])?;
        self.expression(keys.required("sql", field, "queue")?).map(Queue::Computed)
    }

    pub(super) fn timeout(&mut self, keys: &Keys) -> Option<Length> {
        self.optional(keys.get("timeout"), |reader, field| reader.length(field, false))
    }

    fn task_due(&mut self, keys: &Keys, task: &Field) -> Read<Option<When>> {
        let is_computed = |field: &Field| Keys(field.entries("").unwrap_or_default()).get("sql").is_some();
        let due = match keys.get("due") {
            None => Due::Never,
            Some(field) if field.is_map() && !is_computed(field) => {
                let keys = self.keys(field, "a due time", &["at"])?;
                self.timestamp(keys.required("at", field, "due time")?)?.map_or(Due::Never, Due::At)
            }
            Some(field) => Due::After(self.any_length(field, true, true)?),
        };
        let calendar = self.calendar_for(due, keys, task)?;
        Ok(keys.get("due").map(|_| When { due, from: None, follows: false, calendar }))
    }

    fn limits(&mut self, list: &Field) -> Read<Vec<(String, Option<Expression>)>> {
        if list.items().len() > MAX_LIMITS {
            return Err(Diagnostic::new(
                Severity::Limit,
                &list.place,
                format!("more than {MAX_LIMITS} limits are listed"),
            ));
        }
        Ok(self.each(list, |reader, item| {
            let keys =
                if item.is_map() { reader.keys(item, "a limit", &["name", "key"])? } else { Keys::default() };
            let field = if item.is_map() { keys.required("name", item, "limit")? } else { item };
            let name = reader.fixed_name(field, "a limit's name")?;
            reader.code.named_limits.push((name.clone(), field.place.clone()));
            Ok((name, keys.get("key").map(|key| reader.expression(key)).transpose()?))
        }))
    }
}
