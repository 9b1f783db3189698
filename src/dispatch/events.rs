//! Sending an event, now or through the agenda.

use std::rc::Rc;

use workflow_core::definition::{Unhandled, excerpt};

use super::held;
use super::locking::{existing, lock_instance_of, no_instance, wrong_status};
use crate::catalog::{Object, Workflow};
use crate::clock::now;
use crate::pg::{Code, Error, Result, Role, Stored, Timestamp, Word, words};
use crate::step::{Cause, Input, Inspection, Live, describe, hold_place, is_any_stepping, is_stepping};
use crate::store::prompts::{self, Prompt};
use crate::store::{Entry, EntryKind, Halt, Idempotency, Instance, Lane, Privilege, SetAside, Status};

const MOST_HINTED: usize = 50;

words! {
    pub enum Delivery {
        Handled,
        Ignored,
        Held,
        Duplicate,
        Queued,
    }
}

pub struct Message<'a> {
    pub object: &'a Rc<Object>,
    pub key: &'a str,
    pub cause: Cause,
    pub unhandled: Unhandled,
}

impl Message<'_> {
    fn entry(&self, instance: Option<&Instance>) -> Entry {
        let entry = self.cause.onto(Entry::for_key(EntryKind::Event, self.object.id, self.key, instance));
        Entry { unhandled: Some(self.unhandled.word().to_owned()), ..entry }
    }

    /// Returns the use that came first, if this is a repeat.
    fn repeats(
        &self,
        name: Option<String>,
        instance: Option<&Instance>,
        entry_id: Option<i64>,
    ) -> Result<Option<Stored<Idempotency>>> {
        let Some(name) = name else { return Ok(None) };
        let instance_id = instance.filter(|it| it.status != Status::Awaited).map(|it| it.id);
        let (workflow_id, key) = (self.object.id, self.key.to_owned());
        let event = self.cause.event.as_deref().map(str::to_owned);
        Idempotency { instance_id, entry_id, workflow_id, key, name, event }.record()
    }

    /// Runs one step. Returns what became of the event, and the instance as it is then.
    pub fn send(
        &self,
        idempotency_key: Option<String>,
        expect_seq: Option<i64>,
    ) -> Result<(Delivery, Option<Instance>)> {
        // A job's round sends to its own instance without taking the lock.
        let own = is_any_stepping().then(|| Instance::newest(self.object.id, self.key)).flatten();
        let newest = own
            .filter(|row| is_stepping(row.id))
            .or_else(|| Instance::wait_for_newest(self.object.id, self.key));
        if self.repeats(idempotency_key.clone(), newest.as_deref(), None)?.is_some() {
            return Ok((Delivery::Duplicate, newest.map(Stored::into_row)));
        }
        if let Some(expected) = expect_seq {
            let seq = existing(newest.clone(), self.object, self.key)?.seq;
            if seq != expected {
                let message = format!("{} is at seq {seq}, not {expected}", describe(self.object, self.key));
                return Err(Error::new(Code::WRONG_SEQ, message));
            }
        }
        if let Some(row) = newest.as_ref().filter(|row| is_stepping(row.id)) {
            let entry_id = self.entry(Some(row)).add().id;
            prompts::add(Prompt::Nested { instance_id: row.id, entry_id });
            return Ok((Delivery::Queued, newest.map(Stored::into_row)));
        }
        self.deliver(newest, |instance| {
            let entry = self.entry(Some(instance));
            if let Some(mut used) =
                idempotency_key.and_then(|name| Idempotency::find(self.object.id, self.key, &name))
            {
                used.entry_id = Some(entry.id);
                used.save();
            }
            entry
        })
    }

    /// `row` is locked. `to_hold` makes the entry that the event is kept in.
    pub(super) fn deliver(
        &self,
        row: Option<Stored<Instance>>,
        to_hold: impl FnOnce(&Instance) -> Entry,
    ) -> Result<(Delivery, Option<Instance>)> {
        let mut row = match (row, self.unhandled) {
            (Some(row), _) if row.status != Status::Awaited => row,
            (_, Unhandled::Error) => return Err(no_instance(self.object, self.key)),
            (_, Unhandled::Ignore) => return Ok((Delivery::Ignored, None)),
            (_, Unhandled::Hold) => hold_place(self.object, self.key)?,
        };
        if row.status == Status::Awaited {
            let entry = to_hold(&row);
            return held::hold(self.object, &mut row, entry).map(|()| (Delivery::Held, None));
        }
        let workflow = Workflow::of_known(self.object, &row)?;
        let mut live = Live::new(row, workflow)?;
        let delivery = match (live.may_step(), self.unhandled) {
            (true, _) if live.step(&self.cause, Input::Event)? => Delivery::Handled,
            (true, Unhandled::Error) => return Err(self.refusal(&live)?),
            (false, Unhandled::Error) => {
                return Err(wrong_status(self.object, &live, live.status_in_force(), "take events"));
            }
            (_, Unhandled::Ignore) => {
                live.ignore(&self.cause);
                Delivery::Ignored
            }
            (false, Unhandled::Hold)
                if live.status == Status::Completed || live.halt() == Some(Halt::Stop) =>
            {
                live.ignore(&self.cause);
                SetAside::file_if_owed(&live, &to_hold(&live));
                Delivery::Ignored
            }
            (_, Unhandled::Hold) => {
                let entry = to_hold(&live);
                held::hold(self.object, &mut live.row, entry)?;
                Delivery::Held
            }
        };
        Ok((delivery, Some(live.row.into_row())))
    }

    fn refusal(&self, live: &Live) -> Result<Error> {
        let event = self.cause.event.as_deref().unwrap_or_default();
        let inspection = Inspection::new(&live.workflow, live)?;
        let mut accepted = inspection.named_events();
        accepted.retain(|name| name != event);
        let hint = match accepted.len() {
            0 => "It accepts no other event now.".to_owned(),
            1..=MOST_HINTED => format!("Accepted events: {}.", accepted.join(", ")),
            _ => format!("Accepted events: {} and more.", accepted[..MOST_HINTED].join(", ")),
        };
        let mut detail = format!("Its active states are: {}.", live.states.join(", "));
        if inspection.at.first_listener(&live.workflow.chart, event).is_some() {
            detail.push_str(" No guard on this event holds; wf_explain_event shows each.");
        }
        let message =
            format!("event \"{}\" is not accepted by {}", excerpt(event), describe(self.object, self.key));
        Ok(Error::new(Code::NOT_ACCEPTED, message).with_detail(detail).with_hint(hint))
    }

    /// Takes no lock on the instance. Returns the entry's id.
    pub fn enqueue(&self, at: Option<Timestamp>, idempotency_key: Option<String>) -> Result<Option<i64>> {
        let newest = Instance::addressee(|| Instance::newest(self.object.id, self.key));
        let entry = self.entry(newest.as_deref());
        if let Some(first) = self.repeats(idempotency_key, newest.as_deref(), Some(entry.id))? {
            return Ok(first.entry_id);
        }
        let entry = match at {
            Some(time) => entry.due(time).armed(now()),
            None => entry,
        };
        Ok(Some(entry.add().id))
    }
}

/// Withdraws an enqueued or held event. False if it has run, or never was one.
pub fn cancel(entry_id: i64) -> Result<bool> {
    let Some(entry) = Entry::by_id(entry_id).filter(|entry| entry.kind.is_event()) else { return Ok(false) };
    let Ok(scope) = Object::by_id(entry.scope_id) else { return Ok(false) };
    scope.require(Role::current(), Privilege::Send)?;
    let is_withdrawn = entry.withdraw();
    if is_withdrawn {
        Idempotency::free(entry_id);
    }
    if is_withdrawn && entry.lane == Lane::Held {
        held::recount(entry.workflow_id, &entry.key);
    }
    Ok(is_withdrawn)
}

/// Runs an event's entry, which has been taken off the agenda.
pub(super) fn run(entry: &Entry, mut row: Option<Stored<Instance>>) -> Result<()> {
    if row.is_none() && entry.instance_id.is_some() {
        return Ok(());
    }
    if let Some(row) = row.as_mut().filter(|row| row.blocker.is_some()) {
        row.blocker = None;
        Entry::unpark(row.workflow_id, &row.key);
    }
    deliver_entry(entry, row)
}

/// An event from inside its instance's own step is a caller's, and waits for nothing on the agenda.
pub(super) fn run_nested(entry: &Stored<Entry>) -> Result<()> {
    let row = lock_instance_of(entry)?;
    if entry.delete() { deliver_entry(entry, row) } else { Ok(()) }
}

fn deliver_entry(entry: &Entry, row: Option<Stored<Instance>>) -> Result<()> {
    let unhandled = entry.unhandled.as_deref().and_then(|word| word.parse().ok()).unwrap_or(Unhandled::Hold);
    let object = Object::by_id(entry.workflow_id)?;
    let message =
        Message { object: &object, key: &entry.key, cause: Cause::entry("event", entry), unhandled };
    message.deliver(row, |_| entry.clone()).map(drop)
}
