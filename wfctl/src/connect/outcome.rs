//! What has become of an attempt at a task.

use std::error::Error;
use std::time::Duration;

use serde_json::Value as Json;

pub type Outcome = Result<Json, Failure>;

#[derive(Clone, Debug)]
pub struct Failure {
    pub message: String,
    pub kind: &'static str,
    pub is_retryable: bool,
    pub retry_after: Option<Duration>,
    pub code: Option<String>,
    pub details: Option<Box<Json>>,
}

impl Failure {
    /// It may have had its effect, and is tried again.
    pub fn unavailable(message: String) -> Self {
        Self {
            message,
            kind: "resource_unavailable",
            is_retryable: true,
            retry_after: None,
            code: None,
            details: None,
        }
    }

    pub fn unreachable(error: &(dyn Error + 'static)) -> Self {
        let mut message = String::new();
        for cause in std::iter::successors(Some(error), |&it| it.source()).map(ToString::to_string) {
            if !message.contains(&cause) {
                message += if message.is_empty() { "" } else { ": " };
                message += &cause;
            }
        }
        Self::unavailable(message)
    }

    pub fn unsendable(cause: impl AsRef<str>) -> Self {
        let message = format!("the task cannot be sent: {}", cause.as_ref());
        Self { kind: "invalid_data", is_retryable: false, ..Self::unavailable(message) }
    }

    pub fn answered(message: String, status: u16, reply: Json, is_passing: bool) -> Self {
        let failure = Self {
            code: Some(status.to_string()),
            details: Some(Box::new(reply)),
            ..Self::unavailable(message)
        };
        if is_passing { failure } else { Self { kind: "action_failed", is_retryable: false, ..failure } }
    }
}
