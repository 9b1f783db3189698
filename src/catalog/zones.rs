//! The time zones that definitions name.

use std::cell::RefCell;

use workflow_core::definition::scheduling::ZoneName;
use workflow_core::definition::{Diagnostic, did_you_mean};

use super::refusal;
use crate::pg::{Result, TimeZone, error, rows};

pub(super) fn stored_zone(name: &str) -> Result<TimeZone> {
    TimeZone::named(name).ok_or_else(|| error!(NOT_FOUND, "time zone \"{name}\" does not exist"))
}

pub(super) fn check_zone(zone: &ZoneName) -> Result<()> {
    zone_fault(zone)?.map_or(Ok(()), |fault| Err(refusal(&[fault])))
}

/// The server would also take POSIX's rules, such as `UTC+3`, whose sign surprises people.
pub(super) fn zone_fault(zone: &ZoneName) -> Result<Option<Diagnostic>> {
    thread_local!(static NAMES: RefCell<Vec<String>> = RefCell::default());
    if zone.name != "UTC" && NAMES.with_borrow(Vec::is_empty) {
        NAMES.set(rows("select name from pg_timezone_names where name not like 'posix/%'", &[], |row| {
            row.next()
        })?);
    }
    NAMES.with_borrow(|names| {
        if zone.name == "UTC" || names.iter().any(|name| name.eq_ignore_ascii_case(&zone.name)) {
            return Ok(None);
        }
        let city = format!("/{}", zone.name.replace(' ', "_").to_lowercase());
        let by_city = names.iter().find(|name| name.to_lowercase().ends_with(&city));
        let hint = by_city.map(|name| format!("Did you mean \"{name}\"?"));
        let hint = hint.or_else(|| did_you_mean(&zone.name, names.iter().map(String::as_str)));
        let fault = Diagnostic::error(&zone.place, format!("time zone \"{}\" does not exist", zone.name));
        Ok(Some(fault.hint(hint.unwrap_or_else(|| "The view pg_timezone_names lists them.".to_owned()))))
    })
}
