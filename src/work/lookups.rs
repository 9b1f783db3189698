//! Loading a lookup's query into its table. Readers see the old rows until the new ones commit.

use workflow_core::definition::excerpt;

use crate::catalog::{Object, VARIABLES, Variable, check_key, check_name, define_lookup};
use crate::clock::now;
use crate::pg::{
    Bindings, BoundSql, Error, Jsonb, Locked, OwnerSql, Param, Reckoning, Result, Shape, Span, Stored, error,
};
use crate::store::{Entry, Failure, Lane, Lookup, LookupRow, ObjectId, Purpose};

struct NoInstance;

impl Bindings for NoInstance {
    fn value_of(&self, variable: usize) -> Box<dyn Param> {
        match Variable::from_repr(variable) {
            Some(Variable::Now) => Box::new(now()),
            _ => error!(INVALID, "of the wf.* values, a lookup's query can read only wf.now").unwind(),
        }
    }

    fn have_secrets(&self) -> bool {
        false
    }
}

pub fn define(name: &str, query: &str, refresh_every: Option<Span>) -> Result<()> {
    check_name("name", name)?;
    let object = define_lookup(name, query)?;
    let lookup =
        Lookup { refreshed_at: now(), row_count: 0, lookup_id: object.id, refresh_every, error: None };
    Lookup::BY_ID.find(&[&object.id]).upsert(lookup)?;
    refresh(&object)
}

fn lock(id: ObjectId) -> Result<Locked<Lookup>> {
    Lookup::BY_ID.find(&[&id]).lock().ok_or_else(|| error!(NOT_FOUND, "the lookup has been dropped"))
}

pub fn refresh(object: &Object) -> Result<()> {
    object.require_released()?;
    let mut lookup = lock(object.id)?;
    // It may have been defined again while its lock was waited for.
    let (query, owner) = Object::by_id(object.id)?.query()?;
    let in_context = |error: Error| error.with_context(format!("the query of {object}"));
    let query = OwnerSql::compile(&query, Shape::Rows, &owner, &VARIABLES).map_err(in_context)?;
    let names = query.column_names();
    let column = names.first().ok_or_else(|| error!(INVALID, "the query must return a column"))?;
    query.check_column_names()?;
    LookupRow::delete_of(object.id);
    lookup.row_count = 0;
    let add = |value: Jsonb| {
        let key =
            value.get_text(column).ok_or_else(|| error!(INVALID, "key column \"{column}\" has a null"))?;
        check_key("a lookup's key", &key)?;
        lookup.row_count += 1;
        let repeated = || error!(INVALID, "key \"{}\" occurs more than once", excerpt(&key));
        LookupRow::BY_SLOT
            .insert_unless_taken(LookupRow::new(object.id, &key, value))
            .map(drop)
            .ok_or_else(repeated)
    };
    BoundSql { sql: &query, owner: &owner, bindings: &NoInstance, is_secret: false }
        .for_each(add)
        .map_err(in_context)?;
    lookup.refreshed_at = now();
    conclude(lookup, None)
}

/// The old rows stay, and the lookup shows the error.
pub fn refresh_has_failed(entry: &Stored<Entry>, failure: &Failure) -> Result<()> {
    let lookup = lock(Object::by_id(entry.workflow_id)?.id)?;
    if entry.is_current() { conclude(lookup, Some(failure.message.clone())) } else { Ok(()) }
}

/// Records how a refresh has ended, and arranges the next.
fn conclude(mut lookup: Locked<Lookup>, error: Option<String>) -> Result<()> {
    lookup.error = error;
    lookup.save();
    Entry::in_lane(lookup.lookup_id, "", Lane::Job).iter().for_each(|entry| _ = entry.delete());
    if let Some(period) = lookup.refresh_every {
        let zone = Object::by_id(lookup.lookup_id)?.query()?.1.environment.zone()?;
        let next = Reckoning { zone, has_calendar_days: false }.after(now(), period);
        Entry::for_object(Purpose::Refresh, lookup.lookup_id).due(next).add();
    }
    Ok(())
}
