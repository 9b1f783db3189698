//! The tables in the schema `workflow_engine`, as records with their searches.

mod agenda;
mod anchor;
mod checklist;
mod entry_kind;
mod history;
mod idempotency;
mod instance;
mod locks;
mod lookup;
mod note;
mod object;
mod problem;
pub mod prompts;
mod registration;
mod requests;
mod residence;
mod run;
mod task;

pub use agenda::{Entry, Slot};
pub use anchor::{Privilege, anchor_name, anchor_of};
pub use checklist::{Item, ItemStatus, Loop, LoopStatus};
pub use entry_kind::{EndsWith, EntryKind, Lane, OnFailure, Remedies, WhenHindered};
pub use history::History;
pub use idempotency::Idempotency;
pub use instance::{Completion, Instance, Status};
pub use locks::{ADDRESS_LOCKS, JOB_LOCKS, NAME_LOCKS, ROUND_LOCKS};
pub use lookup::{Lookup, LookupRow};
pub use note::Note;
pub use object::{ObjectKind, ObjectRow, SuspensionTarget, Version, WorkflowRow, purge_object};
pub use problem::{Attempt, Problem, SetAside};
pub use registration::Registration;
pub use requests::Halt;
pub use residence::Residence;
pub use run::{GroupState, Member, MemberStatus, Run, RunStatus, Watched, Watcher};
pub use task::{Claimed, QueueLimit, Task, TaskStatus};
