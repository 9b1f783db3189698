//! What the instances of a simulation wait for.

use crate::catalog::{is_dummy, stand_ins};
use crate::pg::{Stored, Timestamp};
use crate::store::{
    EntryOutline, Instance, InstanceId, InstanceOutline, Item, ItemStatus, Lane, Loop, Problem, Task,
    TaskStatus,
};

/// The script's own is the first.
fn instances() -> Vec<InstanceId> {
    let of = |id| InstanceOutline::BY_WORKFLOW.find(&[&id]).all();
    let mut ids: Vec<_> = stand_ins().into_iter().flat_map(of).map(|it| it.id).collect();
    ids.sort();
    ids
}

pub fn open_tasks() -> Vec<Stored<Task>> {
    let tasks = instances().into_iter().flat_map(|id| Task::BY_STATE.find(&[&id]).all());
    tasks.filter(|task| [TaskStatus::Ready, TaskStatus::Claimed].contains(&task.status)).collect()
}

/// The children of other owners' workflows, each with the state that waits for it.
pub fn open_dummies() -> Vec<(String, Stored<Instance>)> {
    let of = |checklist: Stored<Loop>| {
        let state = checklist.joined_by.clone();
        let items = state.as_ref().map(|_| Item::BY_NUMBER.find(&[&checklist.id]).all()).unwrap_or_default();
        let created = items.into_iter().filter(|item| item.status == ItemStatus::Created);
        created.filter_map(move |item| state.clone().zip(Instance::by_id(item.child_id?)))
    };
    let children = instances().into_iter().flat_map(Loop::of).flat_map(of);
    children.filter(|(_, child)| is_dummy(child.workflow_id) && child.is_live()).collect()
}

/// Resolved ones too.
pub fn problems() -> Vec<Stored<Problem>> {
    stand_ins().into_iter().flat_map(|id| Problem::BY_KEY.find(&[&id]).all()).collect()
}

pub fn next_entry_at() -> Option<Timestamp> {
    let lanes =
        stand_ins().into_iter().flat_map(|id| [Lane::Request, Lane::Step, Lane::Job].map(|lane| (id, lane)));
    lanes.filter_map(|(id, lane)| Some(EntryOutline::BY_TIME.find(&[&id, &lane]).first()?.run_at)).min()
}
