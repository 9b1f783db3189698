//! The steps that are under way. Their SQL can call the engine again, and such a call finds them here.

use std::cell::RefCell;

use super::{FollowUps, describe};
use crate::catalog::Object;
use crate::pg::{Result, error};
use crate::store::{Instance, InstanceId};

thread_local!(static STEPPING: RefCell<Vec<(InstanceId, FollowUps)>> = RefCell::default());

/// Whether this call comes from inside the instance's own step.
pub fn is_stepping(instance_id: InstanceId) -> bool {
    STEPPING.with_borrow(|steps| steps.iter().any(|step| step.0 == instance_id))
}

/// Those of the step that this call comes from, if any.
pub fn outer_follow_ups() -> Option<FollowUps> {
    STEPPING.with_borrow(|steps| steps.last().map(|step| step.1.clone()))
}

/// While it lives, the instance counts as taking a step.
pub struct Stepping(InstanceId);

impl Stepping {
    pub fn begin(object: &Object, instance: &Instance, follow_ups: &FollowUps) -> Result<Self> {
        if is_stepping(instance.id) {
            return Err(error!(
                WRONG_STATUS,
                "{} cannot be changed that way from inside its own step",
                describe(object, &instance.key)
            ));
        }
        STEPPING.with_borrow_mut(|steps| steps.push((instance.id, follow_ups.clone())));
        Ok(Self(instance.id))
    }
}

impl Drop for Stepping {
    fn drop(&mut self) {
        STEPPING.with_borrow_mut(|steps| steps.retain(|step| step.0 != self.0));
    }
}
