//! Which states of the new version an instance would be in.

use std::collections::BTreeMap;

use workflow_core::statechart::{Configuration, Kind, StateId, done_event};

use super::counterparts::Migration;
use super::renaming::stranded_join;
use crate::catalog::Workflow;
use crate::pg::{Result, error};
use crate::step::{describe, load_configuration};
use crate::store::Instance;

pub enum Fit {
    /// With the instance's configuration in the new version.
    Fits(Configuration),
    /// With its name, and a message.
    StateMissing(String, String),
}

impl Migration {
    pub fn plan(&self, from: &Workflow, instance: &Instance) -> Result<Fit> {
        let (chart, old) = (&self.to.chart, load_configuration(from, instance)?);
        let missing = |state: String, consequence: &str| {
            let message =
                format!("state \"{state}\" does not exist in version {}{consequence}", self.to.version);
            Ok(Fit::StateMissing(state, message))
        };
        let mut leaves = Vec::new();
        for leaf in old.leaves(&from.chart) {
            match self.counterpart(from, leaf) {
                Some(state) => leaves.push(state),
                None => return missing(from.chart[leaf].name.to_string(), ""),
            }
        }
        if let Some(state) = self.stranded_undo(from, instance.id)? {
            return missing(state, ", and nothing there would run its undo");
        }
        if let Some(join) = stranded_join(self, from, instance, &old) {
            return missing(from.chart[join].name.to_string(), ", and nothing there would wait for its loop");
        }
        leaves.sort();
        leaves.dedup();
        let refuse = |cause: String| {
            Err(error!(INVALID, "{} cannot be migrated: {cause}", describe(&from.object, &instance.key))
                .with_hint("Correct state_map."))
        };
        if let Some((first, second)) = chart.incompatible_pair(&leaves) {
            let (first, second) = (&chart[first].name, &chart[second].name);
            return refuse(format!("states \"{first}\" and \"{second}\" cannot be active together"));
        }
        let mut at = if leaves.is_empty() {
            Configuration::default()
        } else {
            Configuration::entering(chart, &leaves)
        };
        let is_unfit = |&id: &StateId| chart[id].kind == Kind::Choice || chart[id].is_history();
        if let Some(state) = leaves.iter().copied().chain(at.leaves(chart)).find(is_unfit) {
            return refuse(format!("an instance cannot rest in state \"{}\"", chart[state].name));
        }
        if !leaves.is_empty() && at.is_in_final_state(chart, StateId::ROOT) {
            return refuse(format!(
                "it would be left unfinished in final state \"{}\"",
                chart[leaves[0]].name
            ));
        }
        // No step is taken, so nothing would tell it that it is done.
        let was_done: Vec<_> =
            old.active.iter().filter(|&&id| old.is_in_final_state(&from.chart, id)).collect();
        let is_newly_done = |&&id: &&StateId| {
            at.is_in_final_state(chart, id)
                && chart[id].transitions.iter().any(|it| it.matches(Some(&done_event(&chart[id].name))))
                && was_done.iter().all(|&&old| self.counterpart(from, old) != Some(id))
        };
        if let Some(&state) = at.active.iter().find(is_newly_done) {
            return refuse(format!(
                "state \"{}\" would be done, and never take its on_done",
                chart[state].name
            ));
        }
        self.to.values_after_migration(instance)?;
        at.recorded = self.recorded(from, &old);
        Ok(Fit::Fits(at))
    }

    /// A record that no longer fits is forgotten, so that its history state leads to its default.
    pub(super) fn recorded(&self, from: &Workflow, old: &Configuration) -> BTreeMap<StateId, Vec<StateId>> {
        let chart = &self.to.chart;
        let carried = old.recorded.iter().filter_map(|(&history, states)| {
            let history = self.counterpart(from, history).filter(|&id| chart[id].is_history())?;
            let fits =
                |&id: &StateId| chart.is_descendant(id, chart.parent(history)) && !chart[id].is_history();
            let states: Option<Vec<_>> =
                states.iter().map(|&id| self.counterpart(from, id).filter(fits)).collect();
            Some((history, states.filter(|states| chart.incompatible_pair(states).is_none())?))
        });
        carried.collect()
    }
}
