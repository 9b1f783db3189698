//! The six ways to resolve a problem.

use std::collections::HashMap;

use super::entry_kinds::{OnFailure, handling};
use super::settle::apart;
use crate::pg::{Jsonb, Result, Wait, Word, error, object, warn};
use crate::step::{Cause, Context, Input, Live};
use crate::store::{Entry, EntryKind, Failure, HistoryKind, Instance, Problem, Purpose};
use crate::work::migration::counterparts::Migration;
use crate::work::owned::work_behind;
use crate::work::problems::{self, Action, applicable_actions};
use crate::work::retrying::retry;

pub struct Resolution {
    pub action: Action,
    pub payload: Option<Jsonb>,
    pub target: Option<String>,
    /// Who has decided.
    pub by: Cause,
}

pub fn resolve(cx: &Context, seen: &Problem, resolution: Resolution) -> Result<()> {
    let Resolution { action, payload, target, by } = resolution;
    let row = seen.instance_id.and_then(Instance::wait_for_id);
    let failed = seen.entry_id.and_then(Entry::by_id);
    let entry = failed.as_ref().and_then(|entry| entry.lock(Wait::Yes));
    let problem = Problem::BY_ID.find(&[&seen.id]).lock().filter(|problem| problem.is_open());
    let (Some(mut problem), Some(failed), Some(entry)) = (problem, failed, entry) else {
        return Err(error!(WRONG_STATUS, "problem {} has already been resolved", seen.id));
    };
    let handling = handling(&entry);
    let actions = applicable_actions(&problem, handling.rules.remedies, row.as_deref());
    if !actions.contains(&action) {
        let words: Vec<_> = actions.iter().map(|action| action.word()).collect();
        return Err(error!(WRONG_STATUS, "\"{}\" does not apply to problem {}", action.word(), seen.id)
            .with_hint(format!("These do: {}.", words.join(", "))));
    }
    if action == Action::RestartProblemFlow {
        return problems::restart_flow(cx, &mut problem);
    }
    (problem.resolved_by, problem.resolved_by_actor) = (by.caller.clone(), by.actor.clone());
    cx.close(&mut problem, action.word());
    let (turn, live) = (handling.turn(cx, &failed)?, row.map(|row| Live::open(cx, row)).transpose()?);
    if action == Action::Retry {
        return retry(live.as_ref(), entry, payload);
    }
    let workflow = live.as_ref().map(|live| live.workflow.clone()).filter(|_| handling.rules.is_work);
    let work = workflow.as_ref().and_then(|workflow| work_behind(workflow, &entry));
    cx.withdraw(&entry);
    let sequel = match handling.on_failure {
        OnFailure::Fail(fallback) | OnFailure::FallBack(fallback) => {
            fallback(&turn, live.as_ref(), &problem.message).map(|()| None)?
        }
        OnFailure::EscalateThen(sequel) => Some(sequel),
        OnFailure::Escalate | OnFailure::EscalateWork | OnFailure::AsItsObject => None,
    };
    let Some(mut live) = live else { return Ok(()) };
    if matches!(action, Action::Restart | Action::Move) || action == Action::Skip && work.is_some() {
        live.require_may_step("take a step")?;
    }
    match (action, work) {
        (Action::Skip, Some((work, state))) => work.skip(&mut live, state, &by, payload.unwrap_or_default()),
        (Action::Skip, None) => sequel.map_or(Ok(()), |sequel| sequel(&mut live, &entry)),
        (Action::Restart | Action::Move, _) => {
            let missing = || error!(NULL_ARGUMENT, "target must not be null for \"move\"");
            let target = (action == Action::Move).then(|| target.ok_or_else(missing)).transpose()?;
            if let Some(target) =
                target.as_ref().filter(|_| work.is_some() || entry.kind == EntryKind::Result)
            {
                require_leaving(&live, &entry, target)?;
            }
            let kind = if target.is_some() { HistoryKind::Move } else { HistoryKind::Restart };
            enter(
                &mut live,
                &entry,
                target,
                &Cause { kind, payload: object! {"problem_id" => seen.id}.build(), ..by },
            )
        }
        (Action::Cancel, _) => {
            let cause = Cause {
                caller: by.caller,
                actor: by.actor,
                ..Cause::stop(&format!("problem {} was cancelled", seen.id))
            };
            if entry.kind == EntryKind::Stop { live.abandon(&cause) } else { stop_at_any_cost(live, &cause) }
        }
        (Action::Retry | Action::RestartProblemFlow, _) => unreachable!("they have returned"),
    }
}

/// Failed work whose state stayed active would have nothing left to wait for.
fn require_leaving(live: &Live, failed: &Entry, target: &str) -> Result<()> {
    let Some((_, state)) = work_behind(&live.workflow, failed) else { return Ok(()) };
    let (chart, at) = (&live.workflow.chart, live.configuration()?);
    if at.in_the_way_of(chart, live.workflow.state(target)?).any(|it| it == state) {
        return Ok(());
    }
    let name = &chart[state].name;
    Err(error!(INVALID, "a move to \"{target}\" would not leave state \"{name}\", whose work has failed")
        .with_hint("To move and leave the problem open, call wf_move."))
}

/// With no target it starts again. After a migration has found a state missing, it does so in the new version.
fn enter(live: &mut Live, failed: &Entry, target: Option<String>, cause: &Cause) -> Result<()> {
    match (failed.purpose(), target) {
        (Purpose::Migrate(version), target) => {
            let to = live.workflow.at_version(version)?;
            Migration { to, state_map: HashMap::new() }.enter(live, target.as_deref(), cause)
        }
        (_, Some(target)) => live.jump(cause, &[target]),
        (_, None) => live.step(cause, Input::Restart).map(drop),
    }
}

/// The exit actions may be the very thing that is broken.
fn stop_at_any_cost(live: Live, cause: &Cause) -> Result<()> {
    let (cx, id) = (live.cx.clone(), live.into_row().id);
    apart(|| Live::reopen(&cx, id)?.stop(cause))?.or_else(|error| {
        let mut live = Live::reopen(&cx, id)?;
        let failure = live.workflow.masked(&Failure::from(&error), live.params.as_ref())?;
        warn("the instance was stopped without its exit actions", Some(failure.message), None);
        live.abandon(cause)
    })
}
