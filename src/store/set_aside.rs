//! The error store: inputs that were set aside, and events that were never delivered.

use super::{Entry, Instance, InstanceId, ObjectId, SetAsideId};
use crate::clock::now;
use crate::pg::{Index, Jsonb, Table, Timestamp, object, record};

record! {
    c"set_aside": pub struct SetAside {
        pub id: SetAsideId,
        pub instance_id: InstanceId,
        pub created_at: Timestamp,
        pub workflow_id: ObjectId,
        pub scope_id: ObjectId,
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

    pub fn new(instance: &Instance, input: Jsonb, attributes: Jsonb) -> Self {
        Self {
            id: SetAsideId::next(),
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
