//! Charts from other tools, as definitions. A reader for each format fills a [`draft::Draft`], which is
//! reshaped to fit a definition's rules and written as YAML. Whatever a reader cannot carry over, it
//! names in the [`ledger::Ledger`].

mod draft;
mod ledger;
mod reshape;
mod scxml;
#[cfg(test)]
pub mod tests;
mod writer;
mod xstate;

use super::field::check_name;
use super::{Diagnostic, MAX_DEFINITION_BYTES, MAX_LEVELS, MAX_STATES, Place, Reading, Severity, read};

#[derive(Debug)]
pub struct Imported {
    /// A definition that [`read`] accepts.
    pub yaml: String,
    /// What was left out, replaced or changed in meaning. Each begins with its line in the source.
    pub lost: Vec<String>,
}

/// Converts an SCXML document or an XState machine's JSON. `name` replaces the chart's own.
pub fn import(source: &str, name: Option<&str>) -> Result<Imported, Diagnostic> {
    if source.len() > MAX_DEFINITION_BYTES {
        return Err(limit(1, "chart is larger than 4 MB".into()));
    }
    name.map(|name| check_name(name, &Place::top(1))).transpose()?;
    let source = source.trim_start_matches('\u{feff}');
    let mut ledger = ledger::Ledger::default();
    let mut draft = match source.trim_start().chars().next() {
        Some('<') => scxml::convert(source, &mut ledger)?,
        Some('{') => xstate::convert(source, &mut ledger)?,
        _ => {
            return Err(error(1, "chart is neither SCXML nor an XState machine's JSON".into())
                .hint("SCXML begins with \"<\" and JSON with \"{\". In JavaScript, use JSON.stringify(machine.config)."));
        }
    };
    let name = name.or(draft.name.as_deref()).filter(|it| !it.is_empty()).unwrap_or("imported");
    let name = ledger::clip(name).to_owned();
    reshape::reshape(&mut draft.top, &name, &mut ledger)?;
    let written = writer::write(&draft.into_document(&name, &mut ledger));
    match read(&written.text) {
        Reading::Valid { .. } => Ok(Imported { yaml: written.text, lost: ledger.into_losses() }),
        Reading::Invalid { diagnostics, .. } => {
            let fault = diagnostics.into_iter().find(Diagnostic::is_error).expect("a refusal has an error");
            Err(Diagnostic { place: Place::top(written.source_line(fault.place.line)), ..fault })
        }
    }
}

fn error(line: usize, message: String) -> Diagnostic {
    Diagnostic::error(&Place::top(line), message)
}

fn limit(line: usize, message: String) -> Diagnostic {
    Diagnostic::new(Severity::Limit, &Place::top(line), message)
}

/// For a reader about to add its state number `count`, on `level`.
fn check_size(count: usize, level: usize, line: usize) -> Result<(), Diagnostic> {
    if level > MAX_LEVELS {
        return Err(limit(line, format!("states are nested more than {MAX_LEVELS} levels deep")));
    }
    if count > MAX_STATES {
        return Err(limit(line, format!("chart has more than {MAX_STATES} states")));
    }
    Ok(())
}

/// As interval text, in the largest unit that divides it. None if no interval is that long.
fn interval(milliseconds: f64) -> Option<String> {
    if !(0.0..1e14).contains(&milliseconds) {
        return None;
    }
    // A decimal fraction of a second is seldom exact in binary.
    let milliseconds = (milliseconds * 1e3).round() / 1e3;
    let units = [(86_400_000.0, "day"), (3_600_000.0, "hour"), (60_000.0, "minute"), (1_000.0, "second")];
    let whole = units.into_iter().find(|(length, _)| milliseconds >= *length && milliseconds % length == 0.0);
    let (length, unit) = whole.unwrap_or((1.0, "millisecond"));
    let count = milliseconds / length;
    Some(format!("{count} {unit}{}", if count == 1.0 { "" } else { "s" }))
}
