//! A worker: it runs one owner's entries, sleeps until more are due, and leaves when none is near.

use super::allocation;
use super::launcher::horizon;
use super::marker::Marker;
use super::own::{OwnProcess, reason_to_leave};
use crate::catalog::Object;
use crate::dispatch::runner::{Drain, Supervisor};
use crate::pg::{
    Code, Error, Interval, Result, Role, Timestamp, Transactions, Wait, Word, commit_durably, error, process,
    real_clock,
};
use crate::pool::{Activity, Due, Process, Tenant, with_pool};
use crate::store::{Entry, EntryOutline, Lane};

/// How long a worker with nothing to do stays for more.
const LINGERING: Interval = Interval::seconds(2);
const FIRST_BUSY_PAUSE: Interval = Interval::milliseconds(5);
const LONGEST_BUSY_PAUSE: Interval = Interval::milliseconds(500);
/// How often a worker that is never idle checks that it is still wanted.
const BETWEEN_CHECKS: Interval = Interval::seconds(1);

struct Worker<'a> {
    transactions: &'a Transactions,
    own: OwnProcess,
    tenant: Tenant,
    marker: Option<Marker>,
    is_in_job: bool,
    /// A job was due, and there was no room for it.
    has_refused_job: bool,
    checked_at: Timestamp,
    leaves_as: Option<Activity>,
}

/// Returns how it leaves.
pub fn serve(
    transactions: &Transactions,
    own: OwnProcess,
    process: &Process,
    owner: Role,
) -> Result<Activity> {
    process::connect(Some(process.tenant.database), process.can_log_in.then_some(owner));
    if !process.can_log_in {
        transactions.run(|| {
            let refusal =
                format!("role \"{}\" owns workflows, but lacks CONNECT on their database", owner.name());
            owner.may_connect().then_some(()).ok_or_else(|| Error::new(Code::NO_RIGHT, refusal))?;
            process::become_session_user(owner)
        })?;
    }
    if let Some(reason) = transactions.look(reason_to_leave)? {
        with_pool(|pool| pool.set_demand(process.tenant, Due::NEVER));
        return Ok(reason);
    }
    count_crashes(transactions, owner)?;
    let marker = Marker::create(owner)
        .inspect_err(|cause| error!(NOT_READY, "crashes will not be counted: {cause}").warn());
    let (tenant, checked_at) = (process.tenant, real_clock());
    let mut worker = Worker {
        transactions,
        own,
        tenant,
        marker: marker.ok(),
        is_in_job: false,
        has_refused_job: false,
        checked_at,
        leaves_as: None,
    };
    let serves = |scope: &Object| scope.owner() == Some(owner) && scope.gets_workers();
    let mut busy_pause = FIRST_BUSY_PAUSE;
    loop {
        let started = real_clock();
        worker.begin_pass(started);
        let mut drain = Drain::new(transactions, &serves);
        drain.run(i64::MAX, &mut worker)?;
        if let Some(reason) = worker.leaves_as {
            // What it has not got to is someone else's now.
            with_pool(|pool| pool.post(tenant, Due { steps: started, jobs: started }));
            return Ok(reason);
        }
        busy_pause = if drain.has_left_busy && drain.ran == 0 {
            Interval(busy_pause.0 * 2).min(LONGEST_BUSY_PAUSE)
        } else {
            FIRST_BUSY_PAUSE
        };
        let mut due = transactions.look(|| Ok(next_due(&serves, drain.surveyed_at)))?;
        if drain.has_left_busy {
            due.steps = due.steps.min(real_clock() + busy_pause);
        }
        if worker.has_refused_job {
            due.jobs = started;
        }
        if !worker.rest(due) {
            return Ok(Activity::Done);
        }
    }
}

fn count_crashes(transactions: &Transactions, owner: Role) -> Result<()> {
    for marker in Marker::abandoned(owner) {
        transactions.run(|| {
            if let Some(mut entry) =
                marker.entry_id().and_then(Entry::by_id).and_then(|entry| entry.lock(Wait::No))
            {
                entry.crashes += 1;
                entry.save();
                // The next crash may follow at once, and the marker is gone by then.
                commit_durably();
            }
            Ok(())
        })?;
        marker.remove();
    }
    Ok(())
}

/// Entries that were due by `seen_until` and are still there are busy, or another runner's.
fn next_due(serves: &(dyn Fn(&Object) -> bool + Sync), seen_until: Timestamp) -> Due {
    let horizon = horizon();
    let own = EntryOutline::heads(horizon)
        .filter(|head| Object::peek(head.scope_id).is_some_and(|scope| serves(&scope)));
    let later = own.filter_map(|head| match head.run_at > seen_until {
        true => Some(head),
        false => EntryOutline::BY_TIME
            .find(&[&head.scope_id, &head.lane])
            .above(&seen_until)
            .up_to(&horizon)
            .first()
            .map(|it| it.into_row()),
    });
    later.fold(Due::NEVER, |due, next| due.earliest(Due::of(next.run_at, next.lane == Lane::Job)))
}

impl Worker<'_> {
    fn begin_pass(&mut self, time: Timestamp) {
        self.has_refused_job = false;
        with_pool(|pool| {
            if let Some(process) = self.own.in_pool(pool) {
                (process.activity, process.since, process.posted) = (Activity::Busy, time, Due::NEVER);
            }
            // The launcher sends help if this pass turns out to be long.
            pool.wake_launcher_by(time + allocation::BEFORE_HELP);
        });
    }

    /// Publishes when there is more to do, and sleeps until then. False if it should leave instead.
    fn rest(&mut self, due: Due) -> bool {
        let idle_since = real_clock();
        process::report_activity(None);
        with_pool(|pool| {
            if let Some(process) = self.own.in_pool(pool) {
                (process.activity, process.since) = (Activity::Idle, idle_since);
                let due = due.earliest(process.posted);
                pool.set_demand(self.tenant, due);
            }
        });
        loop {
            let now = real_clock();
            let wake_at = with_pool(|pool| {
                let next = pool.next_work(self.tenant);
                let process = self.own.in_pool(pool)?;
                let leave_at = idle_since + LINGERING;
                if process.must_leave || (now >= leave_at && next > now + LINGERING) {
                    process.activity = Activity::Done;
                    return None;
                }
                Some(if now < leave_at { next.min(leave_at) } else { next })
            });
            match wake_at {
                None => return false,
                Some(time) if time <= now => return true,
                Some(time) => process::sleep(time - now),
            }
            process::reload_if_asked();
        }
    }
}

impl Supervisor for Worker<'_> {
    fn goes_on(&mut self) -> bool {
        let now = real_clock();
        if process::reload_if_asked() || now - self.checked_at > BETWEEN_CHECKS {
            self.checked_at = now;
            self.leaves_as = self.transactions.look(reason_to_leave).unwrap_or(Some(Activity::Done));
        }
        if with_pool(|pool| self.own.in_pool(pool).is_none_or(|process| process.must_leave)) {
            self.leaves_as = Some(Activity::Done);
        }
        self.leaves_as.is_none()
    }

    fn begin(&mut self, workflow: &str, entry: &EntryOutline) -> bool {
        if entry.lane == Lane::Job {
            self.is_in_job = with_pool(|pool| {
                let is_allowed = pool.may_begin_job(self.tenant, real_clock());
                let Some(process) = self.own.in_pool(pool).filter(|_| is_allowed) else { return false };
                process.activity = Activity::InJob;
                pool.last_job = Some(self.tenant);
                true
            });
            if !self.is_in_job {
                self.has_refused_job = true;
                return false;
            }
        }
        process::report_activity(Some(&format!(
            "{} of \"{workflow}\", key \"{}\"",
            entry.kind.word(),
            entry.key
        )));
        self.marker.as_ref().inspect(|marker| marker.write(Some(entry.id)));
        true
    }

    fn end(&mut self) {
        self.marker.as_ref().inspect(|marker| marker.write(None));
        if std::mem::take(&mut self.is_in_job) {
            with_pool(|pool| {
                let was_full = pool.room_for_jobs() == 0;
                if let Some(process) = self.own.in_pool(pool) {
                    process.activity = Activity::Busy;
                }
                if was_full {
                    pool.wake_all();
                }
            });
        }
    }
}
