//! From what is wrong with a definition to errors and warnings.

use workflow_core::definition::document::Outcome;
use workflow_core::definition::{Diagnostic, Place, Severity};

use crate::pg::{Code, Error, Result, subtransaction, warn};

const MOST_LISTED: usize = 10;

/// For a new group, suspension or calendar.
pub(super) fn without_mistakes<T>(outcome: Outcome<T>) -> Result<(T, Vec<Diagnostic>)> {
    match outcome {
        Ok((value, findings)) if !findings.iter().any(Diagnostic::is_error) => Ok((value, findings)),
        Ok((_, findings)) | Err(findings) => Err(refusal(&findings)),
    }
}

/// An error that the text caused is returned as a value. A cancel, say, is not the text's fault.
pub(super) fn attempt<T>(body: impl FnOnce() -> Result<T>) -> Result<Result<T>> {
    match subtransaction(body) {
        Err(error) if ["57", "40", "53", "55P03"].iter().any(|it| error.code().as_str().starts_with(it)) => {
            Err(error)
        }
        outcome => Ok(outcome),
    }
}

fn located(place: &Place, message: &str) -> String {
    format!("line {}: {message}", place.line)
}

/// The first error, with the next few as its detail.
pub fn refusal(findings: &[Diagnostic]) -> Error {
    let mut errors: Vec<_> = findings.iter().filter(|it| it.is_error()).collect();
    errors.sort_by_key(|it| it.severity);
    let first = errors[0];
    let code = if first.severity == Severity::Limit { Code::LIMIT } else { Code::INVALID_DEFINITION };
    let path =
        Some(first.place.to_string()).filter(|path| !path.is_empty()).map(|path| format!("At {path}."));
    let others =
        errors[1..].iter().take(MOST_LISTED).map(|it| format!("Also {}", located(&it.place, &it.message)));
    let unlisted = errors.len().checked_sub(MOST_LISTED + 2).map(|more| format!("And {} more.", more + 1));
    let detail: Vec<_> = path.into_iter().chain(others).chain(unlisted).collect();
    let error = Error::new(code, format!("invalid definition at {}", located(&first.place, &first.message)))
        .with_any_hint(first.hint.clone());
    if detail.is_empty() { error } else { error.with_detail(detail.join("\n")) }
}

pub(super) fn warn_of(warnings: &[Diagnostic]) {
    for warning in warnings.iter().take(MOST_LISTED) {
        warn(located(&warning.place, &warning.message), None, warning.hint.clone());
    }
    if warnings.len() > MOST_LISTED {
        let message = format!("the definition has {} more warnings", warnings.len() - MOST_LISTED);
        warn(message, None, Some("wf_validate lists them all.".to_owned()));
    }
}
