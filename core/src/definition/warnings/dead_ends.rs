//! States that are not final, but in which nothing more can happen.

use super::{Places, describe, warning};
use crate::definition::{Definition, Diagnostic};
use crate::statechart::{Chart, EventPattern, Kind, StateId, Transition, done_event};

pub fn find(
    definition: &Definition,
    places: &[Places],
    reachable: &[StateId],
) -> impl Iterator<Item = Diagnostic> {
    let chart = &definition.chart;
    let mut is_alive = vec![false; places.len()];
    for &id in reachable {
        for transition in &chart[id].transitions {
            is_alive[id.0] |= is_a_way_on(definition, id, transition);
            parallels_left(chart, id, transition).for_each(|parallel| is_alive[parallel.0] = true);
        }
    }
    let stuck = reachable
        .iter()
        .filter(move |&&id| chart[id].kind == Kind::Atomic && !chart.lineage(id).any(|it| is_alive[it.0]));
    stuck.map(|&id| {
        warning(&places[id.0].state, format!("{} is a dead end", describe(chart, id)))
            .hint("No transition leaves it. Add one, or give it \"type: final\".")
    })
}

/// Neither a failure is, nor the end of children of which one is stuck. A transition without a target is,
/// since a state may be meant to take events for ever.
fn is_a_way_on(definition: &Definition, source: StateId, transition: &Transition) -> bool {
    match &transition.events[..] {
        [EventPattern::Family(family)] => family != "error",
        [EventPattern::Exact(event)] if definition.extras(source).work.is_none() => {
            *event != done_event(&definition.chart[source].name)
        }
        _ => true,
    }
}

/// The parallel states around `source` whose other regions the transition leaves too.
fn parallels_left(chart: &Chart, source: StateId, transition: &Transition) -> impl Iterator<Item = StateId> {
    let is_kept = |&id: &StateId| {
        chart[id].kind == Kind::Compound && transition.targets.iter().all(|&it| chart.is_descendant(it, id))
    };
    let around = chart.lineage(source).skip(usize::from(!transition.internal));
    let left = around.take_while(move |id| !transition.targets.is_empty() && !is_kept(id));
    left.filter(move |&id| id != source && chart[id].kind == Kind::Parallel)
}
