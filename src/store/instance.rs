//! Instances. An instance's row is the one lock on all that it owns.

use std::cell::RefCell;

use either::Either;

use super::{EntryId, InstanceId, Item, LoopId, ObjectId};
use crate::clock::now;
use crate::pg::{
    Busy, Code, Index, Jsonb, Locked, Param, Sight, Stored, Table, Timestamp, Wait, check_for_interrupts,
    error, record, seeing, subtransaction, words,
};

words! {
    #[derive(Default)]
    pub enum Status {
        /// No instance, but an alias of one, or the lock on the events that are held for one.
        #[default]
        Awaited,
        Registered,
        Running,
        Paused,
        Completed,
    }
}

words! {
    pub enum Completion {
        Finished,
        Failed,
        Stopped,
    }
}

record! {
    #[derive(Default)]
    c"instance": pub struct Instance {
        pub id: InstanceId,
        pub retired: i64,
        pub created_at: Timestamp,
        pub workflow_id: ObjectId,
        pub scope_id: ObjectId,
        pub version: i32,
        /// No fewer than its held events.
        pub held: i32,
        pub key: String,
        pub status: Status,
        pub seq: i64,
        pub history_length: i64,
        pub updated_at: Timestamp,
        pub states: Vec<String>,
        /// Each history state that has a record, followed by the states that it recorded.
        pub recorded: Option<Vec<String>>,
        pub data: Jsonb,
        pub private: Option<Jsonb>,
        /// It is a problem flow or descends from one, so its problems start no flow.
        pub in_flow: bool,
        /// A group's run may be waiting for it.
        pub watched: bool,
        pub has_loops: bool,
        /// A state may own the problem of a migration.
        pub is_migrating: bool,
        pub completion: Option<Completion>,
        pub completed_at: Option<Timestamp>,
        pub output: Option<Jsonb>,
        pub reason: Option<String>,
        /// The enqueued event that has failed, which later ones wait for.
        pub blocker: Option<EntryId>,
        pub parent_id: Option<InstanceId>,
        pub loop_id: Option<LoopId>,
        pub item_no: Option<i32>,
        /// Set while it has a `Registration`.
        pub data_hash: Option<i64>,
        pub row_name: Option<String>,
        /// The values of its row, as they were when it was created.
        pub params: Option<Jsonb>,
        /// It was paused by name, so its parent's resume passes it over.
        pub has_own_pause: bool,
        /// The computed values of the top level's retry policy.
        pub terms: Option<Jsonb>,
        /// The timers of active states that had no time, so that a migration can tell them from fired ones.
        pub unarmed: Option<Vec<String>>,
        /// Set for a row that only gives its key to that instance.
        pub alias_of: Option<InstanceId>,
        pub alias_count: Option<i32>,
        /// For a restore, which puts the others on the roster.
        pub is_listed: bool,
    } then remember
}

record! {
    /// What is needed to list instances.
    view of c"instance": pub struct InstanceOutline {
        pub id: InstanceId,
        pub scope_id: ObjectId,
        pub key: String,
        pub status: Status,
        pub completion: Option<Completion>,
    }
}

impl InstanceOutline {
    pub const BY_ID: Index<Self> = Index::named(c"instance_pkey");
    pub const BY_WORKFLOW: Index<Self> = Index::named(c"instance_by_workflow");
}

thread_local! {
    /// The id and the key of the instance that was written last, so that it is read only when it is wanted.
    static LAST_WRITTEN: RefCell<(InstanceId, String)> = const { RefCell::new((InstanceId(0), String::new())) };
}

type Taken = std::result::Result<Option<Locked<Instance>>, Busy>;

impl Instance {
    pub const BY_ID: Index<Self> = Index::named(c"instance_pkey").with_shortcuts();
    pub const BY_ITEM: Index<Self> = Index::named(c"instance_by_item");
    pub const BY_KEY: Index<Self> = Index::named(c"instance_by_key").with_shortcuts();

    pub fn awaited(workflow_id: ObjectId, scope_id: ObjectId, version: i32, key: &str) -> Self {
        Self {
            id: InstanceId::next(),
            created_at: now(),
            workflow_id,
            scope_id,
            version,
            key: key.to_owned(),
            status: Status::Awaited,
            updated_at: now(),
            ..Default::default()
        }
    }

    /// None if another instance has the key.
    pub fn add(self) -> Option<Locked<Self>> {
        let row = Self::BY_KEY.insert_unless_taken(self)?;
        Self::BY_KEY.note_new(&[&row.workflow_id, &row.key, &row.retired], &row);
        Self::BY_ID.note_new(&[&row.id], &row);
        Some(row)
    }

    pub fn is_live(&self) -> bool {
        matches!(self.status, Status::Running | Status::Paused)
    }

    pub fn note_unarmed(&mut self, state: &str, number: usize) {
        self.unarmed.get_or_insert_default().push(format!("{number}:{state}"));
    }

    /// The numbers of a state's timers that had no time.
    pub fn unarmed_in(&self, state: &str) -> impl Iterator<Item = usize> {
        let marks = self.unarmed.iter().flatten().filter_map(|mark| mark.split_once(':'));
        marks.filter(move |mark| mark.1 == state).filter_map(|mark| mark.0.parse().ok())
    }

    /// Whether it had no time.
    pub fn take_unarmed(&mut self, state: &str, number: usize) -> bool {
        let (mark, marks) = (format!("{number}:{state}"), self.unarmed.as_mut());
        marks.and_then(|marks| marks.extract_if(.., |it| *it == mark).next()).is_some()
    }

    pub fn forget_unarmed(&mut self, state: &str) {
        self.unarmed
            .iter_mut()
            .for_each(|marks| marks.retain(|it| it.split_once(':').is_some_and(|it| it.1 != state)));
        self.unarmed.take_if(|marks| marks.is_empty());
    }

    /// Why a completed instance has not finished.
    pub fn failure(&self) -> Option<String> {
        match (self.completion?, &self.reason) {
            (Completion::Finished, _) => None,
            (Completion::Stopped, Some(reason)) => Some(format!("stopped: {reason}")),
            (Completion::Stopped, None) => Some("stopped".to_owned()),
            (Completion::Failed, _) => Some(format!("ended in state \"{}\"", self.states.join("\", \""))),
        }
    }

    pub fn by_id(id: InstanceId) -> Option<Stored<Self>> {
        Self::own(id).map(Stored::into_stored).or_else(|| Self::BY_ID.find(&[&id]).first())
    }

    /// For whoever only writes to it, and so has no reason to fail because it has changed.
    pub fn addressee(find: impl FnOnce() -> Option<Stored<Self>>) -> Option<Stored<Self>> {
        seeing(Sight::Latest, find)
    }

    /// Also those that a retry has replaced, and one that its parent has yet to hear of.
    pub fn made_for(item: &Item) -> Vec<Stored<Self>> {
        Self::BY_ITEM.seeing(Sight::Latest).find(&[&item.loop_id, &item.item_no]).all()
    }

    /// The newest that has had this key or alias.
    pub fn newest(workflow_id: ObjectId, key: &str) -> Option<Stored<Self>> {
        let row = Self::own_newest(workflow_id, key)
            .map(Stored::into_stored)
            .or_else(|| Self::BY_KEY.find(&[&workflow_id, &key, &0_i64]).first())?;
        row.alias_of.map_or(Some(row), Self::by_id)
    }

    /// Its own rows, oldest first.
    pub fn aliases(&self) -> Vec<Stored<Self>> {
        self.alias_count.map_or_else(Vec::new, |_| Index::named(c"instance_by_alias").find(&[&self.id]).all())
    }

    /// The instance whose key it is.
    pub fn holder_id(&self) -> InstanceId {
        self.alias_of.unwrap_or(self.id)
    }

    pub fn wait_for_id(id: InstanceId) -> Option<Locked<Self>> {
        Self::lock_by_id(id, Wait::Yes).ok().flatten()
    }

    pub fn wait_for_newest(workflow_id: ObjectId, key: &str) -> Option<Locked<Self>> {
        Self::lock_newest(workflow_id, key, Wait::Yes).ok().flatten()
    }

    pub fn lock_by_id(id: InstanceId, wait: Wait) -> Taken {
        match Self::own(id) {
            Some(own) => Ok(Some(own)),
            None => Self::BY_ID.find(&[&id]).lock_first(wait),
        }
    }

    pub fn lock_newest(workflow_id: ObjectId, key: &str, wait: Wait) -> Taken {
        let address: [&dyn Param; 3] = [&workflow_id, &key, &0_i64];
        let may_change_hands = |row: &Self| matches!(row.status, Status::Awaited | Status::Completed);
        // An alias is taken over only under its holder's lock.
        let has_key = |row: &Self| match row.key == key {
            true => row.retired == 0 && row.alias_of.is_none(),
            false => {
                row.is_live()
                    || Self::BY_KEY.find(&address).first().is_some_and(|it| it.alias_of == Some(row.id))
            }
        };
        loop {
            let row = match Self::own_newest(workflow_id, key) {
                Some(own) => Some(Either::Right(own)),
                None => Self::BY_KEY.find(&address).lock_first_unless(wait, may_change_hands)?,
            };
            let holder = match row {
                None => return Ok(None),
                Some(Either::Right(row)) if has_key(&row) => return Ok(Some(row)),
                Some(row) => {
                    Self::lock_if(row.either(|it| it.holder_id(), |it| it.holder_id()), wait, has_key)?
                }
            };
            if holder.is_some() {
                return Ok(holder);
            }
            check_for_interrupts();
        }
    }

    /// A lock that has been waited for in vain is let go. Waiting for the next one with it could deadlock.
    fn lock_if(id: InstanceId, wait: Wait, is_wanted: impl Fn(&Self) -> bool) -> Taken {
        let lock = |wait| -> Taken { Ok(Self::lock_by_id(id, wait)?.filter(|row| is_wanted(row))) };
        match lock(Wait::No) {
            Err(Busy) if wait == Wait::Yes => {
                match subtransaction(|| {
                    lock(wait)?.map(drop).ok_or_else(|| error!(SUPERSEDED, "its key has changed hands"))
                }) {
                    Ok(()) => lock(wait),
                    Err(error) if error.code() == Code::SUPERSEDED => Ok(None),
                    Err(error) => error.unwind(),
                }
            }
            outcome => outcome,
        }
    }

    fn remember(&self) {
        self.id.bell().ring_at_commit();
        LAST_WRITTEN.with_borrow_mut(|(id, key)| {
            *id = self.id;
            key.clone_from(&self.key);
        });
    }

    fn own(id: InstanceId) -> Option<Locked<Self>> {
        LAST_WRITTEN.with_borrow(|last| last.0 == id).then(Self::last_written)?.filter(|it| it.id == id)
    }

    fn own_newest(workflow_id: ObjectId, key: &str) -> Option<Locked<Self>> {
        let own = LAST_WRITTEN.with_borrow(|last| last.1 == key).then(Self::last_written)?;
        own.filter(|it| it.workflow_id == workflow_id && it.retired == 0 && it.key == key)
    }
}
