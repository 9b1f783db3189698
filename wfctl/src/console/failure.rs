//! What a page is told when a request fails.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::database::{cause_of, server_error};

#[derive(Debug, Serialize)]
pub struct Failure {
    #[serde(skip)]
    pub status: StatusCode,
    message: String,
    code: Option<String>,
    detail: Option<String>,
    hint: Option<String>,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), code: None, detail: None, hint: None }
    }

    pub fn with_hint(self, hint: &str) -> Self {
        Self { hint: Some(hint.to_owned()), ..self }
    }

    pub fn stale() -> Self {
        let failure = Self::new(StatusCode::CONFLICT, "it has changed since you looked, so nothing was done");
        Self { code: Some("WF006".to_owned()), ..failure.with_hint("Look at it again, and then decide.") }
    }
}

impl From<sqlx::Error> for Failure {
    fn from(error: sqlx::Error) -> Self {
        let Some(error) = server_error(&error) else {
            let failure = Self::new(StatusCode::SERVICE_UNAVAILABLE, "the database cannot be reached");
            return Self { detail: Some(cause_of(&error)), ..failure };
        };
        let status = match error.code() {
            "40001" => return Self::stale(),
            "57P01" | "57P02" | "57P03" => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        let (detail, hint) = (error.detail().map(str::to_owned), error.hint().map(str::to_owned));
        Self { code: Some(error.code().to_owned()), detail, hint, ..Self::new(status, error.message()) }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}
