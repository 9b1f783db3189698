mod business;
mod calendars;
mod groups;
mod schedules;
mod suspensions;

use super::*;

fn micros(text: &str) -> i64 {
    chrono::NaiveDateTime::parse_from_str(text, "%F %R").unwrap().and_utc().timestamp_micros()
}

/// Checks that there is one diagnostic, and that its message or hint has `part`.
#[track_caller]
fn assert_one(diagnostics: &[Diagnostic], part: &str) {
    let texts: Vec<_> =
        diagnostics.iter().map(|it| format!("{} {}", it.message, it.hint.as_deref().unwrap_or(""))).collect();
    assert!(matches!(&texts[..], [only] if only.contains(part)), "expected {part:?} in {texts:?}");
}
