//! The settings named `workflow_engine.*`.

use std::ffi::CString;

use pgrx::{GucContext, GucFlags, GucRegistry, GucSetting};

use crate::pg::{
    Code, Error, Result, define_time_setting, error, from_server, is_preloaded, reserve_settings, rows,
};

pub static WORKERS_ENABLED: GucSetting<bool> = GucSetting::<bool>::new(true);
pub static MAX_WORKERS: GucSetting<i32> = GucSetting::<i32>::new(4);
pub static POLL_INTERVAL_MS: GucSetting<i32> = GucSetting::<i32>::new(5000);
pub static WORKER_SYNCHRONOUS_COMMIT: GucSetting<bool> = GucSetting::<bool>::new(true);
pub static FAKE_OUTAGE: GucSetting<bool> = GucSetting::<bool>::new(false);

pub const MOST_WORKERS: i32 = 64;

const MOST_ACTOR_BYTES: usize = 64 * 1024;

static ACTOR: GucSetting<Option<CString>> = GucSetting::<Option<CString>>::new(None);

pub fn define() {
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
    let (name, meaning) =
        (c"workflow_engine.actor", c"Names the application's own user, for history and wf.actor.");
    GucRegistry::define_string_guc(name, meaning, c"", &ACTOR, GucContext::Userset, plain);
    let meaning = c"Stops this connection's workflow clock at a time, for tests.";
    define_time_setting(c"workflow_engine.fake_now", meaning, refuse_fake_clock_beside_workers);
    reserve_settings(c"workflow_engine");
}

/// The application's own user.
pub fn actor() -> Option<String> {
    let name = ACTOR.get().filter(|name| !name.is_empty())?;
    if name.count_bytes() > MOST_ACTOR_BYTES {
        error!(LIMIT, "workflow_engine.actor is longer than 64 kB").unwind();
    }
    Some(from_server(name.as_bytes()))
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

pub fn refuse_fake_clock_beside_workers() -> Result<()> {
    if is_preloaded() && workers_enabled_here()? {
        let hint = "Use a database with workflow_engine.workers_enabled = off.";
        let message = "workflow_engine.fake_now cannot be used where background workers run";
        return Err(Error::new(Code::NOT_READY, message).with_hint(hint));
    }
    Ok(())
}
