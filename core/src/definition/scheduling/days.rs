//! Day plans and their `days`, with the names of weekdays and months.

use chrono::{NaiveDate, Weekday, WeekdaySet};

use super::check_length;
use super::time_text::{date, digits};
use crate::calendar::{BusinessDay, Days};
use crate::definition::field::Field;
use crate::definition::reader::{Read, Reader};
use crate::definition::{Diagnostic, Severity, did_you_mean, excerpt};

const MAX_DAY_PLANS: usize = 1000;
const NAMES: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKEND: WeekdaySet = WeekdaySet::from_array([Weekday::Sat, Weekday::Sun]);

fn days(reader: &mut Reader, list: &Field) -> Read<Days> {
    if list.items().is_empty() {
        return Err(list.error("day plan has no days"));
    }
    let mut days = Days::default();
    let mut follows_month = false;
    reader.each(list, |_, item| {
        item.text("a day")?.split(',').map(str::trim).try_for_each(|written| {
            let word = written.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
            if std::mem::replace(&mut follows_month, yearly_date(&word).is_some())
                && day_of_month(&word).is_some()
            {
                let fault = item.error(format!("day \"{word}\" would be that of every month"));
                return Err(
                    fault.hint("Name its month too. For every month, put it before the yearly dates.")
                );
            }
            add(&mut days, &word).ok_or_else(|| unrecognized(item, written))
        })
    });
    Ok(days)
}

/// The days of each plan in a list, with what `read` makes of its key `other`. None after a fault, since
/// warnings about what is left of the plans would mislead.
pub(super) fn day_plans<T>(
    reader: &mut Reader,
    list: &Field,
    (other, if_missing): (&str, &str),
    read: fn(&mut Reader, &Field) -> Read<T>,
) -> Read<Option<Vec<(Days, T)>>> {
    check_length(list, MAX_DAY_PLANS, "day plans")?;
    let faults = reader.diagnostics.len();
    let plans = reader.each(list, |reader, item| {
        let keys = reader.keys(item, "a day plan", &["days", other, "description"])?;
        let required = |key, hint| keys.required(key, item, "day plan").map_err(|fault| fault.hint(hint));
        let days = required("days", "Write \"days: all\" for every day.").and_then(|list| days(reader, list));
        Ok((reader.keep(days).unwrap_or_default(), read(reader, required(other, if_missing)?)?))
    });
    if reader.diagnostics.iter().skip(faults).any(Diagnostic::is_fatal) {
        return Ok(None);
    }
    let mut decided = Days::default();
    for ((days, _), item) in plans.iter().zip(list.items()) {
        let fault = match decided.covers(days) {
            true => Some("day plan never applies"),
            false => (!days.yearly.is_empty() && decided.weekdays.len() > 3)
                .then_some("day plan does not apply in most years"),
        };
        if let Some(fault) = fault {
            let warning = Diagnostic::new(Severity::Warning, &item.place, fault);
            reader.report(warning.hint("The first plan that matches a day decides it. Move this one up."));
        }
        decided.add(days);
    }
    Ok(Some(plans))
}

fn add(days: &mut Days, word: &str) -> Option<()> {
    if word == "last" {
        days.last_of_month = true;
    } else if let Some(weekdays) = weekdays(word) {
        days.weekdays = days.weekdays.union(weekdays);
    } else if let Some(day) = day_of_month(word) {
        days.of_month.insert(day);
    } else if let Some(date) = yearly_date(word) {
        days.yearly.insert(date);
    } else if let Some(which) = business_day(word) {
        days.business.insert(which);
    } else {
        days.dates.insert(date(word)?);
    }
    Some(())
}

fn business_day(word: &str) -> Option<BusinessDay> {
    match word.strip_suffix(" days").or(word.strip_suffix(" day")).unwrap_or(word) {
        "business" => Some(BusinessDay::Any),
        "first business" => Some(BusinessDay::First),
        "last business" => Some(BusinessDay::Last),
        _ => None,
    }
}

/// A name, or its first three letters or more.
fn month(word: &str) -> Option<u32> {
    MONTHS.iter().zip(1..).find(|(name, _)| word.len() >= 3 && name.starts_with(word)).map(|it| it.1)
}

/// `december 25` or `25th dec`.
fn yearly_date(word: &str) -> Option<(u32, u32)> {
    let (first, second) = word.split_once(' ')?;
    let date = month(first).zip(day_of_month(second)).or(month(second).zip(day_of_month(first)));
    date.filter(|&(month, day)| NaiveDate::from_ymd_opt(2000, month, day).is_some())
}

fn weekdays(word: &str) -> Option<WeekdaySet> {
    Some(match word {
        "all" | "daily" => WeekdaySet::ALL,
        "weekdays" | "weekday" => WeekdaySet::ALL.difference(WEEKEND),
        "weekends" | "weekend" => WEEKEND,
        _ => {
            let (first, last) = word.split_once('-').unwrap_or((word, word));
            let (first, last) = (weekday(first.trim())?, weekday(last.trim())?);
            std::iter::successors(Some(first), |&day| (day != last).then(|| day.succ())).collect()
        }
    })
}

/// A name in any case, its plural, or its first three letters or more.
pub(super) fn weekday(word: &str) -> Option<Weekday> {
    let word = word.to_lowercase();
    let fits =
        |name: &&str| word.len() >= 3 && (name.starts_with(&word) || word.strip_suffix('s') == Some(name));
    NAMES.into_iter().find(fits)?.parse().ok()
}

/// `1` or `1st`. There are no ranges, since `12-25` may well mean Christmas.
fn day_of_month(word: &str) -> Option<u32> {
    let number = ["st", "nd", "rd", "th"].iter().find_map(|suffix| word.strip_suffix(suffix)).unwrap_or(word);
    digits(number, 1..=2).filter(|day| (1..=31).contains(day))
}

/// A hint that names the weekday, or one of `others`, that `word` is a slip for.
pub(super) fn suggest_day(word: &str, others: &[&str]) -> Option<String> {
    did_you_mean(word, NAMES.into_iter().chain(others.iter().copied()))
        .or_else(|| did_you_mean(word, NAMES.map(|name| &name[..3])))
}

fn unrecognized(item: &Field, word: &str) -> Diagnostic {
    if word.contains(|it: char| it.is_ascii_digit()) {
        let fault = item.error(format!("invalid day \"{}\"", excerpt(word)));
        return fault.hint(
            "Write a day of the month from 1 to 31, \"last\", or a date that exists, as in 2026-12-24 or \"december 24\".",
        );
    }
    let wrong = word.split('-').map(str::trim).find(|part| weekday(part).is_none()).unwrap_or(word);
    let hint = suggest_day(
        wrong,
        &["all", "last", "weekdays", "weekends", "business", "first business", "last business"],
    )
    .unwrap_or_else(|| {
        "Write \"all\", \"weekdays\", \"weekends\", a weekday, a day of the month, \"last\" or a date."
            .to_owned()
    });
    item.error(format!("unrecognized day \"{}\"", excerpt(word))).hint(hint)
}
