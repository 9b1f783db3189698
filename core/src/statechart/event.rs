//! Event names, and the patterns that transitions match them with.

use std::fmt;

const RESERVED_PREFIXES: [&str; 3] = ["done.", "error.", "wf."];

/// Whether only the engine may send this event.
pub fn is_reserved(event: &str) -> bool {
    RESERVED_PREFIXES.iter().any(|prefix| event.starts_with(prefix))
}

pub fn done_event(state: &str) -> String {
    format!("done.state.{state}")
}

/// The state that a done event is about.
pub fn done_state(event: &str) -> Option<&str> {
    event.strip_prefix("done.state.")
}

pub fn error_event(kind: &str) -> String {
    format!("error.{kind}")
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum EventPattern {
    Exact(String),
    /// `a.*`, kept as `a`.
    Family(String),
    /// `*`: every event but the engine's own.
    Any,
}

impl EventPattern {
    pub fn parse(text: &str) -> Self {
        match text.strip_suffix(".*") {
            Some(family) => Self::Family(family.to_owned()),
            None if text == "*" => Self::Any,
            None => Self::Exact(text.to_owned()),
        }
    }

    pub fn matches(&self, event: &str) -> bool {
        match self {
            Self::Exact(name) => name == event,
            Self::Family(family) => {
                event.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            }
            Self::Any => !is_reserved(event),
        }
    }

    /// Of two patterns that match one event, the narrower has the greater value.
    pub fn specificity(&self) -> usize {
        match self {
            Self::Exact(_) => usize::MAX,
            Self::Family(family) => family.len() + 1,
            Self::Any => 0,
        }
    }
}

impl fmt::Display for EventPattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(name) => out.write_str(name),
            Self::Family(family) => write!(out, "{family}.*"),
            Self::Any => out.write_str("*"),
        }
    }
}
