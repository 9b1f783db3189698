//! What an instance has done that can be undone. Only the holder of its lock writes them.

use super::{InstanceId, TaskId};
use crate::pg::{Index, Jsonb, Stored, Uuid, object, record, words};

words! {
    pub enum UndoStatus {
        Recorded,
        Running,
        Done,
        Skipped,
    }
}

record! {
    c"undo": pub struct UndoRow {
        pub instance_id: InstanceId,
        pub task_id: Option<TaskId>,
        pub undo_no: i32,
        /// The version whose state says how to undo it.
        pub version: i32,
        /// That of the task which is undone.
        pub idempotency_key: Option<Uuid>,
        /// That of the task which undoes it, and of the next if that is given up.
        pub own_key: Uuid,
        pub status: UndoStatus,
        pub state: String,
        /// The compensating state, while that runs it.
        pub run_by: Option<String>,
        pub input: Option<Jsonb>,
        pub result: Option<Jsonb>,
        /// If a migration has left it with its version, the states of the instance's own that run it.
        pub undone_by: Option<Vec<String>>,
        /// With `undone_by`, its state's name in the instance's version, unless that state is gone.
        pub successor: Option<String>,
    }
}

impl UndoRow {
    pub const BY_NUMBER: Index<Self> = Index::named(c"undo_pkey");
    pub const BY_STATUS: Index<Self> = Index::named(c"undo_by_status");

    /// The instance's next.
    pub fn new(instance_id: InstanceId, version: i32, state: &str, result: Option<Jsonb>) -> Self {
        Self {
            instance_id,
            task_id: None,
            undo_no: Self::BY_NUMBER
                .find(&[&instance_id])
                .backward()
                .first()
                .map_or(1, |last| last.undo_no + 1),
            version,
            idempotency_key: None,
            own_key: Uuid::random(),
            status: UndoStatus::Recorded,
            state: state.to_owned(),
            run_by: None,
            input: None,
            result,
            undone_by: None,
            successor: None,
        }
    }

    pub fn running(instance_id: InstanceId) -> Vec<Stored<Self>> {
        Self::BY_STATUS.find(&[&instance_id, &UndoStatus::Running]).all()
    }

    pub fn run_by(instance_id: InstanceId, state: &str) -> Option<Stored<Self>> {
        Self::running(instance_id).into_iter().find(|undo| undo.run_by.as_deref() == Some(state))
    }

    /// Its `wf.payload`.
    pub fn payload(&self) -> Jsonb {
        let json = object! {"input" => self.input.as_ref(), "result" => self.result.as_ref()};
        let of_task = self.task_id.zip(self.idempotency_key).into_iter();
        of_task
            .fold(json, |json, (id, key)| json.and("task_id", id).and("idempotency_key", key.to_string()))
            .build()
    }

    pub fn set_status(instance_id: InstanceId, undo_no: i32, status: UndoStatus) {
        Self::BY_NUMBER
            .find(&[&instance_id, &undo_no])
            .for_each(|undo| _ = undo.update(|it| (it.status, it.run_by) = (status, None)));
    }
}
