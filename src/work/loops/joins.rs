//! A join waits for a loop's children.

use workflow_core::definition::{FailureKind, Items, Join, Unfinished, WaitFor, Work};
use workflow_core::statechart::{Configuration, StateId, done_event};

use super::cascades;
use super::spawning::{self, save_and_go_on};
use crate::catalog::Workflow;
use crate::pg::{Jsonb, Locked, Result, Stored, Wait, error, object};
use crate::step::{Cause, Context, Evaluator, Live, Step};
use crate::store::{
    Completion, Entry, EntryKind, Failure, HistoryKind, Instance, Item, ItemStatus, Lane, Loop, LoopId,
    LoopStatus, Purpose, Request,
};
use crate::work::kind::{Removal, WorkKind};
use crate::work::undos;

enum Verdict {
    Waiting,
    Done,
    Failed(String),
}

impl WorkKind for Join {
    fn name(&self) -> &'static str {
        "join"
    }

    fn begin(&self, step: &mut Step, state: StateId, at: &Configuration) -> Result<()> {
        begin(self, step, state, at).map_err(|error| step.locate(error, state, "loop"))
    }

    fn try_lock(&self, _: &Instance, _: &str) -> bool {
        true
    }

    /// A pause reaches the children of every loop, joined or not.
    fn follow_status(&self, _: &Instance, _: &str) -> Result<()> {
        Ok(())
    }

    /// It has failed already, and its children stay as they are until its state is left.
    fn give_way(&self, _: &Context, _: &Instance, _: &str) -> Result<()> {
        Ok(())
    }

    fn input(&self, _: &Instance, _: &Entry) -> Option<Jsonb> {
        None
    }

    /// Gives the items that failed another turn.
    fn retry(&self, live: &Live, failed: Locked<Entry>, _: Option<Jsonb>) -> Result<()> {
        failed.delete();
        let Some(mut checklist) = failed_checklist(live, self) else { return Ok(()) };
        let id = checklist.id;
        Item::BY_NUMBER.find(&[&id]).for_each(|item| {
            if item.status == ItemStatus::Failed
                && let Some(mut item) = item.lock(Wait::Yes)
            {
                checklist.started -= i32::from(item.child_id.take().is_some());
                (item.error, item.output) = (None, None);
                checklist.next_item_no = checklist.next_item_no.min(item.item_no);
                checklist.set_status(&mut item, ItemStatus::Waiting);
            }
        });
        checklist.status = LoopStatus::Open;
        (checklist.abort_reason, checklist.abort_code, checklist.abort_details) = (None, None, None);
        go_on(live, checklist);
        Ok(())
    }

    fn skip(&self, live: &mut Live, state: StateId, cause: &Cause, _: Jsonb) -> Result<()> {
        failed_checklist(live, self)
            .map_or(Ok(()), |checklist| complete(live, (state, self), checklist, cause))
    }

    fn cancel(&self, cx: &Context, instance: &Instance, state: &str) -> Result<()> {
        if let Some(mut checklist) = joined_checklist(instance, self, state).and_then(|it| it.lock(Wait::Yes))
        {
            end(cx, instance, &mut checklist, self.unfinished);
        }
        Ok(())
    }

    fn delete_all(live: &Live, removal: Removal) {
        for checklist in live.has_loops.then(|| Loop::of(live.id)).into_iter().flatten() {
            checklist.delete();
            match removal {
                Removal::Delete => cascades::begin(&live.cx, live, &checklist, Request::Delete),
                Removal::Expire => Item::BY_NUMBER.find(&[&checklist.id]).delete_all(),
                Removal::Drop => cascades::delete_children(checklist.id),
            }
        }
    }
}

fn begin(join: &Join, step: &mut Step, state: StateId, at: &Configuration) -> Result<()> {
    let mut checklist = match &join.spawn {
        Some(keys) => spawning::spawn(step, keys, at)?,
        None => spawning::open_checklist(step, &join.loop_name),
    };
    let name = &step.workflow.chart[state].name;
    if let Some(other) = checklist.joined_by.as_ref().filter(|other| ***other != **name) {
        return Err(error!(INVALID, "state \"{other}\" is already waiting for loop \"{}\"", checklist.name)
            .with_hint("A loop has one join at a time."));
    }
    checklist.joined_by = Some(name.to_string());
    match verdict(step.evaluator(at), join, &checklist)? {
        Verdict::Done => {
            let result = result_of(join, &checklist);
            undos::record(step.workflow, step.instance, state, Some(&result));
            step.raise(done_event(name).into(), result)?;
            end(step.cx, step.instance, &mut checklist, join.unfinished);
        }
        Verdict::Failed(cause) => fail(step.cx, step.instance, &mut checklist, cause),
        Verdict::Waiting => checklist.save(),
    }
    Ok(())
}

fn result_of(join: &Join, checklist: &Loop) -> Jsonb {
    let has_one_child = join.spawn.as_ref().is_some_and(|spawn| matches!(spawn.items, Items::One));
    let child = has_one_child.then(|| Item::find(checklist.id, checklist.last_item_no)).flatten();
    child.map_or_else(
        || checklist.counts(),
        |child| checklist.counts().merged(&object! {"output" => child.output.as_ref()}.build()),
    )
}

fn is_over(join: &Join, checklist: &Loop) -> bool {
    checklist.waiting == 0 && (join.wait_for == WaitFor::Created || checklist.created == 0)
}

fn verdict(evaluator: Evaluator, join: &Join, checklist: &Loop) -> Result<Verdict> {
    if let Some(until) = join.until
        && (Evaluator { counts: Some(&checklist.counts()), ..evaluator }).holds(until)?
    {
        return Ok(Verdict::Done);
    }
    Ok(match &checklist.abort_reason {
        Some(reason) => Verdict::Failed(reason.clone()),
        None if !is_over(join, checklist) => Verdict::Waiting,
        None if join.until.is_some() => {
            Verdict::Failed(format!("loop \"{}\" has ended, and \"until\" does not hold", checklist.name))
        }
        None => Verdict::Done,
    })
}

pub fn joined_checklist(parent: &Instance, join: &Join, state: &str) -> Option<Stored<Loop>> {
    Loop::last_named(parent.id, &join.loop_name)
        .filter(|checklist| checklist.joined_by.as_deref() == Some(state))
}

fn failed_checklist(parent: &Instance, join: &Join) -> Option<Locked<Loop>> {
    Loop::last_named(parent.id, &join.loop_name).filter(|it| it.status == LoopStatus::Failed)?.lock(Wait::Yes)
}

/// The join that is waiting for it.
fn join_of<'a>(workflow: &'a Workflow, checklist: &Loop) -> Option<(StateId, &'a Join)> {
    let state = workflow
        .stored_state(checklist.joined_by.as_deref().filter(|_| checklist.status == LoopStatus::Open)?)?;
    let Some(Work::Join(join)) = &workflow.extras(state).work else { return None };
    Some((state, join))
}

/// After a change to the checklist.
pub(super) fn go_on(parent: &Live, mut checklist: Locked<Loop>) {
    save_and_go_on(parent, &mut checklist);
    watch(parent, &checklist);
}

/// Leaves an entry if its join may have ended. A step of its own ends it, so that an error there does not undo
/// a child.
pub fn watch(parent: &Live, checklist: &Loop) {
    let Some((state, join)) = join_of(&parent.workflow, checklist) else { return };
    let state = &parent.workflow.chart[state].name;
    if (is_over(join, checklist) || join.until.is_some() || checklist.abort_reason.is_some())
        && Entry::of_state(parent.id, state).iter().all(|entry| entry.kind != EntryKind::Join)
    {
        parent.cx.add_soon(Entry::for_instance(Purpose::Join(checklist.id), parent).owned_by(state));
    }
}

pub fn decide(parent: &mut Live, entry: &Entry, id: LoopId) -> Result<()> {
    let (workflow, cause) = (parent.workflow.clone(), Cause::entry(HistoryKind::Event, entry));
    let Some(mut checklist) = Loop::lock_by_id(id) else { return Ok(()) };
    let Some((state, join)) = join_of(&workflow, &checklist) else { return Ok(()) };
    let at = parent.configuration()?;
    let evaluator = Evaluator::new(&workflow, parent, &at, &cause);
    match verdict(evaluator, join, &checklist).map_err(|error| evaluator.locate(error, state, "until"))? {
        Verdict::Waiting => {}
        Verdict::Failed(cause) => fail(&parent.cx, parent, &mut checklist, cause),
        Verdict::Done => complete(parent, (state, join), checklist, &cause)?,
    }
    Ok(())
}

fn complete(
    parent: &mut Live,
    (state, join): (StateId, &Join),
    mut checklist: Locked<Loop>,
    cause: &Cause,
) -> Result<()> {
    end(&parent.cx, parent, &mut checklist, join.unfinished);
    let result = result_of(join, &checklist);
    undos::record(&parent.workflow, parent, state, Some(&result));
    parent.work_done(state, cause, result)
}

fn fail(cx: &Context, parent: &Instance, checklist: &mut Locked<Loop>, cause: String) {
    checklist.status = LoopStatus::Failed;
    checklist.save();
    let (code, details) =
        (checklist.abort_code.clone(), checklist.abort_details.as_ref().map(Jsonb::to_string));
    let failure =
        Purpose::Failure(Failure { code, details, ..Failure::new(FailureKind::SubprocessFailed, cause) });
    cx.add_soon(
        Entry::for_instance(failure, parent).owned_by(checklist.joined_by.as_deref().unwrap_or_default()),
    );
}

fn end(cx: &Context, parent: &Instance, checklist: &mut Locked<Loop>, unfinished: Unfinished) {
    checklist.joined_by = None;
    checklist.status = if unfinished == Unfinished::Stop { LoopStatus::Stopped } else { LoopStatus::Left };
    checklist.save();
    if unfinished == Unfinished::Stop {
        cascades::begin(cx, parent, checklist, Request::Stop);
        let failed =
            checklist.is_creating.then(|| Entry::in_lane(parent.workflow_id, &parent.key, Lane::Failed));
        let is_creation =
            |entry: &Stored<Entry>| matches!(entry.purpose(), Purpose::Spawn(id) if id == checklist.id);
        failed.into_iter().flatten().filter(is_creation).for_each(|entry| _ = cx.withdraw(&entry));
    }
}

/// The parent has completed. Only a stop takes its children along.
pub fn end_all(cx: &Context, parent: &Instance) {
    let is_stopped = parent.completion == Some(Completion::Stopped);
    for checklist in parent.has_loops.then(|| Loop::of(parent.id)).into_iter().flatten() {
        let has_ended =
            checklist.status == LoopStatus::Stopped || checklist.status == LoopStatus::Left && !is_stopped;
        if !has_ended && let Some(mut checklist) = checklist.lock(Wait::Yes) {
            end(cx, parent, &mut checklist, if is_stopped { Unfinished::Stop } else { Unfinished::Leave });
        }
    }
}
