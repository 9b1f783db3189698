//! The instances that have not finished, by how they stand. An index on that would end their HOT updates.

use super::{Completion, Instance, InstanceId, ObjectId};
use crate::pg::{Index, Param, Sight, Table, record, words};

words! {
    pub enum Standing {
        Unfinished,
        Failed,
        Stopped,
    }
}

record! {
    c"roster": pub struct Listing {
        pub instance_id: InstanceId,
        pub workflow_id: ObjectId,
        pub standing: Standing,
    }
}

impl Standing {
    fn of(completion: Option<Completion>) -> Option<Self> {
        match completion {
            None => Some(Self::Unfinished),
            Some(Completion::Finished) => None,
            Some(Completion::Failed) => Some(Self::Failed),
            Some(Completion::Stopped) => Some(Self::Stopped),
        }
    }
}

impl Listing {
    pub const IN_ORDER: Index<Self> = Index::named(c"roster_pkey");
    const BY_KEY: Index<Self> = Self::IN_ORDER.with_shortcuts().seeing(Sight::Latest);

    pub fn add(instance: &Instance) {
        let (instance_id, workflow_id) = (instance.id, instance.workflow_id);
        if let Some(standing) = Standing::of(instance.completion) {
            let row = Self { instance_id, workflow_id, standing }.insert();
            Self::BY_KEY.note_new(&[&workflow_id, &standing, &instance_id], &row);
        }
    }

    /// The caller has the instance's lock.
    pub fn remove(instance: &Instance, completion: Option<Completion>) {
        if let Some(standing) = Standing::of(completion) {
            let key: [&dyn Param; 3] = [&instance.workflow_id, &standing, &instance.id];
            Self::BY_KEY.find(&key).first().inspect(|row| _ = row.delete());
        }
    }
}
