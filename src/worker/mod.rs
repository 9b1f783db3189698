//! The background processes. The launcher keeps a bounded pool, in which each worker serves one owner in one
//! database, and a scout looks through a database for work that woke nobody.

mod allocation;
mod launcher;
mod marker;
mod own;
mod scout;
mod tenant;

use self::own::OwnProcess;
use crate::pg::{Result, Transactions, process};
use crate::pool::with_pool;
use crate::settings::WORKER_SYNCHRONOUS_COMMIT;

pub fn register_launcher() {
    process::register("launcher", "workflow_engine_launcher");
}

#[unsafe(no_mangle)]
extern "C-unwind" fn workflow_engine_launcher(_: usize) {
    process::run_process(|| WORKER_SYNCHRONOUS_COMMIT.get(), launcher::run);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn workflow_engine_worker(number: usize) {
    process::run_process(|| WORKER_SYNCHRONOUS_COMMIT.get(), |transactions| join_pool(transactions, number));
}

fn join_pool(transactions: &Transactions, number: usize) -> Result<()> {
    let own = OwnProcess { number, latch: process::Latch::own() };
    let process = with_pool(|pool| {
        let process = pool.processes[number].as_mut().filter(|process| process.latch.is_none())?;
        process.latch = Some(own.latch);
        Some(*process)
    });
    let Some(process) = process else { return Ok(()) };
    let last = match process.tenant.owner {
        Some(owner) => tenant::serve(transactions, own, &process, owner)?,
        None => scout::look_through(transactions, process.tenant.database)?,
    };
    with_pool(|pool| own.in_pool(pool).map(|process| process.activity = last));
    Ok(())
}
