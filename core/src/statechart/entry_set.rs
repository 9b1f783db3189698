//! Which states a microstep enters: `computeEntrySet` in SCXML's Appendix D.
//!
//! Appendix D climbs from a target to the transition's domain. This climbs to the first state that is
//! still active, which is the same state but for history targets: when one leads to states
//! that share with the source a compound ancestor below the history's parent, Appendix D climbs past the
//! domain to that parent, and enters states that it never left. Appendix D also works the domain out
//! anew after the exits, when a history state may have recorded, and can then leave an ancestor out.

use std::collections::{BTreeMap, BTreeSet};

use super::{Chart, Configuration, Kind, StateId};

pub(super) struct EntrySet<'a> {
    chart: &'a Chart,
    /// What is left after the microstep's exits.
    configuration: &'a Configuration,
    filled: BTreeSet<StateId>,
    entries: Entries,
}

#[derive(Default)]
pub(super) struct Entries {
    pub states: BTreeSet<StateId>,
    pub by_default: BTreeSet<StateId>,
    /// For a state, the history child that the way in led through.
    pub through_history: BTreeMap<StateId, StateId>,
}

impl<'a> EntrySet<'a> {
    pub fn new(chart: &'a Chart, configuration: &'a Configuration) -> Self {
        Self { chart, configuration, filled: BTreeSet::new(), entries: Entries::default() }
    }

    pub fn finish(self) -> Entries {
        self.entries
    }

    /// Adds `targets`, their default descendants, and their ancestors below `within`.
    pub fn add_targets(&mut self, targets: &[StateId], within: Option<StateId>) {
        for &target in targets {
            self.add_descendant_states_to_enter(target);
        }
        for &target in targets {
            self.add_ancestor_states_to_enter(target, within);
        }
    }

    fn add_descendant_states_to_enter(&mut self, id: StateId) {
        let chart = self.chart;
        if chart[id].is_history() {
            let parent = chart.parent(id);
            self.entries.through_history.insert(parent, id);
            return self.add_targets(self.configuration.history_targets(chart, id), Some(parent));
        }
        self.entries.states.insert(id);
        if chart[id].kind == Kind::Compound {
            self.entries.by_default.insert(id);
            self.add_targets(&chart[id].initial, Some(id));
        }
        self.fill_regions(id);
    }

    fn add_ancestor_states_to_enter(&mut self, id: StateId, within: Option<StateId>) {
        for ancestor in self.chart.ancestors(id).take_while(|&ancestor| Some(ancestor) != within) {
            // A parallel top level stays active while its regions are left, so it needs filling too.
            self.fill_regions(ancestor);
            if self.configuration.contains(ancestor) {
                break;
            }
            self.entries.states.insert(ancestor);
        }
    }

    fn fill_regions(&mut self, id: StateId) {
        let chart = self.chart;
        if chart[id].kind != Kind::Parallel || !self.filled.insert(id) {
            return;
        }
        for &region in &chart[id].children {
            let chosen = self.entries.states.range(chart.subtree(region)).next().is_some();
            if !chosen && !self.configuration.contains(region) {
                self.add_descendant_states_to_enter(region);
            }
        }
    }
}
