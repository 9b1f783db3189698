//! The one failure path: an entry has failed and been rolled back. Its attempt is logged, and it is retried or
//! given up.

use workflow_core::definition::FailureKind;
use workflow_core::statechart::StateId;

use super::entry_kinds::{OnFailure, handling};
use crate::catalog::{Object, Workflow};
use crate::clock::now;
use crate::pg::{Interval, Jsonb, Result, Stored, Wait};
use crate::step::{Context, FollowUp, GiveUp, Live};
use crate::store::{Attempt, Entry, Failure, Instance, Lane, Purpose, Status};
use crate::work::loops::children;
use crate::work::retries::Policies;
use crate::work::turn::lock_instance_of;
use crate::work::{events, problems};

/// For a workflow's entry. Unless it `may_recover`, neither a retry nor `on_error` follows.
pub fn record(cx: &Context, seen: &Stored<Entry>, failure: &Failure, may_recover: bool) -> Result<()> {
    let handling = handling(seen);
    let turn = handling.turn(cx, seen)?;
    let row = lock_instance_of(seen)?.filter(|row| row.status != Status::Awaited);
    let Some(mut entry) = seen.lock_unchanged(Wait::Yes) else { return Ok(()) };
    let workflow = match &row {
        Some(row) => Workflow::of_known(&turn.object, row)?,
        None => Workflow::new(&turn.object, &Object::by_id(entry.scope_id)?, turn.object.version)?,
    };
    let to_be_started = || workflow.row_values(entry.row_name().as_deref()).ok().flatten();
    let failure = workflow
        .masked(failure, row.as_ref().map_or_else(to_be_started, |row| row.params.clone()).as_ref())?;
    let mut live = row.map(|row| Live::new(cx, row, workflow.clone())).transpose()?;
    let origin = live.as_ref().map(|live| origin_of(live, &entry)).transpose()?.flatten();
    entry.attempts += 1;
    Attempt::log(&entry, live.as_deref(), name_of(&workflow, origin), &failure);
    if live.is_none()
        && let Some(end) = workflow.end_of_retention(now())?
    {
        Entry::new(Purpose::Forget, entry.workflow_id, entry.scope_id, &entry.key).due(end).add();
    }
    if let Some(live) = live.as_mut().filter(|live| entry.kind.is_event() && live.status != Status::Completed)
    {
        events::note_failure(live, &entry);
    }
    if let Some(delay) =
        retry_delay((&workflow, live.as_deref()), &entry, origin, failure.kind)?.filter(|_| may_recover)
    {
        entry.move_to(entry.kind.lane(), now() + delay);
        return Ok(());
    }
    let payload = shown_payload(&entry);
    match (handling.on_failure, live) {
        // An interruption says nothing about an item or a member, so nobody may take it for its outcome.
        (OnFailure::Fail(_), live) if failure.is_interruption() => {
            problems::open(cx, (&workflow, live.as_deref()), entry, (None, payload), &failure)
        }
        (OnFailure::Fail(fallback) | OnFailure::FallBack(fallback), live) => {
            entry.delete();
            fallback(&turn, live.as_ref(), &failure.message)
        }
        (
            OnFailure::Escalate
            | OnFailure::EscalateThen(_)
            | OnFailure::EscalateWork
            | OnFailure::AsItsObject,
            live,
        ) => {
            let Some(live) = live else {
                return problems::open(cx, (&workflow, None), entry, (None, payload), &failure);
            };
            entry.save();
            cx.ask(FollowUp::GiveUp(Box::new(GiveUp {
                entry_id: entry.id,
                instance_id: live.id,
                failure,
                may_recover,
            })));
            Ok(())
        }
    }
}

fn retry_delay(
    (workflow, instance): (&Workflow, Option<&Instance>),
    entry: &Entry,
    origin: Option<StateId>,
    kind: FailureKind,
) -> Result<Option<Interval>> {
    if let Purpose::Create(id, _) = entry.purpose()
        && let Some(parent) = children::parent_of(id)
    {
        return Policies::new(&Workflow::of(&parent)?, Some(&parent)).delay(kind, entry.attempts);
    }
    let job = origin.filter(|_| entry.kind.lane() == Lane::Job);
    let delay =
        Policies::new(workflow, instance).for_work(job, entry.terms.as_ref()).delay(kind, entry.attempts)?;
    // `on_error` would be a step, so a job that is about to halt has its last attempt afterwards.
    Ok(delay.or_else(|| job.and(instance?.halt()).map(|_| Interval(0))))
}

/// The state whose `on_error`, or whose ancestors', applies.
pub(super) fn origin_of(live: &Live, entry: &Entry) -> Result<Option<StateId>> {
    if let Some(name) = &entry.state {
        return Ok(live.workflow.stored_state(name));
    }
    let (at, chart) = (live.configuration()?, &live.workflow.chart);
    let listener = entry.event.as_deref().and_then(|event| at.first_listener(chart, event));
    Ok(listener.or_else(|| at.leaves(chart).next()))
}

/// None for the top level.
pub(super) fn name_of(workflow: &Workflow, state: Option<StateId>) -> Option<String> {
    state.map(|id| workflow.chart[id].name.to_string()).filter(|name| !name.is_empty())
}

pub(super) fn shown_payload(entry: &Entry) -> Option<Jsonb> {
    if entry.kind.is_event() { Some(entry.payload()) } else { entry.payload.clone() }
}
