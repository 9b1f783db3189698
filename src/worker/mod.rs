//! The background processes. The launcher keeps a bounded pool, in which each worker serves one owner in one
//! database, and a scout looks through a database for work that woke nobody.

mod launcher;
mod scout;
mod seating;
mod tenant;

use crate::pg::{Activity, Result, Transactions, process, with_pool};

#[unsafe(no_mangle)]
extern "C-unwind" fn workflow_engine_launcher(_: usize) {
    process::run_process(launcher::run);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn workflow_engine_worker(place: usize) {
    process::run_process(|transactions| take_seat(transactions, place));
}

fn take_seat(transactions: &Transactions, place: usize) -> Result<()> {
    let own = OwnSeat { place, latch: process::Latch::own() };
    let seat = with_pool(|pool| {
        let seat = pool.seats[place].as_mut().filter(|seat| seat.latch.is_none())?;
        seat.latch = Some(own.latch);
        Some(*seat)
    });
    let Some(seat) = seat else { return Ok(()) };
    let last = match seat.tenant.owner {
        Some(owner) => tenant::serve(transactions, own, &seat, owner)?,
        None => scout::look_through(transactions, seat.tenant.database)?,
    };
    with_pool(|pool| own.in_pool(pool).map(|seat| seat.activity = last));
    Ok(())
}

#[derive(Clone, Copy)]
struct OwnSeat {
    place: usize,
    latch: process::Latch,
}

impl OwnSeat {
    /// None if a new launcher has given it away.
    fn in_pool(self, pool: &mut crate::pg::Pool) -> Option<&mut crate::pg::Seat> {
        pool.seats[self.place].as_mut().filter(|seat| seat.latch == Some(self.latch))
    }
}

/// None if this database is to be served. It needs a transaction.
fn reason_to_leave() -> Result<Option<Activity>> {
    if !process::is_installed() {
        return Ok(Some(Activity::Unneeded));
    }
    if !crate::pg::settings::workers_enabled_here()? {
        return Ok(Some(Activity::SwitchedOff));
    }
    crate::pg::check_schema_version().map(|()| crate::pg::is_subscriber().then_some(Activity::SwitchedOff))
}
