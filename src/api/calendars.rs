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

fn wf_business_add(calendar: String, start: Timestamp, amount: String) -> Result<Timestamp> {
    let length = business_length(&amount)
        .unwrap_or(Err(NOT_BUSINESS_TIME))
        .map_err(|fault| misread(&amount, fault))?;
    let calendar = Calendar::open(&calendar, Role::current())?;
    calendar
        .time()
        .add(start.instant(), length)
        .map(Timestamp::from_instant)
        .ok_or_else(|| calendar.runs_out())
}

/// In hours, since a business day has no one length.
fn wf_business_time(calendar: String, from_time: Timestamp, to_time: Timestamp) -> Result<Span> {
    let calendar = Calendar::open(&calendar, Role::current())?;
    let open =
        calendar.time().between(from_time.instant(), to_time.instant()).ok_or_else(|| calendar.runs_out())?;
    Ok(Span { months: 0, days: 0, microseconds: open })
}

fn wf_calendar_zone(id: ObjectId) -> Result<Option<String>> {
    let object = Object::peek(id)
        .filter(|it| it.kind == ObjectKind::Calendar && it.allows(Role::current(), Privilege::Read));
    Ok(object.map(Calendar::of).transpose()?.map(|calendar| calendar.zone_name().to_owned()))
}
