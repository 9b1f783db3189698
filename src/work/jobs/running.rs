//! A job is one agenda entry. A round leaves its entry and its instance unlocked until it has done its work.

use std::cell::Cell;

use workflow_core::definition::{Job, Undo, Unhandled, Work};
use workflow_core::statechart::{Configuration, StateId};

use super::round::{Round, lock_for_round};
use crate::catalog::Workflow;
use crate::clock::{at_time, clock, fake_now, now};
use crate::pg::{AdvisoryLock, Busy, Interval, Jsonb, Locked, Result, Stored, Wait, error, with_timeout};
use crate::step::{
    Cause, Context, Input, KEPT_TIMEOUT, Live, Step, TermKey, Terms, computed, is_stepping, keep_result,
    load_configuration,
};
use crate::store::{
    Entry, EntryId, HistoryKind, Instance, Purpose, ROUND_LOCKS, Status, UndoRow, UndoStatus,
};
use crate::work::kind::{Removal, WorkKind};
use crate::work::turn::{Progress, Turn, lock_instance_of};
use crate::work::undos;

const USUAL_TIMEOUT: Interval = Interval::seconds(3600);
/// After that many, a round takes the instance's lock first, so that a busy instance cannot starve it.
const MOST_OVERTAKEN: u8 = 2;

thread_local! {
    /// An entry's id, and how many of its rounds in a row have been overtaken.
    static OVERTAKEN: Cell<(EntryId, u8)> = const { Cell::new((EntryId(0), 0)) };
}

impl WorkKind for Job {
    fn name(&self) -> &'static str {
        "job"
    }

    fn begin(&self, step: &mut Step, state: StateId, at: &Configuration) -> Result<()> {
        let terms = step.evaluator(at).terms(&computed(self.timeout, self.retry), None);
        let terms = terms.map_err(|error| step.locate(error, state, "job"))?;
        Entry { terms, ..step.entry_of(state, Purpose::Job) }.add();
        Ok(())
    }

    /// Its rounds are kept apart from requests by the instance's lock in `ROUND_LOCKS`.
    fn try_lock(&self, _: &Instance, _: &str) -> bool {
        true
    }

    fn follow_status(&self, _: &Instance, _: &str) -> Result<()> {
        Ok(())
    }

    fn give_way(&self, _: &Context, _: &Instance, _: &str) -> Result<()> {
        Ok(())
    }

    fn input(&self, _: &Instance, failed: &Entry) -> Option<Jsonb> {
        failed.payload.clone()
    }

    fn retry(&self, _: &Live, failed: Locked<Entry>, input: Option<Jsonb>) -> Result<()> {
        failed.retry(input);
        Ok(())
    }

    fn skip(&self, live: &mut Live, state: StateId, cause: &Cause, result: Jsonb) -> Result<()> {
        if undos::says_it_was_done(&result) {
            undos::record(&live.workflow, live, state, Some(&result));
        }
        live.work_done(state, cause, result)
    }

    /// It has only its entry, without which a round that is under way is undone.
    fn cancel(&self, _: &Context, _: &Instance, _: &str) -> Result<()> {
        Ok(())
    }

    fn delete_all(_: &Live, _: Removal) {}
}

pub fn run_round(turn: &Turn) -> Result<Progress> {
    let Turn { cx, object, entry, .. } = turn;
    let instance_id = entry.instance_id.expect("a job has an instance");
    let _under_way = AdvisoryLock::try_shared(ROUND_LOCKS, instance_id)
        .filter(|_| !is_stepping(instance_id))
        .ok_or(Busy)?;
    let overtaken = Some(OVERTAKEN.get()).filter(|it| it.0 == entry.id).map_or(0, |it| it.1);
    if overtaken >= MOST_OVERTAKEN {
        lock_for_round(instance_id)?;
    }
    let Some(copy) = Instance::by_id(instance_id).filter(|_| entry.is_current()) else {
        return Ok(Progress::Gone);
    };
    if !copy.may_step() || object.suspended_until(copy.row_name.as_deref(), now())?.is_some() {
        return turn.park_if_hindered(lock_instance_of(entry)?.as_deref())?.ok_or(Busy.into());
    }
    let workflow = Workflow::of_known(object, &copy)?;
    let state = workflow.state(entry.state.as_deref().unwrap_or_default())?;
    let undo = matches!(workflow.extras(state).work, Some(Work::Compensate(_)))
        .then(|| UndoRow::run_by(instance_id, entry.state_name()));
    let (source, place, at) = match &undo {
        None => (workflow.clone(), state, load_configuration(&workflow, &copy)?),
        Some(None) => return Ok(Progress::Gone),
        Some(Some(undo)) => {
            let (source, place) = undos::definition_of(&workflow, undo)?;
            (source.clone(), place, undos::configuration_in(&source, &copy))
        }
    };
    let (job, timeout) = match (&source.extras(place).work, &source.extras(place).undo, &undo) {
        (Some(Work::Job(job)), _, None) => (job, job.timeout),
        (_, Some(Undo::Job(job)), Some(_)) => (job, Some(KEPT_TIMEOUT)),
        _ => unreachable!("a job's state has a job"),
    };
    let timeout = Terms(&workflow, entry.terms.as_ref()).length_from_now(TermKey::Timeout, timeout)?;
    let timeout = timeout.unwrap_or(USUAL_TIMEOUT);
    let cause = Cause::entry(HistoryKind::Event, entry);
    let round =
        match with_timeout(timeout, || Round::run(cx, &source, (copy.into_row(), &at), (place, job), &cause))
        {
            (_, true) => return Err(error!(TIMED_OUT, "the job ran for longer than its timeout")),
            (round, false) => round?,
        };
    let is_still_wanted = || entry.lock_unchanged(Wait::No).is_some();
    let row = lock_for_round(instance_id)?;
    let Some(row) = row.filter(|row| row.status == Status::Running && is_still_wanted()) else {
        return Err(error!(SUPERSEDED, "the job's state was left during its round"));
    };
    if round.is_overtaken_by(&row) {
        OVERTAKEN.set((entry.id, overtaken + 1));
        return Err(error!(SERIALIZATION, "the data that the job's round has set was changed during it"));
    }
    let mut live = Live::new(cx, row, workflow.clone())?;
    // A long round's step, and the timers that it arms, count from its end.
    let end = if fake_now().is_some() { now() } else { clock() };
    let repeats = job.repeat_while.is_some() && round.has_run;
    at_time(end, || conclude(&mut live, entry, (state, repeats), undo.flatten().map(|it| it.undo_no), &round))
        .map(|()| Progress::Ran)
}

/// If a pause or a stop has come during the round, the steps that follow from it are left on the agenda.
fn conclude(
    live: &mut Live,
    entry: &Stored<Entry>,
    (state, repeats): (StateId, bool),
    undo_no: Option<i32>,
    round: &Round,
) -> Result<()> {
    let cause = Cause::entry(HistoryKind::Event, entry);
    round.apply(live, &cause)?;
    // Its work is committed, even if an event that it has raised leaves the state.
    match undo_no {
        _ if repeats => {}
        Some(undo_no) => undos::end(&live.cx, live, undo_no, UndoStatus::Done),
        None => undos::record(&live.workflow, live, state, Some(&round.result())),
    }
    for (event, payload) in &round.raised {
        let raised = cause.clone().with_event(event, payload.clone());
        if live.may_step() {
            live.step_or_ignore(&raised, Input::Event)?;
        } else if live.status == Status::Running {
            let entry = raised.onto(Entry::for_instance(Purpose::Send, live));
            Entry { unhandled: Some(Unhandled::Ignore), ..entry }.add();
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
    } else if undo_no.is_some() {
        // Its state goes on with the next.
    } else if may_step {
        live.work_done(state, &cause, round.result())?;
    } else {
        keep_result(&live.cx, live, name, &cause.done(name, round.result()));
    }
    match live.seq == seq && round.has_run {
        true if may_step => live.try_always(&cause),
        true => live.try_always_later(),
        false => Ok(()),
    }
}
