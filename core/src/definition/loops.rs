//! `spawn`, `join` and `subprocess`.

use super::field::{Field, Keys};
use super::reader::{Read, Reader};
use super::{Diagnostic, Expression, Severity, SqlId, SqlRole, Term};
use crate::statechart::{GuardId, StateId};

const SPAWN_KEYS: &[&str] = &[
    "workflow",
    "loop",
    "for_each",
    "count",
    "code",
    "input",
    "transaction",
    "concurrency",
    "on_item_error",
];
const JOIN_KEYS: &[&str] = &["wait_for", "until", "unfinished"];

#[derive(Debug)]
pub struct Spawn {
    pub workflow: String,
    pub loop_name: String,
    pub items: Items,
    pub code: Option<Expression>,
    pub input: Option<Expression>,
    pub creation: Creation,
    pub concurrency: Option<Term<i32>>,
    pub on_item_error: OnItemError,
}

#[derive(Debug)]
pub enum Items {
    One,
    Count(Expression),
    ForEach(SqlId),
}

#[derive(Debug)]
pub struct Join {
    pub spawn: Option<Spawn>,
    pub loop_name: String,
    pub wait_for: WaitFor,
    pub until: Option<GuardId>,
    pub unfinished: Unfinished,
}

/// The key `transaction`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Creation {
    Each,
    Single,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum OnItemError {
    Abort,
    Continue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum WaitFor {
    Finished,
    Created,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Unfinished {
    Stop,
    Leave,
}

impl Reader {
    pub(super) fn spawn(&mut self, field: &Field) -> Read<Spawn> {
        let keys = self.keys(field, "a spawn", SPAWN_KEYS)?;
        let loop_name = self.fixed_name(keys.required("loop", field, "spawn")?, "a loop's name")?;
        self.spawn_from_keys(field, &keys, &loop_name)
    }

    pub(super) fn join(&mut self, field: &Field) -> Read<Join> {
        let keys = self.keys(field, "a join", &[&["loop"], JOIN_KEYS].concat())?;
        let name = keys.required("loop", field, "join")?;
        let loop_name = name.name("a loop's name")?;
        self.joined_loops.push((loop_name.to_owned(), name.place.clone()));
        Ok(self.join_from_keys(&keys, loop_name, None))
    }

    pub(super) fn subprocess(&mut self, id: StateId, field: &Field) -> Read<Join> {
        let keys = self.keys(field, "a subprocess", &[SPAWN_KEYS, JOIN_KEYS].concat())?;
        let loop_name = self.optional_name(keys.get("loop"), "a loop's name");
        let loop_name = loop_name.unwrap_or_else(|| self.chart[id].name.to_string());
        let spawn = self.spawn_from_keys(field, &keys, &loop_name)?;
        Ok(self.join_from_keys(&keys, &loop_name, Some(spawn)))
    }

    /// A misspelt loop would be empty, and its join done at once.
    pub(super) fn check_joined_loops(&mut self) {
        for (name, place) in std::mem::take(&mut self.joined_loops) {
            if !self.spawned_loops.contains(&name) {
                let message = format!("nothing spawns into loop \"{name}\", so its join is done at once");
                let hint = self.suggestion(&name, self.spawned_loops.iter().map(|name| &**name));
                self.report(Diagnostic { hint, ..Diagnostic::new(Severity::Warning, &place, message) });
            }
        }
    }

    fn spawn_from_keys(&mut self, field: &Field, keys: &Keys, loop_name: &str) -> Read<Spawn> {
        self.spawned_loops.insert(loop_name.to_owned());
        let spawn = Spawn {
            loop_name: loop_name.to_owned(),
            code: self.optional(keys.get("code"), Self::expression),
            input: self.optional(keys.get("input"), Self::expression),
            creation: self.choice(keys, "transaction").unwrap_or(Creation::Each),
            concurrency: self.optional(keys.get("concurrency"), |reader, field| {
                reader.term(field, |_, it| it.at_least(1))
            }),
            on_item_error: self.choice(keys, "on_item_error").unwrap_or(OnItemError::Abort),
            items: match (keys.even_if_null("for_each"), keys.even_if_null("count")) {
                (None, None) => Items::One,
                (Some(query), None) => Items::ForEach(self.sql(query, SqlRole::Rows)?),
                (None, Some(count)) => {
                    if count.as_number().is_some() || count.is_null() {
                        count.at_least(0)?;
                    }
                    Items::Count(self.expression(count)?)
                }
                (Some(_), Some(count)) => {
                    return Err(count.error("only one of \"for_each\" and \"count\" can be given"));
                }
            },
            workflow: self.workflow_name(keys.required("workflow", field, "spawn")?)?,
        };
        if let Some(field) = keys.get("concurrency").filter(|_| spawn.creation == Creation::Single) {
            let fault = field.error("\"concurrency\" cannot be used with \"transaction: single\"");
            return Err(fault.hint("A single transaction creates every child at once."));
        }
        Ok(spawn)
    }

    fn join_from_keys(&mut self, keys: &Keys, loop_name: &str, spawn: Option<Spawn>) -> Join {
        let wait_for = self.choice(keys, "wait_for").unwrap_or(WaitFor::Finished);
        let usual = if wait_for == WaitFor::Created { Unfinished::Leave } else { Unfinished::Stop };
        Join {
            spawn,
            loop_name: loop_name.to_owned(),
            wait_for,
            until: self.optional(keys.even_if_null("until"), Self::guard),
            unfinished: self.choice(keys, "unfinished").unwrap_or(usual),
        }
    }
}
