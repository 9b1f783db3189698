//! Business calendars, and their arithmetic.

use workflow_core::definition::{NOT_BUSINESS_TIME, business_length};

use super::gates::{reading, writing};
use crate::catalog::{Calendar, Object};
use crate::dispatch::object_kinds::drop_object;
use crate::pg::{Result, Role, Span, Timestamp, export};
use crate::step::misread;
use crate::store::{ObjectId, ObjectKind, Privilege};
use crate::work::recounting;

export!(writing: wf_define_calendar, wf_drop_calendar);
export!(reading: wf_business_add, wf_business_time, wf_calendar_zone);

fn wf_define_calendar(definition: String) -> Result<()> {
    recounting::define(&definition)
}

fn wf_drop_calendar(name: String) -> Result<()> {
    drop_object(ObjectKind::Calendar, &name, true)
}

fn wf_business_add(
    calendar: String,
    start: Option<Timestamp>,
    amount: Option<String>,
) -> Result<Option<Timestamp>> {
    let calendar = Calendar::open(&calendar, Role::current())?;
    let Some((start, amount)) = start.zip(amount) else { return Ok(None) };
    let length = business_length(&amount)
        .unwrap_or(Err(NOT_BUSINESS_TIME))
        .map_err(|fault| misread(&amount, fault))?;
    let end = calendar.time().add(start.instant(), length).ok_or_else(|| calendar.runs_out())?;
    Ok(Some(Timestamp::from_instant(end)))
}

/// In hours, since a business day has no one length.
fn wf_business_time(
    calendar: String,
    from_time: Option<Timestamp>,
    to_time: Option<Timestamp>,
) -> Result<Option<Span>> {
    let calendar = Calendar::open(&calendar, Role::current())?;
    let Some((from, to)) = from_time.zip(to_time) else { return Ok(None) };
    let open = calendar.time().between(from.instant(), to.instant()).ok_or_else(|| calendar.runs_out())?;
    Ok(Some(Span { months: 0, days: 0, microseconds: open }))
}

fn wf_calendar_zone(id: ObjectId) -> Result<Option<String>> {
    let object = Object::peek(id)
        .filter(|it| it.kind == ObjectKind::Calendar && it.allows(Role::current(), Privilege::Read));
    Ok(object.map(Calendar::of).transpose()?.map(|calendar| calendar.zone_name().to_owned()))
}
