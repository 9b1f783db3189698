//! Opening a problem, and the life of its flow.

use std::rc::Rc;

use super::lifecycle::requests::start_new;
use super::turn::Turn;
use crate::catalog::{Object, Workflow, built_in_flow, or_stand_in};
use crate::clock::{is_simulating, now};
use crate::pg::{
    Busy, Json, Jsonb, Locked, Result, Stored, Table, Wait, Word, has_lock_timeout, log, object, words,
};
use crate::step::{Cause, Context, Input, Live, NewInstance, Remedies, is_stepping};
use crate::store::{
    Entry, Failure, HistoryKind, Instance, Lane, ObjectKind, Privilege, Problem, ProblemId, Purpose, Status,
    Watched,
};

words! {
    pub enum Action {
        Retry,
        Skip,
        Restart,
        RestartProblemFlow,
        Move,
        Cancel,
    }
}

pub fn applicable_actions(problem: &Problem, remedies: Remedies, instance: Option<&Instance>) -> Vec<Action> {
    let may_drop = remedies != Remedies::OnlyRetry;
    let may_end = may_drop && remedies != Remedies::RetryOrSkip;
    let may_step = may_end && remedies != Remedies::NoStep && instance.is_some_and(Instance::is_live);
    let actions = [
        (Action::Retry, remedies != Remedies::NoRetry),
        (Action::Skip, may_drop && remedies != Remedies::NoSkip),
        (Action::Restart, may_step),
        (Action::RestartProblemFlow, problem.flow_id.is_some()),
        (Action::Move, may_step),
        (Action::Cancel, may_end && instance.is_some_and(|it| it.status != Status::Completed)),
    ];
    actions.into_iter().filter_map(|(action, applies)| applies.then_some(action)).collect()
}

/// The entry waits until the problem is resolved. The problem shows that state and payload.
pub fn open(
    cx: &Context,
    (workflow, instance): (&Workflow, Option<&Instance>),
    mut entry: Locked<Entry>,
    (state, payload): (Option<String>, Option<Jsonb>),
    failure: &Failure,
) -> Result<()> {
    entry.move_to(Lane::Failed, entry.run_at);
    let problem = Problem {
        id: ProblemId::next(),
        opened_at: now(),
        resolved_at: None,
        instance_id: instance.map(|it| it.id),
        entry_id: Some(entry.id),
        flow_id: None,
        workflow_id: entry.workflow_id,
        scope_id: entry.scope_id,
        key: entry.key.clone(),
        state,
        kind: failure.kind,
        sqlstate: failure.sqlstate.clone(),
        message: failure.message.clone(),
        detail: failure.detail.clone(),
        code: failure.code.clone(),
        details: failure.details(),
        event: entry.event.clone(),
        payload,
        resolution: None,
        resolved_by: None,
        resolved_by_actor: None,
        retry_caller: None,
        retry_actor: None,
        flow: None,
        owner_message: failure.whole.as_ref().map(|whole| whole.message.clone()),
        owner_detail: failure.whole.as_ref().and_then(|whole| whole.detail.clone()),
    };
    let mut problem = problem.insert();
    if !is_simulating() {
        log(format!(
            "problem {} of kind {} has opened in {}",
            problem.id,
            problem.kind.word(),
            workflow.object
        ));
    }
    if let Some(instance) = instance.filter(|it| it.watched) {
        Watched::Instance(instance.id).report_problem(&problem.describe());
    }
    if instance.is_some_and(|it| it.in_flow) {
        return Ok(());
    }
    let own = workflow.problems.flow(failure.kind).and_then(|name| Object::find(ObjectKind::Workflow, name));
    let own = own.map(or_stand_in).transpose()?;
    begin_flow(
        cx,
        &mut problem,
        own.filter(|flow| flow.is_built_in() || flow.allows(workflow.owner(), Privilege::Start)),
    )
}

/// With none given, it gets the built-in one for its kind.
fn begin_flow(cx: &Context, problem: &mut Locked<Problem>, flow: Option<Rc<Object>>) -> Result<()> {
    let flow = flow.map_or_else(|| built_in_flow(problem.kind).map(|it| it.0), Ok)?;
    (problem.flow_id, problem.flow) = (Some(flow.id), Some(flow.name.clone()));
    problem.save();
    start_soon(cx, problem, &flow)
}

/// A built-in flow cannot fail, and starts at once. Any other starts as its own owner.
fn start_soon(cx: &Context, problem: &Problem, flow: &Rc<Object>) -> Result<()> {
    if flow.is_built_in() {
        return start_flow(cx, problem, flow);
    }
    problem.flow_entry(Purpose::Flow).into_iter().for_each(|entry| cx.add_soon(entry));
    Ok(())
}

fn start_flow(cx: &Context, problem: &Problem, flow: &Rc<Object>) -> Result<()> {
    let scope = if flow.is_built_in() { Object::by_id(problem.scope_id)? } else { flow.clone() };
    let key = problem.id.to_string();
    let new = NewInstance::new(Workflow::new(flow, &scope, flow.version)?, &key, flow_data(cx, problem)?);
    start_new(
        cx,
        NewInstance { in_flow: true, has_had_its_turn: true, ..new },
        &Cause { caller: None, ..Cause::call(HistoryKind::Start) },
    )
    .map(drop)
}

fn flow_data(cx: &Context, problem: &Problem) -> Result<Jsonb> {
    let (object, instance) =
        (Object::by_id(problem.workflow_id)?, problem.instance_id.and_then(Instance::by_id));
    let failed =
        instance.as_ref().map_or_else(|| Workflow::newest(&object), |it| Workflow::of_known(&object, it))?;
    let entry = problem.entry_id.and_then(Entry::by_id);
    let actions = entry
        .map(|entry| applicable_actions(problem, (cx.hooks.rules)(&entry).remedies, instance.as_deref()))
        .unwrap_or_default();
    let data = object! {
        "id" => problem.id,
        "instance_id" => problem.instance_id,
        "workflow" => &object.name,
        "key" => &problem.key,
        "state" => problem.state.as_ref(),
        "kind" => problem.kind,
        "sqlstate" => problem.sqlstate.as_ref(),
        "message" => &problem.message,
        "detail" => problem.detail.as_ref(),
        "code" => problem.code.as_ref(),
        "details" => problem.details.as_ref(),
        "event" => problem.event.as_ref(),
        "payload" => problem.payload.as_ref(),
        "status" => "open",
        "resolution" => Json::Null,
        "flow" => problem.flow.as_ref(),
        "opened_at" => problem.opened_at,
        "resolved_at" => Json::Null,
        "operator" => failed.problems.operator.as_ref(),
        "queue" => failed.problems.queue.as_deref().unwrap_or(built_in_flow(problem.kind)?.1),
        "actions" => Json::Array(actions.into_iter().map(Json::from).collect()),
    };
    Ok(data.build())
}

/// None also if the problem has gone over to another flow.
fn open_problem(id: ProblemId, flow: &Object) -> Option<Stored<Problem>> {
    Problem::BY_ID
        .find(&[&id])
        .first()
        .filter(|problem| problem.is_open() && problem.flow_id == Some(flow.id))
}

fn lock_open_problem(id: ProblemId, flow: &Object) -> Result<Option<Locked<Problem>>> {
    Ok(open_problem(id, flow).map(|seen| seen.lock_unchanged(Wait::No).ok_or(Busy)).transpose()?)
}

pub fn start_own_flow(Turn { cx, object: flow, entry, .. }: &Turn, id: ProblemId) -> Result<()> {
    // The flow's first step may resolve the problem, so the locks are taken in the order that this needs.
    if let Some(instance_id) = open_problem(id, flow).and_then(|problem| problem.instance_id) {
        Instance::lock_by_id(instance_id, if has_lock_timeout() { Wait::Yes } else { Wait::No })?;
    }
    let Some(problem) = lock_open_problem(id, flow)? else { return Ok(()) };
    // Each restart that comes before the start leaves one more entry.
    let is_running = Instance::newest(flow.id, &entry.key).is_some_and(|row| row.in_flow && row.is_live());
    if is_running { Ok(()) } else { start_flow(cx, &problem, flow) }
}

/// The failure path of `start_own_flow`, so that somebody is still asked.
pub fn fall_back_on_built_in_flow(turn: &Turn, id: ProblemId) -> Result<()> {
    lock_open_problem(id, &turn.object)?.map_or(Ok(()), |mut problem| begin_flow(turn.cx, &mut problem, None))
}

/// A flow that has been dropped gives way to the built-in one.
pub fn restart_flow(cx: &Context, problem: &mut Locked<Problem>) -> Result<()> {
    if problem.flow_id.and_then(Object::peek).is_none() {
        return begin_flow(cx, problem, None);
    }
    cx.tell_flow(problem, Action::RestartProblemFlow.word());
    Ok(())
}

/// Tells the flow how its problem was resolved, and stops it if that does not end it.
pub fn end_flow(turn: &Turn, id: ProblemId) -> Result<()> {
    replace_flow(turn, id, |live, stop| {
        if live.status == Status::Running {
            live.step(&Cause::entry(HistoryKind::Event, turn.entry), Input::Event)?;
        }
        if live.status == Status::Completed { Ok(()) } else { live.stop(stop) }
    })
}

/// The failure path of `end_flow`.
pub fn abandon_flow(turn: &Turn, id: ProblemId) -> Result<()> {
    replace_flow(turn, id, Live::abandon)
}

/// A problem that is still open gets a fresh flow.
fn replace_flow(turn: &Turn, id: ProblemId, end: impl FnOnce(&mut Live, &Cause) -> Result<()>) -> Result<()> {
    let row = Instance::lock_newest(turn.object.id, &turn.entry.key, Wait::No)?;
    if let Some(row) = row.filter(|row| row.in_flow && row.status != Status::Completed) {
        if is_stepping(row.id) {
            return Err(Busy.into());
        }
        end(&mut Live::open(turn.cx, row)?, &Cause::stop("its problem was resolved"))?;
    }
    open_problem(id, &turn.object).map_or(Ok(()), |problem| start_soon(turn.cx, &problem, &turn.object))
}
