//! Waking, at a commit, the connections that wait for a change. Many things share each bell, so one may ring
//! for nothing, and without shared memory none rings at all.

use std::cell::Cell;

use pgrx::pg_sys;

use super::database::hears_of_writes;
use super::{
    Database, Interval, Result, after_each_transaction, check_for_interrupts, in_scratch_memory,
    is_preloaded, real_clock, shared,
};

const COUNT: usize = 1024;
const WORD: usize = u64::BITS as usize;

shared!(static BELLS: [pg_sys::ConditionVariable; COUNT] = [silent(); COUNT]);

thread_local! {
    /// A bit for each that this transaction is to ring.
    static PENDING: [Cell<u64>; COUNT / WORD] = const { [const { Cell::new(0) }; _] };
    static RINGING: () = after_each_transaction(ring_if_committed);
    /// They have locks of their own.
    static FIRST: *mut pg_sys::ConditionVariable = match is_preloaded() {
        true => BELLS.exclusive().0.as_mut_ptr(),
        false => Box::leak(Box::new([silent(); COUNT])).as_mut_ptr(),
    };
}

fn silent() -> pg_sys::ConditionVariable {
    let mut variable = pg_sys::ConditionVariable::default();
    // SAFETY: it holds no address, so it may be moved.
    unsafe { pg_sys::ConditionVariableInit(&mut variable) };
    variable
}

fn ring_if_committed(has_committed: bool) {
    PENDING.with(|pending| {
        for (index, word) in pending.iter().enumerate() {
            let mut bits = word.take();
            while bits != 0 && has_committed {
                let bell = Bell(index * WORD + bits.trailing_zeros() as usize);
                // SAFETY: it lasts as long as the process.
                unsafe { pg_sys::ConditionVariableBroadcast(bell.variable()) };
                bits &= bits - 1;
            }
        }
    });
}

#[derive(Clone, Copy)]
pub struct Bell(usize);

impl Bell {
    pub fn reserve() {
        reserve_shared_memory();
    }

    pub fn of(id: i64) -> Self {
        Self((id as usize).wrapping_add(Database::current().number() as usize * 61) % COUNT)
    }

    fn variable(self) -> *mut pg_sys::ConditionVariable {
        FIRST.with(|first| first.wrapping_add(self.0))
    }

    pub fn ring_at_commit(self) {
        RINGING.with(|()| ());
        PENDING.with(|pending| pending[self.0 / WORD].update(|bits| bits | 1 << (self.0 % WORD)));
    }

    /// Looks, and again at each ring, until `look` answers or that much real time has passed.
    pub fn wait_for<T>(self, timeout: Interval, look: impl Fn() -> Result<Option<T>>) -> Result<Option<T>> {
        // Nor does a prepared transaction ring.
        let between_looks = Interval::milliseconds(if hears_of_writes() { 200 } else { 5 });
        let end = real_clock() + timeout;
        // SAFETY, for all three: the variable lasts as long as the process.
        unsafe { pg_sys::ConditionVariablePrepareToSleep(self.variable()) };
        let _listening = scopeguard::guard((), |()| unsafe {
            pg_sys::ConditionVariableCancelSleep();
        });
        loop {
            let left = end - real_clock();
            match in_scratch_memory(&look)? {
                None if left > Interval(0) => check_for_interrupts(),
                answer => return Ok(answer),
            }
            let (variable, milliseconds) = (self.variable(), (left.min(between_looks).0 + 999) / 1000);
            unsafe {
                checked!(ConditionVariableTimedSleep(variable, milliseconds, pg_sys::PG_WAIT_EXTENSION))
            }?;
        }
    }
}
