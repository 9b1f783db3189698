//! Any string of bytes as a valid chart. A state's name is its number.

use crate::statechart::{BlockId, Chart, EventPattern, GuardId, Kind, State, StateId, Transition};

pub const EVENTS: &[&str] = &["a", "b", "c", "a.x"];
const PATTERNS: &[&str] = &["a", "b", "c", "a", "b", "c", "a.*", "*", "done.*"];

struct Dice {
    rolls: std::vec::IntoIter<u8>,
    blocks: usize,
}

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        usize::from(self.rolls.next().unwrap_or(0)) % bound
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    fn block(&mut self) -> Option<BlockId> {
        self.blocks += 1;
        Some(BlockId(self.blocks))
    }

    /// One or more of `among` that can be entered together.
    fn targets(&mut self, chart: &Chart, among: &[StateId]) -> Vec<StateId> {
        let mut targets = Vec::new();
        for _ in 0..if self.one_in(3) { 4 } else { 1 } {
            targets.push(among[self.below(among.len())]);
            if chart.incompatible_pair(&targets).is_some() {
                targets.pop();
            }
        }
        targets
    }
}

pub fn random_chart(rolls: Vec<u8>) -> Chart {
    let mut dice = Dice { rolls: rolls.into_iter(), blocks: 0 };
    let mut states = Vec::new();
    let kind = if dice.one_in(4) { Kind::Parallel } else { Kind::Compound };
    grow(&mut dice, &mut states, None, kind, 0);
    let mut chart = Chart::new(states);
    for id in chart.ids() {
        connect(&mut dice, &mut chart, id);
    }
    chart
}

fn grow(dice: &mut Dice, states: &mut Vec<State>, parent: Option<StateId>, kind: Kind, level: usize) {
    let id = StateId(states.len());
    states.push(State { name: id.0.to_string().into(), kind, parent, ..State::default() });
    if matches!(kind, Kind::Compound | Kind::Parallel) {
        for _ in 0..1 + dice.below(3) {
            let child = match dice.below(8) {
                1..=3 if level < 4 && states.len() < 25 => Kind::Compound,
                4 | 5 if level < 4 && states.len() < 25 => Kind::Parallel,
                6 | 7 if kind == Kind::Compound && (level > 0 || dice.one_in(4)) => Kind::Final,
                _ => Kind::Atomic,
            };
            let next = StateId(states.len());
            states[id.0].children.push(next);
            grow(dice, states, Some(id), child, level + 1);
        }
        for _ in 0..dice.below(3) {
            let (next, deep) = (StateId(states.len()), dice.one_in(2));
            states[id.0].histories.push(next);
            grow(dice, states, Some(id), Kind::History { deep }, level + 1);
        }
    }
    states[id.0].end = states.len();
}

fn connect(dice: &mut Dice, chart: &mut Chart, id: StateId) {
    let inside = |outer| chart.ids().filter(|&it| chart.is_descendant(it, outer)).collect::<Vec<_>>();
    let mut state = chart[id].clone();
    if state.is_history() {
        let mut among = inside(chart.parent(id));
        among.retain(|it| !chart[chart.parent(id)].histories.contains(it));
        (state.initial, state.initial_actions) = (dice.targets(chart, &among), dice.block());
    } else {
        (state.entry, state.exit) = (dice.block(), dice.block());
    }
    if state.kind == Kind::Compound {
        (state.initial, state.initial_actions) = (dice.targets(chart, &inside(id)), dice.block());
    }
    let may_leave = !state.is_history() && state.kind != Kind::Final;
    for _ in 0..if may_leave { dice.below(4) } else { 0 } {
        let lineage: Vec<_> = chart.lineage(id).filter(|&it| !chart[it].is_leaf()).collect();
        let among = inside(lineage[dice.below(lineage.len())]);
        let pattern = (!dice.one_in(10)).then(|| EventPattern::parse(PATTERNS[dice.below(PATTERNS.len())]));
        state.transitions.push(Transition {
            guard: (pattern.is_none() || dice.one_in(4)).then(|| GuardId(dice.below(3))),
            events: pattern.into_iter().collect(),
            targets: if dice.one_in(6) { Vec::new() } else { dice.targets(chart, &among) },
            actions: dice.block(),
            internal: dice.one_in(3),
            description: None,
        });
    }
    *chart.state_mut(id) = state;
}
