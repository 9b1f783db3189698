//! Whether this database's schema is the one that the library was made for.

use std::cell::Cell;

use crate::pg::{
    Code, Error, Result, catalog_epoch, error, is_in_extension_script, is_subscriber,
    note_whether_subscriber, rows,
};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

thread_local!(static CHECKED_IN_EPOCH: Cell<u64> = const { Cell::new(0) });

pub fn check_schema_version() -> Result<()> {
    let epoch = catalog_epoch();
    if CHECKED_IN_EPOCH.get() == epoch || is_in_extension_script() {
        return Ok(());
    }
    // Each connection plans this at its first call, where a WHERE would take over a millisecond.
    let query =
        "select extname::text, extversion, exists (select from pg_subscription_rel) from pg_extension";
    let extensions: Vec<(String, String, bool)> =
        rows(query, &[], |row| (row.next(), row.next(), row.next()))?;
    let (_, installed, has_subscriptions) =
        extensions.into_iter().find(|(name, ..)| name == "workflow_engine").unwrap_or_default();
    note_whether_subscriber(has_subscriptions && subscribes_to_workflows()?);
    if installed != VERSION {
        let message = format!(
            "the workflow_engine library is version {VERSION}, but this database has version {installed}"
        );
        let hint = "Run ALTER EXTENSION workflow_engine UPDATE. If the library is the older one, restart the server.";
        return Err(Error::new(Code::NOT_READY, message).with_hint(hint));
    }
    CHECKED_IN_EPOCH.set(epoch);
    Ok(())
}

fn subscribes_to_workflows() -> Result<bool> {
    let query = "select from pg_subscription_rel where srrelid = to_regclass('workflow_engine.instance')";
    Ok(!rows(query, &[], |_| ())?.is_empty())
}

pub(super) fn refuse_on_subscriber() -> Result<()> {
    if is_subscriber() {
        return Err(error!(NOT_READY, "workflows cannot be changed in a database that subscribes to them")
            .with_hint("To run them here, drop the subscription and call wf_adopt()."));
    }
    Ok(())
}
