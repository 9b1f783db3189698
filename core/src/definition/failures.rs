//! What a definition says about failures in the background: `retry` and `problems`.

use super::field::Field;
use super::reader::{Read, Reader, word_of};
use super::{Length, Term};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum FailureKind {
    MissingReference,
    AccessDenied,
    NoRoute,
    InvalidData,
    Timeout,
    ResourceUnavailable,
    StateMissing,
    SubprocessFailed,
    ActionFailed,
}

#[derive(Clone, Copy, Debug)]
pub struct Retry {
    pub retries: Term<i32>,
    pub delay: Option<Length>,
    pub backoff: Option<Term<f64>>,
    pub max_delay: Option<Length>,
    /// The largest share by which a wait is shortened.
    pub jitter: Option<Term<f64>>,
}

#[derive(Debug, Default)]
pub struct Problems {
    /// The flow without a kind is the default.
    flows: Vec<(Option<FailureKind>, String)>,
    pub queue: Option<String>,
    pub operator: Option<String>,
}

impl Problems {
    /// The workflow that replaces the built-in flow.
    pub fn flow(&self, kind: FailureKind) -> Option<&str> {
        let named = |wanted| self.flows.iter().find(|(kind, _)| *kind == wanted);
        named(Some(kind)).or_else(|| named(None)).map(|(_, flow)| &**flow)
    }
}

impl Reader {
    pub(super) fn retry(&mut self, field: &Field) -> Read<Retry> {
        let keys =
            self.keys(field, "a retry policy", &["retries", "delay", "backoff", "max_delay", "jitter"])?;
        let backoff = |_: &mut Self, field: &Field| {
            let factor = field.as_number().and_then(|number| number.as_f64());
            factor.filter(|&factor| factor >= 1.0).ok_or_else(|| field.expected("a number of 1 or more"))
        };
        let jitter = |_: &mut Self, field: &Field| {
            let share = field.as_number().and_then(|number| number.as_f64());
            share
                .filter(|share| (0.0..=1.0).contains(share))
                .ok_or_else(|| field.expected("a number from 0 to 1"))
        };
        Ok(Retry {
            jitter: self.optional(keys.get("jitter"), |reader, field| reader.term(field, jitter)),
            delay: self.optional(keys.get("delay"), |reader, field| reader.length(field, true)),
            max_delay: self.optional(keys.get("max_delay"), |reader, field| reader.length(field, true)),
            backoff: self.optional(keys.get("backoff"), |reader, field| reader.term(field, backoff)),
            retries: self
                .term(keys.required("retries", field, "retry policy")?, |_, field| field.at_least(0))?,
        })
    }

    pub(super) fn problems(&mut self, field: &Field) -> Read<Problems> {
        let keys = self.keys(field, "\"problems\"", &["flows", "queue", "operator"])?;
        let entries =
            self.optional(keys.get("flows"), |_, flows| flows.entries("a map of kinds to workflows"));
        let mut flows = Vec::new();
        for entry in entries.unwrap_or_default() {
            let kind =
                (&**entry.key != "default").then(|| word_of(entry.key, &entry.key_place, "kind of failure"));
            let flow = kind.transpose().and_then(|kind| Ok((kind, self.workflow_name(&entry.value)?)));
            flows.extend(self.keep(flow));
        }
        Ok(Problems {
            flows,
            queue: self.optional_name(keys.get("queue"), "a queue's name"),
            operator: self.optional_name(keys.get("operator"), "an operator's name"),
        })
    }
}
