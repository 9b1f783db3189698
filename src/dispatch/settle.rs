//! What a call leads to and runs before it returns: held events, calls from inside its step, and entries
//! that need not wait for a worker.

use std::cell::Cell;

use workflow_core::statechart::MAX_MICROSTEPS;

use super::{entries, events, held};
use crate::catalog::Object;
use crate::clock::clock;
use crate::pg::{Code, Error, Result, check_stack_depth, subtransaction};
use crate::step::is_stepping;
use crate::store::prompts::{self, Collector, Prompt};
use crate::store::{Entry, Lane};

/// More are left to the background, so that no call grows with the size of a loop.
const MOST_RUN_SOON: usize = 200;

thread_local!(static FOLLOW_UPS: Cell<u64> = const { Cell::new(0) });

/// Whether `body` has run any prompt, which may have changed what it found.
pub fn has_followed_up<T>(body: impl FnOnce() -> Result<T>) -> Result<(T, bool)> {
    let before = FOLLOW_UPS.get();
    Ok((body()?, FOLLOW_UPS.get() != before))
}

/// For a caller, who trusts the owner of `scope`: no other owner's entry runs in the call.
pub fn settled<T>(scope: &Object, body: impl FnOnce() -> Result<T>) -> Result<T> {
    if prompts::is_collecting() {
        return followed_through(None, body);
    }
    let collector = Collector::open();
    let value = followed_through(None, body)?;
    for _ in 0..MOST_RUN_SOON {
        let Some(prompt) = collector.take() else { break };
        if let Prompt::Soon { entry_id } = prompt {
            run_soon(scope, entry_id)?;
        }
    }
    Ok(value)
}

/// Runs `body`, and then the held events and nested calls of each instance that has no step under way.
/// Other prompts go to the call around this one. `offering` is an instance whose held events are in hand.
pub(super) fn followed_through<T>(offering: Option<i64>, body: impl FnOnce() -> Result<T>) -> Result<T> {
    check_stack_depth();
    let collector = Collector::open();
    let value = body()?;
    let (mut passed_on, mut nested) = (Vec::new(), 0);
    while let Some(prompt) = collector.take() {
        FOLLOW_UPS.set(FOLLOW_UPS.get() + 1);
        match prompt {
            Prompt::Held { instance_id } if offering == Some(instance_id) => {}
            Prompt::Held { instance_id } if !is_stepping(instance_id) => held::offer(instance_id)?,
            Prompt::Nested { instance_id, entry_id } if !is_stepping(instance_id) => {
                nested += 1;
                if nested > MAX_MICROSTEPS {
                    let message = format!(
                        "steps have sent their own instance more than {MAX_MICROSTEPS} events in one call"
                    );
                    return Err(Error::new(Code::LIMIT, message));
                }
                match Entry::by_id(entry_id) {
                    Some(entry) if entry.kind.is_event() => events::run_nested(&entry)?,
                    Some(entry) => _ = entries::run(&entry)?,
                    None => {}
                }
            }
            _ => passed_on.push(prompt),
        }
    }
    drop(collector);
    passed_on.into_iter().for_each(prompts::add);
    Ok(value)
}

fn run_soon(scope: &Object, entry_id: i64) -> Result<()> {
    let is_trusted =
        |entry: &Entry| Object::peek(entry.scope_id).is_some_and(|it| it.owner() == scope.owner());
    let entry =
        Entry::by_id(entry_id).filter(|it| it.lane < Lane::Job && it.run_at <= clock() && is_trusted(it));
    match entry.map(|entry| subtransaction(|| followed_through(None, || entries::run(&entry)))) {
        Some(Err(error)) if error.code() == Code::CANCELED => Err(error),
        _ => Ok(()),
    }
}
