//! Throwaway clusters, a database for each test, and a connection that speaks in the manual's words.
//!
//! Most tests start with `TestDb::with_workflow`: a database in a shared cluster without workers, whose clock
//! stands at 2030-01-01 00:00 UTC until the test moves it. `TestDb::with_workers` starts a private cluster.

mod cluster;
mod connection;
mod database;
mod gate;
mod isolation;
mod sources;
mod work;
mod workflows;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

pub use cluster::{Cluster, run_script, scratch_folder};
pub use connection::{Connection, quote};
pub use database::TestDb;
pub use gate::Gate;
pub use isolation::ISOLATION_LEVELS;
pub use serde_json::{Value, json};
pub use sources::SourceFile;
pub use work::Claim;

/// Generous, because it is spent only by tests that fail.
const DEADLINE: Duration = Duration::from_secs(60);

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < DEADLINE, "gave up waiting until {what}");
        sleep(Duration::from_millis(20));
    }
}

/// Unlike `eprintln`, this is not hidden when the test passes.
pub fn skip(reason: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    let _ = writeln!(std::io::stderr(), "{reason}: skipping {test}");
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in {text:?}");
}

/// The files with this extension in a folder and below it, sorted.
pub fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display())) {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            files.push(path);
        }
    }
    files.sort();
    files
}
