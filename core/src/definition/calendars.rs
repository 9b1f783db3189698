//! The calendar in which a timer, a send or a task counts business time.

use super::field::{Field, Keys};
use super::reader::{Read, Reader};
use super::{CalendarId, Due, Place, Term};

impl Reader {
    pub(super) fn calendar_name(&mut self, field: &Field) -> Read<(String, Place)> {
        Ok((self.fixed_name(field, "a calendar's name")?, field.place.clone()))
    }

    pub(super) fn calendar(&mut self, field: &Field) -> Read<CalendarId> {
        let named = self.calendar_name(field)?;
        self.code.calendars.push(named);
        Ok(CalendarId(self.code.calendars.len() - 1))
    }

    /// None if it cannot be due in business time.
    pub(super) fn calendar_for(&mut self, due: Due, keys: &Keys, owner: &Field) -> Read<Option<CalendarId>> {
        let is_business = match due {
            Due::After(Term::Fixed(id)) | Due::Every(Term::Fixed(id)) => {
                Some(self.code.intervals[id.0].business.is_some())
            }
            Due::After(Term::Computed(_)) | Due::Every(Term::Computed(_)) => None,
            Due::At(_) | Due::Never => Some(false),
        };
        match (keys.get("calendar"), is_business) {
            (Some(field), Some(false)) => Err(field
                .error("\"calendar\" has no effect without business time")
                .hint("Give the length as in \"2 business days\".")),
            (Some(field), _) => self.calendar(field).map(Some),
            (None, Some(false)) => Ok(None),
            (None, Some(true)) if self.usual_calendar.is_none() => Err(owner
                .error("business time has no \"calendar\"")
                .hint("Name one here or at the top level. wf_define_calendar defines it.")),
            (None, _) => Ok(self.usual_calendar),
        }
    }
}
