//! A loop's children: creating them one by one, taking in their ends, and passing requests down.

use std::rc::Rc;

use crate::catalog::{Object, check_key};
use crate::clock::now;
use crate::pg::{Busy, Jsonb, Result, Stored, Wait, object};
use crate::step::loops::{create_child, delete_children, save_and_go_on};
use crate::step::{Cause, Live};
use crate::store::{
    Entry, EntryKind, Instance, Item, ItemStatus, Lane, Loop, LoopStatus, ObjectKind, Privilege, Status,
    prompts,
};

const MOST_REPORTS_AT_ONCE: usize = 100;
const MOST_CASCADED_AT_ONCE: usize = 100;

fn round_of(entry: &Entry) -> Option<Stored<Loop>> {
    Loop::by_id(entry.subject?)
}

fn go_on(parent: &Live, mut round: Stored<Loop>) {
    save_and_go_on(parent, &mut round);
    parent.watch_join(&round);
}

fn next_item(round: &Loop) -> Option<Stored<Item>> {
    Item::next_waiting(round).filter(|_| round.may_create())
}

pub fn create_next(parent: &Live, entry: &Entry) -> Result<()> {
    let Some(mut round) = round_of(entry) else { return Ok(()) };
    if let Some(mut item) = next_item(&round) {
        let child = Object::named(ObjectKind::Workflow, &item.workflow)?;
        child.require(parent.workflow.owner(), Privilege::Start)?;
        if child.owner() != Some(parent.workflow.owner()) || child.suspended_until(None, now())?.is_some() {
            check_key("code", &item.code)?;
            let create = Entry::new(EntryKind::Create, child.id, child.id, &item.code).about(round.id);
            create.carrying(object! {"item_no" => item.item_no}.build()).add();
            return Ok(());
        }
        let child_id = create_child(&child, parent, &mut item)?;
        round.note_created(&mut item, child_id);
    }
    round.is_creating = false;
    go_on(parent, round);
    Ok(())
}

/// The failure path of `create_next`.
pub fn next_has_failed(parent: &Live, entry: &Entry, error: &str) {
    let Some(mut round) = round_of(entry) else { return };
    if let Some(mut item) = next_item(&round) {
        fail_item(&mut round, &mut item, error);
    }
    round.is_creating = false;
    go_on(parent, round);
}

fn fail_item(round: &mut Loop, item: &mut Stored<Item>, error: &str) {
    item.error = Some(error.to_owned());
    round.set_status(item, ItemStatus::Failed);
    if item.aborts_on_error && round.may_create() {
        round.abort_reason =
            Some(format!("item {} of loop \"{}\" failed: {error}", item.item_no, round.name));
    }
}

/// The parent, unlocked, and the item that a `Create` entry is for.
fn origin_of(entry: &Entry) -> Option<(Stored<Instance>, Stored<Item>)> {
    let round = round_of(entry).filter(|round| round.status != LoopStatus::Stopped)?;
    Some((
        Instance::by_id(round.instance_id)?,
        Item::find(round.id, entry.payload().get_integer("item_no")?)?,
    ))
}

pub fn parent_of(create: &Entry) -> Option<Stored<Instance>> {
    origin_of(create).map(|(parent, _)| parent)
}

fn report_creation(parent: &Instance, item: &Item, child_id: Option<i64>, error: Option<&str>) {
    let status = if child_id.is_some() { ItemStatus::Created } else { ItemStatus::Failed };
    let report =
        object! {"item_no" => item.item_no, "child_id" => child_id, "status" => status, "error" => error};
    Entry::for_instance(EntryKind::Report, parent)
        .about(item.loop_id)
        .carrying(report.build())
        .add_unless_dropped();
}

pub fn create_for_other_owner(object: &Rc<Object>, entry: &Entry) -> Result<()> {
    // A cascade takes this lock too, so it either finds the child or has changed the parent by now.
    origin_of(entry).map(|(_, item)| item.lock(Wait::No).ok_or(Busy)).transpose()?;
    let Some((parent, mut item)) = origin_of(entry) else { return Ok(()) };
    let child_id = create_child(object, &parent, &mut item)?;
    report_creation(&parent, &item, Some(child_id), None);
    if parent.status == Status::Paused {
        pass_down(EntryKind::Pause, &item);
    }
    Ok(())
}

/// The failure path of `create_for_other_owner`.
pub fn creation_has_failed(entry: &Entry, error: &str) {
    origin_of(entry).inspect(|(parent, item)| report_creation(parent, item, None, Some(error)));
}

/// Takes `first`, and the reports on the same round that are next in line.
pub fn take_reports(parent: &Live, first: &Entry) -> Result<()> {
    let Some(mut round) = round_of(first) else { return Ok(()) };
    take_report(&mut round, &first.payload());
    let next = Entry::due_at_address(first.workflow_id, &first.key, Lane::Step, now(), MOST_REPORTS_AT_ONCE);
    for entry in next
        .iter()
        .take_while(|it| it.kind == EntryKind::Report && it.subject == first.subject && it.try_delete())
    {
        take_report(&mut round, &entry.payload());
    }
    go_on(parent, round);
    Ok(())
}

fn take_report(round: &mut Loop, report: &Jsonb) {
    let Some(mut item) = report.get_integer("item_no").and_then(|item_no| Item::find(round.id, item_no))
    else {
        return;
    };
    let (status, child_id) =
        (report.get_text("status").and_then(|word| word.parse().ok()), report.get_integer("child_id"));
    if status == Some(ItemStatus::Created) || child_id.is_none() {
        round.is_creating = false;
    }
    if let (ItemStatus::Waiting, Some(child_id)) = (item.status, child_id) {
        round.note_created(&mut item, child_id);
        if round.status == LoopStatus::Stopped {
            pass_down(EntryKind::Stop, &item);
        }
    }
    if item.child_id != child_id || !matches!(item.status, ItemStatus::Waiting | ItemStatus::Created) {
        return;
    }
    item.output = report.get("output").filter(|output| !output.is_null());
    let was_stopped = report.get_text("completion").is_none_or(|completion| completion == "stopped");
    match status {
        Some(ItemStatus::Finished) => round.set_status(&mut item, ItemStatus::Finished),
        Some(ItemStatus::Failed) if round.status == LoopStatus::Stopped && was_stopped => {
            round.set_status(&mut item, ItemStatus::Cancelled)
        }
        Some(ItemStatus::Failed) => {
            fail_item(round, &mut item, &report.get_text("error").unwrap_or_default())
        }
        _ => {}
    }
}

pub fn decide_join(parent: &mut Live, entry: &Entry) -> Result<()> {
    round_of(entry).map_or(Ok(()), |round| parent.decide_join(round, &Cause::entry("event", entry)))
}

/// Gives the items that failed another turn.
pub fn retry_join(parent: &Live, mut round: Stored<Loop>) {
    let id = round.id;
    Item::BY_NUMBER.find(&[&id]).for_each(|mut item| {
        if item.status == ItemStatus::Failed {
            round.started -= i32::from(item.child_id.take().is_some());
            (item.error, item.output) = (None, None);
            round.next_item_no = round.next_item_no.min(item.item_no);
            round.set_status(&mut item, ItemStatus::Waiting);
        }
    });
    (round.status, round.abort_reason) = (LoopStatus::Open, None);
    go_on(parent, round);
}

/// A deletion also reaches the children that have ended.
fn pass_down(request: EntryKind, item: &Item) {
    let is_reached =
        |child: &Stored<Instance>| request == EntryKind::Delete || child.status != Status::Completed;
    for child in Instance::made_for(item).into_iter().filter(is_reached) {
        let reason =
            (request == EntryKind::Stop).then(|| object! {"reason" => "cancelled by its parent"}.build());
        Entry { payload: reason, ..Entry::for_instance(request, &child) }
            .add_unless_dropped()
            .inspect(|it| prompts::soon(it));
    }
}

/// Reaches one batch of children, and leaves an entry for the rest.
pub fn cascade(entry: &Entry) -> Result<()> {
    let Some(request) = entry.cascaded() else { return Ok(()) };
    let after: i32 = entry.payload().get_integer("after").unwrap_or(0);
    let items =
        Item::BY_NUMBER.find(&[&entry.subject.unwrap_or_default()]).above(&after).take(MOST_CASCADED_AT_ONCE);
    let being_created = round_of(entry).filter(|round| round.is_creating).map(|round| round.next_item_no);
    for item in &items {
        if request == EntryKind::Delete {
            item.delete();
        } else if being_created == Some(item.item_no) {
            item.lock(Wait::No).ok_or(Busy)?;
        } else if item.status != ItemStatus::Created {
            continue;
        }
        pass_down(request, item);
    }
    if let Some(last) = items.get(MOST_CASCADED_AT_ONCE - 1) {
        entry.again(now()).carrying(object! {"request" => request, "after" => last.item_no}.build()).add();
    }
    Ok(())
}

pub fn finish_deletion(cascade: &Entry) {
    if cascade.cascaded() == Some(EntryKind::Delete) {
        delete_children(cascade.subject.unwrap_or_default());
    }
}
