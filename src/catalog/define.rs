//! Creating, changing and dropping objects.

use std::collections::BTreeSet;
use std::iter::repeat_with;
use std::rc::Rc;

use workflow_core::definition::same_text;

use super::Object;
use super::installation::refuse_on_subscriber;
use super::object::ownerless;
use crate::clock::now;
use crate::pg::{
    AdvisoryLock, Environment, Identity, Jsonb, Result, Role, Table, Uuid, error, execute, execute_text,
    prevent_if_read_only, quote_identifier, rows,
};
use crate::store::{NAME_LOCKS, ObjectId, ObjectKind, ObjectRow, Residence, Version, anchor_name, anchor_of};

/// What a version is made from.
pub struct Source<'a> {
    pub text: &'a str,
    pub priority: i32,
    pub masked: Option<String>,
    pub param_defaults: Jsonb,
    pub secret_params: Vec<String>,
    /// Those that it names.
    pub calendars: BTreeSet<String>,
    /// For a text that has SQL.
    pub environment: Option<Environment>,
}

impl<'a> Source<'a> {
    pub fn plain(text: &'a str) -> Self {
        Self {
            text,
            priority: 0,
            masked: None,
            param_defaults: Jsonb::empty_object(),
            secret_params: Vec::new(),
            calendars: BTreeSet::new(),
            environment: None,
        }
    }

    pub(super) fn store(self, object_id: ObjectId, number: i32, search_path: Option<String>) {
        let version = Version {
            uuid: Uuid::random(),
            object_id,
            number,
            created_at: now(),
            search_path,
            source: self.text.to_owned(),
            masked_source: self.masked,
            param_defaults: self.param_defaults,
            secret_params: self.secret_params,
            calendars: Some(Vec::from_iter(self.calendars)).filter(|names| !names.is_empty()),
            settings: self.environment.as_ref().map(Environment::to_json),
        };
        version.insert();
    }
}

/// Checks that the current role may define that name, and holds off others who would. Returns whom its SQL
/// will run as.
pub(super) fn reserve(kind: ObjectKind, name: &str) -> Result<Role> {
    require_create()?;
    AdvisoryLock::for_transaction(NAME_LOCKS, (kind, name));
    let Some(existing) = Object::find(kind, name) else { return Ok(Role::current()) };
    existing.require_ownership()?;
    existing.note_sight()?;
    Ok(existing.owner().expect("it is not built in"))
}

pub(super) fn require_create() -> Result<()> {
    prevent_if_read_only();
    refuse_on_subscriber()?;
    if !Role::current().may_create_in_database() {
        return Err(error!(NO_RIGHT, "permission denied to define workflows in this database")
            .with_hint("It takes the CREATE privilege on the database."));
    }
    Ok(())
}

pub fn define_lookup(name: &str, query: &str) -> Result<Rc<Object>> {
    let environment = Environment::configured_for(reserve(ObjectKind::Lookup, name)?, None)?;
    define_object(ObjectKind::Lookup, name, Source { environment: Some(environment), ..Source::plain(query) })
}

/// Adds a version, unless the newest has the same text, search path and settings.
pub fn define_object(kind: ObjectKind, name: &str, source: Source) -> Result<Rc<Object>> {
    reserve(kind, name)?;
    let search_path = Identity::current_search_path();
    let Some(object) = Object::find(kind, name) else {
        if let Some(row) = ObjectRow::named(kind, name) {
            return Err(ownerless(&row));
        }
        let id = create_object((kind, name), source.priority, Role::current(), 0)?;
        source.store(id, 1, Some(search_path));
        return Object::by_id(id);
    };
    let newest = object.handle(object.version)?;
    if same_text(&object.source(object.version)?, source.text)
        && newest.search_path == search_path
        && source.environment.as_ref().is_none_or(|it| *it == newest.environment)
    {
        return Ok(object);
    }
    let version =
        object.update(|row| (row.version, row.priority) = (row.version + 1, source.priority)).version;
    source.store(object.id, version, Some(search_path));
    Object::by_id(object.id)
}

/// Its first version is yet to be stored.
pub(super) fn create_object(
    (kind, name): (ObjectKind, &str),
    priority: i32,
    owner: Role,
    simulation: i32,
) -> Result<ObjectId> {
    // A dump of the schema alone brings anchors without their rows.
    let id = repeat_with(ObjectId::next).find(|&id| anchor_of(id).is_none()).expect("it has no end");
    let (name, owner_name) = (name.to_owned(), Some(owner.name()));
    ObjectRow {
        id,
        kind,
        name,
        version: 1,
        priority,
        owner_name,
        was_passed_to_superuser: false,
        simulation,
    }
    .insert();
    create_anchor(id, owner, true)?;
    Residence::add(id, false);
    Ok(id)
}

pub(super) fn create_anchor(id: ObjectId, owner: Role, is_restored: bool) -> Result<()> {
    let (name, owner) = (anchor_name(id), quote_identifier(&owner.name()));
    let data = if is_restored { "data" } else { "no data" };
    execute_text(&format!(
        "create materialized view workflow_engine.{name} as select where false with {data}"
    ))?;
    revoke_defaults(&name)?;
    execute_text(&format!(
        "alter materialized view workflow_engine.{name} depends on extension workflow_engine;
         alter materialized view workflow_engine.{name} owner to {owner}"
    ))
}

/// Waits for all who are using the object.
pub fn lock_for_drop(kind: ObjectKind, name: &str) -> Result<Rc<Object>> {
    prevent_if_read_only();
    refuse_on_subscriber()?;
    AdvisoryLock::for_transaction(NAME_LOCKS, (kind, name));
    let object = Object::named(kind, name)?;
    object.require_ownership()?;
    object.anchor.inspect(|anchor| anchor.lock_out_everyone());
    Ok(object)
}

pub fn delete_object(object: &Object) -> Result<()> {
    execute(include_str!("delete_object.sql"), &[&object.id])?;
    execute_text(&format!("drop materialized view workflow_engine.{}", anchor_name(object.id)))
}

/// Takes back what ALTER DEFAULT PRIVILEGES has given on a new anchor.
fn revoke_defaults(anchor: &str) -> Result<()> {
    let grantees: Vec<String> = rows(
        "select distinct case grantee when 0 then 'public' else grantee::regrole::text end
           from pg_class, aclexplode(relacl)
          where oid = ('workflow_engine.' || $1)::regclass and grantee <> relowner",
        &[&anchor],
        |row| row.next(),
    )?;
    grantees.iter().try_for_each(|grantee| {
        execute_text(&format!("revoke all on workflow_engine.{anchor} from {grantee}"))
    })
}

pub fn define_limit(name: &str) -> Result<Rc<Object>> {
    reserve(ObjectKind::Limit, name)?;
    Object::find(ObjectKind::Limit, name)
        .map_or_else(|| define_object(ObjectKind::Limit, name, Source::plain("")), Ok)
}
