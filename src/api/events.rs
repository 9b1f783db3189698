//! Sending, enqueueing and cancelling events.

use workflow_core::definition::Unhandled;

use super::address::Address;
use super::arguments::{self, word_or};
use super::gates::writing;
use crate::pg::{Jsonb, Key, Result, Timestamp, export};
use crate::store::{EntryId, Privilege};
use crate::work::events::{self, Message};

export!(writing: wf_send_event, wf_enqueue_event, wf_cancel_event);

fn wf_send_event(
    workflow: String,
    Key(key): Key,
    event: String,
    payload: Option<Jsonb>,
    unhandled: Option<String>,
    idempotency_key: Option<String>,
    expect_seq: Option<i64>,
) -> Result<Jsonb> {
    let (cause, unhandled) =
        (arguments::event(&event, payload)?, word_or("unhandled", unhandled, Unhandled::Error)?);
    let idempotency_key = arguments::idempotency_key(idempotency_key)?;
    let address = Address::open(&workflow, key, Privilege::Send)?;
    let message = Message { object: &address.object, key: &address.key, cause, unhandled };
    address.step(|cx| {
        message.send(cx, idempotency_key, expect_seq).map(|(delivery, instance)| (Some(delivery), instance))
    })
}

fn wf_enqueue_event(
    workflow: String,
    Key(key): Key,
    event: String,
    payload: Option<Jsonb>,
    at: Option<Timestamp>,
    unhandled: Option<String>,
    idempotency_key: Option<String>,
) -> Result<Option<EntryId>> {
    let (cause, unhandled) =
        (arguments::event(&event, payload)?, word_or("unhandled", unhandled, Unhandled::Hold)?);
    let idempotency_key = arguments::idempotency_key(idempotency_key)?;
    let address = Address::open(&workflow, key, Privilege::Send)?;
    Message { object: &address.object, key: &address.key, cause, unhandled }.enqueue(at, idempotency_key)
}

fn wf_cancel_event(entry_id: EntryId) -> Result<bool> {
    events::cancel(entry_id)
}
