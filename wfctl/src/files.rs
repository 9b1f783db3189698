//! Finding and reading users' YAML files, and saying where they are at fault.

use std::collections::HashSet;
use std::fmt;
use std::fs::File;
use std::io::{ErrorKind, Read as _};
use std::path::{Path, PathBuf};

use anyhow::Context;
use walkdir::WalkDir;
use workflow_core::definition::document::{Field, Read, Reader, read_document};
use workflow_core::definition::{Diagnostic, MAX_DEFINITION_BYTES, Place};

pub const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// Each is a line that begins with `file:line:column:`.
#[derive(Debug, Default, thiserror::Error)]
pub struct Findings(pub Vec<String>);

impl fmt::Display for Findings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.join("\n"))
    }
}

pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self, Findings> {
        let (source, fault) = Self::salvage(path);
        fault.map_or(Ok(source), Err)
    }

    /// As much of it as is text, and why not all is.
    pub fn salvage(path: &Path) -> (Self, Option<Findings>) {
        let mut bytes = Vec::new();
        // The reader refuses what is longer, also in UTF-16.
        let read = File::open(path)
            .and_then(|file| file.take(2 * MAX_DEFINITION_BYTES as u64 + 4).read_to_end(&mut bytes));
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
        let source = Self { path: path.to_owned(), text: text.into_owned() };
        let (place, message) =
            match (read, source.text.find(|it| it == '\0' || is_damaged && it == '\u{fffd}')) {
                (Err(error), _) => (0, format!("the file cannot be read: {error}")),
                (Ok(_), Some(place)) if bytes.len() <= MAX_DEFINITION_BYTES => {
                    (place, "the file is not UTF-8 text".to_owned())
                }
                (Ok(_), _) => return (source, None),
            };
        let before: Vec<_> = source.text[..place].split('\n').collect();
        let mut place = Place::top(before.len());
        place.column = before.last().map(|it| it.chars().count() + 1);
        let fault = source.findings(&[Diagnostic::error(&place, message)]);
        (source, Some(fault))
    }

    pub fn read<T>(&self, read: impl FnOnce(&mut Reader, &Field) -> Read<T>) -> Result<T, Findings> {
        match read_document(&self.text, read) {
            Ok((value, findings)) if !findings.iter().any(Diagnostic::is_error) => Ok(value),
            Ok((_, findings)) | Err(findings) => {
                Err(self.findings(&findings.into_iter().map(about_a_file).collect::<Vec<_>>()))
            }
        }
    }

    pub fn findings(&self, findings: &[Diagnostic]) -> Findings {
        let lines: Vec<_> = self.text.lines().collect();
        let describe = |it: &Diagnostic| {
            let (path, line, column) =
                (self.path.display(), it.place.line.max(1), it.place.column_in(&lines));
            let severity = if it.is_error() { "" } else { "warning: " };
            let hint = it.hint.as_ref().map_or(String::new(), |hint| format!(". {hint}"));
            format!("{path}:{line}:{column}: {severity}{}{hint}", it.message).replace('\n', " ")
        };
        Findings(findings.iter().map(describe).collect())
    }
}

/// The engine's reader takes every text for a workflow's definition.
fn about_a_file(finding: Diagnostic) -> Diagnostic {
    match finding.message.as_str() {
        "definition is empty" => Diagnostic::error(&finding.place, "the file is empty"),
        "definition has more than one YAML document" => {
            Diagnostic::error(&finding.place, "the file has more than one YAML document")
                .hint("Remove the \"---\" between them, or give each a file of its own.")
        }
        _ => finding,
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

pub fn is_test(path: &Path) -> bool {
    has_extension(&path.with_extension(""), &["test"])
}

/// Whether it is a symbolic link that leads nowhere.
pub fn is_dangling(path: &Path) -> bool {
    path.is_symlink() && path.metadata().is_err_and(|error| error.kind() != ErrorKind::PermissionDenied)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".") || name == "node_modules")
}

/// Those files, and the YAML and JSON in and below those folders, each once. Hidden ones are passed over.
pub fn find(paths: &[PathBuf], depth: usize) -> anyhow::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths {
        let walk = WalkDir::new(path).follow_links(true).max_depth(depth).sort_by_file_name();
        for entry in walk.into_iter().filter_entry(|it| it.depth() == 0 || !is_hidden(it.path())) {
            let entry = match entry {
                Ok(entry) => entry,
                // It leads to a folder that is being read.
                Err(error) if error.loop_ancestor().is_some() => continue,
                Err(error) => {
                    let link = error.path().filter(|it| error.depth() > 0 && is_dangling(it));
                    let link = link.with_context(|| format!("cannot read {}: {error}", path.display()))?;
                    if has_extension(link, &EXTENSIONS) && !is_hidden(link) {
                        found.push(link.to_owned());
                    }
                    continue;
                }
            };
            let is_wanted = entry.depth() == 0 || has_extension(entry.path(), &EXTENSIONS);
            if entry.file_type().is_file() && is_wanted {
                found.push(entry.into_path());
            }
        }
    }
    Ok(without_repeats(found))
}

/// Keeps the first of the paths that lead to one file.
pub fn without_repeats(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    paths.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    paths
}
