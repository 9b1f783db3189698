//! Doing what a call or an entry has asked for, before it ends.

use workflow_core::statechart::MAX_MICROSTEPS;

use super::entry_kinds::{self, new_context};
use super::{failure, giving_up};
use crate::catalog::Object;
use crate::clock::clock;
use crate::pg::{Code, Result, Stored, check_stack_depth, error, subtransaction};
use crate::step::{Context, FollowUp, FollowUps, is_stepping, outer_follow_ups};
use crate::store::{Entry, EntryId, Failure, InstanceId, Lane};
use crate::work::{events, held};

/// More are left to the background, so that no call grows with the size of a loop.
const MOST_RUN_SOON: usize = 200;

/// Runs a caller's change and its follow-ups. Also returns whether there were any, which may have changed
/// what it found. The caller trusts the owner of `scope`, so no other owner's entry runs.
pub fn settled<T>(scope: &Object, change: impl FnOnce(&Context) -> Result<T>) -> Result<(T, bool)> {
    let change = |cx: &Context| Ok((change(cx)?, !cx.is_empty()));
    if let Some(outer) = outer_follow_ups() {
        return followed_through(&outer, None, change);
    }
    let rest = FollowUps::default();
    let outcome = followed_through(&rest, None, change)?;
    for follow_up in std::iter::from_fn(|| rest.take_next()).take(MOST_RUN_SOON) {
        if let FollowUp::Soon(id) = follow_up {
            run_soon(&rest, scope, id)?;
        }
    }
    Ok(outcome)
}

/// Runs `body`, and then its follow-ups for each instance that has no step under way. The others go to `rest`.
/// `offering` is an instance whose held events are in hand.
pub(super) fn followed_through<T>(
    rest: &FollowUps,
    offering: Option<InstanceId>,
    body: impl FnOnce(&Context) -> Result<T>,
) -> Result<T> {
    check_stack_depth();
    let cx = new_context();
    let value = body(&cx)?;
    run_follow_ups(&cx, rest, offering).map(|()| value)
}

fn run_follow_ups(cx: &Context, rest: &FollowUps, offering: Option<InstanceId>) -> Result<()> {
    let (mut passed_on, mut nested) = (Vec::new(), 0);
    while let Some(follow_up) = cx.take_next() {
        match follow_up {
            FollowUp::Held(id) if offering == Some(id) => {}
            FollowUp::Held(id) if !is_stepping(id) => held::offer_all(id, |event| offer(cx, id, event))?,
            FollowUp::Nested(id, entry_id) if !is_stepping(id) => {
                nested += 1;
                if nested > MAX_MICROSTEPS {
                    return Err(error!(
                        LIMIT,
                        "steps have sent their own instance more than {MAX_MICROSTEPS} events in one call"
                    ));
                }
                match Entry::by_id(entry_id) {
                    Some(entry) if entry.kind.is_event() => events::run_nested(cx, &entry)?,
                    Some(entry) => _ = entry_kinds::run(cx, &entry)?,
                    None => {}
                }
            }
            FollowUp::GiveUp(it) => {
                if let Err(error) =
                    apart(|| followed_through(cx, None, |cx| giving_up::take_on_error(cx, &it)))?
                {
                    giving_up::open_problem(
                        cx,
                        &it,
                        Some(error).filter(|error| error.code() != Code::SUPERSEDED),
                    )?;
                }
            }
            FollowUp::Held(_) | FollowUp::Nested(..) | FollowUp::Soon(_) => passed_on.push(follow_up),
        }
    }
    passed_on.into_iter().for_each(|follow_up| rest.ask(follow_up));
    Ok(())
}

/// Runs work whose own failure is undone and returned. A cancel or a conflict is not the work's own.
pub(super) fn apart<T>(work: impl FnOnce() -> Result<T>) -> Result<Result<T>> {
    match subtransaction(work) {
        Err(error) if error.code() == Code::CANCELED || error.is_transient() => Err(error),
        outcome => Ok(outcome),
    }
}

/// Whether the held event has left, by being taken or by failing.
fn offer(rest: &FollowUps, id: InstanceId, event: &Stored<Entry>) -> Result<bool> {
    apart(|| followed_through(rest, Some(id), |cx| held::offer(cx, id, event)))?.or_else(|error| {
        followed_through(rest, Some(id), |cx| failure::record(cx, event, &Failure::from(&error), true))
            .map(|()| true)
    })
}

fn run_soon(rest: &FollowUps, scope: &Object, id: EntryId) -> Result<()> {
    let is_trusted =
        |entry: &Entry| Object::peek(entry.scope_id).is_some_and(|it| it.owner() == scope.owner());
    let run = || {
        let entry =
            Entry::by_id(id).filter(|it| it.lane < Lane::Job && it.run_at <= clock() && is_trusted(it));
        entry.map(|entry| followed_through(rest, None, |cx| entry_kinds::run(cx, &entry))).transpose()
    };
    match subtransaction(run) {
        Err(error) if error.code() == Code::CANCELED => Err(error),
        _ => Ok(()),
    }
}
