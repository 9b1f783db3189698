//! Timers: arming them, firing them, and arming the next period. One that follows the data has an entry for as
//! long as its state is active, which is dormant while it has no time.

use std::collections::HashMap;

use workflow_core::definition::Due;
use workflow_core::statechart::{Configuration, StateId};

use crate::catalog::Workflow;
use crate::clock::{at_time, now};
use crate::pg::{Code, Result, Stored, Table, Timestamp, Word, in_scratch_memory, object};
use crate::step::{Arming, Cause, FollowUps, Input, Live, Step, TermKey, may_be_stranded};
use crate::store::{Entry, HistoryKind, Instance, Lane, Purpose};

pub fn arm_all(step: &mut Step, state: StateId, at: &Configuration) -> Result<()> {
    for (number, timer) in step.workflow.extras(state).timers.iter().enumerate() {
        match step.evaluator(at).arming(timer.when).map_err(|error| step.locate(error, state, "timer"))? {
            Some(arming) => arm(step, state, number, arming),
            None if timer.when.follows => _ = dormant(entry_for(step, state, number), None).add(),
            None => step.instance.note_unarmed(&step.workflow.chart[state].name, number),
        }
    }
    Ok(())
}

fn entry_for(step: &Step, state: StateId, number: usize) -> Entry {
    let timer = &step.workflow.extras(state).timers[number];
    let entry = step.entry_of(state, Purpose::Timer(number)).armed(now());
    Entry { event: Some(timer.event.clone()), timer: timer.id.clone(), ..entry }
}

pub fn arm(step: &Step, state: StateId, number: usize, arming: Arming) {
    arming.onto(entry_for(step, state, number)).add();
}

fn dormant(entry: Entry, fired_at: Option<Timestamp>) -> Entry {
    let terms = fired_at.map(|time| object! {TermKey::FiredAt.word() => time.instant()}.build());
    Entry { lane: Lane::Dormant, terms, ..entry.due(Timestamp::NEVER) }
}

/// For one that is dormant.
pub fn fired_at(entry: &Entry) -> Option<Timestamp> {
    entry.terms.as_ref()?.get_parsed(TermKey::FiredAt.word()).map(Timestamp::from_instant)
}

/// Whether a state's only entries are its timers, which have at most one each.
pub fn are_all_it_owns(workflow: &Workflow, instance: &Instance, state: StateId) -> bool {
    workflow.extras(state).work.is_none() && !may_be_stranded(workflow, state) && !instance.is_migrating
}

/// Its entry has been taken off the agenda.
pub fn fire(live: &mut Live, entry: &Entry, number: usize) -> Result<()> {
    repeat(live, entry, number)?;
    let owns_no_more = |&state: &StateId| {
        let extras = live.workflow.extras(state);
        let is_single = matches!(&extras.timers[..], [only] if !matches!(only.when.due, Due::Every(_)) && !only.when.follows);
        is_single && are_all_it_owns(&live.workflow, live, state)
    };
    let input = live
        .workflow
        .stored_state(entry.state_name())
        .filter(owns_no_more)
        .map_or(Input::Event, Input::LastOf);
    live.step_or_ignore(&Cause::entry(HistoryKind::Timer, entry), input)
}

/// Arms what follows a firing. An `every` keeps its phase, and skips the periods that have passed.
pub fn repeat(live: &Live, entry: &Entry, number: usize) -> Result<()> {
    let workflow = &live.workflow;
    let timer =
        workflow.stored_state(entry.state_name()).and_then(|state| workflow.extras(state).timers.get(number));
    let Some(when) = timer.map(|timer| timer.when) else { return Ok(()) };
    let start = entry.armed_at.unwrap_or(entry.due_at);
    if when.follows {
        dormant(entry.again(now()), Some(entry.due_at.max(now()))).add();
    } else if let Some(next) =
        Arming::of(entry).period_after(workflow, when, start, now().max(entry.due_at))?
    {
        next.onto(entry.again(now())).armed(start).add();
    }
    Ok(())
}

/// After a firing that has failed has been given up. Without its calendar, that was its last period.
pub fn pass_over(live: &Live, entry: &Entry, number: usize) -> Result<()> {
    repeat(live, entry, number).or_else(|error| {
        if [Code::NO_RIGHT, Code::NOT_FOUND].contains(&error.code()) { Ok(()) } else { Err(error) }
    })
}

/// Computes again the times of those that follow the data.
pub fn follow_all(step: &mut Step, at: &Configuration) -> Result<()> {
    let workflow = step.workflow;
    for &state in at.active.iter().filter(|&&it| workflow.extras(it).timers.iter().any(|it| it.when.follows))
    {
        let name = &workflow.chart[state].name;
        let numbered = |entry: Stored<Entry>| match entry.purpose() {
            Purpose::Timer(number) => Some((number, entry)),
            _ => None,
        };
        let mut entries: HashMap<_, _> =
            Entry::of_state(step.instance.id, name).into_iter().filter_map(numbered).collect();
        for (number, timer) in
            workflow.extras(state).timers.iter().enumerate().filter(|(_, it)| it.when.follows)
        {
            // It has come to follow the data by a migration.
            let entry = entries.remove(&number).unwrap_or_else(|| {
                let fired_at = (!step.instance.take_unarmed(name, number)).then(now);
                dormant(entry_for(step, state, number), fired_at).insert().into_stored()
            });
            let compute = || step.evaluator(at).arming(timer.when);
            let arming = in_scratch_memory(|| at_time(entry.armed_at.unwrap_or(entry.queued_at), compute));
            follow(
                step.cx,
                &entry,
                arming.map_err(|error| step.locate(error, state, "timer"))?.map(|it| it.due),
            );
        }
    }
    Ok(())
}

/// A firing that has failed was rolled back, so it moves too.
fn follow(follow_ups: &FollowUps, entry: &Stored<Entry>, time: Option<Timestamp>) {
    // This transaction may have begun before it fired.
    let time = time.filter(|&time| fired_at(entry).is_none_or(|fired_at| time > fired_at.max(now())));
    if time != Some(entry.due_at).filter(|_| entry.lane != Lane::Dormant) && follow_ups.withdraw(entry) {
        let fresh = entry.again(now());
        time.map_or_else(|| dormant(fresh.clone(), None), |time| Arming::at(time).onto(fresh.clone())).add();
    }
}
