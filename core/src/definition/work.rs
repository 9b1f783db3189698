//! The work that a state owns.

use super::field::{Field, Keys};
use super::lengths::computed_hint;
use super::reader::{Read, Reader};
use super::{Diagnostic, Expression, Join, Length, Retry};
use crate::statechart::{BlockId, GuardId, StateId};

#[derive(Debug)]
pub enum Work {
    Job(Job),
    Task(Box<Task>),
    /// `subprocess` is a join that spawns first.
    Join(Box<Join>),
}

impl Work {
    /// Whether it can be done in the very step that enters its state.
    pub fn may_end_on_entry(&self) -> bool {
        match self {
            Self::Job(_) | Self::Task(_) => false,
            Self::Join(_) => true,
        }
    }

    pub fn timeout(&self) -> Option<Length> {
        match self {
            Self::Job(job) => job.timeout,
            Self::Task(task) => task.timeout,
            Self::Join(_) => None,
        }
    }

    pub fn retry(&self) -> Option<Retry> {
        match self {
            Self::Job(job) => job.retry,
            Self::Task(task) => task.retry,
            Self::Join(_) => None,
        }
    }
}

#[derive(Debug)]
pub struct Job {
    pub actions: Option<BlockId>,
    pub repeat_while: Option<GuardId>,
    pub timeout: Option<Length>,
    pub retry: Option<Retry>,
}

#[derive(Debug)]
pub struct Task {
    pub queue: Queue,
    pub input: Option<Expression>,
    pub assignee: Option<Expression>,
    pub timeout: Option<Length>,
    pub retry: Option<Retry>,
    pub notify: bool,
}

#[derive(Debug)]
pub enum Queue {
    Named(String),
    Computed(Expression),
}

impl Reader {
    pub(super) fn work(&mut self, id: StateId, keys: &Keys) -> Option<Work> {
        let mut given =
            keys.0.iter().filter(|entry| ["job", "task", "subprocess", "join"].contains(&&**entry.key));
        let first = given.next()?;
        if let Some(second) = given.next() {
            let message = format!("{} has both \"{}\" and \"{}\"", self.describe(id), first.key, second.key);
            let hint = "A state owns one piece of work. Put the other in a state of its own.";
            self.report(Diagnostic::error(&second.key_place, message).hint(hint));
        }
        let work = match &**first.key {
            "job" => self.job(&first.value).map(Work::Job),
            "task" => self.task(&first.value).map(Box::new).map(Work::Task),
            "join" => self.join(&first.value).map(Box::new).map(Work::Join),
            _ => self.subprocess(id, &first.value).map(Box::new).map(Work::Join),
        };
        self.keep(work)
    }

    fn job(&mut self, field: &Field) -> Read<Job> {
        let keys = self.keys(field, "a job", &["actions", "while", "timeout", "retry"])?;
        Ok(Job {
            repeat_while: self.optional(keys.even_if_null("while"), Self::guard),
            timeout: self.timeout(&keys),
            retry: self.optional(keys.get("retry"), Self::retry),
            actions: self.block(Some(keys.required("actions", field, "job")?)),
        })
    }

    fn task(&mut self, field: &Field) -> Read<Task> {
        let keys =
            self.keys(field, "a task", &["queue", "input", "assignee", "timeout", "retry", "notify"])?;
        Ok(Task {
            input: self.optional(keys.get("input"), Self::expression),
            assignee: self.optional(keys.get("assignee"), Self::expression),
            timeout: self.timeout(&keys),
            retry: self.optional(keys.get("retry"), Self::retry),
            notify: self.flag(keys.get("notify")),
            queue: self.queue(keys.required("queue", field, "task")?)?,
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

    fn timeout(&mut self, keys: &Keys) -> Option<Length> {
        self.optional(keys.get("timeout"), |reader, field| reader.length(field, false))
    }
}
