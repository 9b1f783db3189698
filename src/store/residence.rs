//! The databases in which an object has been seen, by which a copy is told from its original.

use super::ObjectId;
use crate::pg::{Database, Index, Result, Sight, Table, Timestamp, real_clock, record, rows};

record! {
    /// Rows are only added, so that callers who see an object first at the same time do not wait for each other.
    c"residence": pub struct Residence {
        pub system_id: i64,
        pub database_id: i64,
        pub seen_at: Timestamp,
        pub object_id: ObjectId,
        pub is_copy: bool,
    }
}

/// Whether the database `$2` is there and is no template, and the object `$1` has pending work.
const IS_COPY: &str = "
    select exists (select from pg_database where oid = $2::oid and not datistemplate)
       and (exists (select from workflow_engine.agenda where scope_id = $1 and kind <> 'expire')
            or exists (select from workflow_engine.instance where workflow_id = $1 and status not in ('completed', 'awaited')))";

impl Residence {
    fn of(object_id: ObjectId) -> Vec<Self> {
        let all =
            Index::<Self>::named(c"residence_by_object").seeing(Sight::Latest).find(&[&object_id]).all();
        all.into_iter().map(|row| row.into_row()).collect()
    }

    fn is_here(&self) -> bool {
        (self.system_id, self.database_id) == Database::current().address()
    }

    /// Whether it is a copy that waits to be adopted. None if it has not been seen in this database.
    pub fn verdict(object_id: ObjectId) -> Option<bool> {
        Self::of(object_id).iter().filter(|it| it.is_here()).map(|it| it.is_copy).min()
    }

    /// The verdict that it would get now.
    pub fn judge(object_id: ObjectId) -> Result<bool> {
        let last = Self::of(object_id).pop().filter(|it| it.system_id == Database::current().address().0);
        let Some(last) = last else { return Ok(false) };
        Ok(rows(IS_COPY, &[&object_id, &last.database_id], |row| row.next())?[0])
    }

    pub fn add(object_id: ObjectId, is_copy: bool) {
        let (system_id, database_id) = Database::current().address();
        Self { system_id, database_id, seen_at: real_clock(), object_id, is_copy }.insert();
    }
}
