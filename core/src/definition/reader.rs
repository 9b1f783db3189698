//! What every part of the reading shares. A fault is reported and the reading goes on without the
//! faulty item, so that one pass finds them all.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::str::FromStr;

use super::diagnostic::excerpt;
use super::field::{Entry, Field, Keys};
use super::warnings::Places;
use super::{CalendarId, Code, Diagnostic, MAX_DIAGNOSTICS, Place, Severity, did_you_mean, words_hint};
use crate::statechart::{BlockId, Chart, GuardId, StateId};

/// A suggestion compares against every name, so a flood of faults gets them only at first.
const MAX_SUGGESTIONS: usize = 25;

pub type Read<T> = Result<T, Diagnostic>;

pub struct Reader {
    pub chart: Chart,
    pub code: Code,
    pub named_guards: HashMap<Rc<str>, GuardId>,
    pub named_actions: HashMap<Rc<str>, BlockId>,
    /// The top level's.
    pub usual_calendar: Option<CalendarId>,
    pub spawned_loops: BTreeSet<String>,
    pub joined_loops: Vec<(String, Place)>,
    /// By state number.
    pub places: Vec<Places>,
    pub diagnostics: Vec<Diagnostic>,
    gravest: Severity,
}

impl Reader {
    pub(super) fn new() -> Self {
        Self {
            chart: Chart::new(Vec::new()),
            code: Code::default(),
            named_guards: HashMap::new(),
            named_actions: HashMap::new(),
            usual_calendar: None,
            spawned_loops: BTreeSet::new(),
            joined_loops: Vec::new(),
            places: Vec::new(),
            diagnostics: Vec::new(),
            gravest: Severity::Warning,
        }
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        if diagnostic.is_fatal() && self.diagnostics.len() < MAX_DIAGNOSTICS {
            // A mistake that has gone on to cause an error is told once.
            let is_same =
                |it: &Diagnostic| it.place.line == diagnostic.place.line && it.message == diagnostic.message;
            self.diagnostics.retain(|it| it.severity != Severity::Mistake || !is_same(it));
        }
        // The gravest so far is always kept, so that a flood of lesser ones cannot hide it.
        let is_gravest = diagnostic.severity < self.gravest;
        self.gravest = self.gravest.min(diagnostic.severity);
        if self.diagnostics.len() < MAX_DIAGNOSTICS || is_gravest {
            self.diagnostics.push(diagnostic);
        }
    }

    pub fn warn(&mut self, place: &Place, message: String) {
        self.report(Diagnostic::new(Severity::Warning, place, message));
    }

    pub fn keep<T>(&mut self, read: Read<T>) -> Option<T> {
        read.map_err(|diagnostic| self.report(diagnostic)).ok()
    }

    pub fn optional<'a, T>(
        &mut self,
        field: Option<&Field<'a>>,
        read: impl FnOnce(&mut Self, &Field<'a>) -> Read<T>,
    ) -> Option<T> {
        let outcome = read(self, field?);
        self.keep(outcome)
    }

    pub fn each<'a, T>(
        &mut self,
        list: &Field<'a>,
        mut read: impl FnMut(&mut Self, &Field<'a>) -> Read<T>,
    ) -> Vec<T> {
        list.items().iter().filter_map(|item| self.optional(Some(item), &mut read)).collect()
    }

    pub fn flag(&mut self, field: Option<&Field>) -> bool {
        self.optional(field, |_, field| field.boolean()).unwrap_or(false)
    }

    pub fn optional_name(&mut self, field: Option<&Field>, what: &str) -> Option<String> {
        self.optional(field, |reader, field| reader.fixed_name(field, what))
    }

    pub fn fixed_name(&mut self, field: &Field, what: &str) -> Read<String> {
        let name = field.name(what)?;
        self.refuse_sql_as_name(field, name, format!("Only {what} can stand here. It cannot be computed."));
        Ok(name.to_owned())
    }

    pub fn refuse_sql_as_name(&mut self, field: &Field, name: &str, hint: String) {
        let is_part_of_word = |it: char| it.is_alphanumeric() || it == '_' || it == '.';
        let reads_variable = name.split(|it| !is_part_of_word(it)).any(|word| {
            ["wf.data", "wf.params", "wf.private", "wf.payload", "wf.key", "wf.item", "wf.code", "wf.id"]
                .contains(&word)
        });
        if reads_variable || name.contains("->>") || name.contains("||") {
            let message = format!("\"{name}\" looks like SQL, but would be taken as a name");
            self.report(Diagnostic::mistake(&field.place, message).hint(hint));
        }
    }

    pub fn workflow_name(&mut self, field: &Field) -> Read<String> {
        let name = self.fixed_name(field, "a workflow's name")?;
        self.code.named_workflows.push((name.clone(), field.place.clone()));
        Ok(name)
    }

    /// The word under `key`.
    pub fn choice<T: FromStr + strum::VariantNames>(&mut self, keys: &Keys, key: &str) -> Option<T> {
        self.optional(keys.get(key), |_, field| word(field, &format!("value of \"{key}\"")))
    }

    /// The entries of a map that may have only the keys in `allowed`.
    pub fn keys<'a>(&mut self, field: &Field<'a>, what: &str, allowed: &[&str]) -> Read<Keys<'a>> {
        let mut entries = field.entries(&format!("{what} as a map"))?;
        entries.retain(|entry| {
            let known = allowed.contains(&&**entry.key);
            if !known {
                self.report(unrecognized_key(entry, what, allowed));
            }
            known
        });
        Ok(Keys(entries))
    }

    pub fn suggestion<'n>(&self, name: &str, known: impl Iterator<Item = &'n str>) -> Option<String> {
        (self.diagnostics.len() < MAX_SUGGESTIONS).then(|| did_you_mean(name, known)).flatten()
    }

    pub fn unknown<'n>(
        &self,
        field: &Field,
        kind: &str,
        name: &str,
        known: impl Iterator<Item = &'n str>,
    ) -> Diagnostic {
        if let Some(cause) = field.false_space() {
            return cause;
        }
        let hint = self.suggestion(name, known);
        Diagnostic { hint, ..field.error(format!("{kind} \"{}\" does not exist", excerpt(name))) }
    }

    pub fn state(&self, field: &Field) -> Read<StateId> {
        // A state may be called "null", which YAML would read as nothing.
        let named_null = field.scalar().and_then(|scalar| self.chart.find(&scalar.text));
        named_null.ok_or_else(|| match field.text("a state's name") {
            Ok(name) => self.unknown(field, "state", name, self.chart.names()),
            Err(fault) => fault,
        })
    }

    /// States that are entered together.
    pub fn targets(&mut self, field: &Field) -> Vec<StateId> {
        if field.is_null() {
            return self.state(field).into_iter().collect();
        }
        let targets = self.each(field, |reader, item| reader.state(item));
        if let Some((first, second)) = self.chart.incompatible_pair(&targets) {
            let (first, second) = (&self.chart[first].name, &self.chart[second].name);
            let fault =
                field.error(format!("states \"{first}\" and \"{second}\" cannot be entered together"));
            self.report(
                fault.hint("States listed together must be in different regions of a parallel state."),
            );
        }
        targets
    }
}

fn unrecognized_key(entry: &Entry, what: &str, allowed: &[&str]) -> Diagnostic {
    let key = &**entry.key;
    let hint = if entry.value.is_null() && key.contains([')', '\'', ' ']) {
        super::expressions::COMMA_HINT.to_owned()
    } else {
        let listed = || format!("The keys of {what} are: {}.", allowed.join(", "));
        did_you_mean(key, allowed.iter().copied()).unwrap_or_else(listed)
    };
    Diagnostic::error(&entry.key_place, format!("unrecognized key \"{}\" in {what}", excerpt(key))).hint(hint)
}

/// One of a fixed set of words.
pub fn word<T: FromStr + strum::VariantNames>(field: &Field, what: &str) -> Read<T> {
    word_of(field.text(what)?, &field.place, what)
}

pub fn word_of<T: FromStr + strum::VariantNames>(text: &str, place: &Place, what: &str) -> Read<T> {
    text.parse().map_err(|_| {
        Diagnostic::error(place, format!("unrecognized {what} \"{}\"", excerpt(text)))
            .hint(words_hint(text, T::VARIANTS))
    })
}
