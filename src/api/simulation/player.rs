//! Doing an item of a script, through the functions that an application would call.

use serde_json::Value as Json;
use workflow_core::definition::script::{Deed, Item, Start};
use workflow_core::definition::{did_you_mean, excerpt};

use super::waits::{open_dummies, open_tasks};
use crate::api::events::wf_send_event;
use crate::api::starting::wf_start;
use crate::api::tasks::{wf_complete_task, wf_fail_task};
use crate::catalog::{Draft, Object};
use crate::dispatch::settle::settled;
use crate::pg::{Code, Error, Jsonb, Key, Result, Transactions, Word, error, set_for_now};
use crate::step::{Cause, Live};
use crate::store::{ChildReport, Completion, Entry, Instance, InstanceId, ItemStatus, Purpose, Task, TaskId};
use crate::work::tasks::inbox::objection_to;

pub struct Player {
    workflow: String,
    pub key: String,
    row_name: Option<String>,
}

fn jsonb(value: &Option<Json>) -> Result<Option<Jsonb>> {
    value.as_ref().map(|it| Jsonb::parse(&it.to_string())).transpose()
}

impl Player {
    pub fn new(draft: &Draft, start: &Start) -> Result<Self> {
        let key = start.key.as_ref().or(start.row_name.as_ref()).map_or("1", String::as_str).to_owned();
        let row_name = start.row_name.clone().or_else(|| start.params.as_ref().map(|_| key.clone()));
        if let Some(name) = &row_name {
            draft.add_row(name, start.row_name.is_some(), &jsonb(&start.params)?.unwrap_or_default())?;
        }
        Ok(Self { workflow: draft.workflow.object.name.clone(), key, row_name })
    }

    /// Returns why it was refused, if it was.
    pub fn play(&self, item: &Item, run_due: impl Fn() -> Result<()>) -> Result<Option<String>> {
        let awaited = match &item.deed {
            Deed::Complete { state, .. } | Deed::Fail { state, .. } => Some(state),
            Deed::Start(_) | Deed::Send { .. } | Deed::Wait(_) => None,
        };
        let children = || open_dummies().into_iter().filter(|it| Some(&it.0) == awaited).map(|it| it.1.id);
        let mut open: Vec<_> = awaited.into_iter().flat_map(|_| children()).collect();
        if open.is_empty() {
            let refusal = as_one_call(item, || self.call(&item.deed))?;
            return run_due().map(|()| refusal);
        }
        // A loop creates its next children as the first ones end. Those of a later round are left open.
        let checklist = |&id: &InstanceId| Instance::by_id(id).and_then(|it| it.loop_id);
        let checklists: Vec<_> = open.iter().map(checklist).collect();
        while !open.is_empty() {
            if let Some(refusal) =
                as_one_call(item, || open.iter().try_for_each(|&id| end_dummy(id, &item.deed)))?
            {
                return Ok(Some(refusal));
            }
            run_due()?;
            open = children().filter(|id| checklists.contains(&checklist(id))).collect();
        }
        Ok(None)
    }

    fn call(&self, deed: &Deed) -> Result<()> {
        let (workflow, key) = (self.workflow.clone(), self.key.clone());
        match deed {
            Deed::Start(start) => wf_start(
                workflow,
                Key(Some(key)),
                jsonb(&start.data)?,
                None,
                None,
                None,
                None,
                self.row_name.clone(),
            ),
            Deed::Send { event, payload } => {
                wf_send_event(workflow, Key(key), event.clone(), jsonb(payload)?, None, None, None, None)
            }
            Deed::Complete { state, result } => wf_complete_task(task_in(state)?, jsonb(result)?, None),
            Deed::Fail { state, message, kind, code, details } => {
                let kind = Some(kind.word().to_owned());
                wf_fail_task(
                    task_in(state)?,
                    message.clone(),
                    None,
                    kind,
                    None,
                    None,
                    code.clone(),
                    jsonb(details)?,
                )
            }
            Deed::Wait(_) => return Ok(()),
        }
        .map(drop)
    }
}

/// Returns what an error says that is the call's own.
fn as_one_call(item: &Item, call: impl FnOnce() -> Result<()> + Send) -> Result<Option<String>> {
    let as_actor = || {
        item.actor.as_ref().inspect(|actor| set_for_now(c"workflow_engine.actor", actor));
        call()
    };
    match Transactions::IN_CALLERS.run(as_actor) {
        Err(error) if error.code() == Code::CANCELED || error.is_transient() => Err(error),
        outcome => Ok(outcome.err().as_ref().map(in_full)),
    }
}

/// A row has one column for all parts of an error.
fn in_full(error: &Error) -> String {
    let sentences: Vec<_> = [error.detail(), error.hint()].into_iter().flatten().collect();
    let message = error.message();
    if sentences.is_empty() {
        message
    } else {
        format!("{}. {}", message.trim_end_matches('.'), sentences.join(" "))
    }
}

/// The instance's own comes before its children's.
fn task_in(state: &str) -> Result<TaskId> {
    let tasks = open_tasks();
    let open: Vec<_> = tasks.iter().filter_map(|task| Some((task.shown_state()?, task))).collect();
    let (_, task) = open.iter().find(|it| it.0 == state).ok_or_else(|| {
        error!(NOT_FOUND, "state \"{}\" has no open task", excerpt(state))
            .with_any_hint(did_you_mean(state, open.iter().map(|it| &*it.0)))
    })?;
    require_actor(state, task).map(|()| task.id)
}

/// As the call itself would, but in a script's terms: it knows no task's id, and names its user with "actor".
fn require_actor(state: &str, task: &Task) -> Result<()> {
    let Some(fault) = objection_to(task) else { return Ok(()) };
    let listed = |names: &[String]| format!("\"{}\"", names.join("\", \""));
    let candidates = task.candidates.as_deref().filter(|_| task.assignee == Task::ANYONE);
    let facts = [("Its candidates are", candidates), ("It excludes", task.excluded.as_deref())];
    let facts: Vec<_> =
        facts.into_iter().filter_map(|(lead, names)| Some(format!("{lead} {}.", listed(names?)))).collect();
    let refusal = error!(NO_RIGHT, "the task of state \"{state}\" {fault}")
        .with_hint("Set the item's \"actor\" to a user or role who may do it.");
    Err(if facts.is_empty() { refusal } else { refusal.with_detail(facts.join(" ")) })
}

/// Tells its parent what the script says, in place of how it has really ended.
fn end_dummy(id: InstanceId, deed: &Deed) -> Result<()> {
    let mut child = Instance::wait_for_id(id).expect("it is open");
    let (Some(parent), Some(loop_id), Some(item_no)) =
        (child.parent_id.take().and_then(Instance::by_id), child.loop_id, child.item_no)
    else {
        return Ok(());
    };
    let (status, completion, output, code, error) = match deed {
        Deed::Fail { message, code, details, .. } => {
            (ItemStatus::Failed, Completion::Failed, jsonb(details)?, code.clone(), Some(message.clone()))
        }
        Deed::Complete { result, .. } => {
            (ItemStatus::Finished, Completion::Finished, jsonb(result)?, None, None)
        }
        Deed::Start(_) | Deed::Send { .. } | Deed::Wait(_) => unreachable!("they name no state"),
    };
    let report = ChildReport {
        item_no,
        child_id: Some(id),
        status,
        completion: Some(completion),
        output,
        code,
        error,
    };
    Entry::for_instance(Purpose::Report(loop_id, report), &parent).add();
    let scope = Object::by_id(child.scope_id)?;
    settled(&scope, |cx| Live::open(cx, child)?.abandon(&Cause::stop("ended by the script"))).map(drop)
}
