//! A chart as JSON, for tools to draw.

use serde_json::{Value as Json, json};

use super::captions::{describe_guard, figure, label, spoken_events};
use crate::definition::{Definition, Work};
use crate::statechart::{Kind, StateId};

pub fn chart_as_json(definition: &Definition, version: Option<i32>) -> Json {
    let params = definition.params.iter().map(|param| {
        let (mode, value_type): (&str, &str) = (param.mode.into(), param.value_type.into());
        json!({"name": param.name, "mode": mode, "type": value_type, "secret": param.secret})
    });
    let ids = || definition.chart.ids();
    json!({
        "name": definition.name,
        "version": version,
        "params": params.collect::<Json>(),
        "top": state(definition, StateId::ROOT),
        "states": ids().skip(1).map(|id| state(definition, id)).collect::<Json>(),
        "transitions": ids().flat_map(|id| transitions(definition, id)).collect::<Json>(),
    })
}

/// None for the top level.
fn name(definition: &Definition, id: StateId) -> Option<&str> {
    (id != StateId::ROOT).then(|| &*definition.chart[id].name)
}

fn names(definition: &Definition, ids: &[StateId]) -> Json {
    ids.iter().map(|&id| name(definition, id)).collect()
}

fn state(definition: &Definition, id: StateId) -> Json {
    let (state, extras) = (&definition.chart[id], definition.extras(id));
    let kind = match state.kind {
        Kind::Atomic => "atomic",
        Kind::Compound => "super",
        Kind::Parallel => "parallel",
        Kind::Final => "final",
        Kind::Choice => "choice",
        Kind::History { .. } => "history",
    };
    let work = extras.work.as_ref().map(|work| match work {
        Work::Job(_) => "job",
        Work::Task(_) => "task",
        Work::Join(join) if join.spawn.is_some() => "subprocess",
        Work::Join(_) => "join",
        Work::Compensate(_) => "compensate",
    });
    let (line, column) = extras.positions[0];
    json!({
        "name": name(definition, id),
        "type": kind,
        "parent": state.parent.and_then(|parent| name(definition, parent)),
        "initial": names(definition, &state.initial),
        "deep": state.kind == Kind::History { deep: true },
        "failure": extras.failure,
        "work": work,
        "description": extras.description.as_deref(),
        "details": figure(definition, id).details,
        "line": line,
        "column": column,
    })
}

fn transitions(definition: &Definition, id: StateId) -> impl Iterator<Item = Json> {
    let spoken = spoken_events(definition, id);
    let placed = definition.chart[id].transitions.iter().zip(&definition.extras(id).positions[1..]);
    placed.map(move |(transition, (line, column))| {
        json!({
            "source": name(definition, id),
            "targets": names(definition, &transition.targets),
            "events": transition.events.iter().map(ToString::to_string).collect::<Json>(),
            "guard": transition.guard.map(|guard| describe_guard(definition, guard)),
            "internal": transition.internal,
            "description": transition.description.as_deref(),
            "label": label(definition, transition, &spoken),
            "line": line,
            "column": column,
        })
    })
}
