//! Background processes: starting them, connecting them, and their sleep.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::{null, null_mut};

use pgrx::pg_sys::{self, BgwHandleStatus, Datum, GucContext, GucSource, Oid};

use super::error::stop_unwinding;
use super::{Code, Error, Interval, Result, Role, Transactions, settings, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Database(pub(super) Oid);

impl Database {
    pub fn current() -> Self {
        // SAFETY: a plain variable.
        Self(unsafe { pg_sys::MyDatabaseId })
    }

    /// Those that take connections. It needs a transaction.
    pub fn all() -> Vec<Self> {
        let mut databases = Vec::new();
        // SAFETY: each row is read before the next is fetched.
        unsafe {
            let table = pg_sys::table_open(pg_sys::DatabaseRelationId, pg_sys::AccessShareLock as i32);
            let scan = pg_sys::table_beginscan_catalog(table, 0, null_mut());
            while let Some(row) =
                pg_sys::heap_getnext(scan, pg_sys::ScanDirection::ForwardScanDirection).as_mut()
            {
                databases.extend(Self::if_served(row));
            }
            pg_sys::heap_endscan(scan);
            pg_sys::table_close(table, pg_sys::AccessShareLock as i32);
        }
        databases
    }

    /// It needs a transaction.
    pub fn takes_connections(self) -> bool {
        // SAFETY: the row is read before it is released.
        unsafe {
            let row = pg_sys::SearchSysCache1(pg_sys::SysCacheIdentifier::DATABASEOID as i32, self.0.into());
            !row.is_null() && (Self::if_served(row).is_some(), pg_sys::ReleaseSysCache(row)).0
        }
    }

    unsafe fn if_served(row: pg_sys::HeapTuple) -> Option<Self> {
        const BEING_DROPPED: i32 = -2;
        let database = unsafe { &*pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_database>(row) };
        (database.datallowconn && !database.datistemplate && database.datconnlimit != BEING_DROPPED)
            .then_some(Self(database.oid))
    }

    /// Whether someone is waiting to drop, rename or copy it. It needs a transaction.
    pub fn is_wanted(self) -> bool {
        let tag = pg_sys::LOCKTAG {
            locktag_field2: pg_sys::DatabaseRelationId.into(),
            locktag_field3: self.0.into(),
            locktag_type: pg_sys::LockTagType::LOCKTAG_OBJECT as u8,
            locktag_lockmethodid: pg_sys::DEFAULT_LOCKMETHOD as u8,
            ..Default::default()
        };
        // SAFETY: this is the lock that a new connection takes, and the transaction's end releases it.
        let outcome = unsafe { pg_sys::LockAcquire(&tag, pg_sys::RowExclusiveLock as _, false, true) };
        outcome == pg_sys::LockAcquireResult::LOCKACQUIRE_NOT_AVAIL
    }

    /// The cluster's system identifier, and its own id there.
    pub fn address(self) -> (i64, i64) {
        // SAFETY: it only reads shared memory.
        (unsafe { pg_sys::GetSystemIdentifier() } as i64, self.number().into())
    }

    pub fn number(self) -> u32 {
        self.0.into()
    }
}

/// A process's latch, in shared memory. Setting one whose process has gone does no harm.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Latch(usize);

impl Latch {
    pub fn own() -> Self {
        // SAFETY: a plain variable.
        Self(unsafe { pg_sys::MyLatch } as usize)
    }

    pub fn set(self) {
        // SAFETY: shared memory has one address in every process.
        unsafe { pg_sys::SetLatch(self.0 as *mut pg_sys::Latch) }
    }
}

/// Until the latch is set, or for at most that long.
pub fn sleep(length: Interval) {
    let events = pg_sys::WL_LATCH_SET | pg_sys::WL_TIMEOUT | pg_sys::WL_EXIT_ON_PM_DEATH;
    let milliseconds = (length.0.clamp(0, 3_600_000_000) + 999) / 1000;
    // SAFETY: the latch is this process's own.
    unsafe {
        pg_sys::WaitLatch(pg_sys::MyLatch, events as i32, milliseconds, pg_sys::PG_WAIT_EXTENSION);
        pg_sys::ResetLatch(pg_sys::MyLatch);
    }
    // A cancel means nothing to a process that is idle.
    _ = stop_unwinding(|| {
        super::check_for_interrupts();
        Ok(())
    });
}

/// Returns whether the configuration has been read again.
pub fn reload_if_asked() -> bool {
    // SAFETY: a flag that the signal handler sets.
    unsafe {
        let is_asked = (&raw const pg_sys::ConfigReloadPending).read_volatile() != 0;
        if is_asked {
            (&raw mut pg_sys::ConfigReloadPending).write_volatile(0);
            pg_sys::ProcessConfigFile(GucContext::PGC_SIGHUP);
        }
        is_asked
    }
}

/// For `pg_stat_activity`. None is idle, and hands in the statistics that autovacuum goes by.
pub fn report_activity(activity: Option<&str>) {
    // SAFETY: the string outlives the call, and no transaction is open.
    unsafe {
        pg_sys::pgstat_report_stat(activity.is_none());
        match activity.map(text::c_string_lossy) {
            Some(text) => pg_sys::pgstat_report_activity(pg_sys::BackendState::STATE_RUNNING, text.as_ptr()),
            None => pg_sys::pgstat_report_activity(pg_sys::BackendState::STATE_IDLE, null()),
        }
    }
}

fn describe(kind: &str, function: &str) -> pg_sys::BackgroundWorker {
    let copy = |field: &mut [c_char], value: &str| {
        field.iter_mut().zip(value.bytes()).for_each(|(to, from)| *to = from as c_char)
    };
    let mut worker = pg_sys::BackgroundWorker {
        bgw_flags: (pg_sys::BGWORKER_SHMEM_ACCESS | pg_sys::BGWORKER_BACKEND_DATABASE_CONNECTION) as c_int,
        bgw_start_time: pg_sys::BgWorkerStartTime::BgWorkerStart_RecoveryFinished,
        bgw_restart_time: pg_sys::BGW_NEVER_RESTART,
        ..Default::default()
    };
    copy(&mut worker.bgw_name, &format!("workflow_engine {kind}"));
    copy(&mut worker.bgw_type, &format!("workflow_engine {kind}"));
    copy(&mut worker.bgw_library_name, "workflow_engine");
    copy(&mut worker.bgw_function_name, function);
    worker
}

pub(super) fn register_launcher() {
    // SAFETY: a plain variable. pg_upgrade starts both servers, and nothing else may write to them then.
    if unsafe { pg_sys::IsBinaryUpgrade } {
        return;
    }
    let mut launcher =
        pg_sys::BackgroundWorker { bgw_restart_time: 1, ..describe("launcher", "workflow_engine_launcher") };
    // SAFETY: the server copies the description.
    unsafe { pg_sys::RegisterBackgroundWorker(&mut launcher) }
}

/// A process that the launcher has started. Its start and its end set the launcher's latch.
pub struct Child(*mut pg_sys::BackgroundWorkerHandle);

impl Child {
    /// None if `max_worker_processes` is used up.
    pub fn start(kind: &str, seat: usize) -> Option<Self> {
        let (mut worker, mut handle) = (describe(kind, "workflow_engine_worker"), null_mut());
        // SAFETY: the handle is allocated in memory that lasts.
        unsafe {
            (worker.bgw_main_arg, worker.bgw_notify_pid) = (Datum::from(seat), pg_sys::MyProcPid);
            let outer = pg_sys::MemoryContextSwitchTo(pg_sys::TopMemoryContext);
            let is_registered = pg_sys::RegisterDynamicBackgroundWorker(&mut worker, &mut handle);
            pg_sys::MemoryContextSwitchTo(outer);
            is_registered.then(|| Self(handle))
        }
    }

    pub fn has_ended(&self) -> bool {
        // SAFETY: the handle is valid.
        unsafe { pg_sys::GetBackgroundWorkerPid(self.0, &mut 0) == BgwHandleStatus::BGWH_STOPPED }
    }

    pub fn terminate(&self) {
        // SAFETY: the handle is valid.
        unsafe { pg_sys::TerminateBackgroundWorker(self.0) }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // SAFETY: it was allocated once.
        unsafe { pg_sys::pfree(self.0.cast()) }
    }
}

unsafe extern "C" {
    fn die(signal: c_int);
    fn SignalHandlerForConfigReload(signal: c_int);
}

pub(super) fn handle_signal(signal: c_int, handler: unsafe extern "C" fn(c_int)) {
    // SAFETY: all zeroes is a valid action, and the handlers do only what is safe in one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler as usize, libc::SA_RESTART);
        libc::sigaction(signal, &action, null_mut());
    }
}

/// The life of a background process. An error is logged, and ends it.
pub fn run_process(body: impl FnOnce(&Transactions) -> Result<()>) {
    handle_signal(libc::SIGTERM, die);
    handle_signal(libc::SIGHUP, SignalHandlerForConfigReload);
    // SAFETY: the handlers are in place.
    unsafe { pg_sys::BackgroundWorkerUnblockSignals() };
    if let Err(error) = stop_unwinding(|| body(&Transactions::IN_WORKER)) {
        error.warn();
        // SAFETY: nothing is left to do. The status has the launcher restarted.
        unsafe { pg_sys::proc_exit(1) }
    }
}

/// Calls `hook` when the process ends in any way but a crash.
pub fn at_exit(hook: fn()) {
    unsafe extern "C-unwind" fn call(_: c_int, hook: Datum) {
        // SAFETY: it was made from such a function below.
        unsafe {
            // It may have been told to end while it held the pool's lock.
            pg_sys::LWLockReleaseAll();
            std::mem::transmute::<usize, fn()>(hook.value())();
        }
    }
    // SAFETY: the callback is static.
    unsafe { pg_sys::before_shmem_exit(Some(call), Datum::from(hook as usize)) }
}

/// With no database, only the shared catalogs can be read. With no role, it is the first superuser.
pub fn connect(database: Option<Database>, role: Option<Role>) {
    let (database, role) = (database.map_or(Oid::INVALID, |it| it.0), role.map_or(Oid::INVALID, |it| it.0));
    // SAFETY: it is called once, in a background process. A failure ends the process.
    unsafe { pg_sys::BackgroundWorkerInitializeConnectionByOid(database, role, 0) }
}

/// For an owner that cannot log in, after connecting as a superuser. Its SQL cannot undo this, since it
/// always runs under `SECURITY_LOCAL_USERID_CHANGE`.
pub fn become_session_user(role: Role) -> Result<()> {
    if !role.may_connect() {
        let message = format!("role \"{}\" owns workflows, but lacks CONNECT on their database", role.name());
        return Err(Error::new(Code::NO_RIGHT, message));
    }
    super::environment::exchange_role_settings(Role::current(), role)?;
    override_setting(c"session_authorization", &text::c_string(&role.name()));
    Ok(())
}

/// Applies `workflow_engine.worker_synchronous_commit` to the present transaction.
pub(super) fn relax_commit_if_asked() {
    if !settings::WORKER_SYNCHRONOUS_COMMIT.get() {
        let (name, local) = (c"synchronous_commit".as_ptr(), pg_sys::GucAction::GUC_ACTION_LOCAL);
        // SAFETY: the strings are static.
        unsafe {
            pg_sys::set_config_option(
                name,
                c"off".as_ptr(),
                GucContext::PGC_USERSET,
                GucSource::PGC_S_SESSION,
                local,
                true,
                0,
                false,
            )
        };
    }
}

fn override_setting(name: &CStr, value: &CStr) {
    // SAFETY: the strings outlive the call.
    unsafe {
        pg_sys::SetConfigOption(
            name.as_ptr(),
            value.as_ptr(),
            GucContext::PGC_BACKEND,
            GucSource::PGC_S_OVERRIDE,
        )
    }
}

pub fn wal_end() -> u64 {
    // SAFETY: it only reads shared memory.
    unsafe { pg_sys::GetXLogInsertRecPtr() }
}

pub fn is_standby() -> bool {
    // SAFETY: it only reads shared memory.
    unsafe { pg_sys::RecoveryInProgress() }
}

pub fn is_installed() -> bool {
    // SAFETY: the name is static.
    unsafe { pg_sys::get_extension_oid(c"workflow_engine".as_ptr(), true) != Oid::INVALID }
}
