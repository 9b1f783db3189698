//! The first pass: the tree of states, so that the second can resolve any name.

use std::collections::HashMap;
use std::rc::Rc;

use super::field::{Entry, Field, Keys, check_name};
use super::reader::{Read, Reader, word};
use super::{Diagnostic, MAX_LEVELS, MAX_STATES, Place, Severity};
use crate::statechart::{Chart, Kind, State, StateId};

const KEYS: &[&str] = &[
    "type",
    "states",
    "initial",
    "initial_actions",
    "entry",
    "exit",
    "on",
    "always",
    "after",
    "job",
    "task",
    "subprocess",
    "join",
    "compensate",
    "undo",
    "on_done",
    "on_error",
    "deep",
    "target",
    "actions",
    "output",
    "failure",
    "description",
    "meta",
];

/// A state's keys, for the second pass.
pub struct StateSource<'a> {
    pub place: Place,
    pub keys: Keys<'a>,
}

#[derive(strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
enum Type {
    Parallel,
    Final,
    History,
    Choice,
}

#[derive(Default)]
struct Outline<'a> {
    states: Vec<State>,
    sources: Vec<StateSource<'a>>,
    first_lines: HashMap<Rc<str>, usize>,
}

impl Reader {
    pub(super) fn outline<'a>(&mut self, top: &Field<'a>, keys: &Keys<'a>) -> Read<Vec<StateSource<'a>>> {
        let kind = self.kind(keys);
        if let Some(field) = keys.get("type").filter(|_| !matches!(kind, Kind::Parallel | Kind::Atomic)) {
            return Err(field.error("the top level can only have the type \"parallel\""));
        }
        let mut outline = Outline::default();
        let source = StateSource { place: top.place.clone(), keys: keys.clone() };
        self.add_state(&mut outline, State { kind, ..State::default() }, source, 0)?;
        if outline.states[0].children.is_empty() {
            return Err(top.error("definition has no \"states\""));
        }
        self.chart = Chart::new(outline.states);
        Ok(outline.sources)
    }

    fn add_state<'a>(
        &mut self,
        outline: &mut Outline<'a>,
        state: State,
        source: StateSource<'a>,
        level: usize,
    ) -> Read<()> {
        let id = StateId(outline.states.len());
        let children =
            self.optional(source.keys.get("states"), |_, field| field.entries("a map of names to states"));
        outline.states.push(state);
        outline.sources.push(source);
        for child in children.unwrap_or_default() {
            self.add_child(outline, id, &child, level + 1)?;
        }
        let end = outline.states.len();
        let state = &mut outline.states[id.0];
        state.end = end;
        if state.kind == Kind::Atomic && end > id.0 + 1 {
            state.kind = Kind::Compound;
        }
        Ok(())
    }

    fn add_child<'a>(
        &mut self,
        outline: &mut Outline<'a>,
        parent: StateId,
        entry: &Entry<'a>,
        level: usize,
    ) -> Read<()> {
        let (name, place) = (entry.key, &entry.key_place);
        let limit = |message| Err(Diagnostic::new(Severity::Limit, place, message));
        if level > MAX_LEVELS {
            return limit(format!("states are nested more than {MAX_LEVELS} levels deep"));
        }
        if outline.states.len() > MAX_STATES {
            return limit(format!("definition has more than {MAX_STATES} states"));
        }
        if self.keep(check_name(name, place)).is_none() {
            return Ok(());
        }
        if let Some(first) = outline.first_lines.insert(name.clone(), place.line) {
            let fault = Diagnostic::error(place, format!("duplicate state \"{name}\""));
            self.report(
                fault.hint(format!(
                    "Names are unique across the definition. This one is also on line {first}."
                )),
            );
        }
        let keys = self.keys(&entry.value, "a state", KEYS);
        let mut keys = self.keep(keys).unwrap_or_default();
        let kind = self.kind(&keys);
        self.drop_misplaced_keys(&mut keys, name, kind);

        let state = State { name: name.clone(), kind, parent: Some(parent), ..State::default() };
        let id = StateId(outline.states.len());
        let siblings = &mut outline.states[parent.0];
        if state.is_history() { &mut siblings.histories } else { &mut siblings.children }.push(id);
        self.add_state(outline, state, StateSource { place: place.clone(), keys }, level)
    }

    fn kind(&mut self, keys: &Keys) -> Kind {
        match self.optional(keys.get("type"), |_, field| word(field, "state type")) {
            None => Kind::Atomic,
            Some(Type::Parallel) => Kind::Parallel,
            Some(Type::Final) => Kind::Final,
            Some(Type::Choice) => Kind::Choice,
            Some(Type::History) => Kind::History { deep: self.flag(keys.get("deep")) },
        }
    }

    fn drop_misplaced_keys(&mut self, keys: &mut Keys, name: &str, kind: Kind) {
        keys.0.retain(|entry| {
            let fits = match &**entry.key {
                "type" | "entry" | "exit" | "description" | "meta" => true,
                "deep" | "target" | "actions" => matches!(kind, Kind::History { .. }),
                "output" | "failure" => kind == Kind::Final,
                "initial" | "initial_actions" => kind == Kind::Atomic,
                "always" => matches!(kind, Kind::Atomic | Kind::Parallel | Kind::Choice),
                _ => matches!(kind, Kind::Atomic | Kind::Parallel),
            };
            if !fits {
                let kind = match kind {
                    Kind::Atomic | Kind::Compound => "",
                    Kind::Parallel => "parallel ",
                    Kind::Final => "final ",
                    Kind::Choice => "choice ",
                    Kind::History { .. } => "history ",
                };
                let message = format!("{kind}state \"{name}\" cannot have \"{}\"", entry.key);
                let hint = match &**entry.key {
                    "actions" => Some("A state's own actions go under \"entry\" or \"exit\"."),
                    "deep" | "target" => Some("That key belongs to a state with \"type: history\"."),
                    "output" | "failure" => Some("That key belongs to a state with \"type: final\"."),
                    _ => None,
                };
                self.report(Diagnostic {
                    hint: hint.map(str::to_owned),
                    ..Diagnostic::error(&entry.key_place, message)
                });
            }
            fits
        });
    }
}
