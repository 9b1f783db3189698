//! What is wrong with a definition, and where.

use std::fmt;
use std::rc::Rc;

use crate::interrupts::checkpoint;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// An error because something is too large.
    Limit,
    Error,
    /// The text has a meaning, but hardly the one intended. A new definition is refused; a stored one loads.
    Mistake,
    Warning,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    pub place: Place,
    pub message: String,
    pub hint: Option<String>,
}

impl Diagnostic {
    pub fn new(severity: Severity, place: &Place, message: impl Into<String>) -> Self {
        checkpoint();
        Self { severity, place: place.clone(), message: message.into(), hint: None }
    }

    pub fn error(place: &Place, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, place, message)
    }

    pub fn mistake(place: &Place, message: impl Into<String>) -> Self {
        Self::new(Severity::Mistake, place, message)
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Whether it keeps a text from being stored.
    pub fn is_error(&self) -> bool {
        self.severity != Severity::Warning
    }

    /// Whether it leaves the text without a meaning.
    pub fn is_fatal(&self) -> bool {
        self.severity < Severity::Mistake
    }
}

/// A line, and the keys that lead to it. Displays as `states.draft.on.submit[0]`.
#[derive(Clone, Debug)]
pub struct Place {
    pub line: usize,
    /// In characters, from 1. None for the line as a whole.
    pub column: Option<usize>,
    path: Option<Rc<Segment>>,
}

#[derive(Debug)]
struct Segment {
    parent: Option<Rc<Segment>>,
    step: Step,
}

#[derive(Debug)]
enum Step {
    Key(Rc<str>),
    Index(usize),
}

impl Place {
    pub fn top(line: usize) -> Self {
        Self { line, column: None, path: None }
    }

    pub fn on_line(&self, line: usize) -> Self {
        Self { line, column: self.column.filter(|_| line == self.line), path: self.path.clone() }
    }

    pub(super) fn in_column(self, column: Option<usize>) -> Self {
        Self { column, ..self }
    }

    /// Where it begins, or else where the text of its line does.
    pub fn column_in(&self, lines: &[&str]) -> usize {
        let indent = |line: &&str| line.chars().take_while(|it| it.is_whitespace()).count();
        self.column.unwrap_or_else(|| 1 + lines.get(self.line.saturating_sub(1)).map_or(0, indent))
    }

    pub(super) fn key(&self, key: &Rc<str>, line: usize) -> Self {
        self.descend(Step::Key(key.clone()), line)
    }

    pub(super) fn index(&self, index: usize, line: usize) -> Self {
        self.descend(Step::Index(index), line)
    }

    fn descend(&self, step: Step, line: usize) -> Self {
        checkpoint();
        Self { line, column: None, path: Some(Rc::new(Segment { parent: self.path.clone(), step })) }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let segments: Vec<_> =
            std::iter::successors(self.path.as_deref(), |it| it.parent.as_deref()).collect();
        segments.iter().rev().try_for_each(|segment| match &segment.step {
            Step::Key(key) if segment.parent.is_none() => out.write_str(&excerpt(key)),
            Step::Key(key) => write!(out, ".{}", excerpt(key)),
            Step::Index(index) => write!(out, "[{index}]"),
        })
    }
}

/// Users' text, cut to a length that suits a message.
pub fn excerpt(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(super::MAX_NAME_BYTES)];
    if kept.len() < text.len() { format!("{kept}...") } else { text.to_owned() }
}

/// None if they differ over a long stretch, which no slip does and which would be slow to measure.
fn distance(first: &str, second: &str) -> Option<usize> {
    const LONGEST_STRETCH: usize = 32;
    checkpoint();
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs.take_while(|(one, other)| one == other).map(|(one, _)| one.len_utf8()).sum()
    };
    let start = shared(&mut first.chars().zip(second.chars()));
    let (first, second) = (&first[start..], &second[start..]);
    let end = shared(&mut first.chars().rev().zip(second.chars().rev()));
    let (first, second) = (&first[..first.len() - end], &second[..second.len() - end]);
    (first.chars().count() <= LONGEST_STRETCH).then(|| strsim::osa_distance(first, second))
}

/// A hint that names the candidate nearest to `wrong`, if one is near enough to be a slip.
pub fn did_you_mean<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let wrong = excerpt(wrong).to_lowercase();
    let length = wrong.chars().count();
    let allowed = length.div_ceil(3).min(4);
    let plausible = candidates.into_iter().filter(|it| it.chars().count().abs_diff(length) <= allowed);
    let (distance, nearest) =
        plausible.filter_map(|it| Some((distance(&wrong, &it.to_lowercase())?, it))).min()?;
    // Nothing would be left of a name of one letter.
    (distance <= allowed && distance < length.max(nearest.chars().count()))
        .then(|| format!("Did you mean \"{nearest}\"?"))
}

/// A hint for a word that is not one of a fixed set.
pub fn words_hint(wrong: &str, valid: &[&str]) -> String {
    did_you_mean(wrong, valid.iter().copied())
        .unwrap_or_else(|| format!("Valid values are: {}.", valid.join(", ")))
}
