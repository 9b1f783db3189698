//! The reader, as an author of definitions meets it.

mod errors;
mod forms;
mod fuzz;
mod limits;
mod mistakes;
pub mod robustness;
mod schema;
mod secrets;
mod spelling;
mod warnings;

use std::path::Path;

use super::{Definition, Diagnostic, Reading, read};

/// Uses every key.
pub const EVERYTHING: &str = include_str!("everything.yaml");

#[track_caller]
pub fn valid(source: &str) -> Definition {
    match read(source) {
        Reading::Valid { definition, .. } => *definition,
        Reading::Invalid { diagnostics, .. } => panic!("{diagnostics:#?}\n{source}"),
    }
}

pub fn diagnostics(source: &str) -> Vec<Diagnostic> {
    match read(source) {
        Reading::Valid { warnings, .. } => warnings,
        Reading::Invalid { diagnostics, .. } => diagnostics,
    }
}

#[track_caller]
pub fn first_error(source: &str) -> Diagnostic {
    diagnostics(source).into_iter().find(Diagnostic::is_error).expect("the definition is refused")
}

/// A definition that starts in `a`, with `states` from line 4 on.
pub fn with_states(states: &str) -> String {
    let indented: String = states.lines().map(|line| format!("  {line}\n")).collect();
    format!("name: t\ninitial: a\nstates:\n{indented}")
}

/// The definitions in examples/*.sql.
pub fn examples() -> Vec<String> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples");
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut found = Vec::new();
    for path in paths.filter(|path| path.extension().is_some_and(|it| it == "sql")) {
        for call in std::fs::read_to_string(path).unwrap().split("wf_define($").skip(1) {
            let (tag, rest) = call.split_once('$').unwrap();
            found.push(rest.split_once(&format!("${tag}$")).unwrap().0.to_owned());
        }
    }
    assert!(!found.is_empty());
    found
}

pub struct Utc;

impl crate::calendar::Zone for Utc {
    fn offset_at(&self, _: i64) -> i32 {
        0
    }

    fn next_change(&self, _: i64) -> Option<i64> {
        None
    }
}
