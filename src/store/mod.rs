//! The tables in the schema `workflow_engine`, as records with their searches.

/// An enum that is stored, and given in arguments, as a snake_case word.
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[derive(strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
        #[strum(serialize_all = "snake_case")]
        pub enum $name { $($(#[$variant_meta])* $variant,)* }

        impl $crate::pg::Word for $name {}
    };
}
pub(crate) use words;

mod agenda;
mod checklist;
mod entry_kind;
mod history;
mod idempotency;
mod instance;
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
pub use checklist::{Item, ItemStatus, Loop, LoopStatus};
pub use entry_kind::{EndsWith, EntryKind, OnFailure, Remedies, WhenHindered, lane};
pub use history::History;
pub use idempotency::Idempotency;
pub use instance::{Completion, Instance, Status};
pub use lookup::{Lookup, LookupRow};
pub use note::Note;
pub use object::{ObjectKind, ObjectRow, SuspensionTarget, Version, WorkflowRow, purge_object};
pub use problem::{Attempt, Problem, SetAside};
pub use registration::Registration;
pub use requests::Halt;
pub use residence::Residence;
pub use run::{GroupState, Member, MemberStatus, Run, RunStatus, Watched, Watcher};
pub use task::{Claimed, QueueLimit, Task, TaskStatus};
