//! An instance's entry has no retry left: `on_error` takes over, or else a problem opens.

use workflow_core::statechart::{StateId, error_event};

use super::entry_kinds::{OnFailure, handling};
use super::failure::{name_of, origin_of, shown_payload};
use crate::pg::{Error, Locked, Result, Wait, error};
use crate::step::{Cause, Context, GiveUp, Input, Live};
use crate::store::{Entry, EntryKind, HistoryKind, Lane};
use crate::work::owned::{work_behind, work_of};
use crate::work::{problems, results};

fn reopen(cx: &Context, it: &GiveUp) -> Result<(Live, Locked<Entry>, Option<StateId>)> {
    let live = Live::reopen(cx, it.instance_id)?;
    let entry = Entry::by_id(it.entry_id).and_then(|entry| entry.lock(Wait::Yes)).expect("its lock is held");
    origin_of(&live, &entry).map(|origin| (live, entry, origin))
}

/// Fails with `SUPERSEDED` if none applies.
pub fn take_on_error(cx: &Context, it: &GiveUp) -> Result<()> {
    let none_applies = || error!(SUPERSEDED, "no on_error applies");
    let ((mut live, entry, origin), event) = (reopen(cx, it)?, error_event(it.failure.kind.into()));
    let chart = &live.workflow.chart;
    let handles = |state: StateId| chart[state].transitions.iter().any(|it| it.matches(Some(&event)));
    let is_kept = entry.kind == EntryKind::Result
        && origin.is_some_and(|it| results::is_from_connector(&live.workflow, it));
    let applies = it.may_recover && live.may_step() && entry.kind.lane() != Lane::Request && !is_kept;
    let origin =
        origin.filter(|&origin| applies && chart.lineage(origin).any(handles)).ok_or_else(none_applies)?;
    cx.withdraw(&entry);
    match handling(&entry).on_failure {
        OnFailure::EscalateThen(sequel) => sequel(&mut live, &entry)?,
        OnFailure::EscalateWork => work_of(&live.workflow, origin)
            .map_or(Ok(()), |work| work.give_way(cx, &live, entry.state_name()))?,
        OnFailure::Escalate | OnFailure::Fail(_) | OnFailure::FallBack(_) | OnFailure::AsItsObject => {}
    }
    let cause = Cause::entry(HistoryKind::Event, &entry).with_event(&event, it.failure.payload());
    live.step(&cause, Input::EventFrom(origin))?.then_some(()).ok_or_else(none_applies)
}

/// `second` is how `on_error` has failed, if it has.
pub fn open_problem(cx: &Context, it: &GiveUp, second: Option<Error>) -> Result<()> {
    let (live, entry, origin) = reopen(cx, it)?;
    let noted = second.map(|error| it.failure.with_note(format!("on_error failed too: {}", error.message())));
    let noted = noted.map(|failure| live.workflow.masked(&failure, live.params.as_ref())).transpose()?;
    let work = work_behind(&live.workflow, &entry)
        .filter(|_| matches!(handling(&entry).on_failure, OnFailure::EscalateWork));
    let payload = work.map_or_else(|| shown_payload(&entry), |(work, _)| work.input(&live, &entry));
    let shown = (name_of(&live.workflow, origin), payload);
    problems::open(cx, (&live.workflow, Some(&live)), entry, shown, noted.as_ref().unwrap_or(&it.failure))
}
