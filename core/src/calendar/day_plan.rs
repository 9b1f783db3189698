//! Day plans: which days, and what times on them.

use std::collections::BTreeSet;

use chrono::{Datelike, NaiveDate, WeekdaySet};

use super::Times;

#[derive(Clone, Debug)]
pub struct DayPlan {
    pub days: Days,
    pub times: Vec<Times>,
}

/// A day matches if any part does.
#[derive(Clone, Debug, Default)]
pub struct Days {
    pub weekdays: WeekdaySet,
    /// A month that is too short has no such day.
    pub of_month: BTreeSet<u32>,
    pub last_of_month: bool,
    pub dates: BTreeSet<NaiveDate>,
}

impl Days {
    pub(super) fn matches(&self, day: NaiveDate) -> bool {
        self.matches_by_rule(day) || self.dates.contains(&day)
    }

    /// Leaving `dates` aside.
    pub(super) fn matches_by_rule(&self, day: NaiveDate) -> bool {
        self.weekdays.contains(day.weekday())
            || self.of_month.contains(&day.day())
            || (self.last_of_month && day.day() == u32::from(day.num_days_in_month()))
    }

    pub fn add(&mut self, other: &Self) {
        self.weekdays = self.weekdays.union(other.weekdays);
        self.of_month.extend(&other.of_month);
        self.last_of_month |= other.last_of_month;
        self.dates.extend(&other.dates);
    }

    /// Whether every day of `other` is among these.
    pub fn covers(&self, other: &Self) -> bool {
        let has = |day: u32| self.of_month.contains(&day) || (day == 31 && self.last_of_month);
        self.weekdays == WeekdaySet::ALL
            || (1..=31).all(has)
            || (other.weekdays.is_subset(self.weekdays)
                && other.of_month.iter().copied().all(has)
                && (!other.last_of_month || self.last_of_month || (28..=31).all(has))
                && other.dates.iter().all(|&date| self.matches(date)))
    }
}
