//! Reading any YAML file by the rules of a definition, with the place of each fault.

use serde_json::Value as Json;

use super::expressions::{LeadingZero, to_json};
pub use super::field::{Entry, Field, Keys};
pub use super::reader::{Read, Reader};
use super::{Diagnostic, Place, yaml};

/// What was read, with its mistakes and warnings; or, if it has no meaning, every finding.
pub type Outcome<T> = Result<(T, Vec<Diagnostic>), Vec<Diagnostic>>;

pub fn read_document<T>(source: &str, read: impl FnOnce(&mut Reader, &Field) -> Read<T>) -> Outcome<T> {
    let (root, faults) = yaml::parse(source).map_err(|fault| vec![fault])?;
    let mut reader = Reader::new();
    faults.into_iter().for_each(|fault| reader.report(fault));
    let value = reader.optional(Some(&Field { node: &root, place: Place::top(root.line) }), read);
    let mut diagnostics = reader.diagnostics;
    diagnostics.sort_by_key(|diagnostic| diagnostic.place.line);
    match value {
        Some(value) if !diagnostics.iter().any(Diagnostic::is_fatal) => Ok((value, diagnostics)),
        _ => Err(diagnostics),
    }
}

/// A value that is taken as written, with every digit.
pub fn json_of(field: &Field) -> Read<Json> {
    to_json(field, LeadingZero::IsError)
}
