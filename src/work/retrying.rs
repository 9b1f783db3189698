//! An operator's retry of what has failed.

use super::owned::work_behind;
use super::problems::Action;
use crate::pg::{Jsonb, Locked, Result, Wait, Word};
use crate::step::Live;
use crate::store::{Entry, Problem};

/// Its problem has been closed.
pub fn retry(live: Option<&Live>, failed: Locked<Entry>, payload: Option<Jsonb>) -> Result<()> {
    let live = live.filter(|live| (live.cx.hooks.rules)(&failed).is_work);
    match live.and_then(|live| Some((live, work_behind(&live.workflow, &failed)?))) {
        Some((live, (work, _))) => work.retry(live, failed, payload)?,
        None => failed.retry(payload),
    }
    Ok(())
}

/// Those that `wf_retry_run` has left for their member's turn.
pub fn retry_marked_problems(live: &Live) -> Result<()> {
    for seen in Problem::open_of(live).iter().filter(|problem| problem.retry_caller.is_some()) {
        let failed = seen.entry_id.and_then(Entry::by_id).and_then(|entry| entry.lock(Wait::Yes));
        let Some((failed, mut problem)) = failed.zip(seen.lock(Wait::Yes)) else { continue };
        (problem.resolved_by, problem.resolved_by_actor) =
            (problem.retry_caller.take(), problem.retry_actor.take());
        live.cx.close(&mut problem, Action::Retry.word());
        retry(Some(live), failed, None)?;
    }
    Ok(())
}
