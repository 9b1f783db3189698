//! The transactions of background work. What goes into one or comes out must be `Send`, which rows and jsonb
//! values are not.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, Oid};

use super::era::Era;
use super::error::catch;
use super::guest::Guest;
use super::message::stop_unwinding;
use super::subtransaction::new_memory;
use super::visit::visiting;
use super::{
    Procedure, Result, Sight, guc, in_scratch_memory, seeing, subtransaction, text, undoing_settings,
};

/// How each piece of background work is kept apart from the next.
pub struct Transactions(Kind);

enum Kind {
    Caller,
    Procedure,
    /// With whether its commits wait for the disk.
    Worker(fn() -> bool),
}

thread_local!(static ROLE_AFTER_COMMIT: Cell<Option<(Oid, i32)>> = const { Cell::new(None) });

impl Transactions {
    /// Subtransactions of the current transaction.
    pub const IN_CALLERS: Self = Self(Kind::Caller);

    /// Between pieces of work a worker has no transaction.
    pub(super) fn in_worker(waits_for_disk: fn() -> bool) -> Self {
        Self(Kind::Worker(waits_for_disk))
    }

    pub fn in_procedure<T>(_: Procedure, body: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        // SAFETY: the call may commit. After an error, the rollback closes the connection.
        unsafe { pg_sys::SPI_connect_ext(pg_sys::SPI_OPT_NONATOMIC as i32) };
        // What the caller has written must not share an entry's fate, nor its owner's role.
        unsafe { commit_in_procedure() }?;
        let value = body(&Self(Kind::Procedure))?;
        unsafe { pg_sys::SPI_finish() };
        Ok(value)
    }

    pub fn is_worker(&self) -> bool {
        matches!(self.0, Kind::Worker(_))
    }

    pub fn commits(&self) -> bool {
        !matches!(self.0, Kind::Caller)
    }

    /// Runs `body` whole or not at all. Deferred triggers run as the owner whose SQL it ran.
    pub fn run<T: Send>(&self, body: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let mut guest = None;
        let visit = || {
            let body = || seeing(Sight::Checked, body);
            let outcome;
            (outcome, guest) = visiting(|| undoing_settings(body));
            outcome
        };
        // SAFETY, for the rest: nothing of the server's is held across the end of a transaction.
        match self.0 {
            Kind::Caller => subtransaction(visit),
            Kind::Procedure => unsafe {
                pg_sys::EnsurePortalSnapshotExists();
                let outcome = subtransaction(visit);
                commit_as(guest.as_ref(), || commit_in_procedure())?;
                outcome
            },
            Kind::Worker(waits_for_disk) => unsafe {
                let memory = pg_sys::CurrentMemoryContext;
                let outcome = stop_unwinding(|| {
                    begin_in_worker(waits_for_disk());
                    Era::within(visit)
                });
                let commit = |value| {
                    pg_sys::PopActiveSnapshot();
                    commit_as(guest.as_ref(), || checked!(CommitTransactionCommand())).map(|()| value)
                };
                let outcome = stop_unwinding(|| outcome.and_then(commit));
                if outcome.is_err() {
                    pg_sys::AbortOutOfAnyTransaction();
                }
                pg_sys::MemoryContextSwitchTo(memory);
                SESSION_WAS_USED.set(SESSION_WAS_USED.get() || guest.is_some());
                outcome
            },
        }
    }

    /// Runs a look at the agenda, which writes nothing and runs nobody's SQL. What it picks is read again.
    pub fn look<T: Send>(&self, body: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let body = || seeing(Sight::Snapshot, body);
        match self.0 {
            Kind::Worker(_) => self.run(body),
            Kind::Caller => in_scratch_memory(body),
            // SAFETY: a CALL has a portal, and a transaction's level may be set before its first snapshot.
            Kind::Procedure => unsafe {
                // At a stricter level it would conflict with every other runner.
                let is_apart = Sight::Snapshot.may_be_stale();
                if is_apart {
                    commit_in_procedure()?;
                    pg_sys::XactIsoLevel = pg_sys::XACT_READ_COMMITTED as i32;
                }
                pg_sys::EnsurePortalSnapshotExists();
                let value = in_scratch_memory(body)?;
                if is_apart {
                    commit_in_procedure()?;
                }
                Ok(value)
            },
        }
    }

    /// In a worker, drops what owners' SQL left behind: cursors, prepared statements, advisory locks,
    /// sequence values, LISTENs and temporary objects.
    pub fn reset_session(&self) -> Result<()> {
        if !self.is_worker() || !SESSION_WAS_USED.replace(false) {
            return Ok(());
        }
        unsafe extern "C-unwind" {
            fn ResetSequenceCaches();
            fn Async_UnlistenAll();
        }
        // SAFETY: as in DISCARD ALL, which would also drop the plans.
        self.run(|| unsafe {
            pg_sys::PortalHashTableDeleteAll();
            pg_sys::DropAllPreparedStatements();
            pg_sys::LockReleaseAll(pg_sys::USER_LOCKMETHOD as _, true);
            pg_sys::ResetTempTableNamespace();
            catch(|| (ResetSequenceCaches(), Async_UnlistenAll())).map(drop)
        })
    }
}

/// This transaction's commit will wait for the disk, whatever the settings.
pub fn commit_durably() {
    // SAFETY: it only sets a variable.
    unsafe { pg_sys::ForceSyncCommit() }
}

thread_local!(static SESSION_WAS_USED: Cell<bool> = const { Cell::new(false) });

/// A commit leaves a few bytes in the current memory context, which for a procedure lasts as long as its call.
unsafe fn commit_in_procedure() -> Result<()> {
    unsafe {
        thread_local!(static MEMORY: pg_sys::MemoryContext = unsafe { new_memory(pg_sys::TopMemoryContext) });
        let memory = MEMORY.with(|memory| *memory);
        let outer = pg_sys::MemoryContextSwitchTo(memory);
        let outcome = checked!(SPI_commit());
        pg_sys::MemoryContextSwitchTo(outer);
        pg_sys::MemoryContextReset(memory);
        Era::end_all();
        outcome
    }
}

unsafe fn begin_in_worker(waits_for_disk: bool) {
    unsafe {
        pg_sys::SetCurrentStatementStartTimestamp();
        // It would end the process, and the attempt would never be counted. `statement_timeout` stands in for it.
        #[cfg(not(any(feature = "pg15", feature = "pg16")))]
        let limit = std::ptr::replace(&raw mut pg_sys::TransactionTimeout, 0);
        pg_sys::StartTransactionCommand();
        #[cfg(not(any(feature = "pg15", feature = "pg16")))]
        std::ptr::write(&raw mut pg_sys::TransactionTimeout, limit);
        // Whatever the defaults of the database or the role are.
        (pg_sys::XactIsoLevel, pg_sys::XactReadOnly) = (pg_sys::XACT_READ_COMMITTED as i32, false);
        pg_sys::PushActiveSnapshot(pg_sys::GetTransactionSnapshot());
    }
    text::prepare();
    if !waits_for_disk {
        guc::set(c"synchronous_commit", c"off", pg_sys::GucAction::GUC_ACTION_LOCAL);
    }
}

/// The role goes back in the pre-commit callback: after deferred triggers and held cursors, and before
/// `SPI_commit` starts the next transaction.
unsafe fn commit_as(guest: Option<&Guest>, commit: impl FnOnce() -> Result<()>) -> Result<()> {
    unsafe extern "C-unwind" fn restore_role(event: pg_sys::XactEvent::Type, _: *mut c_void) {
        if let (Some((role, context)), pg_sys::XactEvent::XACT_EVENT_PRE_COMMIT) =
            (ROLE_AFTER_COMMIT.take(), event)
        {
            unsafe { pg_sys::SetUserIdAndSecContext(role, context) };
        }
    }
    thread_local!(static IS_REGISTERED: Cell<bool> = const { Cell::new(false) });
    let Some(guest) = guest else { return commit() };
    if !IS_REGISTERED.replace(true) {
        unsafe { pg_sys::RegisterXactCallback(Some(restore_role), null_mut()) };
    }
    ROLE_AFTER_COMMIT.set(Some(guest.identity.assume(pg_sys::GucAction::GUC_ACTION_LOCAL)));
    commit().map_err(|error| guest.discreet(error))
}
