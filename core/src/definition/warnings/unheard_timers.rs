//! Timers whose event no state takes that can be active when they fire.

use std::collections::{BTreeSet, HashMap};

use super::{Places, covering, describe, warning};
use crate::definition::{Definition, Diagnostic, did_you_mean};
use crate::statechart::{Chart, EventPattern, Kind, StateId};

/// A suggestion compares against each, for every timer.
const MAX_CANDIDATES: usize = 200;

pub fn find(
    definition: &Definition,
    places: &[Places],
    reachable: &[StateId],
) -> impl Iterator<Item = Diagnostic> {
    let chart = &definition.chart;
    let mut listeners: HashMap<&EventPattern, BTreeSet<StateId>> = HashMap::new();
    for id in chart.ids() {
        for pattern in chart[id].transitions.iter().flat_map(|it| &it.events) {
            listeners.entry(pattern).or_default().insert(id);
        }
    }
    let timers = reachable.iter().flat_map(|&id| {
        definition
            .extras(id)
            .timers
            .iter()
            .zip(&places[id.0].timers)
            .map(move |(it, place)| (id, &it.event, place))
    });
    timers.filter_map(move |(id, event, place)| {
        let patterns = covering(&EventPattern::Exact(event.clone()));
        if patterns.iter().filter_map(|it| listeners.get(it)).any(|states| any_active_with(chart, id, states))
        {
            return None;
        }
        let message = format!("nothing takes event \"{event}\" from the timer of {}", describe(chart, id));
        Some(warning(place, message).hint(hint(chart, id, event)))
    })
}

fn any_active_with(chart: &Chart, id: StateId, states: &BTreeSet<StateId>) -> bool {
    let any_in = |range| states.range(range).next().is_some();
    any_in(chart.subtree(id))
        || chart.lineage(id).zip(chart.ancestors(id)).any(|(child, parent)| {
            let (all, own) = (chart.subtree(parent), chart.subtree(child));
            let is_parallel = chart[parent].kind == Kind::Parallel;
            states.contains(&parent)
                || is_parallel && (any_in(all.start..own.start) || any_in(own.end..all.end))
        })
}

fn hint(chart: &Chart, id: StateId, event: &str) -> String {
    let patterns = chart.lineage(id).flat_map(|it| &chart[it].transitions).flat_map(|it| &it.events);
    let taken = patterns.take(MAX_CANDIDATES).filter_map(|pattern| match pattern {
        EventPattern::Exact(name) => Some(name.as_str()),
        _ => None,
    });
    did_you_mean(event, taken).unwrap_or_else(|| {
        "Handle it under \"on\" in a state that is active when the timer fires.".to_owned()
    })
}
