//! `wf_grant` and `wf_revoke`, as GRANT and REVOKE on an object's anchor.

use super::Object;
use super::suspension::wake_suspended;
use crate::pg::{Result, Role, error, execute_text, quote_identifier};
use crate::store::{Privilege, anchor_name};

pub fn grant(object: &Object, role: &str, privileges: &[Privilege]) -> Result<()> {
    change(object, ("grant", "to"), role, privileges)
}

pub fn revoke(object: &Object, role: &str, privileges: &[Privilege]) -> Result<()> {
    change(object, ("revoke", "from"), role, privileges)?;
    // The role's suspensions end with its right.
    if privileges.contains(&Privilege::Operate) { wake_suspended(object.id) } else { Ok(()) }
}

fn change(
    object: &Object,
    (verb, preposition): (&str, &str),
    role: &str,
    privileges: &[Privilege],
) -> Result<()> {
    object.require_ownership()?;
    let grantee = match Role::named(role) {
        Some(role) => quote_identifier(&role.name()),
        None if role.eq_ignore_ascii_case("public") => "public".to_owned(),
        None => {
            return Err(error!(
                NOT_FOUND,
                "role \"{}\" does not exist",
                workflow_core::definition::excerpt(role)
            ));
        }
    };
    if privileges.is_empty() {
        return Ok(());
    }
    // Two grants at once would collide on the catalog's row.
    object.anchor.inspect(|anchor| anchor.lock_for_change());
    let keywords: Vec<&str> = privileges.iter().map(|privilege| privilege.on_anchor().into()).collect();
    let (keywords, anchor) = (keywords.join(", "), anchor_name(object.id));
    execute_text(&format!("{verb} {keywords} on workflow_engine.{anchor} {preposition} {grantee}"))
}
