//! The `days` of a day plan, and the names of weekdays.

use chrono::{Weekday, WeekdaySet};

use super::time_text::{date, digits};
use crate::calendar::Days;
use crate::definition::field::Field;
use crate::definition::reader::{Read, Reader};
use crate::definition::{Diagnostic, did_you_mean, excerpt};

const NAMES: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const WEEKEND: WeekdaySet = WeekdaySet::from_array([Weekday::Sat, Weekday::Sun]);

pub(super) fn days(reader: &mut Reader, list: &Field) -> Read<Days> {
    if list.items().is_empty() {
        return Err(list.error("day plan has no days"));
    }
    let mut days = Days::default();
    reader.each(list, |_, item| {
        let mut words = item.text("a day")?.split(',').map(str::trim);
        words
            .try_for_each(|word| add(&mut days, &word.to_lowercase()).ok_or_else(|| unrecognized(item, word)))
    });
    Ok(days)
}

fn add(days: &mut Days, word: &str) -> Option<()> {
    if word == "last" {
        days.last_of_month = true;
    } else if let Some(weekdays) = weekdays(word) {
        days.weekdays = days.weekdays.union(weekdays);
    } else if let Some(day) = day_of_month(word) {
        days.of_month.insert(day);
    } else {
        days.dates.insert(date(word)?);
    }
    Some(())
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
    if word.starts_with(|first: char| first.is_ascii_digit()) {
        let fault = item.error(format!("invalid day \"{}\"", excerpt(word)));
        return fault.hint(
            "Write a day of the month from 1 to 31, \"last\", or a date that exists, as in 2026-12-24.",
        );
    }
    let wrong = word.split('-').map(str::trim).find(|part| weekday(part).is_none()).unwrap_or(word);
    let hint = suggest_day(wrong, &["all", "last", "weekdays", "weekends"]).unwrap_or_else(|| {
        "Write \"all\", \"weekdays\", \"weekends\", a weekday, a day of the month, \"last\" or a date."
            .to_owned()
    });
    item.error(format!("unrecognized day \"{}\"", excerpt(word))).hint(hint)
}
