//! Which state of the new version is which of the old one.

use std::collections::HashMap;

use workflow_core::statechart::StateId;

use crate::catalog::Workflow;

pub struct Migration {
    pub to: Workflow,
    pub state_map: HashMap<String, String>,
}

impl Migration {
    pub(super) fn counterpart(&self, from: &Workflow, state: StateId) -> Option<StateId> {
        let name = &*from.chart[state].name;
        self.to.stored_state(self.state_map.get(name).map_or(name, String::as_str))
    }
}
