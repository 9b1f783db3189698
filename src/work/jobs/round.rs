//! One round of a job. It runs on a copy of the instance, without its lock.

use std::collections::VecDeque;
use std::rc::Rc;

use workflow_core::definition::Job;
use workflow_core::statechart::{Configuration, StateId};

use crate::catalog::Workflow;
use crate::clock::now;
use crate::pg::{Jsonb, Locked, Result, Wait, undoing_settings, wait_losing_deadlocks};
use crate::step::{Cause, Context, Field, Live, Step, Stepping, add_alias, merge_into};
use crate::store::{Instance, InstanceId};

/// A caller who has the lock may be waiting for a row that the round has written. Then the round gives way.
pub fn lock_for_round(instance_id: InstanceId) -> Result<Option<Locked<Instance>>> {
    match Instance::lock_by_id(instance_id, Wait::No) {
        Ok(row) => Ok(row),
        _ => wait_losing_deadlocks(|| _ = Instance::wait_for_id(instance_id))
            .map(|()| Instance::wait_for_id(instance_id)),
    }
}

/// By `Field`.
fn fields_of(instance: &Instance) -> [Jsonb; 2] {
    [instance.data.clone(), instance.private.clone().unwrap_or_default()]
}

/// What a round has done, for the instance to take over.
pub struct Round {
    /// False if `while` did not hold.
    pub has_run: bool,
    /// A round is no step, so each of these gets one after it.
    pub raised: VecDeque<(Rc<str>, Jsonb)>,
    patches: [Jsonb; 2],
    aliases: Vec<String>,
    /// The instance as the round found it.
    found: [Jsonb; 2],
    seq: i64,
    has_loops: bool,
}

impl Round {
    pub fn run(
        cx: &Context,
        workflow: &Workflow,
        (mut copy, at): (Instance, &Configuration),
        (state, job): (StateId, &Job),
        cause: &Cause,
    ) -> Result<Self> {
        let _stepping = Stepping::begin(&workflow.object, &copy, cx)?;
        let found = fields_of(&copy);
        let mut step = Step::new(cx, workflow, &mut copy, cause);
        step.patches = Some([Jsonb::empty_object(), Jsonb::empty_object()]);
        let has_run = job.repeat_while.map_or(Ok(true), |guard| step.evaluator(at).holds_in(state, guard))?;
        if let Some(actions) = job.actions.filter(|_| has_run) {
            undoing_settings(|| step.run_in(state, "job", actions, at))?;
        }
        let (raised, patches) = (std::mem::take(&mut step.internal), step.patches.take().expect("set above"));
        let aliases = std::mem::take(&mut step.aliases);
        Ok(Self { has_run, raised, patches, aliases, found, seq: copy.seq, has_loops: copy.has_loops })
    }

    /// The fields of `data` that it has set.
    pub fn result(&self) -> Jsonb {
        self.patches[Field::Data as usize].clone()
    }

    /// Whether it would undo a change that was made during it, or end the job on data that is out of date.
    pub fn is_overtaken_by(&self, newest: &Instance) -> bool {
        let present = fields_of(newest);
        let has_changed = |field: usize| {
            self.patches[field]
                .entries()
                .iter()
                .any(|(key, _)| self.found[field].get(key) != present[field].get(key))
        };
        if self.has_run { (0..present.len()).any(has_changed) } else { newest.seq != self.seq }
    }

    pub fn apply(&self, live: &mut Live, cause: &Cause) -> Result<()> {
        let has_new_data = !self.patches.iter().all(Jsonb::is_empty_object);
        if !has_new_data && self.aliases.is_empty() && live.has_loops >= self.has_loops {
            return Ok(());
        }
        for field in [Field::Data, Field::Private] {
            merge_into(live, field, &self.patches[field as usize])?;
        }
        if has_new_data {
            live.follow_data(cause)?;
        }
        self.aliases.iter().try_for_each(|alias| add_alias(live, alias))?;
        live.has_loops |= self.has_loops;
        live.updated_at = now();
        if self.aliases.is_empty() {
            live.save()
        } else {
            live.save_step()
        }
        Ok(())
    }
}
