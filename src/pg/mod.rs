//! Safe ways into the server, and the only `unsafe` code.
//!
//! Errors travel in two ways. Those that users' SQL or input can cause are `Result`s, with every field
//! intact. Those that can strike any call (a cancel, a deadlock, a full disk) unwind, as in pgrx. Both end
//! at a subtransaction or at the function's entry, and nothing else may carry on after one.

#[macro_use]
mod error;

mod anchor;
mod call;
mod clock;
mod ddl;
mod deferred;
mod environment;
mod indexing;
mod jsonb;
mod leftovers;
mod line;
mod lock;
mod marker;
mod owner_sql;
mod pool;
pub mod process;
mod pure;
mod record;
mod role;
mod scan;
mod sequence;
pub mod settings;
mod shortcut;
mod snapshot;
mod span;
mod spi;
mod statements;
mod table;
mod text;
mod timeout;
mod transaction;
mod vacancy;
mod value;
mod visit;
mod zone;

pub use anchor::{Anchor, Privilege, catalog_epoch, check_schema_version, is_subscriber};
pub use call::{Key, Procedure, Rows, enter, finfo};
pub use clock::{Interval, Timestamp, at_time, clock, fake_now, iso_date, iso_timestamp, now, real_clock};
pub use ddl::Command;
pub use environment::Environment;
pub use error::{Code, Error, Result, log, warn};
pub use jsonb::{Json, Jsonb};
pub use line::{FRONT, Place, just_before};
pub use lock::{Claim, LockSpace};
pub use marker::Marker;
pub use owner_sql::{Bindings, OwnerSql, Shape, Variable};
pub use pool::{Activity, Due, Pool, Seat, Tenant, announce_installation, wake_workers, with_pool};
pub use process::Database;
pub use record::{Index, Record, RowReader, RowWriter, Stored, TableName};
pub use role::{Identity, Role, actor, quote_identifier};
pub use scan::{Lead, Scan, Wait};
pub use sequence::Sequence;
pub use snapshot::as_read_committed;
pub use span::{Reckoning, Span};
pub use spi::{execute, execute_text, rows};
pub use statements::temporary_relations;
pub use table::{Table, is_read_only, prevent_if_read_only};
pub use timeout::{is_impatient, statement_timeout, wait_as_the_weaker, with_lock_timeout, with_timeout};
pub use transaction::{
    Transactions, check_for_interrupts, check_stack_depth, in_scratch_memory, notify, subtransaction,
};
pub use vacancy::Vacancy;
pub use value::{Date, MAX_VALUE_BYTES, Param, Uuid, Value, Word, check_input, too_large};
pub use visit::undoing_settings;
pub use zone::TimeZone;

pub(crate) use call::export;
pub(crate) use jsonb::object;
pub(crate) use record::record;

/// Runs once in each process that loads the library.
pub fn initialize() {
    workflow_core::interrupts::set_check(check_for_interrupts);
    settings::define();
    if settings::is_preloaded() {
        pool::reserve_shared_memory();
        line::reserve_shared_memory();
        shortcut::reserve_shared_memory();
        vacancy::reserve_shared_memory();
        process::register_launcher();
    }
}
