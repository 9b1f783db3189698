//! A worker's or a scout's own standing in the pool.

use crate::catalog::check_schema_version;
use crate::pg::{Result, is_installed, is_subscriber, process};
use crate::pool::{Activity, Pool, Process};
use crate::settings::workers_enabled_here;

#[derive(Clone, Copy)]
pub struct OwnProcess {
    pub number: usize,
    pub latch: process::Latch,
}

impl OwnProcess {
    /// None if a new launcher has given it away.
    pub fn in_pool(self, pool: &mut Pool) -> Option<&mut Process> {
        pool.processes[self.number].as_mut().filter(|process| process.latch == Some(self.latch))
    }
}

/// None if this database is to be served. It needs a transaction.
pub fn reason_to_leave() -> Result<Option<Activity>> {
    if !is_installed() {
        return Ok(Some(Activity::Unneeded));
    }
    if !workers_enabled_here()? {
        return Ok(Some(Activity::SwitchedOff));
    }
    check_schema_version().map(|()| is_subscriber().then_some(Activity::SwitchedOff))
}
