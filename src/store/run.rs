//! The runs of groups. Only the holder of the group's lock writes runs and members.

use super::{Completion, InstanceId, ObjectId, ObjectKind, RunId};
use crate::pg::{Index, Locked, Stored, Table, Timestamp, record, words};

record! {
    c"group_state": pub struct GroupState {
        pub group_id: ObjectId,
        pub enabled: bool,
    }
}

impl GroupState {
    pub const BY_ID: Index<Self> = Index::named(c"group_state_pkey");
}

words! {
    pub enum RunStatus {
        /// Behind another run, under `overlap: queue`.
        Queued,
        Running,
        Finished,
        Failed,
        Stopped,
        Skipped,
    }
}

record! {
    c"run": pub struct Run {
        pub id: RunId,
        pub run_at: Timestamp,
        pub started_at: Option<Timestamp>,
        pub completed_at: Option<Timestamp>,
        pub group_id: ObjectId,
        pub version: i32,
        pub running: i32,
        pub status: RunStatus,
        /// How many scheduled times it stands for, from `run_at` on. Only a skipped one has several.
        pub times: i64,
    }
}

impl Run {
    const BY_ID: Index<Self> = Index::named(c"run_pkey");
    const BY_STATUS: Index<Self> = Index::named(c"run_by_status");
    pub const BY_TIME: Index<Self> = Index::named(c"run_by_time");
    pub const BY_END: Index<Self> = Index::named(c"run_by_end");

    pub fn by_id(id: RunId) -> Option<Stored<Self>> {
        Self::BY_ID.find(&[&id]).first()
    }

    pub fn lock_by_id(id: RunId) -> Option<Locked<Self>> {
        Self::last_written().filter(|it| it.id == id).or_else(|| Self::BY_ID.find(&[&id]).lock())
    }

    /// Earliest first.
    pub fn all_with(group_id: ObjectId, status: RunStatus) -> Vec<Locked<Self>> {
        Self::BY_STATUS.find(&[&group_id, &status]).lock_all()
    }

    pub fn first_with(group_id: ObjectId, status: RunStatus) -> Option<Locked<Self>> {
        Self::BY_STATUS.find(&[&group_id, &status]).lock()
    }
}

words! {
    #[derive(Default)]
    pub enum MemberStatus {
        /// It needs members that have not ended.
        #[default]
        Blocked,
        /// It needs only a free slot.
        Waiting,
        Running,
        Finished,
        Failed,
        Skipped,
        Stopped,
        Aborted,
    }
}

impl MemberStatus {
    /// An instance with no completion has been deleted.
    pub fn of(completion: Option<Completion>) -> Self {
        match completion {
            Some(Completion::Finished) => Self::Finished,
            Some(Completion::Failed) => Self::Failed,
            _ => Self::Stopped,
        }
    }
}

record! {
    #[derive(Default)]
    c"member": pub struct Member {
        pub run_id: RunId,
        pub instance_id: Option<InstanceId>,
        pub child_run_id: Option<RunId>,
        pub member_no: i32,
        pub place: i32,
        pub status: MemberStatus,
        pub workflow: Option<String>,
        pub row_name: Option<String>,
        pub member_group: Option<String>,
        pub needs: Vec<String>,
        pub error: Option<String>,
    }
}

impl Member {
    const BY_NUMBER: Index<Self> = Index::named(c"member_pkey");
    pub const BY_STATUS: Index<Self> = Index::named(c"member_by_status");
    pub const BY_CHILD_RUN: Index<Self> = Index::named(c"member_by_child_run");
    /// The `error` of those that a run has skipped for a suspension.
    pub const SUSPENDED: &str = "it was suspended";
    pub const NEEDS_SUSPENDED: &str = "a member that it needs was suspended";

    pub fn find(run_id: RunId, member_no: i32) -> Option<Stored<Self>> {
        Self::BY_NUMBER.find(&[&run_id, &member_no]).first()
    }

    pub fn last_number(run: &Run) -> i32 {
        Self::BY_NUMBER.find(&[&run.id]).backward().first().map_or(0, |last| last.member_no)
    }

    pub fn with(run: &Run, status: MemberStatus) -> Vec<Stored<Self>> {
        Self::BY_STATUS.find(&[&run.id, &status]).all()
    }

    pub fn any_with(run: &Run, status: MemberStatus) -> bool {
        Self::BY_STATUS.find(&[&run.id, &status]).first().is_some()
    }

    pub fn target(&self) -> (ObjectKind, &str) {
        match &self.workflow {
            Some(name) => (ObjectKind::Workflow, name),
            None => (ObjectKind::Group, self.member_group.as_deref().unwrap_or_default()),
        }
    }
}

impl Stored<Member> {
    pub fn set_status(&self, status: MemberStatus, error: Option<&str>) {
        self.update(|member| (member.status, member.error) = (status, error.map(str::to_owned)));
    }
}
