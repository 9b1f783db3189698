//! The idempotency keys that have been used with a workflow and key.

use super::{EntryId, Instance, InstanceId, ObjectId};
use crate::pg::{Error, Index, Result, Stored, error, record};

record! {
    c"idempotency": pub struct Idempotency {
        /// None if the call came before the instance.
        pub instance_id: Option<InstanceId>,
        pub entry_id: Option<EntryId>,
        pub workflow_id: ObjectId,
        pub key: String,
        pub name: String,
        /// What it was used for. Release 0.1 left it None.
        pub event: Option<String>,
    }
}

impl Idempotency {
    const BY_ENTRY: Index<Self> = Index::named(c"idempotency_by_entry");
    const BY_NAME: Index<Self> = Index::named(c"idempotency_pkey");

    /// Completes a use that this transaction has recorded.
    pub fn amend(workflow_id: ObjectId, key: &str, name: &str, change: impl FnOnce(&mut Self)) {
        Self::find(workflow_id, key, name).and_then(|used| used.update(change));
    }

    pub fn find(workflow_id: ObjectId, key: &str, name: &str) -> Option<Stored<Self>> {
        Self::BY_NAME.find(&[&workflow_id, &key, &name]).first()
    }

    /// Records this use, or returns the one that came first, waiting for its transaction.
    pub fn record(self) -> Result<Option<Stored<Self>>> {
        loop {
            if let Some(first) = Self::find(self.workflow_id, &self.key, &self.name) {
                return match first.event.as_ref().filter(|&event| Some(event) != self.event.as_ref()) {
                    Some(other) => Err(self.taken_by(other)),
                    None => Ok(Some(first)),
                };
            }
            if Self::BY_NAME.insert_unless_taken(self.clone()).is_some() {
                return Ok(None);
            }
            Self::BY_NAME.find(&[&self.workflow_id, &self.key, &self.name]).wait_for_rival()?;
        }
    }

    fn taken_by(&self, event: &str) -> Error {
        let other =
            event.strip_prefix("wf.").map_or_else(|| format!("event \"{event}\""), |it| format!("wf_{it}"));
        error!(EXISTS, "idempotency key \"{}\" has already been used for {other}", self.name)
            .with_hint("A key stands for one request. Give this one a key of its own.")
    }

    /// An event has been sent to an alias before that had an instance. Its idempotency key now counts for the real key
    /// too, unless another event has used it there.
    pub fn is_repeat_for(instance: &Instance, entry_id: EntryId) -> bool {
        let Some(used) = Self::BY_ENTRY.find(&[&entry_id]).first() else { return false };
        let real = Self { instance_id: Some(instance.id), key: instance.key.clone(), ..used.into_row() };
        real.record().is_ok_and(|first| first.is_some_and(|first| first.entry_id != Some(entry_id)))
    }

    /// After its event has been cancelled, or has been held too long.
    pub fn free(entry_id: EntryId) {
        Self::BY_ENTRY.find(&[&entry_id]).delete_all();
    }

    /// Before another instance takes over its key: those used before it existed are its own.
    pub fn settle_on(instance: &Instance) {
        Self::BY_NAME.find(&[&instance.workflow_id, &instance.key]).for_each(|used| {
            if used.instance_id.is_none() {
                used.update(|used| used.instance_id = Some(instance.holder_id()));
            }
        });
    }

    pub fn forget(instance: &Instance) {
        Self::BY_NAME.find(&[&instance.workflow_id, &instance.key]).for_each(|used| {
            if used.instance_id.map_or(instance.retired == 0, |id| id == instance.holder_id()) {
                used.delete();
            }
        });
    }
}
