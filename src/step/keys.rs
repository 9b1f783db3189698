//! Who has a key. Among a workflow's unfinished instances, a key or an alias has one holder.

use workflow_core::definition::{MASK, excerpt};

use super::is_stepping;
use crate::catalog::Object;
use crate::pg::{Locked, Result, Stored, Wait, error, has_read_secrets};
use crate::store::{Entry, EntryKind, Idempotency, Instance, Lane, ObjectId, Status};

const MOST_ALIASES: i32 = 1000;

pub(super) enum Tenure {
    Free,
    Awaited(Locked<Instance>),
    /// By an unfinished instance, which is locked only if it is registered.
    Taken(Stored<Instance>),
}

/// Takes it from a completed instance.
pub(super) fn free_key(workflow_id: ObjectId, key: &str) -> Tenure {
    let newest = match Instance::addressee(|| Instance::newest(workflow_id, key)) {
        Some(row) if row.is_live() || is_stepping(row.id) => return Tenure::Taken(row),
        Some(_) => Instance::wait_for_newest(workflow_id, key),
        None => None,
    };
    match newest {
        Some(row) if row.status == Status::Awaited => Tenure::Awaited(row),
        Some(row) if row.status == Status::Completed => {
            let alias =
                || Instance::BY_KEY.find(&[&workflow_id, &key, &0_i64]).lock().expect("its holder is locked");
            let mut row = if row.key == key { row } else { alias() };
            Idempotency::settle_on(&row);
            row.retired = row.id.0;
            row.save();
            Tenure::Free
        }
        Some(row) => Tenure::Taken(row.into_stored()),
        None => Tenure::Free,
    }
}

pub(super) fn wait_for_key(workflow_id: ObjectId, key: &str) -> Result<()> {
    Instance::BY_KEY.find(&[&workflow_id, &key, &0_i64]).wait_for_rival()
}

/// The locked row of the newest instance with a key, or else of one that is awaited.
pub fn hold_key(object: &Object, key: &str) -> Result<Locked<Instance>> {
    loop {
        let newest = Instance::wait_for_newest(object.id, key);
        match newest.or_else(|| Instance::awaited(object.id, object.id, object.version, key).add()) {
            Some(row) => return Ok(row),
            None => wait_for_key(object.id, key)?,
        }
    }
}

/// The instance is locked, and still to be saved.
pub fn add_alias(instance: &mut Instance, alias: &str) -> Result<()> {
    let (workflow_id, alias_of) = (instance.workflow_id, Some(instance.id));
    let row = loop {
        match free_key(workflow_id, alias) {
            Tenure::Taken(holder) if holder.id == instance.id => return Ok(()),
            Tenure::Taken(_) => {
                let shown = if has_read_secrets() { MASK.into() } else { excerpt(alias).to_string() };
                return Err(error!(
                    EXISTS,
                    "alias \"{shown}\" is the key or an alias of another unfinished instance"
                ));
            }
            Tenure::Awaited(mut row) => {
                (row.alias_of, row.held) = (alias_of, 0);
                row.save();
                break row;
            }
            Tenure::Free => {
                let blank = Instance::awaited(workflow_id, instance.scope_id, instance.version, alias);
                match (Instance { alias_of, ..blank }).add() {
                    Some(row) => break row,
                    None => wait_for_key(workflow_id, alias)?,
                }
            }
        }
    };
    if *instance.alias_count.insert(instance.alias_count.unwrap_or(0) + 1) > MOST_ALIASES {
        return Err(error!(LIMIT, "an instance cannot have more than {MOST_ALIASES} aliases"));
    }
    take_events(instance, &row);
    Ok(())
}

/// One that is enqueued meanwhile finds the instance when its turn comes.
fn take_events(instance: &mut Instance, alias: &Instance) {
    let is_waiting = |entry: &Entry| match entry.kind {
        EntryKind::Lapse => entry.instance_id == Some(alias.id),
        kind => kind.is_event() && entry.instance_id.is_none() && entry.lane != Lane::Failed,
    };
    Entry::BY_KEY.find(&[&alias.workflow_id, &alias.key]).for_each(|entry| {
        if is_waiting(&entry)
            && let Some(mut entry) = entry.lock(Wait::Yes)
        {
            if Idempotency::is_repeat_for(instance, entry.id) {
                entry.delete();
                return;
            }
            instance.held += i32::from(entry.lane == Lane::Held);
            entry.readdress(instance);
            if entry.lane == Lane::Parked {
                entry.move_to(Lane::Step, entry.run_at);
            }
        }
    });
}
