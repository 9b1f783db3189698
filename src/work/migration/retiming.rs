//! What becomes of a state's timers in another version.

use std::collections::HashSet;

use workflow_core::definition::Due;
use workflow_core::statechart::StateId;

use super::changes::{Change, Handover};
use super::pairing::{self, Timing};
use crate::catalog::Workflow;
use crate::clock::{at_time, now};
use crate::pg::{Interval, Result, Span, Stored, Timestamp, check_for_interrupts};
use crate::step::{Arming, locate};
use crate::store::{Entry, Lane, Purpose};
use crate::work::timers;

fn timer_number(entry: &Entry) -> usize {
    let Purpose::Timer(number) = entry.purpose() else { unreachable!("it is a timer's") };
    number
}

fn timer_name(workflow: &Workflow, state: StateId, number: usize) -> String {
    let id = workflow.extras(state).timers[number].id.as_ref();
    id.map_or_else(|| format!("timer {}", number + 1), |id| format!("timer \"{id}\""))
}

impl Handover<'_> {
    fn arming(&self, state: StateId, number: usize) -> Result<Option<Arming>> {
        let arming = self.evaluator().arming(self.to.extras(state).timers[number].when);
        arming.map_err(|error| locate(error, self.to, &self.instance.key, state, "timer"))
    }

    pub(super) fn add_timer(&mut self, state: StateId, number: usize) -> Result<()> {
        check_for_interrupts();
        match self.arming(state, number)? {
            Some(arming) => {
                self.note("add", &timer_name(self.to, state, number), (self.to, state), Some(arming.due));
                self.changes.push(Change::AddTimer(state, number, arming));
            }
            None => self.instance.note_unarmed(&self.to.chart[state].name, number),
        }
        Ok(())
    }

    /// `unarmed` are the numbers of the old state's timers that had no time.
    pub(super) fn timers(
        &mut self,
        (old, new): (StateId, Option<StateId>),
        entries: Vec<Stored<Entry>>,
        mut unarmed: HashSet<usize>,
    ) -> Result<()> {
        let old_marks = pairing::marks(self.from, old, |id| self.migration.counterpart(self.from, id))?;
        let new_marks = new.map(|new| pairing::marks(self.to, new, Some)).transpose()?.unwrap_or_default();
        let numbers = pairing::pair(&old_marks, &new_marks);
        let is_retimed = |old: usize, new: usize| old_marks[old].timing != new_marks[new].timing;
        let mut is_settled = vec![false; new_marks.len()];
        for entry in entries {
            check_for_interrupts();
            let old_number = timer_number(&entry);
            let counterpart = new.zip(numbers[old_number]);
            let still_follows =
                counterpart.is_some_and(|(new, number)| self.to.extras(new).timers[number].when.follows);
            if entry.lane == Lane::Dormant && !still_follows {
                unarmed.extend(Some(old_number).filter(|_| timers::fired_at(&entry).is_none()));
                self.changes.push(Change::Withdraw(entry));
                continue;
            }
            let Some((new, number)) = counterpart else {
                self.cancel_timer(old, entry);
                continue;
            };
            is_settled[number] = true;
            // A dormant one is computed again once all is carried out.
            let is_retimed = is_retimed(old_number, number) && entry.lane != Lane::Dormant;
            self.keep_timer((old, new), number, entry, is_retimed)?;
        }
        let Some(new) = new else { return Ok(()) };
        for (old_number, number) in numbers.into_iter().enumerate().filter_map(|(old, new)| Some((old, new?)))
        {
            let had_no_time = unarmed.contains(&old_number) || old_marks[old_number].timing == Timing::Never;
            let is_spent = !had_no_time && !matches!(new_marks[number].timing, Timing::Every(..));
            if had_no_time && !is_retimed(old_number, number) {
                self.instance.note_unarmed(&self.to.chart[new].name, number);
            }
            is_settled[number] |= is_spent || !is_retimed(old_number, number);
        }
        (0..new_marks.len())
            .filter(|&number| !is_settled[number])
            .try_for_each(|number| self.add_timer(new, number))
    }

    /// The time up to which a changed `every` has had its turns. A period that ends close to the last firing is
    /// that same period.
    fn turns_end(
        &self,
        old: StateId,
        entry: &Entry,
        start: Timestamp,
        period: Option<Span>,
    ) -> Result<Timestamp> {
        let when = self.from.extras(old).timers[timer_number(entry)].when;
        let lengths =
            [Arming::of(entry).period(self.from, when)?, period].map(|it| it.map(Span::rough_length));
        Ok(match (when.due, lengths) {
            (Due::Every(_), [Some(old), Some(new)]) => {
                let last = entry.due_at + Interval(-old.0);
                let has_fired = last - start > Interval(old.0 / 2) && last - now() < Interval(old.0 / 2);
                if has_fired { last + Interval(old.min(new).0 / 2) } else { start }
            }
            // Business periods have no one length.
            (Due::Every(_), _) => now().min(entry.due_at + Interval(-1)),
            _ => start,
        })
    }

    fn cancel_timer(&mut self, old: StateId, entry: Stored<Entry>) {
        let name = timer_name(self.from, old, timer_number(&entry));
        self.note("cancel", &name, (self.from, old), None);
        self.changes.push(Change::Withdraw(entry));
    }

    fn keep_timer(
        &mut self,
        (old, new): (StateId, StateId),
        number: usize,
        entry: Stored<Entry>,
        is_retimed: bool,
    ) -> Result<()> {
        let (timer, mut kept, mut due) = (&self.to.extras(new).timers[number], Entry::clone(&entry), None);
        if is_retimed {
            let start = match self.from.extras(old).timers[timer_number(&entry)].when.due {
                Due::After(length) | Due::Every(length) => self.armed_at(&entry, Some(length))?,
                Due::At(_) | Due::Never => self.armed_at(&entry, None)?,
            };
            let Some(mut arming) = at_time(start, || self.arming(new, number))? else {
                self.cancel_timer(old, entry);
                self.instance.note_unarmed(&self.to.chart[new].name, number);
                return Ok(());
            };
            if let Due::Every(_) = timer.when.due {
                let time = self.turns_end(old, &entry, start, arming.period(self.to, timer.when)?)?;
                arming = arming.period_after(self.to, timer.when, start, time)?.expect("it repeats");
            }
            // One that has failed has fired, and waits for its retry or its problem.
            due = Some(arming.due).filter(|&due| due != entry.due_at && entry.attempts == 0);
            kept.armed_at = Some(start);
            arming.keep_in(&mut kept);
        }
        if due.is_some() {
            self.note("move", &timer_name(self.to, new, number), (self.to, new), due);
        }
        (kept.event, kept.timer) = (Some(timer.event.clone()), timer.id.clone());
        self.keep_entry(new, entry, kept.with_purpose(Purpose::Timer(number)), due);
        Ok(())
    }
}
