//! Handing out tasks. A claim never waits.

use std::collections::{BTreeSet, HashMap};

use super::backlogs::{Closed, Scopes, Walk, note_taken};
use super::limits::{figures_of, figures_of_queue, first_full, set_aside_until, take_room};
use super::people::Caller;
use crate::catalog::Object;
use crate::clock::clock;
use crate::pg::{Interval, Locked, Result, Role, Stored, Timestamp, Uuid, Wait};
use crate::store::callers::note_claim;
use crate::store::{Figures, FreeSlots, Front, Instance, ObjectId, Privilege, Purpose, Task, TaskStatus};

/// A claim that passes over more full keys than this sets their lines aside, so that the next need not.
const MOST_PASSED: usize = 4;

pub struct Claim<'a> {
    pub queue: &'a str,
    pub worker: &'a str,
    pub wanted: usize,
    pub lease: Interval,
    /// None for all.
    pub workflows: Option<Vec<ObjectId>>,
}

struct Claimer<'a> {
    order: &'a Claim<'a>,
    caller: Caller,
    time: Timestamp,
    queue_limits: HashMap<ObjectId, Option<Figures>>,
    /// By line, the figures of the key that has stopped it.
    full_keys: HashMap<i64, Figures>,
    free_slots: FreeSlots,
}

enum Verdict {
    Taken(Box<Locked<Task>>),
    Passed,
    Closed(Closed),
}

/// Passes each task that it claims to `hand_over`, with the task's workflow.
pub fn claim(order: &Claim, mut hand_over: impl FnMut(&Task, &Object)) -> Result<()> {
    let (caller, time, mut wanted) = (Caller::current(Some(order.worker)), clock(), order.wanted);
    let names = caller.names();
    let may_work =
        |id| Object::peek(id).is_some_and(|it| it.may_run() && it.allows(Role::current(), Privilege::Work));
    match &order.workflows {
        Some(ids) => ids.iter().filter(|&&id| may_work(id)).for_each(|&id| note_claim(order.queue, Some(id))),
        None => note_claim(order.queue, None),
    }
    let serves = |id: ObjectId| {
        let is_asked_for =
            order.workflows.as_ref().is_none_or(|ids| ids.iter().any(|it| *it == id || it.is_built_in()));
        is_asked_for && may_work(id)
    };
    // A built-in flow's tasks can be in any scope.
    let among = order.workflows.as_deref().filter(|ids| !ids.iter().any(|it| it.is_built_in()));
    let mut walk =
        Walk::new(order.queue, [&names, &names[1..]], Scopes { serves: &serves, among }, time, Some(wanted));
    let mut claimer = Claimer {
        order,
        caller,
        time,
        queue_limits: HashMap::new(),
        full_keys: HashMap::new(),
        free_slots: FreeSlots::default(),
    };
    while wanted > 0
        && let Some(task) = walk.next(wanted)
    {
        let workflow = Object::by_id(task.workflow_id)?;
        match claimer.try_to_take(&workflow, &task)? {
            Verdict::Taken(task) => {
                note_taken(&task);
                hand_over(&task, &workflow);
                wanted -= 1;
            }
            Verdict::Passed => {}
            Verdict::Closed(closed) => walk.leave(closed),
        }
    }
    walk.lines.iter().for_each(|(&line, names)| claimer.tidy(line, names, walk.woken.contains(&line)));
    Ok(())
}

impl Claimer<'_> {
    fn try_to_take(&mut self, workflow: &Object, task: &Stored<Task>) -> Result<Verdict> {
        let (order, time) = (self.order, self.time);
        // The tasks of its problems' flows stand among a workflow's own.
        let whole = if workflow.is_built_in() { Verdict::Passed } else { Verdict::Closed(Closed::Scope) };
        if workflow.suspended_until(None, time)?.is_some() {
            return Ok(whole);
        }
        if order.workflows.as_ref().is_some_and(|ids| !ids.contains(&workflow.id)) {
            return Ok(Verdict::Passed);
        }
        let of_queue = self
            .queue_limits
            .entry(workflow.id)
            .or_insert_with(|| figures_of_queue(workflow.id, order.queue, time));
        let (is_counted, named) = (of_queue.is_some(), figures_of(task));
        let gauges: Vec<_> =
            of_queue.iter().chain(&named).flat_map(|it| it.gauges(time, &self.free_slots)).collect();
        let mut full = first_full(&gauges);
        if full.is_none() {
            let is_held_up = workflow.suspended_until(task.row_name.as_deref(), time)?.is_some()
                || !task.is_detached() && Instance::halt_by_id(task.instance_id).is_some();
            let may_take =
                |task: &Task| task.is_offered() && task.ready_at <= time && self.caller.may_do(task);
            let locked = (!is_held_up && may_take(task)).then(|| task.lock(Wait::No)).flatten();
            let Some(mut task) = locked.filter(|it| may_take(it) && it.assignee == task.assignee) else {
                return Ok(Verdict::Passed);
            };
            let (token, until) = (Uuid::random().to_string(), time + order.lease);
            full = take_room(&gauges, &token, until);
            if full.is_none() {
                (task.worker, task.token, task.lease_until, task.is_counted) =
                    (Some(order.worker.to_owned()), Some(token), Some(until), is_counted);
                task.save_as(TaskStatus::Claimed);
                Task::BY_ID.note_new(&[&task.id], &task);
                task.entry(Purpose::Lease(task.id)).due(until).add();
                return Ok(Verdict::Taken(Box::new(task)));
            }
            self.free_slots.forget();
        }
        let figures = full.expect("it has not returned").figures;
        Ok(if figures.limit_id == workflow.id {
            whole
        } else if figures.key == Figures::NO_KEY {
            Verdict::Closed(Closed::Shape)
        } else {
            self.full_keys.extend(task.line.map(|line| (line, figures.clone())));
            Verdict::Closed(Closed::Line)
        })
    }

    fn tidy(&self, line: i64, names: &BTreeSet<String>, was_set_aside: bool) {
        let full = self.full_keys.get(&line);
        if full.is_some() && self.full_keys.len() <= MOST_PASSED {
            return;
        }
        for name in names {
            // Other candidates may never come by.
            let Some(mut front) = Front::tidy(line, name) else { return Front::clear_if_empty(line) };
            if let Some((figures, until)) =
                full.and_then(|it| Some((it, set_aside_until(it, self.time, was_set_aside)?)))
            {
                front.set_aside((figures.limit_id, figures.key.clone()), until);
            }
        }
    }
}
