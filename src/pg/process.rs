//! Background processes: starting them, connecting them, and their sleep.

use std::ffi::{CString, c_char, c_int};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use pgrx::pg_sys::{self, BgwHandleStatus, Datum, GucAction, GucContext, GucSource, Oid};

use super::environment::exchange_role_settings;
use super::message::stop_unwinding;
use super::{Database, Interval, Result, Role, Transactions, check_for_interrupts, guc, text};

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
        check_for_interrupts();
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

/// Starts it with the server, and again if it fails.
pub fn register(kind: &str, function: &str) {
    // SAFETY: a plain variable. pg_upgrade starts both servers, and nothing else may write to them then.
    if unsafe { pg_sys::IsBinaryUpgrade } {
        return;
    }
    let mut worker = pg_sys::BackgroundWorker { bgw_restart_time: 1, ..describe(kind, function) };
    // SAFETY: the server copies the description.
    unsafe { pg_sys::RegisterBackgroundWorker(&mut worker) }
}

/// Its start and its end set the latch of the process that has started it.
pub struct Child(*mut pg_sys::BackgroundWorkerHandle);

// SAFETY: the server's functions refuse to be called from another thread.
unsafe impl Sync for Child {}

impl Child {
    /// None if `max_worker_processes` is used up.
    pub fn start(kind: &str, function: &str, argument: usize) -> Option<Self> {
        let (mut worker, mut handle) = (describe(kind, function), null_mut());
        // SAFETY: the handle is allocated in memory that lasts.
        unsafe {
            (worker.bgw_main_arg, worker.bgw_notify_pid) = (Datum::from(argument), pg_sys::MyProcPid);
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
    fn SignalHandlerForCrashExit(signal: c_int);
    fn SignalHandlerForConfigReload(signal: c_int);
}

fn handle_signal(signal: c_int, handler: unsafe extern "C" fn(c_int)) {
    // SAFETY: all zeroes is a valid action, and the handlers do only what is safe in one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler as usize, libc::SA_RESTART);
        libc::sigaction(signal, &action, null_mut());
    }
}

/// The life of a background process. An error is logged, and ends it.
pub fn run_process(waits_for_disk: fn() -> bool, body: impl FnOnce(&Transactions) -> Result<()>) {
    handle_signal(libc::SIGTERM, die);
    handle_signal(libc::SIGHUP, SignalHandlerForConfigReload);
    // SAFETY: the handlers are in place.
    unsafe { pg_sys::BackgroundWorkerUnblockSignals() };
    if let Err(error) = stop_unwinding(|| body(&Transactions::in_worker(waits_for_disk))) {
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
            // It may have been told to end while it held a lock on shared memory.
            pg_sys::LWLockReleaseAll();
            std::mem::transmute::<usize, fn()>(hook.value())();
        }
    }
    // SAFETY: the callback is static.
    unsafe { pg_sys::before_shmem_exit(Some(call), Datum::from(hook as usize)) }
}

/// Removes a file when the process ends in any way but its own crash.
pub fn remove_at_exit(path: &str) {
    static PATH: OnceLock<CString> = OnceLock::new();
    fn remove() {
        // SAFETY: the path is a C string, and unlink is safe in a signal handler.
        PATH.get().inspect(|path| _ = unsafe { libc::unlink(path.as_ptr()) });
    }
    /// SIGQUIT comes when another process has crashed, or the server is stopped.
    unsafe extern "C" fn quit(signal: c_int) {
        remove();
        unsafe { SignalHandlerForCrashExit(signal) }
    }
    PATH.get_or_init(|| CString::new(path).expect("no NUL"));
    at_exit(remove);
    handle_signal(libc::SIGQUIT, quit);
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
    exchange_role_settings(Role::current(), role)?;
    let (name, origin) = (text::c_string(&role.name()), (GucContext::PGC_BACKEND, GucSource::PGC_S_OVERRIDE));
    guc::change(c"session_authorization", &name, origin, GucAction::GUC_ACTION_SET, true, 0);
    Ok(())
}
