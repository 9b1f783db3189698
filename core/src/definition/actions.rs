//! Actions.

use super::field::{Field, Keys};
use super::reader::{Read, Reader};
use super::transitions::own_event;
use super::{Action, Effect, Expression, Named, Recipient, Send, SetAside, SqlRole, Unhandled};
use crate::statechart::BlockId;

const KINDS: &[&str] = &[
    "sql",
    "set",
    "set_private",
    "merge",
    "raise",
    "send",
    "cancel",
    "if",
    "spawn",
    "set_aside",
    "alias",
    "task",
];
/// Each with the kind of action that it belongs to.
const COMPANIONS: [(&str, &str); 3] = [("into", "sql"), ("then", "if"), ("else", "if")];

impl Reader {
    pub(super) fn block(&mut self, field: Option<&Field>) -> Option<BlockId> {
        let field = field?;
        let body = self.actions(field);
        self.code.blocks.push(Named { name: None, place: field.place.clone(), body });
        Some(BlockId(self.code.blocks.len() - 1))
    }

    pub(super) fn actions(&mut self, field: &Field) -> Vec<Action> {
        let read = self.each(field, |reader, item| {
            let effect = if item.is_map() { reader.effect(item)? } else { Some(reader.call(item)?) };
            Ok(effect.map(|effect| Action { line: item.place.line, effect }))
        });
        read.into_iter().flatten().collect()
    }

    fn call(&self, field: &Field) -> Read<Effect> {
        let name = field.text("an action")?;
        self.named_actions.get(name).copied().map(Effect::Call).ok_or_else(|| {
            let mut fault =
                self.unknown(field, "action", name, self.named_actions.keys().map(|name| &**name));
            fault.hint.get_or_insert(
                "Text names one of the top level's \"actions\". Put \"sql:\" before a statement.".into(),
            );
            fault
        })
    }

    /// None if the action's only keys have been reported.
    fn effect(&mut self, field: &Field) -> Read<Option<Effect>> {
        let keys = self.keys(field, "an action", &[KINDS, &COMPANIONS.map(|(key, _)| key)].concat())?;
        let kinds: Vec<_> = keys.0.iter().filter(|entry| KINDS.contains(&&**entry.key)).collect();
        let (kind, value) = match kinds[..] {
            [only] => (&**only.key, &only.value),
            [] if keys.0.len() < field.entries("")?.len() => return Ok(None),
            [] => return Err(field.error(format!("action has none of the keys {}", KINDS.join(", ")))),
            [first, second, ..] => {
                let fault = field.error(format!("action has both \"{}\" and \"{}\"", first.key, second.key));
                return Err(fault.hint("Write a list, with \"- \" before each action."));
            }
        };
        if let Some((key, owner)) =
            COMPANIONS.iter().find(|(key, owner)| *owner != kind && keys.get(key).is_some())
        {
            return Err(field.error(format!("\"{key}\" belongs to an action with \"{owner}\"")));
        }
        if kind == "if" { self.branch(field, value, &keys) } else { self.plain_effect(kind, value, &keys) }
            .map(Some)
    }

    fn branch(&mut self, field: &Field, guard: &Field, keys: &Keys) -> Read<Effect> {
        if keys.0.len() == 1 {
            let fault = field.error("\"if\" has no \"then\" or \"else\"");
            return Err(fault.hint("They stand beside \"if\", at the same indentation."));
        }
        let (then, otherwise) = (self.block(keys.get("then")), self.block(keys.get("else")));
        Ok(Effect::If { guard: self.guard(guard)?, then, otherwise })
    }

    /// Apart from `branch`, so that nested branches do not each hold this large stack frame.
    #[inline(never)]
    fn plain_effect(&mut self, kind: &str, value: &Field, keys: &Keys) -> Read<Effect> {
        Ok(match kind {
            "sql" => {
                let into = keys.get("into").map(|field| field.text("a field's name")).transpose()?;
                let role = if into.is_some() { SqlRole::Query } else { SqlRole::Statement };
                Effect::Sql { statement: self.sql(value, role)?, into: into.map(str::to_owned) }
            }
            "set" => Effect::Set(self.assignments(value)?),
            "set_private" => Effect::SetPrivate(self.assignments(value)?),
            "merge" if value.is_map() || value.as_number().is_none() && value.text("").is_ok() => {
                Effect::Merge(self.expression(value)?)
            }
            "merge" => return Err(value.expected("a map, or SQL that gives a JSON object")),
            "raise" => {
                let (event, keys) = self.event_and_keys(value, "a raise", &["event", "payload"])?;
                Effect::Raise {
                    event: event.into(),
                    payload: self.optional(keys.get("payload"), Self::expression),
                }
            }
            "send" => Effect::Send(Box::new(self.send(value)?)),
            "spawn" => Effect::Spawn(Box::new(self.spawn(value)?)),
            "set_aside" => Effect::SetAside(Box::new(self.set_aside(value)?)),
            "task" => Effect::Task(Box::new(self.task(value)?)),
            "alias" => match self.expression(value)? {
                Expression::Object(_) | Expression::Array(_) => {
                    return Err(value.expected("one key").hint("Give each alias an action of its own."));
                }
                key => Effect::Alias(key),
            },
            _ => Effect::Cancel(self.fixed_name(value, "the id of a send")?),
        })
    }

    fn assignments(&mut self, field: &Field) -> Read<Expression> {
        if !field.is_map() {
            return Err(field.expected("a map of fields to expressions"));
        }
        self.object(field)
    }

    /// `raise: name` is short for `raise: {event: name}`.
    fn event_and_keys<'a>(
        &mut self,
        field: &Field<'a>,
        what: &str,
        allowed: &[&str],
    ) -> Read<(&'a str, Keys<'a>)> {
        if !field.is_map() {
            return Ok((own_event(field)?, Keys::default()));
        }
        let keys = self.keys(field, what, allowed)?;
        Ok((own_event(keys.required("event", field, what)?)?, keys))
    }

    fn send(&mut self, field: &Field) -> Read<Send> {
        let allowed = ["event", "payload", "to", "delay", "at", "calendar", "id", "unhandled", "hold_for"];
        let (event, keys) = self.event_and_keys(field, "a send", &allowed)?;
        let to = self.optional(keys.get("to"), Self::recipient).unwrap_or(Recipient::Itself);
        let hold_for = self.optional(keys.get("hold_for"), |reader, field| reader.length(field, false));
        let is_reminder = matches!(to, Recipient::Itself) && hold_for.is_none();
        let usual = if is_reminder { Unhandled::Ignore } else { Unhandled::Hold };
        let unhandled = self.choice(&keys, "unhandled").unwrap_or(usual);
        if hold_for.is_some() && unhandled != Unhandled::Hold {
            return Err(field.error("\"hold_for\" belongs to a send with \"unhandled: hold\""));
        }
        Ok(Send {
            event: event.to_owned(),
            payload: self.optional(keys.get("payload"), Self::expression),
            to,
            id: self.optional_name(keys.get("id"), "an id"),
            unhandled,
            hold_for,
            when: self.when(&keys, field)?,
        })
    }

    fn set_aside(&mut self, field: &Field) -> Read<SetAside> {
        let keys = self.keys(field, "a set_aside", &["input", "attributes", "reprocess_with"])?;
        Ok(SetAside {
            attributes: self.optional(keys.get("attributes"), Self::expression),
            reprocess_with: self.optional(keys.get("reprocess_with"), Self::workflow_name),
            input: self.expression(keys.required("input", field, "set_aside")?)?,
        })
    }

    fn recipient(&mut self, field: &Field) -> Read<Recipient> {
        match field.text("") {
            Ok("self") => return Ok(Recipient::Itself),
            Ok("parent") => return Ok(Recipient::Parent),
            _ if !field.is_map() => return Err(field.expected("self, parent or {workflow, key}")),
            _ => {}
        }
        let keys = self.keys(field, "a recipient", &["workflow", "key"])?;
        Ok(Recipient::Other {
            workflow: keys.get("workflow").map(|name| self.workflow_name(name)).transpose()?,
            key: self.expression(keys.required("key", field, "recipient")?)?,
        })
    }
}
