//! Schedules, suspension windows and business time. Pure: the time and the zone's rules are arguments.
//!
//! An *instant* counts microseconds since 1970 UTC. A *wall time* is the same count as a local clock
//! shows it, so a clock change makes some wall times happen twice and others never. Lengths and times of
//! day are microseconds too. The calendar covers the years 1 to 9999.

mod business;
mod chart;
mod cron;
mod day_plan;
mod opening_hours;
mod schedule;
#[cfg(test)]
mod tests;
mod times;
mod window;
mod zone;

pub use business::{BusinessLength, BusinessTime, Count, Origin, is_in_the_years};
pub use chart::draw_chart;
pub use day_plan::{BusinessDay, DayPlan, Days};
pub use opening_hours::OpeningHours;
pub use schedule::Schedule;
pub use times::{ClockChanges, Times};
#[cfg(test)]
pub use times::{DstGap, DstRepeat};
pub use window::{Moment, Window, next_suspension, suspended_until};
pub use zone::{Zone, midnight, start_of_day};

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
pub const WEEK: i64 = 7 * DAY;
