//! The runs of groups. Only the holder of the group's lock writes runs and members.

use super::{Completion, Entry, EntryKind, ObjectKind};
use crate::pg::{Index, Jsonb, Sequence, Stored, Table, Timestamp, object, record, words};

record! {
    c"group_state": pub struct GroupState {
        pub group_id: i32,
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
        pub id: i64,
        pub run_at: Timestamp,
        pub started_at: Option<Timestamp>,
        pub completed_at: Option<Timestamp>,
        pub group_id: i32,
        pub version: i32,
        pub running: i32,
        pub status: RunStatus,
        /// How many scheduled times it stands for, from `run_at` on. Only a skipped one has several.
        pub times: i64,
    }
}

impl Run {
    pub fn next_id() -> i64 {
        Sequence(c"run_id").next()
    }

    pub fn by_id(id: i64) -> Option<Stored<Self>> {
        Self::last_written()
            .filter(|it| it.id == id)
            .or_else(|| Index::named(c"run_pkey").find(&[&id]).first())
    }

    /// Earliest first.
    pub fn all_with(group_id: i32, status: RunStatus) -> Vec<Stored<Self>> {
        Index::named(c"run_by_status").find(&[&group_id, &status]).all()
    }

    pub fn first_with(group_id: i32, status: RunStatus) -> Option<Stored<Self>> {
        Index::named(c"run_by_status").find(&[&group_id, &status]).first()
    }
}

words! {
    pub enum MemberStatus {
        /// It needs members that have not ended.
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
    c"member": pub struct Member {
        pub run_id: i64,
        pub instance_id: Option<i64>,
        pub child_run_id: Option<i64>,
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
    /// The `error` of those that a run has skipped for a suspension.
    pub const SUSPENDED: &str = "it was suspended";
    pub const NEEDS_SUSPENDED: &str = "a member that it needs was suspended";

    pub fn find(run_id: i64, member_no: i32) -> Option<Stored<Self>> {
        Self::BY_NUMBER.find(&[&run_id, &member_no]).first()
    }

    pub fn with(run: &Run, status: MemberStatus) -> Vec<Stored<Self>> {
        Self::BY_STATUS.find(&[&run.id, &status]).all()
    }

    pub fn target(&self) -> (ObjectKind, &str) {
        match &self.workflow {
            Some(name) => (ObjectKind::Workflow, name),
            None => (ObjectKind::Group, self.member_group.as_deref().unwrap_or_default()),
        }
    }

    /// Its instance or its nested run, once it has been started.
    pub fn subject(&self) -> Option<(Watched, i64)> {
        self.instance_id.map(|id| (Watched::Instance, id)).or(self.child_run_id.map(|id| (Watched::Run, id)))
    }
}

impl Stored<Member> {
    pub fn save_as(&mut self, status: MemberStatus) {
        self.status = status;
        self.save();
    }
}

words! {
    pub enum Watched {
        Instance,
        Run,
        /// Another run has the instance, so the member starts its own afterwards.
        InstanceBefore,
        /// Likewise for a nested group's run.
        RunBefore,
    }
}

impl Watched {
    pub fn before(self) -> Self {
        if self == Self::Instance { Self::InstanceBefore } else { Self::RunBefore }
    }
}

record! {
    /// Only the holder of its subject's lock writes it.
    c"watcher": pub struct Watcher {
        pub subject_id: i64,
        pub run_id: i64,
        pub group_id: i32,
        pub member_no: i32,
        /// The run has started the subject, or its group's owner may operate it.
        pub may_stop: bool,
        pub subject: Watched,
    }
}

impl Watcher {
    /// It has no subject until the member has been started.
    pub fn for_member(group_id: i32, member: &Member) -> Self {
        Self {
            subject_id: 0,
            run_id: member.run_id,
            group_id,
            member_no: member.member_no,
            may_stop: false,
            subject: Watched::Instance,
        }
    }

    /// Leaves the member's new status on its group's agenda.
    pub fn tell(&self, status: MemberStatus, error: Option<&str>) {
        let subject_id = Some(self.subject_id).filter(|&id| id != 0);
        let outcome = object! {"member_no" => self.member_no, "subject_id" => subject_id, "status" => status, "error" => error};
        let outcome: Jsonb = outcome.build();
        Entry::for_object(EntryKind::Outcome, self.group_id)
            .about(self.run_id)
            .carrying(outcome)
            .add_unless_dropped();
    }

    pub fn of(subject: Watched, id: i64) -> Vec<Stored<Self>> {
        Index::named(c"watcher_by_subject").find(&[&subject, &id]).all()
    }

    /// Whether a run has been stopped, and its stop is still on the way to this subject.
    pub fn is_being_stopped(subject: Watched, id: i64) -> bool {
        let is_stopped = |watcher: &Self| {
            Member::find(watcher.run_id, watcher.member_no)
                .is_some_and(|it| it.status == MemberStatus::Stopped)
        };
        Self::of(subject, id).iter().any(|watcher| watcher.may_stop && is_stopped(watcher))
    }

    /// Starts to wait for the subject: for its outcome, or only for its end if it is for another `run_at`. A
    /// realtime group's member has none, and takes whatever is running.
    pub fn watch(self, (subject, subject_id): (Watched, i64), run_at: Option<Timestamp>) {
        let is_own = |other: &Stored<Self>| (other.run_id, other.member_no) == (self.run_id, self.member_no);
        let (own, others): (Vec<_>, Vec<_>) = Self::of(subject, subject_id).into_iter().partition(is_own);
        own.iter().for_each(|stale| _ = stale.delete());
        let runs = others.iter().map(|it| it.run_id).chain((subject == Watched::Run).then_some(subject_id));
        let is_anothers = |run: Stored<Run>| {
            run_at.is_some_and(|time| {
                run.run_at != time || run.group_id == self.group_id && run.id != self.run_id
            })
        };
        let awaited = if runs.filter_map(Run::by_id).any(is_anothers) { subject.before() } else { subject };
        let watcher = Self { subject: awaited, subject_id, ..self }.insert();
        if watcher.subject == subject {
            watcher.tell(MemberStatus::Running, None);
        }
    }

    /// The subject has a problem. Its own runs go on watching, since it may yet finish.
    pub fn report_problem(subject: Watched, id: i64, error: &str) {
        Self::of(subject, id).iter().for_each(|watcher| watcher.tell(MemberStatus::Failed, Some(error)));
        for watcher in Self::of(subject.before(), id) {
            watcher.delete();
            watcher.tell(MemberStatus::Failed, Some(error));
        }
    }

    /// Tells all who wait for the subject how it has ended.
    pub fn release(subject: Watched, id: i64, status: MemberStatus, error: Option<&str>) {
        for watcher in Self::of(subject, id) {
            watcher.delete();
            watcher.tell(status, error);
        }
        for watcher in Self::of(subject.before(), id) {
            watcher.delete();
            Self { subject_id: 0, ..watcher.into_row() }.tell(MemberStatus::Waiting, None);
        }
    }
}
