//! The one failure path: classify, log the attempt, and then retry, take `on_error`, or open a problem.

use workflow_core::definition::FailureKind;
use workflow_core::statechart::{StateId, error_event};

use super::locking::lock_instance_of;
use super::settle::followed_through;
use super::{creations, members, problems};
use crate::catalog::{Object, Workflow};
use crate::clock::now;
use crate::pg::{Code, Error, Interval, Jsonb, Result, Stored, Table, Wait, object, subtransaction, warn};
use crate::step::{Cause, Input, Live, Policies, repeat_timer};
use crate::store::{
    Attempt, Entry, EntryKind, Instance, Lane, ObjectKind, OnFailure, Status, Task, TaskStatus,
};
use crate::work::lookups;

/// Stored messages are cut here, since an error may quote a whole value.
const MOST_MESSAGE_BYTES: usize = 10_000;

#[derive(Clone)]
pub struct Failure {
    pub kind: FailureKind,
    pub sqlstate: Option<String>,
    pub message: String,
    pub detail: Option<String>,
    /// The whole of it, if some is for the owner alone.
    pub whole: Option<Box<Failure>>,
}

fn kind_of(code: Code) -> FailureKind {
    match (code.as_str(), &code.as_str()[..2]) {
        ("42P01" | "42703" | "42883" | "42704" | "3F000" | "23503" | "WF002", _) => {
            FailureKind::MissingReference
        }
        ("42501", _) | (_, "28") => FailureKind::AccessDenied,
        ("WF007", _) => FailureKind::NoRoute,
        (_, "22" | "23") => FailureKind::InvalidData,
        (_, "08" | "53" | "58" | "HV") => FailureKind::ResourceUnavailable,
        _ => FailureKind::ActionFailed,
    }
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        let (kind, code) = match error.code() {
            Code::TIMED_OUT => (FailureKind::Timeout, Code::CANCELED),
            code => (kind_of(code), code),
        };
        let lines: Vec<_> = [error.detail(), error.hint(), error.context()].into_iter().flatten().collect();
        let detail = Some(lines.join("\n")).filter(|detail| !detail.is_empty());
        Self {
            kind,
            sqlstate: Some(code.as_str().to_owned()),
            message: error.message(),
            detail,
            whole: error.whole().map(|whole| Box::new(whole.into())),
        }
    }
}

impl Failure {
    pub fn new(kind: FailureKind, message: String) -> Self {
        Self { kind, sqlstate: None, message, detail: None, whole: None }
    }

    /// A cancel or a crash, as against an error in the work itself.
    pub fn is_interruption(&self) -> bool {
        self.kind == FailureKind::ActionFailed
            && self.sqlstate.as_ref().is_none_or(|it| it == Code::CANCELED.as_str())
    }

    /// What `on_error` gets as `wf.payload`.
    pub fn payload(&self) -> Jsonb {
        object! {"kind" => self.kind, "sqlstate" => self.sqlstate.as_ref(), "message" => &self.message}
            .build()
    }

    fn from_payload(payload: &Jsonb) -> Self {
        let kind =
            payload.get_text("kind").and_then(|word| word.parse().ok()).unwrap_or(FailureKind::ActionFailed);
        Self {
            sqlstate: payload.get_text("sqlstate"),
            ..Self::new(kind, payload.get_text("message").unwrap_or_default())
        }
    }

    /// Fit to be stored.
    pub fn masked(&self, workflow: &Workflow, instance: Option<&Instance>) -> Result<Self> {
        self.masked_with(workflow, instance.and_then(|it| it.params.as_ref()))
    }

    fn masked_with(&self, workflow: &Workflow, row: Option<&Jsonb>) -> Result<Self> {
        let secrets = workflow.secrets(row)?;
        let mask = |text: &String| {
            let mut text = secrets.mask(text);
            text.truncate(text.floor_char_boundary(MOST_MESSAGE_BYTES));
            text
        };
        let masked = |it: &Self| Self {
            message: mask(&it.message),
            detail: it.detail.as_ref().map(mask),
            ..it.clone()
        };
        Ok(Self { whole: self.whole.as_deref().map(masked).map(Box::new), ..masked(self) })
    }

    fn with_note(&self, note: String) -> Self {
        Self {
            whole: self.whole.as_ref().map(|whole| Box::new(whole.with_note(note.clone()))),
            detail: Some(self.detail.iter().cloned().chain([note]).collect::<Vec<_>>().join("\n")),
            ..self.clone()
        }
    }
}

pub fn log_attempt(entry: &Entry, instance: Option<&Instance>, state: Option<String>, failure: &Failure) {
    let attempt = Attempt {
        at: now(),
        instance_id: instance.map(|instance| instance.id),
        workflow_id: entry.workflow_id,
        scope_id: entry.scope_id,
        attempt: entry.attempts,
        key: entry.key.clone(),
        state,
        kind: <&str>::from(failure.kind).to_owned(),
        sqlstate: failure.sqlstate.clone(),
        message: failure.message.clone(),
        owner_message: failure.whole.as_ref().map(|whole| whole.message.clone()),
    };
    attempt.insert();
}

/// An entry has failed and been rolled back. Unless it `may_recover`, neither a retry nor `on_error` follows.
pub fn record(seen: &Stored<Entry>, failure: &Failure, may_recover: bool) -> Result<()> {
    let object = Object::by_id(seen.workflow_id)?;
    let row = lock_instance_of(seen)?.filter(|row| row.status != Status::Awaited);
    let Some(mut entry) = seen.lock_unchanged(Wait::Yes) else {
        return Ok(());
    };
    if object.kind != ObjectKind::Workflow {
        return record_for_object(entry, failure);
    }
    let workflow = match &row {
        Some(row) => Workflow::of_known(&object, row)?,
        None => Workflow::new(&object, &Object::by_id(entry.scope_id)?, object.version)?,
    };
    let row_name = entry.payload().get_text("row_name").filter(|_| entry.kind == EntryKind::Member);
    let params = row
        .as_ref()
        .map_or_else(|| workflow.row_values(row_name.as_deref()).ok().flatten(), |row| row.params.clone());
    let failure = failure.masked_with(&workflow, params.as_ref())?;
    let mut live = row.map(|row| Live::new(row, workflow.clone())).transpose()?;
    let origin = live.as_ref().map(|live| origin_of(live, &entry)).transpose()?.flatten();
    entry.attempts += 1;
    let state = origin.map(|id| workflow.chart[id].name.to_string()).filter(|name| !name.is_empty());
    log_attempt(&entry, live.as_deref(), state, &failure);
    if entry.kind.rules().on_failure == OnFailure::FailCreation {
        return creations::has_failed((&workflow, live), entry, &failure, may_recover);
    }
    if let Some(live) = live.as_mut().filter(|live| live.status != Status::Completed) {
        live.held -= i32::from(entry.lane == Lane::Held);
        live.blocker =
            matches!(entry.kind, EntryKind::Event | EntryKind::Send).then_some(entry.id).or(live.blocker);
        live.row.save();
    }
    let policies = Policies::new(&workflow, live.as_deref());
    let job = origin.filter(|_| entry.kind == EntryKind::Job);
    let delay = policies.for_work(job, entry.terms.as_ref()).delay(failure.kind, entry.attempts)?;
    // `on_error` would be a step, so a job that is about to halt has its last attempt afterwards.
    let after_halt = || job.and(live.as_ref()?.halt()).map(|_| Interval(0));
    match (delay.or_else(after_halt).filter(|_| may_recover), live) {
        (Some(delay), _) => entry.move_to(entry.kind.lane(), now() + delay),
        (None, Some(live)) => give_up(live, entry, origin, &failure, may_recover)?,
        (None, None) => problems::open(&workflow, None, entry, None, &failure)?,
    }
    Ok(())
}

/// A lookup shows its error. A group's own bookkeeping runs nobody's SQL, so it is only tried again.
fn record_for_object(mut entry: Stored<Entry>, failure: &Failure) -> Result<()> {
    match entry.kind {
        EntryKind::Refresh => {
            lookups::conclude(lookups::lock(entry.workflow_id)?, Some(failure.message.clone()))?
        }
        EntryKind::Member if !failure.is_interruption() && entry.delete() => {
            members::start_has_failed(&entry, &failure.message)
        }
        _ => {
            let group = Object::by_id(entry.workflow_id)?;
            warn(
                format!("{group} will be tried again in a minute: {}", failure.message),
                failure.detail.clone(),
                None,
            );
            entry.attempts += 1;
            entry.move_to(entry.lane, now() + Interval::seconds(60));
        }
    }
    Ok(())
}

/// The state whose `on_error`, or whose ancestors', applies.
fn origin_of(live: &Live, entry: &Entry) -> Result<Option<StateId>> {
    if let Some(name) = &entry.state {
        return Ok(live.workflow.stored_state(name));
    }
    let (at, chart) = (live.configuration()?, &live.workflow.chart);
    let listener = entry.event.as_deref().and_then(|event| at.first_listener(chart, event));
    Ok(listener.or_else(|| at.leaves(chart).next()))
}

/// Runs a `Failure` entry, which has been taken off the agenda: a task or a join has failed for good.
pub fn give_up_on_work(live: Live, entry: &Entry) -> Result<()> {
    let origin = origin_of(&live, entry)?;
    give_up(live, entry.clone().insert(), origin, &Failure::from_payload(&entry.payload()), true)
}

fn give_up(
    live: Live,
    mut entry: Stored<Entry>,
    origin: Option<StateId>,
    failure: &Failure,
    may_recover: bool,
) -> Result<()> {
    let (instance_id, workflow) = (live.id, live.workflow.clone());
    let event = error_event(failure.kind.into());
    let handles =
        |state: StateId| workflow.chart[state].transitions.iter().any(|it| it.matches(Some(&event)));
    let applies = may_recover && live.may_step() && entry.kind.lane() != Lane::Request;
    drop(live);
    let lock = || Live::open(Instance::wait_for_id(instance_id).expect("its lock is held"));
    let mut failure = failure.clone();
    if let Some(origin) = origin.filter(|&origin| applies && workflow.chart.lineage(origin).any(handles)) {
        // Its attempts tell `withdraw` that events may be waiting behind it.
        entry.save();
        let cause = Cause::entry("event", &entry).with_event(&event, failure.payload());
        let take_on_error = || {
            let mut live = lock()?;
            entry.withdraw();
            if entry.kind == EntryKind::Timer {
                repeat_timer(&live, &entry)?;
            }
            // Even if the state is not left, nobody is to wait for its task any more.
            if entry.kind == EntryKind::Failure
                && let Some(mut task) = Task::open_in(live.id, &workflow.chart[origin].name)
            {
                task.save_as(TaskStatus::Cancelled);
            }
            let no_guard_holds = || Error::new(Code::SUPERSEDED, "no guard of on_error holds");
            live.step(&cause, Input::EventFrom(origin))?.then_some(()).ok_or_else(no_guard_holds)
        };
        match subtransaction(|| followed_through(None, take_on_error)) {
            Ok(()) => return Ok(()),
            Err(error) if error.code() == Code::SUPERSEDED => {}
            Err(error) if error.code() == Code::CANCELED || error.is_transient() => return Err(error),
            Err(error) => {
                let note = format!("on_error failed too: {}", error.message());
                failure = failure.with_note(note).masked(&workflow, Some(&*lock()?))?;
            }
        }
    }
    let state = origin.map(|id| workflow.chart[id].name.to_string()).filter(|name| !name.is_empty());
    problems::open(&workflow, Some(&mut lock()?), entry, state, &failure)
}
