//! Lookups, and the rows that they have loaded.

use xxhash_rust::xxh32::xxh32;

use super::ObjectId;
use crate::pg::{Index, Jsonb, Sight, Span, Timestamp, record};

record! {
    c"lookup": pub struct Lookup {
        pub refreshed_at: Timestamp,
        pub row_count: i64,
        pub lookup_id: ObjectId,
        pub refresh_every: Option<Span>,
        pub error: Option<String>,
    }
}

impl Lookup {
    pub const BY_ID: Index<Self> = Index::named(c"lookup_pkey");
}

record! {
    c"lookup_row": pub struct LookupRow {
        pub slot: i64,
        pub key: String,
        pub value: Jsonb,
    }
}

impl LookupRow {
    pub const BY_SLOT: Index<Self> = Index::named(c"lookup_row_pkey").with_shortcuts();

    /// It is stored, so the hash must never change.
    fn slot(lookup_id: ObjectId, key: &str) -> i64 {
        i64::from(lookup_id.0) << 32 | i64::from(xxh32(key.as_bytes(), 0))
    }

    pub fn new(lookup_id: ObjectId, key: &str, value: Jsonb) -> Self {
        Self { slot: Self::slot(lookup_id, key), key: key.to_owned(), value }
    }

    pub fn value_of(lookup_id: ObjectId, key: &str) -> Option<Jsonb> {
        let row =
            Self::BY_SLOT.seeing(Sight::Statement).find(&[&Self::slot(lookup_id, key), &key]).first()?;
        Some(row.into_row().value)
    }

    pub fn delete_of(lookup_id: ObjectId) {
        let first = i64::from(lookup_id.0) << 32;
        Self::BY_SLOT.find(&[]).above(&(first - 1)).up_to(&(first | i64::from(u32::MAX))).delete_all();
    }
}
