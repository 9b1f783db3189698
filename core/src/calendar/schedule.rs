//! A schedule, and the search for its runs. The search goes day by day. A day's runs lie within 24 hours
//! of its wall times, and around a clock change they may mingle with the next day's or fall on them.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::rc::Rc;

use chrono::{Datelike, NaiveDate};

use super::cron::Cron;
use super::day_plan::every_kind_of_day;
use super::times::Series;
use super::zone::{Clock, LAST_DAY, day_of, offset};
use super::{BusinessDay, ClockChanges, DAY, DayPlan, OpeningHours, Times, Zone, midnight};
use crate::interrupts::checkpoint;

#[derive(Clone, Debug)]
pub struct Schedule {
    rule: Rule,
    changes: ClockChanges,
    /// All the days that have times, unless such days come round for ever. It spares a search through
    /// thousands of empty years.
    only_days: Option<BTreeSet<NaiveDate>>,
    /// It says which days are business days.
    hours: Option<Rc<OpeningHours>>,
}

#[derive(Clone, Debug)]
enum Rule {
    DayPlans(Vec<DayPlan>),
    Cron(Box<Cron>),
}

impl Schedule {
    /// The first plan that matches a day decides it.
    pub fn from_day_plans(plans: Vec<DayPlan>, changes: ClockChanges) -> Self {
        let recurs = plans.iter().any(|plan| !plan.days.business.is_empty() && !plan.times.is_empty())
            || every_kind_of_day().any(|day| {
                checkpoint();
                plans
                    .iter()
                    .find(|plan| plan.days.matches_by_rule(day))
                    .is_some_and(|plan| !plan.times.is_empty())
            });
        let dates: Option<Vec<_>> =
            (!recurs).then(|| plans.iter().flat_map(|plan| &plan.days.dates).copied().collect());
        let all = Self { rule: Rule::DayPlans(plans), changes, only_days: None, hours: None };
        let only_days =
            dates.map(|dates| dates.into_iter().filter(|&day| !all.times_on(day).is_empty()).collect());
        Self { only_days, ..all }
    }

    /// The error says what is wrong with the pattern.
    pub fn from_cron(pattern: &str, changes: ClockChanges) -> Result<Self, String> {
        let all =
            Self { rule: Rule::Cron(Box::new(Cron::parse(pattern)?)), changes, only_days: None, hours: None };
        let recurs = every_kind_of_day().any(|day| !all.times_on(day).is_empty());
        Ok(Self { only_days: (!recurs).then(BTreeSet::new), ..all })
    }

    pub fn with_business_days(self, hours: Rc<OpeningHours>) -> Self {
        Self { hours: Some(hours), ..self }
    }

    pub fn has_business_days(&self) -> bool {
        matches!(&self.rule, Rule::DayPlans(plans) if plans.iter().any(|plan| !plan.days.business.is_empty()))
    }

    /// Whether the two are runs on the first business day of one month, or on the last, as the calendar once was and now is.
    pub fn has_moved_to(&self, zone: &dyn Zone, earlier: i64, run: i64) -> bool {
        let [was, day] = [earlier, run].map(|instant| day_of(instant + offset(instant, zone)));
        let which = if day.day() <= 15 { BusinessDay::First } else { BusinessDay::Last };
        let is_named = matches!(&self.rule, Rule::DayPlans(plans) if plans.iter().any(|plan| plan.days.business.contains(&which)));
        is_named
            && (was.with_day(1), was.day() <= 15) == (day.with_day(1), day.day() <= 15)
            && self.hours.as_ref().is_some_and(|hours| hours.has_as(day, which))
            && self.runs_from(zone, earlier).next() != Some(earlier)
    }

    fn times_on(&self, day: NaiveDate) -> &[Times] {
        let is_business = |which| self.hours.as_ref().is_some_and(|hours| hours.has_as(day, which));
        let applies =
            |plan: &&DayPlan| plan.days.matches(day) || plan.days.business.iter().copied().any(is_business);
        match &self.rule {
            Rule::DayPlans(plans) => plans.iter().find(applies).map_or(&[], |plan| &plan.times),
            Rule::Cron(cron) if cron.matches(day) => &cron.times,
            Rule::Cron(_) => &[],
        }
    }

    /// Whether any day, past or future, has a time.
    pub fn can_ever_run(&self) -> bool {
        self.only_days.as_ref().is_none_or(|days| !days.is_empty())
    }

    /// Strictly increasing.
    pub fn runs_from(&self, zone: &dyn Zone, from_inclusive: i64) -> impl Iterator<Item = i64> {
        let mut days = self.days_with_times(day_of(from_inclusive.saturating_sub(DAY)), LAST_DAY).peekable();
        let mut pending = BinaryHeap::<Reverse<Series>>::new();
        let mut from = from_inclusive;
        std::iter::from_fn(move || {
            loop {
                checkpoint();
                let soonest = pending.peek().map_or(i64::MAX, |Reverse(series)| series.first);
                if let Some(day) = days.next_if(|&day| midnight(day) - DAY <= soonest) {
                    let runs = self.runs_on(day, zone).into_iter();
                    pending.extend(runs.filter_map(|series| series.within(from, i64::MAX)).map(Reverse));
                    continue;
                }
                let Reverse(series) = pending.pop()?;
                let is_new = series.first >= from;
                from = series.first + 1;
                pending.extend(series.within(from, i64::MAX).map(Reverse));
                if is_new {
                    return Some(series.first);
                }
            }
        })
    }

    /// Searches backwards, so the length of the range does not matter.
    pub fn last_run_in(&self, zone: &dyn Zone, from_inclusive: i64, to_inclusive: i64) -> Option<i64> {
        if from_inclusive > to_inclusive {
            return None;
        }
        let first = day_of(from_inclusive.saturating_sub(DAY));
        let mut latest = None;
        for day in self.days_with_times(first, day_of(to_inclusive.saturating_add(DAY))).rev() {
            if latest >= Some(midnight(day) + 2 * DAY) {
                break;
            }
            let runs = self.runs_on(day, zone).into_iter();
            let ends = runs.filter_map(|series| Some(series.within(from_inclusive, to_inclusive)?.last));
            latest = latest.max(ends.max());
        }
        latest
    }

    /// `first <= last`, both inclusive.
    fn days_with_times(
        &self,
        first: NaiveDate,
        last: NaiveDate,
    ) -> Box<dyn DoubleEndedIterator<Item = NaiveDate> + '_> {
        if let Some(days) = &self.only_days {
            return Box::new(days.range(first..=last).copied());
        }
        let days = (first.num_days_from_ce()..=last.num_days_from_ce())
            .filter_map(NaiveDate::from_num_days_from_ce_opt);
        Box::new(days.inspect(|_| checkpoint()).filter(|&day| !self.times_on(day).is_empty()))
    }

    fn runs_on(&self, day: NaiveDate, zone: &dyn Zone) -> Vec<Series> {
        checkpoint();
        let midnight = midnight(day);
        let clock = Clock::for_day_from(midnight, zone);
        let mut runs = Vec::new();
        for times in self.times_on(day) {
            times.resolve(midnight, &clock, self.changes, &mut runs);
        }
        runs
    }
}
