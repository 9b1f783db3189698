//! Lookups.

use super::arguments::longer_than_zero;
use super::gates::{reading, writing};
use crate::catalog::Object;
use crate::dispatch::object_kinds::drop_object;
use crate::pg::{Jsonb, Key, Result, Span, export};
use crate::store::{LookupRow, ObjectKind, Privilege};
use crate::work::lookups;

export!(writing: wf_define_lookup, wf_refresh_lookup, wf_drop_lookup);
export!(reading: wf_lookup);

fn wf_define_lookup(name: String, query: String, refresh_every: Option<Span>) -> Result<()> {
    longer_than_zero("refresh_every", refresh_every.map(Span::rough_length))?;
    lookups::define(&name, &query, refresh_every)
}

fn wf_lookup(name: String, Key(key): Key) -> Result<Option<Jsonb>> {
    Ok(LookupRow::value_of(Object::open(ObjectKind::Lookup, &name, Privilege::Read)?.id, &key))
}

fn wf_refresh_lookup(name: String) -> Result<()> {
    lookups::refresh(&*Object::open(ObjectKind::Lookup, &name, Privilege::Operate)?)
}

fn wf_drop_lookup(name: String) -> Result<()> {
    drop_object(ObjectKind::Lookup, &name, true)
}
