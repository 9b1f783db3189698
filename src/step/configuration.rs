//! A configuration as it is stored: by the names of states, never by their numbers.

use workflow_core::statechart::{Chart, Configuration, StateId};

use crate::catalog::Workflow;
use crate::pg::{Result, error};
use crate::store::Instance;

pub fn load_configuration(workflow: &Workflow, instance: &Instance) -> Result<Configuration> {
    let chart = &workflow.chart;
    let state = |name: &String| {
        let damaged = || error!(INTERNAL, "stored state \"{name}\" is not in its definition");
        chart.find(name).ok_or_else(damaged)
    };
    let mut configuration = Configuration::default();
    for name in &instance.states {
        configuration.active.extend(chart.lineage(state(name)?));
    }
    let mut history = StateId::ROOT;
    for name in instance.recorded.iter().flatten() {
        match state(name)? {
            id if chart[id].is_history() => history = id,
            id => configuration.recorded.entry(history).or_default().push(id),
        }
    }
    Ok(configuration)
}

pub fn leaf_names(chart: &Chart, configuration: &Configuration) -> Vec<String> {
    configuration.leaves(chart).map(|id| chart[id].name.to_string()).collect()
}

pub fn recorded_names(chart: &Chart, configuration: &Configuration) -> Option<Vec<String>> {
    let ids =
        configuration.recorded.iter().flat_map(|(history, states)| std::iter::once(history).chain(states));
    Some(ids.map(|&id| chart[id].name.to_string()).collect::<Vec<_>>()).filter(|names| !names.is_empty())
}
