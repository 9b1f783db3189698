//! A business calendar.

use std::ops::Range;

use super::days::day_plans;
use super::time_text::time_of_day;
use super::{Outcome, ZoneName, check_length, own_name, read_document, time_zone};
use crate::calendar::{DAY, OpeningHours, SECOND};
use crate::definition::excerpt;
use crate::definition::field::Field;
use crate::definition::reader::{Read, Reader};

const MAX_SPANS: usize = 100;

#[derive(Debug)]
pub struct Calendar {
    pub name: String,
    pub time_zone: ZoneName,
    pub hours: OpeningHours,
}

pub fn read_calendar(source: &str) -> Outcome<Calendar> {
    let (calendar, findings) = read_document(source, |reader, top| {
        let keys = reader.keys(top, "a calendar", &["name", "description", "time_zone", "day_plans"])?;
        let (name, time_zone) = (own_name(reader, &keys, top, "calendar"), time_zone(reader, &keys, top));
        let list = keys.required("day_plans", top, "calendar")?;
        let key = ("hours", "Write them as in \"09:00-17:00\", or \"hours: []\" for closed days.");
        let Some(plans) = day_plans(reader, list, key, spans)? else { return Ok(None) };
        if let Some((_, item)) =
            plans.iter().zip(list.items()).find(|((days, _), _)| !days.business.is_empty())
        {
            let fault = item.error("a calendar's own days cannot be business days");
            return Err(
                fault.hint("The days that have hours are its business days. Write \"weekdays\", say.")
            );
        }
        let hours = OpeningHours::new(&plans).ok_or_else(|| {
            list.error("calendar never opens")
                .hint("No day has hours. The first plan that matches a day decides it.")
        })?;
        Ok(Some(Calendar { name, time_zone, hours }))
    })?;
    Ok((calendar.expect("only an error leaves it out"), findings))
}

fn spans(reader: &mut Reader, list: &Field) -> Read<Vec<Range<i64>>> {
    check_length(list, MAX_SPANS, "spans of hours")?;
    let by_item = reader.each(list, |_, item| {
        let texts = item.text("hours such as \"09:00-17:00\"")?.split(',');
        texts.map(|text| span(item, text.trim())).collect::<Read<Vec<_>>>()
    });
    Ok(by_item.concat())
}

fn span(item: &Field, text: &str) -> Read<Range<i64>> {
    let invalid = |hint| Err(item.error(format!("invalid hours \"{}\"", excerpt(text))).hint(hint));
    let time = |text| time_of_day(text).filter(|time| time % SECOND == 0);
    match text.split_once(['-', '\u{2013}']).and_then(|(from, to)| time(from).zip(time(to))) {
        None => invalid("Write them as in \"09:00-17:00\". A closed day has \"hours: []\"."),
        Some((DAY, _)) => invalid("Only an end can be 24:00. A day begins at 00:00."),
        Some((from, to)) if from == to => invalid("They end as they begin. A whole day is \"00:00-24:00\"."),
        // As in "9:00-5:00", which is more likely a day's work than a shift of 20 hours.
        Some((from, to)) if to < from && from < DAY / 2 && is_ambiguous(text) => {
            invalid("Write an afternoon as in \"17:00\" or \"5pm\", and the next morning as in \"05:00\".")
        }
        Some((from, to)) => Ok(from..if to < from { to + DAY } else { to }),
    }
}

/// Whether its end has one digit for the hour, and no `am`.
fn is_ambiguous(span: &str) -> bool {
    let end = span.rsplit(['-', '\u{2013}']).next().unwrap_or(span).trim();
    end.find(':') == Some(1) && !end.ends_with(['m', 'M'])
}
