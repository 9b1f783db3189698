//! Starting, pausing, resuming and stopping: at once if the instance is idle, and otherwise by a request.

use std::rc::Rc;

use super::pausing::{pause, resume};
use super::removal::remove;
use crate::catalog::{Object, Workflow};
use crate::pg::{AdvisoryLock, Busy, Result, Wait, Word, error};
use crate::step::{
    Cause, Context, Created, FollowUp, Live, NewInstance, create, describe, existing, exists, is_stepping,
    load_configuration, wrong_status,
};
use crate::store::{Entry, Instance, Purpose, ROUND_LOCKS, Request, Status};
use crate::work::kind::Removal;
use crate::work::owned::active_work;

/// Starts a new instance, or the registered one with that key, to which the data is added. Returns whether
/// it did, and the instance.
pub fn start(cx: &Context, new: NewInstance, cause: &Cause, in_background: bool) -> Result<(bool, Instance)> {
    let (object, data) = (new.workflow.object.clone(), new.data.clone());
    let (row_name, version) = (new.row_name, new.needs_its_version.then_some(new.workflow.version));
    let heeds_suspensions = !new.has_had_its_turn;
    let mut live = match create(cx, new)? {
        Created::New(live) => live,
        Created::Existing(row)
            if row.status == Status::Registered && !is_stepping(row.id) && row.shown_status().1.is_none() =>
        {
            let mut live = Live::reopen(cx, row.id)?;
            if let Some(version) = version.filter(|&version| version != live.version) {
                let name = describe(&object, &live.key);
                return Err(error!(
                    WRONG_STATUS,
                    "{name} was registered with version {}, not {version}", live.version
                )
                .with_hint("Leave version out, or move it there first with wf_migrate."));
            }
            if let Some(name) = row_name.filter(|&name| live.row_name.as_deref() != Some(name)) {
                (live.params, live.row_name) = (live.workflow.row_values(Some(name))?, Some(name.to_owned()));
            }
            live.add_data(&data)?;
            live
        }
        Created::Existing(row) => return Ok((false, row.into_row())),
    };
    if heeds_suspensions {
        object.refuse_if_suspended(live.row_name.as_deref())?;
    }
    if in_background {
        live.await_start(cause)?;
        cause.onto(Entry::for_instance(Purpose::Start, &live)).add();
    } else {
        live.start(cause)?;
    }
    Ok((true, live.into_row().into_row()))
}

/// As `start`, where an unfinished instance with the key is an error.
pub fn start_new(cx: &Context, new: NewInstance, cause: &Cause) -> Result<Instance> {
    let (object, key) = (new.workflow.object.clone(), new.key);
    let (is_started, instance) = start(cx, new, cause, false)?;
    if is_started { Ok(instance) } else { Err(exists(&object, &instance, key)) }
}

/// For a caller's pause, resume or stop. It never waits for the instance.
pub fn ask(
    cx: &Context,
    object: &Rc<Object>,
    seen: &Instance,
    request: Request,
    cause: &Cause,
    in_background: bool,
) -> Result<()> {
    let between_rounds = (!in_background && !is_stepping(seen.id))
        .then(|| AdvisoryLock::try_exclusive(ROUND_LOCKS, seen.id))
        .flatten();
    let locked = between_rounds.as_ref().and_then(|_| Instance::lock_by_id(seen.id, Wait::No).ok());
    let locked = locked.map(|row| existing(row, object, &seen.key)).transpose()?;
    let instance = locked.as_deref().unwrap_or(seen);
    let (workflow, shown) = (Workflow::of_known(object, instance)?, instance.shown_status());
    let is_or_will_be = |status, request| shown.1.map_or(shown.0 == status, |it| it == request);
    let (is_allowed, is_capable, verb) = match request {
        Request::Pause => {
            (is_or_will_be(Status::Running, Request::Resume), workflow.capabilities.pause, "be paused")
        }
        Request::Resume => (is_or_will_be(Status::Paused, Request::Pause), true, "be resumed"),
        _ => (shown.0 != Status::Completed, workflow.capabilities.stop, "be stopped"),
    };
    if !is_allowed {
        return Err(wrong_status(object, instance, shown, verb));
    }
    if !is_capable {
        return Err(error!(
            WRONG_STATUS,
            "{} cannot {verb}: its capabilities lack \"{}\"",
            describe(object, &seen.key),
            request.word()
        ));
    }
    let at = load_configuration(&workflow, instance)?;
    let is_idle =
        locked.is_some() && active_work(&workflow, &at).all(|(work, state)| work.try_lock(instance, state));
    if let Some(row) = locked.filter(|_| is_idle) {
        row.requests().iter().for_each(|earlier| _ = cx.withdraw(earlier));
        return apply(request, Live::new(cx, row, workflow)?, cause);
    }
    if shown.1 != Some(Request::Stop) {
        let entry_id = cause.onto(Entry::for_instance(request.into(), seen)).add();
        if is_stepping(seen.id) && !in_background {
            cx.ask(FollowUp::Soon(entry_id));
        }
    }
    Ok(())
}

/// For one that has had to wait.
pub fn carry_out(request: Request, live: Live, cause: &Cause) -> Result<()> {
    let halts = matches!(request, Request::Pause | Request::Stop);
    let _between_rounds =
        halts.then(|| AdvisoryLock::try_exclusive(ROUND_LOCKS, live.id).ok_or(Busy)).transpose()?;
    apply(request, live, cause)
}

/// A request that has been overtaken does nothing.
fn apply(request: Request, mut live: Live, cause: &Cause) -> Result<()> {
    match request {
        Request::Start if live.status == Status::Registered => live.start(cause)?,
        Request::Pause if live.is_live() => pause(&mut live, cause)?,
        Request::Resume if live.is_live() => resume(&mut live, cause)?,
        Request::Stop if live.is_live() || live.status == Status::Registered => live.stop(cause)?,
        Request::Delete => remove(live, Removal::Delete),
        Request::Start | Request::Pause | Request::Resume | Request::Stop => {}
    }
    Ok(())
}

/// Locks an instance for an operator's correction, if it has one of these statuses.
pub fn lock_for(
    cx: &Context,
    object: &Object,
    seen: &Instance,
    allowed: &[Status],
    verb: &str,
) -> Result<Live> {
    let row = existing(Instance::wait_for_id(seen.id), object, &seen.key)?;
    if !allowed.contains(&row.status) {
        return Err(wrong_status(object, &row, row.status.word(), verb));
    }
    Live::open(cx, row)
}
