//! Running undos, newest first and one at a time. A compensating state has one entry for as long as it is at work.
//! The job or the task of each undo belongs to that state, and so fails as its work.

use workflow_core::definition::{Compensate, Undo, Work};
use workflow_core::statechart::{Configuration, StateId};

use super::kind::{Removal, WorkKind};
use super::tasks::{closing, offers, opening};
use super::undos;
use crate::catalog::Workflow;
use crate::pg::{Jsonb, Locked, Param, Result, Stored, Timestamp, undoing_settings};
use crate::step::{Cause, Context, Evaluator, Live, Step};
use crate::store::{Entry, EntryKind, HistoryKind, Instance, Lane, Purpose, Task, UndoRow, UndoStatus};

impl WorkKind for Compensate {
    fn name(&self) -> &'static str {
        "compensation"
    }

    fn begin(&self, step: &mut Step, state: StateId, _: &Configuration) -> Result<()> {
        step.cx.add_soon(step.entry_of(state, Purpose::Compensate));
        Ok(())
    }

    fn try_lock(&self, instance: &Instance, state: &str) -> bool {
        offers::try_lock(instance, state)
    }

    fn follow_status(&self, instance: &Instance, state: &str) -> Result<()> {
        offers::follow_status(instance, state)
    }

    /// The undo that was under way stays recorded.
    fn give_way(&self, cx: &Context, instance: &Instance, state: &str) -> Result<()> {
        Entry::of_state(instance.id, state)
            .iter()
            .filter(|it| it.kind == EntryKind::Compensate)
            .for_each(|it| _ = cx.withdraw(it));
        let is_awaited = closing::cancel_in(cx, instance, state)?;
        match UndoRow::run_by(instance.id, state) {
            Some(undo) if is_awaited => _ = undo.update(|it| it.run_by = None),
            Some(undo) => undos::end(cx, instance, undo.undo_no, UndoStatus::Recorded),
            None => {}
        }
        Ok(())
    }

    fn input(&self, instance: &Instance, failed: &Entry) -> Option<Jsonb> {
        match failed.kind {
            EntryKind::Failure => offers::input(instance, failed),
            _ => failed.payload.clone(),
        }
    }

    fn retry(&self, live: &Live, failed: Locked<Entry>, input: Option<Jsonb>) -> Result<()> {
        if failed.kind != EntryKind::Failure {
            failed.retry(input);
            return Ok(());
        }
        let undo = UndoRow::run_by(live.id, failed.state_name()).expect("its task has failed");
        let (workflow, state) = undos::definition_of(&live.workflow, &undo)?;
        let Some(Undo::Task(keys)) = &workflow.extras(state).undo else { unreachable!("it has a task") };
        offers::retry(live, (&workflow, keys, Some(undo.payload())), failed, input)
    }

    /// Only the undo that has failed is passed over.
    fn skip(&self, live: &mut Live, state: StateId, _: &Cause, _: Jsonb) -> Result<()> {
        let name = &live.workflow.chart[state].name;
        let failed = UndoRow::run_by(live.id, name).or_else(|| next_undo(live, state));
        self.give_way(&live.cx, live, name)?;
        failed.inspect(|undo| undos::end(&live.cx, live, undo.undo_no, UndoStatus::Skipped));
        live.cx.add_soon(Entry::for_instance(Purpose::Compensate, live).owned_by(name));
        Ok(())
    }

    fn cancel(&self, cx: &Context, instance: &Instance, state: &str) -> Result<()> {
        self.give_way(cx, instance, state)
    }

    fn delete_all(live: &Live, removal: Removal) {
        if removal != Removal::Drop {
            UndoRow::BY_NUMBER.find(&[&live.id]).delete_all();
        }
    }
}

/// Whether the keys of a compensating state take in another.
pub fn covers(workflow: &Workflow, compensating: StateId, state: StateId) -> bool {
    matches!(&workflow.extras(compensating).work, Some(Work::Compensate(keys))
        if workflow.chart.lineage(state).any(|it| keys.states.contains(&it)))
}

/// Where something that may have to be undone comes from.
pub struct Origin {
    pub state: String,
    pub version: i32,
    pub undone_by: Option<Vec<String>>,
    pub successor: Option<String>,
}

impl Origin {
    pub fn of(undo: &UndoRow) -> Self {
        Self {
            state: undo.state.clone(),
            version: undo.version,
            undone_by: undo.undone_by.clone(),
            successor: undo.successor.clone(),
        }
    }

    pub fn of_task(task: &Task) -> Option<Self> {
        Some(Self {
            version: task.undo_version?,
            state: task.shown_state()?,
            undone_by: task.undone_by.clone(),
            successor: task.successor.clone(),
        })
    }

    /// `workflow` is the instance's own version.
    pub fn is_undone_by(&self, workflow: &Workflow, compensating: StateId) -> bool {
        match &self.undone_by {
            Some(names) => names.iter().any(|name| **name == *workflow.chart[compensating].name),
            None => covers(workflow, compensating, workflow.chart.find(&self.state).unwrap_or(StateId::ROOT)),
        }
    }
}

fn next_undo(live: &Live, state: StateId) -> Option<Stored<UndoRow>> {
    let equal: [&dyn Param; 2] = [&live.id, &UndoStatus::Recorded];
    UndoRow::BY_STATUS
        .find(&equal)
        .backward()
        .find_map(|undo| Origin::of(&undo).is_undone_by(&live.workflow, state).then_some(undo))
}

/// For an undo that is under way, or for a claim that may yet have to be undone.
fn must_wait(live: &Live, state: StateId) -> bool {
    let is_its = |origin: Origin| origin.is_undone_by(&live.workflow, state);
    let is_in_the_way = |undo: &Stored<UndoRow>| {
        undo.run_by.as_deref() == Some(&live.workflow.chart[state].name) || is_its(Origin::of(undo))
    };
    UndoRow::running(live.id).iter().any(is_in_the_way)
        || closing::awaited(live.id).filter_map(|task| Origin::of_task(&task)).any(is_its)
}

/// A migration has made a job of the task that the state is running, or a task of the job.
pub fn begin_anew(live: &Live, name: &str) -> Result<()> {
    let Some(Work::Compensate(keys)) = &live.workflow.extras(live.workflow.state(name)?).work else {
        unreachable!("its state compensates")
    };
    Entry::of_state(live.id, name)
        .iter()
        .filter(|it| it.kind != EntryKind::Timer)
        .for_each(|it| _ = live.cx.withdraw(it));
    keys.give_way(&live.cx, live, name)?;
    live.cx.add_soon(Entry::for_instance(Purpose::Compensate, live).owned_by(name));
    Ok(())
}

/// Runs a `Compensate` entry, which has been taken off the agenda.
pub fn go_on(mut live: Live, entry: &Entry) -> Result<()> {
    let (workflow, name) = (live.workflow.clone(), entry.state_name());
    let state = workflow.state(name)?;
    if !must_wait(&live, state) {
        let Some(undo) = next_undo(&live, state) else {
            undos::record(&workflow, &live, state, None);
            return live.work_done(state, &Cause::entry(HistoryKind::Event, entry), Jsonb::empty_object());
        };
        undo.update(|it| (it.status, it.run_by) = (UndoStatus::Running, Some(name.to_owned())));
        undoing_settings(|| begin_undo(&live, &undo, entry))?;
    }
    Entry { lane: Lane::Dormant, payload: None, ..entry.again(Timestamp::NEVER) }.add();
    Ok(())
}

fn begin_undo(live: &Live, undo: &UndoRow, entry: &Entry) -> Result<()> {
    let (workflow, state) = undos::definition_of(&live.workflow, undo)?;
    // An operator's retry may have corrected it.
    let payload = entry.payload.clone().unwrap_or_else(|| undo.payload());
    let (at, cause) = (
        undos::configuration_in(&workflow, live),
        Cause { payload, ..Cause::entry(HistoryKind::Event, entry) },
    );
    let evaluator = Evaluator::new(&workflow, live, &at, &cause);
    let begun = match workflow.extras(state).undo.as_ref().expect("it has been recorded") {
        Undo::Job(job) => evaluator.all_terms(job.timeout, job.retry).map(|terms| {
            _ = Entry {
                terms,
                ..cause.onto(Entry::for_instance(Purpose::Job, live).owned_by(entry.state_name()))
            }
            .add()
        }),
        Undo::Task(keys) => {
            let task = Task {
                undo_no: Some(undo.undo_no),
                idempotency_key: Some(undo.own_key),
                ..opening::blank(live, entry.state_name())
            };
            opening::open(&live.cx, evaluator, keys, task)
        }
    };
    begun.map_err(|error| evaluator.locate(error, state, "undo"))
}
