//! A queue's ready tasks for some names, by priority and then by age.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::pg::{
    self, FRONT, Interval, Param, Position, Record, Stored, Timestamp, check_for_interrupts, just_before,
};
use crate::store::{Front, ObjectId, Task};

thread_local! {
    static LAST_TAKEN: Cell<Option<Taken>> = const { Cell::new(None) };
}

/// The task that this connection's last claim ended with.
#[derive(Clone, Copy)]
struct Taken {
    is_anyones: bool,
    position: Position,
    /// The next is likely to be no later. A search compares a whole page of entries unless its bound is near.
    horizon: Option<Position>,
}

/// What is claimed first is least.
type Order = (i64, Position);

/// Reads on in one stretch of an index.
struct Pages<T> {
    read: VecDeque<Stored<T>>,
    last_read: Position,
    has_begun: bool,
    horizon: Option<Position>,
}

impl<T: Record> Pages<T> {
    fn after(last_read: Position) -> Self {
        Self { read: VecDeque::new(), last_read, has_begun: false, horizon: None }
    }

    fn fill(&mut self, queue: pg::Queue<T>, until: Timestamp, wanted: usize, position: fn(&T) -> Position) {
        if self.read.is_empty() {
            // A few more once one has been passed over, as others' claims may hold the next too.
            let count = wanted.clamp(if std::mem::replace(&mut self.has_begun, true) { 8 } else { 1 }, 100);
            let near = self
                .horizon
                .take()
                .filter(|it| it.0 < until)
                .map(|it| queue.page_to(self.last_read, it, count));
            self.read = near
                .filter(|rows| !rows.is_empty())
                .unwrap_or_else(|| queue.page(self.last_read, until, count))
                .into();
            self.last_read = self.read.back().map_or(self.last_read, |last| position(last));
        }
    }
}

/// Tasks that are alike but for their age.
struct Backlog<'a> {
    /// That of its first task.
    scope_id: ObjectId,
    source: Source<'a>,
    tasks: Pages<Task>,
}

enum Source<'a> {
    /// An assignee's, whatever their scope. At the first that cannot be served it is split into a backlog for each.
    AllScopes(&'a str),
    OneScope(&'a str),
    Line(Box<Front>),
}

/// The fronts of the lines that one name has in one shape.
struct Shape<'a> {
    is_candidate: bool,
    name: &'a str,
    scope_id: ObjectId,
    shape: i64,
    rank: i64,
    fronts: Pages<Front>,
}

impl Shape<'_> {
    fn address<'s>(&'s self, queue: &'s &str) -> [&'s dyn Param; 6] {
        [queue, &self.is_candidate, &self.name, &self.scope_id, &self.shape, &self.rank]
    }

    /// None of its tasks that are still to be read is earlier.
    fn bound(&self) -> Order {
        let (time, id) = self.fronts.last_read;
        (self.rank, self.fronts.read.front().map_or((time, id + 1), |front| (front.at, front.task_id.0)))
    }
}

/// How much of what cannot be served.
#[derive(Clone, Copy)]
pub enum Closed {
    Line,
    Shape,
    Scope,
}

/// Whose tasks are wanted.
pub struct Scopes<'a> {
    pub serves: &'a dyn Fn(ObjectId) -> bool,
    /// If no others can be served.
    pub among: Option<&'a [ObjectId]>,
}

pub struct Walk<'a> {
    queue: &'a str,
    scopes: Scopes<'a>,
    time: Timestamp,
    /// Otherwise lines that have been set aside are read too, and nothing is written.
    is_for_claims: bool,
    backlogs: BTreeMap<Order, Backlog<'a>>,
    /// That of the task which was returned last.
    current: Option<Backlog<'a>>,
    shapes: Vec<Shape<'a>>,
    /// Each line that has been read, with the names by which it was come to.
    pub lines: BTreeMap<i64, BTreeSet<String>>,
    /// The lines that had been set aside until now.
    pub woken: BTreeSet<i64>,
}

impl<'a> Walk<'a> {
    /// `names` are the assignees, and then the candidates.
    pub fn new(
        queue: &'a str,
        names: [&'a [String]; 2],
        scopes: Scopes<'a>,
        time: Timestamp,
        wanted: Option<usize>,
    ) -> Self {
        let (backlogs, current, shapes, lines, woken) = Default::default();
        let (serves, is_for_claims) = (scopes.serves, wanted.is_some());
        let mut walk = Self { queue, scopes, time, is_for_claims, backlogs, current, shapes, lines, woken };
        let last_taken = LAST_TAKEN.get();
        LAST_TAKEN.set(last_taken.map(|it| Taken { horizon: None, ..it }));
        let has_assignees = Task::may_be_assigned_in(queue);
        for name in names[0].iter().filter(|name| has_assignees || *name == Task::ANYONE) {
            let horizon =
                last_taken.filter(|it| it.is_anyones == (name == Task::ANYONE)).and_then(|it| it.horizon);
            if is_for_claims && walk.scopes.among.is_none() {
                let tasks = Pages { horizon, ..Pages::after(FRONT) };
                // Only one at first. Behind a task that nobody serves, the rows that have left can be many.
                walk.add(Backlog { scope_id: ObjectId(0), source: Source::AllScopes(name), tasks }, 1);
            } else {
                walk.add_each_scope(name, None, wanted.unwrap_or(usize::MAX));
            }
        }
        if Front::may_be_in(queue) {
            for (is_candidate, name) in [false, true]
                .into_iter()
                .flat_map(|it| names[usize::from(it)].iter().map(move |name| (it, name)))
            {
                shapes_of(queue, is_candidate, name)
                    .filter(|it| serves(it.scope_id))
                    .for_each(|shape| walk.add_shape(shape));
            }
        }
        walk
    }

    fn add(&mut self, mut backlog: Backlog<'a>, wanted: usize) {
        let (position, scope_id) = (|task: &Task| (task.ready_at, task.id.0), backlog.scope_id);
        match &backlog.source {
            Source::AllScopes(name) => {
                backlog.tasks.fill(Task::BY_AGE.queue(&[&self.queue, name]), self.time, wanted, position)
            }
            Source::OneScope(name) => backlog.tasks.fill(
                Task::BY_QUEUE.queue(&[&self.queue, name, &scope_id]),
                self.time,
                wanted,
                position,
            ),
            Source::Line(front) => {
                backlog.tasks.fill(Task::BY_LINE.queue(&[&front.line]), self.time, wanted.min(8), position)
            }
        }
        let Some(first) = backlog.tasks.read.front().filter(|task| task.ready_at <= self.time) else {
            return;
        };
        backlog.scope_id = first.scope_id;
        match backlog.source {
            Source::AllScopes(name) if !(self.scopes.serves)(first.scope_id) => {
                self.add_each_scope(name, None, wanted)
            }
            _ => _ = self.backlogs.insert((-i64::from(first.priority), position(first)), backlog),
        }
    }

    fn add_each_scope(&mut self, name: &'a str, except: Option<ObjectId>, wanted: usize) {
        let Scopes { serves, among } = self.scopes;
        for scope_id in among.map_or_else(|| scopes_of(self.queue, name), Vec::from) {
            if Some(scope_id) != except && serves(scope_id) {
                self.add(
                    Backlog { scope_id, source: Source::OneScope(name), tasks: Pages::after(FRONT) },
                    wanted,
                );
            }
        }
    }

    fn add_shape(&mut self, mut shape: Shape<'a>) {
        let first_rank = std::mem::replace(&mut shape.rank, Front::SET_ASIDE);
        let due = if self.is_for_claims {
            Front::IN_ORDER.find(&shape.address(&self.queue)).up_to(&self.time).all()
        } else {
            Vec::new()
        };
        shape.rank = due.iter().map(|front| -i64::from(front.priority)).fold(first_rank, i64::min);
        self.woken.extend(due.iter().map(|front| front.line));
        due.into_iter().for_each(Front::wake_one);
        self.shapes.extend((shape.rank != Front::SET_ASIDE || !self.is_for_claims).then_some(shape));
    }

    /// Reads a shape's next fronts, or the line of its first.
    fn advance(&mut self, index: usize, wanted: usize) {
        let shape = &mut self.shapes[index];
        if let Some(front) = shape.fronts.read.pop_front().map(Stored::into_row) {
            let names = self.lines.entry(front.line).or_default();
            let is_new = names.is_empty();
            names.insert(front.name.clone());
            if is_new {
                let tasks = Pages::after(if self.is_for_claims { just_before(front.first()) } else { FRONT });
                self.add(
                    Backlog { scope_id: front.scope_id, source: Source::Line(Box::new(front)), tasks },
                    wanted,
                );
            }
            return;
        }
        let until = if shape.rank == Front::SET_ASIDE { Timestamp::NEVER } else { self.time };
        let mut fronts = std::mem::replace(&mut shape.fronts, Pages::after(FRONT));
        let address = shape.address(&self.queue);
        fronts.fill(Front::IN_ORDER.queue(&address), until, wanted, |it| (it.at, it.task_id.0));
        if !fronts.read.is_empty() {
            shape.fronts = fronts;
            return;
        }
        let next = Front::IN_ORDER.find(&address[..5]).above(&shape.rank).lead(|entry| entry.next());
        match next
            .map(|lead| lead.or_of_row(|it| it.rank))
            .filter(|&it| it != Front::SET_ASIDE || !self.is_for_claims)
        {
            Some(rank) => shape.rank = rank,
            None => _ = self.shapes.swap_remove(index),
        }
    }

    pub fn next(&mut self, wanted: usize) -> Option<Stored<Task>> {
        if let Some(backlog) = self.current.take() {
            self.add(backlog, wanted);
        }
        while let Some((bound, index)) = self.shapes.iter().map(Shape::bound).zip(0..).min()
            && self.backlogs.first_key_value().is_none_or(|(first, _)| bound < *first)
        {
            check_for_interrupts();
            self.advance(index, wanted);
        }
        self.current.insert(self.backlogs.pop_first()?.1).tasks.read.pop_front()
    }

    /// Passes over the rest of what the last task stands in.
    pub fn leave(&mut self, closed: Closed) {
        let Some(Backlog { scope_id, source, .. }) = self.current.take() else { return };
        if let Source::AllScopes(name) = source {
            self.add_each_scope(name, Some(scope_id), 1);
        }
        let own_shape = if let Source::Line(front) = &source { Some(front.shape) } else { None };
        self.shapes.retain(|it| match closed {
            Closed::Line => true,
            Closed::Shape => (it.scope_id, Some(it.shape)) != (scope_id, own_shape),
            Closed::Scope => it.scope_id != scope_id,
        });
    }
}

pub fn note_taken(task: &Task) {
    let position @ (time, id) = (task.ready_at, task.id.0);
    // A few strides like the last.
    let horizon = LAST_TAKEN.get().map(|last| last.position).filter(|&last| last < position).map(|last| {
        match last.0 == time {
            true => (time, id.saturating_add((id - last.1).saturating_mul(4))),
            false => (time + Interval((time - last.0).0.saturating_mul(4)), i64::MAX),
        }
    });
    LAST_TAKEN.set(Some(Taken { is_anyones: task.assignee == Task::ANYONE, position, horizon }));
}

fn shapes_of<'a>(queue: &'a str, is_candidate: bool, name: &'a str) -> impl Iterator<Item = Shape<'a>> {
    let shape = move |(scope_id, shape, rank)| Shape {
        is_candidate,
        name,
        scope_id,
        shape,
        rank,
        fronts: Pages::after(FRONT),
    };
    let columns = |front: &Front| (front.scope_id, front.shape, front.rank);
    let first_after = move |scope_id: ObjectId| {
        Front::IN_ORDER
            .find(&[&queue, &is_candidate, &name])
            .above(&scope_id)
            .lead(|entry| (entry.next(), entry.next(), entry.next()))
    };
    let next = move |&(scope_id, shape, _): &(ObjectId, i64, i64)| {
        let in_scope = Front::IN_ORDER
            .find(&[&queue, &is_candidate, &name, &scope_id])
            .above(&shape)
            .lead(|entry| (scope_id, entry.next(), entry.next()));
        in_scope.or_else(|| first_after(scope_id)).map(|lead| lead.or_of_row(columns))
    };
    std::iter::successors(first_after(ObjectId(0)).map(|lead| lead.or_of_row(columns)), next).map(shape)
}

fn scopes_of(queue: &str, assignee: &str) -> Vec<ObjectId> {
    let after = |scope_id: &ObjectId| {
        let lead = Task::BY_QUEUE.find(&[&queue, &assignee]).above(scope_id).lead(|entry| entry.next());
        lead.map(|lead| lead.or_of_row(|task| task.scope_id))
    };
    std::iter::successors(after(&ObjectId(0)), after).collect()
}
