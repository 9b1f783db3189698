//! What a step, or other work, asks its caller to do once it is over.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use crate::clock::now;
use crate::pg::{Locked, Stored, Wait};
use crate::store::{Entry, EntryId, Failure, Instance, InstanceId, Lane, Problem, Purpose};

pub enum FollowUp {
    /// The instance has taken a step, and has held events to be offered.
    Held(InstanceId),
    /// An entry for a call from inside the instance's own step. If it fails, so does the outer call.
    Nested(InstanceId, EntryId),
    /// An entry has no retry left.
    GiveUp(Box<GiveUp>),
    /// An entry need not wait for a worker. If it cannot run now, or fails, it is left to the background.
    Soon(EntryId),
}

pub struct GiveUp {
    pub entry_id: EntryId,
    pub instance_id: InstanceId,
    pub failure: Failure,
    /// Otherwise not even `on_error` is tried.
    pub may_recover: bool,
}

/// A clone adds to the same list. One whose entry has been rolled back finds nothing.
#[derive(Clone, Default)]
pub struct FollowUps(Rc<RefCell<VecDeque<FollowUp>>>);

impl FollowUps {
    pub fn ask(&self, follow_up: FollowUp) {
        match follow_up {
            // Held events arrived first.
            FollowUp::Held(_) => self.0.borrow_mut().push_front(follow_up),
            _ => self.0.borrow_mut().push_back(follow_up),
        }
    }

    pub fn take_next(&self) -> Option<FollowUp> {
        self.0.borrow_mut().pop_front()
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    pub fn add_soon(&self, entry: Entry) {
        self.ask(FollowUp::Soon(entry.add()));
    }

    pub fn add_nested(&self, instance: &Instance, entry: Entry) {
        self.ask(FollowUp::Nested(instance.id, entry.add()));
    }

    /// Deletes an entry unrun, which closes its problem and frees the events behind it. False if it is gone already.
    pub fn withdraw<const IS_LOCKED: bool>(&self, entry: &Stored<Entry, IS_LOCKED>) -> bool {
        // Only the holder of a timer's instance moves it, but an event may be moved at any time.
        let newest = entry.kind.is_event().then(|| entry.lock(Wait::Yes)).flatten();
        if !newest.as_ref().map_or_else(|| entry.delete(), Stored::delete) {
            return false;
        }
        let entry = newest.as_deref().unwrap_or(entry);
        entry.lapse().inspect(|lapse| _ = lapse.delete());
        if entry.lane == Lane::Failed
            && let Some(mut problem) = Problem::lock_for_entry(entry.id)
        {
            self.close(&mut problem, Problem::OBSOLETE);
        }
        if entry.kind.is_event() && entry.attempts > 0 {
            Entry::new(Purpose::Wake, entry.workflow_id, entry.scope_id, &entry.key).add();
        }
        true
    }

    pub fn close(&self, problem: &mut Locked<Problem>, resolution: &str) {
        (problem.entry_id, problem.resolved_at, problem.resolution) =
            (None, Some(now()), Some(resolution.to_owned()));
        problem.save();
        self.tell_flow(problem, resolution);
    }

    pub fn tell_flow(&self, problem: &Problem, action: &str) {
        if let Some(entry) = problem.flow_entry(Purpose::Resolved) {
            self.add_soon(Entry { event: Some(format!("wf.resolved.{action}")), ..entry });
        }
    }
}
