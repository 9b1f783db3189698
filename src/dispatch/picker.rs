//! Which due entry is next: the highest priority first, and among equals each workflow in turn.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, VecDeque};

use crate::catalog::Object;
use crate::pg::{FRONT, Position, Stored, Timestamp, just_before};
use crate::store::{EntryOutline, Lane, ObjectId, take_arrivals};

const READ_AT_ONCE: usize = 32;
/// After this many turns a lane is read from its start again, for entries that were busy or committed late.
const TURNS_BETWEEN_REWINDS: u32 = 2000;

/// A scope and one of its lanes.
type LaneId = (ObjectId, Lane);
/// In a replay the time comes first. Then the priority, and the turn.
type Rank = (Timestamp, Reverse<i32>, u64, LaneId);

struct Reader {
    /// Never empty while the lane is ranked.
    read: VecDeque<EntryOutline>,
    /// Reading goes on after this, past entries that are dead but not yet vacuumed.
    last_read: Position,
    priority: i32,
    turns: u32,
    rank: Option<Rank>,
}

pub struct Picker<'a> {
    serves: &'a (dyn Fn(&Object) -> bool + Sync),
    is_replay: bool,
    lanes: HashMap<LaneId, Reader>,
    ranking: BTreeSet<Rank>,
    turn: u64,
}

impl<'a> Picker<'a> {
    pub fn new(serves: &'a (dyn Fn(&Object) -> bool + Sync), is_replay: bool) -> Self {
        Self { serves, is_replay, lanes: HashMap::new(), ranking: BTreeSet::new(), turn: 0 }
    }

    /// Finds the lanes that have due entries. Those that it is working through keep their position.
    pub fn survey(&mut self, time: Timestamp) {
        self.lanes.retain(|_, lane| lane.rank.is_some());
        for head in EntryOutline::heads(time).filter(|head| head.run_at <= time) {
            let id = (head.scope_id, head.lane);
            if !self.lanes.contains_key(&id) {
                self.notice(id, head.position(), time);
            }
        }
    }

    /// An entry has appeared at this position in a lane.
    fn notice(&mut self, id: LaneId, position: Position, time: Timestamp) {
        let just_before = just_before(position);
        if !self.lanes.contains_key(&id) {
            let Some(scope) = Object::peek(id.0).filter(|scope| scope.may_run() && (self.serves)(scope))
            else {
                return;
            };
            self.lanes.insert(
                id,
                Reader {
                    read: VecDeque::new(),
                    last_read: just_before,
                    priority: scope.priority,
                    turns: 0,
                    rank: None,
                },
            );
        }
        let lane = self.lanes.get_mut(&id).expect("it has been added");
        if just_before < lane.last_read {
            lane.read.retain(|listed| listed.position() < position);
            lane.last_read = just_before;
        }
        let turn = lane.rank.map(|rank| rank.2);
        self.rank(id, turn, time);
    }

    /// Reads on if need be, and gives the lane that turn or else the last.
    fn rank(&mut self, id: LaneId, turn: Option<u64>, time: Timestamp) {
        let Some(lane) = self.lanes.get_mut(&id) else { return };
        lane.rank.take().inspect(|rank| _ = self.ranking.remove(rank));
        if lane.read.is_empty() {
            if lane.turns >= TURNS_BETWEEN_REWINDS {
                (lane.turns, lane.last_read) = (0, FRONT);
            }
            let page = EntryOutline::BY_TIME.queue(&[&id.0, &id.1]).page(lane.last_read, time, READ_AT_ONCE);
            lane.read = page.into_iter().map(Stored::into_row).collect();
            lane.last_read = lane.read.back().map_or(lane.last_read, |last| last.position());
        }
        if let Some(next) = lane.read.front() {
            self.turn += 1;
            let order = if self.is_replay { next.run_at } else { Timestamp::EARLIEST };
            let rank = (order, Reverse(lane.priority), turn.unwrap_or(self.turn), id);
            lane.rank = Some(rank);
            self.ranking.insert(rank);
        }
    }

    /// The entry stays first in its lane until `pass` is called.
    pub fn peek(&mut self, time: Timestamp) -> Option<EntryOutline> {
        for (id, position) in take_arrivals().into_iter().filter(|(_, position)| position.0 <= time) {
            self.notice(id, position, time);
        }
        let rank = self.ranking.first()?;
        self.lanes[&rank.3].read.front().cloned()
    }

    /// Moves on from an entry, and lets other lanes go `wait` turns ahead of its own.
    pub fn pass(&mut self, listed: &EntryOutline, has_run: bool, wait: u64, time: Timestamp) {
        let id = (listed.scope_id, listed.lane);
        if let Some(lane) = self.lanes.get_mut(&id) {
            lane.read.pop_front_if(|first| first.id == listed.id);
            lane.turns += u32::from(has_run);
        }
        self.rank(id, Some(self.turn + 1 + wait), time);
    }

    /// Leaves an entry's whole lane until the next survey.
    pub fn drop_lane(&mut self, listed: &EntryOutline) {
        let lane = self.lanes.remove(&(listed.scope_id, listed.lane));
        lane.and_then(|lane| lane.rank).inspect(|rank| _ = self.ranking.remove(rank));
    }
}
