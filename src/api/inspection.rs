//! Questions about an instance, which change nothing.

use workflow_core::definition::{DiagramFormat, describe_guard, draw};

use super::address::Address;
use super::arguments::{self, word_or};
use super::gates::reading;
use crate::catalog::{Object, Workflow};
use crate::pg::{Json, Jsonb, Key, Result, Role, Rows, export};
use crate::step::Inspection;
use crate::store::{InstanceId, Note, ObjectKind, Privilege, Problem, Status};

export!(reading: wf_get, wf_in_state, wf_available_events, wf_explain_event, wf_diagram, wf_should_continue);

fn wf_get(
    workflow: String,
    Key(key): Key<Option<String>>,
    instance_id: Option<InstanceId>,
) -> Result<Option<Jsonb>> {
    let (address, Some(row)) = Address::find(&workflow, key, instance_id, Privilege::Read)? else {
        return Ok(None);
    };
    let workflow = Workflow::of_known(&address.object, &row)?;
    let notes = Note::of(row.id)?;
    let (progress, notes): (Vec<_>, Vec<_>) = notes.iter().partition(|note| note.name == Note::PROGRESS);
    let aliases = row.aliases();
    let capabilities = [("pause", workflow.capabilities.pause), ("stop", workflow.capabilities.stop)];
    let described = address
        .summary(Some((&row, row.shown_status())))
        .and("data", &row.data)
        .and("output", row.output.as_ref())
        .and("completion", row.completion)
        .and("reason", row.reason.as_ref())
        .and("version", row.version)
        .and("parent_id", row.parent_id)
        .and("progress", progress.first().map(|note| &note.value))
        .and(
            "notes",
            Json::Object(notes.iter().map(|note| (note.name.as_str(), Json::from(&note.value))).collect()),
        )
        .and(
            "capabilities",
            Json::Array(capabilities.into_iter().filter(|it| it.1).map(|it| it.0.into()).collect()),
        )
        .and("open_problems", Problem::count_open(&row) as i64)
        .and("aliases", Json::Array(aliases.iter().map(|alias| (&alias.key).into()).collect()))
        .and("row_name", row.row_name.as_ref())
        .and("params", workflow.param_values(row.params.as_ref(), true)?);
    let private = address.scope.is_owned_by(Role::current()).then(|| row.private.clone().unwrap_or_default());
    Ok(Some(
        private.into_iter().fold(described, |described, private| described.and("private", private)).build(),
    ))
}

fn wf_in_state(workflow: String, Key(key): Key, state: String) -> Result<bool> {
    let address = Address::open(&workflow, key, Privilege::Read)?;
    let Some(row) = address.newest() else {
        return Workflow::newest(&address.object)?.state(&state).map(|_| false);
    };
    let workflow = Workflow::of_known(&address.object, &row)?;
    Ok(Inspection::new(&workflow, &row)?.at.contains(workflow.state(&state)?))
}

fn wf_available_events(workflow: String, Key(key): Key) -> Result<Vec<String>> {
    let address = Address::open(&workflow, key, Privilege::Read)?;
    let row = address.instance()?;
    if !row.may_step() {
        return Ok(Vec::new());
    }
    Inspection::new(&Workflow::of_known(&address.object, &row)?, &row)?.available_events()
}

fn wf_explain_event(
    workflow: String,
    Key(key): Key,
    event: String,
    payload: Option<Jsonb>,
    rows: Rows,
) -> Result<()> {
    let cause = arguments::event(&event, payload)?;
    let address = Address::open(&workflow, key, Privilege::Read)?;
    let row = address.instance()?;
    let workflow = Workflow::of_known(&address.object, &row)?;
    for candidate in Inspection::new(&workflow, &row)?.explain(&cause)? {
        let (chart, transition) = (&workflow.chart, candidate.transition);
        let state = Some(chart[candidate.source].name.to_string()).filter(|name| !name.is_empty());
        let targets: Vec<_> = transition.targets.iter().map(|&id| &*chart[id].name).collect();
        let target = (!targets.is_empty()).then(|| targets.join(", "));
        let guard = transition.guard.map(|guard| describe_guard(&workflow, guard));
        rows.push(&[&state, &target, &guard, &candidate.passed, &(candidate.taken && row.may_step())]);
    }
    Ok(())
}

fn wf_diagram(
    workflow: String,
    Key(key): Key<Option<String>>,
    format: Option<String>,
    version: Option<i32>,
) -> Result<String> {
    let format = word_or("format", format, DiagramFormat::Mermaid)?;
    let row = key.map(|key| Address::open(&workflow, key, Privilege::Read)?.instance()).transpose()?;
    let object = Object::open(ObjectKind::Workflow, &workflow, Privilege::Read)?;
    let workflow = Workflow::new(
        &object,
        &object,
        version.or(row.as_ref().map(|row| row.version)).unwrap_or(object.version),
    )?;
    let active = row.iter().flat_map(|row| &row.states).filter_map(|name| workflow.chart.find(name));
    Ok(draw(&workflow, format, &active.collect()))
}

fn wf_should_continue(workflow: String, Key(key): Key) -> Result<bool> {
    let address =
        Address::open_with_any(&workflow, key, &[Privilege::Read, Privilege::Work, Privilege::Operate])?;
    let instance = address.instance()?;
    Ok(!matches!(instance.status, Status::Paused | Status::Completed) && instance.halt().is_none())
}
