//! A suspension: what it stops, and when.

use super::days::{suggest_day, weekday};
use super::time_text::{time_of_day, timestamp};
use super::{Outcome, ZoneName, check_length, own_name, read_document, time_zone};
use crate::calendar::{DAY, Moment, WEEK, Window};
use crate::definition::field::Field;
use crate::definition::reader::{Read, Reader};
use crate::definition::{Place, excerpt};

const KEYS: &[&str] = &["name", "description", "workflows", "groups", "time_zone", "windows"];
const MAX_SUSPENDED: usize = 10_000;
const MAX_WINDOWS: usize = 1000;
const EDGE_HINT: &str =
    "Write a weekday and a time, as in \"friday 22:00\", or a timestamp, as in \"2026-12-24 18:00\".";

#[derive(Clone, Debug)]
pub struct Suspension {
    pub name: String,
    /// Each with the one row that is suspended, if not all are.
    pub workflows: Vec<(String, Option<String>, Place)>,
    pub groups: Vec<(String, Place)>,
    pub time_zone: ZoneName,
    pub windows: Vec<Window>,
}

pub fn read_suspension(source: &str) -> Outcome<Suspension> {
    read_document(source, |reader, top| {
        let keys = reader.keys(top, "a suspension", KEYS)?;
        let is_empty = |key| keys.get(key).is_none_or(|list| list.items().is_empty());
        if is_empty("workflows") && is_empty("groups") {
            reader.report(top.error("suspension has no \"workflows\" or \"groups\""));
        }
        if is_empty("windows") {
            reader.report(top.error("suspension has no \"windows\""));
        }
        Ok(Suspension {
            name: own_name(reader, &keys, top, "suspension"),
            workflows: list(reader, keys.get("workflows"), MAX_SUSPENDED, "workflows", workflow),
            groups: list(reader, keys.get("groups"), MAX_SUSPENDED, "groups", |_, item| {
                Ok((item.name("a group's name")?.to_owned(), item.place.clone()))
            }),
            time_zone: time_zone(reader, &keys, top),
            windows: list(reader, keys.get("windows"), MAX_WINDOWS, "windows", window),
        })
    })
}

fn list<T>(
    reader: &mut Reader,
    field: Option<&Field>,
    most: usize,
    what: &str,
    read: fn(&mut Reader, &Field) -> Read<T>,
) -> Vec<T> {
    let items = reader
        .optional(field, |reader, list| check_length(list, most, what).map(|()| reader.each(list, read)));
    items.unwrap_or_default()
}

fn workflow(reader: &mut Reader, item: &Field) -> Read<(String, Option<String>, Place)> {
    if !item.is_map() {
        return Ok((item.name("a workflow's name")?.to_owned(), None, item.place.clone()));
    }
    let keys = reader.keys(item, "a suspended workflow", &["workflow", "row"])?;
    let row = reader.optional_name(keys.get("row"), "a row's name");
    let name = keys.required("workflow", item, "suspended workflow")?.name("a workflow's name")?;
    Ok((name.to_owned(), row, item.place.clone()))
}

enum Edge {
    Absolute(Moment),
    /// Since Monday 00:00.
    Weekly(i64),
}

fn window(reader: &mut Reader, item: &Field) -> Read<Window> {
    let keys = reader.keys(item, "a window", &["from", "to", "description"])?;
    let (from, to) = match ["from", "to"].map(|key| keys.required(key, item, "window").and_then(edge)) {
        [Err(first), Err(second)] => {
            reader.report(first);
            return Err(second);
        }
        [from, to] => (from?, to?),
    };
    let empty = || {
        let fault = item.error("window does not end after it begins");
        fault.hint("\"to\" is exclusive, and a day without a time means its 00:00. A day ends at 24:00.")
    };
    match (from, to) {
        (Edge::Weekly(from), Edge::Weekly(to)) if from == to || from % WEEK == to => Err(empty()),
        (Edge::Weekly(from), Edge::Weekly(to)) => Ok(Window::Weekly { from: from % WEEK, to }),
        (Edge::Absolute(from), Edge::Absolute(to)) if is_empty_in_every_zone(from, to) => Err(empty()),
        (Edge::Absolute(from), Edge::Absolute(to)) => Ok(Window::Absolute { from, to }),
        _ => Err(item
            .error("window cannot have both a weekday and a timestamp")
            .hint("Give \"from\" and \"to\" in the same form.")),
    }
}

fn is_empty_in_every_zone(from: Moment, to: Moment) -> bool {
    match (from, to) {
        (Moment::Wall(from), Moment::Wall(to)) | (Moment::Instant(from), Moment::Instant(to)) => to <= from,
        (Moment::Wall(from), Moment::Instant(to)) | (Moment::Instant(from), Moment::Wall(to)) => {
            to + DAY <= from
        }
    }
}

fn edge(field: &Field) -> Read<Edge> {
    let text = field.text("a timestamp, or a weekday and a time")?.trim();
    let fault = |what: &str, text: &str| field.error(format!("{what} \"{}\"", excerpt(text)));
    if !text.starts_with(char::is_alphabetic) {
        return timestamp(text)
            .map(Edge::Absolute)
            .ok_or_else(|| fault("invalid timestamp", text).hint(EDGE_HINT));
    }
    let (day, time) = text.split_once(char::is_whitespace).unwrap_or((text, "00:00"));
    let weekday = weekday(day).ok_or_else(|| {
        fault("unrecognized day", day).hint(suggest_day(day, &[]).unwrap_or_else(|| EDGE_HINT.to_owned()))
    })?;
    let time = time_of_day(time).ok_or_else(|| fault("invalid time of day", time).hint(EDGE_HINT))?;
    Ok(Edge::Weekly(i64::from(weekday.num_days_from_monday()) * DAY + time))
}
