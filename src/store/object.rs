//! Workflows, groups, suspensions, lookups, calendars and limits, with their versions.

use std::collections::BTreeSet;

use super::{ObjectId, anchor_of};
use crate::pg::{Index, Jsonb, Param, Sight, Stored, Timestamp, Uuid, record, words};

words! {
    /// `dispatch/object_kinds.rs` says what becomes of each.
    #[derive(strum::VariantArray)]
    pub enum ObjectKind {
        Workflow,
        Group,
        Suspension,
        Lookup,
        Calendar,
        Limit,
    }
}

record! {
    c"object": pub struct ObjectRow {
        pub id: ObjectId,
        pub kind: ObjectKind,
        pub name: String,
        pub version: i32,
        pub priority: i32,
        /// Its owner, for a restore to compare.
        pub owner_name: Option<String>,
        pub was_passed_to_superuser: bool,
        /// 0, but for a stand-in, which has the process id of its simulation and is never committed.
        pub simulation: i32,
    }
}

impl ObjectRow {
    pub fn by_id(id: ObjectId) -> Option<Stored<Self>> {
        Index::named(c"object_pkey").seeing(Sight::Latest).find(&[&id]).first()
    }

    /// A stand-in comes before its original.
    pub fn named(kind: ObjectKind, name: &str) -> Option<Stored<Self>> {
        Index::named(c"object_by_name").seeing(Sight::Latest).find(&[&kind, &name]).backward().first()
    }

    /// What a stand-in stands for.
    pub fn original(&self) -> Option<Stored<Self>> {
        let key: [&dyn Param; 3] = [&self.kind, &self.name, &0_i32];
        (self.simulation != 0)
            .then(|| Index::named(c"object_by_name").seeing(Sight::Latest).find(&key).first())?
    }

    /// Those whose anchor is missing.
    pub fn ownerless() -> Vec<Stored<Self>> {
        let mut all =
            Index::<Self>::named(c"object_pkey").seeing(Sight::Latest).find(&[]).above(&0_i32).all();
        all.retain(|row| anchor_of(row.id).is_none());
        all
    }

    pub fn all(kind: ObjectKind) -> Vec<Stored<Self>> {
        Index::named(c"object_by_name").seeing(Sight::Latest).find(&[&kind]).all()
    }
}

record! {
    c"version": pub struct Version {
        pub uuid: Uuid,
        pub object_id: ObjectId,
        pub number: i32,
        pub created_at: Timestamp,
        pub search_path: Option<String>,
        pub source: String,
        pub masked_source: Option<String>,
        pub param_defaults: Jsonb,
        pub secret_params: Vec<String>,
        pub settings: Option<Jsonb>,
        pub calendars: Option<Vec<String>>,
    }
}

record! {
    /// A version without its text.
    view of c"version": pub struct VersionHead {
        pub uuid: Uuid,
        pub search_path: Option<String>,
        pub settings: Option<Jsonb>,
        pub secret_params: Vec<String>,
    }
}

impl Version {
    pub const BY_NUMBER: Index<Self> = Index::named(c"version_pkey").seeing(Sight::Latest);

    /// The parameters that any version has made secret.
    pub fn secret_params(object_id: ObjectId) -> BTreeSet<String> {
        let heads =
            Index::<VersionHead>::named(c"version_pkey").seeing(Sight::Latest).find(&[&object_id]).all();
        heads.into_iter().flat_map(|head| head.into_row().secret_params).collect()
    }

    pub fn find(object_id: ObjectId, number: i32) -> Option<Stored<Self>> {
        Index::named(c"version_pkey").seeing(Sight::Latest).find(&[&object_id, &number]).first()
    }

    pub fn head(object_id: ObjectId, number: i32) -> Option<Stored<VersionHead>> {
        Index::named(c"version_pkey").seeing(Sight::Latest).find(&[&object_id, &number]).first()
    }
}

record! {
    c"workflow_row": pub struct WorkflowRow {
        pub workflow_id: ObjectId,
        pub name: String,
        pub params: Jsonb,
    }
}

impl WorkflowRow {
    pub const BY_NAME: Index<Self> = Index::named(c"workflow_row_pkey");
}

record! {
    c"suspension_target": pub struct SuspensionTarget {
        pub suspension_id: ObjectId,
        pub target_id: ObjectId,
        pub row_name: Option<String>,
    }
}

impl SuspensionTarget {
    pub fn on(target_id: ObjectId) -> Vec<Stored<Self>> {
        Index::named(c"suspension_target_by_target").seeing(Sight::Latest).find(&[&target_id]).all()
    }

    pub fn of(suspension_id: ObjectId) -> Vec<Stored<Self>> {
        Index::named(c"suspension_target_by_suspension").seeing(Sight::Latest).find(&[&suspension_id]).all()
    }
}
