//! The algorithm of SCXML 1.0, Appendix D, function by function and with no thought for speed. It
//! reads only the chart's tree. Each deliberate difference is marked.

use std::collections::{BTreeMap, BTreeSet};

use super::recorder::{Happened, Recorder};
use crate::statechart::{BlockId, Chart, Kind, StateId, Transition};

type States = BTreeSet<StateId>;
/// A transition, with its source.
type Arrow<'a> = (StateId, &'a Transition);

pub struct AppendixD<'a> {
    chart: &'a Chart,
    host: Recorder,
    configuration: States,
    history_value: BTreeMap<StateId, Vec<StateId>>,
    running: bool,
}

#[derive(Default)]
struct Entry {
    states_to_enter: States,
    states_for_default_entry: States,
    default_history_content: BTreeMap<StateId, Option<BlockId>>,
}

impl<'a> AppendixD<'a> {
    pub fn interpret(chart: &'a Chart, events: &[&str]) -> Vec<Happened> {
        let (host, configuration, history_value) = Default::default();
        let mut this = Self { chart, host, configuration, history_value, running: true };
        // Difference: the top level is a state, with actions and transitions of its own.
        let mut entry = Entry::default();
        this.add_descendant_states_to_enter(StateId::ROOT, &mut entry);
        this.enter_states(&entry);
        this.main_event_loop(events);
        this.host.log
    }

    fn main_event_loop(&mut self, events: &[&str]) {
        self.macrostep();
        for event in events {
            if !self.running {
                break;
            }
            self.host.begin_step();
            let enabled = self.select_transitions(Some(event));
            // Difference: an event that nothing takes is no step, so eventless guards are not asked.
            if !enabled.is_empty() {
                self.microstep(&enabled);
                self.macrostep();
            }
        }
        if !self.running {
            self.configuration.clone().into_iter().rev().for_each(|state| self.exit(state));
        }
    }

    fn macrostep(&mut self) {
        while self.running {
            let mut enabled = self.select_transitions(None);
            if enabled.is_empty() {
                let Some(event) = self.host.dequeue() else { break };
                enabled = self.select_transitions(Some(&event));
            }
            self.microstep(&enabled);
        }
    }

    fn select_transitions(&self, event: Option<&str>) -> Vec<Arrow<'a>> {
        let chart = self.chart;
        let mut enabled: Vec<Arrow> = Vec::new();
        for &state in self.configuration.iter().filter(|&&state| chart[state].children.is_empty()) {
            let found = std::iter::once(state)
                .chain(self.proper_ancestors(state, None))
                .flat_map(|source| chart[source].transitions.iter().map(move |it| (source, it)))
                .find(|(_, it)| it.matches(event) && it.guard.is_none_or(|guard| self.host.verdict(guard)));
            enabled.extend(found.filter(|arrow| !enabled.contains(arrow)));
        }
        self.remove_conflicting_transitions(enabled)
    }

    fn remove_conflicting_transitions(&self, enabled: Vec<Arrow<'a>>) -> Vec<Arrow<'a>> {
        let mut filtered: Vec<Arrow> = Vec::new();
        'enabled: for t1 in enabled {
            let mut to_remove = Vec::new();
            for &t2 in &filtered {
                if !self.compute_exit_set(&[t1]).is_disjoint(&self.compute_exit_set(&[t2])) {
                    if !self.is_descendant(t1.0, t2.0) {
                        continue 'enabled;
                    }
                    to_remove.push(t2);
                }
            }
            filtered.retain(|it| !to_remove.contains(it));
            filtered.push(t1);
        }
        filtered
    }

    fn microstep(&mut self, enabled: &[Arrow]) {
        // Difference: Appendix D asks for the domains again after the exits. A history state that has
        // just recorded can lower the answer to a state that was left, and that nothing would enter.
        let domains: Vec<_> = enabled.iter().map(|&it| self.transition_domain(it)).collect();
        self.exit_states(enabled);
        for (&arrow, &domain) in enabled.iter().zip(&domains) {
            let again = self.transition_domain(arrow);
            assert!(again == domain || again.is_some_and(|it| !self.configuration.contains(&it)));
        }
        enabled.iter().for_each(|(_, transition)| self.execute(transition.actions));
        self.enter_states(&self.compute_entry_set(enabled, &domains));
    }

    fn exit_states(&mut self, enabled: &[Arrow]) {
        let chart = self.chart;
        let states_to_exit = self.compute_exit_set(enabled);
        for &state in &states_to_exit {
            for &history in &chart[state].histories {
                let recorded = self.configuration.iter().copied().filter(|&it| match chart[history].kind {
                    Kind::History { deep: true } => {
                        chart[it].children.is_empty() && self.is_descendant(it, state)
                    }
                    _ => chart[it].parent == Some(state),
                });
                self.history_value.insert(history, recorded.collect());
            }
        }
        states_to_exit.into_iter().rev().for_each(|state| self.exit(state));
    }

    fn exit(&mut self, state: StateId) {
        self.execute(self.chart[state].exit);
        self.host.log.push(Happened::Exited(state));
        self.configuration.remove(&state);
    }

    fn compute_exit_set(&self, transitions: &[Arrow]) -> States {
        let domains: Vec<_> = transitions.iter().filter_map(|&it| self.transition_domain(it)).collect();
        let is_inside = |state: &StateId| domains.iter().any(|&domain| self.is_descendant(*state, domain));
        self.configuration.iter().copied().filter(is_inside).collect()
    }

    fn enter_states(&mut self, entry: &Entry) {
        let chart = self.chart;
        for &state in &entry.states_to_enter {
            self.configuration.insert(state);
            self.execute(chart[state].entry);
            self.host.log.push(Happened::Entered(state));
            if entry.states_for_default_entry.contains(&state) {
                self.execute(chart[state].initial_actions);
            }
            self.execute(entry.default_history_content.get(&state).copied().flatten());
            if chart[state].kind == Kind::Final {
                let parent = chart.parent(state);
                self.finish(parent);
                // Difference: Appendix D stops at the grandparent.
                for above in self.proper_ancestors(parent, None) {
                    if chart[above].kind != Kind::Parallel || !self.is_in_final_state(above) {
                        break;
                    }
                    self.finish(above);
                }
            }
        }
    }

    fn finish(&mut self, state: StateId) {
        if state == StateId::ROOT { self.running = false } else { self.host.done(state) }
    }

    fn compute_entry_set(&self, transitions: &[Arrow], domains: &[Option<StateId>]) -> Entry {
        let mut entry = Entry::default();
        for (arrow, &domain) in transitions.iter().zip(domains) {
            let Some(domain) = domain else { continue };
            let before = entry.states_to_enter.clone();
            for &state in &arrow.1.targets {
                self.add_descendant_states_to_enter(state, &mut entry);
            }
            for state in self.effective_target_states(&arrow.1.targets) {
                self.add_ancestor_states_to_enter(state, domain, &mut entry);
            }
            // Difference: a parallel top level is never left, but its regions are.
            self.add_regions(domain, &mut entry);
            // Difference: on its way up to a history state's parent, Appendix D can pass the domain.
            let added = &entry.states_to_enter - &before;
            let beyond: States = added.into_iter().filter(|&it| !self.is_descendant(it, domain)).collect();
            assert!(
                beyond.is_empty() || !beyond.is_disjoint(&self.configuration),
                "only to avoid a second entry"
            );
            entry.states_to_enter.retain(|it| !beyond.contains(it));
            entry.states_for_default_entry.retain(|it| !beyond.contains(it));
            entry.default_history_content.retain(|it, _| !beyond.contains(it));
        }
        entry
    }

    fn add_descendant_states_to_enter(&self, id: StateId, entry: &mut Entry) {
        let state = &self.chart[id];
        let (mut targets, mut within) = (&state.initial, id);
        if state.is_history() {
            within = self.chart.parent(id);
            if let Some(recorded) = self.history_value.get(&id) {
                targets = recorded;
            } else {
                entry.default_history_content.insert(within, state.initial_actions);
            }
        } else {
            entry.states_to_enter.insert(id);
            if state.kind == Kind::Compound {
                entry.states_for_default_entry.insert(id);
            }
            self.add_regions(id, entry);
        }
        targets.iter().for_each(|&target| self.add_descendant_states_to_enter(target, entry));
        targets.iter().for_each(|&target| self.add_ancestor_states_to_enter(target, within, entry));
    }

    fn add_ancestor_states_to_enter(&self, state: StateId, ancestor: StateId, entry: &mut Entry) {
        for above in self.proper_ancestors(state, Some(ancestor)) {
            entry.states_to_enter.insert(above);
            self.add_regions(above, entry);
        }
    }

    fn add_regions(&self, state: StateId, entry: &mut Entry) {
        for &child in self.chart[state].children.iter().filter(|_| self.chart[state].kind == Kind::Parallel) {
            if !entry.states_to_enter.iter().any(|&it| self.is_descendant(it, child)) {
                self.add_descendant_states_to_enter(child, entry);
            }
        }
    }

    fn is_in_final_state(&self, state: StateId) -> bool {
        let mut children = self.chart[state].children.iter();
        match self.chart[state].kind {
            Kind::Compound => {
                children.any(|it| self.chart[*it].kind == Kind::Final && self.configuration.contains(it))
            }
            Kind::Parallel => children.all(|&it| self.is_in_final_state(it)),
            _ => false,
        }
    }

    fn transition_domain(&self, (source, transition): Arrow) -> Option<StateId> {
        let targets = self.effective_target_states(&transition.targets);
        let is_domain = |state: StateId| {
            self.chart[state].kind == Kind::Compound
                && targets.iter().all(|&it| self.is_descendant(it, state))
        };
        if targets.is_empty() {
            None
        } else if transition.internal && is_domain(source) {
            Some(source)
        } else {
            self.proper_ancestors(source, None).into_iter().find(|&it| is_domain(it)).or(Some(StateId::ROOT))
        }
    }

    fn effective_target_states(&self, targets: &[StateId]) -> Vec<StateId> {
        let effective = |target: &StateId| match self.history_value.get(target) {
            Some(recorded) => recorded.clone(),
            None if self.chart[*target].is_history() => {
                self.effective_target_states(&self.chart[*target].initial)
            }
            None => vec![*target],
        };
        targets.iter().flat_map(effective).collect()
    }

    fn proper_ancestors(&self, state: StateId, up_to: Option<StateId>) -> Vec<StateId> {
        let all = std::iter::successors(self.chart[state].parent, |&it| self.chart[it].parent);
        all.take_while(|&it| Some(it) != up_to).collect()
    }

    fn is_descendant(&self, state: StateId, ancestor: StateId) -> bool {
        self.proper_ancestors(state, None).contains(&ancestor)
    }

    fn execute(&mut self, block: Option<BlockId>) {
        if let Some(block) = block {
            self.host.execute(block, self.configuration.clone());
        }
    }
}
