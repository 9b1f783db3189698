//! What is allowed in a definition, but is probably a mistake. Each warning is certain, whatever the
//! guards say, so that authors can aim for none.

mod dead_ends;
mod idle_undos;
mod restarts;
mod shadows;
mod unheard_timers;

use super::states::describe;
use super::{Definition, Diagnostic, MAX_DIAGNOSTICS, Place, Severity};
use crate::statechart::{EventPattern, StateId, is_reserved};

/// Where a state and its parts are written, the parts in the chart's order.
pub struct Places {
    pub state: Place,
    pub transitions: Vec<Place>,
    pub timers: Vec<Place>,
}

/// `places` is by state number.
pub fn add(definition: &Definition, places: &[Places], warnings: &mut Vec<Diagnostic>) {
    let chart = &definition.chart;
    let mut is_reachable = vec![true; places.len()];
    let outermost = chart.unreachable_states();
    outermost.iter().for_each(|id| is_reachable[id.0..chart[*id].end].fill(false));
    // One warning is enough for a state that never runs.
    let reachable: Vec<StateId> = chart.ids().filter(|id| is_reachable[id.0]).collect();

    let unreachable = outermost
        .into_iter()
        .map(|id| warning(&places[id.0].state, format!("{} is unreachable", describe(chart, id))));
    let found = unreachable
        .chain(dead_ends::find(definition, places, &reachable))
        .chain(idle_undos::find(definition, places))
        .chain(restarts::find(definition, places, &reachable))
        .chain(shadows::find(definition, places, &reachable))
        .chain(unheard_timers::find(definition, places, &reachable));
    warnings.extend(found.take(MAX_DIAGNOSTICS.saturating_sub(warnings.len())));
    warnings.sort_by_key(|warning| warning.place.line);
}

fn warning(place: &Place, message: String) -> Diagnostic {
    Diagnostic::new(Severity::Warning, place, message)
}

/// The patterns that match every event that `pattern` does, itself included.
fn covering(pattern: &EventPattern) -> Vec<EventPattern> {
    let mut patterns = vec![pattern.clone()];
    let (name, is_engines) = match pattern {
        EventPattern::Exact(name) => (name, is_reserved(name)),
        EventPattern::Family(name) => (name, is_reserved(&format!("{name}."))),
        EventPattern::Any => return patterns,
    };
    let ends = name.match_indices('.').map(|(at, _)| at).chain([name.len()]);
    patterns.extend(ends.map(|end| EventPattern::Family(name[..end].to_owned())));
    patterns.extend((!is_engines).then_some(EventPattern::Any));
    patterns
}
