//! The engine's clock.

use std::cell::Cell;

use crate::pg::{Timestamp, real_clock, time_setting, transaction_start};
use crate::settings::{FAKE_OUTAGE, refuse_fake_clock_beside_workers};

thread_local! {
    static ENTRY_TIME: Cell<Option<Timestamp>> = const { Cell::new(None) };
    static SIMULATED_TIME: Cell<Option<Timestamp>> = const { Cell::new(None) };
}

/// A simulation's time, or the value of `workflow_engine.fake_now`.
pub fn fake_now() -> Option<Timestamp> {
    if is_simulating() {
        return SIMULATED_TIME.get();
    }
    let time = time_setting()?;
    refuse_fake_clock_beside_workers().unwrap_or_else(|error| error.unwind());
    Some(time)
}

/// The time that a step sees: its agenda entry's, else its transaction's.
pub fn now() -> Timestamp {
    ENTRY_TIME.get().or_else(fake_now).unwrap_or_else(transaction_start)
}

/// The time that decides what is due. It moves on inside a transaction.
pub fn clock() -> Timestamp {
    fake_now().unwrap_or_else(real_clock)
}

pub fn at_time<T>(time: Timestamp, body: impl FnOnce() -> T) -> T {
    let _restore = scopeguard::guard(ENTRY_TIME.replace(Some(time)), |outer| ENTRY_TIME.set(outer));
    body()
}

/// Whether each entry runs as if at its own time.
pub fn is_replay() -> bool {
    is_simulating() || fake_now().is_some() && !FAKE_OUTAGE.get()
}

pub fn is_simulating() -> bool {
    SIMULATED_TIME.get().is_some()
}

/// A simulation lasts as long as its clock.
pub struct SimulatedClock(());

impl SimulatedClock {
    pub fn start() -> Self {
        SIMULATED_TIME.set(Some(now()));
        Self(())
    }

    pub fn set(&self, time: Timestamp) {
        SIMULATED_TIME.set(Some(time));
    }
}

impl Drop for SimulatedClock {
    fn drop(&mut self) {
        SIMULATED_TIME.set(None);
    }
}
