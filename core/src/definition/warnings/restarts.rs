//! A transition that leaves a region and enters it again makes the other regions start over too.

use super::{Places, warning};
use crate::definition::{Definition, Diagnostic};
use crate::statechart::{Kind, StateId};

pub(super) fn find<'a>(
    definition: &'a Definition,
    places: &'a [Places],
    reachable: &'a [StateId],
) -> impl Iterator<Item = Diagnostic> + 'a {
    let chart = &definition.chart;
    let has_neighbours = move |&&id: &&StateId| {
        let parent = &chart[chart.parent(id)];
        chart[id].kind == Kind::Compound && parent.kind == Kind::Parallel && parent.children.len() > 1
    };
    reachable.iter().filter(has_neighbours).flat_map(move |&region| {
        let transitions = chart[region].transitions.iter().zip(&places[region.0].transitions);
        let restarting = transitions.filter(move |(it, _)| {
            !it.internal && !it.targets.is_empty() && it.targets.iter().all(|&id| chart.is_descendant(id, region))
        });
        restarting.map(move |(_, place)| {
            let name = &chart[region].name;
            let message =
                format!("without \"internal\", this transition leaves region \"{name}\" and the other regions start over");
            warning(place, message).hint(
                "Add \"internal: true\" to move within the region. To start all over, put the transition on the parallel state.",
            )
        })
    })
}
