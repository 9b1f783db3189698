//! A group's `schedule`.

use super::days::day_plans;
use super::time_text::{duration, time_of_day};
use super::{ZoneName, check_length};
use crate::calendar::{ClockChanges, DAY, DayPlan, SECOND, Schedule, Times};
use crate::definition::field::Field;
use crate::definition::reader::{Read, Reader};
use crate::definition::{Diagnostic, Place, Severity, excerpt};

const KEYS: &[&str] =
    &["time_zone", "calendar", "day_plans", "cron", "overlap", "missed", "dst_gap", "dst_repeat"];
const MAX_TIMES: usize = 1440;
const MAX_CRON_BYTES: usize = 1000;

#[derive(Clone, Debug)]
pub struct GroupSchedule {
    /// Without one, it is the calendar's, or else UTC.
    pub time_zone: Option<ZoneName>,
    pub calendar: Option<(String, Place)>,
    pub runs: Schedule,
    pub overlap: Overlap,
    pub missed: Missed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Overlap {
    Skip,
    Queue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Missed {
    Once,
    Skip,
    All,
}

/// None if a day plan has a fault, which is reported.
pub(super) fn schedule(reader: &mut Reader, field: &Field) -> Read<Option<GroupSchedule>> {
    let keys = reader.keys(field, "a schedule", KEYS)?;
    let time_zone = reader.optional(keys.get("time_zone"), |_, field| ZoneName::read(field));
    let calendar = reader.optional(keys.get("calendar"), Reader::calendar_name);
    let overlap = reader.choice(&keys, "overlap").unwrap_or(Overlap::Skip);
    let missed = reader.choice(&keys, "missed").unwrap_or(Missed::Once);
    let changes = ClockChanges {
        gap: reader.choice(&keys, "dst_gap").unwrap_or_default(),
        repeat: reader.choice(&keys, "dst_repeat").unwrap_or_default(),
    };
    let (runs, rule, why_never) = match (keys.get("day_plans"), keys.get("cron")) {
        (Some(list), None) => {
            let key = ("times", "Write \"times: []\" for days without a run.");
            let Some(plans) = day_plans(reader, list, key, times)? else { return Ok(None) };
            let plans = plans.into_iter().map(|(days, times)| DayPlan { days, times }).collect();
            let why = "No day has a time. The first plan that matches a day decides it.";
            (Schedule::from_day_plans(plans, changes), list, why)
        }
        (None, Some(pattern)) => (cron(pattern, changes)?, pattern, "None of its months has such a day."),
        (Some(_), Some(pattern)) => {
            return Err(pattern.error("schedule cannot have both \"day_plans\" and \"cron\""));
        }
        (None, None) => return Err(field.error("schedule has no \"day_plans\" or \"cron\"")),
    };
    match (&calendar, runs.has_business_days()) {
        (None, true) if keys.get("calendar").is_none() => {
            let fault = field.error("schedule has business days but no \"calendar\"");
            return Err(fault.hint("Name one that wf_define_calendar has defined."));
        }
        (Some((_, place)), false) => {
            let warning = Diagnostic::new(
                Severity::Warning,
                place,
                "schedule also runs on days that the calendar closes",
            );
            reader.report(warning.hint("To keep to its open days, use a day plan with \"days: business\"."));
        }
        _ => {}
    }
    if !runs.can_ever_run() {
        reader.report(
            Diagnostic::new(Severity::Warning, &rule.place, "schedule can never run").hint(why_never),
        );
    }
    Ok(Some(GroupSchedule { time_zone, calendar, runs, overlap, missed }))
}

fn cron(field: &Field, changes: ClockChanges) -> Read<Schedule> {
    let text = field.text("a cron pattern such as \"30 6 * * mon-fri\"")?;
    if text.len() > MAX_CRON_BYTES {
        let message = format!("cron pattern is longer than {MAX_CRON_BYTES} bytes");
        return Err(Diagnostic::new(Severity::Limit, &field.place, message));
    }
    Schedule::from_cron(text, changes).map_err(|reason| {
        field.error(format!("invalid cron pattern \"{}\": {reason}", excerpt(text))).hint(
            "The fields are minute (0-59), hour (0-23), day of the month (1-31 or L), month (1-12 or \
             jan-dec) and weekday (0-7 or sun-sat).",
        )
    })
}

fn times(reader: &mut Reader, list: &Field) -> Read<Vec<Times>> {
    check_length(list, MAX_TIMES, "times")?;
    Ok(reader.each(
        list,
        |reader, item| {
            if item.is_map() { range(reader, item) } else { time(item, false).map(Times::At) }
        },
    ))
}

fn range(reader: &mut Reader, item: &Field) -> Read<Times> {
    let keys = reader.keys(item, "a range of times", &["every", "from", "to"])?;
    let from = reader.optional(keys.get("from"), |_, field| time(field, false)).unwrap_or(0);
    let to = reader.optional(keys.get("to"), |_, field| time(field, true)).unwrap_or(DAY);
    let period = period(keys.required("every", item, "range of times")?)?;
    if from > to {
        let fault = item.error("range of times ends before it begins");
        return Err(fault.hint("A range stays within its day. List two: one to 24:00 and one from 00:00."));
    }
    Ok(Times::Every { period, from, to })
}

fn time(field: &Field, is_end: bool) -> Read<i64> {
    let text = field.text("a time of day such as \"06:00\"")?;
    let invalid = |hint| Err(field.error(format!("invalid time of day \"{}\"", excerpt(text))).hint(hint));
    match time_of_day(text) {
        Some(DAY) if !is_end => invalid("Only \"to\" can be 24:00. A day begins at 00:00."),
        Some(time) if time % SECOND == 0 => Ok(time),
        _ if text.starts_with("every") => invalid("Write a range as a map, as in {every: 15 minutes}."),
        _ => invalid("Write hours and minutes, as in \"6:00\" or \"23:30\". Several times go in a list."),
    }
}

fn period(field: &Field) -> Read<i64> {
    let text = field.text("an interval such as \"90 minutes\"")?;
    let fault = |what: &str| field.error(format!("interval \"{}\" {what}", excerpt(text)));
    let example = "Write it as in \"30 seconds\", \"15m\", \"1 hour 30 minutes\" or \"PT5M\".";
    match duration(text) {
        Some(period) if period > DAY => Err(fault("is longer than a day")
            .hint("\"every\" repeats within a day. Choose the days with \"days\", or use \"cron\".")),
        Some(..SECOND) => Err(fault("is shorter than a second")),
        Some(period) if period % SECOND != 0 => Err(fault("is not a whole number of seconds")),
        Some(period) => Ok(period),
        None if field.as_number().is_some() => Err(fault("has no unit").hint(example)),
        None => Err(field.error(format!("invalid interval \"{}\"", excerpt(text))).hint(example)),
    }
}
