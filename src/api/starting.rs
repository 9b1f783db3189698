//! `wf_start` and `wf_register`.

use super::address::Address;
use super::arguments::{self, json_object, word_or};
use super::gates::writing;
use crate::catalog::{Workflow, check_key};
use crate::pg::{Jsonb, Key, Result, Role, Stored, Uuid, error, export, words};
use crate::step::{Cause, Context, NewInstance, create, describe, exists};
use crate::store::{HistoryKind, Idempotency, Instance, Privilege, Registration};
use crate::work::events::Delivery;
use crate::work::lifecycle::requests;

export!(writing: wf_start, wf_register);

words! {
    pub enum IfExists {
        Error,
        Return,
    }
}

fn address(workflow: &str, keys: [Option<&String>; 3]) -> Result<Address> {
    let key = keys.into_iter().flatten().next().cloned().unwrap_or_else(|| Uuid::random().to_string());
    Address::open(workflow, key, Privilege::Start)
}

/// Makes the instance unless the idempotency key has been used.
fn once(
    address: &Address,
    (event, idempotency_key): (&str, Option<String>),
    make: impl FnOnce(&Context) -> Result<Instance>,
) -> Result<Jsonb> {
    address.object.require(Role::current(), Privilege::Start)?;
    address.step(|cx| {
        let Some(name) = idempotency_key else { return Ok((None, Some(make(cx)?))) };
        let (workflow_id, key) = (address.object.id, address.key.clone());
        if let Some(first) = (Idempotency {
            instance_id: None,
            entry_id: None,
            workflow_id,
            key,
            name: name.clone(),
            event: Some(event.to_owned()),
        })
        .record()?
        {
            let instance = first.instance_id.map_or_else(|| address.newest(), Instance::by_id);
            return Ok((Some(Delivery::Duplicate), instance.map(Stored::into_row)));
        }
        let instance = make(cx)?;
        Idempotency::amend(workflow_id, &address.key, &name, |used| used.instance_id = Some(instance.id));
        Ok((None, Some(instance)))
    })
}

#[expect(clippy::too_many_arguments, reason = "they are the SQL function's")]
pub(super) fn wf_start(
    workflow: String,
    Key(key): Key<Option<String>>,
    data: Option<Jsonb>,
    if_exists: Option<String>,
    version: Option<i32>,
    background: Option<bool>,
    idempotency_key: Option<String>,
    row_name: Option<String>,
) -> Result<Jsonb> {
    let (data, if_exists) = (json_object("data", data)?, word_or("if_exists", if_exists, IfExists::Error)?);
    let idempotency_key = arguments::idempotency_key(idempotency_key)?;
    row_name.iter().try_for_each(|name| check_key("row_name", name))?;
    let address = address(&workflow, [key.as_ref(), row_name.as_ref(), idempotency_key.as_ref()])?;
    let object = &address.object;
    once(&address, ("wf.start", idempotency_key), |cx| {
        let new = NewInstance::new(
            Workflow::new(object, object, version.unwrap_or(object.version))?,
            &address.key,
            data,
        );
        let new = NewInstance { row_name: row_name.as_deref(), needs_its_version: version.is_some(), ..new };
        match requests::start(cx, new, &Cause::call(HistoryKind::Start), background == Some(true))? {
            (false, existing) if if_exists == IfExists::Error => Err(exists(object, &existing, &address.key)),
            (_, instance) => Ok(instance),
        }
    })
}

fn wf_register(
    workflow: String,
    Key(key): Key<Option<String>>,
    data: Option<Jsonb>,
    unique_data: Option<bool>,
    idempotency_key: Option<String>,
    row_name: Option<String>,
) -> Result<Jsonb> {
    let (data, idempotency_key) = (json_object("data", data)?, arguments::idempotency_key(idempotency_key)?);
    row_name.iter().try_for_each(|name| check_key("row_name", name))?;
    let address = address(&workflow, [key.as_ref(), row_name.as_ref(), idempotency_key.as_ref()])?;
    once(&address, ("wf.register", idempotency_key), |cx| {
        let new = NewInstance::new(Workflow::newest(&address.object)?, &address.key, data.clone());
        let mut live = create(cx, NewInstance { row_name: row_name.as_deref(), ..new })?
            .new_only(&address.object, &address.key)?;
        if let Some(rival) = Registration::add(&mut live, &data, unique_data == Some(true))? {
            let rival = describe(
                &address.object,
                &Instance::by_id(rival).map(|it| it.key.clone()).unwrap_or_default(),
            );
            return Err(error!(EXISTS, "{rival} was registered with equal data, and is unfinished"));
        }
        live.save();
        Ok(live.into_row().into_row())
    })
}
