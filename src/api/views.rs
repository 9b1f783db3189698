//! Functions in the private schema, for the views and the install script.

use super::gates::{reading, writing};
use crate::catalog::{self, Object, SuspensionPlan, Workflow};
use crate::clock::{clock, now};
use crate::dispatch::entry_kinds::handling;
use crate::pg::{Environment, Jsonb, Result, Role, Timestamp, Word, export};
use crate::pool::announce_installation;
use crate::store::{Entry, Instance, ObjectId, Privilege, Problem, ProblemId, anchor_of};
use crate::work::problems::applicable_actions;

export!(writing: wf_install);
export!(reading: wf_now, wf_may_read, wf_is_owner, wf_owner, wf_active_states, wf_problem_actions);
export!(reading:
    wf_is_suspended,
    wf_is_row_suspended,
    wf_window_end,
    wf_next_window,
    wf_configured_settings,
    wf_param_defaults,
    wf_masked_source
);

fn wf_install() -> Result<()> {
    catalog::install_built_in_flows();
    announce_installation();
    Ok(())
}

/// During a restore the object's row may be yet to come, but its anchor is there.
fn wf_configured_settings(object_id: ObjectId) -> Result<Option<Jsonb>> {
    anchor_of(object_id)
        .map(|anchor| Ok(Environment::configured_for(anchor.owner, None)?.to_json()))
        .transpose()
}

fn wf_param_defaults(source: String, settings: Option<Jsonb>) -> Result<Jsonb> {
    catalog::shown_defaults_of(&source, &settings.as_ref().map(Environment::from_json).unwrap_or_default())
}

fn wf_masked_source(source: String, secrets: Vec<String>) -> Result<Option<String>> {
    Ok(catalog::masked_source_of(&source, &secrets))
}

fn wf_now() -> Result<Timestamp> {
    Ok(clock())
}

fn wf_may_read(object_id: ObjectId) -> Result<bool> {
    Ok(Object::peek(object_id)
        .is_some_and(|object| object.allows(Role::current(), Privilege::Read) && !object.is_hidden()))
}

fn wf_is_owner(object_id: ObjectId) -> Result<bool> {
    Ok(Object::peek(object_id).is_some_and(|object| object.is_owned_by(Role::current())))
}

fn wf_owner(object_id: ObjectId) -> Result<Option<String>> {
    Ok(Object::peek(object_id).and_then(|object| object.owner()).map(Role::name))
}

fn wf_active_states(workflow_id: ObjectId, version: i32, leaves: Vec<String>) -> Result<Option<Vec<String>>> {
    let Some(object) = Object::peek(workflow_id) else { return Ok(None) };
    let workflow = Workflow::new(&object, &object, version)?;
    let chart = &workflow.chart;
    let active: std::collections::BTreeSet<_> =
        leaves.iter().filter_map(|name| chart.find(name)).flat_map(|id| chart.lineage(id)).collect();
    Ok(Some(active.into_iter().skip(1).map(|id| chart[id].name.to_string()).collect()))
}

fn wf_is_suspended(object_id: ObjectId) -> Result<bool> {
    wf_is_row_suspended(object_id, None)
}

fn wf_is_row_suspended(workflow_id: ObjectId, row_name: Option<String>) -> Result<bool> {
    let until = Object::peek(workflow_id).map(|it| it.suspended_until(row_name.as_deref(), now()));
    Ok(until.transpose()?.flatten().is_some())
}

fn of_suspension(
    id: ObjectId,
    ask: fn(&SuspensionPlan, Timestamp) -> Option<Timestamp>,
) -> Result<Option<Timestamp>> {
    let plan = Object::peek(id).map(|object| SuspensionPlan::of(&object)).transpose()?;
    Ok(plan.and_then(|plan| ask(&plan, now())))
}

fn wf_window_end(suspension_id: ObjectId) -> Result<Option<Timestamp>> {
    of_suspension(suspension_id, SuspensionPlan::until)
}

fn wf_next_window(suspension_id: ObjectId) -> Result<Option<Timestamp>> {
    of_suspension(suspension_id, SuspensionPlan::next_from)
}

fn wf_problem_actions(problem_id: ProblemId) -> Result<Vec<String>> {
    let Some(problem) = Problem::BY_ID.find(&[&problem_id]).first() else { return Ok(Vec::new()) };
    let Some(entry) = problem.entry_id.and_then(Entry::by_id) else { return Ok(Vec::new()) };
    let (instance, remedies) =
        (problem.instance_id.and_then(Instance::by_id), handling(&entry).rules.remedies);
    Ok(applicable_actions(&problem, remedies, instance.as_deref())
        .iter()
        .map(|it| it.word().to_owned())
        .collect())
}
