//! Resolving problems, and the error store.

use workflow_core::definition::Unhandled;

use super::address::Address;
use super::arguments::{self, json, json_object, word};
use super::gates::writing;
use crate::catalog::{Object, Workflow};
use crate::dispatch::resolve::{Resolution, resolve};
use crate::pg::{Jsonb, Locked, Result, Role, Uuid, error, export};
use crate::step::{Cause, NewInstance};
use crate::store::{HistoryKind, ObjectKind, Privilege, Problem, ProblemId, SetAside, SetAsideId};
use crate::work::events::{Delivery, Message};
use crate::work::lifecycle::requests::start_new;

export!(writing: wf_resolve_problem, wf_reprocess, wf_discard);

fn wf_resolve_problem(
    problem_id: ProblemId,
    action: String,
    payload: Option<Jsonb>,
    target: Option<String>,
) -> Result<Jsonb> {
    let payload = payload
        .filter(|payload| !payload.is_null())
        .map(|payload| json("payload", Some(payload)))
        .transpose()?;
    let resolution = Resolution {
        action: word("action", &action)?,
        payload,
        target,
        by: Cause::call_or_flows(HistoryKind::Event),
    };
    let problem = Problem::BY_ID.find(&[&problem_id]).first();
    let problem = problem.ok_or_else(|| error!(NOT_FOUND, "problem {problem_id} does not exist"))?;
    let address = Address::of(problem.workflow_id, problem.scope_id, &problem.key)?;
    address.scope.require(Role::current(), Privilege::Operate)?;
    address.change(problem.instance_id, |cx| resolve(cx, &problem, resolution).map(|()| None))
}

/// Also returns the owner of the workflow that set it aside.
fn lock_set_aside(id: SetAsideId) -> Result<(Locked<SetAside>, Role)> {
    let missing = || error!(NOT_FOUND, "entry {id} of the error store does not exist");
    let scope = Object::by_id(SetAside::BY_ID.find(&[&id]).first().ok_or_else(missing)?.scope_id)?;
    scope.require(Role::current(), Privilege::Operate)?;
    Ok((
        SetAside::BY_ID.find(&[&id]).lock().ok_or_else(missing)?,
        scope.owner().expect("a scope has an owner"),
    ))
}

fn wf_reprocess(entry_id: SetAsideId, input: Option<Jsonb>) -> Result<Jsonb> {
    let (mut entry, owner) = lock_set_aside(entry_id)?;
    let refuse = |cause| error!(WRONG_STATUS, "entry {entry_id} of the error store {cause}");
    if entry.is_reprocessed {
        return Err(refuse("has already been reprocessed"));
    }
    if let Some(event) = entry.event.clone() {
        return enqueue_again(entry, &event, input);
    }
    let object = Object::named(
        ObjectKind::Workflow,
        entry.reprocess_with.as_ref().ok_or_else(|| refuse("has no reprocess_with"))?,
    )?;
    object.require(owner, Privilege::Start)?;
    let data = json_object("input", input.or_else(|| Some(entry.input.clone())))?;
    entry.is_reprocessed = true;
    entry.save();
    let address = Address::of(object.id, object.id, &Uuid::random().to_string())?;
    let new = NewInstance::new(Workflow::newest(&object)?, &address.key, data);
    address.step(|cx| Ok((None, Some(start_new(cx, new, &Cause::call(HistoryKind::Start))?))))
}

fn enqueue_again(mut entry: Locked<SetAside>, event: &str, payload: Option<Jsonb>) -> Result<Jsonb> {
    let cause = arguments::event(event, payload.or_else(|| Some(entry.input.clone())))?;
    entry.is_reprocessed = true;
    entry.save();
    let address = Address::of(entry.workflow_id, entry.scope_id, &entry.key)?;
    let message = Message {
        object: &address.object,
        key: &address.key,
        cause,
        unhandled: Unhandled::Hold,
        hold_for: None,
    };
    address.change(address.newest().map(|it| it.id), |_| {
        message.enqueue(None, None).map(|_| Some(Delivery::Queued))
    })
}

fn wf_discard(entry_id: SetAsideId) -> Result<()> {
    lock_set_aside(entry_id)?.0.delete();
    Ok(())
}
