//! What the checks share. Counts cover what the caller may read, and for `pg_monitor` everything.

use crate::catalog::Object;
use crate::pg::{Param, Result, Role, rows};
use crate::store::{ObjectId, Privilege};

/// The most names in one finding.
const MOST_NAMED: usize = 20;

pub type Finding = (&'static str, String);

pub fn is_readable(scope_id: ObjectId) -> bool {
    Object::peek(scope_id).is_some_and(|scope| scope.allows(Role::current(), Privilege::Read))
}

/// Whether it is counted.
pub fn is_seen(scope_id: ObjectId) -> bool {
    is_readable(scope_id) || Role::current().is_monitor() && Object::peek(scope_id).is_some()
}

/// The query gives a count for each scope.
pub fn count_seen(query: &'static str, arguments: &[&dyn Param]) -> Result<i64> {
    let counts: Vec<(ObjectId, i64)> = rows(query, arguments, |row| (row.next(), row.next()))?;
    Ok(counts.into_iter().filter(|it| is_seen(it.0)).map(|it| it.1).sum())
}

pub fn listed(names: &[String]) -> String {
    match names.len().checked_sub(MOST_NAMED + 1) {
        Some(more) => format!("{} and {} more", names[..MOST_NAMED].join(", "), more + 1),
        None => names.join(", "),
    }
}
