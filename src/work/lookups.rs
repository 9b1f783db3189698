//! Loading a lookup's query into its table. Readers see the old rows until the new ones commit.

use workflow_core::definition::excerpt;

use crate::catalog::{Object, check_key, check_name, define_lookup};
use crate::pg::{
    Bindings, Code, Error, Jsonb, OwnerSql, Param, Reckoning, Result, Shape, Span, Stored, Table, Variable,
    now,
};
use crate::store::{Entry, EntryKind, Lookup, LookupRow, lane};

struct NoInstance;

impl Bindings for NoInstance {
    fn value_of(&self, variable: Variable) -> Box<dyn Param> {
        match variable {
            Variable::Now => Box::new(now()),
            _ => Error::invalid("of the wf.* values, a lookup's query can read only wf.now").unwind(),
        }
    }
}

pub fn define(name: &str, query: &str, refresh_every: Option<Span>) -> Result<()> {
    check_name("name", name)?;
    let object = define_lookup(name, query)?;
    let lookup =
        Lookup { refreshed_at: now(), row_count: 0, lookup_id: object.id, refresh_every, error: None };
    lookup.upsert(&Lookup::BY_ID, &[&object.id])?;
    refresh(&object)
}

pub fn lock(id: i32) -> Result<Stored<Lookup>> {
    Lookup::BY_ID
        .find(&[&id])
        .lock()
        .ok_or_else(|| Error::new(Code::NOT_FOUND, "the lookup has been dropped"))
}

pub fn refresh(object: &Object) -> Result<()> {
    object.require_released()?;
    let mut lookup = lock(object.id)?;
    // It may have been defined again while its lock was waited for.
    let (query, owner) = Object::by_id(object.id)?.query()?;
    let in_context = |error: Error| error.with_context(format!("the query of {object}"));
    let query = OwnerSql::compile(&query, Shape::Rows, &owner).map_err(in_context)?;
    let names = query.column_names();
    let column = names.first().ok_or_else(|| Error::invalid("the query must return a column"))?;
    query.check_column_names()?;
    LookupRow::delete_of(object.id);
    lookup.row_count = 0;
    let add = |value: Jsonb| {
        let key = value
            .get_text(column)
            .ok_or_else(|| Error::invalid(format!("key column \"{column}\" has a null")))?;
        check_key("a lookup's key", &key)?;
        lookup.row_count += 1;
        let repeated = || Error::invalid(format!("key \"{}\" occurs more than once", excerpt(&key)));
        LookupRow::new(object.id, &key, value)
            .insert_unless_taken(&LookupRow::BY_SLOT)
            .map(drop)
            .ok_or_else(repeated)
    };
    query.for_each(&owner, &NoInstance, add).map_err(in_context)?;
    lookup.refreshed_at = now();
    conclude(lookup, None)
}

/// Records how a refresh has ended, and arranges the next.
pub fn conclude(mut lookup: Stored<Lookup>, error: Option<String>) -> Result<()> {
    lookup.error = error;
    lookup.save();
    Entry::in_lane(lookup.lookup_id, "", lane::JOB).iter().for_each(|entry| _ = entry.delete());
    if let Some(period) = lookup.refresh_every {
        let zone = Object::by_id(lookup.lookup_id)?.query()?.1.environment.zone()?;
        let next = Reckoning { zone, has_calendar_days: false }.after(now(), period);
        Entry::for_object(EntryKind::Refresh, lookup.lookup_id).due(next).add();
    }
    Ok(())
}
