//! Runs one input to completion: `mainEventLoop` and `microstep` in SCXML's Appendix D.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::entry_set::{Entries, EntrySet};
use super::selection::{Selected, select_transitions};
use super::{BlockId, Chart, Configuration, GuardId, Kind, StateId, Transition, done_event, done_state};

pub const MAX_MICROSTEPS: usize = 10_000;

/// Where in the chart a guard or an action stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub state: StateId,
    pub moment: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Entry,
    Initial,
    Transition,
    Exit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    NoRoute(StateId),
    /// With the source of the transition that would have been next.
    TooManyMicrosteps(StateId),
}

/// All that it takes to choose transitions. Any error ends the step.
pub trait Guards {
    type Error;

    fn holds(&mut self, guard: GuardId, site: Site, at: &Configuration) -> Result<bool, Self::Error>;
    fn fault(&self, fault: Fault) -> Self::Error;
}

/// What else a chart cannot do for itself.
pub trait Host: Guards {
    fn run(&mut self, actions: BlockId, site: Site, at: &Configuration) -> Result<(), Self::Error>;
    /// Called after the state's entry actions.
    fn entered(&mut self, state: StateId, at: &Configuration) -> Result<(), Self::Error>;
    /// Called after the state's exit actions.
    fn exited(&mut self, state: StateId) -> Result<(), Self::Error>;
    /// Queues `done.state.NAME` for `state`, with the output of the final child, if one caused it.
    fn raise_done(
        &mut self,
        state: StateId,
        by: Option<StateId>,
        at: &Configuration,
    ) -> Result<(), Self::Error>;
    /// Takes the next internal event off the queue, and makes it the current one.
    fn next_internal_event(&mut self) -> Result<Option<Rc<str>>, Self::Error>;
    /// No transition that waits for `state` to be done holds, now that the current event says it is.
    fn done_is_refused(&mut self, _state: StateId) {}
}

pub struct Interpreter<'a, H> {
    chart: &'a Chart,
    configuration: &'a mut Configuration,
    host: &'a mut H,
    microsteps: usize,
    finished: bool,
}

impl<'a, H: Guards> Interpreter<'a, H> {
    pub fn new(chart: &'a Chart, configuration: &'a mut Configuration, host: &'a mut H) -> Self {
        Self { chart, configuration, host, microsteps: 0, finished: false }
    }

    /// Whether `send` would be taken.
    pub fn accepts(&mut self, event: &str) -> Result<bool, H::Error> {
        Ok(!self.select(Some(event))?.is_empty())
    }

    /// Whether transitions wait for `state` to be done, and its done event would take none.
    pub fn refuses_done(&mut self, state: StateId) -> Result<bool, H::Error> {
        let event = done_event(&self.chart[state].name);
        let selected = self.select(Some(&event))?;
        Ok(self.is_refused(state, &event, &selected))
    }

    /// Another region may take the event, and leave the state as it is.
    fn is_refused(&self, state: StateId, event: &str, selected: &[Selected]) -> bool {
        let chart = self.chart;
        let concerns_it = |taken: &Selected| {
            chart.subtree(taken.source).contains(&state)
                || taken.domain.is_some_and(|it| chart.is_descendant(state, it))
        };
        !selected.iter().any(concerns_it)
            && self.configuration.contains(state)
            && chart.lineage(state).flat_map(|id| &chart[id].transitions).any(|it| it.matches(Some(event)))
    }

    /// The transitions that `send` would take first.
    pub fn transitions_for(&mut self, event: &str) -> Result<Vec<&'a Transition>, H::Error> {
        Ok(self.select(Some(event))?.iter().map(|selected| selected.transition).collect())
    }

    fn select(&mut self, event: Option<&str>) -> Result<Vec<Selected<'a>>, H::Error> {
        let origins = self.configuration.leaves(self.chart);
        select_transitions(self.chart, self.configuration, self.host, origins, event)
    }
}

impl<'a, H: Host> Interpreter<'a, H> {
    /// Whether the top level is done. The configuration then keeps the states in which it ended.
    pub fn finished(&self) -> bool {
        self.finished
    }

    pub fn start(&mut self) -> Result<(), H::Error> {
        self.enter_states([[StateId::ROOT].as_slice()])?;
        self.settle().map(drop)
    }

    /// Whether any transition took the event. If none did, nothing has changed.
    pub fn send(&mut self, event: &str) -> Result<bool, H::Error> {
        let selected = self.select(Some(event))?;
        self.take(&selected)
    }

    /// As `send`, but only `origin` and its ancestors hear the event.
    pub fn send_from(&mut self, origin: StateId, event: &str) -> Result<bool, H::Error> {
        let origins = std::iter::once(origin);
        let selected = select_transitions(self.chart, self.configuration, self.host, origins, Some(event))?;
        self.take(&selected)
    }

    /// Enters `targets` afresh and leaves only what is in their way, so other regions stay as they are.
    pub fn jump(&mut self, targets: &[StateId]) -> Result<(), H::Error> {
        let left = targets.iter().flat_map(|&target| self.configuration.in_the_way_of(self.chart, target));
        let exit_set: BTreeSet<_> = left.collect();
        self.exit_states(&exit_set)?;
        self.enter_states([targets])?;
        self.settle().map(drop)
    }

    /// Takes eventless transitions and internal events until none is left. Returns whether any
    /// transition has been taken.
    pub fn settle(&mut self) -> Result<bool, H::Error> {
        while !self.finished {
            let mut selected = self.select(None)?;
            if selected.is_empty() {
                let Some(event) = self.host.next_internal_event()? else {
                    return Ok(self.microsteps > 0);
                };
                selected = self.select(Some(&event))?;
                let done = done_state(&event).and_then(|name| self.chart.find(name));
                done.filter(|&it| self.is_refused(it, &event, &selected))
                    .inspect(|&it| self.host.done_is_refused(it));
            }
            if !selected.is_empty() {
                self.microstep(&selected)?;
            }
        }
        self.exit_interpreter()?;
        Ok(true)
    }

    /// Runs the exit actions of every active state, and keeps the configuration as a record.
    pub fn exit_interpreter(&mut self) -> Result<(), H::Error> {
        let last = self.configuration.active.clone();
        for &state in last.iter().rev() {
            self.exit_state(state)?;
        }
        self.configuration.active = last;
        Ok(())
    }

    fn take(&mut self, selected: &[Selected<'a>]) -> Result<bool, H::Error> {
        if selected.is_empty() {
            return Ok(false);
        }
        self.microstep(selected)?;
        self.settle()
    }

    fn microstep(&mut self, selected: &[Selected<'a>]) -> Result<(), H::Error> {
        self.microsteps += 1;
        if self.microsteps > MAX_MICROSTEPS {
            return Err(self.host.fault(Fault::TooManyMicrosteps(selected[0].source)));
        }
        self.exit_states(&self.compute_exit_set(selected))?;
        for taken in selected {
            self.run(taken.transition.actions, taken.source, Moment::Transition)?;
        }
        self.enter_states(selected.iter().map(|taken| taken.transition.targets.as_slice()))
    }

    fn compute_exit_set(&self, selected: &[Selected]) -> BTreeSet<StateId> {
        let domains = selected.iter().filter_map(|taken| taken.domain);
        domains
            .flat_map(|domain| self.configuration.active.range(self.chart.descendants(domain)))
            .copied()
            .collect()
    }

    fn exit_states(&mut self, exit_set: &BTreeSet<StateId>) -> Result<(), H::Error> {
        for &state in exit_set {
            self.configuration.record_history(self.chart, state);
        }
        exit_set.iter().rev().try_for_each(|&state| self.exit_state(state))
    }

    fn exit_state(&mut self, state: StateId) -> Result<(), H::Error> {
        let chart = self.chart;
        for &history in chart[state].histories.iter().rev() {
            self.run(chart[history].exit, history, Moment::Exit)?;
        }
        self.run(chart[state].exit, state, Moment::Exit)?;
        self.host.exited(state)?;
        self.configuration.active.remove(&state);
        Ok(())
    }

    fn enter_states<'t>(&mut self, targets: impl IntoIterator<Item = &'t [StateId]>) -> Result<(), H::Error> {
        let mut entry_set = EntrySet::new(self.chart, self.configuration);
        for targets in targets {
            entry_set.add_targets(targets, None);
        }
        let entries = entry_set.finish();
        for (parent, &history) in &entries.through_history {
            if !entries.states.contains(parent) {
                self.run(self.chart[history].entry, history, Moment::Entry)?;
            }
        }
        entries.states.iter().try_for_each(|&state| self.enter_state(state, &entries))
    }

    fn enter_state(&mut self, state: StateId, entries: &Entries) -> Result<(), H::Error> {
        let chart = self.chart;
        self.configuration.active.insert(state);
        self.run(chart[state].entry, state, Moment::Entry)?;
        self.host.entered(state, self.configuration)?;
        if entries.by_default.contains(&state) {
            self.run(chart[state].initial_actions, state, Moment::Initial)?;
        }
        if let Some(&history) = entries.through_history.get(&state) {
            self.run(chart[history].entry, history, Moment::Entry)?;
            if !self.configuration.recorded.contains_key(&history) {
                self.run(chart[history].initial_actions, history, Moment::Initial)?;
            }
        }
        if chart[state].kind == Kind::Final {
            self.complete_ancestors(state)?;
        }
        Ok(())
    }

    /// Appendix D looks no higher than the grandparent. Here completion goes on up through parallel
    /// states, so that the order in which regions finish does not matter.
    fn complete_ancestors(&mut self, final_state: StateId) -> Result<(), H::Error> {
        let chart = self.chart;
        let mut by = Some(final_state);
        for state in chart.ancestors(final_state) {
            let regions_done =
                || chart[state].kind == Kind::Parallel && self.configuration.is_in_final_state(chart, state);
            if by.is_none() && !regions_done() {
                break;
            }
            if state == StateId::ROOT {
                self.finished = true;
            } else {
                self.host.raise_done(state, by.take(), self.configuration)?;
            }
        }
        Ok(())
    }

    fn run(&mut self, actions: Option<BlockId>, state: StateId, moment: Moment) -> Result<(), H::Error> {
        actions.map_or(Ok(()), |actions| self.host.run(actions, Site { state, moment }, self.configuration))
    }
}
