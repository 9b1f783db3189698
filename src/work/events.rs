//! Sending an event, now or through the agenda.

use std::rc::Rc;

use workflow_core::definition::{Unhandled, excerpt};

use super::held;
use super::turn::lock_instance_of;
use crate::catalog::{Object, Workflow};
use crate::clock::now;
use crate::pg::{Code, Error, Interval, Locked, Result, Role, Stored, Timestamp, error, words};
use crate::step::{
    Cause, Context, FollowUps, Input, Inspection, Live, describe, existing, hold_key, is_stepping,
    no_instance, outer_follow_ups, wrong_status,
};
use crate::store::{
    Entry, EntryId, EntryKind, HistoryKind, Idempotency, Instance, Lane, Privilege, Purpose, Request,
    SetAside, Status,
};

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
    pub hold_for: Option<Interval>,
}

impl Message<'_> {
    fn entry(&self, instance: Option<&Instance>) -> Entry {
        let entry = self.cause.onto(Entry::for_key(Purpose::Event, self.object.id, self.key, instance));
        Entry { unhandled: Some(self.unhandled), hold_until: self.hold_for.map(|it| now() + it), ..entry }
    }

    /// The real key, and the alias if it is sent to one. That may have been used before it had an instance.
    fn keys<'s>(&'s self, instance: Option<&'s Instance>) -> impl Iterator<Item = &'s str> {
        instance.map(|it| &*it.key).filter(|&key| key != self.key).into_iter().chain([self.key])
    }

    /// Returns the use that came first, if this is a repeat.
    fn repeats(
        &self,
        name: Option<String>,
        instance: Option<&Instance>,
        entry_id: Option<EntryId>,
    ) -> Result<Option<Stored<Idempotency>>> {
        let Some(name) = name else { return Ok(None) };
        let instance_id = instance.filter(|it| it.status != Status::Awaited).map(|it| it.id);
        let (workflow_id, event) = (self.object.id, self.cause.event.as_deref().map(str::to_owned));
        let used = Idempotency { instance_id, entry_id, workflow_id, key: String::new(), name, event };
        for key in self.keys(instance) {
            if let Some(first) = (Idempotency { key: key.to_owned(), ..used.clone() }).record()? {
                let own = self.keys(instance).take_while(|&own| own != key);
                own.filter_map(|own| Idempotency::find(workflow_id, own, &used.name))
                    .for_each(|own| _ = own.delete());
                return Ok(Some(first));
            }
        }
        Ok(None)
    }

    /// Runs one step. Returns what became of the event, and the instance as it is then.
    pub fn send(
        &self,
        cx: &Context,
        idempotency_key: Option<String>,
        expect_seq: Option<i64>,
    ) -> Result<(Delivery, Option<Instance>)> {
        // A job's round sends to its own instance without taking the lock.
        let own = outer_follow_ups()
            .and_then(|_| Instance::newest(self.object.id, self.key))
            .filter(|row| is_stepping(row.id));
        let mut locked = own.is_none().then(|| Instance::wait_for_newest(self.object.id, self.key)).flatten();
        // The key may be just becoming an alias, and the idempotency key then counts for its instance.
        let is_new = |name: &String| Idempotency::find(self.object.id, self.key, name).is_none();
        if own.is_none()
            && locked.is_none()
            && self.unhandled == Unhandled::Hold
            && idempotency_key.as_ref().is_some_and(is_new)
        {
            locked = Some(hold_key(self.object, self.key)?);
        }
        let newest = own.as_deref().or(locked.as_deref());
        if self.repeats(idempotency_key.clone(), newest, None)?.is_some() {
            return Ok((Delivery::Duplicate, newest.cloned()));
        }
        if let Some(expected) = expect_seq {
            let seq = existing(newest, self.object, self.key)?.seq;
            if seq != expected {
                return Err(error!(
                    WRONG_SEQ,
                    "{} is at seq {seq}, not {expected}",
                    describe(self.object, self.key)
                ));
            }
        }
        if let Some(row) = own {
            cx.add_nested(&row, self.entry(Some(&row)));
            return Ok((Delivery::Queued, Some(row.into_row())));
        }
        self.deliver(cx, locked, |instance| {
            let entry = self.entry(Some(instance));
            if let Some(name) = idempotency_key {
                for key in self.keys(Some(instance)) {
                    Idempotency::amend(self.object.id, key, &name, |used| used.entry_id = Some(entry.id));
                }
            }
            entry
        })
    }

    /// `to_hold` makes the entry that the event is kept in.
    fn deliver(
        &self,
        cx: &Context,
        row: Option<Locked<Instance>>,
        to_hold: impl FnOnce(&Instance) -> Entry,
    ) -> Result<(Delivery, Option<Instance>)> {
        let mut row = match (row, self.unhandled) {
            (Some(row), _) if row.status != Status::Awaited => row,
            (_, Unhandled::Error) => return Err(no_instance(self.object, self.key)),
            (_, Unhandled::Ignore) => return Ok((Delivery::Ignored, None)),
            (_, Unhandled::Hold) => hold_key(self.object, self.key)?,
        };
        if row.status == Status::Awaited {
            let entry = to_hold(&row);
            held::hold(self.object, &mut row, entry)?;
            row.save();
            return Ok((Delivery::Held, None));
        }
        let workflow = Workflow::of_known(self.object, &row)?;
        let mut live = Live::new(cx, row, workflow)?;
        let delivery = match (live.may_step(), self.unhandled) {
            (true, _) if live.step(&self.cause, Input::Event)? => Delivery::Handled,
            (true, Unhandled::Error) => return Err(self.refusal(&live)?),
            (false, Unhandled::Error) => {
                return Err(wrong_status(self.object, &live, live.status_in_force(), "take events"));
            }
            (_, Unhandled::Ignore) => {
                live.record_unheard(HistoryKind::Ignored, &self.cause);
                Delivery::Ignored
            }
            (false, Unhandled::Hold)
                if live.status == Status::Completed || live.halt() == Some(Request::Stop) =>
            {
                live.record_unheard(HistoryKind::Ignored, &self.cause);
                SetAside::file_if_owed(&live, &to_hold(&live));
                Delivery::Ignored
            }
            (_, Unhandled::Hold) => {
                let entry = to_hold(&live);
                held::hold(self.object, &mut live, entry)?;
                live.save();
                Delivery::Held
            }
        };
        Ok((delivery, Some(live.into_row().into_row())))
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
    pub fn enqueue(&self, at: Option<Timestamp>, idempotency_key: Option<String>) -> Result<Option<EntryId>> {
        let newest = Instance::addressee(|| Instance::newest(self.object.id, self.key));
        let entry = self.entry(newest.as_deref());
        if let Some(first) = self.repeats(idempotency_key, newest.as_deref(), Some(entry.id))? {
            return Ok(first.entry_id);
        }
        let entry = match at {
            Some(time) => {
                let hold_until = self.hold_for.map(|length| time.max(now()) + length);
                Entry { hold_until, ..entry.due(time).armed(now()) }
            }
            None => entry,
        };
        Ok(Some(entry.add()))
    }
}

/// Withdraws an enqueued or held event. False if it has run, or never was one.
pub fn cancel(entry_id: EntryId) -> Result<bool> {
    let Some(entry) = Entry::by_id(entry_id).filter(|entry| entry.kind.is_event()) else { return Ok(false) };
    let Ok(scope) = Object::by_id(entry.scope_id) else { return Ok(false) };
    scope.require(Role::current(), Privilege::Send)?;
    let is_withdrawn = FollowUps::default().withdraw(&entry);
    if is_withdrawn {
        Idempotency::free(entry_id);
    }
    if is_withdrawn && entry.lane == Lane::Held {
        held::recount(entry.workflow_id, &entry.key);
    }
    Ok(is_withdrawn)
}

/// Runs an event's entry, which has been taken off the agenda.
pub fn run(cx: &Context, entry: &Entry, mut row: Option<Locked<Instance>>) -> Result<()> {
    if row.is_none() && entry.instance_id.is_some() {
        return Ok(());
    }
    if let Some(row) = row.as_mut().filter(|row| row.blocker.is_some()) {
        row.blocker = None;
        Entry::unpark(row.workflow_id, &row.key);
    }
    deliver_entry(cx, entry, row)
}

/// An event from inside its instance's own step is a caller's, and waits for nothing on the agenda.
pub fn run_nested(cx: &Context, entry: &Stored<Entry>) -> Result<()> {
    let row = lock_instance_of(entry)?;
    if entry.delete() { deliver_entry(cx, entry, row) } else { Ok(()) }
}

fn deliver_entry(cx: &Context, entry: &Entry, row: Option<Locked<Instance>>) -> Result<()> {
    let unhandled = entry.unhandled.unwrap_or(Unhandled::Hold);
    let object = Object::by_id(entry.workflow_id)?;
    let message = Message {
        object: &object,
        key: &entry.key,
        cause: Cause::entry(HistoryKind::Event, entry),
        unhandled,
        hold_for: None,
    };
    message.deliver(cx, row, |_| entry.clone()).map(drop)
}

/// It is no longer held, and unless it was, later events wait for it.
pub fn note_failure(live: &mut Live, event: &Entry) {
    live.held -= i32::from(event.lane == Lane::Held);
    live.blocker = (event.kind != EntryKind::Held).then_some(event.id).or(live.blocker);
    live.save();
}
