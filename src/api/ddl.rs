//! The event triggers, which keep the server's own commands from damaging workflows.

use super::gates::at_any_version;
use crate::catalog::{Object, check_schema_version};
use crate::dispatch::object_kinds::drop_object;
use crate::pg::{Command, Result, error, export, is_in_extension_script, rows};
use crate::store::ObjectKind;

export!(at_any_version: wf_before_drop_owned);
export!(at_any_version: wf_after_alteration);

/// The server would drop only the objects' anchors.
fn wf_before_drop_owned(command: Command) -> Result<()> {
    check_schema_version()?;
    let roles = command.roles()?;
    let owned = Object::all().filter(|object| object.owner().is_some_and(|owner| roles.contains(&owner)));
    let mut owned: Vec<_> = owned.collect();
    // One that is in use cannot be dropped.
    owned.sort_by_key(|object| object.kind == ObjectKind::Calendar);
    owned.iter().try_for_each(|object| drop_object(object.kind, &object.name, true))
}

fn wf_after_alteration(command: Command) -> Result<()> {
    if is_in_extension_script() {
        return Ok(());
    }
    let (query, changes_columns) = (include_str!("alterations.sql"), command.changes_columns());
    let found: Vec<(String, String)> = rows(query, &[&changes_columns], |row| (row.next(), row.next()))?;
    let Some((table, what)) = found.first() else { return Ok(()) };
    let hint = "To react to steps, use on_step in a definition. For pg_repack, pass --exclude-extension=workflow_engine; \
                VACUUM FULL and REINDEX CONCURRENTLY work.";
    Err(error!(NOT_SUPPORTED, "table workflow_engine.{table} cannot have {what}")
        .with_detail("The engine writes its tables directly, and would not heed it.")
        .with_hint(hint))
}
