//! Moving what is due in business time, after its calendar has been defined again. Each workflow and group gets
//! an entry for that, so whoever runs its agenda does it.

use std::rc::Rc;

use super::turn::Turn;
use crate::catalog::{self, Object, users_of};
use crate::clock::{clock, now};
use crate::pg::{AdvisoryLock, Busy, Interval, Param, Result, Role, Sight, Wait, Word, error};
use crate::step::{Arming, is_stepping};
use crate::store::{
    COUNTING_LOCKS, Entry, EntryId, Instance, NAME_LOCKS, ObjectId, ObjectKind, Privilege, Purpose,
    StaleEntries, Task,
};

/// Their instances stay locked until the last has been moved.
const MOST_AT_ONCE: usize = 100;
const BETWEEN_LOOKS: Interval = Interval::seconds(1);

pub fn define(text: &str) -> Result<()> {
    let (calendar, replaced) = catalog::define_calendar(text)?;
    if let Some(version) = replaced {
        recount_all(&calendar, version)?;
        Entry::for_object(Purpose::Redefined(version), calendar.id).add();
    }
    Ok(())
}

/// Reaches what was counted by that version in transactions that had not ended when it was replaced.
pub fn catch_up(turn: &Turn, version: i32) -> Result<()> {
    let calendar = &turn.object;
    // Until the definition's own locks have gone, not everyone has heard of it.
    let is_known = AdvisoryLock::try_shared(NAME_LOCKS, (calendar.kind, &*calendar.name)).is_some();
    if is_known && AdvisoryLock::try_exclusive(COUNTING_LOCKS, (calendar.id, version)).is_some() {
        return recount_all(calendar, version);
    }
    turn.entry.again(clock() + BETWEEN_LOOKS).add();
    Ok(())
}

fn recount_all(calendar: &Object, version: i32) -> Result<()> {
    for scope_id in scopes_counted_by(calendar.id, version) {
        let stale = StaleEntries { version, after: EntryId(0) };
        Entry::for_object(Purpose::Recount(calendar.id, stale), scope_id).add();
    }
    users_of(calendar, ObjectKind::Group)?
        .into_iter()
        .for_each(|id| _ = Entry::for_object(Purpose::Reschedule, id).add());
    Ok(())
}

fn scopes_counted_by(calendar_id: ObjectId, version: i32) -> impl Iterator<Item = ObjectId> {
    let after = move |scope_id: &ObjectId| {
        let index = Entry::BY_CALENDAR.seeing(Sight::Latest);
        index.find(&[&calendar_id, &version]).above(scope_id).first().map(|entry| entry.scope_id)
    };
    std::iter::successors(after(&ObjectId(0)), after)
}

pub fn recount(turn: &Turn, calendar_id: ObjectId, stale: StaleEntries) -> Result<()> {
    let equal: [&dyn Param; 3] = [&calendar_id, &stale.version, &turn.entry.scope_id];
    let entries = Entry::BY_CALENDAR.find(&equal).above(&stale.after).take(MOST_AT_ONCE);
    for entry in &entries {
        // Only an event may be moved without its instance's lock.
        let owner = entry.instance_id.filter(|_| !entry.kind.is_event());
        let is_busy = owner.is_some_and(|id| is_stepping(id) || Instance::lock_by_id(id, Wait::No).is_err());
        if is_busy || !try_to_move(entry.id)? {
            let later = Entry::new(Purpose::Retime(entry.id), entry.workflow_id, entry.scope_id, &entry.key);
            Entry { instance_id: owner, ..later }.add();
        }
    }
    if let Some(last) = entries.get(MOST_AT_ONCE - 1) {
        let rest = StaleEntries { after: last.id, ..stale };
        turn.entry.again(now()).with_purpose(Purpose::Recount(calendar_id, rest)).add();
    }
    Ok(())
}

pub fn retime(id: EntryId) -> Result<()> {
    if try_to_move(id)? { Ok(()) } else { Err(Busy.into()) }
}

fn try_to_move(id: EntryId) -> Result<bool> {
    let Some(entry) = Entry::by_id(id) else { return Ok(true) };
    let Some(arming) = Arming::recounted(&entry)? else { return Ok(true) };
    let Some(mut entry) = entry.lock_unchanged(Wait::No) else { return Ok(false) };
    let Purpose::Due(task_id) = entry.purpose() else {
        arming.move_entry(entry);
        return Ok(true);
    };
    let Ok(task) = Task::BY_ID.find(&[&task_id]).lock_first(Wait::No) else { return Ok(false) };
    task.inspect(|task| _ = task.update(|it| it.due_at = Some(arming.due)));
    arming.keep_in(&mut entry);
    entry.save();
    Ok(true)
}

/// A user whose owner may not read it does not count, so that nobody can hold on to another's calendar.
pub fn refuse_if_used(calendar: &Object) -> Result<()> {
    let mut ids =
        [users_of(calendar, ObjectKind::Workflow)?, users_of(calendar, ObjectKind::Group)?].concat();
    ids.extend((1..=calendar.version).flat_map(|version| scopes_counted_by(calendar.id, version)));
    let may_use =
        |user: &Rc<Object>| user.owner().is_some_and(|owner| calendar.allows(owner, Privilege::Read));
    let Some(user) = ids.into_iter().filter_map(Object::peek).find(may_use) else { return Ok(()) };
    let user = match user.allows(Role::current(), Privilege::Read) {
        true => user.to_string(),
        false => format!("another role's {}", user.kind.word()),
    };
    Err(error!(WRONG_STATUS, "{calendar} cannot be dropped: {user} uses it")
        .with_hint("The newest version counts, and each that has unfinished instances."))
}
