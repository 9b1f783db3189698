//! A group's row is the lock on its runs and their members.

use std::rc::Rc;

use crate::catalog::{GroupPlan, Object};
use crate::clock::now;
use crate::pg::{Busy, Locked, Result, Table, Timestamp, Wait, Word, error};
use crate::store::{GroupState, Member, ObjectId, Privilege, Run, RunId, RunStatus};

/// A group whose lock is held.
pub struct Group {
    pub object: Rc<Object>,
    pub state: Locked<GroupState>,
}

/// Whether a group may stop what its run has only waited for.
pub fn may_operate(group_id: ObjectId, member: &Object) -> bool {
    Object::peek(group_id)
        .and_then(|it| it.owner())
        .is_some_and(|owner| member.allows(owner, Privilege::Operate))
}

impl Group {
    pub fn lock(object: Rc<Object>) -> Result<Self> {
        let state = GroupState::BY_ID.find(&[&object.id]).lock();
        let state = state.ok_or_else(|| error!(NOT_FOUND, "{object} has been dropped"))?;
        Ok(Self { object, state })
    }

    /// For an agenda entry, which does not wait.
    pub fn try_lock(object: &Rc<Object>) -> Result<Self> {
        let state = GroupState::BY_ID.find(&[&object.id]).lock_first(Wait::No)?.ok_or(Busy)?;
        Ok(Self { object: object.clone(), state })
    }

    pub fn plan(&self) -> Result<GroupPlan> {
        GroupPlan::of(&self.object, self.object.version)
    }

    pub fn active_run(&self) -> Option<Locked<Run>> {
        Run::first_with(self.object.id, RunStatus::Running)
    }

    pub fn add_run(&self, run_at: Timestamp, status: RunStatus) -> Locked<Run> {
        let (group_id, version) = (self.object.id, self.object.version);
        let completed_at = (status == RunStatus::Skipped).then(now);
        Run {
            id: RunId::next(),
            run_at,
            started_at: None,
            completed_at,
            group_id,
            version,
            running: 0,
            status,
            times: 1,
        }
        .insert()
    }

    pub(super) fn key_of<'a>(&'a self, member: &'a Member) -> &'a str {
        if member.workflow.is_some() { member.row_name.as_deref().unwrap_or(&self.object.name) } else { "" }
    }

    pub(super) fn describe_end(&self, run: &Run) -> String {
        format!("run {} of {} has {}", run.id, self.object, run.status.word())
    }
}
