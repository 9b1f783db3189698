//! The engine's advisory locks.

use crate::pg::LockSpace;

/// The agenda entries of one workflow and key are being run.
pub const ADDRESS_LOCKS: LockSpace = LockSpace { number: 0x5701, outlasts_rollback: true };
/// A job's entry is being run.
pub const JOB_LOCKS: LockSpace = LockSpace { number: 0x5702, outlasts_rollback: true };
/// An instance has a round of a job under way.
pub const ROUND_LOCKS: LockSpace = LockSpace { number: 0x5703, outlasts_rollback: false };
/// An object is being given a name.
pub const NAME_LOCKS: LockSpace = LockSpace { number: 0x5704, outlasts_rollback: false };
/// Times are being counted by one version of a calendar.
pub const COUNTING_LOCKS: LockSpace = LockSpace { number: 0x5705, outlasts_rollback: false };
/// For the view `wf_running`: the id of the entry that a process is running, and the time at which it began.
pub const RUNNING_LOCKS: [LockSpace; 2] = [
    LockSpace { number: 0x5706, outlasts_rollback: true },
    LockSpace { number: 0x5707, outlasts_rollback: true },
];
