//! Defining, checking, importing and dropping workflows, and granting rights on any object.

use super::arguments::{word, word_or};
use crate::catalog::{self, Object, drop_object, refusal};
use crate::definition::{Diagnostic, import};
use crate::dispatch::dropping::release_dependants;
use crate::pg::{Code, Error, Privilege, Result, Role, Rows, export, prevent_if_read_only, warn};
use crate::store::{Instance, ObjectKind, Status};

export!(wf_define, wf_validate, wf_check, wf_drop, wf_import, wf_grant, wf_revoke);

fn wf_define(definition: String) -> Result<i32> {
    catalog::define_workflow(&definition)
}

fn severity_of(finding: &Diagnostic) -> &'static str {
    if finding.is_error() { "error" } else { "warning" }
}

fn wf_validate(definition: String, rows: Rows) -> Result<()> {
    for finding in catalog::validate(&definition, Role::current())?.1 {
        rows.push(&[
            &severity_of(&finding),
            &finding.place.to_string(),
            &(finding.place.line as i32),
            &finding.message,
            &finding.hint,
        ]);
    }
    Ok(())
}

fn wf_check(workflow: Option<String>, rows: Rows) -> Result<()> {
    catalog::check_stored(workflow.as_deref(), |object, version, finding| {
        let line = finding.place.line as i32;
        rows.push(&[&object.name, &version, &severity_of(finding), &line, &finding.message]);
    })
}

fn wf_drop(workflow: String, cascade: Option<bool>) -> Result<()> {
    drop_object(ObjectKind::Workflow, &workflow, |object| {
        let is_instance = |row: crate::pg::Stored<Instance>| (row.status != Status::Awaited).then_some(());
        if cascade != Some(true) && Instance::BY_KEY.find(&[&object.id]).find_map(is_instance).is_some() {
            return Err(Error::new(
                Code::WRONG_STATUS,
                format!("{object} cannot be dropped: it has instances"),
            )
            .with_hint("Use cascade => true to delete them too.".to_owned()));
        }
        release_dependants(object)
    })
}

fn wf_import(source: String, name: Option<String>) -> Result<String> {
    let imported = import(&source, name.as_deref()).map_err(|fault| refusal(&[fault]))?;
    if !imported.lost.is_empty() {
        let hint = "Comments in the definition hold the originals.".to_owned();
        warn(
            format!("not all of the chart could be carried over:\n{}", imported.lost.join("\n")),
            None,
            Some(hint),
        );
    }
    Ok(imported.yaml)
}

type Change = fn(&Object, &str, &[Privilege]) -> Result<()>;

fn change_rights(
    change: Change,
    name: &str,
    role: &str,
    privileges: &[String],
    kind: Option<String>,
) -> Result<()> {
    prevent_if_read_only();
    let kind = word_or("kind", kind, ObjectKind::Workflow)?;
    let privileges = privileges.iter().map(|it| word("privileges", it)).collect::<Result<Vec<_>>>()?;
    change(&*Object::named(kind, name)?, role, &privileges)
}

fn wf_grant(name: String, role: String, privileges: Vec<String>, kind: Option<String>) -> Result<()> {
    change_rights(catalog::grant, &name, &role, &privileges, kind)
}

fn wf_revoke(name: String, role: String, privileges: Vec<String>, kind: Option<String>) -> Result<()> {
    change_rights(catalog::revoke, &name, &role, &privileges, kind)
}
