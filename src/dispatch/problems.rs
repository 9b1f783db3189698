//! Opening a problem, and the life of its flow.

use std::rc::Rc;

use workflow_core::definition::FailureKind;

use super::failure::Failure;
use super::lifecycle;
use super::resolve::applicable_actions;
use crate::catalog::{Object, Workflow, built_in_flow};
use crate::clock::now;
use crate::pg::{Busy, Json, Jsonb, Result, Stored, Table, Wait, Word, has_lock_timeout, log, object};
use crate::step::{Cause, Input, Live, NewInstance, is_stepping};
use crate::store::{
    Entry, EntryKind, Instance, Lane, ObjectKind, Privilege, Problem, Status, Task, Watched, Watcher, prompts,
};

/// The entry waits until the problem is resolved.
pub fn open(
    workflow: &Workflow,
    live: Option<&mut Live>,
    mut entry: Stored<Entry>,
    state: Option<String>,
    failure: &Failure,
) -> Result<()> {
    entry.move_to(Lane::Failed, entry.run_at);
    let failed_task = || {
        Task::BY_ID.find(&[&entry.subject?]).first().filter(|task| {
            Some(task.instance_id) == entry.instance_id && Some(&task.state) == entry.state.as_ref()
        })
    };
    let payload = match entry.kind {
        EntryKind::Failure => failed_task().map(|task| task.input.clone()),
        kind if kind.is_event() => Some(entry.payload()),
        _ => entry.payload.clone(),
    };
    let problem = Problem {
        id: Problem::next_id(),
        opened_at: now(),
        resolved_at: None,
        instance_id: live.as_ref().map(|live| live.id),
        entry_id: Some(entry.id),
        flow_id: None,
        workflow_id: entry.workflow_id,
        scope_id: entry.scope_id,
        key: entry.key.clone(),
        state,
        kind: failure.kind.word().to_owned(),
        sqlstate: failure.sqlstate.clone(),
        message: failure.message.clone(),
        detail: failure.detail.clone(),
        event: entry.event.clone(),
        payload,
        resolution: None,
        flow: None,
        owner_message: failure.whole.as_ref().map(|whole| whole.message.clone()),
        owner_detail: failure.whole.as_ref().and_then(|whole| whole.detail.clone()),
    };
    let mut problem = problem.insert();
    log(format!("problem {} of kind {} has opened in {}", problem.id, problem.kind, workflow.object));
    if let Some(live) = live {
        if live.watched {
            Watcher::report_problem(Watched::Instance, live.id, &problem.describe());
        }
        if live.in_flow {
            return Ok(());
        }
    }
    let own = workflow.problems.flow(failure.kind).and_then(|name| Object::find(ObjectKind::Workflow, name));
    match own.filter(|flow| flow.is_built_in() || flow.allows(workflow.owner(), Privilege::Start)) {
        Some(flow) => begin_flow(&mut problem, &flow),
        None => begin_flow(&mut problem, &built_in_flow(failure.kind)?.0),
    }
}

fn kind_of(problem: &Problem) -> FailureKind {
    problem.kind.parse().unwrap_or(FailureKind::ActionFailed)
}

/// A built-in flow cannot fail, and starts at once. Any other starts as its own owner.
fn begin_flow(problem: &mut Stored<Problem>, flow: &Rc<Object>) -> Result<()> {
    (problem.flow_id, problem.flow) = (Some(flow.id), Some(flow.name.clone()));
    problem.save();
    if flow.is_built_in() {
        return start_flow(problem, flow);
    }
    problem.flow_entry(EntryKind::Flow).map(Entry::add).inspect(|entry| prompts::soon(entry));
    Ok(())
}

fn start_flow(problem: &Problem, flow: &Rc<Object>) -> Result<()> {
    let scope = if flow.is_built_in() { Object::by_id(problem.scope_id)? } else { flow.clone() };
    let key = problem.id.to_string();
    let new = NewInstance::new(Workflow::new(flow, &scope, flow.version)?, &key, flow_data(problem)?);
    lifecycle::start_new(
        NewInstance { in_flow: true, ..new },
        &Cause { caller: None, ..Cause::call("start") },
    )
    .map(drop)
}

fn flow_data(problem: &Problem) -> Result<Jsonb> {
    let (object, instance) =
        (Object::by_id(problem.workflow_id)?, problem.instance_id.and_then(Instance::by_id));
    let failed =
        instance.as_ref().map_or_else(|| Workflow::newest(&object), |it| Workflow::of_known(&object, it))?;
    let entry = problem.entry_id.and_then(Entry::by_id);
    let actions =
        entry.map(|entry| applicable_actions(problem, &entry, instance.as_deref())).unwrap_or_default();
    let data = object! {
        "id" => problem.id,
        "instance_id" => problem.instance_id,
        "workflow" => &object.name,
        "key" => &problem.key,
        "state" => problem.state.as_ref(),
        "kind" => &problem.kind,
        "sqlstate" => problem.sqlstate.as_ref(),
        "message" => &problem.message,
        "detail" => problem.detail.as_ref(),
        "event" => problem.event.as_ref(),
        "payload" => problem.payload.as_ref(),
        "status" => "open",
        "resolution" => Json::Null,
        "flow" => problem.flow.as_ref(),
        "opened_at" => problem.opened_at,
        "resolved_at" => Json::Null,
        "operator" => failed.problems.operator.as_ref(),
        "queue" => failed.problems.queue.as_deref().unwrap_or(built_in_flow(kind_of(problem))?.1),
        "actions" => Json::Array(actions.into_iter().map(Json::from).collect()),
    };
    Ok(data.build())
}

/// None also if the problem has gone over to another flow than the entry's.
fn open_problem_of(entry: &Entry) -> Option<Stored<Problem>> {
    let problem = Problem::BY_ID.find(&[&entry.subject?]).first()?;
    (problem.is_open() && problem.flow_id == Some(entry.workflow_id)).then_some(problem)
}

fn lock_open_problem_of(entry: &Entry) -> Result<Option<Stored<Problem>>> {
    let lock = |seen: Stored<Problem>| seen.lock_unchanged(Wait::No).ok_or(Busy.into());
    open_problem_of(entry).map(lock).transpose()
}

pub fn start_own_flow(flow: &Rc<Object>, entry: &Entry) -> Result<()> {
    // The flow's first step may resolve the problem, so the locks are taken in the order that this needs.
    if let Some(id) = open_problem_of(entry).and_then(|problem| problem.instance_id) {
        Instance::lock_by_id(id, if has_lock_timeout() { Wait::Yes } else { Wait::No })?;
    }
    let Some(problem) = lock_open_problem_of(entry)? else { return Ok(()) };
    // Each restart that comes before the start leaves one more entry.
    if Instance::newest(flow.id, &entry.key).is_some_and(|row| row.in_flow && row.is_live()) {
        return Ok(());
    }
    start_flow(&problem, flow)
}

/// The failure path of `start_own_flow`, so that somebody is still asked.
pub fn fall_back_on_built_in_flow(entry: &Entry) -> Result<()> {
    let Some(mut problem) = lock_open_problem_of(entry)? else { return Ok(()) };
    let flow = built_in_flow(kind_of(&problem))?.0;
    begin_flow(&mut problem, &flow)
}

/// A flow that has been dropped gives way to the built-in one.
pub fn restart_flow(problem: &mut Stored<Problem>, action: &str) -> Result<()> {
    if problem.flow_id.and_then(Object::peek).is_none() {
        return begin_flow(problem, &built_in_flow(kind_of(problem))?.0);
    }
    problem.tell_flow(action);
    Ok(())
}

/// Tells the flow how its problem was resolved, and stops it if that does not end it.
pub fn end_flow(flow: &Rc<Object>, entry: &Entry) -> Result<()> {
    replace_flow(flow, entry, |live| {
        if live.status == Status::Running {
            live.step(&Cause::entry("event", entry), Input::Event)?;
        }
        if live.status == Status::Completed { Ok(()) } else { live.stop(&stop_cause()) }
    })
}

/// The failure path of `end_flow`.
pub fn abandon_flow(flow: &Rc<Object>, entry: &Entry) -> Result<()> {
    replace_flow(flow, entry, |live| live.abandon(&stop_cause()))
}

fn stop_cause() -> Cause {
    Cause {
        payload: object! {"reason" => "its problem was resolved"}.build(),
        caller: None,
        ..Cause::call("stop")
    }
}

/// A problem that is still open gets a fresh flow.
fn replace_flow(flow: &Rc<Object>, entry: &Entry, end: impl FnOnce(&mut Live) -> Result<()>) -> Result<()> {
    let row = Instance::lock_newest(flow.id, &entry.key, Wait::No)?;
    if let Some(row) = row.filter(|row| row.in_flow && row.status != Status::Completed) {
        if is_stepping(row.id) {
            return Err(Busy.into());
        }
        end(&mut Live::open(row)?)?;
    }
    match open_problem_of(entry) {
        Some(problem) if flow.is_built_in() => start_flow(&problem, flow),
        Some(problem) => {
            problem.flow_entry(EntryKind::Flow).map(Entry::add).inspect(|entry| prompts::soon(entry));
            Ok(())
        }
        None => Ok(()),
    }
}
