//! What others need to know about a kind of agenda entry.

#[derive(Clone, Copy)]
pub struct Rules {
    /// It stands for the work of its state.
    pub is_work: bool,
    pub when_hindered: WhenHindered,
    pub remedies: Remedies,
    pub ends_with: EndsWith,
}

/// What an entry does while its instance is paused or halting, or its workflow is suspended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WhenHindered {
    Waits,
    WaitsIfSuspended,
    Runs,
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
    /// The instance does not wait for it.
    RetryOrSkip,
    /// Children would never learn of a deletion, stop or pause whose entry was dropped.
    OnlyRetry,
}

/// What takes an entry off the agenda unrun, besides the exit from a state that owns it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EndsWith {
    Completion,
    /// That depends on its time and its sender, and history records it.
    Nondelivery,
    Deletion,
    /// Others wait for it, or it is a group's or a lookup's, so only a drop does.
    Purge,
}
