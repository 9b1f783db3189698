//! Sending, enqueueing and cancelling events.

use workflow_core::definition::Unhandled;

use super::address::Address;
use super::arguments::{self, longer_than_zero, word_or};
use super::gates::writing;
use crate::pg::{Interval, Jsonb, Key, Result, Timestamp, error, export};
use crate::store::{EntryId, Privilege};
use crate::work::events::{self, Message};

export!(writing: wf_send_event, wf_enqueue_event, wf_cancel_event);

#[expect(clippy::too_many_arguments, reason = "they are the SQL function's")]
pub(super) fn wf_send_event(
    workflow: String,
    Key(key): Key,
    event: String,
    payload: Option<Jsonb>,
    unhandled: Option<String>,
    idempotency_key: Option<String>,
    expect_seq: Option<i64>,
    hold_for: Option<Interval>,
) -> Result<Jsonb> {
    let (cause, unhandled) =
        (arguments::event(&event, payload)?, if_unhandled(unhandled, hold_for, Unhandled::Error)?);
    let idempotency_key = arguments::idempotency_key(idempotency_key)?;
    let address = Address::open(&workflow, key, Privilege::Send)?;
    let message = Message { object: &address.object, key: &address.key, cause, unhandled, hold_for };
    address.step(|cx| {
        message.send(cx, idempotency_key, expect_seq).map(|(delivery, instance)| (Some(delivery), instance))
    })
}

#[expect(clippy::too_many_arguments, reason = "they are the SQL function's")]
fn wf_enqueue_event(
    workflow: String,
    Key(key): Key,
    event: String,
    payload: Option<Jsonb>,
    at: Option<Timestamp>,
    unhandled: Option<String>,
    idempotency_key: Option<String>,
    hold_for: Option<Interval>,
) -> Result<Option<EntryId>> {
    let (cause, unhandled) =
        (arguments::event(&event, payload)?, if_unhandled(unhandled, hold_for, Unhandled::Hold)?);
    let idempotency_key = arguments::idempotency_key(idempotency_key)?;
    let address = Address::open(&workflow, key, Privilege::Send)?;
    Message { object: &address.object, key: &address.key, cause, unhandled, hold_for }
        .enqueue(at, idempotency_key)
}

fn wf_cancel_event(entry_id: EntryId) -> Result<bool> {
    events::cancel(entry_id)
}

fn if_unhandled(given: Option<String>, hold_for: Option<Interval>, usual: Unhandled) -> Result<Unhandled> {
    let is_to_be_held = longer_than_zero("hold_for", hold_for)?.is_some();
    match word_or("unhandled", given, if is_to_be_held { Unhandled::Hold } else { usual })? {
        Unhandled::Error | Unhandled::Ignore if is_to_be_held => {
            Err(error!(INVALID, "hold_for needs unhandled => 'hold'"))
        }
        unhandled => Ok(unhandled),
    }
}
