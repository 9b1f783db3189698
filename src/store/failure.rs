//! Why background work has failed.

use workflow_core::definition::FailureKind;

use crate::pg::{Code, Error, Jsonb, Word, object};

impl Word for FailureKind {}

#[derive(Clone)]
pub struct Failure {
    pub kind: FailureKind,
    pub sqlstate: Option<String>,
    pub message: String,
    pub detail: Option<String>,
    pub code: Option<String>,
    /// As JSON, since a failure outlasts its transaction.
    pub details: Option<String>,
    /// The whole of it, if some is for the owner alone.
    pub whole: Option<Box<Failure>>,
}

fn kind_of(code: Code) -> FailureKind {
    match (code.as_str(), &code.as_str()[..2]) {
        ("42P01" | "42703" | "42883" | "42704" | "3F000" | "23503" | "WF002", _) => {
            FailureKind::MissingReference
        }
        ("42501", _) | (_, "28") => FailureKind::AccessDenied,
        ("WF007", _) => FailureKind::NoRoute,
        (_, "22" | "23") => FailureKind::InvalidData,
        (_, "08" | "53" | "58" | "HV") => FailureKind::ResourceUnavailable,
        _ => FailureKind::ActionFailed,
    }
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        let (kind, code) = match error.code() {
            Code::TIMED_OUT => (FailureKind::Timeout, Code::CANCELED),
            code => (kind_of(code), code),
        };
        let lines: Vec<_> = [error.detail(), error.hint(), error.context()].into_iter().flatten().collect();
        let detail = Some(lines.join("\n")).filter(|detail| !detail.is_empty());
        Self {
            kind,
            sqlstate: Some(code.as_str().to_owned()),
            message: error.message(),
            detail,
            code: None,
            details: None,
            whole: error.whole().map(|whole| Box::new(whole.into())),
        }
    }
}

impl Failure {
    pub fn new(kind: FailureKind, message: String) -> Self {
        Self { kind, sqlstate: None, message, detail: None, code: None, details: None, whole: None }
    }

    /// A cancel or a crash, as against an error in the work itself.
    pub fn is_interruption(&self) -> bool {
        self.kind == FailureKind::ActionFailed
            && self.sqlstate.as_ref().is_none_or(|it| it == Code::CANCELED.as_str())
    }

    /// What `on_error` gets as `wf.payload`.
    pub fn payload(&self) -> Jsonb {
        let json =
            object! {"kind" => self.kind, "sqlstate" => self.sqlstate.as_ref(), "message" => &self.message};
        let json = self.code.iter().fold(json, |json, code| json.and("code", code));
        self.details().into_iter().fold(json, |json, details| json.and("details", details)).build()
    }

    pub fn details(&self) -> Option<Jsonb> {
        Jsonb::parse(self.details.as_ref()?).ok()
    }

    pub(super) fn from_payload(payload: &Jsonb) -> Self {
        let kind =
            payload.get_text("kind").and_then(|word| word.parse().ok()).unwrap_or(FailureKind::ActionFailed);
        Self {
            sqlstate: payload.get_text("sqlstate"),
            code: payload.get_text("code"),
            details: payload.get("details").map(|it| it.to_string()),
            ..Self::new(kind, payload.get_text("message").unwrap_or_default())
        }
    }

    /// Passes its message and its detail through `change`.
    pub fn reworded(&self, change: &dyn Fn(&str) -> String) -> Self {
        Self {
            message: change(&self.message),
            detail: self.detail.as_deref().map(change),
            whole: self.whole.as_ref().map(|whole| Box::new(whole.reworded(change))),
            ..self.clone()
        }
    }

    pub fn with_note(&self, note: String) -> Self {
        Self {
            whole: self.whole.as_ref().map(|whole| Box::new(whole.with_note(note.clone()))),
            detail: Some(self.detail.iter().cloned().chain([note]).collect::<Vec<_>>().join("\n")),
            ..self.clone()
        }
    }
}
