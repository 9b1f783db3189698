//! The members of groups' runs that wait for an instance, or for another group's run, to end.

use chrono::DateTime;

use super::{
    Entry, Instance, InstanceId, Member, MemberOutcome, MemberStatus, ObjectId, Purpose, Run, RunId,
};
use crate::pg::{Index, Stored, Table, Timestamp, record, words};

words! {
    pub enum WatcherKind {
        Instance,
        Run,
        /// Another run has the instance, so the member starts its own afterwards.
        InstanceBefore,
        /// Likewise for a nested group's run.
        RunBefore,
    }
}

#[derive(Clone, Copy)]
pub enum Watched {
    Instance(InstanceId),
    Run(RunId),
}

impl Watched {
    /// Once the member has been started.
    pub fn by(member: &Member) -> Option<Self> {
        member.instance_id.map(Self::Instance).or(member.child_run_id.map(Self::Run))
    }

    /// With the kinds of those who wait for its outcome, and of those who wait only for its end.
    fn columns(self) -> (i64, [WatcherKind; 2]) {
        match self {
            Self::Instance(id) => (id.0, [WatcherKind::Instance, WatcherKind::InstanceBefore]),
            Self::Run(id) => (id.0, [WatcherKind::Run, WatcherKind::RunBefore]),
        }
    }

    /// Those who wait for its outcome.
    pub fn watchers(self) -> Vec<Stored<Watcher>> {
        let (id, [kind, _]) = self.columns();
        Watcher::BY_SUBJECT.find(&[&kind, &id]).all()
    }

    fn successors(self) -> Vec<Stored<Watcher>> {
        let (id, [_, kind]) = self.columns();
        Watcher::BY_SUBJECT.find(&[&kind, &id]).all()
    }

    /// Whether a run has been stopped, and its stop is still on the way here.
    pub fn is_being_stopped(self) -> bool {
        let status_of =
            |watcher: &Watcher| Member::find(watcher.run_id, watcher.member_no).map(|it| it.status);
        self.watchers().iter().any(|it| it.may_stop && status_of(it) == Some(MemberStatus::Stopped))
    }

    /// Its own runs go on watching, since it may yet finish.
    pub fn report_problem(self, error: &str) {
        let successors = self.successors().into_iter().inspect(|watcher| _ = watcher.delete());
        for watcher in self.watchers().into_iter().chain(successors) {
            watcher.tell(Some(self), MemberStatus::Failed, Some(error));
        }
    }

    /// Tells all who wait for it how it has ended.
    pub fn release(self, status: MemberStatus, error: Option<&str>) {
        for watcher in self.watchers() {
            watcher.delete();
            watcher.tell(Some(self), status, error);
        }
        for watcher in self.successors() {
            watcher.delete();
            watcher.tell(None, MemberStatus::Waiting, None);
        }
    }
}

impl Member {
    /// Whether it would hear of the end of what it has started.
    pub fn is_watching(&self) -> bool {
        let is_own = |it: &Stored<Watcher>| (it.run_id, it.member_no) == (self.run_id, self.member_no);
        Watched::by(self).is_some_and(|subject| subject.watchers().iter().any(is_own))
    }
}

impl Instance {
    /// The time that a group has started it for, as its data says.
    pub fn run_at(&self) -> Option<Timestamp> {
        let time = DateTime::parse_from_rfc3339(&self.data.get_text("run_at")?).ok()?;
        Some(Timestamp::from_instant(time.timestamp_micros()))
    }
}

record! {
    /// Only the holder of its subject's lock writes it.
    c"watcher": pub struct Watcher {
        subject_id: i64,
        pub run_id: RunId,
        pub group_id: ObjectId,
        pub member_no: i32,
        /// The run has started the subject, or its group's owner may operate it.
        pub may_stop: bool,
        subject: WatcherKind,
    }
}

impl Watcher {
    const BY_SUBJECT: Index<Self> = Index::named(c"watcher_by_subject");

    /// It has no subject until the member has been started.
    pub fn for_member(run: &Run, member_no: i32) -> Self {
        Self {
            subject_id: 0,
            run_id: run.id,
            group_id: run.group_id,
            member_no,
            may_stop: true,
            subject: WatcherKind::Instance,
        }
    }

    /// Leaves the member's new status on its group's agenda.
    pub fn tell(&self, subject: Option<Watched>, status: MemberStatus, error: Option<&str>) {
        let (subject_id, error) = (subject.map(|it| it.columns().0), error.map(str::to_owned));
        let outcome = MemberOutcome { member_no: self.member_no, subject_id, status, error };
        Entry::for_object(Purpose::Outcome(self.run_id, outcome), self.group_id).add();
    }

    /// Starts to wait for the subject: for its outcome, or only for its end if it is for another `run_at`. A
    /// realtime group's member has none, and takes whatever is running.
    pub fn watch(self, subject: Watched, run_at: Option<Timestamp>) {
        let is_own = |other: &Stored<Self>| (other.run_id, other.member_no) == (self.run_id, self.member_no);
        let (own, others): (Vec<_>, Vec<_>) = subject.watchers().into_iter().partition(is_own);
        own.iter().for_each(|stale| _ = stale.delete());
        let nested = if let Watched::Run(id) = subject { Some(id) } else { None };
        let is_anothers = |run: Stored<Run>| {
            run_at.is_some_and(|time| {
                run.run_at != time || run.group_id == self.group_id && run.id != self.run_id
            })
        };
        let runs: Vec<_> = others.iter().map(|it| it.run_id).chain(nested).filter_map(Run::by_id).collect();
        let is_successor = match subject {
            // The run that has started it may have been deleted.
            Watched::Instance(id) if runs.is_empty() && own.is_empty() => Instance::by_id(id)
                .and_then(|it| it.run_at())
                .zip(run_at)
                .is_some_and(|(its, own)| its != own),
            _ => runs.into_iter().any(is_anothers),
        };
        let (subject_id, kinds) = subject.columns();
        let watcher = Self { subject: kinds[usize::from(is_successor)], subject_id, ..self }.insert();
        if !is_successor {
            watcher.tell(Some(subject), MemberStatus::Running, None);
        }
    }
}
