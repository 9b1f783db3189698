//! A host that writes down what it is asked to do.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use super::random_chart::EVENTS;
use crate::statechart::{BlockId, Configuration, Fault, GuardId, Guards, Host, Site, StateId, done_event};

/// After this many actions in a step, guards fail and events are dropped, so that every step ends.
const FUEL: usize = 60;

#[derive(Debug, PartialEq)]
pub enum Happened {
    /// With the states that were active.
    Ran(BlockId, BTreeSet<StateId>),
    Entered(StateId),
    Exited(StateId),
    Done(StateId),
}

#[derive(Default)]
pub struct Recorder {
    pub log: Vec<Happened>,
    queue: VecDeque<Rc<str>>,
    actions_in_step: usize,
}

impl Recorder {
    pub fn begin_step(&mut self) {
        self.actions_in_step = 0;
    }

    /// Changes as actions run, as a guard over data would.
    pub fn verdict(&self, guard: GuardId) -> bool {
        self.actions_in_step < FUEL && (guard.0 + self.log.len()).is_multiple_of(3)
    }

    pub fn execute(&mut self, block: BlockId, active: BTreeSet<StateId>) {
        self.actions_in_step += 1;
        self.log.push(Happened::Ran(block, active));
        if block.0.is_multiple_of(13) {
            self.queue.push_back(EVENTS[block.0 % EVENTS.len()].into());
        }
    }

    pub fn done(&mut self, state: StateId) {
        self.log.push(Happened::Done(state));
        self.queue.push_back(done_event(&state.0.to_string()).into());
    }

    pub fn dequeue(&mut self) -> Option<Rc<str>> {
        if self.actions_in_step >= FUEL {
            self.queue.clear();
        }
        self.queue.pop_front()
    }
}

impl Guards for Recorder {
    type Error = Fault;

    fn holds(&mut self, guard: GuardId, _: Site, _: &Configuration) -> Result<bool, Fault> {
        Ok(self.verdict(guard))
    }

    fn fault(&self, fault: Fault) -> Fault {
        fault
    }
}

impl Host for Recorder {
    fn run(&mut self, actions: BlockId, _: Site, at: &Configuration) -> Result<(), Fault> {
        self.execute(actions, at.active.clone());
        Ok(())
    }

    fn entered(&mut self, state: StateId, _: &Configuration) -> Result<(), Fault> {
        self.log.push(Happened::Entered(state));
        Ok(())
    }

    fn exited(&mut self, state: StateId) -> Result<(), Fault> {
        self.log.push(Happened::Exited(state));
        Ok(())
    }

    fn raise_done(&mut self, state: StateId, _: Option<StateId>, _: &Configuration) -> Result<(), Fault> {
        self.done(state);
        Ok(())
    }

    fn next_internal_event(&mut self) -> Result<Option<Rc<str>>, Fault> {
        Ok(self.dequeue())
    }
}
