//! The six ways to resolve a problem, and the problem that a migration opens.

use std::collections::HashMap;

use workflow_core::definition::{FailureKind, Work};

use super::failure::Failure;
use super::{children, creations, lifecycle, problems, tasks};
use crate::catalog::Workflow;
use crate::pg::{
    Code, Error, Interval, Jsonb, Result, Stored, Table, Word, object, subtransaction, warn, words,
};
use crate::step::{Cause, Input, Live, Migration, repeat_timer};
use crate::store::{Entry, EntryKind, Instance, Lane, Loop, Problem, Remedies, Status, Task, TaskStatus};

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

pub fn applicable_actions(problem: &Problem, entry: &Entry, instance: Option<&Instance>) -> Vec<Action> {
    let remedies = entry.kind.rules().remedies;
    let may_drop = remedies != Remedies::OnlyRetry;
    let may_step = may_drop && remedies != Remedies::NoStep && instance.is_some_and(Instance::is_live);
    let actions = [
        (Action::Retry, remedies != Remedies::NoRetry),
        (Action::Skip, may_drop && remedies != Remedies::NoSkip),
        (Action::Restart, may_step),
        (Action::RestartProblemFlow, problem.flow_id.is_some()),
        (Action::Move, may_step),
        (Action::Cancel, may_drop && instance.is_some_and(|it| it.status != Status::Completed)),
    ];
    actions.into_iter().filter_map(|(action, applies)| applies.then_some(action)).collect()
}

pub struct Resolution {
    pub action: Action,
    pub payload: Option<Jsonb>,
    pub target: Option<String>,
    /// Who has decided.
    pub by: Cause,
}

pub fn resolve(seen: &Stored<Problem>, resolution: &Resolution) -> Result<()> {
    let action = resolution.action;
    let row = seen.instance_id.and_then(Instance::wait_for_id);
    let entry = seen.entry_id.and_then(Entry::lock_by_id);
    let problem = Problem::BY_ID.find(&[&seen.id]).lock().filter(|problem| problem.is_open());
    let (Some(mut problem), Some(entry)) = (problem, entry) else {
        return Err(Error::new(Code::WRONG_STATUS, format!("problem {} has already been resolved", seen.id)));
    };
    let actions = applicable_actions(&problem, &entry, row.as_deref());
    if !actions.contains(&action) {
        let words: Vec<_> = actions.iter().map(|action| action.word()).collect();
        return Err(Error::new(
            Code::WRONG_STATUS,
            format!("\"{}\" does not apply to problem {}", action.word(), seen.id),
        )
        .with_hint(format!("These do: {}.", words.join(", "))));
    }
    if action == Action::RestartProblemFlow {
        return problems::restart_flow(&mut problem, action.word());
    }
    problem.close(action.word());
    let live = row.map(Live::open).transpose()?;
    if action == Action::Retry {
        return retry(live, entry, resolution.payload.clone());
    }
    entry.withdraw();
    creations::give_up(live.as_ref(), &entry, &problem.message);
    let Some(mut live) = live else { return Ok(()) };
    let needs_step = matches!(action, Action::Restart | Action::Move)
        || (action == Action::Skip && matches!(entry.kind, EntryKind::Job | EntryKind::Failure));
    if needs_step {
        lifecycle::require_may_step(&live, "take a step")?;
    }
    let cause =
        |kind| Cause { payload: object! {"problem_id" => seen.id}.build(), kind, ..resolution.by.clone() };
    let stop = || Cause {
        payload: object! {"reason" => format!("problem {} was cancelled", seen.id)}.build(),
        ..cause("stop")
    };
    match action {
        // Its exit actions are what failed.
        Action::Skip if entry.kind == EntryKind::Stop => live.abandon(&Cause::entry("stop", &entry)),
        Action::Cancel if entry.kind == EntryKind::Stop => live.abandon(&stop()),
        Action::Skip => skip(
            &mut live,
            &entry,
            &resolution.by,
            resolution.payload.clone().unwrap_or_else(Jsonb::empty_object),
        ),
        Action::Restart if entry.kind == EntryKind::Migrate => {
            migration_of(&live, &entry)?.enter(&mut live, None, &cause("restart"))
        }
        Action::Restart => live.step(&cause("restart"), Input::Restart).map(drop),
        Action::Move => {
            let target = resolution
                .target
                .clone()
                .ok_or_else(|| Error::new(Code::NULL_ARGUMENT, "target must not be null for \"move\""))?;
            match entry.kind {
                EntryKind::Migrate => {
                    migration_of(&live, &entry)?.enter(&mut live, Some(&target), &cause("move"))
                }
                _ => live.jump(&cause("move"), &[target]),
            }
        }
        _ => stop_at_any_cost(live, &stop()),
    }
}

/// The exit actions may be the very thing that is broken.
fn stop_at_any_cost(live: Live, cause: &Cause) -> Result<()> {
    let id = live.id;
    drop(live);
    let lock = || Live::open(Instance::by_id(id).expect("its lock is held"));
    match subtransaction(|| lock()?.stop(cause)) {
        Err(error) if error.code() != Code::CANCELED && !error.is_transient() => {
            let mut live = lock()?;
            let cause_of_failure = Failure::from(&error).masked(&live.workflow, Some(&live))?.message;
            warn("the instance was stopped without its exit actions", Some(cause_of_failure), None);
            live.abandon(cause)
        }
        outcome => outcome,
    }
}

fn migration_of(live: &Live, entry: &Entry) -> Result<Migration> {
    let version = entry.subject.unwrap_or_default() as i32;
    Ok(Migration {
        to: Workflow::new(&live.workflow.object, &live.workflow.scope, version)?,
        state_map: HashMap::new(),
    })
}

/// What a `Failure` entry is about.
enum FailedWork {
    Task(Stored<Task>),
    Join(Stored<Loop>),
}

fn failed_work(live: &Live, entry: &Entry) -> Option<FailedWork> {
    let state = entry.state.as_deref().filter(|_| entry.kind == EntryKind::Failure)?;
    match live.workflow.duties(live.workflow.stored_state(state)?).work.as_ref()? {
        Work::Task(_) => Task::open_in(live.id, state).map(FailedWork::Task),
        _ => Loop::by_id(entry.subject?).map(FailedWork::Join),
    }
}

fn retry(live: Option<Live>, mut entry: Stored<Entry>, payload: Option<Jsonb>) -> Result<()> {
    match live.as_ref().and_then(|live| Some((live, failed_work(live, &entry)?))) {
        Some((live, FailedWork::Task(mut task))) => {
            entry.delete();
            (task.attempt, task.input) = (1, payload.unwrap_or_else(|| task.input.clone()));
            tasks::offer_again(live, &mut task, Interval(0))?;
        }
        Some((live, FailedWork::Join(round))) => {
            entry.delete();
            children::retry_join(live, round);
        }
        None => {
            (entry.attempts, entry.crashes, entry.payload) =
                (0, 0, payload.or_else(|| entry.payload.clone()));
            // Its first time puts it ahead of the events that have waited for it.
            entry.move_to(entry.kind.lane(), entry.due_at);
            Entry::unpark(entry.workflow_id, &entry.key);
        }
    }
    Ok(())
}

fn skip(live: &mut Live, entry: &Entry, cause: &Cause, result: Jsonb) -> Result<()> {
    match (entry.kind, failed_work(live, entry)) {
        (EntryKind::Timer, _) => return repeat_timer(live, entry),
        (_, Some(FailedWork::Join(round))) => return live.complete_join(round, cause),
        (_, Some(FailedWork::Task(mut task))) => task.save_as(TaskStatus::Cancelled),
        (EntryKind::Job, _) => {}
        (EntryKind::Pause, _) if live.status == Status::Running => {
            live.carry_on();
            return Ok(());
        }
        _ => return Ok(()),
    }
    live.work_done(
        live.workflow.state(entry.state.as_deref().unwrap_or_default())?,
        cause,
        result,
        Input::Event,
    )
}

/// The instance stays on its version. An earlier problem of this kind gives way, unless it is the same.
pub fn open_state_missing(live: &mut Live, to_version: i32, state: String, message: String) -> Result<()> {
    for earlier in live.migration_problems() {
        if earlier.subject == Some(to_version.into()) {
            return Ok(());
        }
        earlier.withdraw();
    }
    let entry = Entry {
        lane: Lane::Failed,
        ..Entry::for_instance(EntryKind::Migrate, live).about(to_version.into())
    };
    live.is_migrating = true;
    live.row.save();
    let failure = Failure::new(FailureKind::StateMissing, message);
    problems::open(&live.workflow.clone(), Some(live), entry.owned_by(&state).insert(), Some(state), &failure)
}
