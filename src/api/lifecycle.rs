//! What operators do to an instance, and what its work says about itself.

use super::address::Address;
use super::arguments::{at_least, json, json_object};
use super::gates::writing;
use crate::catalog::{check_name, check_size};
use crate::dispatch::settle::settled;
use crate::pg::{Jsonb, Key, Result, Sight, export, object, prevent_if_read_only, seeing};
use crate::step::{Cause, Context, Live, existing, no_instance};
use crate::store::{HistoryKind, Instance, InstanceId, Note, Privilege, Request, ShownStatus, Status};
use crate::work::kind::Removal;
use crate::work::lifecycle::removal::remove;
use crate::work::lifecycle::requests::{self, lock_for};

export!(writing: wf_pause, wf_resume, wf_stop, wf_set_data, wf_move, wf_delete, wf_progress, wf_note);

const UNFINISHED: &[Status] = &[Status::Registered, Status::Running, Status::Paused];

fn request(
    workflow: &str,
    key: String,
    request: Request,
    payload: Jsonb,
    in_background: bool,
) -> Result<Jsonb> {
    prevent_if_read_only();
    let address = Address::open(workflow, key, Privilege::Operate)?;
    let (row, cause) = (address.instance()?, Cause { payload, ..Cause::call(request.into()) });
    address.change(Some(row.id), |cx| {
        requests::ask(cx, &address.object, &row, request, &cause, in_background).map(|()| None)
    })
}

fn wf_pause(workflow: String, Key(key): Key) -> Result<Jsonb> {
    request(&workflow, key, Request::Pause, Jsonb::empty_object(), false)
}

fn wf_resume(workflow: String, Key(key): Key, background: Option<bool>) -> Result<Jsonb> {
    request(&workflow, key, Request::Resume, Jsonb::empty_object(), background == Some(true))
}

fn wf_stop(workflow: String, Key(key): Key, reason: Option<String>) -> Result<Jsonb> {
    let payload = reason.map_or_else(Jsonb::empty_object, |reason| object! {"reason" => reason}.build());
    check_size("reason", &payload)?;
    request(&workflow, key, Request::Stop, payload, false)
}

fn wf_set_data(workflow: String, Key(key): Key, patch: Jsonb) -> Result<Jsonb> {
    let patch = json_object("patch", Some(patch))?;
    let address = Address::open(&workflow, key, Privilege::Operate)?;
    let (row, cause) =
        (address.instance()?, Cause { payload: patch.clone(), ..Cause::call(HistoryKind::SetData) });
    address.change(Some(row.id), |cx| {
        lock_for(cx, &address.object, &row, UNFINISHED, "be corrected")?
            .set_data(&cause, &patch)
            .map(|()| None)
    })
}

fn wf_move(workflow: String, Key(key): Key, states: Vec<String>) -> Result<Jsonb> {
    let address = Address::open(&workflow, key, Privilege::Operate)?;
    let (row, cause) = (address.instance()?, Cause::call(HistoryKind::Move));
    address.change(Some(row.id), |cx| {
        let mut live = lock_for(cx, &address.object, &row, &[Status::Running], "be moved")?;
        live.require_may_step("be moved")?;
        live.jump(&cause, &states).map(|()| None)
    })
}

/// Returns the summary that the instance had.
fn wf_delete(
    workflow: String,
    Key(key): Key<Option<String>>,
    instance_id: Option<InstanceId>,
) -> Result<Jsonb> {
    let (address, row) = Address::find(&workflow, key, instance_id, Privilege::Operate)?;
    // A key whose events were never delivered has a history too.
    let undelivered = || Instance::newest(address.object.id, &address.key).filter(|it| it.history_length > 0);
    let row = row.or_else(|| instance_id.is_none().then(undelivered)?);
    let row = row.and_then(|row| Instance::wait_for_id(row.id)).filter(|row| row.alias_of.is_none());
    let row = row.ok_or_else(|| no_instance(&address.object, &address.key))?;
    let delete = |cx: &Context| {
        let live = Live::open(cx, row)?;
        let shown = (live.status != Status::Awaited).then_some((&*live, ShownStatus(live.status, None)));
        let last = address.summary(shown).build();
        remove(live, Removal::Delete);
        Ok(last)
    };
    settled(&address.scope, delete).map(|(last, _)| last)
}

fn write_note(workflow: &str, key: String, name: String, value: Jsonb) -> Result<Jsonb> {
    let address = Address::open_with_any(workflow, key, &[Privilege::Work, Privilege::Operate])?;
    let row = existing(Instance::addressee(|| address.newest()), &address.object, &address.key)?;
    Note { instance_id: row.id, name, value }.write()?;
    seeing(Sight::Latest, || address.change(Some(row.id), |_| Ok(None)))
}

fn wf_progress(workflow: String, Key(key): Key, done: i64, total: Option<i64>) -> Result<Jsonb> {
    let progress =
        object! {"done" => at_least("done", Some(done), 0)?, "total" => at_least("total", total, 0)?};
    write_note(&workflow, key, Note::PROGRESS.to_owned(), progress.build())
}

fn wf_note(workflow: String, Key(key): Key, name: String, value: Jsonb) -> Result<Jsonb> {
    check_name("name", &name)?;
    write_note(&workflow, key, name, json("value", Some(value))?)
}
