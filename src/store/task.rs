//! Tasks, and the limits on their queues.

use super::{Entry, InstanceId, ObjectId, Purpose, TaskId};
use crate::pg::{Index, Jsonb, Locked, Sight, Stored, Timestamp, Wait, record, words};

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
    pub const CLAIMED: Index<Self> = Index::named(c"task_claimed").seeing(Sight::Latest);

    fn join_queue(&self) {
        if let Some(time) = self.claimable_at {
            Self::BY_QUEUE.queue(&[&self.queue, &self.assignee, &self.scope_id]).admit((time, self.id.0));
        }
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
        pub workflow_id: ObjectId,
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
        pub workflow_id: ObjectId,
        pub queue: String,
    }
}

impl Claimed {
    pub const BY_TIME: Index<Self> = Index::named(c"claim_by_time");
}
