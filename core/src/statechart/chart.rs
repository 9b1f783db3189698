//! The immutable chart. States are numbered in document order, so a state's descendants are the
//! range of numbers that follows its own.

use std::collections::HashMap;
use std::ops::{Index, Range};
use std::rc::Rc;

use super::EventPattern;
use crate::interrupts::checkpoint;

/// A position in document order. Never stored: instances keep state names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StateId(pub usize);

impl StateId {
    /// The definition's top level, which is active for an instance's whole life.
    pub const ROOT: Self = Self(0);
}

/// A guard that only the host can evaluate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GuardId(pub usize);

/// A list of actions that only the host can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockId(pub usize);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Atomic,
    Compound,
    Parallel,
    Final,
    Choice,
    History {
        deep: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transition {
    /// Empty for an eventless transition.
    pub events: Vec<EventPattern>,
    pub guard: Option<GuardId>,
    pub targets: Vec<StateId>,
    pub actions: Option<BlockId>,
    pub internal: bool,
    /// For people, who are shown it when its guard refuses them.
    pub description: Option<Rc<str>>,
}

impl Transition {
    /// Whether `event`, or the lack of one, selects this transition, its guard aside.
    pub fn matches(&self, event: Option<&str>) -> bool {
        checkpoint();
        match event {
            None => self.events.is_empty(),
            Some(event) => self.events.iter().any(|pattern| pattern.matches(event)),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// Empty for the top level.
    pub name: Rc<str>,
    pub kind: Kind,
    pub parent: Option<StateId>,
    /// Children other than history states.
    pub children: Vec<StateId>,
    pub histories: Vec<StateId>,
    /// One past the last descendant.
    pub end: usize,
    /// Where a compound state starts, or where a history state leads while nothing is recorded.
    pub initial: Vec<StateId>,
    pub initial_actions: Option<BlockId>,
    pub entry: Option<BlockId>,
    pub exit: Option<BlockId>,
    /// In the order in which they are tried.
    pub transitions: Vec<Transition>,
}

impl State {
    pub fn is_history(&self) -> bool {
        matches!(self.kind, Kind::History { .. })
    }

    pub fn is_leaf(&self) -> bool {
        matches!(self.kind, Kind::Atomic | Kind::Final | Kind::Choice)
    }
}

#[derive(Debug, PartialEq)]
pub struct Chart {
    states: Vec<State>,
    by_name: HashMap<Rc<str>, StateId>,
}

impl Index<StateId> for Chart {
    type Output = State;

    fn index(&self, id: StateId) -> &State {
        &self.states[id.0]
    }
}

impl Chart {
    /// `states` must be in document order, the top level first.
    pub fn new(states: Vec<State>) -> Self {
        let named = states.iter().enumerate().skip(1);
        let by_name = named.map(|(index, state)| (state.name.clone(), StateId(index))).collect();
        Self { states, by_name }
    }

    pub fn state_mut(&mut self, id: StateId) -> &mut State {
        &mut self.states[id.0]
    }

    pub fn find(&self, name: &str) -> Option<StateId> {
        self.by_name.get(name).copied()
    }

    pub fn ids(&self) -> impl Iterator<Item = StateId> + use<> {
        (0..self.states.len()).map(StateId)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.states.iter().skip(1).map(|state| &*state.name)
    }

    pub fn descendants(&self, id: StateId) -> Range<StateId> {
        StateId(id.0 + 1)..StateId(self[id].end)
    }

    /// The state and its descendants.
    pub fn subtree(&self, id: StateId) -> Range<StateId> {
        id..StateId(self[id].end)
    }

    pub fn is_descendant(&self, id: StateId, ancestor: StateId) -> bool {
        self.descendants(ancestor).contains(&id)
    }

    /// The state, then its ancestors up to the top level.
    pub fn lineage(&self, id: StateId) -> impl Iterator<Item = StateId> {
        checkpoint();
        std::iter::successors(Some(id), |&state| self[state].parent)
    }

    pub fn ancestors(&self, id: StateId) -> impl Iterator<Item = StateId> {
        self.lineage(id).skip(1)
    }

    /// The top level counts as its own parent.
    pub fn parent(&self, id: StateId) -> StateId {
        self[id].parent.unwrap_or(StateId::ROOT)
    }

    /// Two of `targets` that are not in different regions, and so cannot be entered together.
    pub fn incompatible_pair(&self, targets: &[StateId]) -> Option<(StateId, StateId)> {
        // A history state may restore anything inside its parent.
        let claimed = |id: StateId| if self[id].is_history() { self.parent(id) } else { id };
        let mut sorted = targets.to_vec();
        sorted.sort_by_key(|&id| claimed(id));
        sorted.windows(2).map(|pair| (pair[0], pair[1])).find(|&(first, second)| {
            let (first, second) = (claimed(first), claimed(second));
            let common = self.lineage(first).find(|&state| self.subtree(state).contains(&second));
            common.is_none_or(|common| common == first || self[common].kind != Kind::Parallel)
        })
    }
}
