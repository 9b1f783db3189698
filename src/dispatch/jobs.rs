//! Rounds of jobs. A round leaves its entry and its instance unlocked until it has done its work.

use std::rc::Rc;

use super::entries::{Turn, park_if_hindered};
use super::{busy, lock_instance_of};
use crate::catalog::{Object, Workflow};
use crate::definition::Work;
use crate::pg::{Claim, Code, Error, Interval, LockSpace, Result, Stored, Wait, clock, now, with_timeout};
use crate::step::terms::{Key, Terms};
use crate::step::{Cause, Input, Live, Round, is_stepping, lock_for_round};
use crate::store::{Entry, Instance, Status};

const USUAL_TIMEOUT: Interval = Interval::seconds(3600);

pub fn run(object: &Rc<Object>, entry: &Stored<Entry>) -> Result<Turn> {
    let instance_id = entry.instance_id.expect("a job has an instance");
    let _under_way = Claim::try_shared(LockSpace::Round, instance_id)
        .filter(|_| !is_stepping(instance_id))
        .ok_or_else(busy)?;
    let Some(copy) = Instance::by_id(instance_id).filter(|_| entry.is_current()) else {
        return Ok(Turn::Gone);
    };
    if copy.status == Status::Paused || object.suspended_until(copy.row_name.as_deref(), now())?.is_some() {
        return park_if_hindered(object, entry, lock_instance_of(entry)?.as_mut())?.ok_or_else(busy);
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
    let is_still_wanted = || entry.lock(Wait::No).is_some_and(|newest| newest.is_same_version(entry));
    let row = lock_for_round(instance_id)?;
    let Some(row) = row.filter(|row| row.status == Status::Running && is_still_wanted()) else {
        return Err(Error::new(Code::SUPERSEDED, "the job's state was left during its round"));
    };
    let mut live = Live::new(row, workflow.clone())?;
    // A long round's step, and the timers that it arms, count from its end.
    let end = if crate::pg::fake_now().is_some() { now() } else { clock() };
    crate::pg::at_time(end, || {
        round.apply(&mut live)?;
        for (event, payload) in &round.raised {
            if live.status == Status::Running {
                live.step_or_ignore(&cause.clone().with_event(event, payload.clone()), Input::Event)?;
            }
        }
        // One of those may have left the state.
        if !(round.raised.is_empty() || entry.is_current()) || !entry.delete() {
            return Ok(Turn::Ran);
        }
        if job.repeat_while.is_some() && round.has_run {
            entry.again(end).add();
            return Ok(Turn::Ran);
        }
        live.work_done(state, &cause, round.result(), Input::Event).map(|()| Turn::Ran)
    })
}
