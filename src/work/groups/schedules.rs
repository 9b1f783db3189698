//! When a group runs. An enabled group with a schedule has one entry on the agenda, for its next time.

use workflow_core::definition::scheduling::{Missed, Restart};

use super::group::Group;
use crate::catalog::{self, GroupPlan, Object};
use crate::clock::now;
use crate::pg::{Interval, Result, Stored, Timestamp, check_for_interrupts};
use crate::store::{Entry, EntryKind, GroupState, Lane, Purpose, RunStatus};

const JUST_AFTER: Interval = Interval(1);
/// A run that is later than this has been missed.
const GRACE: Interval = Interval::seconds(60);
/// A longer series of missed times is recorded as one row.
const MOST_MISSED_ROWS: usize = 100;

pub fn define(text: &str) -> Result<()> {
    let object = catalog::define_group(text)?;
    GroupState::BY_ID.insert_unless_taken(GroupState { group_id: object.id, enabled: true });
    Group::lock(Object::by_id(object.id)?)?.reschedule()
}

impl Group {
    /// A time that has come but not yet been run is kept, if the new schedule has it too.
    pub fn reschedule(&self) -> Result<()> {
        let pending = self.ticks().map(|tick| tick.due_at).min().filter(|&time| time <= now());
        self.schedule_from(pending.unwrap_or(now() + JUST_AFTER))
    }

    fn ticks(&self) -> impl Iterator<Item = Stored<Entry>> + use<> {
        Entry::in_lane(self.object.id, "", Lane::Step)
            .into_iter()
            .filter(|entry| entry.kind == EntryKind::Schedule)
    }

    pub fn enable(&mut self, enabled: bool) -> Result<()> {
        if std::mem::replace(&mut self.state.enabled, enabled) == enabled {
            return Ok(());
        }
        self.state.save();
        self.schedule_from(now() + JUST_AFTER)
    }

    fn schedule_from(&self, from: Timestamp) -> Result<()> {
        self.ticks().for_each(|tick| _ = tick.delete());
        if let Some(next) = self.plan()?.runs_from(from).next().filter(|_| self.state.enabled) {
            Entry::for_object(Purpose::Schedule, self.object.id).due(next).add();
        }
        Ok(())
    }

    fn record_missed(&self, plan: &GroupPlan, from: Timestamp, before: Timestamp) {
        let mut missed =
            plan.runs_from(from).take_while(|&time| time < before).inspect(|_| check_for_interrupts());
        let first: Vec<_> = missed.by_ref().take(MOST_MISSED_ROWS).collect();
        match missed.count() {
            0 => first.into_iter().for_each(|time| _ = self.add_run(time, RunStatus::Skipped)),
            more => {
                let mut series = self.add_run(from, RunStatus::Skipped);
                series.times = (first.len() + more) as i64;
                series.save();
            }
        }
    }

    /// The scheduled time `due` has come, perhaps long ago.
    pub fn tick(&self, due: Timestamp) -> Result<()> {
        let plan = self.plan()?;
        let Some(schedule) = &plan.schedule else { return Ok(()) };
        plan.require_calendar(&self.object)?;
        // The calendar, the zone's rules or the release that read the schedule, may have changed since it was set.
        if plan.runs_from(due).next() != Some(due) {
            return self.schedule_from(due);
        }
        let run_at = match schedule.missed {
            Missed::Once if now() - due > GRACE => plan.last_run_in(due, now()).unwrap_or(due),
            Missed::Skip if now() - due > GRACE => {
                let in_time = now() + Interval(-GRACE.0);
                self.record_missed(&plan, due, in_time);
                return self.schedule_from(in_time);
            }
            _ => due,
        };
        self.record_missed(&plan, due, run_at);
        self.schedule_from(run_at + JUST_AFTER)?;
        self.pass_over_suspended()?;
        if plan.realtime == Some(Restart::Manual) && self.active_run().is_some() {
            return Ok(());
        }
        let is_suspended = self
            .object
            .suspended_until(None, run_at)?
            .or(self.object.suspended_until(None, now())?)
            .is_some();
        // Missed times that are made up for follow one another, and do not count as overlapping.
        let is_catching_up = schedule.missed == Missed::All
            && plan.realtime.is_none()
            && now() - due > GRACE
            && self
                .active_run()
                .is_some_and(|run| run.started_at.is_some_and(|time| time - run.run_at > GRACE));
        if is_catching_up && !is_suspended {
            self.add_run(run_at, RunStatus::Queued);
        } else if is_suspended || self.request_run(run_at)?.is_none() {
            self.add_run(run_at, RunStatus::Skipped);
        }
        Ok(())
    }
}
