//! What programs and people do with tasks.

use workflow_core::definition::FailureKind;

use super::address::Address;
use super::arguments::{at_least, json, longer_than_zero, word_or};
use super::gates::{reading, writing};
use crate::catalog::{Object, check_name};
use crate::dispatch::settle::settled;
use crate::pg::{Interval, Jsonb, Result, Rows, Span, error, export, prevent_if_read_only};
use crate::store::{Failure, ObjectKind, Privilege, TaskId};
use crate::work::tasks::claims::{self, Claim};
use crate::work::tasks::ends::{FailedAttempt, assign, complete, fail};
use crate::work::tasks::{inbox, leases};

export!(writing:
    wf_claim_tasks,
    wf_complete_task,
    wf_fail_task,
    wf_release_task,
    wf_heartbeat_task,
    wf_assign_task
);
export!(reading: wf_inbox);

fn lease_or_default(lease: Option<Interval>) -> Result<Interval> {
    Ok(longer_than_zero("lease", lease)?.unwrap_or(Interval::seconds(300)))
}

fn wf_claim_tasks(
    queue: String,
    worker: String,
    max_tasks: Option<i32>,
    lease: Option<Interval>,
    workflows: Option<Vec<String>>,
    rows: Rows,
) -> Result<()> {
    prevent_if_read_only();
    check_name("queue", &queue)?;
    check_name("worker", &worker)?;
    let wanted = at_least("max_tasks", max_tasks, 0)?.unwrap_or(1) as usize;
    let ids = |names: Vec<String>| {
        names.iter().map(|name| Ok(Object::named(ObjectKind::Workflow, name)?.id)).collect::<Result<_>>()
    };
    let (lease, workflows) = (lease_or_default(lease)?, workflows.map(ids).transpose()?);
    claims::claim(&Claim { queue: &queue, worker: &worker, wanted, lease, workflows }, |task, workflow| {
        rows.push(&[
            &task.id,
            &task.token,
            &workflow.name,
            &task.key,
            &task.input,
            &task.attempt,
            &task.idempotency_key,
        ]);
    })
}

/// For the view.
fn wf_inbox(rows: Rows) -> Result<()> {
    inbox::for_each(|task| rows.push(&[&task.id, &task.workflow_id]));
    Ok(())
}

pub(super) fn wf_complete_task(
    task_id: TaskId,
    result: Option<Jsonb>,
    token: Option<String>,
) -> Result<Jsonb> {
    let (result, task) = (json("result", result)?, leases::find(task_id)?);
    let address = Address::of(task.workflow_id, task.scope_id, &task.key)?;
    address.change(Some(task.instance_id), |cx| complete(cx, &task, result, token.as_deref()).map(Some))
}

#[expect(clippy::too_many_arguments, reason = "they are the SQL function's")]
pub(super) fn wf_fail_task(
    task_id: TaskId,
    message: String,
    token: Option<String>,
    kind: Option<String>,
    retryable: Option<bool>,
    retry_after: Option<Span>,
    code: Option<String>,
    details: Option<Jsonb>,
) -> Result<Jsonb> {
    if retry_after.is_some_and(|delay| delay.rough_length().0 < 0) {
        return Err(error!(INVALID, "retry_after must not be negative"));
    }
    code.iter().try_for_each(|code| check_name("code", code))?;
    let details = details.map(|details| json("details", Some(details))).transpose()?.map(|it| it.to_string());
    let is_retryable = retryable.unwrap_or(code.is_none());
    let failure =
        Failure { code, details, ..Failure::new(word_or("kind", kind, FailureKind::ActionFailed)?, message) };
    let attempt = FailedAttempt { failure, is_retryable, retry_after };
    let task = leases::find(task_id)?;
    let address = Address::of(task.workflow_id, task.scope_id, &task.key)?;
    address.change(Some(task.instance_id), |cx| fail(cx, &task, &attempt, token.as_deref()))
}

fn wf_release_task(task_id: TaskId, token: String) -> Result<()> {
    leases::release(task_id, &token)
}

fn wf_heartbeat_task(task_id: TaskId, token: String, lease: Option<Interval>) -> Result<bool> {
    leases::heartbeat(task_id, &token, lease_or_default(lease)?)
}

fn wf_assign_task(task_id: TaskId, assignee: Option<String>) -> Result<()> {
    assignee.iter().try_for_each(|name| check_name("assignee", name))?;
    let task = leases::find_with_any(task_id, &[Privilege::Work, Privilege::Operate])?;
    settled(&*Object::by_id(task.scope_id)?, |cx| assign(cx, &task, assignee)).map(drop)
}
