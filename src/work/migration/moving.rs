//! Carrying out a migration, or opening its problem.

use workflow_core::definition::FailureKind;
use workflow_core::statechart::{Configuration, Kind, StateId};

use super::changes::Handover;
use super::counterparts::Migration;
use crate::catalog::Workflow;
use crate::pg::{Busy, Result, Stored, Table, error, object, subtransaction};
use crate::step::{Cause, Input, Live, leaf_names, recorded_names};
use crate::store::{Entry, EntryKind, Failure, History, Instance, Lane, Purpose};
use crate::work::problems;
use crate::work::tasks::closing;

impl Migration {
    /// What `apply` would do to the instance's timers and work. It takes no lock.
    pub fn preview(
        &self,
        from: &Workflow,
        instance: &Instance,
        at: &Configuration,
        cause: &Cause,
    ) -> Result<Vec<String>> {
        let mut notes = None;
        // The SQL of a timer or a computed value may write, so what it has done is always rolled back.
        let outcome = subtransaction(|| {
            notes = Some(Handover::plan(self, (from, instance), (at, cause), false)?.notes);
            Err(Busy.into())
        });
        notes.map_or(outcome, Ok)
    }

    /// Returns what it has done to the instance's timers and work.
    pub fn apply(&self, live: &mut Live, at: &Configuration, cause: &Cause) -> Result<Vec<String>> {
        let versions = object! {"from_version" => live.version, "to_version" => self.to.version}.build();
        let notes = self.carry_over(live, at, cause)?;
        live.recorded = recorded_names(&self.to.chart, at);
        live.record_step(&Cause { payload: versions, ..cause.clone() }, leaf_names(&self.to.chart, at));
        trim_history(live);
        live.save_step();
        live.try_always_later().map(|()| notes)
    }

    /// Gives the states of `at` their timers and work, kept or new, and cancels the rest.
    fn carry_over(&self, live: &mut Live, at: &Configuration, cause: &Cause) -> Result<Vec<String>> {
        let (from, instance) = (live.workflow.clone(), Instance::clone(live));
        problems_of(live).for_each(|entry| _ = live.cx.withdraw(&entry));
        let notes = Handover::plan(self, (&from, &instance), (at, cause), true)?.carry_out(live)?;
        self.carry_undos(&from, live)?;
        closing::uncover_open_tasks(live.id);
        Ok(notes)
    }

    /// After `state_missing`: enters `target`, beside the regions that can stay as they are, or else starts.
    pub fn enter(&self, live: &mut Live, target: Option<&str>, cause: &Cause) -> Result<()> {
        if let Some(state) = self.stranded_undo(&live.workflow, live.id)? {
            let version = self.to.version;
            return Err(error!(
                WRONG_STATUS,
                "nothing in version {version} would run the undo of state \"{state}\""
            )
            .with_hint(
                "Call wf_migrate with a state_map for that state, or for the one that compensates it.",
            ));
        }
        let (chart, old) = (&self.to.chart, live.configuration()?);
        let Some(target) = target.map(|name| self.to.state(name)).transpose()? else {
            self.carry_over(live, &Configuration::default(), cause)?;
            live.step_from(Configuration::default(), cause, Input::Start)?;
            trim_history(live);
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
        live.step_from(at, cause, Input::Jump(&targets))?;
        trim_history(live);
        Ok(())
    }
}

fn problems_of(instance: &Instance) -> impl Iterator<Item = Stored<Entry>> {
    let failed = Entry::in_lane(instance.workflow_id, &instance.key, Lane::Failed).into_iter();
    failed.filter(|entry| entry.kind == EntryKind::Migrate && entry.instance_id == Some(instance.id))
}

/// The instance stays on its version. An earlier problem of this kind gives way, unless it is the same.
pub fn open_state_missing(live: &mut Live, to_version: i32, state: String, message: String) -> Result<()> {
    for earlier in problems_of(live) {
        if matches!(earlier.purpose(), Purpose::Migrate(version) if version == to_version) {
            return Ok(());
        }
        live.cx.withdraw(&earlier);
    }
    let entry = Entry::for_instance(Purpose::Migrate(to_version), live).owned_by(&state);
    live.is_migrating = true;
    live.save();
    let (entry, failure) =
        (Entry { lane: Lane::Failed, ..entry }.insert(), Failure::new(FailureKind::StateMissing, message));
    problems::open(&live.cx, (&live.workflow, Some(live)), entry, (Some(state), None), &failure)
}

/// The new version may keep less.
fn trim_history(live: &Live) {
    if let Some(kept) = live.workflow.keep_history {
        History::delete_up_to(live.id, live.history_length - i64::from(kept));
        closing::bound_log(live.id, kept);
    }
}
