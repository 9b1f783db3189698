//! Loops that have another name in the new version.

use std::collections::HashMap;

use workflow_core::definition::Work;
use workflow_core::statechart::{Configuration, StateId};

use super::counterparts::Migration;
use crate::catalog::Workflow;
use crate::store::{Instance, InstanceId, Loop, LoopStatus};

/// The new name for each old one.
pub type LoopNames<'a> = HashMap<&'a str, &'a str>;

/// With whether it is a subprocess's, and named after its state.
fn joined_loop(workflow: &Workflow, state: StateId) -> Option<(&str, bool)> {
    let Some(Work::Join(join)) = &workflow.extras(state).work else { return None };
    Some((&join.loop_name, join.spawn.is_some() && *join.loop_name == *workflow.chart[state].name))
}

/// A loop follows the state that it is named after. Any other is known by its join, if each of its names is in
/// only one version. Among several joins, one that is active decides.
pub fn renamed_loops<'a>(
    migration: &'a Migration,
    from: &'a Workflow,
    instance: &Instance,
    at: &Configuration,
) -> LoopNames<'a> {
    if !instance.has_loops {
        return LoopNames::new();
    }
    let to = &migration.to;
    let renamed = |state| {
        let (old, was_own) = joined_loop(from, state)?;
        let (new, is_own) = joined_loop(to, migration.counterpart(from, state)?)?;
        let is_renamed = was_own && is_own || !to.loops.contains(old) && !from.loops.contains(new);
        (old != new && is_renamed).then_some((old, new))
    };
    from.chart.ids().chain(at.active.iter().copied()).filter_map(renamed).collect()
}

/// A join that has no match and has yet to wait for its loop, which may have become one of the new version's.
pub fn stranded_join(
    migration: &Migration,
    from: &Workflow,
    instance: &Instance,
    at: &Configuration,
) -> Option<StateId> {
    let (to, names) =
        (&migration.to, instance.has_loops.then(|| renamed_loops(migration, from, instance, at))?);
    let is_new = |name: &str| !from.loops.contains(name) && !names.values().any(|it| *it == name);
    to.chart.ids().filter_map(|id| joined_loop(to, id)).find(|(name, is_own)| !is_own && is_new(name))?;
    let is_left = |name: &str| {
        !to.loops.contains(name)
            && !names.contains_key(name)
            && Loop::last_named(instance.id, name).is_some_and(|it| it.status == LoopStatus::Open)
    };
    from.chart.ids().find(|&id| {
        migration.counterpart(from, id).is_none()
            && joined_loop(from, id).is_some_and(|(name, _)| is_left(name))
    })
}

pub fn rename_loops(instance_id: InstanceId, names: &LoopNames) {
    let mut checklists = Loop::of(instance_id);
    // A join looks at the last round of its name, which two loops may come to share.
    checklists.retain(|it| names.keys().chain(names.values()).any(|name| *name == it.name));
    checklists.sort_by_key(|it| (it.joined_by.is_some(), it.id));
    // Two may swap their names, so all first step aside.
    let set_aside: Vec<_> =
        checklists.iter().zip(1..).filter_map(|(it, number)| it.update(|it| it.round = -number)).collect();
    let mut rounds: HashMap<String, i32> = HashMap::new();
    for mut checklist in set_aside {
        if let Some(&name) = names.get(&*checklist.name) {
            checklist.name = name.to_owned();
        }
        checklist.round = *rounds.entry(checklist.name.clone()).and_modify(|it| *it += 1).or_insert(1);
        checklist.save();
    }
}
