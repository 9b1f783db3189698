//! Events that nothing has taken yet.

use workflow_core::definition::Unhandled;

use crate::catalog::{Object, Workflow};
use crate::clock::now;
use crate::pg::{Interval, Result, Stored, Wait, check_for_interrupts, error, in_scratch_memory};
use crate::step::{
    Arming, Cause, Context, Input, Inspection, Live, describe, is_stepping, load_configuration,
};
use crate::store::{
    Entry, EntryId, HistoryKind, Idempotency, Instance, InstanceId, Lane, ObjectId, Purpose, Status,
};

const MOST_HELD: i32 = 10_000;

fn held_for(instance: &Instance) -> Vec<Stored<Entry>> {
    Entry::in_lane(instance.workflow_id, &instance.key, Lane::Held)
}

/// Puts an event at the end of those that a locked instance holds. The instance is still to be saved.
pub fn hold(object: &Object, row: &mut Instance, event: Entry) -> Result<()> {
    if row.held >= MOST_HELD {
        row.held = held_for(row).len() as i32;
    }
    if row.held >= MOST_HELD {
        return Err(error!(LIMIT, "{} already holds {MOST_HELD} events", describe(object, &row.key)));
    }
    let last = Entry::last_in_lane(row.workflow_id, &row.key, Lane::Held);
    let run_at = last.map_or(now(), |last| last.run_at + Interval(1));
    if let Some(until) = event.hold_until {
        Entry::for_instance(Purpose::Lapse(event.id), row).due(until).add();
    }
    // Its time has come, so a calendar no longer moves it.
    let event = Arming::at(event.due_at).onto(event.with_purpose(Purpose::Held));
    Entry {
        lane: Lane::Held,
        run_at,
        key: row.key.clone(),
        attempts: 0,
        unhandled: Some(Unhandled::Hold),
        ..event
    }
    .add();
    row.held += 1;
    Ok(())
}

/// After one has been withdrawn. A count that is too high is put right by the next step.
pub fn recount(workflow_id: ObjectId, key: &str) {
    let row = Instance::lock_newest(workflow_id, key, Wait::No).ok().flatten();
    if let Some(mut row) = row.filter(|row| !is_stepping(row.id))
        && Entry::last_in_lane(workflow_id, key, Lane::Held).is_none()
    {
        row.held = 0;
        if row.status == Status::Awaited && row.history_length == 0 { _ = row.delete() } else { row.save() }
    }
}

/// Offers them in order of arrival, from the first again after each that leaves. `try_one` returns whether
/// it has: taken, failed or gone.
pub fn offer_all(id: InstanceId, try_one: impl Fn(&Stored<Entry>) -> Result<bool>) -> Result<()> {
    let (mut waiting, mut expected) = (Vec::new(), None);
    while let Some(mut row) = Instance::wait_for_id(id).filter(|row| row.held > 0 && row.may_step()) {
        if expected != Some(row.held) {
            waiting = held_for(&row);
        }
        let Some(index) = in_scratch_memory(|| first_to_leave(&row, &waiting, &try_one))? else {
            if row.held != waiting.len() as i32 {
                row.held = waiting.len() as i32;
                row.save();
            }
            break;
        };
        waiting.remove(index);
        expected = Some(row.held - 1);
    }
    Ok(())
}

fn first_to_leave(
    row: &Instance,
    waiting: &[Stored<Entry>],
    try_one: impl Fn(&Stored<Entry>) -> Result<bool>,
) -> Result<Option<usize>> {
    let workflow = Workflow::of(row)?;
    let at = load_configuration(&workflow, row)?;
    for (index, entry) in waiting.iter().enumerate() {
        check_for_interrupts();
        if entry.hold_until.is_none_or(|until| until > now())
            && at.first_listener(&workflow.chart, entry.event.as_deref().unwrap_or_default()).is_some()
            && try_one(entry)?
        {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// Whether the instance accepts it.
pub fn offer(cx: &Context, id: InstanceId, entry: &Stored<Entry>) -> Result<bool> {
    let (mut live, cause) = (Live::reopen(cx, id)?, Cause::entry(HistoryKind::Event, entry));
    let is_accepted = Inspection::new(&live.workflow, &live)?.accepts(&cause)?;
    if is_accepted && entry.delete() {
        entry.lapse().inspect(|lapse| _ = lapse.delete());
        live.held -= 1;
        live.step_or_ignore(&cause, Input::Event)?;
    }
    Ok(is_accepted)
}

/// An event's `hold_for` is over. Where there is no instance, the row that holds its key takes the history.
pub fn lapse(mut live: Live, id: EntryId) -> Result<()> {
    let Some(event) = Entry::by_id(id).filter(|it| it.lane == Lane::Held && it.delete()) else {
        return Ok(());
    };
    Idempotency::free(id);
    live.held -= 1;
    if live.status == Status::Awaited {
        live.updated_at = now();
        live.workflow
            .end_of_retention(now())?
            .map(|end| Entry::for_instance(Purpose::Forget, &live).due(end).add());
    }
    live.record_unheard(HistoryKind::Undelivered, &Cause::entry(HistoryKind::Event, &event));
    Ok(())
}
