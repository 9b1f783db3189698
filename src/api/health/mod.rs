//! `wf_health`.

mod backlog;
mod findings;
mod running;

use self::findings::{Finding, is_seen};
use super::gates::at_any_version;
use crate::catalog::{Object, VERSION, check_schema_version};
use crate::pg::{Result, Rows, export};

export!(at_any_version: wf_health);

type Check = fn() -> Result<Finding>;

fn wf_health(rows: Rows) -> Result<()> {
    if let Err(mismatch) = check_schema_version() {
        let detail = format!("{}. {}", mismatch.message(), mismatch.hint().unwrap_or_default());
        rows.push(&[&"versions", &"error", &detail]);
        return Ok(());
    }
    let checks: [(&str, Check); _] = [
        ("workers", running::workers),
        ("adoption", running::adoption),
        ("agenda lag", backlog::agenda_lag),
        ("open problems", backlog::open_problems),
        ("unclaimed tasks", backlog::unclaimed_tasks),
        ("connections", backlog::unserved_connections),
        ("undelivered events", backlog::undelivered_events),
    ];
    let blind_spot = match Object::all().all(|object| is_seen(object.id)) {
        true => "",
        false => " This covers only what you may read; a member of pg_monitor sees all.",
    };
    for (item, check) in checks {
        let (status, detail) = check()?;
        rows.push(&[&item, &status, &(detail + blind_spot)]);
    }
    let detail = format!("The library and the schema are version {VERSION}.");
    rows.push(&[&"versions", &"ok", &detail]);
    Ok(())
}
