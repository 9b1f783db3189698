//! Adding items to a loop, and creating their children.

use std::rc::Rc;

use workflow_core::definition::{Creation, Expression, Items, OnItemError, Spawn, excerpt};
use workflow_core::statechart::Configuration;

use crate::catalog::{Object, Workflow, check_key, check_object, workflow_to_change};
use crate::pg::{Jsonb, Locked, Result, Stored, Table, Wait, check_for_interrupts, error, in_scratch_memory};
use crate::step::{Cause, Context, Evaluator, NewInstance, Step, create};
use crate::store::{
    Entry, HistoryKind, Instance, InstanceId, Item, ItemStatus, Loop, LoopStatus, Privilege, Purpose, Status,
};
use crate::work::jobs::round::lock_for_round;

pub fn spawn(step: &mut Step, spawn: &Spawn, at: &Configuration) -> Result<Locked<Loop>> {
    if step.patches.is_some() {
        // A job's round has come this far without the lock that the checklist needs.
        lock_for_round(step.instance.id)?;
    }
    let child = workflow_to_change(&spawn.workflow)?;
    child.require(step.workflow.owner(), Privilege::Start)?;
    if spawn.creation == Creation::Single && child.owner() != Some(step.workflow.owner()) {
        return Err(error!(
            NO_RIGHT,
            "\"transaction: single\" needs {child} to have the same owner as {}", step.workflow.object
        )
        .with_hint("Use \"transaction: each\"."));
    }
    let mut checklist = open_checklist(step, &spawn.loop_name);
    let (evaluator, first) = (step.evaluator(at), checklist.last_item_no);
    let concurrency = evaluator.concurrency(spawn.concurrency)?;
    let mut add = |item| add_item(evaluator, (spawn, concurrency), &mut checklist, item);
    match &spawn.items {
        Items::One => add(Jsonb::empty_object())?,
        Items::ForEach(query) => evaluator.sql(*query)?.for_each(add)?,
        Items::Count(count) => {
            let sql = if let Expression::Sql(id) = count { Some(evaluator.sql(*id)?) } else { None };
            let count = evaluator.value(count)?;
            let wrong = || {
                let shown = sql.map_or_else(|| count.type_name().to_owned(), |_| excerpt(&count.to_string()));
                let error = error!(INVALID, "count must be a whole number of 0 or more, not {shown}");
                sql.into_iter().fold(error, |error, sql| sql.discreet(error))
            };
            let count: u32 = count.as_text().and_then(|text| text.parse().ok()).ok_or_else(wrong)?;
            (0..count).try_for_each(|_| in_scratch_memory(|| add(Jsonb::empty_object())))?;
        }
    }
    if spawn.creation == Creation::Single {
        for item_no in first + 1..=checklist.last_item_no {
            let mut item = Item::lock_by_number(checklist.id, item_no).expect("it has just been added");
            in_scratch_memory(|| {
                let child_id = create_child(step.cx, &child, step.instance, &mut item)?;
                checklist.note_created(&mut item, child_id);
                Ok(())
            })?;
        }
    }
    save_and_go_on(step.instance, &mut checklist);
    Ok(checklist)
}

pub(super) fn open_checklist(step: &mut Step, name: &str) -> Locked<Loop> {
    step.instance.has_loops = true;
    match Loop::last_named(step.instance.id, name) {
        Some(last) if matches!(last.status, LoopStatus::Open | LoopStatus::Failed) => {
            last.lock(Wait::Yes).expect("its instance is locked")
        }
        last => Loop::begin(step.instance.id, name, last.as_deref()),
    }
}

fn add_item(
    evaluator: Evaluator,
    (spawn, concurrency): (&Spawn, Option<i32>),
    checklist: &mut Loop,
    value: Jsonb,
) -> Result<()> {
    check_for_interrupts();
    let too_many = || error!(LIMIT, "loop \"{}\" has too many items", checklist.name);
    let item_no =
        checklist.last_item_no.checked_add(1).filter(|&next| next < i32::MAX).ok_or_else(too_many)?;
    let mut item = Item {
        loop_id: checklist.id,
        child_id: None,
        item_no,
        concurrency,
        aborts_on_error: spawn.on_item_error == OnItemError::Abort,
        status: ItemStatus::Waiting,
        workflow: spawn.workflow.clone(),
        code: format!(
            "{}/{}/{}/{item_no}",
            evaluator.workflow.object.name, evaluator.instance.key, checklist.name
        ),
        item: value,
        input: None,
        output: None,
        error: None,
    };
    if let Some(code) = (Evaluator { item: Some(&item), ..evaluator }).text(spawn.code.as_ref())? {
        item.code = code;
    }
    item.input = (Evaluator { item: Some(&item), ..evaluator }).optional(spawn.input.as_ref())?;
    item.insert();
    (checklist.last_item_no, checklist.waiting) = (item_no, checklist.waiting + 1);
    Ok(())
}

/// A default key may still be held by the child of an earlier instance that had the parent's key, or
/// of a loop that had the same name before a migration.
fn avoid_earlier_child(object: &Object, parent: &Instance, item: &mut Item) {
    let is_default = item.code.contains(&format!("/{}/", parent.key))
        && item.code.ends_with(&format!("/{}", item.item_no));
    let is_earlier = |holder: Stored<Instance>| {
        let prefix = || Object::peek(parent.workflow_id).map(|it| format!("{}/{}/", it.name, parent.key));
        let is_of_other_loop =
            || holder.loop_id != Some(item.loop_id) && prefix().is_some_and(|it| item.code.starts_with(&it));
        holder.status != Status::Completed
            && holder.parent_id.is_some_and(|id| id != parent.id || is_of_other_loop())
    };
    if is_default && Instance::newest(object.id, &item.code).is_some_and(is_earlier) {
        item.code = format!("{}/{}", item.code, parent.id);
    }
}

/// Creates and starts an item's child, and returns its id.
pub fn create_child(
    cx: &Context,
    object: &Rc<Object>,
    parent: &Instance,
    item: &mut Item,
) -> Result<InstanceId> {
    avoid_earlier_child(object, parent, item);
    let item = &*item;
    let data = item.input.clone().unwrap_or_else(|| item.item.clone());
    check_key("code", &item.code)?;
    check_object("a child's input", &data)?;
    let new = NewInstance {
        parent: Some((parent, item)),
        ..NewInstance::new(Workflow::newest(object)?, &item.code, data)
    };
    // An error goes to the parent, which knows nothing of these.
    let secrets = new.workflow.secrets(None)?;
    let mut child = create(cx, new)?.new_only(object, &item.code)?;
    let cause = Cause { caller: None, ..Cause::call(HistoryKind::Start) };
    child.start(&cause).map_err(|error| error.reworded(&|text| secrets.mask(text)))?;
    Ok(child.id)
}

/// Saves the checklist, and sees to it that its next child will be created if there is room for it.
pub fn save_and_go_on(parent: &Instance, checklist: &mut Locked<Loop>) {
    let may_create = checklist.waiting > 0 && !checklist.is_creating && checklist.may_create();
    if may_create && let Some(next) = Item::next_waiting(checklist) {
        checklist.next_item_no = next.item_no;
        if next.concurrency.is_none_or(|most| checklist.created < most) {
            checklist.is_creating = true;
            Entry::for_instance(Purpose::Spawn(checklist.id), parent).add();
        }
    }
    checklist.save();
}
