//! Tasks, and the limits on their queues.

use super::{Entry, EntryKind};
use crate::clock::now;
use crate::pg::{Index, Jsonb, Result, Sequence, Sight, Stored, Timestamp, Wait, notify, record, words};

words! {
    pub enum TaskStatus {
        /// From `ready_at` on.
        Ready,
        Claimed,
        /// Out of retries.
        Failed,
        Completed,
        Cancelled,
    }
}

record! {
    c"task": pub struct Task {
        pub id: i64,
        pub instance_id: i64,
        pub created_at: Timestamp,
        pub ready_at: Timestamp,
        pub workflow_id: i32,
        pub scope_id: i32,
        pub attempt: i32,
        /// `ready_at`, but only while it belongs in the queue's index.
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
    } then join_queue
}

impl Task {
    pub const ANYONE: &str = "";
    pub const BY_ID: Index<Self> = Index::named(c"task_pkey").with_shortcuts();
    pub const BY_STATE: Index<Self> = Index::named(c"task_by_state");
    pub const BY_QUEUE: Index<Self> = Index::named(c"task_by_queue").seeing(Sight::Snapshot);
    pub const CLAIMED: Index<Self> = Index::named(c"task_claimed");

    pub fn next_id() -> i64 {
        Sequence(c"task_id").next()
    }

    fn join_queue(&self) {
        if let Some(time) = self.claimable_at {
            Self::BY_QUEUE.queue(&[&self.queue, &self.assignee, &self.scope_id]).admit((time, self.id));
        }
    }

    pub fn is_open(&self) -> bool {
        !matches!(self.status, TaskStatus::Completed | TaskStatus::Cancelled)
    }

    pub fn entry(&self, kind: EntryKind) -> Entry {
        let entry =
            Entry::new(kind, self.workflow_id, self.scope_id, &self.key).owned_by(&self.state).about(self.id);
        Entry { instance_id: Some(self.instance_id), ..entry }
    }

    /// Tells listeners if it can be claimed, or arranges to when it can.
    pub fn announce(&self) -> Result<()> {
        match self.claimable_at.filter(|_| self.notifies) {
            Some(later) if later > now() => _ = self.entry(EntryKind::Notify).due(later).add(),
            Some(_) => notify("wf_tasks", &self.queue)?,
            None => {}
        }
        Ok(())
    }

    /// Deletes its lease, timeout and the like, whichever are `unwanted`. Returns whether its state has timers.
    pub fn delete_entries(&self, unwanted: impl Fn(EntryKind) -> bool) -> bool {
        let entries = Entry::of_state(self.instance_id, &self.state);
        for entry in entries.iter().filter(|entry| entry.kind != EntryKind::Timer && unwanted(entry.kind)) {
            entry.withdraw();
        }
        entries.iter().any(|entry| entry.kind == EntryKind::Timer)
    }

    pub fn last_in(instance_id: i64, state: &str) -> Option<Stored<Self>> {
        Self::BY_STATE.find(&[&instance_id, &state]).backward().first()
    }

    /// Locked. The caller has the instance's lock.
    pub fn open_in(instance_id: i64, state: &str) -> Option<Stored<Self>> {
        let last = Self::last_in(instance_id, state)?;
        last.is_open().then(|| last.lock(Wait::Yes))?
    }
}

impl Stored<Task> {
    /// Saves it with a status, and with the columns that follow from that.
    pub fn save_as(&mut self, status: TaskStatus) {
        self.status = status;
        self.claimable_at = (status == TaskStatus::Ready && !self.is_paused).then_some(self.ready_at);
        if status != TaskStatus::Claimed {
            (self.lease_until, self.worker, self.token) = (None, None, None);
        }
        if !self.is_open() {
            self.input = Jsonb::empty_object();
        }
        self.save();
    }
}

record! {
    c"queue_limit": pub struct QueueLimit {
        pub workflow_id: i32,
        pub max_claimed: Option<i32>,
        pub max_per_minute: Option<i32>,
        pub queue: String,
    }
}

impl QueueLimit {
    pub const BY_QUEUE: Index<Self> = Index::named(c"queue_limit_pkey");
}

record! {
    c"claim": pub struct Claimed {
        pub at: Timestamp,
        pub workflow_id: i32,
        pub queue: String,
    }
}

impl Claimed {
    pub const BY_TIME: Index<Self> = Index::named(c"claim_by_time");
}
