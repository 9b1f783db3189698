//! Timers: arming them, firing them, and arming the next period. One that follows the data has an entry for as
//! long as its state is active, which is dormant while it has no time.

use std::collections::HashMap;
use std::str::FromStr;

use workflow_core::definition::Due;
use workflow_core::statechart::{Configuration, StateId};

use crate::clock::{at_time, now};
use crate::pg::{Result, Stored, Table, Timestamp, Wait, Word, in_scratch_memory, object};
use crate::step::{Arming, Cause, Input, Live, Step, TermKey, may_be_stranded};
use crate::store::{Entry, HistoryKind, Lane, Purpose};

pub fn arm_all(step: &mut Step, state: StateId, at: &Configuration) -> Result<()> {
    for (number, timer) in step.workflow.extras(state).timers.iter().enumerate() {
        match step.evaluator(at).arming(timer.when).map_err(|error| step.locate(error, state, "timer"))? {
            Some(arming) => arm(step, state, number, arming),
            None if timer.when.follows => _ = dormant(entry_for(step, state, number), false).add(),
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

fn dormant(entry: Entry, has_fired: bool) -> Entry {
    let terms = Some(object! {TermKey::HasFired.word() => has_fired}.build());
    Entry { lane: Lane::Dormant, terms, ..entry.due(Timestamp::NEVER) }
}

fn term<T: FromStr>(entry: &Entry, key: TermKey) -> Option<T> {
    entry.terms.as_ref()?.get_parsed(key.word())
}

/// For one that follows the data.
pub fn has_fired(entry: &Entry) -> bool {
    entry.attempts > 0 || term(entry, TermKey::HasFired) == Some(true)
}

/// Its entry has been taken off the agenda.
pub fn fire(live: &mut Live, entry: &Entry, number: usize) -> Result<()> {
    repeat(live, entry, number)?;
    let owns_no_more = |&state: &StateId| {
        let extras = live.workflow.extras(state);
        let is_single = matches!(&extras.timers[..], [only] if !matches!(only.when.due, Due::Every(_)) && !only.when.follows);
        is_single && extras.work.is_none() && !may_be_stranded(&live.workflow, state) && !live.is_migrating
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
    let next = match when.follows {
        true => {
            term(entry, TermKey::Next).map(Timestamp::from_instant).filter(|&it| it > now()).map(Arming::at)
        }
        false => Arming::of(entry).period_after(workflow, when, start, now().max(entry.due_at))?,
    };
    match next {
        Some(arming) => _ = arming.onto(entry.again(now())).armed(start).add(),
        None if when.follows => _ = dormant(entry.again(now()), true).add(),
        None => {}
    }
    Ok(())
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
                let has_fired = !step.instance.take_unarmed(name, number);
                dormant(entry_for(step, state, number), has_fired).insert().into_stored()
            });
            let compute = || step.evaluator(at).arming(timer.when);
            let arming = in_scratch_memory(|| at_time(entry.armed_at.unwrap_or(entry.queued_at), compute));
            follow(&entry, arming.map_err(|error| step.locate(error, state, "timer"))?.map(|it| it.due));
        }
    }
    Ok(())
}

fn follow(entry: &Stored<Entry>, time: Option<Timestamp>) {
    let time = time.filter(|&time| time > now() || !has_fired(entry));
    let present = match has_fired(entry) {
        true => term(entry, TermKey::Next).map(Timestamp::from_instant),
        false => Some(entry.due_at).filter(|_| entry.lane != Lane::Dormant),
    };
    let Some(mut entry) = (time != present).then(|| entry.lock(Wait::Yes)).flatten() else { return };
    match time {
        // Its firing has failed, and is still to be retried.
        _ if entry.lane != Lane::Dormant && has_fired(&entry) => {
            let next = time.map(Timestamp::instant);
            entry.terms =
                Some(object! {TermKey::HasFired.word() => true, TermKey::Next.word() => next}.build());
        }
        Some(time) => return Arming::at(time).move_entry(entry),
        None => *entry = dormant(Entry::clone(&entry), false),
    }
    entry.save();
}
