//! A group's top level.

use super::members::members;
use super::schedule::schedule;
use super::{GroupSchedule, Member, Outcome, own_name, read_document};
use crate::definition::Place;
use crate::definition::field::Field;
use crate::definition::reader::{Read, Reader};
use crate::definition::top_level::retention;

const KEYS: &[&str] =
    &["name", "description", "members", "concurrency", "on_failure", "schedule", "realtime", "retention"];

#[derive(Clone, Debug)]
pub struct Group {
    pub name: String,
    pub members: Vec<Member>,
    pub concurrency: Option<i32>,
    pub on_failure: OnFailure,
    pub schedule: Option<GroupSchedule>,
    pub realtime: Option<Restart>,
    /// An interval, which only the server can read.
    pub retention: Option<(String, Place)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum OnFailure {
    Continue,
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Restart {
    Manual,
    Scheduler,
}

pub fn read_group(source: &str) -> Outcome<Group> {
    read_document(source, |reader, top| {
        let keys = reader.keys(top, "a group", KEYS)?;
        let name = own_name(reader, &keys, top, "group");
        let members = keys.required("members", top, "group").and_then(|list| members(reader, list, &name));
        let has_schedule = keys.get("schedule").is_some();
        Ok(Group {
            name,
            members: reader.keep(members).unwrap_or_default(),
            concurrency: reader.optional(keys.get("concurrency"), |_, field| field.at_least(1)),
            on_failure: reader.choice(&keys, "on_failure").unwrap_or(OnFailure::Continue),
            schedule: reader.optional(keys.get("schedule"), schedule).flatten(),
            realtime: reader
                .optional(keys.get("realtime"), |reader, field| realtime(reader, field, has_schedule)),
            retention: reader.optional(keys.get("retention"), retention).flatten().map(|id| {
                let interval = &reader.code.intervals[id.0];
                (interval.text.clone(), interval.place.clone())
            }),
        })
    })
}

fn realtime(reader: &mut Reader, field: &Field, has_schedule: bool) -> Read<Restart> {
    let keys = reader.keys(field, "\"realtime\"", &["restart"]);
    let keys = keys.map_err(|fault| {
        fault.hint("Write \"realtime: {restart: manual}\", or \"scheduler\" for \"manual\".")
    })?;
    let restart = reader.choice(&keys, "restart").unwrap_or(Restart::Manual);
    if restart == Restart::Scheduler && !has_schedule {
        let fault = field.error("group with \"restart: scheduler\" has no \"schedule\"");
        return Err(fault.hint("Add a schedule, or use \"restart: manual\"."));
    }
    Ok(restart)
}
