//! What connections, workers and the launcher share: who has work and when, and who is serving it.

use std::cell::{Cell, RefCell};
use std::hash::Hash;

use crate::pg::process::Latch;
use crate::pg::{Database, Role, Timestamp, after_each_transaction, is_preloaded, real_clock, shared};
use crate::settings::{MAX_WORKERS, MOST_WORKERS};

/// Beyond this many, the latest are forgotten until a poll finds them again.
const MOST_DEMANDS: usize = 1024;
const MOST_ABSENCES: usize = 256;

/// One owner's workflows in one database. A worker serves one tenant for its whole life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tenant {
    pub database: Database,
    /// None for a scout, which looks at every owner's agenda and runs nothing.
    pub owner: Option<Role>,
}

/// When the earliest entries are due.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Due {
    pub steps: Timestamp,
    pub jobs: Timestamp,
}

impl Due {
    pub const NEVER: Self = Self { steps: Timestamp::NEVER, jobs: Timestamp::NEVER };

    pub fn of(time: Timestamp, is_job: bool) -> Self {
        if is_job { Self { jobs: time, ..Self::NEVER } } else { Self { steps: time, ..Self::NEVER } }
    }

    pub fn earliest(self, other: Self) -> Self {
        Self { steps: self.steps.min(other.steps), jobs: self.jobs.min(other.jobs) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Starting,
    Idle,
    Busy,
    InJob,
    /// It is leaving with nothing half done.
    Done,
    /// As `Done`, having found nothing to serve in its database.
    Unneeded,
    /// As `Done`, having found that workers are to keep out of its database.
    SwitchedOff,
}

/// A process of the pool.
#[derive(Clone, Copy)]
pub struct Process {
    pub tenant: Tenant,
    pub can_log_in: bool,
    pub latch: Option<Latch>,
    pub activity: Activity,
    /// When it last began to start, to work or to idle.
    pub since: Timestamp,
    pub must_leave: bool,
    /// What has been committed since it last looked at the agenda.
    pub posted: Due,
}

impl Process {
    /// Asks it to leave after the entry that it is running.
    pub fn dismiss(&mut self) {
        self.must_leave = true;
        self.latch.inspect(|latch| latch.set());
    }
}

#[derive(Clone, Copy)]
pub struct Pool {
    pub launcher: Option<Latch>,
    pub launcher_wakes_at: Timestamp,
    /// Whose job began last.
    pub last_job: Option<Tenant>,
    /// Work is waiting because the server has no process to spare.
    pub is_starved: bool,
    /// Counts each CREATE EXTENSION.
    pub installations: u64,
    /// One more than the workers, for the scout.
    pub processes: [Option<Process>; MOST_WORKERS as usize + 1],
    demand_count: usize,
    demands: [(Tenant, Due); MOST_DEMANDS],
    /// Who will get no worker before a time, so that nobody waits for them to take their turn.
    absences: [(Tenant, Timestamp); MOST_ABSENCES],
}

shared!(static POOL: Pool = Pool::empty());

/// `body` holds a lock that every commit may need, so it must be brief and cannot fail.
pub fn with_pool<T>(body: impl FnOnce(&mut Pool) -> T) -> T {
    body(&mut POOL.exclusive().0)
}

impl Pool {
    fn empty() -> Self {
        let nobody = Tenant { database: Database::default(), owner: None };
        Self {
            launcher: None,
            launcher_wakes_at: Timestamp::NEVER,
            last_job: None,
            is_starved: false,
            installations: 0,
            processes: [None; _],
            demand_count: 0,
            demands: [(nobody, Due::NEVER); _],
            absences: [(nobody, Timestamp::EARLIEST); _],
        }
    }

    pub fn demands(&self) -> &[(Tenant, Due)] {
        &self.demands[..self.demand_count]
    }

    /// No process is running, and no demand has been crowded out.
    pub fn is_at_rest(&self) -> bool {
        self.processes.iter().all(Option::is_none) && self.demand_count < MOST_DEMANDS / 2
    }

    pub fn demand_of(&self, tenant: Tenant) -> Due {
        self.demands().iter().find(|(it, _)| *it == tenant).map_or(Due::NEVER, |&(_, due)| due)
    }

    pub fn set_demand(&mut self, tenant: Tenant, due: Due) {
        if let Some(place) = self.demands().iter().position(|(it, _)| *it == tenant) {
            // Others may be waiting for its job's turn to pass.
            if self.demands[place].1.jobs < due.jobs {
                self.wake_all();
            }
            self.demand_count -= 1;
            self.demands[place] = self.demands[self.demand_count];
        }
        if due == Due::NEVER {
            return;
        }
        if self.demand_count < MOST_DEMANDS {
            self.demands[self.demand_count] = (tenant, due);
            self.demand_count += 1;
        } else if let Some(latest) = self.demands.iter_mut().max_by_key(|(_, due)| due.steps.min(due.jobs)) {
            *latest = (tenant, due);
        }
    }

    /// Adds to a tenant's demand, and wakes whoever must now act sooner.
    pub fn post(&mut self, tenant: Tenant, due: Due) {
        let mut idle = None;
        for process in self.processes.iter_mut().flatten().filter(|process| process.tenant == tenant) {
            process.posted = process.posted.earliest(due);
            idle =
                idle.or(process.latch.filter(|_| process.activity == Activity::Idle && !process.must_leave));
        }
        let known = self.demand_of(tenant);
        if known.earliest(due) != known {
            self.set_demand(tenant, known.earliest(due));
            idle.or(self.launcher).inspect(|latch| latch.set());
        }
    }

    /// Also wakes those who may have been waiting for its turn to pass.
    pub fn note_absence(&mut self, tenant: Tenant, until: Timestamp) {
        if let Some(oldest) = self.absences.iter_mut().min_by_key(|(_, until)| *until) {
            *oldest = (tenant, until);
        }
        self.wake_all();
    }

    pub fn wake_launcher_by(&self, time: Timestamp) {
        self.launcher.filter(|_| self.launcher_wakes_at > time).inspect(|latch| latch.set());
    }

    /// The launcher, and every worker that is asleep.
    pub fn wake_all(&self) {
        let idle = self.processes.iter().flatten().filter(|process| process.activity == Activity::Idle);
        idle.filter_map(|process| process.latch).chain(self.launcher).for_each(Latch::set);
    }

    /// When the tenant next has work that there is room for.
    pub fn next_work(&self, tenant: Tenant) -> Timestamp {
        let due = self.demand_of(tenant);
        if due.jobs < due.steps && self.may_begin_job(tenant, real_clock()) { due.jobs } else { due.steps }
    }

    /// The last room for a job goes to each waiting tenant in turn.
    pub fn may_begin_job(&self, tenant: Tenant, now: Timestamp) -> bool {
        let has_job = |other: Tenant| {
            self.processes
                .iter()
                .flatten()
                .any(|process| process.tenant == other && process.activity == Activity::InJob)
        };
        let is_absent = |other: Tenant| self.absences.iter().any(|&(it, until)| it == other && until > now);
        let is_waiting = |&(other, due): &(Tenant, Due)| {
            other != tenant && due.jobs <= now && !has_job(other) && !is_absent(other)
        };
        match self.room_for_jobs() {
            0 => false,
            1 => self.last_job != Some(tenant) || !self.demands().iter().any(is_waiting),
            _ => true,
        }
    }

    /// How many more jobs may run. One worker stays free of them, unless it is the only one.
    pub fn room_for_jobs(&self) -> usize {
        let running =
            self.processes.iter().flatten().filter(|process| process.activity == Activity::InJob).count();
        (MAX_WORKERS.get() as usize - 1).max(1).saturating_sub(running)
    }
}

thread_local! {
    static PENDING: RefCell<Vec<(Role, Due)>> = RefCell::default();
    static POSTING: () = after_each_transaction(post_if_committed);
    static HAS_INSTALLED: Cell<bool> = const { Cell::new(false) };
}

/// When this transaction commits, tells the owner's workers what will be due.
pub fn wake_workers(owner: Role, due: Due) {
    if is_preloaded() {
        POSTING.with(|()| ());
        PENDING.with_borrow_mut(|pending| match pending.iter_mut().find(|(it, _)| *it == owner) {
            Some((_, known)) => *known = known.earliest(due),
            None => pending.push((owner, due)),
        });
    }
}

/// When this transaction commits, has the launcher look again at databases that lacked the extension.
pub fn announce_installation() {
    if is_preloaded() {
        POSTING.with(|()| ());
        HAS_INSTALLED.set(true);
    }
}

/// A prepared transaction's entries are left to the next poll.
fn post_if_committed(has_committed: bool) {
    let (pending, has_installed) = (PENDING.take(), HAS_INSTALLED.take());
    if has_committed && (has_installed || !pending.is_empty()) {
        with_pool(|pool| {
            pool.installations += u64::from(has_installed);
            for (owner, due) in pending {
                pool.post(Tenant { database: Database::current(), owner: Some(owner) }, due);
            }
        });
    }
}
