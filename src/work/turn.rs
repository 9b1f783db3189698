//! An agenda entry's turn: locking its instance, and taking it off the agenda or parking it.

use std::rc::Rc;

use crate::catalog::Object;
use crate::clock::{clock, now};
use crate::pg::{Busy, Interval, Locked, Result, Stored, Timestamp, Wait, has_lock_timeout};
use crate::step::{Arming, Context, WhenHindered, is_stepping};
use crate::store::{Entry, EntryKind, Idempotency, Instance, Lane, Purpose, Status};

const RECENTLY: Interval = Interval::seconds(2);
/// An ancestor may end just before its request is carried out, and then nothing else wakes what has waited.
const BETWEEN_LOOKS_AT_A_HALT: Interval = Interval::seconds(60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Ran,
    /// It cannot run yet, and has been moved out of the way.
    Parked,
    /// Someone else has run or withdrawn it.
    Gone,
}

pub struct Turn<'a> {
    pub cx: &'a Context,
    /// Its lock keeps it from being dropped under its entry.
    pub object: Rc<Object>,
    pub entry: &'a Stored<Entry>,
    pub when_hindered: WhenHindered,
}

impl Turn<'_> {
    /// Locks the entry's instance, if it has one, takes the entry off the agenda, and does its work.
    pub fn take(&self, work: impl FnOnce(Option<Locked<Instance>>) -> Result<()>) -> Result<Progress> {
        let row = lock_instance_of(self.entry)?;
        if let Some(progress) = self.move_if_misplaced(row.as_deref())? {
            return Ok(progress);
        }
        if let Some(progress) = self.park_if_hindered(row.as_deref())? {
            return Ok(progress);
        }
        if self.entry.try_delete() { work(row).map(|()| Progress::Ran) } else { self.gone_or_busy() }
    }

    /// Its key may have become an alias, or its calendar have changed, since it was added.
    fn move_if_misplaced(&self, instance: Option<&Instance>) -> Result<Option<Progress>> {
        let holder = instance.filter(|it| self.entry.instance_id.is_none() && it.key != self.entry.key);
        let recounted = Arming::recounted(self.entry)?;
        if holder.is_none() && recounted.is_none() {
            return Ok(None);
        }
        let Some(mut entry) = self.entry.lock_unchanged(Wait::No) else {
            return self.gone_or_busy().map(Some);
        };
        match (holder, recounted) {
            (_, Some(arming)) => arming.move_entry(entry),
            (Some(holder), None) if Idempotency::is_repeat_for(holder, entry.id) => _ = entry.delete(),
            (holder, None) => holder.into_iter().for_each(|holder| entry.readdress(holder)),
        }
        Ok(Some(Progress::Parked))
    }

    fn gone_or_busy(&self) -> Result<Progress> {
        if self.entry.is_current() { Err(Busy.into()) } else { Ok(Progress::Gone) }
    }

    /// An entry waits while its instance is paused, suspended or about to halt, and an event also behind one
    /// that has failed.
    pub fn park_if_hindered(&self, instance: Option<&Instance>) -> Result<Option<Progress>> {
        if self.when_hindered == WhenHindered::Runs {
            return Ok(None);
        }
        let entry = self.entry;
        let row_name = instance.map_or_else(|| entry.row_name(), |it| it.row_name.clone());
        let suspended_until = self.object.suspended_until(row_name.as_deref(), now())?;
        let instance = instance.filter(|_| self.when_hindered == WhenHindered::Waits);
        let is_failing = |id| id != entry.id && Entry::by_id(id).is_some_and(|it| it.attempts > 0);
        let is_blocked = |it: &Instance| entry.kind.is_event() && it.blocker.is_some_and(is_failing);
        let is_stuck = instance.is_some_and(|it| it.status == Status::Paused || is_blocked(it));
        let halt = || instance.filter(|_| !is_stuck && entry.lane != Lane::Request).and_then(Instance::halt);
        let until = suspended_until.or_else(|| halt().map(|_| now() + BETWEEN_LOOKS_AT_A_HALT));
        if until.is_none() && !is_stuck {
            return Ok(None);
        }
        let Some(mut parked) = entry.lock_unchanged(Wait::No) else { return self.gone_or_busy().map(Some) };
        parked.move_to(Lane::Parked, entry.run_at);
        until.inspect(|&until| wake_at(entry, until));
        Ok(Some(Progress::Parked))
    }
}

pub fn wake(turn: &Turn) -> Result<()> {
    Entry::unpark(turn.object.id, &turn.entry.key);
    Ok(())
}

fn wake_at(parked: &Entry, time: Timestamp) {
    let requests = Entry::in_lane(parked.workflow_id, &parked.key, Lane::Request);
    // One that ran before this transaction commits would not see the parked entry, so it is locked.
    let will_do = |entry: &Stored<Entry>| {
        entry.kind == EntryKind::Wake && entry.run_at <= time && entry.try_share().is_some()
    };
    if !requests.iter().any(will_do) {
        Entry::new(Purpose::Wake, parked.workflow_id, parked.scope_id, &parked.key).due(time).add();
    }
}

/// The instance that an entry is for, if there is one. Its lock is waited for only briefly, and only while
/// callers pass it from one to the next: a try would never get in between them.
pub fn lock_instance_of(entry: &Entry) -> Result<Option<Locked<Instance>>> {
    let lock = |wait| match entry.instance_id {
        Some(id) => Instance::lock_by_id(id, wait),
        None if entry.kind.is_event() => Instance::lock_newest(entry.workflow_id, &entry.key, wait),
        None => Ok(None),
    };
    let is_overtaken = || {
        let since = entry.run_at.max(clock() + Interval(-RECENTLY.0));
        Instance::newest(entry.workflow_id, &entry.key).is_some_and(|row| row.updated_at > since)
    };
    let row = match lock(Wait::No) {
        Err(Busy) if has_lock_timeout() && is_overtaken() => lock(Wait::Yes),
        outcome => outcome,
    }?;
    if row.as_ref().is_some_and(|row| is_stepping(row.id)) { Err(Busy.into()) } else { Ok(row) }
}
