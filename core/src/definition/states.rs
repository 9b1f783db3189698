//! The second pass: what each state does, and whether its place in the tree allows it.

use super::outline::StateSource;
use super::reader::Reader;
use super::warnings::Places;
use super::{Diagnostic, Extras};
use crate::statechart::{Chart, Kind, StateId};

impl Reader {
    pub(super) fn states(&mut self, sources: &[StateSource]) -> Vec<Extras> {
        // In document order, so that a history state finds its parent's `initial` resolved.
        let extras = self.chart.ids().zip(sources).map(|(id, source)| self.state_body(id, source)).collect();
        for (id, source) in self.chart.ids().zip(sources) {
            self.resolve_history_default(id, source);
        }
        extras
    }

    pub(super) fn describe(&self, id: StateId) -> String {
        describe(&self.chart, id)
    }

    fn state_body(&mut self, id: StateId, source: &StateSource) -> Extras {
        let keys = &source.keys;
        self.check_position(id, source);
        let initial = self.initial(id, source);
        let initial_actions = if self.chart[id].is_history() { "actions" } else { "initial_actions" };
        let initial_actions = self.block(keys.get(initial_actions));
        let (entry, exit) = (self.block(keys.get("entry")), self.block(keys.get("exit")));
        let mut transitions = Vec::new();
        let timers = self.timers(id, keys.get("after"), &mut transitions);
        transitions.extend(self.transitions(id, keys));
        let (transitions, transition_places): (_, Vec<_>) = transitions.into_iter().unzip();
        let positions = [&source.place]
            .into_iter()
            .chain(&transition_places)
            .map(|it| (it.line, it.column.unwrap_or(1)))
            .collect();
        self.places.push(Places {
            state: source.place.clone(),
            transitions: transition_places,
            timers: keys.get("after").iter().flat_map(|it| it.items()).map(|item| item.place).collect(),
        });

        let state = self.chart.state_mut(id);
        (state.initial, state.initial_actions) = (initial, initial_actions);
        (state.entry, state.exit, state.transitions) = (entry, exit, transitions);

        let work = self.work(id, keys);
        self.check_completion(id, source, work.is_some());
        Extras {
            timers,
            work,
            undo: self.optional(keys.get("undo"), Self::undo),
            output: self.optional(keys.get("output"), Self::expression),
            failure: self.flag(keys.get("failure")),
            description: keys.get("description").and_then(|it| it.scalar()).map(|it| it.text.clone()),
            positions,
        }
    }

    fn check_position(&mut self, id: StateId, source: &StateSource) {
        let (state, parent) = (&self.chart[id], self.chart.parent(id));
        let fault =
            |problem: &str| Diagnostic::error(&source.place, format!("{} {problem}", self.describe(id)));
        match state.kind {
            Kind::Parallel | Kind::Compound if state.children.is_empty() => {
                self.report(fault("needs \"states\" that can be active"));
            }
            Kind::Final if self.chart[parent].kind == Kind::Parallel => self.report(
                fault("cannot be final, because it is a region of a parallel state")
                    .hint("Put the final state inside a region."),
            ),
            Kind::Choice if source.keys.get("always").is_none() => {
                self.report(fault("is a choice, but has no \"always\" transitions"));
            }
            Kind::History { .. } if parent == StateId::ROOT => {
                let message =
                    format!("{} never records, because the top level is never left", self.describe(id));
                self.warn(&source.place, message);
            }
            _ => {}
        }
    }

    fn check_completion(&mut self, id: StateId, source: &StateSource, has_work: bool) {
        let by_children = can_finish(&self.chart, id);
        if has_work && by_children {
            let message = format!("{} cannot have both work and children that finish", self.describe(id));
            self.report(Diagnostic::error(&source.place, message).hint("Move the work into a child state."));
        }
        if let Some(field) = source.keys.get("on_done").filter(|_| !has_work && !by_children) {
            let message =
                format!("{} has \"on_done\", but no work or final child to finish", self.describe(id));
            self.warn(&field.place, message);
        }
    }

    fn initial(&mut self, id: StateId, source: &StateSource) -> Vec<StateId> {
        let state = &self.chart[id];
        let (key, within) =
            if state.is_history() { ("target", self.chart.parent(id)) } else { ("initial", id) };
        let field = source.keys.get(key).filter(|field| !field.items().is_empty());
        let Some(field) = field else {
            if let (Kind::Compound, Some(&first)) = (state.kind, state.children.first()) {
                let fault =
                    Diagnostic::error(&source.place, format!("{} has no \"initial\"", self.describe(id)));
                self.report(
                    fault
                        .hint(format!("Name the state to start in, such as \"{}\".", self.chart[first].name)),
                );
            }
            if let (Kind::Atomic, Some(field)) = (self.chart[id].kind, source.keys.get("initial_actions")) {
                self.report(
                    field.error(format!("{} has \"initial_actions\", but no \"states\"", self.describe(id))),
                );
            }
            return Vec::new();
        };
        if state.kind == Kind::Parallel {
            self.report(
                field
                    .error("a parallel top level cannot have \"initial\"")
                    .hint("All its regions start together."),
            );
        }
        let targets = self.targets(field);
        for &target in &targets {
            if !self.chart.is_descendant(target, within) {
                self.report(field.error(format!(
                    "{} is not inside {}",
                    self.describe(target),
                    self.describe(within)
                )));
            } else if key == "target" && self.chart[within].histories.contains(&target) {
                self.report(field.error("a history state cannot lead to a history state of the same parent"));
            }
        }
        targets
    }

    /// A history state with no `target` starts where its parent would.
    fn resolve_history_default(&mut self, id: StateId, source: &StateSource) {
        if !self.chart[id].is_history() || source.keys.get("target").is_some_and(|it| !it.items().is_empty())
        {
            return;
        }
        let parent = &self.chart[self.chart.parent(id)];
        let mut targets =
            if parent.kind == Kind::Parallel { &parent.children } else { &parent.initial }.clone();
        if let [only] = targets[..]
            && parent.histories.contains(&only)
        {
            targets = self.chart[only].initial.clone();
            if only == id {
                let message = format!(
                    "{} needs a \"target\", because it is its parent's \"initial\"",
                    self.describe(id)
                );
                self.report(Diagnostic::error(&source.place, message));
            }
        }
        self.chart.state_mut(id).initial = targets;
    }
}

pub(super) fn describe(chart: &Chart, id: StateId) -> String {
    if id == StateId::ROOT { "the top level".to_owned() } else { format!("state \"{}\"", chart[id].name) }
}

fn can_finish(chart: &Chart, id: StateId) -> bool {
    let mut children = chart[id].children.iter();
    match chart[id].kind {
        Kind::Compound => children.any(|&child| chart[child].kind == Kind::Final),
        Kind::Parallel => children.all(|&region| can_finish(chart, region)),
        _ => false,
    }
}
