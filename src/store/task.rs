//! Tasks.

use super::{DETACHED, Entry, Front, InstanceId, ObjectId, Purpose, Slot, TaskId};
use crate::pg::{Index, Jsonb, Locked, Param, Sight, Stored, Timestamp, Uuid, Vacancy, Wait, record, words};

words! {
    #[derive(Default)]
    pub enum TaskStatus {
        /// From `ready_at` on.
        #[default]
        Ready,
        Claimed,
        /// Out of retries.
        Failed,
        Completed,
        Cancelled,
    }
}

record! {
    #[derive(Default)]
    c"task": pub struct Task {
        pub id: TaskId,
        pub instance_id: InstanceId,
        pub created_at: Timestamp,
        pub ready_at: Timestamp,
        pub workflow_id: ObjectId,
        pub scope_id: ObjectId,
        pub attempt: i32,
        /// `ready_at`, but only while it can be claimed and needs no line.
        pub claimable_at: Option<Timestamp>,
        pub lease_until: Option<Timestamp>,
        pub is_paused: bool,
        pub notifies: bool,
        pub status: TaskStatus,
        pub worker: Option<String>,
        pub token: Option<String>,
        pub key: String,
        pub row_name: Option<String>,
        pub state: String,
        pub queue: String,
        pub assignee: String,
        pub input: Jsonb,
        /// Its computed values.
        pub terms: Option<Jsonb>,
        pub idempotency_key: Option<Uuid>,
        pub priority: i32,
        /// As `claimable_at`, for one in a line.
        pub lined_at: Option<Timestamp>,
        pub line: Option<i64>,
        /// Each as its id, a colon and its key.
        pub limits: Option<Vec<String>>,
        /// Its claim has a slot under its queue's own limit.
        pub is_counted: bool,
        pub title: Option<String>,
        pub candidates: Option<Vec<String>>,
        pub excluded: Option<Vec<String>>,
        pub due_at: Option<Timestamp>,
        pub form: Option<Jsonb>,
        /// For one that nothing waits for, the state whose action has opened it.
        pub opened_in: Option<String>,
        /// Set if its state has an undo, to the version that says so.
        pub undo_version: Option<i32>,
        /// The undo that it carries out.
        pub undo_no: Option<i32>,
        /// An attempt may have had its effect, though nobody has said so.
        pub is_outcome_unknown: bool,
        /// It has been cancelled, but what becomes of its claim still matters.
        pub is_awaited: bool,
        /// Set, with what follows, while it is in the log.
        pub closed_at: Option<Timestamp>,
        pub outcome: Option<TaskStatus>,
        /// Until then, the payload that it was opened with, if it had nobody to do it.
        pub result: Option<Jsonb>,
        pub caller: Option<String>,
        pub actor: Option<String>,
        /// Its place in a log that is bounded.
        pub log_no: Option<i64>,
        /// These two are for the undo of one that is awaited.
        pub undone_by: Option<Vec<String>>,
        pub successor: Option<String>,
        /// After a migration, where the keys are that have given it its queue, input and limits.
        pub keys_version: Option<i32>,
        pub keys_state: Option<String>,
        /// The form under which it was claimed, or JSON's null for none, if a migration has changed that since.
        pub claimed_form: Option<Jsonb>,
    } then join_queue
}

thread_local!(static NONE_ASSIGNED: Vacancy = const { Vacancy::of("assigned tasks") });

impl Task {
    pub const ANYONE: &str = "";
    pub const BY_ID: Index<Self> = Index::named(c"task_pkey").with_shortcuts();
    pub const BY_STATE: Index<Self> = Index::named(c"task_by_state");
    pub const BY_AGE: Index<Self> = Index::named(c"task_by_age").seeing(Sight::Snapshot);
    pub const BY_QUEUE: Index<Self> = Index::named(c"task_by_queue").seeing(Sight::Snapshot);
    pub const BY_LINE: Index<Self> = Index::named(c"task_by_line").seeing(Sight::Snapshot);
    pub const CLAIMED: Index<Self> = Index::named(c"task_claimed").seeing(Sight::Latest);

    /// Of the tasks that need no line. Most queues have none, and one search shows that for all names.
    pub fn may_be_assigned_in(queue: &str) -> bool {
        NONE_ASSIGNED.with(|it| it.may_have_rows(queue, &Self::BY_AGE.find(&[&queue]).above(&Self::ANYONE)))
    }

    fn join_queue(&self) {
        if let Some(time) = self.claimable_at {
            if self.assignee != Self::ANYONE {
                NONE_ASSIGNED.with(|vacancy| vacancy.note_arrival(&self.queue));
            }
            Self::BY_AGE.queue(&[&self.queue, &self.assignee]).admit((time, self.id.0));
            Self::BY_QUEUE.queue(&[&self.queue, &self.assignee, &self.scope_id]).admit((time, self.id.0));
        }
        if let Some((line, at)) = self.line.zip(self.lined_at) {
            Self::BY_LINE.queue(&[&line]).admit((at, self.id.0));
            let (is_candidate, names) = self.audience();
            let without_key: Vec<_> =
                self.limits().filter(|(_, key)| key.is_empty()).map(|(id, _)| id.to_string()).collect();
            let front = |name: &String| Front {
                line,
                shape: fingerprint_of(&without_key),
                rank: -i64::from(self.priority),
                at,
                task_id: self.id,
                first_at: at,
                scope_id: self.scope_id,
                priority: self.priority,
                full_limit: None,
                full_key: None,
                is_candidate,
                name: name.clone(),
                queue: self.queue.clone(),
            };
            names.iter().map(front).for_each(Front::ensure);
        }
    }

    /// Whether it goes by candidates, and their names or else its assignee's.
    fn audience(&self) -> (bool, &[String]) {
        match self.candidates.as_ref().filter(|_| self.assignee == Self::ANYONE) {
            Some(candidates) => (true, candidates),
            None => (false, std::slice::from_ref(&self.assignee)),
        }
    }

    /// Each with its key.
    pub fn limits(&self) -> impl Iterator<Item = (ObjectId, &str)> {
        let parts = self.limits.iter().flatten().filter_map(|limit| limit.split_once(':'));
        parts.filter_map(|(id, key)| Some((ObjectId(id.parse().ok()?), key)))
    }

    /// Sets the columns by which claims find it.
    pub fn take_place(&mut self) {
        let time = (self.status == TaskStatus::Ready && !self.is_paused).then_some(self.ready_at);
        let (is_candidate, names) = self.audience();
        let needs_line = is_candidate || self.priority != 0 || self.limits.is_some();
        let line = time.filter(|_| needs_line).map(|_| {
            let figures = format!("{} {} {is_candidate} {}", self.scope_id, self.priority, names.len());
            fingerprint_of(
                &[&[figures, self.queue.clone()], names, self.limits.as_deref().unwrap_or_default()].concat(),
            )
        });
        (self.line, self.lined_at, self.claimable_at) =
            (line, time.filter(|_| needs_line), time.filter(|_| !needs_line));
    }

    pub fn is_offered(&self) -> bool {
        self.claimable_at.or(self.lined_at).is_some()
    }

    /// Nothing waits for it.
    pub fn is_detached(&self) -> bool {
        self.opened_in.is_some()
    }

    /// One that is not its state's own work has all of its timeout and retry policy in its terms.
    pub fn has_all_terms(&self) -> bool {
        self.is_detached() || self.undo_no.is_some()
    }

    /// As users see it. None for the top level.
    pub fn shown_state(&self) -> Option<String> {
        Some(self.opened_in.as_ref().unwrap_or(&self.state).clone()).filter(|name| !name.is_empty())
    }

    pub fn has_open_detached(instance_id: InstanceId) -> bool {
        let (equal, end): ([&dyn Param; 1], _) = ([&instance_id], format!("{DETACHED}~"));
        Self::BY_STATE
            .find(&equal)
            .above(&DETACHED)
            .up_to(&end)
            .find_map(|task| task.is_open().then_some(()))
            .is_some()
    }

    pub fn free_slots(&self, gives_back_rate: bool) {
        if let Some(token) = self.token.as_ref().filter(|_| self.limits.is_some() || self.is_counted) {
            Slot::free(token, gives_back_rate);
        }
    }

    /// Whether what becomes of its claim matters even if the task is given up: for an undo, or for a limit's room.
    pub fn needs_its_claim_ended(&self) -> bool {
        self.lease_until.is_some() && (self.undo_version.or(self.undo_no).is_some() || self.limits.is_some())
    }

    pub fn is_open(&self) -> bool {
        !matches!(self.status, TaskStatus::Completed | TaskStatus::Cancelled)
    }

    pub fn entry(&self, purpose: Purpose) -> Entry {
        let entry = Entry::new(purpose, self.workflow_id, self.scope_id, &self.key).owned_by(&self.state);
        Entry { instance_id: Some(self.instance_id), ..entry }
    }

    pub fn last_in(instance_id: InstanceId, state: &str) -> Option<Stored<Self>> {
        Self::BY_STATE.find(&[&instance_id, &state]).backward().first()
    }

    /// Locked. The caller has the instance's lock.
    pub fn open_in(instance_id: InstanceId, state: &str) -> Option<Locked<Self>> {
        let last = Self::last_in(instance_id, state)?;
        last.is_open().then(|| last.lock(Wait::Yes))?
    }
}

impl Locked<Task> {
    /// Saves it with a status, and with the columns that follow from that.
    pub fn save_as(&mut self, status: TaskStatus) {
        let line = self.line;
        self.status = status;
        self.take_place();
        if status != TaskStatus::Claimed && !self.is_awaited {
            self.end_claim();
        }
        if !self.is_open() && !self.is_awaited {
            (self.input, self.form, self.candidates, self.excluded) = Default::default();
        }
        self.save();
        line.filter(|_| status != TaskStatus::Claimed && line != self.line)
            .inspect(|&line| Front::clear_if_empty(line));
    }

    /// The log keeps the worker of one that is closed.
    pub fn end_claim(&mut self) {
        self.free_slots(false);
        (self.lease_until, self.token, self.is_counted, self.claimed_form) = (None, None, false, None);
        if self.is_open() {
            self.worker = None;
        }
    }
}

/// It is stored, so it must be the same in every release.
fn fingerprint_of(parts: &[String]) -> i64 {
    xxhash_rust::xxh64::xxh64(parts.join("\0").as_bytes(), 0) as i64
}
