//! A file in which a worker names the entry that it is running. Only a worker that crashes leaves one.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::pg::{Database, Role, process};
use crate::store::EntryId;

/// Relative to the data directory. It survives a restart, and backups leave it out.
const FOLDER: &str = "pg_stat_tmp";

/// Its worker holds a lock on it for as long as it lives.
pub struct Marker {
    file: File,
    path: PathBuf,
}

fn prefix(owner: Role) -> String {
    format!("workflow_engine.{}.{}.", Database::current().number(), owner.number())
}

impl Marker {
    pub fn create(owner: Role) -> io::Result<Self> {
        let path = format!("{FOLDER}/{}{}", prefix(owner), std::process::id());
        let file = File::create(&path)?;
        file.lock()?;
        process::remove_at_exit(&path);
        Ok(Self { file, path: path.into() })
    }

    /// Those that an owner's crashed workers have left.
    pub fn abandoned(owner: Role) -> Vec<Self> {
        let files = fs::read_dir(FOLDER).into_iter().flatten().flatten();
        let owners = files.filter(|file| file.file_name().to_string_lossy().starts_with(&prefix(owner)));
        let markers =
            owners.filter_map(|it| Some(Self { file: File::open(it.path()).ok()?, path: it.path() }));
        markers.filter(|marker| marker.file.try_lock().is_ok()).collect()
    }

    /// A full disk only loses the count of a crash.
    pub fn write(&self, entry_id: Option<EntryId>) {
        _ = self.file.write_at(&entry_id.map_or(0, |id| id.0).to_ne_bytes(), 0);
    }

    pub fn entry_id(&self) -> Option<EntryId> {
        let mut bytes = [0; 8];
        self.file.read_exact_at(&mut bytes, 0).ok().map(|()| EntryId(i64::from_ne_bytes(bytes)))
    }

    pub fn remove(self) {
        _ = fs::remove_file(self.path);
    }
}
