//! The work that a state owns.

use super::field::{Field, Keys};
use super::reader::{Read, Reader};
use super::{Diagnostic, Join, Length, Retry, Task};
use crate::statechart::{BlockId, GuardId, StateId};

#[derive(Debug)]
pub enum Work {
    Job(Job),
    Task(Box<Task>),
    /// `subprocess` is a join that spawns first.
    Join(Box<Join>),
    Compensate(Compensate),
}

impl Work {
    /// Whether it can be done in the very step that enters its state.
    pub fn may_end_on_entry(&self) -> bool {
        match self {
            Self::Job(_) | Self::Task(_) | Self::Compensate(_) => false,
            Self::Join(_) => true,
        }
    }

    pub fn timeout(&self) -> Option<Length> {
        match self {
            Self::Job(job) => job.timeout,
            Self::Task(task) => task.timeout,
            Self::Join(_) | Self::Compensate(_) => None,
        }
    }

    pub fn retry(&self) -> Option<Retry> {
        match self {
            Self::Job(job) => job.retry,
            Self::Task(task) => task.retry,
            Self::Join(_) | Self::Compensate(_) => None,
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

/// It runs the undos that have been recorded for these states and their descendants.
#[derive(Debug)]
pub struct Compensate {
    pub states: Vec<StateId>,
}

#[derive(Debug)]
pub enum Undo {
    Job(Job),
    Task(Box<Task>),
}

impl Reader {
    pub(super) fn work(&mut self, id: StateId, keys: &Keys) -> Option<Work> {
        let mut given = keys
            .0
            .iter()
            .filter(|entry| ["job", "task", "subprocess", "join", "compensate"].contains(&&**entry.key));
        let first = given.next()?;
        if let Some(second) = given.next() {
            let message = format!("{} has both \"{}\" and \"{}\"", self.describe(id), first.key, second.key);
            let hint = "A state owns one piece of work. Put the other in a state of its own.";
            self.report(Diagnostic::error(&second.key_place, message).hint(hint));
        }
        let work = match &**first.key {
            "job" => self.job(&first.value).map(Work::Job),
            "task" => self.task(&first.value).map(Box::new).map(Work::Task),
            "compensate" => self.compensate(&first.value).map(Work::Compensate),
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

    fn compensate(&mut self, field: &Field) -> Read<Compensate> {
        if field.text("").is_ok_and(|text| text == "all") {
            return Ok(Compensate { states: vec![StateId::ROOT] });
        }
        if field.items().is_empty() {
            return Err(field
                .error("\"compensate\" names no state")
                .hint("Write \"all\", or the states to undo."));
        }
        if field.is_map() || field.as_bool().is_some() {
            return Err(field.expected("\"all\", or the states to undo"));
        }
        Ok(Compensate { states: self.each(field, |reader, item| reader.state(item)) })
    }

    pub(super) fn undo(&mut self, field: &Field) -> Read<Undo> {
        let keys = self.keys(field, "an undo", &["job", "task"])?;
        match (keys.get("job"), keys.get("task")) {
            (Some(job), None) => self.job(job).map(Undo::Job),
            (None, Some(task)) => self.task(task).map(Box::new).map(Undo::Task),
            _ => Err(field.error("undo needs either a \"job\" or a \"task\"")),
        }
    }
}
