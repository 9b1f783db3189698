//! `wf_migrate`.

use std::collections::HashMap;
use std::rc::Rc;

use workflow_core::definition::{did_you_mean, excerpt};

use super::address::Address;
use super::arguments::json_object;
use super::gates::writing;
use crate::catalog::{Object, Workflow};
use crate::dispatch::settle::settled;
use crate::pg::{
    Jsonb, Key, Result, Rows, Sight, Stored, Wait, Word, error, export, in_scratch_memory, seeing,
};
use crate::step::{Cause, Context, Live, describe};
use crate::store::{HistoryKind, Instance, ObjectKind, Privilege, Status};
use crate::work::migration::counterparts::Migration;
use crate::work::migration::moving::open_state_missing;
use crate::work::migration::plan::Fit;

export!(writing: wf_migrate);

fn wf_migrate(
    workflow: String,
    Key(key): Key<Option<String>>,
    to_version: Option<i32>,
    state_map: Option<Jsonb>,
    all_instances: Option<bool>,
    dry_run: Option<bool>,
    rows: Rows,
) -> Result<()> {
    let object = Object::open(ObjectKind::Workflow, &workflow, Privilege::Operate)?;
    let to = Workflow::new(&object, &object, to_version.unwrap_or(object.version))?;
    let migration =
        Migration { state_map: checked_map(&object, &to, &json_object("state_map", state_map)?)?, to };
    let one = |row| {
        in_scratch_memory(|| {
            settled(&object, |cx| migrate(cx, &migration, row, dry_run == Some(true), &rows)).map(drop)
        })
    };
    match (key, all_instances == Some(true)) {
        (Some(key), false) => {
            let row = Address::open(&workflow, key, Privilege::Operate)?.instance()?;
            if row.status == Status::Completed {
                return Err(error!(
                    WRONG_STATUS,
                    "{} cannot be migrated: its status is {}",
                    describe(&object, &row.key),
                    row.status.word()
                ));
            }
            one(row)
        }
        // Each that is to move is locked first.
        (None, true) => Instance::BY_KEY.seeing(Sight::Snapshot).find(&[&object.id]).try_for_each(one),
        (Some(_), true) => Err(error!(INVALID, "give either key or all_instances, not both")),
        (None, false) => Err(error!(NULL_ARGUMENT, "key must not be null unless all_instances is true")),
    }
}

fn checked_map(object: &Rc<Object>, to: &Workflow, map: &Jsonb) -> Result<HashMap<String, String>> {
    let refuse = |cause: String| error!(INVALID, "invalid state_map: {cause}");
    let mut checked = HashMap::new();
    for (old, new) in map.entries() {
        let new = new.as_text().filter(|_| new.type_name() == "string");
        let new =
            new.ok_or_else(|| refuse(format!("\"{}\" must map to the name of a state", excerpt(&old))))?;
        if to.chart.find(&new).is_none() {
            let cause = format!("state \"{}\" does not exist in version {}", excerpt(&new), to.version);
            return Err(refuse(cause).with_any_hint(did_you_mean(&new, to.chart.names())));
        }
        let has_it = |found: bool, version| {
            Ok(found || Workflow::new(object, object, version)?.chart.find(&old).is_some())
        };
        let is_known: Result<bool> = (1..=object.version).rev().try_fold(false, has_it);
        if !is_known? {
            return Err(refuse(format!("state \"{}\" does not exist in any version", excerpt(&old))));
        }
        checked.insert(old, new);
    }
    Ok(checked)
}

fn migrate(
    cx: &Context,
    migration: &Migration,
    seen: Stored<Instance>,
    is_dry_run: bool,
    rows: &Rows,
) -> Result<()> {
    let is_unfinished = |row: &Instance| row.is_live() || row.status == Status::Registered;
    let to_version = migration.to.version;
    let must_lock = !is_dry_run && seen.version != to_version && is_unfinished(&seen);
    let locked = must_lock.then(|| seen.lock(Wait::Yes)).flatten();
    let Some(row) =
        (if must_lock { locked.as_deref() } else { Some(&*seen) }).filter(|row| is_unfinished(row))
    else {
        return Ok(());
    };
    let (key, from_version) = (row.key.clone(), row.version);
    let report = |outcome: &str, detail: Option<String>| {
        rows.push(&[&key, &from_version, &to_version, &outcome, &detail])
    };
    if from_version == to_version {
        report("unchanged", None);
        return Ok(());
    }
    let from = Workflow::of_known(&migration.to.object, row)?;
    match migration.plan(&from, row)? {
        Fit::Fits(at) => {
            let cause = Cause::call(HistoryKind::Migrate);
            let notes = match locked {
                None => seeing(Sight::Snapshot, || migration.preview(&from, &seen, &at, &cause))?,
                Some(row) => migration.apply(&mut Live::new(cx, row, from)?, &at, &cause)?,
            };
            report("migrated", Some(notes.join("; ")).filter(|_| !notes.is_empty()));
        }
        Fit::StateMissing(state, message) => {
            if let Some(row) = locked {
                open_state_missing(&mut Live::new(cx, row, from)?, to_version, state, message.clone())?;
            }
            report("state_missing", Some(message));
        }
    }
    Ok(())
}
