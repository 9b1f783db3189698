//! What has gone wrong in the background: failed attempts, problems, and inputs that were set aside.

use workflow_core::definition::{FailureKind, Unhandled};

use super::{Entry, EntryKind, Instance, prompts};
use crate::clock::now;
use crate::pg::{Index, Jsonb, Sequence, Stored, Table, Timestamp, Word, object, record};

impl Word for FailureKind {}
impl Word for Unhandled {}

record! {
    c"attempt": pub struct Attempt {
        pub at: Timestamp,
        pub instance_id: Option<i64>,
        pub workflow_id: i32,
        pub scope_id: i32,
        pub attempt: i32,
        pub key: String,
        pub state: Option<String>,
        pub kind: String,
        pub sqlstate: Option<String>,
        pub message: String,
        /// Set if `message` leaves out what only the owner may see.
        pub owner_message: Option<String>,
    }
}

impl Attempt {
    pub const BY_KEY: Index<Self> = Index::named(c"attempt_by_key");
}

record! {
    c"problem": pub struct Problem {
        pub id: i64,
        pub opened_at: Timestamp,
        pub resolved_at: Option<Timestamp>,
        pub instance_id: Option<i64>,
        pub entry_id: Option<i64>,
        /// The object that `flow` names.
        pub flow_id: Option<i32>,
        pub workflow_id: i32,
        pub scope_id: i32,
        pub key: String,
        pub state: Option<String>,
        pub kind: String,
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
    }
}

impl Stored<Problem> {
    pub fn close(&mut self, resolution: &str) {
        (self.entry_id, self.resolved_at, self.resolution) = (None, Some(now()), Some(resolution.to_owned()));
        self.save();
        self.tell_flow(resolution);
    }
}

impl Problem {
    /// The resolution of a problem whose work was cancelled.
    pub const OBSOLETE: &str = "obsolete";
    pub const BY_ID: Index<Self> = Index::named(c"problem_pkey");
    pub const BY_KEY: Index<Self> = Index::named(c"problem_by_key");

    pub fn next_id() -> i64 {
        Sequence(c"problem_id").next()
    }

    pub fn lock_for_entry(entry_id: i64) -> Option<Stored<Self>> {
        Index::named(c"problem_by_entry").find(&[&entry_id]).lock().filter(|it: &Stored<Self>| it.is_open())
    }

    /// An entry at the address of its flow's instance.
    pub fn flow_entry(&self, kind: EntryKind) -> Option<Entry> {
        let flow_id = self.flow_id?;
        let scope_id = if flow_id < 0 { self.scope_id } else { flow_id };
        Some(Entry::new(kind, flow_id, scope_id, &self.id.to_string()).about(self.id))
    }

    pub fn tell_flow(&self, action: &str) {
        if let Some(entry) = self.flow_entry(EntryKind::Resolved) {
            let entry = Entry { event: Some(format!("wf.resolved.{action}")), ..entry };
            entry.add_unless_dropped().inspect(|it| prompts::soon(it));
        }
    }

    /// Its flow's instances have its payload and message, so they go with it.
    pub fn delete_flow(&self) {
        let Some(flow_id) = self.flow_id else { return };
        Instance::BY_KEY.find(&[&flow_id, &self.id.to_string()]).for_each(|flow| {
            if flow.in_flow {
                Entry::for_instance(EntryKind::Delete, &flow)
                    .add_unless_dropped()
                    .inspect(|it| prompts::soon(it));
            }
        });
    }

    pub fn describe(&self) -> String {
        format!("problem {}: {}", self.id, self.message)
    }

    pub fn is_open(&self) -> bool {
        self.entry_id.is_some()
    }
}

record! {
    c"set_aside": pub struct SetAside {
        pub id: i64,
        pub instance_id: i64,
        pub created_at: Timestamp,
        pub workflow_id: i32,
        pub scope_id: i32,
        pub is_reprocessed: bool,
        pub key: String,
        pub reprocess_with: Option<String>,
        pub attributes: Jsonb,
        pub input: Jsonb,
        /// Set for an event that was never delivered, whose payload is the input.
        pub event: Option<String>,
    }
}

impl SetAside {
    pub const BY_ID: Index<Self> = Index::named(c"set_aside_pkey");
    pub const BY_INSTANCE: Index<Self> = Index::named(c"set_aside_by_instance");

    fn next_id() -> i64 {
        Sequence(c"set_aside_id").next()
    }

    pub fn new(instance: &Instance, input: Jsonb, attributes: Jsonb) -> Self {
        Self {
            id: Self::next_id(),
            instance_id: instance.id,
            created_at: now(),
            workflow_id: instance.workflow_id,
            scope_id: instance.scope_id,
            is_reprocessed: false,
            key: instance.key.clone(),
            reprocess_with: None,
            attributes,
            input,
            event: None,
        }
    }

    /// Files an event that its instance will never take, if it was meant to wait.
    pub fn file_if_owed(instance: &Instance, event: &Entry) {
        if event.is_owed() {
            let attributes = object! {"caller" => event.caller.as_ref(), "actor" => event.actor.as_ref(), "sent_at" => event.due_at};
            Self { event: event.event.clone(), ..Self::new(instance, event.payload(), attributes.build()) }
                .insert();
        }
    }
}
