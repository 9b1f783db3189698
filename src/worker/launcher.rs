//! The launcher: it starts workers when their entries are near, polls databases, and keeps the pool bounded.

use std::collections::{HashMap, HashSet};

use allocation::{BEFORE_HELP, Need};

use super::allocation;
use crate::pg::process::{self, Child, Latch};
use crate::pg::{Database, Interval, Result, Timestamp, Transactions, real_clock, wal_end, warn};
use crate::pool::{Activity, Due, Process, Tenant, with_pool};
use crate::settings::POLL_INTERVAL_MS;

/// Well inside the five seconds that DROP DATABASE waits for others to leave.
const BETWEEN_LOCK_CHECKS: Interval = Interval::milliseconds(500);
const FIRST_PAUSE_AFTER_FAILURE: Interval = Interval::milliseconds(100);
const LONGEST_PAUSE_AFTER_FAILURE: Interval = Interval::seconds(30);
/// Or else each commit of a due entry would start a worker, only for it to leave again.
const PAUSE_WHILE_SWITCHED_OFF: Interval = Interval::seconds(1);
/// A database without the extension is looked at only this seldom. Creating it there ends the wait.
const POLLS_BETWEEN_SECOND_LOOKS: u64 = 120;
/// While nothing is written and nothing is due, a scout would find no news, so most polls send none.
const POLLS_BETWEEN_IDLE_LOOKS: u64 = 12;

/// A later scout will find in good time what is due after this. So no look need pass the cancelled timers there.
pub fn horizon() -> Timestamp {
    let longest_gap = i64::from(POLL_INTERVAL_MS.get()) * POLLS_BETWEEN_IDLE_LOOKS as i64;
    real_clock() + Interval::milliseconds(2 * longest_gap)
}

#[derive(Clone, Copy)]
struct Standing {
    last_started: Timestamp,
    not_before: Timestamp,
    pause: Interval,
}

const NEWCOMER: Standing = Standing {
    last_started: Timestamp::EARLIEST,
    not_before: Timestamp::EARLIEST,
    pause: FIRST_PAUSE_AFTER_FAILURE,
};

impl Standing {
    fn hold_back(&mut self, tenant: Tenant, until: Timestamp) {
        self.not_before = until;
        with_pool(|pool| pool.note_absence(tenant, until));
    }
}

struct Launcher<'a> {
    transactions: &'a Transactions,
    children: HashMap<usize, (Child, Tenant)>,
    standings: HashMap<Tenant, Standing>,
    databases: HashSet<Database>,
    without_extension: HashSet<Database>,
    polls: u64,
    installations: u64,
    /// Where the WAL ended at the last poll, unless there has been a reason to look again since.
    idle_at: Option<u64>,
}

pub fn run(transactions: &Transactions) -> Result<()> {
    process::connect(None, None);
    process::at_exit(|| with_pool(|pool| pool.launcher = None));
    // The workers of an earlier launcher find themselves out of the pool, and leave.
    with_pool(|pool| {
        pool.wake_all();
        (pool.launcher, pool.processes) = (Some(Latch::own()), [None; _]);
    });
    let (children, standings, databases, without_extension) = Default::default();
    let mut launcher = Launcher {
        transactions,
        children,
        standings,
        databases,
        without_extension,
        polls: 0,
        installations: 0,
        idle_at: None,
    };
    let (mut next_poll, mut next_lock_check) = (Timestamp::EARLIEST, Timestamp::EARLIEST);
    loop {
        let now = real_clock();
        launcher.reap(now);
        if process::reload_if_asked() {
            (next_poll, launcher.idle_at) = (now, None);
        }
        if now >= next_poll {
            launcher.poll(now)?;
            next_poll = now + Interval::milliseconds(POLL_INTERVAL_MS.get().into());
        }
        if now >= next_lock_check && !launcher.children.is_empty() {
            launcher.clear_wanted_databases()?;
            next_lock_check = now + BETWEEN_LOCK_CHECKS;
        }
        let mut wake_at = launcher.start_for_those_in_need(now)?.min(next_poll);
        if !launcher.children.is_empty() {
            wake_at = wake_at.min(next_lock_check);
        }
        with_pool(|pool| pool.launcher_wakes_at = wake_at);
        process::sleep(wake_at - real_clock());
        with_pool(|pool| pool.launcher_wakes_at = Timestamp::NEVER);
    }
}

impl Launcher<'_> {
    /// Takes the processes that have ended out of the pool. After one that failed, its work is tried again later.
    fn reap(&mut self, now: Timestamp) {
        for (number, (_, tenant)) in self.children.extract_if(|_, (child, _)| child.has_ended()) {
            let standing = self.standings.entry(tenant).or_insert(NEWCOMER);
            match with_pool(|pool| pool.processes[number].take()).map(|process| process.activity) {
                Some(Activity::Unneeded) => _ = self.without_extension.insert(tenant.database),
                Some(Activity::SwitchedOff) => standing.hold_back(tenant, now + PAUSE_WHILE_SWITCHED_OFF),
                Some(Activity::Done) => standing.pause = FIRST_PAUSE_AFTER_FAILURE,
                _ => {
                    standing.hold_back(tenant, now + standing.pause);
                    standing.pause = Interval(standing.pause.0 * 2).min(LONGEST_PAUSE_AFTER_FAILURE);
                    with_pool(|pool| pool.post(tenant, Due::of(now, false)));
                }
            }
        }
    }

    /// Asks for a scout in each database, and forgets those that have been dropped.
    fn poll(&mut self, now: Timestamp) -> Result<()> {
        self.polls += 1;
        let wal_end = Some(wal_end()).filter(|_| with_pool(|pool| pool.is_at_rest()));
        let is_idle = std::mem::replace(&mut self.idle_at, wal_end) == wal_end && wal_end.is_some();
        if is_idle && !self.polls.is_multiple_of(POLLS_BETWEEN_IDLE_LOOKS) {
            return Ok(());
        }
        self.databases = self.transactions.look(|| Ok(Database::all()))?.into_iter().collect();
        let installations = with_pool(|pool| pool.installations);
        if std::mem::replace(&mut self.installations, installations) != installations
            || self.polls.is_multiple_of(POLLS_BETWEEN_SECOND_LOOKS)
        {
            self.without_extension.clear();
        }
        self.standings.retain(|tenant, _| self.databases.contains(&tenant.database));
        let scouts = self
            .databases
            .difference(&self.without_extension)
            .map(|&database| Tenant { database, owner: None });
        with_pool(|pool| {
            scouts
                .for_each(|scout| pool.set_demand(scout, pool.demand_of(scout).earliest(Due::of(now, false))))
        });
        Ok(())
    }

    /// Ends the processes in databases that someone is waiting to drop, rename or copy.
    fn clear_wanted_databases(&self) -> Result<()> {
        self.transactions.look(|| {
            for (&number, (child, _)) in
                self.children.iter().filter(|(_, (_, tenant))| tenant.database.is_wanted())
            {
                let is_idle = with_pool(|pool| {
                    pool.processes[number]
                        .as_mut()
                        .filter(|process| process.activity == Activity::Idle)
                        .map(Process::dismiss)
                });
                if is_idle.is_none() {
                    child.terminate();
                }
            }
            Ok(())
        })
    }

    /// Returns when to look again.
    fn start_for_those_in_need(&mut self, now: Timestamp) -> Result<Timestamp> {
        let (mut needs, mut next_look) = with_pool(|pool| allocation::needs(pool, now));
        let standing = |tenant| self.standings.get(&tenant).copied().unwrap_or(NEWCOMER);
        needs.sort_by_key(|need| (need.is_served, !need.is_due, standing(need.tenant).last_started));
        let mut is_starved = false;
        for need in &needs {
            let not_before = self.standings.get(&need.tenant).map_or(Timestamp::EARLIEST, |it| it.not_before);
            next_look = next_look.min(not_before.max(now + BEFORE_HELP));
            if not_before <= now {
                is_starved |= !self.start_for(need, now)? && !need.is_served;
            }
        }
        let starves_workers = is_starved
            && (self.children.is_empty()
                || needs.iter().any(|need| need.tenant.owner.is_some() && !need.is_served));
        if !with_pool(|pool| std::mem::replace(&mut pool.is_starved, starves_workers))
            && starves_workers
            && self.children.is_empty()
        {
            let hint = "Raise max_worker_processes. Until then the agenda waits.".to_owned();
            warn("workflow_engine cannot start a worker: max_worker_processes is used up", None, Some(hint));
        }
        Ok(next_look)
    }

    /// False if the server has no process to spare.
    fn start_for(&mut self, need: &Need, now: Timestamp) -> Result<bool> {
        let tenant = need.tenant;
        let Some(number) = with_pool(|pool| allocation::free_number(pool, tenant)) else {
            if tenant.owner.is_some() {
                with_pool(|pool| allocation::make_room(pool, need, now));
            }
            return Ok(true);
        };
        let (can_log_in, is_wanted) = self.transactions.look(|| {
            let can_log_in = tenant.owner.map_or(Some(true), |owner| owner.can_log_in());
            Ok((can_log_in.filter(|_| tenant.database.takes_connections()), tenant.database.is_wanted()))
        })?;
        let standing = self.standings.entry(tenant).or_insert(NEWCOMER);
        match can_log_in {
            None => with_pool(|pool| {
                pool.set_demand(tenant, Due::NEVER);
                pool.wake_all();
            }),
            Some(_) if is_wanted => standing.hold_back(tenant, now + BETWEEN_LOCK_CHECKS),
            Some(can_log_in) => {
                let process = Process {
                    tenant,
                    can_log_in,
                    latch: None,
                    activity: Activity::Starting,
                    since: now,
                    must_leave: false,
                    posted: Due::NEVER,
                };
                with_pool(|pool| pool.processes[number] = Some(process));
                let Some(child) = Child::start(
                    if tenant.owner.is_some() { "worker" } else { "scout" },
                    "workflow_engine_worker",
                    number,
                ) else {
                    with_pool(|pool| {
                        pool.processes[number] = None;
                        allocation::make_room(pool, need, now);
                    });
                    return Ok(false);
                };
                if tenant.owner.is_none() {
                    with_pool(|pool| pool.set_demand(tenant, Due::NEVER));
                }
                standing.last_started = now;
                self.idle_at = self.idle_at.filter(|_| tenant.owner.is_none());
                self.children.insert(number, (child, tenant));
            }
        }
        Ok(true)
    }
}
