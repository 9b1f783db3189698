//! The workflows and calendars that a test needs. They are tested as their files have them, deployed or not.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use sqlx::PgConnection;
use workflow_core::definition::Diagnostic;

use crate::database::Database;
use crate::deploy::{Definition, Kind};
use crate::files::{self, Findings};

#[derive(Default)]
pub struct Library {
    /// In the order in which they are defined. Folders may each have their own of one name.
    by_name: BTreeMap<(Kind, String), Vec<Definition>>,
    /// Those that look like definitions, though not even their names can be read.
    pub broken: Vec<(PathBuf, Findings)>,
}

impl Library {
    /// Of what is in and below those paths, and beside those tests.
    pub fn new<'a>(paths: &[PathBuf], tests: impl Iterator<Item = &'a PathBuf>) -> anyhow::Result<Self> {
        let mut folders: Vec<_> = tests.map(|it| Path::new(".").join(it.parent().unwrap_or(it))).collect();
        folders.dedup();
        let mut all = files::find(paths, usize::MAX)?;
        all.extend(files::find(&folders, 1)?.iter().map(|it| it.strip_prefix(".").unwrap_or(it).to_owned()));
        let mut library = Self::default();
        for path in files::without_repeats(all).into_iter().filter(|it| !files::is_test(it)) {
            match Definition::open(&path, false) {
                Ok(Some(it)) if it.kind <= Kind::Workflow => {
                    library.by_name.entry((it.kind, it.name.clone())).or_default().push(it);
                }
                Ok(_) => {}
                Err(findings) => library.broken.push((path, findings)),
            }
        }
        Ok(library)
    }

    /// Those that the workflow or its tests name, and those that they name in turn.
    fn needed_by(&self, workflow: &Definition, tests: &str) -> Result<Vec<&Definition>, Findings> {
        let (mut needed, mut unread) = (BTreeMap::new(), vec![&*workflow.source.text, tests]);
        while let Some(text) = unread.pop() {
            for (key @ (kind, name), rivals) in &self.by_name {
                let is_itself = (*kind, name) == (workflow.kind, &workflow.name);
                if !is_itself && !needed.contains_key(key) && mentions(text, name) {
                    let definition = nearest(rivals, &workflow.source.path)?;
                    needed.insert(key, definition);
                    unread.push(&definition.source.text);
                }
            }
        }
        Ok(needed.into_values().collect())
    }

    /// Returns why some could not be defined.
    pub async fn define_for(
        &self,
        (workflow, tests): (&Definition, &str),
        database: &Database,
        connection: &mut PgConnection,
    ) -> sqlx::Result<Findings> {
        let needed = match self.needed_by(workflow, tests) {
            Ok(needed) => needed,
            Err(findings) => return Ok(findings),
        };
        let mut refusals = Findings::default();
        for definition in needed {
            // Defining takes its owner's rights, and holds a lock that a deployment would wait for.
            if !definition.is_stored(database, connection).await? {
                refusals.0.extend(definition.define(database, connection).await?.err().unwrap_or_default().0);
            }
        }
        Ok(refusals)
    }
}

/// Names can also stand in SQL, so any whole word counts.
fn mentions(text: &str, name: &str) -> bool {
    let is_in_word = |it: char| it.is_alphanumeric() || it == '_';
    text.match_indices(name).any(|(start, _)| {
        !text[..start].ends_with(is_in_word) && !text[start + name.len()..].starts_with(is_in_word)
    })
}

/// The one that the fewest steps up, and then down, lead to from that file.
fn nearest<'a>(rivals: &'a [Definition], file: &Path) -> Result<&'a Definition, Findings> {
    let whole = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let distance = |it: &Definition| {
        let (from, to) = (whole(file), whole(&it.source.path));
        let shared = from.iter().zip(&to).take_while(|(one, other)| one == other).count();
        (from.iter().count() - shared, to.iter().count() - shared)
    };
    let mut sorted: Vec<_> = rivals.iter().collect();
    sorted.sort_by_key(|it| distance(it));
    match sorted[..] {
        [first, second, ..] if distance(first) == distance(second) => {
            let message = format!("\"{}\" is also defined in {}", second.name, first.source.path.display());
            Err(second.source.findings(&[Diagnostic::error(&second.name_place, message)]))
        }
        _ => Ok(sorted[0]),
    }
}
