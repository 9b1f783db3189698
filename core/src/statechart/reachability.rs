//! Which states some run could enter, if every guard could hold.

use super::{Chart, Kind, StateId};

impl Chart {
    /// The outermost states that no transition or default entry leads to.
    pub fn unreachable_states(&self) -> Vec<StateId> {
        let count = self[StateId::ROOT].end;
        let (mut reached, mut targeted) = (vec![false; count], vec![false; count]);
        let mut targets = vec![StateId::ROOT];
        while let Some(target) = targets.pop() {
            if std::mem::replace(&mut targeted[target.0], true) {
                continue;
            }
            targets.extend(&self[target].initial);
            for state in self.lineage(target) {
                if std::mem::replace(&mut reached[state.0], true) {
                    break;
                }
                targets.extend(self[state].transitions.iter().flat_map(|it| &it.targets));
                // A shallow history restores the state alone, which then starts from its `initial`.
                let histories = &self[self.parent(state)].histories;
                if histories.iter().any(|&id| self[id].kind == Kind::History { deep: false }) {
                    targets.push(state);
                }
                if self[state].kind == Kind::Parallel {
                    targets.extend(&self[state].children);
                }
            }
        }
        self.ids().filter(|&id| !reached[id.0] && reached[self.parent(id).0]).collect()
    }
}
