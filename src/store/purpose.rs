//! What an agenda entry is for. It is stored as a kind, a subject and a payload.

use std::hash::Hash;

use super::payloads::{Columns, Part};
use super::{
    Cascade, ChildReport, EntryId, Failure, ItemNumber, LoopId, MemberOutcome, MemberStart, ObjectId,
    ProblemId, Request, RunId, StaleEntries, TaskId,
};
use crate::pg::{Jsonb, Word, stored_as, words};

/// Where an entry waits. The first three are run, and an address's requests come before its steps.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::FromRepr)]
#[repr(i16)]
pub enum Lane {
    Request = 0,
    Step = 1,
    Job = 2,
    /// An event that nothing has taken yet.
    Held = 3,
    /// Due, but its instance is paused, suspended or behind a failed event.
    Parked = 4,
    /// It has an open problem.
    Failed = 5,
    /// It has no time now, as a timer that follows the data may not.
    Dormant = 6,
}

stored_as!(Lane: i16, |lane| lane as i16, |number| Lane::from_repr(number).expect("it is a lane"));

macro_rules! purposes {
    (pub enum Purpose { $($(#[$meta:meta])* $kind:ident $(($($part:ident: $type:ty),*))? in $lane:ident,)* }) => {
        pub enum Purpose { $($(#[$meta])* $kind $(($($type),*))?,)* }

        words!(pub enum EntryKind { $($kind,)* });

        impl EntryKind {
            pub fn lane(self) -> Lane {
                match self { $(Self::$kind => Lane::$lane,)* }
            }
        }

        impl Purpose {
            pub(super) fn store(self, columns: &mut Columns) -> EntryKind {
                match self {
                    $(Self::$kind $(($($part),*))? => {
                        $($($part.store(columns);)*)?
                        EntryKind::$kind
                    })*
                }
            }

            pub(super) fn load(kind: EntryKind, subject: i64, payload: &Jsonb) -> Self {
                match kind { $(EntryKind::$kind => Self::$kind $(($(<$type as Part>::load(subject, payload)),*))?,)* }
            }
        }
    };
}

// `dispatch/entry_kinds.rs` says what becomes of each.
purposes! {
    pub enum Purpose {
        Event in Step,
        Send in Step,
        Held in Step,
        /// A held event's `hold_for` is over.
        Lapse(event: EntryId) in Step,
        /// The end of the retention of a key that has a history or attempts, and no instance.
        Forget in Request,
        /// With its number among its state's, from 0.
        Timer(number: usize) in Step,
        /// Eventless transitions may hold, though no step has been taken.
        Always in Step,
        /// A migration to that version has found a state missing.
        Migrate(version: i32) in Step,

        Start in Request,
        Pause in Request,
        Resume in Request,
        Stop in Request,
        Delete in Request,
        /// The end of a suspension, or of whatever else kept entries parked.
        Wake in Request,
        /// The end of a completed instance's retention.
        Expire in Request,

        Job in Job,
        Lease(task: TaskId) in Step,
        Timeout(task: TaskId) in Step,
        /// A retry's delay is over, which listeners are told.
        Notify(task: TaskId) in Step,
        /// It lies dormant, so that a change to its calendar finds the task's due time.
        Due(task: TaskId) in Step,
        /// The lease of a task that has been cancelled, and whose outcome decides an undo.
        LateLease(task: TaskId) in Step,
        /// It stands for the problem of a task that nothing waits for.
        Reoffer(task: TaskId) in Step,
        /// Its state's next undo is to be run. It lies dormant while one is under way.
        Compensate in Step,
        /// A task has been assigned from inside its instance's step, which history is still to record.
        Assign in Step,
        /// The result of a state's work, which its instance could not take at once.
        Result in Step,
        /// A state's work has failed for good.
        Failure(failure: Failure) in Step,

        /// The loop's next child is to be created.
        Spawn(id: LoopId) in Step,
        /// A child is to be created as its own owner.
        Create(id: LoopId, item: ItemNumber) in Request,
        Report(id: LoopId, report: ChildReport) in Step,
        /// The loop's join is to be looked at.
        Join(id: LoopId) in Step,
        Cascade(id: LoopId, cascade: Cascade) in Request,

        /// A flow of the user's own is to be started.
        Flow(problem: ProblemId) in Request,
        /// The problem's flow is to be told that it is over.
        Resolved(problem: ProblemId) in Request,

        /// A group's scheduled time.
        Schedule in Step,
        /// A member, which is an instance or a group, is to be started.
        Member(run: RunId, start: MemberStart) in Request,
        Outcome(run: RunId, outcome: MemberOutcome) in Step,
        /// A nested group's run is to be stopped.
        StopRun(run: RunId) in Step,
        /// A lookup is to be loaded again.
        Refresh in Job,
        /// That version of a calendar has been replaced, and transactions may still be counting by it.
        Redefined(version: i32) in Step,
        /// A workflow's entries are to be counted by the newest version of their calendar.
        Recount(calendar: ObjectId, stale: StaleEntries) in Step,
        /// Likewise one that was busy then.
        Retime(entry: EntryId) in Step,
        /// The calendar of a group's schedule has changed.
        Reschedule in Step,
        /// The retention of a group's run is over.
        Prune in Step,
    }
}

impl EntryKind {
    pub fn is_event(self) -> bool {
        matches!(self, Self::Event | Self::Send | Self::Held)
    }

    pub fn request(self) -> Option<Request> {
        self.word().parse().ok()
    }
}

impl From<Request> for Purpose {
    fn from(request: Request) -> Self {
        match request {
            Request::Start => Self::Start,
            Request::Pause => Self::Pause,
            Request::Resume => Self::Resume,
            Request::Stop => Self::Stop,
            Request::Delete => Self::Delete,
        }
    }
}
