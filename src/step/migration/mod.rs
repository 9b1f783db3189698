//! Moving an instance to another version of its workflow. No action runs.

mod handover;
mod timers;

use std::collections::{BTreeMap, HashMap};

use workflow_core::statechart::{Configuration, Kind, StateId, done_event};

use self::handover::Handover;
use super::configuration::{self, leaf_names, recorded_names};
use super::{Cause, Live};
use crate::catalog::Workflow;
use crate::pg::{Error, Result, Stored, object};
use crate::store::{Entry, EntryKind, History, Instance};

pub struct Migration {
    pub to: Workflow,
    pub state_map: HashMap<String, String>,
}

pub enum Fit {
    /// With the instance's configuration in the new version.
    Fits(Configuration),
    StateMissing(String),
}

impl Migration {
    fn counterpart(&self, from: &Workflow, state: StateId) -> Option<StateId> {
        let name = &*from.chart[state].name;
        self.to.stored_state(self.state_map.get(name).map_or(name, String::as_str))
    }

    pub fn plan(&self, from: &Workflow, instance: &Instance) -> Result<Fit> {
        let (chart, old) = (&self.to.chart, configuration::load(from, instance)?);
        let mut leaves = Vec::new();
        for leaf in old.leaves(&from.chart) {
            match self.counterpart(from, leaf) {
                Some(state) => leaves.push(state),
                None => return Ok(Fit::StateMissing(from.chart[leaf].name.to_string())),
            }
        }
        leaves.sort();
        leaves.dedup();
        let refuse = |cause: String| {
            Err(Error::invalid(format!(
                "{} cannot be migrated: {cause}",
                super::describe(&from.object, &instance.key)
            ))
            .with_hint("Correct state_map.".to_owned()))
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
    fn recorded(&self, from: &Workflow, old: &Configuration) -> BTreeMap<StateId, Vec<StateId>> {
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

    /// What `apply` would do to the instance's timers and work. It takes no lock.
    pub fn preview(
        &self,
        from: &Workflow,
        instance: &Instance,
        at: &Configuration,
        cause: &Cause,
    ) -> Result<Vec<String>> {
        Ok(Handover::plan(self, (from, instance), (at, cause), false)?.notes)
    }

    /// Returns what it has done to the instance's timers and work.
    pub fn apply(&self, live: &mut Live, at: &Configuration, cause: &Cause) -> Result<Vec<String>> {
        let versions = object! {"from_version" => live.version, "to_version" => self.to.version}.build();
        let notes = self.carry_over(live, at, cause)?;
        live.recorded = recorded_names(&self.to.chart, at);
        live.record_step(&Cause { payload: versions, ..cause.clone() }, leaf_names(&self.to.chart, at));
        live.trim_history();
        live.save_step();
        live.try_always_later().map(|()| notes)
    }

    /// Gives the states of `at` their timers and work, kept or new, and cancels the rest.
    fn carry_over(&self, live: &mut Live, at: &Configuration, cause: &Cause) -> Result<Vec<String>> {
        let (from, instance) = (live.workflow.clone(), Instance::clone(live));
        Handover::plan(self, (&from, &instance), (at, cause), true)?.carry_out(live)
    }

    /// After `state_missing`: enters `target`, beside the regions that can stay as they are, or else starts.
    pub fn enter(&self, live: &mut Live, target: Option<&str>, cause: &Cause) -> Result<()> {
        let (chart, old) = (&self.to.chart, live.configuration()?);
        let Some(target) = target.map(|name| self.to.state(name)).transpose()? else {
            self.carry_over(live, &Configuration::default(), cause)?;
            live.step_from(Configuration::default(), cause, super::Input::Start)?;
            live.trim_history();
            return Ok(());
        };
        let mut staying = Vec::new();
        for leaf in old.leaves(&live.workflow.chart).filter_map(|id| self.counterpart(&live.workflow, id)) {
            let can_rest =
                chart[leaf].is_leaf() && chart[leaf].kind != Kind::Choice && !chart[leaf].is_history();
            if can_rest && chart.incompatible_pair(&[&staying[..], &[target, leaf]].concat()).is_none() {
                staying.push(leaf);
            }
        }
        let whole = Configuration::entering(chart, &[&staying[..], &[target]].concat());
        let is_unfilled =
            |&leaf: &StateId| !staying.contains(&leaf) && chart.incompatible_pair(&[target, leaf]).is_none();
        let unfilled = whole.leaves(chart).filter(is_unfilled).filter(|_| !staying.is_empty());
        let targets: Vec<_> = unfilled.chain([target]).collect();
        let at = Configuration {
            active: staying.iter().flat_map(|&leaf| chart.lineage(leaf)).collect(),
            recorded: self.recorded(&live.workflow, &old),
        };
        self.carry_over(live, &at, cause)?;
        live.step_from(at, cause, super::Input::Jump(&targets))?;
        live.trim_history();
        Ok(())
    }
}

impl Live {
    pub fn migration_problems(&self) -> impl Iterator<Item = Stored<Entry>> {
        let failed = Entry::in_lane(self.workflow_id, &self.key, crate::store::Lane::Failed).into_iter();
        failed.filter(|entry| entry.kind == EntryKind::Migrate && entry.instance_id == Some(self.id))
    }

    fn withdraw_migration_problems(&self) {
        self.migration_problems().for_each(|entry| _ = entry.withdraw());
    }

    /// The new version may keep less.
    fn trim_history(&self) {
        if let Some(kept) = self.workflow.keep_history {
            History::delete_up_to(self.id, self.history_length - i64::from(kept));
        }
    }
}
