//! Starting, pausing, resuming and stopping: at once if the instance is idle, and otherwise by a request.

use workflow_core::definition::Work;

use super::locking::{existing, wrong_status};
use crate::catalog::{Object, Workflow};
use crate::pg::{AdvisoryLock, Busy, Code, Error, Result, Stored, Wait, Word};
use crate::step::{
    Cause, Created, Inspection, Live, NewInstance, Removal, create, describe, exists, is_stepping,
};
use crate::store::{Entry, EntryKind, Instance, ROUND_LOCKS, Status, Task, prompts};

/// The stored status, or that of a request that waits.
pub fn shown_status(instance: &Instance) -> &'static str {
    match Entry::pending_request(instance) {
        Some(EntryKind::Start) => "start_requested",
        Some(EntryKind::Pause) => "pause_requested",
        Some(EntryKind::Resume) => "resume_requested",
        Some(_) => "stop_requested",
        None => instance.status.word(),
    }
}

fn request(kind: EntryKind, instance: &Instance, cause: &Cause) -> Stored<Entry> {
    cause.onto(Entry::for_instance(kind, instance)).add()
}

/// Starts a new instance, or the registered one with that key, to which the data is added. Returns whether
/// it did, and the instance.
pub fn start(new: NewInstance, cause: &Cause, in_background: bool) -> Result<(bool, Instance)> {
    let (object, data) = (new.workflow.object.clone(), new.data.clone());
    let (row_name, version) = (new.row_name, new.needs_its_version.then_some(new.workflow.version));
    let mut live = match create(new)? {
        Created::New(live) => live,
        Created::Existing(row)
            if row.status == Status::Registered
                && !is_stepping(row.id)
                && Entry::pending_request(&row).is_none() =>
        {
            let mut live = Live::open(row)?;
            if let Some(version) = version.filter(|&version| version != live.version) {
                let name = describe(&object, &live.key);
                let message = format!("{name} was registered with version {}, not {version}", live.version);
                return Err(Error::new(Code::WRONG_STATUS, message)
                    .with_hint("Leave version out, or move it there first with wf_migrate.".to_owned()));
            }
            if let Some(name) = row_name.filter(|&name| live.row_name.as_deref() != Some(name)) {
                (live.params, live.row_name) = (live.workflow.row_values(Some(name))?, Some(name.to_owned()));
            }
            live.add_data(&data)?;
            live
        }
        Created::Existing(row) => return Ok((false, row.into_row())),
    };
    object.refuse_if_suspended(live.row_name.as_deref())?;
    if in_background {
        live.await_start(cause)?;
        request(EntryKind::Start, &live, cause);
    } else {
        live.start(cause)?;
    }
    Ok((true, live.row.into_row()))
}

/// As `start`, where an unfinished instance with the key is an error.
pub fn start_new(new: NewInstance, cause: &Cause) -> Result<Instance> {
    let object = new.workflow.object.clone();
    let (is_started, instance) = start(new, cause, false)?;
    if is_started { Ok(instance) } else { Err(exists(&object, &instance)) }
}

/// `kind` is pause, resume or stop. It never waits for the instance.
pub fn change(
    object: &std::rc::Rc<Object>,
    seen: Stored<Instance>,
    kind: EntryKind,
    cause: &Cause,
    in_background: bool,
) -> Result<()> {
    let between_rounds = (!in_background && !is_stepping(seen.id))
        .then(|| AdvisoryLock::try_exclusive(ROUND_LOCKS, seen.id))
        .flatten();
    let locked = between_rounds.as_ref().and_then(|_| Instance::lock_by_id(seen.id, Wait::No).ok());
    let (is_idle, row) = match locked {
        Some(row) => (true, existing(row, object, &seen.key)?),
        None => (false, seen),
    };
    let workflow = Workflow::of_known(object, &row)?;
    let status = shown_status(&row);
    let (is_allowed, is_capable, verb) = match kind {
        EntryKind::Pause => {
            (matches!(status, "running" | "resume_requested"), workflow.capabilities.pause, "be paused")
        }
        EntryKind::Resume => (matches!(status, "paused" | "pause_requested"), true, "be resumed"),
        _ => (status != "completed", workflow.capabilities.stop, "be stopped"),
    };
    if !is_allowed {
        return Err(wrong_status(object, &row, status, verb));
    }
    if !is_capable {
        let message = format!(
            "{} cannot {verb}: its capabilities lack \"{}\"",
            describe(object, &row.key),
            kind.word()
        );
        return Err(Error::new(Code::WRONG_STATUS, message));
    }
    if is_idle && lock_tasks(&workflow, &row)? {
        Entry::requests(&row).iter().for_each(|earlier| _ = earlier.withdraw());
        return apply(kind, Live::new(row, workflow)?, cause);
    }
    if status != "stop_requested" {
        let entry = request(kind, &row, cause);
        if is_stepping(row.id) && !in_background {
            prompts::soon(&entry);
        }
    }
    Ok(())
}

/// False if a claim that has not been committed holds one of the instance's open tasks.
fn lock_tasks(workflow: &Workflow, instance: &Instance) -> Result<bool> {
    let active = Inspection::new(workflow, instance)?.at.active;
    let with_task = active.into_iter().filter(|&id| matches!(workflow.duties(id).work, Some(Work::Task(_))));
    let mut tasks = with_task.filter_map(|id| Task::last_in(instance.id, &workflow.chart[id].name));
    Ok(tasks.all(|task| !task.is_open() || task.lock(Wait::No).is_some()))
}

pub(super) fn run_request(entry: &Entry, live: Live) -> Result<()> {
    let _between_rounds = match entry.kind {
        EntryKind::Pause | EntryKind::Stop => {
            Some(AdvisoryLock::try_exclusive(ROUND_LOCKS, live.id).ok_or(Busy)?)
        }
        _ => None,
    };
    apply(entry.kind, live, &Cause::entry(entry.kind.word(), entry))
}

/// A request that has been overtaken does nothing.
fn apply(kind: EntryKind, mut live: Live, cause: &Cause) -> Result<()> {
    match (kind, live.status) {
        (EntryKind::Start, Status::Registered) => live.start(cause),
        (EntryKind::Pause, Status::Running | Status::Paused) => live.pause(cause),
        (EntryKind::Resume, Status::Running | Status::Paused) => live.resume(cause),
        (EntryKind::Stop, Status::Registered | Status::Running | Status::Paused) => live.stop(cause),
        (EntryKind::Delete, _) => {
            live.remove(Removal::Delete);
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Locks an instance for an operator's correction, if it has one of these statuses.
pub fn lock_for(object: &Object, seen: &Instance, allowed: &[Status], verb: &str) -> Result<Live> {
    let row = existing(Instance::wait_for_id(seen.id), object, &seen.key)?;
    if !allowed.contains(&row.status) {
        return Err(wrong_status(object, &row, row.status.word(), verb));
    }
    Live::open(row)
}

pub fn require_may_step(live: &Live, verb: &str) -> Result<()> {
    if live.may_step() {
        Ok(())
    } else {
        Err(wrong_status(&live.workflow.object, live, live.status_in_force(), verb))
    }
}
