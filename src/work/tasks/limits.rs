//! Setting limits, and a claim's room under them.

use workflow_core::definition::excerpt;

use crate::catalog::{self, Object};
use crate::clock::clock;
use crate::pg::{Interval, Param, Result, Sight, Table, Timestamp, error, seeing};
use crate::store::{Figures, FreeSlots, Front, Gauge, ObjectId, QueueLimit, Slot, Task};

pub fn define(name: &str, figures: impl FnOnce(ObjectId) -> Figures) -> Result<()> {
    let figures = figures(catalog::define_limit(name)?.id);
    let uncapped =
        Figures { max_claimed: None, max_rate: None, key: Figures::NO_KEY.to_owned(), ..figures.clone() };
    if Figures::of(figures.limit_id, Figures::NO_KEY).is_none() {
        uncapped.insert();
    }
    Figures::BY_KEY.find(&[&figures.limit_id, &figures.key]).upsert(figures.clone())?;
    wake(figures.limit_id, &figures.key);
    Ok(())
}

/// The key goes by the limit's own figures again.
pub fn drop_key(limit: &Object, key: &str) -> Result<()> {
    let figures = Figures::BY_KEY.find(&[&limit.id, &key]).lock();
    figures.ok_or_else(|| error!(NOT_FOUND, "{limit} has no figures for key \"{}\"", excerpt(key)))?.delete();
    wake(limit.id, key);
    Ok(())
}

/// It waits for claims that are setting lines aside under the old figures.
pub fn wake(limit_id: ObjectId, key: &str) {
    Figures::BY_KEY.find(&[&limit_id, &Figures::NO_KEY]).lock();
    if key == Figures::NO_KEY { Front::wake(&[&limit_id]) } else { Front::wake(&[&limit_id, &key]) }
}

pub fn limit_queue(limit: QueueLimit) -> Result<()> {
    let key: [&dyn Param; 2] = [&limit.workflow_id, &limit.queue];
    if limit.max_claimed.is_none() && limit.max_per_minute.is_none() {
        QueueLimit::BY_QUEUE.find(&key).delete_all();
        return Ok(());
    }
    QueueLimit::BY_QUEUE.find(&key).upsert(limit.clone())
}

/// Claims that were made before the queue had a limit have no slots, and count all the same.
pub(super) fn figures_of_queue(workflow_id: ObjectId, queue: &str, time: Timestamp) -> Option<Figures> {
    let figures = Figures::of_queue(workflow_id, queue)?;
    let max_claimed = figures.max_claimed.map(|mut most| {
        Task::CLAIMED
            .find(&[&workflow_id, &queue])
            .above(&time)
            .for_each(|task| most -= i32::from(!task.is_counted));
        most.max(0)
    });
    Some(Figures { max_claimed, ..figures })
}

pub(super) fn figures_of(task: &Task) -> Vec<Figures> {
    task.limits().filter_map(|(id, key)| Figures::of(id, key)).collect()
}

/// The first that is full. Those without a key come first, since they stop more tasks.
pub(super) fn first_full<'a>(gauges: &[Gauge<'a>]) -> Option<Gauge<'a>> {
    let (shared, keyed): (Vec<_>, Vec<_>) = gauges.iter().partition(|it| it.figures.key == Figures::NO_KEY);
    seeing(Sight::Latest, || {
        shared.into_iter().chain(keyed).find(|gauge: &&Gauge| !gauge.seems_to_have_room()).copied()
    })
}

/// Takes room in all, or else in none, and returns the one that had none.
pub(super) fn take_room<'a>(gauges: &[Gauge<'a>], token: &str, until: Timestamp) -> Option<Gauge<'a>> {
    seeing(Sight::Latest, || {
        let slots: std::result::Result<Vec<_>, _> =
            gauges.iter().map(|gauge| gauge.reserve().ok_or(*gauge)).collect();
        let fill = |(gauge, slot): (&Gauge<'a>, _)| gauge.fill(slot, token, until).then_some(*gauge);
        let grown = slots.map(|slots| gauges.iter().zip(slots).filter_map(fill).collect::<Vec<_>>());
        grown.map(|gauges| gauges.iter().for_each(Gauge::clear_some_away)).err()
    })
}

/// Until when a full key's line can be set aside. None if it has room, or its figures are being changed.
///
/// Whoever frees a slot wakes the lines that it sees set aside, so one is looked at again soon after that has first
/// been committed. A cap's is also looked at every minute, in case the slot was freed in a long transaction.
pub(super) fn set_aside_until(full: &Figures, time: Timestamp, was_set_aside: bool) -> Option<Timestamp> {
    seeing(Sight::Latest, || {
        Figures::BY_KEY.find(&[&full.limit_id, &Figures::NO_KEY]).first()?.try_share()?;
        let (figures, found) = (Figures::of(full.limit_id, &full.key)?, FreeSlots::default());
        let gauge = figures.gauges(time, &found).find(|gauge| !gauge.seems_to_have_room())?;
        let latest = match (was_set_aside, gauge.is_rate) {
            (false, _) => time + Interval::seconds(1),
            (true, false) => time + Interval::seconds(60),
            (true, true) => time + figures.per,
        };
        Some(gauge.full_until().map_or(latest, |until| until.min(latest)))
    })
}

/// Once a lease has run out, its room may have gone to another claim.
pub(super) fn renew(task: &Task, token: &str, until: Timestamp) -> Result<()> {
    let has_lapsed = task.lease_until <= Some(clock());
    let is_limited = task.limits.is_some() || task.is_counted;
    let kept = if is_limited { Slot::renew(token, until) } else { 0 };
    let is_capped =
        || Figures::of_queue(task.workflow_id, &task.queue).is_some_and(|it| it.max_claimed.is_some());
    if kept < figures_of(task).len() + usize::from(task.is_counted)
        || has_lapsed && !task.is_counted && is_capped()
    {
        return Err(error!(STALE_TOKEN, "the token of task {} is stale", task.id)
            .with_detail("Its lease has ended, and with it its room under a limit."));
    }
    Ok(())
}
