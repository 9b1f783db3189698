//! The data with which unfinished instances were registered, for `unique_data`.

use super::{Instance, InstanceId, ObjectId};
use crate::pg::{Index, Jsonb, Result, Stored, Table, record};

record! {
    c"registration": pub struct Registration {
        pub data_hash: i64,
        /// Those that must be unique compete for the slots from 0 down. Others have their instance's id.
        pub slot: i64,
        pub instance_id: InstanceId,
        pub workflow_id: ObjectId,
        pub data: Jsonb,
    }
}

impl Registration {
    const BY_HASH: Index<Self> = Index::named(c"registration_pkey");

    /// If it must be unique and is not, returns the instance that has equal data.
    pub fn add(instance: &mut Instance, data: &Jsonb, unique: bool) -> Result<Option<InstanceId>> {
        let (workflow_id, data_hash, instance_id) = (instance.workflow_id, data.hash(), instance.id);
        instance.data_hash = Some(data_hash);
        let in_slot = |slot| Self { data_hash, slot, instance_id, workflow_id, data: data.clone() };
        if !unique {
            in_slot(instance_id.0).insert();
            return Ok(None);
        }
        loop {
            let mut slot = 0;
            let equal = Self::BY_HASH.find(&[&workflow_id, &data_hash]).find_map(|other| {
                slot = slot.min(other.slot - 1);
                (other.data == *data).then_some(other.instance_id)
            });
            if equal.is_some() || Self::BY_HASH.insert_unless_taken(in_slot(slot)).is_some() {
                return Ok(equal);
            }
            Self::BY_HASH.find(&[&workflow_id, &data_hash, &slot]).wait_for_rival()?;
        }
    }

    pub fn remove(instance: &mut Instance) {
        let Some(hash) = instance.data_hash.take() else { return };
        let shared = Self::BY_HASH.find(&[&instance.workflow_id, &hash, &instance.id]).first();
        let own = shared.or_else(|| {
            let is_own = |row: Stored<Self>| (row.instance_id == instance.id).then_some(row);
            Self::BY_HASH.find(&[&instance.workflow_id, &hash]).up_to(&0_i64).find_map(is_own)
        });
        own.inspect(|own| _ = own.delete());
    }
}
