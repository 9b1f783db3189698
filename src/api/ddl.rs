//! The event triggers, which keep the server's own commands from damaging workflows.

use crate::catalog::Object;
use crate::dispatch::dropping;
use crate::pg::{Code, Command, Error, Result, as_read_committed, check_schema_version, export, rows};

export!(wf_before_drop_owned: at any version);
export!(wf_after_alteration: at any version);

/// The server would drop only the objects' anchors.
fn wf_before_drop_owned(command: Command) -> Result<()> {
    check_schema_version()?;
    let roles = command.roles()?;
    let owned = Object::all().filter(|object| object.owner().is_some_and(|owner| roles.contains(&owner)));
    owned.collect::<Vec<_>>().iter().try_for_each(|object| dropping::drop(object.kind, &object.name, true))
}

fn wf_after_alteration(command: Command) -> Result<()> {
    if command.is_of_an_extensions_script() {
        return Ok(());
    }
    let (query, changes_columns) = (include_str!("alterations.sql"), command.changes_columns());
    let found: Vec<(String, String)> =
        as_read_committed(|| rows(query, &[&changes_columns], |row| (row.next(), row.next())))?;
    let Some((table, what)) = found.first() else { return Ok(()) };
    let hint = "To react to steps, use on_step in a definition. For pg_repack, pass --exclude-extension=workflow_engine; \
                VACUUM FULL and REINDEX CONCURRENTLY work.";
    Err(Error::new(Code::NOT_SUPPORTED, format!("table workflow_engine.{table} cannot have {what}"))
        .with_detail("The engine writes its tables directly, and would not heed it.")
        .with_hint(hint.to_owned()))
}
