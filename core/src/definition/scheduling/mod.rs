//! The definitions of groups, suspensions and calendars. What only the server knows (time zones, and whether a
//! workflow or group exists) is kept with its place, for the catalog to check.

mod calendar;
mod days;
mod group;
mod members;
mod schedule;
mod suspension;
#[cfg(test)]
mod tests;
mod time_text;

pub use calendar::{Calendar, read_calendar};
pub use group::{Group, OnFailure, Restart, read_group};
pub use members::{Member, Target};
pub use schedule::{GroupSchedule, Missed, Overlap};
pub use suspension::read_suspension;
pub use time_text::duration;
pub(super) use time_text::has_format;

use super::document::{Outcome, read_document};
use super::field::{Field, Keys};
use super::reader::{Read, Reader};
use super::{Diagnostic, Place, Severity};

#[derive(Clone, Debug)]
pub struct ZoneName {
    pub name: String,
    pub place: Place,
}

impl ZoneName {
    pub(super) fn read(field: &Field) -> Read<Self> {
        let name = field.name("a time zone such as \"Europe/Stockholm\"")?;
        Ok(Self { name: name.to_owned(), place: field.place.clone() })
    }
}

fn own_name(reader: &mut Reader, keys: &Keys, top: &Field, kind: &str) -> String {
    let name = keys.required("name", top, kind).and_then(|name| name.name(&format!("the {kind}'s name")));
    reader.keep(name).unwrap_or_default().to_owned()
}

fn time_zone(reader: &mut Reader, keys: &Keys, owner: &Field) -> ZoneName {
    let given = reader.optional(keys.get("time_zone"), |_, field| ZoneName::read(field));
    given.unwrap_or_else(|| ZoneName { name: "UTC".to_owned(), place: owner.place.clone() })
}

fn check_length(list: &Field, most: usize, what: &str) -> Read<()> {
    if list.items().len() > most {
        return Err(Diagnostic::new(
            Severity::Limit,
            &list.place,
            format!("more than {most} {what} are listed"),
        ));
    }
    Ok(())
}
