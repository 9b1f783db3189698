//! Guards.

use super::expressions::is_bare_word;
use super::field::Field;
use super::reader::{Read, Reader};
use super::yaml::Value;
use super::{Guard, Named, SqlRole};
use crate::statechart::GuardId;

impl Reader {
    pub(super) fn guard(&mut self, field: &Field) -> Read<GuardId> {
        let body = self.guard_body(field)?;
        self.code.guards.push(Named { name: None, place: field.place.clone(), body });
        Ok(GuardId(self.code.guards.len() - 1))
    }

    pub(super) fn guard_body(&mut self, field: &Field) -> Read<Guard> {
        match &field.node.value {
            Value::List(_) => Ok(Guard::All(self.each(field, Self::guard))),
            Value::Map(_) => self.combinator(field),
            Value::Scalar(_) if field.as_number().is_some() => Err(field.expected("a guard")),
            Value::Scalar(_) => self.name_or_condition(field),
        }
    }

    fn name_or_condition(&mut self, field: &Field) -> Read<Guard> {
        let text = field.text("a guard")?.trim();
        if let Ok(verdict) = text.to_lowercase().parse() {
            return Ok(Guard::Always(verdict));
        }
        if let Some(&named) = self.named_guards.get(text) {
            return Ok(Guard::All(vec![named]));
        }
        if is_bare_word(text) {
            return Err(self.unknown(field, "guard", text, self.named_guards.keys().map(|name| &**name)));
        }
        self.sql(field, SqlRole::Condition).map(Guard::Sql)
    }

    fn combinator(&mut self, field: &Field) -> Read<Guard> {
        let keys = self.keys(field, "a guard", &["in", "not", "any"])?;
        match &keys.0[..] {
            [only] => match &**only.key {
                "in" => self.state(&only.value).map(Guard::In),
                "not" => self.guard(&only.value).map(Guard::Not),
                _ => Ok(Guard::Any(self.each(&only.value, Self::guard))),
            },
            // Its unrecognized keys have been reported.
            [] if !field.entries("")?.is_empty() => Ok(Guard::Always(false)),
            _ => Err(field
                .error("a guard that is a map needs exactly one of \"in\", \"not\" and \"any\"")
                .hint("Put guards that must all hold in a list.")),
        }
    }
}
