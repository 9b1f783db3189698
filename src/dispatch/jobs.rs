//! Rounds of jobs. A round leaves its entry and its instance unlocked until it has done its work.

use std::cell::Cell;
use std::rc::Rc;

use workflow_core::definition::{Unhandled, Work};
use workflow_core::statechart::StateId;

use super::entries::{Turn, park_if_hindered};
use super::locking::lock_instance_of;
use crate::catalog::{Object, Workflow};
use crate::clock::{at_time, clock, fake_now, now};
use crate::pg::{AdvisoryLock, Busy, Code, Error, Interval, Result, Stored, Wait, Word, with_timeout};
use crate::step::results::keep;
use crate::step::{Cause, Input, Key, Live, Round, Terms, is_stepping, lock_for_round};
use crate::store::{Entry, EntryKind, Instance, ROUND_LOCKS, Status};

const USUAL_TIMEOUT: Interval = Interval::seconds(3600);
/// After that many, a round takes the instance's lock first, so that a busy instance cannot starve it.
const MOST_OVERTAKEN: u8 = 2;

thread_local! {
    /// An entry's id, and how many of its rounds in a row have been overtaken.
    static OVERTAKEN: Cell<(i64, u8)> = const { Cell::new((0, 0)) };
}

pub fn run(object: &Rc<Object>, entry: &Stored<Entry>) -> Result<Turn> {
    let instance_id = entry.instance_id.expect("a job has an instance");
    let _under_way = AdvisoryLock::try_shared(ROUND_LOCKS, instance_id)
        .filter(|_| !is_stepping(instance_id))
        .ok_or(Busy)?;
    let overtaken = Some(OVERTAKEN.get()).filter(|it| it.0 == entry.id).map_or(0, |it| it.1);
    let copy =
        if overtaken < MOST_OVERTAKEN { Instance::by_id(instance_id) } else { lock_for_round(instance_id)? };
    let Some(copy) = copy.filter(|_| entry.is_current()) else {
        return Ok(Turn::Gone);
    };
    if !copy.may_step() || object.suspended_until(copy.row_name.as_deref(), now())?.is_some() {
        return park_if_hindered(object, entry, lock_instance_of(entry)?.as_deref())?.ok_or(Busy.into());
    }
    let workflow = Workflow::of_known(object, &copy)?;
    let state = workflow.state(entry.state.as_deref().unwrap_or_default())?;
    let Some(Work::Job(job)) = &workflow.duties(state).work else { unreachable!("a job's state has a job") };
    let timeout = Terms(&workflow, entry.terms.as_ref()).length_from_now(Key::Timeout, job.timeout)?;
    let timeout = timeout.unwrap_or(USUAL_TIMEOUT);
    let cause = Cause::entry("event", entry);
    let round = match with_timeout(timeout, || Round::run(&workflow, copy.into_row(), (state, job), &cause)) {
        (_, true) => return Err(Error::new(Code::TIMED_OUT, "the job ran for longer than its timeout")),
        (round, false) => round?,
    };
    let is_still_wanted = || entry.lock_unchanged(Wait::No).is_some();
    let row = lock_for_round(instance_id)?;
    let Some(row) = row.filter(|row| row.status == Status::Running && is_still_wanted()) else {
        return Err(Error::new(Code::SUPERSEDED, "the job's state was left during its round"));
    };
    if round.is_overtaken_by(&row) {
        OVERTAKEN.set((entry.id, overtaken + 1));
        return Err(Error::new(
            Code::SERIALIZATION,
            "the data that the job's round has set was changed during it",
        ));
    }
    let mut live = Live::new(row, workflow.clone())?;
    // A long round's step, and the timers that it arms, count from its end.
    let end = if fake_now().is_some() { now() } else { clock() };
    let repeats = job.repeat_while.is_some() && round.has_run;
    at_time(end, || conclude(&mut live, entry, (state, repeats), &round)).map(|()| Turn::Ran)
}

/// If a pause or a stop has come during the round, the steps that follow from it are left on the agenda.
fn conclude(
    live: &mut Live,
    entry: &Stored<Entry>,
    (state, repeats): (StateId, bool),
    round: &Round,
) -> Result<()> {
    let cause = Cause::entry("event", entry);
    round.apply(live)?;
    for (event, payload) in &round.raised {
        let raised = cause.clone().with_event(event, payload.clone());
        if live.may_step() {
            live.step_or_ignore(&raised, Input::Event)?;
        } else if live.status == Status::Running {
            let entry = raised.onto(Entry::for_instance(EntryKind::Send, live));
            Entry { unhandled: Some(Unhandled::Ignore.word().to_owned()), ..entry }.add();
        }
    }
    // One of those may have left the state.
    if !(round.raised.is_empty() || entry.is_current()) || !entry.delete() {
        return Ok(());
    }
    let (may_step, seq) = (live.may_step(), live.seq);
    let name = entry.state.as_deref().unwrap_or_default();
    if repeats {
        entry.again(now()).add();
    } else if may_step {
        live.work_done(state, &cause, round.result(), Input::Event)?;
    } else {
        keep(live, name, &cause.done(name, round.result()));
    }
    match live.seq == seq && round.has_run {
        true if may_step => live.try_always(&cause),
        true => live.try_always_later(),
        false => Ok(()),
    }
}
