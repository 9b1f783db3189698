//! The settings named `workflow_engine.*`.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use pgrx::{GucContext, GucFlags, GucRegistry, GucSetting, pg_sys};

use super::error::stop_unwinding;
use super::{Code, Error, Result, Timestamp, rows, text};

pub static WORKERS_ENABLED: GucSetting<bool> = GucSetting::<bool>::new(true);
pub static MAX_WORKERS: GucSetting<i32> = GucSetting::<i32>::new(4);
pub static POLL_INTERVAL_MS: GucSetting<i32> = GucSetting::<i32>::new(5000);
pub static WORKER_SYNCHRONOUS_COMMIT: GucSetting<bool> = GucSetting::<bool>::new(true);
pub static FAKE_OUTAGE: GucSetting<bool> = GucSetting::<bool>::new(false);

pub const MOST_WORKERS: i32 = 64;

const MOST_ACTOR_BYTES: usize = 64 * 1024;

static mut ACTOR: *mut c_char = null_mut();
static mut FAKE_NOW_TEXT: *mut c_char = null_mut();

thread_local! {
    static FAKE_NOW: Cell<Option<Timestamp>> = const { Cell::new(None) };
    static PRELOADED: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn define() {
    // SAFETY: a plain variable.
    PRELOADED.set(unsafe { pg_sys::process_shared_preload_libraries_in_progress });
    let plain = GucFlags::default();
    let switches = [
        (
            c"workflow_engine.workers_enabled",
            c"Lets background workers run the agenda.",
            &WORKERS_ENABLED,
            GucContext::Suset,
        ),
        (
            c"workflow_engine.worker_synchronous_commit",
            c"Makes workers follow synchronous_commit. When off, they never wait for the disk.",
            &WORKER_SYNCHRONOUS_COMMIT,
            GucContext::Sighup,
        ),
        (
            c"workflow_engine.fake_outage",
            c"Makes a jump of the fake clock an outage, after which entries run late.",
            &FAKE_OUTAGE,
            GucContext::Userset,
        ),
    ];
    for (name, meaning, setting, context) in switches {
        GucRegistry::define_bool_guc(name, meaning, c"", setting, context, plain);
    }
    let (name, meaning) =
        (c"workflow_engine.max_workers", c"Sets the size of the pool of background workers.");
    GucRegistry::define_int_guc(name, meaning, c"", &MAX_WORKERS, 1, MOST_WORKERS, GucContext::Sighup, plain);
    let (name, meaning) = (
        c"workflow_engine.poll_interval",
        c"Sets how often each database is checked for work that woke nobody.",
    );
    GucRegistry::define_int_guc(
        name,
        meaning,
        c"",
        &POLL_INTERVAL_MS,
        10,
        3_600_000,
        GucContext::Sighup,
        GucFlags::UNIT_MS,
    );
    // SAFETY: the strings and the variables are static.
    unsafe {
        pg_sys::DefineCustomStringVariable(
            c"workflow_engine.actor".as_ptr(),
            c"Names the application's own user, for history and wf.actor.".as_ptr(),
            null(),
            &raw mut ACTOR,
            null(),
            pg_sys::GucContext::PGC_USERSET,
            0,
            None,
            None,
            None,
        );
        pg_sys::DefineCustomStringVariable(
            c"workflow_engine.fake_now".as_ptr(),
            c"Stops this connection's workflow clock at a time, for tests.".as_ptr(),
            null(),
            &raw mut FAKE_NOW_TEXT,
            c"".as_ptr(),
            pg_sys::GucContext::PGC_SUSET,
            0,
            Some(check_fake_now),
            Some(assign_fake_now),
            None,
        );
        pg_sys::MarkGUCPrefixReserved(c"workflow_engine".as_ptr());
    }
}

pub(super) fn actor() -> Option<String> {
    // SAFETY: it is null or a C string, and is copied at once.
    let name = unsafe { ACTOR.as_ref().map(|start| CStr::from_ptr(start)) }?.to_bytes();
    if name.len() > MOST_ACTOR_BYTES {
        Error::new(Code::LIMIT, "workflow_engine.actor is longer than 64 kB").unwind();
    }
    (!name.is_empty()).then(|| text::from_server(name))
}

pub(super) fn fake_now() -> Option<Timestamp> {
    FAKE_NOW.get()
}

pub fn is_preloaded() -> bool {
    PRELOADED.get()
}

/// The database's own setting is read from the catalog, since a connection keeps the one it began with.
pub fn workers_enabled_here() -> Result<bool> {
    let own = rows(
        "select split_part(setting, '=', 2)::boolean
           from pg_db_role_setting, pg_database, unnest(setconfig) setting
          where setdatabase = pg_database.oid and datname = current_database() and setrole = 0
            and starts_with(setting, 'workflow_engine.workers_enabled=')",
        &[],
        |row| row.next(),
    )?;
    Ok(own.first().copied().unwrap_or_else(|| WORKERS_ENABLED.get()))
}

pub(super) fn refuse_fake_clock_beside_workers() -> Result<()> {
    if is_preloaded() && workers_enabled_here()? {
        let hint = "Use a database with workflow_engine.workers_enabled = off.";
        let message = "workflow_engine.fake_now cannot be used where background workers run";
        return Err(Error::new(Code::NOT_READY, message).with_hint(hint.to_owned()));
    }
    Ok(())
}

/// Parses the time once, so that a later change of time zone does not move it.
unsafe extern "C-unwind" fn check_fake_now(
    value: *mut *mut c_char,
    extra: *mut *mut c_void,
    source: pg_sys::GucSource::Type,
) -> bool {
    unsafe {
        if (*value).is_null() || CStr::from_ptr(*value).is_empty() {
            return true;
        }
        let parsed = stop_unwinding(|| {
            if source == pg_sys::GucSource::PGC_S_SESSION && pg_sys::IsTransactionState() {
                refuse_fake_clock_beside_workers()?;
            }
            let time = Timestamp::parse(&text::from_c_string(*value))?;
            time.is_finite().then_some(time).ok_or_else(|| Error::invalid("the time must be finite"))
        });
        match parsed {
            Ok(time) => {
                #[cfg(feature = "pg15")]
                let memory = libc::malloc(size_of::<Timestamp>());
                #[cfg(not(feature = "pg15"))]
                let memory = pg_sys::guc_malloc(pg_sys::LOG as i32, size_of::<Timestamp>());
                *extra = memory;
                memory.cast::<Timestamp>().as_mut().map(|place| *place = time).is_some()
            }
            Err(error) if source == pg_sys::GucSource::PGC_S_SESSION && is_preloaded() => error.throw(),
            Err(error) => {
                pg_sys::GUC_check_errdetail_string =
                    pg_sys::pstrdup(text::c_string(&error.message()).as_ptr());
                false
            }
        }
    }
}

unsafe extern "C-unwind" fn assign_fake_now(_value: *const c_char, extra: *mut c_void) {
    FAKE_NOW.set(unsafe { extra.cast::<Timestamp>().as_ref() }.copied());
}
