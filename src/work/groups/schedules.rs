//! When a group runs. An enabled group with a schedule has one entry on the agenda, for its next time.

use workflow_core::definition::scheduling::{Missed, Restart};

use super::group::Group;
use crate::catalog::{self, GroupPlan, Object};
use crate::clock::now;
use crate::pg::{Error, Interval, Result, Stored, Timestamp, check_for_interrupts, warn};
use crate::store::{Entry, EntryKind, GroupState, Lane, Purpose, RunStatus};

const JUST_AFTER: Interval = Interval(1);
/// A run that is later than this has been missed.
const GRACE: Interval = Interval::seconds(60);
/// A longer series of missed times is recorded as one row.
const MOST_MISSED_ROWS: usize = 100;

pub fn define(text: &str) -> Result<()> {
    let object = catalog::define_group(text)?;
    GroupState::BY_ID.insert_unless_taken(GroupState { group_id: object.id, enabled: true });
    let group = Group::lock(Object::by_id(object.id)?)?;
    group.arrange_pruning()?;
    // A time that has come but not yet been run is kept, if the new schedule has it too.
    let pending = group.ticks().map(|tick| tick.due_at).min().filter(|&time| time <= now());
    group.schedule_from(pending.unwrap_or(now() + JUST_AFTER), None)
}

impl Group {
    /// Its calendar has changed. A time that has moved into the past has been missed.
    pub fn reschedule(&self) -> Result<()> {
        if self.plan()?.require_calendar(&self.object).is_err() {
            return Ok(());
        }
        match self.ticks().next() {
            Some(tick) => self.schedule_from(tick.due_at.min(tick.queued_at + JUST_AFTER), tick.armed_at),
            None => self.schedule_from(now() + JUST_AFTER, None),
        }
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
        if enabled {
            self.plan()?.require_calendar(&self.object)?;
        }
        self.state.save();
        self.schedule_from(now() + JUST_AFTER, None)
    }

    /// `last` is the scheduled time before, which the entry keeps. If that has moved, its month has had its run.
    fn schedule_from(&self, from: Timestamp, last: Option<Timestamp>) -> Result<()> {
        self.ticks().for_each(|tick| _ = tick.delete());
        let plan = self.plan()?;
        let is_new = |&time: &Timestamp| last.is_none_or(|last| !plan.has_moved_to(last, time));
        if let Some(next) = plan.runs_from(from).find(is_new).filter(|_| self.state.enabled) {
            Entry { armed_at: last, ..Entry::for_object(Purpose::Schedule, self.object.id).due(next) }.add();
        }
        Ok(())
    }

    /// Its owner may no longer read its calendar.
    fn break_off(&mut self, due: Timestamp, cause: &Error) -> Result<()> {
        warn(format!("{} has been disabled: {}", self.object, cause.message()), None, None);
        let mut run = self.add_run(due, RunStatus::Failed);
        run.completed_at = Some(now());
        run.save();
        self.enable(false)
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

    /// Its scheduled time has come, perhaps long ago.
    pub fn tick(&mut self, entry: &Entry) -> Result<()> {
        let (plan, due) = (self.plan()?, entry.due_at);
        let Some(schedule) = &plan.schedule else { return Ok(()) };
        if let Err(cause) = plan.require_calendar(&self.object) {
            return self.break_off(due, &cause);
        }
        // The calendar, the zone's rules or the release that read the schedule, may have changed since it was set.
        if plan.runs_from(due).next() != Some(due) {
            return self.schedule_from(due, entry.armed_at);
        }
        let run_at = match schedule.missed {
            Missed::Once if now() - due > GRACE => plan.last_run_in(due, now()).unwrap_or(due),
            Missed::Skip if now() - due > GRACE => {
                let in_time = now() + Interval(-GRACE.0);
                self.record_missed(&plan, due, in_time);
                self.arrange_pruning()?;
                return self.schedule_from(in_time, None);
            }
            _ => due,
        };
        self.record_missed(&plan, due, run_at);
        self.schedule_from(run_at + JUST_AFTER, Some(run_at))?;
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
        } else if is_suspended || self.request_run(run_at, false)?.is_none() {
            self.add_run(run_at, RunStatus::Skipped);
        }
        self.arrange_pruning()
    }
}
