//! The results and failures of a state's work that could not be taken when they came.

use workflow_core::definition::{FailureKind, Work};
use workflow_core::statechart::StateId;

use super::problems;
use crate::catalog::Workflow;
use crate::pg::{Code, Error, Result, Table};
use crate::step::{Cause, FollowUp, GiveUp, Input, Live, routes};
use crate::store::{Attempt, Entry, Failure, HistoryKind, Status};

fn refused(live: &Live, state: StateId) -> (String, Option<String>) {
    let message =
        format!("no \"on_done\" of state \"{}\" accepts this result", live.workflow.chart[state].name);
    let reasons: Vec<_> = routes(&live.workflow, state).filter_map(|it| it.description.as_deref()).collect();
    (message, Some(reasons.join("\n")).filter(|_| !reasons.is_empty()))
}

/// A connector can neither mend a failing step nor take its request back. So the engine keeps its result while
/// the step fails, and `on_error`, which would say that the request has failed, is not tried.
pub fn is_from_connector(workflow: &Workflow, state: StateId) -> bool {
    matches!(&workflow.extras(state).work, Some(Work::Task(task)) if task.is_for_connector)
}

/// For a caller whose result has cost no work, and who can give another.
pub fn refusal(live: &Live, state: StateId) -> Error {
    let (message, reasons) = refused(live, state);
    Error::new(Code::NOT_ACCEPTED, message)
        .with_detail("No guard holds. The task is still open.")
        .with_any_hint(reasons)
}

/// Runs a `Result` entry, which has been taken off the agenda. One without a state has come too late.
pub fn run(live: &mut Live, entry: &Entry) -> Result<()> {
    let Some(name) = entry.state.as_deref().filter(|_| live.status == Status::Running) else {
        live.record_unheard(HistoryKind::Ignored, &Cause::entry(HistoryKind::Event, entry));
        return Ok(());
    };
    let (state, done) =
        (live.workflow.state(name)?, Cause::entry(HistoryKind::Event, entry).done(name, entry.payload()));
    if !live.refuses_result(state, &done)? {
        return live.step_or_ignore(&done, Input::Event);
    }
    let (message, detail) = refused(live, state);
    let sqlstate = Some(Code::NO_ROUTE.as_str().to_owned());
    let failure = Failure { sqlstate, detail, ..Failure::new(FailureKind::NoRoute, message) };
    let entry = done.onto(Entry { attempts: entry.attempts + 1, ..entry.clone() }).insert();
    Attempt::log(&entry, Some(live), entry.state.clone(), &failure);
    let payload = entry.payload.clone();
    problems::open(&live.cx, (&live.workflow, Some(live)), entry, (Some(name.to_owned()), payload), &failure)
}

/// Runs a `Failure` entry. It goes back on the agenda, to stand for the problem if there is to be one.
pub fn give_up(live: &Live, entry: &Entry, failure: Failure) -> Result<()> {
    let entry_id = entry.clone().insert().id;
    live.cx.ask(FollowUp::GiveUp(Box::new(GiveUp {
        entry_id,
        instance_id: live.id,
        failure,
        may_recover: true,
    })));
    Ok(())
}
