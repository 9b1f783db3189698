//! Pausing and resuming. A cause without a caller comes from the parent.

use crate::pg::Result;
use crate::step::{Cause, FollowUp, Live};
use crate::store::{Entry, EntryKind, Request, Status};
use crate::work::loops::cascades::pass_on;
use crate::work::owned::active_work;

pub fn pause(live: &mut Live, cause: &Cause) -> Result<()> {
    live.has_own_pause |= cause.caller.is_some();
    if live.status == Status::Running {
        return set_status(live, Status::Paused, cause);
    }
    live.save();
    // A resume that this pause has overtaken may have been on its way down.
    pass_on(live, Request::Pause);
    Ok(())
}

pub fn resume(live: &mut Live, cause: &Cause) -> Result<()> {
    if live.has_own_pause && cause.caller.is_none() {
        return Ok(());
    }
    live.has_own_pause = false;
    if live.status == Status::Running {
        return carry_on(live);
    }
    set_status(live, Status::Running, cause).map(|()| unpark(live))
}

/// After a pause that was in force, and was called off before it was carried out.
pub fn carry_on(live: &mut Live) -> Result<()> {
    if live.status == Status::Running {
        pass_on(live, Request::Resume);
        live.save_step();
        unpark(live);
    }
    Ok(())
}

/// Completions of tasks take effect at once.
fn unpark(live: &Live) {
    let entries = Entry::unpark(live.workflow_id, &live.key).into_iter();
    entries
        .filter(|entry| entry.kind == EntryKind::Result)
        .for_each(|entry| live.cx.ask(FollowUp::Soon(entry.id)));
}

fn set_status(live: &mut Live, status: Status, cause: &Cause) -> Result<()> {
    live.status = status;
    active_work(&live.workflow, &live.configuration()?)
        .try_for_each(|(work, state)| work.follow_status(live, state))?;
    pass_on(live, if status == Status::Paused { Request::Pause } else { Request::Resume });
    live.record_step(cause, live.states.clone());
    live.save_step();
    Ok(())
}
