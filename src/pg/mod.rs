//! Safe ways into the server, and the only `unsafe` code.
//!
//! Errors travel in two ways. Those that users' SQL or input can cause are `Result`s, with every field
//! intact. Those that can strike any call (a cancel, a deadlock, a full disk) unwind, as in pgrx. Both end
//! at a subtransaction or at the function's entry, and nothing else may carry on after one.

#[macro_use]
mod error;

mod authors;
mod bell;
mod bound_sql;
mod call;
mod catalogs;
mod commit;
mod cursor;
mod database;
mod ddl;
mod deferred;
mod entrance;
mod environment;
mod era;
mod guc;
mod guest;
mod identity;
mod indexing;
mod interrupts;
mod jsonb;
mod leftovers;
mod list;
mod lock;
mod message;
mod owner_sql;
pub mod process;
mod pure;
mod queue;
mod record;
mod relation;
mod role;
mod row;
mod scan;
mod sequence;
mod shared;
mod shortcut;
mod snapshot;
mod span;
mod spi;
mod start;
mod statements;
mod stored;
mod subtransaction;
mod table;
mod text;
mod time;
mod time_setting;
mod timeout;
mod transaction;
mod vacancy;
mod value;
mod visit;
mod watch;
mod zone;

pub use bell::Bell;
pub use bound_sql::{Bindings, BoundSql};
pub use call::{Key, Procedure, Rows, enter};
pub use catalogs::{EpochCache, catalog_epoch};
pub use commit::{after_each_transaction, notify};
pub use database::{Database, is_installed, is_standby, is_subscriber, note_whether_subscriber, wal_end};
pub use ddl::{Command, is_in_extension_script};
pub use environment::Environment;
pub use error::{Code, Error, Result};
pub use guc::{set_for_now, undoing_settings};
pub use guest::has_read_secrets;
pub use identity::Identity;
pub use interrupts::{check_for_interrupts, check_stack_depth};
pub use jsonb::{Json, Jsonb};
pub use lock::{AdvisoryLock, LockSpace};
pub use message::{log, warn};
pub use owner_sql::{OwnerSql, Shape, Variables};
pub use queue::{FRONT, Position, Queue, just_before};
pub use record::{Record, TableName, WholeRecord};
pub use relation::{Relation, TablePrivilege};
pub use role::{Role, quote_identifier};
pub use row::{RowReader, RowWriter};
pub use scan::{Index, Lead};
pub use sequence::Sequence;
pub use shared::{Plain, is_preloaded};
pub use snapshot::{Sight, has_one_snapshot, seeing};
pub use span::{Reckoning, Span};
pub use spi::{execute, execute_text, rows};
pub use start::initialize;
pub use statements::temporary_relations;
pub use stored::{Locked, RowVersion, Stored, Table};
pub use subtransaction::{in_scratch_memory, subtransaction};
pub use table::{Busy, Wait, is_read_only, prevent_if_read_only};
pub use text::from_server;
pub use time::{Interval, Timestamp, iso_date, iso_timestamp, real_clock, transaction_start};
pub use time_setting::{define_time_setting, reserve_settings, time_setting};
pub use timeout::{
    has_lock_timeout, statement_timeout, wait_losing_deadlocks, with_lock_timeout, with_timeout,
};
pub use transaction::{Transactions, commit_durably};
pub use vacancy::Vacancy;
pub use value::{Date, MAX_VALUE_BYTES, Param, Uuid, Value, Word, check_input, too_large};
pub use zone::TimeZone;

pub(crate) use call::export;
pub(crate) use jsonb::object;
pub(crate) use message::error;
pub(crate) use record::record;
pub(crate) use shared::shared;
pub(crate) use value::{stored_as, words};
