//! Where an instance is. Sets are ordered and sparse, so a step costs by the states that are active,
//! not by the size of the chart.

use std::collections::{BTreeMap, BTreeSet};

use super::entry_set::EntrySet;
use super::{Chart, Kind, StateId};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Configuration {
    /// The active states with all their ancestors, the top level included.
    pub active: BTreeSet<StateId>,
    /// What each history state recorded when its parent was last left.
    pub recorded: BTreeMap<StateId, Vec<StateId>>,
}

impl Configuration {
    /// `targets` with their ancestors, and with the default states of all that they leave open.
    pub fn entering(chart: &Chart, targets: &[StateId]) -> Self {
        let empty = Self::default();
        let mut entry_set = EntrySet::new(chart, &empty);
        entry_set.add_targets(targets, None);
        Self { active: entry_set.finish().states, ..Self::default() }
    }

    /// The states that a jump to `target` leaves.
    pub fn in_the_way_of(&self, chart: &Chart, target: StateId) -> impl Iterator<Item = StateId> {
        let standing = chart.ancestors(target).find(|&id| self.contains(id)).unwrap_or(StateId::ROOT);
        let is_region = chart[standing].kind == Kind::Parallel && !chart[target].is_history();
        self.active
            .range(if is_region { chart.subtree(target) } else { chart.descendants(standing) })
            .copied()
    }

    pub fn contains(&self, state: StateId) -> bool {
        self.active.contains(&state)
    }

    /// In document order.
    pub fn leaves<'a>(&'a self, chart: &'a Chart) -> impl Iterator<Item = StateId> + 'a {
        self.active.iter().copied().filter(|&state| chart[state].is_leaf())
    }

    /// A compound state's active child.
    pub fn active_child(&self, chart: &Chart, state: StateId) -> Option<StateId> {
        self.active.range(chart.descendants(state)).next().copied()
    }

    pub fn is_in_final_state(&self, chart: &Chart, state: StateId) -> bool {
        match chart[state].kind {
            Kind::Compound => self.active_child(chart, state).is_some_and(|id| chart[id].kind == Kind::Final),
            // Regions are entered in order, so the last is the likeliest to be unfinished.
            Kind::Parallel => chart[state].children.iter().rev().all(|&id| self.is_in_final_state(chart, id)),
            _ => false,
        }
    }

    /// The first active leaf that has or inherits a transition on `event`, guards aside.
    pub fn first_listener(&self, chart: &Chart, event: &str) -> Option<StateId> {
        let listens = |id: StateId| chart[id].transitions.iter().any(|it| it.matches(Some(event)));
        self.leaves(chart).find(|&leaf| chart.lineage(leaf).any(listens))
    }

    /// Where a history state leads now.
    pub(super) fn history_targets<'a>(&'a self, chart: &'a Chart, history: StateId) -> &'a [StateId] {
        self.recorded.get(&history).unwrap_or(&chart[history].initial)
    }

    pub(super) fn record_history(&mut self, chart: &Chart, parent: StateId) {
        for &history in &chart[parent].histories {
            let deep = chart[history].kind == Kind::History { deep: true };
            let below = self.active.range(chart.descendants(parent)).copied();
            let kept =
                below.filter(|&id| if deep { chart[id].is_leaf() } else { chart.parent(id) == parent });
            self.recorded.insert(history, kept.collect());
        }
    }
}
