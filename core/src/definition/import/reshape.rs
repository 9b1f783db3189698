//! Adds states where another format allows what a definition does not. The chart's own states keep
//! their names.

use std::mem::take;

use super::check_size;
use super::draft::{Arrow, DraftState, Trigger};
use super::ledger::Ledger;
use crate::definition::reader::Read;
use crate::statechart::Kind;

pub fn reshape(top: &mut DraftState, workflow: &str, ledger: &mut Ledger) -> Read<()> {
    supply_defaults(top);
    top.entry.append(&mut top.initial_actions);
    let has_eventless = top.arrows.iter().any(|arrow| arrow.trigger == Trigger::Always);
    if has_eventless || !top.tasks.is_empty() || !top.exit.is_empty() {
        lower_top_level(top, workflow, ledger);
    }
    reshape_children(top, 1, ledger)?;
    note_inherited_failures(top, ledger);
    Ok(())
}

/// An invocation's `onError` hears only that invocation, but `on_error` hears all work below it. Returns
/// a state whose task can fail with nothing in `state` to take the failure.
fn note_inherited_failures<'a>(state: &'a DraftState, ledger: &mut Ledger) -> Option<&'a str> {
    let below = state.children.iter().fold(None, |found, it| found.or(note_inherited_failures(it, ledger)));
    let is_handler = |arrow: &&Arrow| arrow.trigger == Trigger::Error;
    let of_tasks = || state.tasks.iter().flat_map(|task| &task.arrows).filter(is_handler);
    if let Some(inner) = below.filter(|_| of_tasks().next().is_some()) {
        let name = &state.name;
        ledger.lose(
            state.line,
            format!("\"onError\" of state \"{name}\" also takes a failure of the task of \"{inner}\""),
        );
    }
    let takes_all = of_tasks().chain(state.arrows.iter().filter(is_handler)).any(|it| it.guard.is_none());
    below.or(state.tasks.first().map(|_| &*state.name)).filter(|_| !takes_all)
}

fn supply_defaults(state: &mut DraftState) {
    let first = state.children.iter().find(|child| !child.is_history()).map(|child| child.name.clone());
    if state.kind == Kind::Compound && state.initial.is_empty() {
        state.initial.extend(first.clone());
    }
    for child in &mut state.children {
        if child.is_history() && child.initial.is_empty() && state.initial.contains(&child.name) {
            child.initial.extend(first.clone());
        }
        supply_defaults(child);
    }
}

/// The top level cannot have `always`, `exit` or work, so a state below it takes them over.
fn lower_top_level(top: &mut DraftState, workflow: &str, ledger: &mut Ledger) {
    let mut finals: Vec<_> = top
        .children
        .extract_if(.., |child| top.kind == Kind::Compound && child.kind == Kind::Final)
        .collect();
    let Some(first) = top.children.iter().find(|child| !child.is_history()) else {
        ledger.lose(
            top.line,
            "the top level's work, exit actions and eventless transitions are left out".into(),
        );
        top.children.append(&mut finals);
        top.arrows.retain(|arrow| arrow.trigger != Trigger::Always);
        (top.tasks, top.exit) = Default::default();
        return;
    };
    let starts_final = finals.iter().any(|it| top.initial.contains(&it.name));
    let mut inner = DraftState {
        name: ledger.states.claim(workflow),
        line: top.line,
        kind: top.kind,
        initial: if starts_final { vec![first.name.clone()] } else { take(&mut top.initial) },
        exit: take(&mut top.exit),
        arrows: take(&mut top.arrows),
        timers: take(&mut top.timers),
        tasks: take(&mut top.tasks),
        children: take(&mut top.children),
        ..DraftState::default()
    };
    ledger.lose(top.line, format!("state \"{}\" is added, to hold what the top level cannot", inner.name));
    // The top level is never left, so its transitions must not restart the work.
    inner
        .arrows
        .iter_mut()
        .chain(inner.tasks.iter_mut().flat_map(|it| &mut it.arrows))
        .for_each(|it| it.internal = true);
    if inner.can_finish() {
        let name = ledger.states.claim(&format!("{workflow}.done"));
        ledger.lose(top.line, format!("final state \"{name}\" is added, to end the chart"));
        inner.arrows.push(Arrow { trigger: Trigger::Done, targets: vec![name.clone()], ..Arrow::default() });
        finals.push(DraftState { name, line: top.line, kind: Kind::Final, ..DraftState::default() });
    }
    if !starts_final {
        top.initial = vec![inner.name.clone()];
    }
    top.kind = Kind::Compound;
    top.children = std::iter::once(inner).chain(finals).collect();
}

fn reshape_children(parent: &mut DraftState, level: usize, ledger: &mut Ledger) -> Read<()> {
    for state in &mut parent.children {
        let room = usize::from(!state.can_finish()).min(state.tasks.len());
        let extra = state.tasks.split_off(room);
        check_size(0, level + extra.len(), state.line)?;
        reshape_children(state, level + extra.len() + 1, ledger)?;
        let (name, line) = (state.name.clone(), state.line);
        if state.kind == Kind::Final && parent.kind == Kind::Parallel {
            wrap(state, ledger.states.claim(&format!("{name}.region")));
            ledger.lose(
                line,
                format!(
                    "state \"{}\" is added around \"{name}\", since a region cannot be final",
                    state.name
                ),
            );
        }
        if room == 0 && !extra.is_empty() && parent.kind == Kind::Parallel {
            ledger.lose(line, format!("region \"{name}\" has a task, so its parallel state never finishes"));
        }
        for task in extra {
            wrap(state, ledger.states.claim(&format!("{name}.task")));
            state.tasks.push(task);
            let outer = &state.name;
            ledger.lose(line, format!("state \"{outer}\" is added around \"{name}\" to own a task, which goes on when \"{name}\" is entered again"));
        }
    }
    Ok(())
}

fn wrap(state: &mut DraftState, name: String) {
    let inner = take(state);
    (state.name, state.line, state.kind) = (name, inner.line, Kind::Compound);
    (state.initial, state.children) = (vec![inner.name.clone()], vec![inner]);
}
