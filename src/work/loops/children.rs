//! A loop's children: creating them one by one, and taking in their ends. A child never locks its parent.

use super::cascades::pass_down;
use super::joins::go_on;
use super::spawning::create_child;
use crate::catalog::{Workflow, check_key, workflow_to_change};
use crate::clock::now;
use crate::pg::{Locked, Result, Stored, Wait};
use crate::step::{Context, Live};
use crate::store::{
    ChildReport, Completion, Entry, Instance, InstanceId, Item, ItemNumber, ItemStatus, Lane, Loop, LoopId,
    LoopStatus, Privilege, Purpose, Request, Status,
};
use crate::work::turn::Turn;

const MOST_REPORTS_AT_ONCE: usize = 100;

fn next_item(checklist: &Loop) -> Option<Locked<Item>> {
    Item::next_waiting(checklist).filter(|_| checklist.may_create())?.lock(Wait::Yes)
}

pub fn create_next(parent: &Live, id: LoopId) -> Result<()> {
    let Some(mut checklist) = Loop::lock_by_id(id) else { return Ok(()) };
    if let Some(mut item) = next_item(&checklist) {
        let child = workflow_to_change(&item.workflow)?;
        child.require(parent.workflow.owner(), Privilege::Start)?;
        if child.owner() != Some(parent.workflow.owner()) || child.suspended_until(None, now())?.is_some() {
            check_key("code", &item.code)?;
            let create = Purpose::Create(id, ItemNumber { item_no: item.item_no });
            Entry::new(create, child.id, child.id, &item.code).add();
            return Ok(());
        }
        let child_id = create_child(&parent.cx, &child, parent, &mut item)?;
        checklist.note_created(&mut item, child_id);
    }
    checklist.is_creating = false;
    go_on(parent, checklist);
    Ok(())
}

/// The failure path of `create_next`.
pub fn next_has_failed(parent: Option<&Live>, id: LoopId, error: &str) {
    let (Some(parent), Some(mut checklist)) = (parent, Loop::lock_by_id(id)) else { return };
    if let Some(mut item) = next_item(&checklist) {
        fail_item(&mut checklist, &mut item, error, None);
    }
    checklist.is_creating = false;
    go_on(parent, checklist);
}

fn fail_item(checklist: &mut Loop, item: &mut Locked<Item>, error: &str, code: Option<String>) {
    item.error = Some(error.to_owned());
    checklist.set_status(item, ItemStatus::Failed);
    if item.aborts_on_error && checklist.may_create() {
        (checklist.abort_code, checklist.abort_details) = (code, item.output.clone());
        checklist.abort_reason =
            Some(format!("item {} of loop \"{}\" failed: {error}", item.item_no, checklist.name));
    }
}

/// Unlocked. None if it wants no more children.
pub fn parent_of(id: LoopId) -> Option<Stored<Instance>> {
    Instance::by_id(Loop::by_id(id).filter(|checklist| checklist.status != LoopStatus::Stopped)?.instance_id)
}

/// Tells the parent that the child has been created, or why not.
fn report_creation(
    parent: &Instance,
    id: LoopId,
    item_no: i32,
    outcome: std::result::Result<InstanceId, &str>,
) {
    let status = if outcome.is_ok() { ItemStatus::Created } else { ItemStatus::Failed };
    let (child_id, error) = (outcome.ok(), outcome.err().map(str::to_owned));
    let report = ChildReport { item_no, child_id, status, completion: None, output: None, code: None, error };
    Entry::for_instance(Purpose::Report(id, report), parent).add();
}

/// The failure path of `create_for_other_owner`.
pub fn creation_has_failed(id: LoopId, item_no: i32, error: &str) {
    parent_of(id).inspect(|parent| report_creation(parent, id, item_no, Err(error)));
}

pub fn create_for_other_owner(turn: &Turn, id: LoopId, item_no: i32) -> Result<()> {
    // A cascade takes this lock too, so it either finds the child or has changed the parent by now.
    let Some(mut item) = Item::BY_NUMBER.find(&[&id, &item_no]).lock_first(Wait::No)? else { return Ok(()) };
    let Some(parent) = parent_of(id) else { return Ok(()) };
    report_creation(&parent, id, item_no, Ok(create_child(turn.cx, &turn.object, &parent, &mut item)?));
    if parent.status == Status::Paused {
        pass_down(turn.cx, Request::Pause, &item);
    }
    Ok(())
}

fn failed_in(child: &Instance) -> Option<String> {
    let workflow = (child.completion == Some(Completion::Failed)).then(|| Workflow::of(child).ok())??;
    child
        .states
        .iter()
        .find(|name| workflow.chart.find(name).is_some_and(|id| workflow.extras(id).failure))
        .cloned()
}

pub fn report_end(child: &Instance, failure: Option<&str>) {
    if let (Some(id), Some(item_no)) = (child.loop_id, child.item_no)
        && let Some(parent) = Instance::addressee(|| Instance::by_id(child.parent_id?))
    {
        let report = ChildReport {
            item_no,
            child_id: Some(child.id),
            status: if failure.is_some() { ItemStatus::Failed } else { ItemStatus::Finished },
            completion: child.completion,
            output: child.output.clone(),
            code: failed_in(child),
            error: failure.map(str::to_owned),
        };
        Entry::for_instance(Purpose::Report(id, report), &parent).add();
    }
}

/// Takes `first`, and the reports on the same checklist that are next at the parent's address.
pub fn take_reports(parent: &Live, id: LoopId, first: ChildReport) -> Result<()> {
    let Some(mut checklist) = Loop::lock_by_id(id) else { return Ok(()) };
    take_report(&parent.cx, &mut checklist, first);
    for entry in Entry::BY_KEY
        .find(&[&parent.workflow_id, &parent.key, &Lane::Step])
        .up_to(&now())
        .take(MOST_REPORTS_AT_ONCE)
    {
        match entry.purpose() {
            Purpose::Report(other, report) if other == id && entry.try_delete() => {
                take_report(&parent.cx, &mut checklist, report)
            }
            _ => break,
        }
    }
    go_on(parent, checklist);
    Ok(())
}

fn take_report(cx: &Context, checklist: &mut Loop, report: ChildReport) {
    let ChildReport { item_no, child_id, status, completion, output, code, error } = report;
    let Some(mut item) = Item::lock_by_number(checklist.id, item_no) else { return };
    if status == ItemStatus::Created || child_id.is_none() {
        checklist.is_creating = false;
    }
    if let (ItemStatus::Waiting, Some(child_id)) = (item.status, child_id) {
        checklist.note_created(&mut item, child_id);
        if checklist.status == LoopStatus::Stopped {
            pass_down(cx, Request::Stop, &item);
        }
    }
    if item.child_id != child_id || !matches!(item.status, ItemStatus::Waiting | ItemStatus::Created) {
        return;
    }
    item.output = output;
    let is_cancelled =
        checklist.status == LoopStatus::Stopped && completion.is_none_or(|it| it == Completion::Stopped);
    match status {
        ItemStatus::Finished => checklist.set_status(&mut item, ItemStatus::Finished),
        ItemStatus::Failed if is_cancelled => checklist.set_status(&mut item, ItemStatus::Cancelled),
        ItemStatus::Failed => fail_item(checklist, &mut item, &error.unwrap_or_default(), code),
        ItemStatus::Waiting | ItemStatus::Created | ItemStatus::Cancelled => {}
    }
}
