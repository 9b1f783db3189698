//! The kinds of agenda entry, and the rules that each follows. `dispatch/entries.rs` says what each does.

use std::hash::Hash;

use crate::pg::{stored_as, words};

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
}

stored_as!(Lane: i16, |lane| lane as i16, |number| Lane::from_repr(number).expect("it is a lane"));

words! {
    /// `subject` is given in brackets.
    pub enum EntryKind {
        /// [the timer's place in its state]
        Timer,
        Event,
        Send,
        Held,
        Job,
        Start,
        Pause,
        Resume,
        Stop,
        Delete,
        /// The end of a suspension, or of whatever else kept entries parked.
        Wake,
        /// The end of a completed instance's retention.
        Expire,
        /// [task]
        Lease,
        /// [task]
        Timeout,
        /// [task] A retry's delay is over, which listeners are told.
        Notify,
        /// The result of a state's work, which its instance could not take at once.
        Result,
        /// [task or loop] Work has failed for good.
        Failure,
        /// A task has been assigned from inside its instance's step, which history is still to record.
        Assign,
        /// Eventless transitions may hold, though no step has been taken.
        Always,
        /// [version] A migration has found a state missing.
        Migrate,
        /// [loop] Its next child is to be created.
        Spawn,
        /// [loop] A child is to be created as its own owner.
        Create,
        /// [loop] What has become of a child.
        Report,
        /// [loop] Its join is to be looked at.
        Join,
        /// [loop] An operation is to be passed on to its children.
        Cascade,
        /// [problem] A flow of the user's own is to be started.
        Flow,
        /// [problem] Its flow is to be told that it is over.
        Resolved,
        /// A group's scheduled time.
        Schedule,
        /// [run] A member, which is an instance or a group, is to be started.
        Member,
        /// [run] What has become of a member.
        Outcome,
        /// [run] A nested group's run is to be stopped.
        StopRun,
        /// A lookup is to be loaded again.
        Refresh,
    }
}

/// What an entry does while its instance is paused or halting, or its workflow is suspended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WhenHindered {
    Waits,
    /// Its instance may not exist yet, and then its payload names the row that a suspension could be for.
    WaitsToStart,
    Runs,
}

/// What takes an entry off the agenda unrun, besides the exit from a state that owns it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EndsWith {
    Completion,
    /// That depends on its time and its sender, and history records it.
    Nondelivery,
    Deletion,
    /// Others wait for it, or it is a group's or a lookup's, so only a drop does.
    Object,
}

/// What follows when an entry has failed and has no retry left.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    /// `on_error` where that applies, or else a problem.
    Escalate,
    /// The item, member or flow that it was to create has failed.
    FailCreation,
}

/// How an operator may resolve an entry's problem.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remedies {
    All,
    /// A skip would leave the instance waiting for ever.
    NoSkip,
    /// It would fail in the same way.
    NoRetry,
    /// The instance is not to go on.
    NoStep,
    /// Children would never learn of a deletion, stop or pause whose entry was dropped.
    OnlyRetry,
}

pub struct Rules {
    pub lane: Lane,
    pub when_hindered: WhenHindered,
    pub ends_with: EndsWith,
    pub on_failure: OnFailure,
    pub remedies: Remedies,
}

impl EntryKind {
    #[rustfmt::skip]
    pub fn rules(self) -> Rules {
        use Lane::{Job as JOB, Request as REQUEST, Step as STEP};
        use {EndsWith::*, OnFailure::*, Remedies::*, WhenHindered::*};
        let (lane, when_hindered, ends_with, on_failure, remedies) = match self {
            Self::Event    => (STEP,    Waits,        Nondelivery, Escalate,     All),
            Self::Send     => (STEP,    Waits,        Nondelivery, Escalate,     All),
            Self::Held     => (STEP,    Waits,        Nondelivery, Escalate,     All),
            Self::Timer    => (STEP,    Waits,        Completion,  Escalate,     All),
            Self::Always   => (STEP,    Waits,        Completion,  Escalate,     All),
            Self::Migrate  => (STEP,    Waits,        Completion,  Escalate,     NoRetry),

            Self::Start    => (REQUEST, WaitsToStart, Completion,  Escalate,     NoSkip),
            Self::Pause    => (REQUEST, Runs,         Completion,  Escalate,     All),
            Self::Resume   => (REQUEST, Runs,         Completion,  Escalate,     All),
            Self::Stop     => (REQUEST, Runs,         Completion,  Escalate,     NoStep),
            Self::Delete   => (REQUEST, Runs,         Deletion,    Escalate,     OnlyRetry),
            Self::Expire   => (REQUEST, Runs,         Completion,  Escalate,     All),
            Self::Wake     => (REQUEST, Runs,         Object,      Escalate,     All),

            Self::Job      => (JOB,     Waits,        Completion,  Escalate,     All),
            Self::Lease    => (STEP,    Waits,        Completion,  Escalate,     NoSkip),
            Self::Timeout  => (STEP,    Waits,        Completion,  Escalate,     All),
            Self::Notify   => (STEP,    Waits,        Completion,  Escalate,     All),
            Self::Assign   => (STEP,    Waits,        Completion,  Escalate,     All),
            Self::Result   => (STEP,    Waits,        Completion,  Escalate,     NoSkip),
            Self::Failure  => (STEP,    Waits,        Completion,  Escalate,     All),

            Self::Spawn    => (STEP,    Waits,        Deletion,    FailCreation, All),
            Self::Create   => (REQUEST, WaitsToStart, Object,      FailCreation, All),
            Self::Report   => (STEP,    Waits,        Deletion,    Escalate,     NoSkip),
            Self::Join     => (STEP,    Waits,        Completion,  Escalate,     NoSkip),
            Self::Cascade  => (REQUEST, Runs,         Object,      Escalate,     OnlyRetry),

            Self::Flow     => (REQUEST, WaitsToStart, Object,      FailCreation, All),
            Self::Resolved => (REQUEST, Runs,         Completion,  FailCreation, All),

            Self::Schedule => (STEP,    Runs,         Object,      Escalate,     All),
            Self::Member   => (REQUEST, WaitsToStart, Object,      FailCreation, All),
            Self::Outcome  => (STEP,    Runs,         Object,      Escalate,     All),
            Self::StopRun  => (STEP,    Runs,         Object,      Escalate,     All),
            Self::Refresh  => (JOB,     Waits,        Object,      Escalate,     All),
        };
        Rules { lane, when_hindered, ends_with, on_failure, remedies }
    }

    pub fn lane(self) -> Lane {
        self.rules().lane
    }

    pub fn is_event(self) -> bool {
        self.rules().ends_with == EndsWith::Nondelivery
    }

    /// Whether it gives an instance one of the `*_requested` statuses.
    pub fn is_request(self) -> bool {
        matches!(self, Self::Start | Self::Pause | Self::Resume | Self::Stop)
    }
}
