//! Day plans: which days, and what times on them.

use std::collections::BTreeSet;

use chrono::{Datelike, NaiveDate, WeekdaySet};

use super::Times;

#[derive(Clone, Debug)]
pub struct DayPlan {
    pub days: Days,
    pub times: Vec<Times>,
}

/// A day that a business calendar decides. The first and the last are those of a month.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum BusinessDay {
    Any,
    First,
    Last,
}

/// A day matches if any part does.
#[derive(Clone, Debug, Default)]
pub struct Days {
    pub weekdays: WeekdaySet,
    /// A month that is too short has no such day.
    pub of_month: BTreeSet<u32>,
    pub last_of_month: bool,
    /// Each as its month and day.
    pub yearly: BTreeSet<(u32, u32)>,
    pub dates: BTreeSet<NaiveDate>,
    pub business: BTreeSet<BusinessDay>,
}

/// In 28 years every date, 29 February too, falls on every weekday.
pub(super) fn every_kind_of_day() -> impl Iterator<Item = NaiveDate> {
    NaiveDate::default().iter_days().take_while(|day| day.year() < NaiveDate::default().year() + 28)
}

pub(super) fn is_last_of_month(day: NaiveDate) -> bool {
    day.day() == u32::from(day.num_days_in_month())
}

impl Days {
    /// Leaving `business` aside.
    pub(super) fn matches(&self, day: NaiveDate) -> bool {
        self.matches_by_rule(day) || self.dates.contains(&day)
    }

    /// Leaving `dates` aside too.
    pub(super) fn matches_by_rule(&self, day: NaiveDate) -> bool {
        self.weekdays.contains(day.weekday())
            || self.of_month.contains(&day.day())
            || self.yearly.contains(&(day.month(), day.day()))
            || (self.last_of_month && is_last_of_month(day))
    }

    pub fn add(&mut self, other: &Self) {
        self.weekdays = self.weekdays.union(other.weekdays);
        self.of_month.extend(&other.of_month);
        self.last_of_month |= other.last_of_month;
        self.yearly.extend(&other.yearly);
        self.dates.extend(&other.dates);
        self.business.extend(&other.business);
    }

    /// Whether every day of `other` is among these.
    pub fn covers(&self, other: &Self) -> bool {
        let has = |day: u32| self.of_month.contains(&day) || (day == 31 && self.last_of_month);
        self.weekdays == WeekdaySet::ALL
            || (1..=31).all(has)
            || (other.weekdays.is_subset(self.weekdays)
                && other.of_month.iter().copied().all(has)
                && (!other.last_of_month || self.last_of_month || (28..=31).all(has))
                && other.yearly.iter().all(|date| self.yearly.contains(date) || has(date.1))
                && (self.business.contains(&BusinessDay::Any) || other.business.is_subset(&self.business))
                && other.dates.iter().all(|&date| self.matches(date)))
    }
}
