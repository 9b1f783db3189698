//! An object's owner and grants are those of its *anchor*, an empty materialized view.

use super::ObjectId;
use crate::pg::{EpochCache, Relation, TablePrivilege, words};

words! {
    #[strum(ascii_case_insensitive)]
    pub enum Privilege {
        Read,
        Start,
        Send,
        Work,
        Operate,
    }
}

impl Privilege {
    /// Each is kept as a privilege that means nothing else on an anchor.
    pub fn on_anchor(self) -> TablePrivilege {
        match self {
            Self::Read => TablePrivilege::Select,
            Self::Start => TablePrivilege::Insert,
            Self::Send => TablePrivilege::Update,
            Self::Work => TablePrivilege::References,
            Self::Operate => TablePrivilege::Trigger,
        }
    }
}

pub fn anchor_name(object_id: ObjectId) -> String {
    format!("object_{object_id}")
}

/// None once the object has been dropped. A restore populates it last.
pub fn anchor_of(object_id: ObjectId) -> Option<Relation> {
    thread_local!(static KNOWN: EpochCache<Vec<(ObjectId, Option<Relation>)>> = EpochCache::default());
    KNOWN.with(|known| known.get(object_id, || Relation::named(&anchor_name(object_id))))
}
