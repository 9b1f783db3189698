//! What each kind of agenda entry does, inside the transaction that it has been given.

use super::locking::lock_instance_of;
use super::{children, events, jobs, lifecycle, members, problems, results, tasks};
use crate::catalog::Object;
use crate::clock::now;
use crate::pg::{Busy, Interval, Result, Stored, Timestamp, Wait};
use crate::step::{Cause, Input, Live, Removal, is_stepping, repeat_timer};
use crate::store::{
    Entry, EntryKind, GroupState, Instance, Lane, Run, RunStatus, Slot, Status, WhenHindered,
};
use crate::work::groups::Group;
use crate::work::lookups;

const MOST_EXPIRED_AT_ONCE: usize = 100;
const BETWEEN_TRIES_TO_EXPIRE: Interval = Interval::seconds(60);
/// An ancestor may end just before its request is carried out, and then nothing else wakes what has waited.
const BETWEEN_LOOKS_AT_A_HALT: Interval = Interval::seconds(60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    Ran,
    /// It cannot run yet, and has been moved out of the way.
    Parked,
    /// Someone else has run or withdrawn it.
    Gone,
}

pub fn run(entry: &Stored<Entry>) -> Result<Turn> {
    use EntryKind as Kind;
    // The lock keeps the object from being dropped under its entry.
    let object = &Object::by_id(entry.workflow_id)?;
    let once = |work: &dyn Fn(Option<Stored<Instance>>) -> Result<()>| take_and_run(object, entry, work);
    // With no instance, it has been deleted.
    let on_instance =
        |work: &dyn Fn(Live) -> Result<()>| once(&|row| row.map_or(Ok(()), |row| work(Live::open(row)?)));
    let if_running = |work: &dyn Fn(Live) -> Result<()>| {
        on_instance(&|live| if live.status == Status::Running { work(live) } else { Ok(()) })
    };
    let group = || {
        let state = GroupState::BY_ID.find(&[&object.id]).lock_first(Wait::No)?;
        Result::Ok(Group { object: object.clone(), state: state.ok_or(Busy)? })
    };
    let subject = entry.subject.unwrap_or_default();
    match entry.kind {
        Kind::Event | Kind::Send | Kind::Held => once(&|row| events::run(entry, row)),
        Kind::Timer => if_running(&|mut live| repeat_timer(&live, entry).and_then(|()| live.fire(entry))),
        Kind::Always => {
            if_running(&|mut live| live.step(&Cause::entry("always", entry), Input::Always).map(drop))
        }
        // It only stands for its problem.
        Kind::Migrate => once(&|_| Ok(())),

        Kind::Start | Kind::Pause | Kind::Resume | Kind::Stop | Kind::Delete => {
            on_instance(&|live| lifecycle::run_request(entry, live))
        }
        Kind::Expire => on_instance(&|live| expire(entry, live)),
        Kind::Wake => once(&|_| wake(entry)),

        Kind::Job => jobs::run(object, entry),
        Kind::Lease | Kind::Timeout | Kind::Notify => if_running(&|mut live| tasks::run(&mut live, entry)),
        Kind::Assign => on_instance(&|mut live| {
            live.record_unheard("assign", &Cause::entry("assign", entry));
            live.row.save();
            Ok(())
        }),
        Kind::Result => on_instance(&|mut live| results::run(&mut live, entry)),
        Kind::Failure => if_running(&|live| super::failure::give_up_on_work(live, entry)),

        Kind::Spawn => on_instance(&|live| children::create_next(&live, entry)),
        Kind::Create => once(&|_| children::create_for_other_owner(object, entry)),
        Kind::Report => on_instance(&|live| children::take_reports(&live, entry)),
        Kind::Join => if_running(&|mut live| children::decide_join(&mut live, entry)),
        Kind::Cascade => once(&|_| children::cascade(entry)),

        Kind::Flow => once(&|_| problems::start_own_flow(object, entry)),
        Kind::Resolved => once(&|_| problems::end_flow(object, entry)),

        Kind::Schedule => once(&|_| group()?.tick(entry.due_at)),
        Kind::Member => once(&|_| members::start(object, entry, group)),
        Kind::Outcome => once(&|_| group()?.take_outcome(subject, &entry.payload())),
        Kind::StopRun => once(&|_| {
            let group = group()?;
            Run::by_id(subject)
                .filter(|run| run.status == RunStatus::Running)
                .map_or(Ok(()), |run| group.stop(run))
        }),
        Kind::Refresh => lookups::refresh(object).map(|()| Turn::Ran),
    }
}

/// Locks the entry's instance, if it has one, and takes the entry off the agenda.
fn take_and_run(
    object: &Object,
    entry: &Stored<Entry>,
    work: &dyn Fn(Option<Stored<Instance>>) -> Result<()>,
) -> Result<Turn> {
    let row = lock_instance_of(entry)?;
    if let Some(turn) = park_if_hindered(object, entry, row.as_deref())? {
        return Ok(turn);
    }
    if !entry.try_delete() {
        return gone_or_busy(entry);
    }
    work(row).map(|()| Turn::Ran)
}

fn wake(entry: &Entry) -> Result<()> {
    Entry::unpark(entry.workflow_id, &entry.key);
    Ok(())
}

fn expire(entry: &Entry, live: Live) -> Result<()> {
    if live.has_children_to_create() {
        entry.again(now() + BETWEEN_TRIES_TO_EXPIRE).add();
        return Ok(());
    }
    live.remove(Removal::Expire);
    expire_more(entry)
}

fn gone_or_busy(entry: &Stored<Entry>) -> Result<Turn> {
    if entry.is_current() { Err(Busy.into()) } else { Ok(Turn::Gone) }
}

/// An entry waits while its instance is paused, suspended or about to halt, and an event also behind one that has failed.
pub fn park_if_hindered(
    object: &Object,
    entry: &Stored<Entry>,
    instance: Option<&Instance>,
) -> Result<Option<Turn>> {
    let starts = match entry.kind.rules().when_hindered {
        WhenHindered::Runs => return Ok(None),
        WhenHindered::WaitsToStart => true,
        WhenHindered::Waits => false,
    };
    let row_name = match instance {
        Some(instance) => instance.row_name.clone(),
        None => entry.payload.as_ref().filter(|_| starts).and_then(|payload| payload.get_text("row_name")),
    };
    let suspended_until = object.suspended_until(row_name.as_deref(), now())?;
    let is_blocked = |it: &Instance| {
        entry.kind.is_event() && it.blocker.is_some_and(|id| id != entry.id && is_failing(id))
    };
    let is_stuck = instance.is_some_and(|it| it.status == Status::Paused || is_blocked(it));
    let is_halting =
        || instance.filter(|_| !is_stuck && entry.lane != Lane::Request).and_then(Instance::halt);
    let until = suspended_until.or_else(|| is_halting().map(|_| now() + BETWEEN_LOOKS_AT_A_HALT));
    if until.is_none() && !is_stuck {
        return Ok(None);
    }
    let Some(mut parked) = entry.lock_unchanged(Wait::No) else {
        return gone_or_busy(entry).map(Some);
    };
    parked.move_to(Lane::Parked, entry.run_at);
    until.inspect(|&until| wake_at(entry, until));
    Ok(Some(Turn::Parked))
}

fn is_failing(entry_id: i64) -> bool {
    Entry::by_id(entry_id).is_some_and(|entry| entry.attempts > 0)
}

fn wake_at(parked: &Entry, time: Timestamp) {
    let requests = Entry::in_lane(parked.workflow_id, &parked.key, Lane::Request);
    if !requests.iter().any(|entry| entry.kind == EntryKind::Wake && entry.run_at <= time) {
        Entry::new(EntryKind::Wake, parked.workflow_id, parked.scope_id, &parked.key).due(time).add();
    }
}

/// Removes the workflow's other instances whose retention is over, so that each does not cost a commit.
fn expire_more(first: &Entry) -> Result<()> {
    let due = Slot::BY_TIME.page(
        &[&first.scope_id, &Lane::Request],
        (first.run_at, first.id),
        now(),
        MOST_EXPIRED_AT_ONCE,
    );
    let ids = due
        .iter()
        .filter_map(|slot| Entry::by_id(slot.id).filter(|it| it.kind == EntryKind::Expire)?.instance_id);
    for id in ids.filter(|&id| !is_stepping(id)) {
        if let Some(row) = Instance::lock_by_id(id, Wait::No).ok().flatten() {
            let live = Live::open(row)?;
            if !live.has_children_to_create() {
                live.remove(Removal::Expire);
            }
        }
    }
    Ok(())
}
