//! Running due entries one after another, each whole or not at all.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use lru::LruCache;
use workflow_core::definition::FailureKind;

use super::entry_kinds;
use super::object_kinds::object_handling;
use super::order::Order;
use super::picker::Picker;
use super::settle::followed_through;
use crate::catalog::Object;
use crate::clock::{at_time, clock, is_replay, now};
use crate::pg::{
    AdvisoryLock, Code, Error, Interval, Result, RowVersion, Stored, Timestamp, Transactions,
    check_for_interrupts, error, real_clock, statement_timeout, with_lock_timeout, with_timeout,
};
use crate::step::{Context, FollowUps};
use crate::store::{
    ADDRESS_LOCKS, Entry, EntryKind, EntryOutline, Failure, InstanceId, JOB_LOCKS, Lane, ObjectId,
    RUNNING_LOCKS,
};
use crate::work::turn::Progress;

const MOST_CRASHES: i16 = 3;
const MOST_WITHOUT_DELAY: u32 = 10_000;
const MOST_WATCHED_FOR_LOOPS: NonZeroUsize = NonZeroUsize::new(20_000).expect("not zero");
/// After a deadlock or a serialization failure.
const MOST_IMMEDIATE_RETRIES: u32 = 10;
const LOCK_PATIENCE: Interval = Interval::milliseconds(100);
/// A lane that has kept the runner waiting for a lock lets the others have this many turns.
const TURNS_LOST_BY_WAITING: u64 = 500;
const BETWEEN_SURVEYS: Duration = Duration::from_millis(20);
const BETWEEN_BUSY_TRIES: Duration = Duration::from_millis(500);

/// What a worker adds to running the agenda.
pub trait Supervisor {
    /// Asked between entries, outside any transaction of the runner's.
    fn goes_on(&mut self) -> bool {
        true
    }

    /// False if it must not run now. Otherwise `end` follows.
    fn begin(&mut self, _workflow: &str, _entry: &EntryOutline) -> bool {
        true
    }

    fn end(&mut self) {}
}

pub struct Unsupervised;

impl Supervisor for Unsupervised {}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Done(Progress),
    /// An earlier entry of its address has run, and it is still to come.
    Overtaken(Progress),
    /// Another runner has it.
    Taken,
    Busy {
        has_waited: bool,
    },
    Refused,
}

/// The first entry at an address, as a look has found it.
struct Head {
    workflow: String,
    version: RowVersion<EntryOutline>,
    entry: EntryOutline,
}

pub struct Drain<'a> {
    transactions: &'a Transactions,
    picker: Picker<'a>,
    order: Order,
    is_replay: bool,
    /// Addresses to pass over for now, each with whether that is for its jobs.
    busy: HashSet<(ObjectId, String, bool)>,
    /// By instance, how many of its timers and sends have run with no time between them.
    without_delay: LruCache<InstanceId, u32>,
    pub ran: i64,
    /// All that was due by then has been looked at.
    pub surveyed_at: Timestamp,
    /// Whether it has left an entry that was due but busy.
    pub has_left_busy: bool,
}

impl<'a> Drain<'a> {
    pub fn new(transactions: &'a Transactions, serves: &'a (dyn Fn(&Object) -> bool + Sync)) -> Self {
        let is_replay = is_replay();
        let (picker, without_delay) = (Picker::new(serves, is_replay), LruCache::unbounded());
        Self {
            transactions,
            picker,
            order: Order::new(!transactions.commits()),
            is_replay,
            busy: HashSet::new(),
            without_delay,
            ran: 0,
            surveyed_at: Timestamp::EARLIEST,
            has_left_busy: false,
        }
    }

    /// Until a whole pass over the agenda has run nothing.
    pub fn run(&mut self, most: i64, supervisor: &mut dyn Supervisor) -> Result<()> {
        loop {
            self.busy.clear();
            self.has_left_busy = false;
            if !self.pass(most, supervisor)? {
                return Ok(());
            }
        }
    }

    /// Returns whether another pass may find more.
    fn pass(&mut self, most: i64, supervisor: &mut dyn Supervisor) -> Result<bool> {
        let (mut next_survey, mut next_busy_try) = (Instant::now(), Instant::now() + BETWEEN_BUSY_TRIES);
        let (mut has_progressed, mut may_survey, mut last) = (false, true, None);
        while self.ran < most && supervisor.goes_on() {
            check_for_interrupts();
            let started = Instant::now();
            let surveys = may_survey && started >= next_survey;
            if may_survey && started >= next_busy_try {
                self.busy.clear();
                next_busy_try = started + BETWEEN_BUSY_TRIES;
            }
            let next = self.transactions.look(|| self.pick(last.take(), surveys))?;
            if surveys {
                (next_survey, may_survey) =
                    (Instant::now() + BETWEEN_SURVEYS.max(started.elapsed() * 10), false);
            }
            let Some((listed, head)) = next else { return Ok(has_progressed) };
            let outcome = match head {
                Some(head) => self.take_turn(&listed, &head, supervisor)?,
                None => Outcome::Done(Progress::Gone),
            };
            if let Outcome::Done(progress) | Outcome::Overtaken(progress) = outcome {
                self.ran += i64::from(progress == Progress::Ran);
                has_progressed |= progress != Progress::Gone;
                // Without progress a survey would only bring back what is busy, and the pass would never end.
                may_survey |= progress != Progress::Gone;
            }
            if outcome == Outcome::Done(Progress::Ran) {
                self.order.note_run(&listed);
            }
            last = Some((listed, outcome));
        }
        Ok(false)
    }

    /// The next due entry, and what is first at its address.
    fn pick(
        &mut self,
        last: Option<(EntryOutline, Outcome)>,
        surveys: bool,
    ) -> Result<Option<(EntryOutline, Option<Head>)>> {
        let time = clock();
        match last {
            Some((listed, Outcome::Done(progress))) => {
                self.picker.pass(&listed, progress == Progress::Ran, 0, time)
            }
            Some((listed, Outcome::Refused)) => self.picker.drop_lane(&listed),
            Some((listed, outcome @ (Outcome::Taken | Outcome::Busy { .. }))) => {
                let wait =
                    if outcome == (Outcome::Busy { has_waited: true }) { TURNS_LOST_BY_WAITING } else { 0 };
                self.picker.pass(&listed, false, wait, time);
                if outcome != Outcome::Taken {
                    self.has_left_busy = true;
                    self.busy.insert((listed.workflow_id, listed.key, listed.lane == Lane::Job));
                }
            }
            Some((_, Outcome::Overtaken(_))) | None => {}
        }
        if surveys {
            self.picker.survey(time);
            self.surveyed_at = time;
        }
        while let Some(listed) = self.picker.peek(time) {
            if self.busy.is_empty()
                || !self.busy.contains(&(listed.workflow_id, listed.key.clone(), listed.lane == Lane::Job))
            {
                let name = Object::peek(listed.workflow_id).map(|object| object.name.clone());
                let head =
                    name.zip(self.order.head_of(&listed, if self.is_replay { listed.run_at } else { time }));
                let head = head.map(|(workflow, it)| Head {
                    workflow,
                    version: it.row_version(),
                    entry: it.into_row(),
                });
                return Ok(Some((listed, head)));
            }
            self.picker.pass(&listed, false, 0, time);
        }
        Ok(None)
    }

    fn take_turn(
        &mut self,
        listed: &EntryOutline,
        head: &Head,
        supervisor: &mut dyn Supervisor,
    ) -> Result<Outcome> {
        let Head { workflow, entry, .. } = head;
        let lock = match entry.lane {
            Lane::Job => AdvisoryLock::try_exclusive(JOB_LOCKS, entry.id),
            _ => AdvisoryLock::try_exclusive(ADDRESS_LOCKS, (entry.workflow_id, &entry.key)),
        };
        let Some(lock) = lock else { return Ok(Outcome::Taken) };
        self.count_against_loops(entry)?;
        if !supervisor.begin(workflow, entry) {
            return Ok(Outcome::Refused);
        }
        let shown = [
            AdvisoryLock::showing(RUNNING_LOCKS[1], (real_clock() - Timestamp::default()).0),
            AdvisoryLock::showing(RUNNING_LOCKS[0], entry.id.0),
        ];
        let outcome = self.run_or_record(head, &lock);
        supervisor.end();
        drop((shown, lock));
        self.transactions.reset_session()?;
        match outcome {
            Ok(progress) if entry.id == listed.id => Ok(Outcome::Done(progress)),
            Ok(progress) => Ok(Outcome::Overtaken(progress)),
            Err(error) if error.is_transient() => {
                Ok(Outcome::Busy { has_waited: error.code() != Code::BUSY })
            }
            Err(error) => Err(error),
        }
    }

    fn run_or_record(&self, head: &Head, lock: &AdvisoryLock) -> Result<Progress> {
        let entry = &head.entry;
        let record = |failure: &Failure, may_recover: bool| {
            self.transact(head, lock, self.time_limit().filter(|_| may_recover), |cx, entry| {
                let on_failure = object_handling(Object::by_id(entry.workflow_id)?.kind).on_failure;
                on_failure(cx, entry, failure, may_recover).map(|()| Progress::Ran)
            })
        };
        if entry.crashes >= MOST_CRASHES {
            let message = format!("the server crashed {MOST_CRASHES} times while running this work");
            return record(&Failure::new(FailureKind::ActionFailed, message), false);
        }
        let is_failure = |error: &Error| {
            !error.is_transient() && (error.code() != Code::CANCELED || self.transactions.is_worker())
        };
        let limit = self.time_limit().filter(|_| entry.kind != EntryKind::Job);
        match self.transact(head, lock, limit, entry_kinds::run) {
            // What `on_error` did may fail only at commit.
            Err(error) if is_failure(&error) => match record(&Failure::from(&error), true) {
                Err(second) if is_failure(&second) => record(&Failure::from(&error), false),
                outcome => outcome,
            },
            outcome => outcome,
        }
    }

    /// A client's own limit applies to its whole call.
    fn time_limit(&self) -> Option<Interval> {
        statement_timeout().filter(|_| self.transactions.is_worker())
    }

    /// Gives `body` the entry in a transaction of its own, unless it has changed.
    fn transact(
        &self,
        Head { version, entry: seen, .. }: &Head,
        lock: &AdvisoryLock,
        limit: Option<Interval>,
        body: impl Fn(&Context, &Stored<Entry>) -> Result<Progress> + Sync,
    ) -> Result<Progress> {
        let in_time = || {
            let Some(entry) = version.read(|| Entry::by_id(seen.id)).filter(|it| it.id == seen.id) else {
                return Ok(Progress::Gone);
            };
            // Entries that could run soon get transactions of their own.
            let run = || followed_through(&FollowUps::default(), None, |cx| body(cx, &entry));
            lock.kept_through(|| at_time(self.time_of(seen), run))
        };
        let limits_lock_waits = self.transactions.commits() && seen.lane != Lane::Job;
        let whole = || {
            self.transactions
                .run(|| if limits_lock_waits { with_lock_timeout(LOCK_PATIENCE, in_time) } else { in_time() })
        };
        let attempt = || match limit.map(|limit| with_timeout(limit, whole)) {
            Some((Err(_), true)) => Err(error!(TIMED_OUT, "the step ran for longer than statement_timeout")),
            Some((outcome, _)) => outcome,
            None => whole(),
        };
        let is_conflict = |outcome: &Result<Progress>| {
            outcome.as_ref().is_err_and(|it| [Code::SERIALIZATION, Code::DEADLOCK].contains(&it.code()))
        };
        let settled = (0..MOST_IMMEDIATE_RETRIES).map(|_| attempt()).find(|outcome| !is_conflict(outcome));
        match settled.unwrap_or_else(attempt) {
            Err(error) if error.code() == Code::SUPERSEDED => Ok(Progress::Gone),
            outcome => outcome,
        }
    }

    fn time_of(&self, entry: &EntryOutline) -> Timestamp {
        if self.is_replay { entry.run_at.max(entry.queued_at).min(clock()) } else { now().max(entry.run_at) }
    }

    /// A worker may go round for ever, but a caller is waiting.
    fn count_against_loops(&mut self, entry: &EntryOutline) -> Result<()> {
        let source = entry
            .sender_id
            .or(entry.instance_id)
            .filter(|_| matches!(entry.kind, EntryKind::Timer | EntryKind::Send));
        let Some(source) = source.filter(|_| !self.transactions.is_worker()) else { return Ok(()) };
        if entry.due_at > entry.queued_at {
            self.without_delay.pop(&source);
            return Ok(());
        }
        if self.without_delay.len() >= MOST_WATCHED_FOR_LOOPS.get() {
            self.without_delay.pop_lru();
        }
        let count = self.without_delay.get_or_insert_mut(source, || 0);
        *count += 1;
        if *count > MOST_WITHOUT_DELAY {
            return Err(error!(
                LIMIT,
                "instance \"{}\" has run {MOST_WITHOUT_DELAY} timers and sends while the clock stood still",
                entry.key
            )
            .with_hint("Look for a circle of timers or sends with no delay."));
        }
        Ok(())
    }
}
