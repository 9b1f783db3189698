//! Defining, checking, importing and dropping workflows, and granting rights on any object.

use workflow_core::definition::{Diagnostic, Reading, chart_as_json, import, read};

use super::arguments::{json_object, word, word_or};
use super::gates::{reading, writing};
use crate::catalog::{self, Object, Workflow, refusal};
use crate::dispatch::object_kinds::drop_object;
use crate::pg::{Jsonb, Key, Result, Role, Rows, error, export, prevent_if_read_only, warn};
use crate::store::{ObjectKind, Privilege};

export!(writing: wf_define, wf_drop, wf_grant, wf_revoke, wf_set_owner, wf_adopt, wf_set_row, wf_delete_row);
export!(reading: wf_validate, wf_check, wf_chart, wf_import);

fn wf_define(definition: String) -> Result<i32> {
    catalog::define_workflow(&definition)
}

fn severity_of(finding: &Diagnostic) -> &'static str {
    if finding.is_error() { "error" } else { "warning" }
}

fn wf_validate(definition: String, rows: Rows) -> Result<()> {
    let lines: Vec<_> = definition.lines().collect();
    for finding in catalog::validate(&definition, Role::current())?.1 {
        rows.push(&[
            &severity_of(&finding),
            &finding.place.to_string(),
            &(finding.place.line as i32),
            &finding.message,
            &finding.hint,
            &(finding.place.column_in(&lines) as i32),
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

fn wf_chart(workflow: Option<String>, version: Option<i32>, definition: Option<String>) -> Result<Jsonb> {
    let chart = match (workflow, version, definition) {
        (Some(name), version, None) => {
            let object = Object::open(ObjectKind::Workflow, &name, Privilege::Read)?;
            let workflow = Workflow::new(&object, &object, version.unwrap_or(object.version))?;
            chart_as_json(&workflow, Some(workflow.version))
        }
        (None, None, Some(text)) => match read(&text) {
            Reading::Valid { definition, .. } => chart_as_json(&definition, None),
            Reading::Invalid { diagnostics, .. } => return Err(refusal(&diagnostics)),
        },
        _ => {
            return Err(error!(
                INVALID,
                "give either a workflow, with or without a version, or a definition"
            ));
        }
    };
    Jsonb::parse(&chart.to_string())
}

fn wf_drop(workflow: String, cascade: Option<bool>) -> Result<()> {
    drop_object(ObjectKind::Workflow, &workflow, cascade == Some(true))
}

fn wf_set_row(workflow: String, Key(row_name): Key, params: Jsonb) -> Result<()> {
    let object = Object::open(ObjectKind::Workflow, &workflow, Privilege::Operate)?;
    catalog::set_row(&Workflow::newest(&object)?, &row_name, &json_object("params", Some(params))?)
}

fn wf_delete_row(workflow: String, Key(row_name): Key) -> Result<()> {
    catalog::delete_row(&*Object::open(ObjectKind::Workflow, &workflow, Privilege::Operate)?, &row_name)
}

fn wf_set_owner(name: String, role: String, kind: Option<String>) -> Result<()> {
    catalog::set_owner(word_or("kind", kind, ObjectKind::Workflow)?, &name, &role)
}

fn wf_adopt(name: Option<String>, kind: Option<String>) -> Result<i32> {
    let kind = word_or("kind", kind, ObjectKind::Workflow)?;
    catalog::adopt(name.as_deref().map(|name| (kind, name)))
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
