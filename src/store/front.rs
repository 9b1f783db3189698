//! Lines of tasks. Tasks that have a priority, limits or candidates stand in a *line* with those that have the same.
//! A claim reads the lines' *fronts* in order, so a line that it cannot serve costs the same however long it is.
//!
//! Every task in a line has a front at or before it, for each name that may claim it. A front may be too early,
//! or one of several, until someone who can lock it tidies it. So nobody waits for one.

use std::collections::BTreeSet;

use super::{ObjectId, TaskId};
use crate::pg::{
    Index, Locked, Param, Position, Sight, Stored, Table, Timestamp, Vacancy, Wait, just_before, record,
    seeing,
};

record! {
    c"front": pub struct Front {
        pub line: i64,
        /// Lines with the same limits that have no key.
        pub shape: i64,
        /// What is claimed first is least: its negated priority, or `SET_ASIDE`.
        pub rank: i64,
        /// `first_at`, or when it is to be looked at again if it has been set aside.
        pub at: Timestamp,
        pub task_id: TaskId,
        pub first_at: Timestamp,
        pub scope_id: ObjectId,
        pub priority: i32,
        /// The limit and the key for which it has been set aside.
        pub full_limit: Option<ObjectId>,
        pub full_key: Option<String>,
        pub is_candidate: bool,
        pub name: String,
        pub queue: String,
    } then join_queue
}

record! {
    view of c"task": pub struct PlaceInLine {
        pub lined_at: Option<Timestamp>,
        pub id: TaskId,
    }
}

thread_local!(static VACANCY: Vacancy = const { Vacancy::of("fronts") });

impl Front {
    pub const SET_ASIDE: i64 = i64::MAX;
    pub const IN_ORDER: Index<Self> = Index::named(c"front_in_order").seeing(Sight::Latest);
    const BY_LINE: Index<Self> = Index::named(c"front_by_line");

    pub fn may_be_in(queue: &str) -> bool {
        VACANCY.with(|vacancy| vacancy.may_have_rows(queue, &Self::IN_ORDER.find(&[&queue])))
    }

    fn join_queue(&self) {
        VACANCY.with(|vacancy| vacancy.note_arrival(&self.queue));
        let address: [&dyn Param; 6] =
            [&self.queue, &self.is_candidate, &self.name, &self.scope_id, &self.shape, &self.rank];
        Self::IN_ORDER.queue(&address).admit((self.at, self.task_id.0));
    }

    pub fn first(&self) -> Position {
        (self.first_at, self.task_id.0)
    }

    /// Adds it, unless one that is no later can be kept in place until this transaction ends.
    pub fn ensure(self) {
        let covers = |other: &Self| other.first() <= self.first();
        let keep = |other: Stored<Self>| covers(&other).then(|| other.try_share())?.filter(|it| covers(it));
        if seeing(Sight::Latest, || Self::BY_LINE.find(&[&self.line, &self.name]).find_map(keep)).is_none() {
            self.insert();
        }
    }

    fn first_in(line: i64, from: Position) -> Option<Position> {
        let index = Index::<PlaceInLine>::named(c"task_by_line");
        let task = index.queue(&[&line]).page(just_before(from), Timestamp::NEVER, 1).pop()?;
        Some((task.lined_at?, task.id.0))
    }

    /// Makes one of a line's fronts for this name, at its first task. Returns that one, if the line has any task.
    pub fn tidy(line: i64, name: &str) -> Option<Locked<Self>> {
        seeing(Sight::Latest, || {
            let seen = Self::BY_LINE.find(&[&line, &name]).all();
            let mut fronts: Vec<_> = seen.iter().filter_map(|front| front.lock(Wait::No)).collect();
            let first = Self::first_in(line, fronts.iter().map(|it| it.first()).min()?);
            let kept = first.and_then(|first| Some((fronts.pop()?, first)));
            fronts.iter().for_each(|front| _ = front.delete());
            let (mut front, first) = kept?;
            if front.first() != first || front.rank == Self::SET_ASIDE {
                (front.first_at, front.task_id) = (first.0, TaskId(first.1));
                front.bring_back();
            }
            Some(front)
        })
    }

    /// After a task has left it otherwise than by a claim.
    pub fn clear_if_empty(line: i64) {
        seeing(Sight::Latest, || {
            if Self::first_in(line, (Timestamp::EARLIEST, 1)).is_none() {
                let names: BTreeSet<_> =
                    Self::BY_LINE.find(&[&line]).all().into_iter().map(|it| it.into_row().name).collect();
                names.iter().for_each(|name| _ = Self::tidy(line, name));
            }
        });
    }

    /// Those that have been set aside for a limit, or for one of its keys.
    pub fn wake(limit: &[&dyn Param]) {
        seeing(Sight::Latest, || Index::named(c"front_by_limit").find(limit).for_each(Self::wake_one));
    }

    pub fn wake_one(front: Stored<Self>) {
        match front.lock(Wait::No) {
            Some(mut front) => front.bring_back(),
            // Someone is adding a task behind it.
            None => _ = front.into_row().awake().insert(),
        }
    }

    fn awake(self) -> Self {
        Self { rank: -i64::from(self.priority), at: self.first_at, full_limit: None, full_key: None, ..self }
    }
}

impl Locked<Front> {
    fn bring_back(&mut self) {
        **self = Front::clone(self).awake();
        self.save();
    }

    pub fn set_aside(&mut self, (limit_id, key): (ObjectId, String), until: Timestamp) {
        (self.rank, self.at, self.full_limit, self.full_key) =
            (Front::SET_ASIDE, until, Some(limit_id), Some(key));
        self.save();
    }
}
