//! Handing out tasks. A claim locks only the task, and never waits.

use std::cell::Cell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use super::assignees::claimable_as;
use crate::catalog::Object;
use crate::clock::clock;
use crate::pg::{
    Busy, FRONT, Interval, Lead, Locked, Param, Position, Result, Role, Stored, Table, Timestamp, Uuid, Wait,
};
use crate::store::{Claimed, Instance, ObjectId, Privilege, Purpose, QueueLimit, Task, TaskStatus};

const MINUTE: Interval = Interval::seconds(60);

thread_local! {
    /// Of the task that this connection's last claim ended with: whether anyone could claim it, and its scope.
    static LAST_TAKEN: Cell<Option<(bool, ObjectId)>> = const { Cell::new(None) };
}

/// The ready tasks of one workflow for one assignee, oldest first.
struct Backlog<'a> {
    assignee: &'a str,
    scope_id: ObjectId,
    read: VecDeque<Stored<Task>>,
    last_read: Position,
}

struct Claimer<'a> {
    queue: &'a str,
    time: Timestamp,
    /// By workflow: how many more tasks it may hand out, and whether they count towards a rate.
    allowances: HashMap<ObjectId, (usize, bool)>,
}

/// Passes each task that it claims to `hand_over`, with the task's workflow.
pub fn claim(
    (queue, worker): (&str, &str),
    mut wanted: usize,
    lease: Interval,
    mut hand_over: impl FnMut(&Task, &Object),
) -> Result<()> {
    let mut claimer = Claimer { queue, time: clock(), allowances: HashMap::new() };
    let last_taken = LAST_TAKEN.take();
    let backlogs_for = |assignee| {
        let likely = last_taken.filter(|&(is_anyones, _)| is_anyones == (assignee == Task::ANYONE));
        backlogs_of(queue, assignee, likely.map(|(_, scope_id)| scope_id))
    };
    let assignees = claimable_as(worker);
    let mut backlogs: Vec<_> = assignees.iter().map(String::as_str).flat_map(backlogs_for).collect();
    while wanted > 0 {
        backlogs.retain_mut(|backlog| claimer.fill(backlog, wanted));
        let oldest = (0..backlogs.len())
            .min_by_key(|&index| (backlogs[index].read[0].claimable_at, backlogs[index].read[0].id));
        let Some(index) = oldest else { break };
        let task = backlogs[index].read.pop_front().expect("it has been filled");
        let workflow = Object::by_id(task.workflow_id)?;
        if !claimer.is_open(&workflow)? {
            backlogs.swap_remove(index);
        } else if workflow.suspended_until(task.row_name.as_deref(), claimer.time)?.is_none()
            && Instance::halt_by_id(task.instance_id).is_none()
            && let Some(mut locked) = task.lock(Wait::No)
            && locked.claimable_at.is_some_and(|time| time <= claimer.time)
            && assignees.contains(&locked.assignee)
        {
            claimer.take(&mut locked, worker, lease);
            LAST_TAKEN.set(Some((locked.assignee == Task::ANYONE, locked.scope_id)));
            hand_over(&locked, &workflow);
            wanted -= 1;
        }
    }
    Ok(())
}

/// The `likely` scope is given a backlog unseen, since a search that finds one compares a whole page of entries.
fn backlogs_of<'a>(
    queue: &'a str,
    assignee: &'a str,
    likely: Option<ObjectId>,
) -> impl Iterator<Item = Backlog<'a>> {
    let backlog_after = move |scope_id: ObjectId| {
        let equal: [&dyn Param; 2] = [&queue, &assignee];
        let later = Task::BY_QUEUE.find(&equal).above(&scope_id);
        let lead = match likely.filter(|&likely| likely > scope_id) {
            Some(likely) => {
                later.up_to(&(likely.0 - 1)).lead(|entry| entry.next()).unwrap_or(Lead::Hidden(likely))
            }
            None => later.lead(|entry| entry.next())?,
        };
        let (scope_id, last_read, read) = match lead {
            Lead::Row(head) => (head.scope_id, (head.ready_at, head.id.0), [head].into()),
            Lead::Hidden(scope_id) => (scope_id, FRONT, VecDeque::new()),
        };
        Some(Backlog { assignee, scope_id, read, last_read })
    };
    let may_work = |scope: Rc<Object>| scope.may_run() && scope.allows(Role::current(), Privilege::Work);
    std::iter::successors(backlog_after(ObjectId(0)), move |backlog| backlog_after(backlog.scope_id))
        .filter(move |backlog| Object::peek(backlog.scope_id).is_some_and(may_work))
}

impl Claimer<'_> {
    /// Whether the backlog has a task that is ready.
    fn fill(&self, backlog: &mut Backlog, wanted: usize) -> bool {
        if backlog.read.is_empty() {
            // A few more once one has been passed over, as others' claims may hold the next too.
            let count = wanted.clamp(if backlog.last_read == FRONT { 1 } else { 8 }, 100);
            backlog.read = Task::BY_QUEUE
                .queue(&[&self.queue, &backlog.assignee, &backlog.scope_id])
                .page(backlog.last_read, self.time, count)
                .into();
            backlog.last_read =
                backlog.read.back().map_or(backlog.last_read, |last| (last.ready_at, last.id.0));
        }
        backlog.read.front().is_some_and(|task| task.ready_at <= self.time)
    }

    fn is_open(&mut self, workflow: &Object) -> Result<bool> {
        if workflow.suspended_until(None, self.time)?.is_some() {
            return Ok(false);
        }
        let (queue, time) = (self.queue, self.time);
        Ok(self.allowances.entry(workflow.id).or_insert_with(|| allowance(workflow.id, queue, time)).0 > 0)
    }

    fn take(&mut self, task: &mut Locked<Task>, worker: &str, lease: Interval) {
        let until = self.time + lease;
        (task.worker, task.token, task.lease_until) =
            (Some(worker.to_owned()), Some(Uuid::random().to_string()), Some(until));
        task.save_as(TaskStatus::Claimed);
        Task::BY_ID.note_new(&[&task.id], task);
        task.entry(Purpose::Lease(task.id)).due(until).add();
        if let Some((left, has_rate)) = self.allowances.get_mut(&task.workflow_id) {
            *left -= 1;
            if *has_rate {
                Claimed { at: self.time, workflow_id: task.workflow_id, queue: self.queue.to_owned() }
                    .insert();
            }
        }
    }
}

/// Claims from a limited queue take turns on the limit's row. Whoever finds it locked gets nothing.
fn allowance(workflow_id: ObjectId, queue: &str, time: Timestamp) -> (usize, bool) {
    let key: [&dyn Param; 2] = [&workflow_id, &queue];
    let limit = match QueueLimit::BY_QUEUE.find(&key).lock_first(Wait::No) {
        Ok(Some(limit)) => limit,
        Ok(None) => return (usize::MAX, false),
        Err(Busy) => return (0, false),
    };
    // The end of a lease is not dealt with while its instance is paused, so that is not waited for.
    let claimed = || Task::CLAIMED.find(&key).above(&time).count();
    let by_count = limit.max_claimed.map(|most| (most as usize).saturating_sub(claimed()));
    let by_rate = limit.max_per_minute.map(|most| {
        Claimed::BY_TIME.find(&key).up_to(&(time + Interval(-MINUTE.0))).delete_all();
        (most as usize).saturating_sub(Claimed::BY_TIME.find(&key).count())
    });
    (by_count.into_iter().chain(by_rate).min().unwrap_or(usize::MAX), by_rate.is_some())
}

pub fn limit_queue(limit: QueueLimit) -> Result<()> {
    let key: [&dyn Param; 2] = [&limit.workflow_id, &limit.queue];
    if limit.max_claimed.is_none() && limit.max_per_minute.is_none() {
        QueueLimit::BY_QUEUE.find(&key).delete_all();
        Claimed::BY_TIME.find(&key).delete_all();
        return Ok(());
    }
    QueueLimit::BY_QUEUE.find(&key).upsert(limit.clone())
}
