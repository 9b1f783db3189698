//! A business calendar's days and hours, in wall time.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use chrono::{Datelike, NaiveDate, Weekday};

use super::day_plan::{every_kind_of_day, is_last_of_month};
use super::zone::{FIRST_DAY, LAST_DAY};
use super::{BusinessDay, Days};
use crate::interrupts::checkpoint;

const NO_PLAN: usize = usize::MAX;

/// The tables give the first plan that names a day in that way, so a day costs the same however many plans
/// there are.
#[derive(Debug)]
pub struct OpeningHours {
    /// By plan, in order and apart. They count from the day's midnight, and may end on the next day.
    spans: Vec<Vec<Range<i64>>>,
    by_weekday: [usize; 7],
    /// By month and day.
    by_day_of_year: [[usize; 32]; 13],
    on_last_of_month: usize,
    by_date: BTreeMap<NaiveDate, usize>,
    /// No day outside it is open.
    range: RangeInclusive<NaiveDate>,
}

fn joined(mut spans: Vec<Range<i64>>) -> Vec<Range<i64>> {
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, span| {
        let touches = next.start <= span.end;
        if touches {
            span.end = span.end.max(next.end);
        }
        touches
    });
    spans
}

impl OpeningHours {
    /// The first plan that matches a day decides it. None if no day is open.
    pub fn new(plans: &[(Days, Vec<Range<i64>>)]) -> Option<Self> {
        let mut hours = Self {
            spans: plans.iter().map(|(_, spans)| joined(spans.clone())).collect(),
            by_weekday: [NO_PLAN; 7],
            by_day_of_year: [[NO_PLAN; 32]; 13],
            on_last_of_month: NO_PLAN,
            by_date: BTreeMap::new(),
            range: FIRST_DAY..=LAST_DAY,
        };
        for (plan, (days, _)) in plans.iter().enumerate().rev() {
            days.weekdays.iter(Weekday::Mon).for_each(|day| hours.by_weekday[day as usize] = plan);
            let monthly = days.of_month.iter().flat_map(|&day| (1..=12).map(move |month| (month, day)));
            for (month, day) in monthly.chain(days.yearly.iter().copied()) {
                hours.by_day_of_year[month as usize][day as usize] = plan;
            }
            if days.last_of_month {
                hours.on_last_of_month = plan;
            }
            hours.by_date.extend(days.dates.iter().map(|&date| (date, plan)));
        }
        if every_kind_of_day().all(|day| hours.of_plan(hours.plan_by_rule(day)).is_empty()) {
            let mut open = hours.by_date.keys().copied().filter(|&day| hours.is_open_on(day));
            let first = open.next()?;
            hours.range = first..=open.next_back().unwrap_or(first);
        }
        Some(hours)
    }

    fn of_plan(&self, plan: usize) -> &[Range<i64>] {
        self.spans.get(plan).map_or(&[], |spans| spans)
    }

    fn plan_by_rule(&self, day: NaiveDate) -> usize {
        let by_place = self.by_day_of_year[day.month() as usize][day.day() as usize];
        let as_last = if is_last_of_month(day) { self.on_last_of_month } else { NO_PLAN };
        self.by_weekday[day.weekday() as usize].min(by_place).min(as_last)
    }

    pub(super) fn on(&self, day: NaiveDate) -> &[Range<i64>] {
        self.of_plan(self.plan_by_rule(day).min(self.by_date.get(&day).copied().unwrap_or(NO_PLAN)))
    }

    fn is_open_on(&self, day: NaiveDate) -> bool {
        !self.on(day).is_empty()
    }

    /// Both ends are inclusive.
    pub(super) fn open_days(
        &self,
        first: NaiveDate,
        last: NaiveDate,
    ) -> impl DoubleEndedIterator<Item = NaiveDate> {
        let (first, last) = (first.max(*self.range.start()), last.min(*self.range.end()));
        let days = (first.to_epoch_days()..=last.to_epoch_days()).filter_map(NaiveDate::from_epoch_days);
        days.inspect(|_| checkpoint()).filter(|&day| self.is_open_on(day))
    }

    pub(super) fn has_as(&self, day: NaiveDate, which: BusinessDay) -> bool {
        let in_month = |number| day.with_day(number).expect("the month has it");
        let mut month = self.open_days(in_month(1), in_month(day.num_days_in_month().into()));
        match which {
            BusinessDay::Any => self.is_open_on(day),
            BusinessDay::First => month.next() == Some(day),
            BusinessDay::Last => month.next_back() == Some(day),
        }
    }
}
