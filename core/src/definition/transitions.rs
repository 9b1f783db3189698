//! `on`, `always`, `on_done` and `on_error`, lowered to one list in the order in which it is tried.

use std::cmp::Reverse;

use super::field::{Field, Keys, check_name};
use super::reader::{Read, Reader, word};
use super::{Diagnostic, FailureKind, Guard, Named, Place};
use crate::statechart::{
    EventPattern, GuardId, Kind, StateId, Transition, done_event, error_event, is_reserved,
};

pub const KEYS: &[&str] = &["target", "guard", "actions", "internal", "description"];

/// A transition, and where it is written.
pub type Placed = (Transition, Place);

impl Reader {
    pub(super) fn transitions(&mut self, id: StateId, keys: &Keys) -> Vec<Placed> {
        let done = EventPattern::Exact(done_event(&self.chart[id].name));
        let mut transitions = self.transitions_on(keys.get("on_done"), &[done]);
        let on = self.optional(keys.get("on"), Self::on);
        // `on_error` takes every failure, so it comes after handlers of particular kinds.
        transitions.extend(on.into_iter().flatten());
        transitions
            .extend(keys.get("on_error").map(|list| self.each(list, Self::on_error)).unwrap_or_default());
        let always = keys.get("always");
        if let Some(field) = always.filter(|_| self.chart[id].kind == Kind::Choice) {
            let has_target =
                |item: &Field| Keys(item.entries("").unwrap_or_default()).get("target").is_some();
            for item in field.items().iter().filter(|item| item.is_map() && !has_target(item)) {
                self.report(item.error("a transition from a choice has no \"target\""));
            }
        }
        transitions.extend(self.transitions_on(always, &[]));
        transitions
    }

    fn on(&mut self, field: &Field) -> Read<Vec<Placed>> {
        if !field.is_map() || self.is_single_transition(field) {
            return Ok(self.each(field, Self::transition_with_event));
        }
        let mut transitions = Vec::new();
        for entry in field.entries("")? {
            let Some(pattern) = self.keep(pattern(entry.key, &entry.key_place)) else { continue };
            if entry.value.is_null() && self.state(&entry.value).is_err() {
                let fault = entry.value.error(format!("event \"{pattern}\" has no transition"));
                self.report(fault.hint("Name a target state, or write {} to take the event and do nothing."));
            } else if let Some(scalar) = entry.value.scalar().map(|_| self.state(&entry.value)) {
                let targets = self.keep(scalar).into_iter().collect();
                let transition = Transition { events: vec![pattern], targets, ..Transition::default() };
                transitions.push((transition, entry.key_place));
            } else {
                transitions.extend(self.transitions_on(Some(&entry.value), &[pattern]));
            }
        }
        transitions.sort_by_key(|(transition, _)| Reverse(transition.events[0].specificity()));
        Ok(transitions)
    }

    /// Tells `{event: go, target: b}`, a list of one, from a map whose event is called "event".
    fn is_single_transition(&self, map: &Field) -> bool {
        let keys = Keys(map.entries("").unwrap_or_default());
        keys.get("event").is_some_and(|event| match keys.0.len() {
            1 => event.scalar().is_some() && self.state(event).is_err(),
            _ => keys.0.iter().all(|entry| &**entry.key == "event" || KEYS.contains(&&**entry.key)),
        })
    }

    fn transition_with_event(&mut self, field: &Field) -> Read<Placed> {
        let keys = self.keys(field, "a transition", &[KEYS, &["event"]].concat())?;
        let transition = self.transition_from_keys(&keys);
        let listed = keys.get("event").filter(|events| !events.items().is_empty()).ok_or_else(|| {
            field
                .error("transition has no \"event\"")
                .hint("Transitions without an event go under \"always\".")
        })?;
        let events = self.each(listed, |_, event| pattern(event.text("an event's name")?, &event.place));
        Ok((Transition { events, ..transition }, field.place.clone()))
    }

    fn on_error(&mut self, item: &Field) -> Read<Placed> {
        let any_kind = vec![EventPattern::Family("error".to_owned())];
        if !item.is_map() {
            return Ok((
                Transition { events: any_kind, targets: vec![self.state(item)?], ..Transition::default() },
                item.place.clone(),
            ));
        }
        let keys = self.keys(item, "a transition", &[KEYS, &["kind", "code"]].concat())?;
        let mut transition = Transition { events: any_kind, ..self.transition_from_keys(&keys) };
        if let Some(empty) =
            ["kind", "code"].iter().filter_map(|key| keys.even_if_null(key)).find(|it| it.items().is_empty())
        {
            return Err(empty.expected("one value or more"));
        }
        if let Some(list) = keys.get("kind") {
            let kinds = self.each(list, |_, kind| word::<FailureKind>(kind, "kind of failure"));
            transition.events =
                kinds.into_iter().map(|kind| EventPattern::Exact(error_event(kind.into()))).collect();
        }
        if let Some(list) = keys.get("code") {
            let codes = self.each(list, |reader, code| reader.fixed_name(code, "a code"));
            let mut add = |body| {
                self.code.guards.push(Named { name: None, place: list.place.clone(), body });
                GuardId(self.code.guards.len() - 1)
            };
            let all = [add(Guard::Code(codes))].into_iter().chain(transition.guard).collect();
            transition.guard = Some(add(Guard::All(all)));
        }
        Ok((transition, item.place.clone()))
    }

    fn transitions_on(&mut self, field: Option<&Field>, events: &[EventPattern]) -> Vec<Placed> {
        let Some(field) = field else { return Vec::new() };
        self.each(field, |reader, item| {
            let transition = if item.is_map() {
                let keys = reader.keys(item, "a transition", KEYS)?;
                reader.transition_from_keys(&keys)
            } else {
                Transition { targets: vec![reader.state(item)?], ..Transition::default() }
            };
            Ok((Transition { events: events.to_vec(), ..transition }, item.place.clone()))
        })
    }

    pub(super) fn transition_from_keys(&mut self, keys: &Keys) -> Transition {
        Transition {
            events: Vec::new(),
            guard: self.optional(keys.even_if_null("guard"), Self::guard),
            targets: keys.even_if_null("target").map(|field| self.targets(field)).unwrap_or_default(),
            actions: self.block(keys.get("actions")),
            internal: self.flag(keys.get("internal")),
            description: keys.get("description").and_then(Field::scalar).map(|it| it.text.clone()),
        }
    }
}

fn pattern(text: &str, place: &Place) -> Result<EventPattern, Diagnostic> {
    check_name(text.strip_prefix(&done_event("")).filter(|name| !name.is_empty()).unwrap_or(text), place)?;
    Ok(EventPattern::parse(text))
}

/// The name of an event that the definition itself sends.
pub fn own_event<'a>(field: &Field<'a>) -> Read<&'a str> {
    let event = field.name("an event's name")?;
    if is_reserved(event) {
        return Err(field
            .error(format!("event name \"{event}\" is reserved"))
            .hint("Names that begin with \"done.\", \"error.\" or \"wf.\" are the engine's own."));
    }
    Ok(event)
}
