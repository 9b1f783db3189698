//! Events that nothing has taken yet.

use super::failure::{self, Failure};
use super::settle::followed_through;
use crate::catalog::Workflow;
use crate::clock::now;
use crate::pg::{
    Code, Error, Interval, Result, Stored, Wait, check_for_interrupts, in_scratch_memory, subtransaction,
};
use crate::step::{Cause, Input, Inspection, Live, describe, is_stepping};
use crate::store::{Entry, EntryKind, Instance, Lane, Status};

const MOST_HELD: i32 = 10_000;

fn held_for(instance: &Instance) -> Vec<Stored<Entry>> {
    Entry::in_lane(instance.workflow_id, &instance.key, Lane::Held)
}

/// Puts an event at the end of those that a locked instance holds.
pub fn hold(object: &crate::catalog::Object, row: &mut Stored<Instance>, event: Entry) -> Result<()> {
    if row.held >= MOST_HELD {
        row.held = held_for(row).len() as i32;
    }
    if row.held >= MOST_HELD {
        return Err(Error::new(
            Code::LIMIT,
            format!("{} already holds {MOST_HELD} events", describe(object, &row.key)),
        ));
    }
    let last = Entry::last_in_lane(row.workflow_id, &row.key, Lane::Held);
    let run_at = last.map_or(now(), |last| last.run_at + Interval(1));
    let unhandled = Some("hold".to_owned());
    Entry { kind: EntryKind::Held, lane: Lane::Held, run_at, attempts: 0, unhandled, ..event }.add();
    row.held += 1;
    row.save();
    Ok(())
}

/// After one has been withdrawn. A count that is too high is put right by the next step.
pub fn recount(workflow_id: i32, key: &str) {
    let row = Instance::lock_newest(workflow_id, key, Wait::No).ok().flatten();
    if let Some(mut row) = row.filter(|row| !is_stepping(row.id))
        && Entry::last_in_lane(workflow_id, key, Lane::Held).is_none()
    {
        row.held = 0;
        if row.status == Status::Awaited { _ = row.delete() } else { row.save() }
    }
}

/// Offers them in order of arrival, from the first again after each that is taken.
pub fn offer(instance_id: i64) -> Result<()> {
    let (mut waiting, mut expected) = (Vec::new(), None);
    while let Some(mut row) = Instance::wait_for_id(instance_id).filter(|row| row.held > 0 && row.may_step())
    {
        if expected != Some(row.held) {
            waiting = held_for(&row);
        }
        let Some(place) = in_scratch_memory(|| offer_until_one_leaves(&row, &waiting))? else {
            if row.held != waiting.len() as i32 {
                row.held = waiting.len() as i32;
                row.save();
            }
            break;
        };
        waiting.remove(place);
        expected = Some(row.held - 1);
    }
    Ok(())
}

/// Returns the place of the first that is taken, fails or is gone.
fn offer_until_one_leaves(row: &Instance, waiting: &[Stored<Entry>]) -> Result<Option<usize>> {
    let workflow = Workflow::of(row)?;
    let at = Inspection::new(&workflow, row)?.at;
    for (place, entry) in waiting.iter().enumerate() {
        check_for_interrupts();
        if at.first_listener(&workflow.chart, entry.event.as_deref().unwrap_or_default()).is_none() {
            continue;
        }
        match subtransaction(|| followed_through(Some(row.id), || take(row.id, entry))) {
            Ok(false) => continue,
            Ok(true) => {}
            Err(error) if error.code() == Code::CANCELED || error.is_transient() => return Err(error),
            Err(error) => {
                followed_through(Some(row.id), || failure::record(entry, &Failure::from(&error), true))?
            }
        }
        return Ok(Some(place));
    }
    Ok(None)
}

fn take(instance_id: i64, entry: &Stored<Entry>) -> Result<bool> {
    let mut live = Live::open(Instance::wait_for_id(instance_id).expect("its lock is held"))?;
    let cause = Cause::entry("event", entry);
    if !live.accepts(&cause)? {
        return Ok(false);
    }
    if entry.delete() {
        live.held -= 1;
        live.step_or_ignore(&cause, Input::Event)?;
    }
    Ok(true)
}
