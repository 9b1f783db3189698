//! `wf_health`. Its counts cover what the caller may read, and for `pg_monitor` everything.

mod backlog;
mod running;

use crate::catalog::Object;
use crate::pg::{Param, Privilege, Result, Role, Rows, check_schema_version, export, rows};

export!(wf_health: at any version);

/// The most names in one finding.
const MOST_NAMED: usize = 20;

type Finding = (&'static str, String);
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
    let detail = format!("The library and the schema are version {}.", env!("CARGO_PKG_VERSION"));
    rows.push(&[&"versions", &"ok", &detail]);
    Ok(())
}

fn is_readable(scope_id: i32) -> bool {
    Object::peek(scope_id).is_some_and(|scope| scope.allows(Role::current(), Privilege::Read))
}

/// Whether it is counted.
fn is_seen(scope_id: i32) -> bool {
    is_readable(scope_id) || Role::current().is_monitor() && Object::peek(scope_id).is_some()
}

/// The query gives a count for each scope.
fn count_seen(query: &'static str, arguments: &[&dyn Param]) -> Result<i64> {
    let counts: Vec<(i32, i64)> = rows(query, arguments, |row| (row.next(), row.next()))?;
    Ok(counts.into_iter().filter(|it| is_seen(it.0)).map(|it| it.1).sum())
}

fn listed(names: &[String]) -> String {
    match names.len().checked_sub(MOST_NAMED + 1) {
        Some(more) => format!("{} and {} more", names[..MOST_NAMED].join(", "), more + 1),
        None => names.join(", "),
    }
}
