//! The launcher's choice of whom to start a process for, and who must make room.

use crate::pg::{Interval, Timestamp};
use crate::pool::{Activity, Pool, Process, Tenant};
use crate::settings::MAX_WORKERS;

/// A worker is started this long before its entry is due, so that its start does not make the entry late.
const HEAD_START: Interval = Interval::milliseconds(250);
/// A worker that has been busy this long gets help, or gives way to an owner who has no worker.
pub const BEFORE_HELP: Interval = Interval::milliseconds(100);

pub struct Need {
    pub tenant: Tenant,
    /// It has a worker that gets round to its steps.
    pub is_served: bool,
    pub is_due: bool,
}

fn processes(pool: &Pool) -> impl Iterator<Item = &Process> {
    pool.processes.iter().flatten()
}

/// Who needs another process now, and when that may next change.
pub fn needs(pool: &Pool, now: Timestamp) -> (Vec<Need>, Timestamp) {
    let (mut needs, mut next_look) = (Vec::new(), Timestamp::NEVER);
    for &(tenant, _) in pool.demands() {
        let due = pool.next_work(tenant);
        let own = || processes(pool).filter(|process| process.tenant == tenant);
        let ready_at = |process: &Process| match process.activity {
            Activity::Busy | Activity::InJob if tenant.owner.is_some() => process.since + BEFORE_HELP,
            // It will see to the work itself, or its end will wake the launcher.
            Activity::Idle => due.max(now) + BEFORE_HELP,
            _ => now + BEFORE_HELP,
        };
        let time = own().map(ready_at).max().map_or(due + Interval(-HEAD_START.0), |time| time.max(due));
        if time <= now {
            needs.push(Need {
                tenant,
                is_served: own().any(|process| process.activity == Activity::Busy),
                is_due: due <= now,
            });
        } else {
            next_look = next_look.min(time);
        }
    }
    (needs, next_look)
}

/// Scouts take turns outside the pool.
pub fn free_number(pool: &Pool, tenant: Tenant) -> Option<usize> {
    let alike =
        processes(pool).filter(|process| process.tenant.owner.is_some() == tenant.owner.is_some()).count();
    let most = if tenant.owner.is_some() { MAX_WORKERS.get() as usize } else { 1 };
    pool.processes.iter().position(Option::is_none).filter(|_| alike < most)
}

/// Asks one worker to leave for `need`, unless one is leaving already: an idle one, else the longest busy.
pub fn make_room(pool: &mut Pool, need: &Need, now: Timestamp) {
    if !need.is_due
        || processes(pool).any(|process| process.must_leave && process.activity != Activity::InJob)
    {
        return;
    }
    let may_leave = |process: &&mut Process| match process.activity {
        _ if process.tenant == need.tenant || process.tenant.owner.is_none() || process.must_leave => false,
        Activity::Idle => true,
        Activity::Busy | Activity::InJob => !need.is_served && process.since + BEFORE_HELP <= now,
        _ => false,
    };
    let order = |process: &&mut Process| {
        (process.activity != Activity::Idle, process.activity == Activity::InJob, process.since)
    };
    if let Some(process) = pool.processes.iter_mut().flatten().filter(may_leave).min_by_key(order) {
        process.dismiss();
    }
}
