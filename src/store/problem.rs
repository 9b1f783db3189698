//! What has gone wrong in the background: failed attempts and problems.

use workflow_core::definition::FailureKind;

use super::{Entry, EntryId, Failure, Instance, InstanceId, ObjectId, ProblemId, Purpose};
use crate::clock::now;
use crate::pg::{Index, Jsonb, Locked, Stored, Table, Timestamp, record};

record! {
    c"attempt": pub struct Attempt {
        pub at: Timestamp,
        pub instance_id: Option<InstanceId>,
        pub workflow_id: ObjectId,
        pub scope_id: ObjectId,
        pub attempt: i32,
        pub key: String,
        pub state: Option<String>,
        pub kind: FailureKind,
        pub sqlstate: Option<String>,
        pub message: String,
        /// Set if `message` leaves out what only the owner may see.
        pub owner_message: Option<String>,
        pub code: Option<String>,
        pub details: Option<Jsonb>,
    }
}

impl Attempt {
    pub const BY_KEY: Index<Self> = Index::named(c"attempt_by_key");

    /// It is the entry's latest.
    pub fn log(entry: &Entry, instance: Option<&Instance>, state: Option<String>, failure: &Failure) {
        let attempt = Self {
            at: now(),
            instance_id: instance.map(|instance| instance.id),
            workflow_id: entry.workflow_id,
            scope_id: entry.scope_id,
            attempt: entry.attempts,
            key: entry.key.clone(),
            state,
            kind: failure.kind,
            sqlstate: failure.sqlstate.clone(),
            message: failure.message.clone(),
            code: failure.code.clone(),
            details: failure.details(),
            owner_message: failure.whole.as_ref().map(|whole| whole.message.clone()),
        };
        attempt.insert();
    }
}

record! {
    c"problem": pub struct Problem {
        pub id: ProblemId,
        pub opened_at: Timestamp,
        pub resolved_at: Option<Timestamp>,
        pub instance_id: Option<InstanceId>,
        pub entry_id: Option<EntryId>,
        /// The object that `flow` names.
        pub flow_id: Option<ObjectId>,
        pub workflow_id: ObjectId,
        pub scope_id: ObjectId,
        pub key: String,
        pub state: Option<String>,
        pub kind: FailureKind,
        pub sqlstate: Option<String>,
        pub message: String,
        pub detail: Option<String>,
        pub event: Option<String>,
        pub payload: Option<Jsonb>,
        pub resolution: Option<String>,
        pub flow: Option<String>,
        /// Set if `message` and `detail` leave out what only the owner may see.
        pub owner_message: Option<String>,
        pub owner_detail: Option<String>,
        pub code: Option<String>,
        pub details: Option<Jsonb>,
        pub resolved_by: Option<String>,
        pub resolved_by_actor: Option<String>,
        /// Who has asked that it be retried when its instance has its turn as a group's member.
        pub retry_caller: Option<String>,
        pub retry_actor: Option<String>,
    } then ring
}

impl Problem {
    /// The resolution of a problem whose work was cancelled.
    pub const OBSOLETE: &str = "obsolete";
    pub const BY_ID: Index<Self> = Index::named(c"problem_pkey");
    pub const BY_KEY: Index<Self> = Index::named(c"problem_by_key");

    pub fn open_of(instance: &Instance) -> Vec<Stored<Self>> {
        let mut problems = Self::BY_KEY.find(&[&instance.workflow_id, &instance.key]).all();
        problems.retain(|problem| problem.is_open() && problem.instance_id == Some(instance.id));
        problems
    }

    pub fn lock_for_entry(entry_id: EntryId) -> Option<Locked<Self>> {
        Index::<Self>::named(c"problem_by_entry").find(&[&entry_id]).lock().filter(|it| it.is_open())
    }

    /// An entry at the address of its flow's instance.
    pub fn flow_entry(&self, purpose: fn(ProblemId) -> Purpose) -> Option<Entry> {
        let flow_id = self.flow_id?;
        let scope_id = if flow_id.is_built_in() { self.scope_id } else { flow_id };
        Some(Entry::new(purpose(self.id), flow_id, scope_id, &self.id.to_string()))
    }

    pub fn count_open(instance: &Instance) -> usize {
        let all = Self::BY_KEY.find(&[&instance.workflow_id, &instance.key]).all();
        all.iter().filter(|it| it.is_open() && it.instance_id == Some(instance.id)).count()
    }

    fn ring(&self) {
        self.instance_id.inspect(|id| id.bell().ring_at_commit());
    }

    pub fn describe(&self) -> String {
        format!("problem {}: {}", self.id, self.message)
    }

    pub fn is_open(&self) -> bool {
        self.entry_id.is_some()
    }
}
