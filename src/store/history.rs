//! What has happened to an instance.

use super::{InstanceId, Request};
use crate::pg::{Index, Jsonb, Timestamp, record, words};

words! {
    pub enum HistoryKind {
        Start, Event, Timer, Always, Ignored, Undelivered, Pause, Resume, Stop, SetData, Move, Restart, Migrate, Assign,
    }
}

impl From<Request> for HistoryKind {
    fn from(request: Request) -> Self {
        match request {
            Request::Start => Self::Start,
            Request::Pause => Self::Pause,
            Request::Resume => Self::Resume,
            Request::Stop | Request::Delete => Self::Stop,
        }
    }
}

record! {
    c"history": pub struct History {
        pub instance_id: InstanceId,
        pub entry_no: i64,
        pub seq: i64,
        pub at: Timestamp,
        pub kind: HistoryKind,
        pub event: Option<String>,
        pub caller: Option<String>,
        pub actor: Option<String>,
        pub from_states: Vec<String>,
        pub to_states: Vec<String>,
        /// None for an empty object.
        pub payload: Option<Jsonb>,
    }
}

impl History {
    const BY_NUMBER: Index<Self> = Index::named(c"history_pkey");

    pub fn delete_one(instance_id: InstanceId, entry_no: i64) {
        Self::BY_NUMBER.find(&[&instance_id, &entry_no]).delete_all();
    }

    pub fn delete_up_to(instance_id: InstanceId, entry_no: i64) {
        Self::BY_NUMBER.find(&[&instance_id]).up_to(&entry_no).delete_all();
    }
}
