//! An `undo` that no state runs, and a `compensate` that has nothing to run.

use std::collections::BTreeSet;

use super::{Places, describe, warning};
use crate::definition::{Definition, Diagnostic, Work};

pub(super) fn find(definition: &Definition, places: &[Places]) -> Vec<Diagnostic> {
    let chart = &definition.chart;
    let undone: BTreeSet<_> = chart.ids().filter(|&id| definition.extras(id).undo.is_some()).collect();
    let (mut named, mut found) = (BTreeSet::new(), Vec::new());
    for id in chart.ids() {
        let Some(Work::Compensate(compensate)) = &definition.extras(id).work else { continue };
        named.extend(compensate.states.iter().copied());
        if compensate.states.iter().all(|&state| undone.range(chart.subtree(state)).next().is_none()) {
            let message = format!("{} compensates no state that has an \"undo\"", describe(chart, id));
            found.push(warning(&places[id.0].state, message));
        }
    }
    for &id in undone.iter().filter(|&&id| !chart.lineage(id).any(|it| named.contains(&it))) {
        let message = format!("nothing runs the \"undo\" of {}", describe(chart, id));
        found.push(warning(&places[id.0].state, message).hint("Add a state with \"compensate: all\"."));
    }
    found
}
