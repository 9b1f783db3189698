//! When a connector has last asked for tasks. It is only in shared memory, since an idle one asks all the time.

use workflow_core::definition::CONNECTOR_KINDS;

use super::ObjectId;
use crate::pg::{Database, Interval, LockSpace, Timestamp, is_preloaded, real_clock, shared};

const RECENTLY: Interval = Interval::seconds(10);
const ROWS: usize = 512;

// Each row has the queues and workflows whose hashes fall there.
shared!(static ASKED: [[(i64, Timestamp); 8]; ROWS] = [[(0, Timestamp::EARLIEST); _]; _]);

fn key_of(queue: &str, workflow: Option<ObjectId>) -> (usize, i64) {
    let key = LockSpace::key_of((Database::current(), queue, workflow));
    (key as usize % ROWS, key)
}

/// None stands for all workflows.
pub fn note_claim(queue: &str, workflow: Option<ObjectId>) {
    if is_preloaded() && queue.split_once('.').is_some_and(|(kind, _)| CONNECTOR_KINDS.contains(&kind)) {
        let ((row, key), time) = (key_of(queue, workflow), real_clock());
        let notes = &mut ASKED.exclusive().0[row];
        *notes.iter_mut().min_by_key(|(it, time)| (*it != key, *time)).expect("it is not empty") =
            (key, time);
    }
}

pub fn is_asked_for(queue: &str, workflow: ObjectId) -> bool {
    let is_noted = |(row, key): (usize, i64)| {
        let notes = ASKED.share().0[row];
        notes.iter().any(|&(it, time)| it == key && time + RECENTLY > real_clock())
    };
    is_preloaded() && [Some(workflow), None].into_iter().any(|it| is_noted(key_of(queue, it)))
}
