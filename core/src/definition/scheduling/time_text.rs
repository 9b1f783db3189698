//! Times, dates and lengths of time as people write them, in microseconds. The server cannot read them
//! for us: it would apply the connection's `DateStyle` and zone.

use std::ops::RangeInclusive;

use chrono::NaiveDate;

use crate::calendar::{DAY, HOUR, MINUTE, Moment, SECOND, WEEK, midnight};

/// A number written with `length` digits and nothing else.
pub(super) fn digits(text: &str, length: RangeInclusive<usize>) -> Option<u32> {
    let is_number = length.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse().ok().filter(|_| is_number)
}

/// `2026-12-24`.
pub(super) fn date(text: &str) -> Option<NaiveDate> {
    let (year, rest) = text.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    let year = digits(year, 4..=4).filter(|&year| year > 0)?;
    NaiveDate::from_ymd_opt(year.try_into().ok()?, digits(month, 1..=2)?, digits(day, 1..=2)?)
}

/// `6:00`, `23:30:15.5`, `6pm`; at most `24:00`.
pub(super) fn time_of_day(text: &str) -> Option<i64> {
    let text = text.trim().to_ascii_lowercase();
    for (suffix, noon) in [("am", 0), ("pm", 12 * HOUR)] {
        if let Some(text) = text.strip_suffix(suffix).map(str::trim_end) {
            let time =
                digits(text, 1..=2).map(|hour| i64::from(hour) * HOUR).or_else(|| clock_reading(text))?;
            return (HOUR..13 * HOUR).contains(&time).then_some(time % (12 * HOUR) + noon);
        }
    }
    clock_reading(&text).filter(|&time| time <= DAY)
}

fn clock_reading(text: &str) -> Option<i64> {
    let (hours, rest) = text.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':').unwrap_or((rest, "00"));
    let (seconds, fraction) = seconds.split_once('.').unwrap_or((seconds, "0"));
    let sixtieths = |text| digits(text, 2..=2).filter(|&number| number < 60).map(i64::from);
    let micros = i64::from(digits(fraction, 1..=9)?) * SECOND / 10_i64.pow(fraction.len() as u32);
    Some(
        i64::from(digits(hours, 1..=2)?) * HOUR
            + sixtieths(minutes)? * MINUTE
            + sixtieths(seconds)? * SECOND
            + micros,
    )
}

/// A date, then perhaps a time, then perhaps an offset.
pub(super) fn timestamp(text: &str) -> Option<Moment> {
    let text = text.trim().to_ascii_lowercase();
    let Some((day, rest)) = text.split_once([' ', 't']) else {
        return Some(Moment::Wall(midnight(date(&text)?)));
    };
    let (time, offset) = rest.split_at(rest.find(['+', '-', 'z', 'u']).unwrap_or(rest.len()));
    let wall = midnight(date(day)?) + time_of_day(time)?;
    Some(if offset.is_empty() { Moment::Wall(wall) } else { Moment::Instant(wall - utc_offset(offset)?) })
}

/// `z`, `utc`, `+02`, `-0530`, `+05:30`.
fn utc_offset(text: &str) -> Option<i64> {
    if matches!(text, "z" | "utc") {
        return Some(0);
    }
    let size = text.strip_prefix(['+', '-'])?;
    let size = match size.len() {
        1 | 2 => clock_reading(&format!("{size}:00")),
        4 if !size.contains(':') => clock_reading(&format!("{}:{}", size.get(..2)?, size.get(2..)?)),
        _ => clock_reading(size),
    };
    size.filter(|&size| size < 16 * HOUR).map(|size| if text.starts_with('-') { -size } else { size })
}

/// `90 minutes`, `1h30m`, `1.5 hours`, `hour`, `01:30`, `PT5M`.
pub fn duration(text: &str) -> Option<i64> {
    let text = text.trim().to_ascii_lowercase();
    if let Some(iso) = text.strip_prefix('p').filter(|iso| iso.contains(|it: char| it.is_ascii_digit())) {
        let (days, time) = iso.split_once('t').unwrap_or((iso, ""));
        // Before the T, an M is a month.
        return Some(sum_of_amounts(&days.replace('m', "month"))?.saturating_add(sum_of_amounts(time)?));
    }
    clock_reading(&text)
        .or_else(|| unit(&text))
        .or_else(|| sum_of_amounts(&text).filter(|_| !text.is_empty()))
}

fn sum_of_amounts(mut text: &str) -> Option<i64> {
    let mut total = 0.0;
    while !text.is_empty() {
        let (number, rest) = text.split_at(text.find(|it: char| !it.is_ascii_digit() && it != '.')?);
        let rest = rest.trim_start();
        let (name, rest) =
            rest.split_at(rest.find(|it: char| !it.is_ascii_alphabetic()).unwrap_or(rest.len()));
        total += number.parse::<f64>().ok()? * unit(name)? as f64;
        text = rest.trim_start_matches([' ', ',']);
    }
    Some(total.round() as i64)
}

/// Units that no schedule can use are known too, so that the error can say "too long" or "too short".
fn unit(name: &str) -> Option<i64> {
    Some(match name {
        "ms" | "millisecond" | "milliseconds" => SECOND / 1000,
        "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
        "m" | "min" | "mins" | "minute" | "minutes" => MINUTE,
        "h" | "hr" | "hrs" | "hour" | "hours" => HOUR,
        "d" | "day" | "days" => DAY,
        "w" | "week" | "weeks" => WEEK,
        "month" | "months" => 30 * DAY,
        "y" | "year" | "years" => 365 * DAY,
        _ => return None,
    })
}

/// Whether text is in one of a form's formats, written so that no setting changes its meaning.
pub fn has_format(text: &str, format: &str) -> bool {
    let has_date = || text.get(..10).and_then(date).is_some();
    match format {
        "date" => text.len() == 10 && has_date(),
        "time" => clock_reading(text).is_some_and(|time| time <= DAY),
        "date-time" => has_date() && timestamp(text).is_some(),
        "duration" => duration(text).is_some(),
        _ => {
            text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
                && text.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-')
        }
    }
}
