//! Questions about an instance that change nothing and take no lock.

use std::collections::HashSet;

use workflow_core::statechart::{Configuration, StateId, Transition, is_reserved};

use super::{Cause, Evaluator, load_configuration};
use crate::catalog::Workflow;
use crate::pg::{Jsonb, Result};
use crate::store::{HistoryKind, Instance};

pub struct Inspection<'a> {
    workflow: &'a Workflow,
    instance: &'a Instance,
    pub at: Configuration,
}

/// A transition that an event matches.
pub struct Candidate<'a> {
    pub source: StateId,
    pub transition: &'a Transition,
    pub passed: bool,
    pub taken: bool,
}

impl<'a> Inspection<'a> {
    pub fn new(workflow: &'a Workflow, instance: &'a Instance) -> Result<Self> {
        Ok(Self { workflow, at: load_configuration(workflow, instance)?, instance })
    }

    /// The events that users may send and the active states name, in document order. Guards are not asked.
    pub fn named_events(&self) -> Vec<String> {
        let transitions = self.at.active.iter().flat_map(|&state| &self.workflow.chart[state].transitions);
        let mut seen = HashSet::new();
        let patterns = transitions.flat_map(|it| &it.events).filter(|&pattern| seen.insert(pattern));
        patterns.map(ToString::to_string).filter(|name| !is_reserved(name)).collect()
    }

    /// Those of `named_events` that would be handled now, with an empty payload.
    pub fn available_events(&self) -> Result<Vec<String>> {
        let (mut available, cause) = (Vec::new(), Cause::call(HistoryKind::Event));
        for name in self.named_events() {
            let cause = cause.clone().with_event(&name, Jsonb::empty_object());
            if self.accepts(&cause)? {
                available.push(name);
            }
        }
        Ok(available)
    }

    /// Whether a transition would take the cause's event.
    pub fn accepts(&self, cause: &Cause) -> Result<bool> {
        let event = cause.event.as_deref().unwrap_or_default();
        Evaluator::new(self.workflow, self.instance, &self.at, cause).ask(|chart| chart.accepts(event))
    }

    /// Innermost first.
    pub fn explain(&self, cause: &Cause) -> Result<Vec<Candidate<'a>>> {
        let (chart, event) = (&self.workflow.chart, cause.event.as_deref().unwrap_or_default());
        let evaluator = Evaluator::new(self.workflow, self.instance, &self.at, cause);
        let taken: Vec<_> = evaluator
            .ask(|chart| Ok(chart.transitions_for(event)?.into_iter().map(std::ptr::from_ref).collect()))?;
        let mut sources: Vec<_> = self.at.active.iter().copied().collect();
        sources.sort_by_key(|&id| (chart[id].end, std::cmp::Reverse(id)));
        let mut candidates = Vec::new();
        for source in sources {
            for transition in chart[source].transitions.iter().filter(|it| it.matches(Some(event))) {
                let passed = transition.guard.map_or(Ok(true), |guard| evaluator.holds_in(source, guard))?;
                let taken = taken.iter().any(|&it| std::ptr::eq(it, transition));
                candidates.push(Candidate { source, transition, passed, taken });
            }
        }
        Ok(candidates)
    }
}
