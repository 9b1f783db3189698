//! Creating, changing and dropping objects.

use std::iter::repeat_with;
use std::rc::Rc;

use workflow_core::definition::{self, Reading, mask_secrets, same_text};

use super::check::warn_of;
use super::installation::refuse_on_subscriber;
use super::{Object, adoption, grants, params, refusal, validate};
use crate::clock::now;
use crate::pg::{
    AdvisoryLock, Code, Environment, Error, Identity, Jsonb, Result, Role, Sight, Table, Uuid, Wait,
    execute_text, prevent_if_read_only, quote_identifier, seeing,
};
use crate::store::{
    NAME_LOCKS, ObjectKind, ObjectRow, Residence, Version, anchor_name, anchor_of, purge_object,
};

/// What a version is made from.
pub struct Source<'a> {
    pub text: &'a str,
    pub priority: i32,
    pub masked: Option<String>,
    pub param_defaults: Jsonb,
    pub secret_params: Vec<String>,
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
            environment: None,
        }
    }

    pub(super) fn store(self, object_id: i32, number: i32, search_path: Option<String>) {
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
        return Err(Error::new(Code::NO_RIGHT, "permission denied to define workflows in this database")
            .with_hint("It takes the CREATE privilege on the database.".to_owned()));
    }
    Ok(())
}

pub fn define_lookup(name: &str, query: &str) -> Result<Rc<Object>> {
    let environment = Environment::configured_for(reserve(ObjectKind::Lookup, name)?, None)?;
    define_object(ObjectKind::Lookup, name, Source { environment: Some(environment), ..Source::plain(query) })
}

pub fn define_workflow(text: &str) -> Result<i32> {
    require_create()?;
    let owner = match definition::read(text) {
        Reading::Valid { definition, .. } => reserve(ObjectKind::Workflow, &definition.name)?,
        Reading::Invalid { .. } => Role::current(),
    };
    let (program, findings) = validate(text, owner)?;
    let program = program.ok_or_else(|| refusal(&findings))?;
    warn_of(&findings);
    let environment = Environment::configured_for(owner, program.time_zone.as_ref().map(|it| &*it.name))?;
    let source = Source {
        text,
        priority: program.priority,
        masked: mask_secrets(text, &program, |_| false),
        param_defaults: environment.around(|| params::shown_defaults(&program))?,
        secret_params: program.params.iter().filter(|it| it.secret).map(|it| it.name.clone()).collect(),
        environment: Some(environment),
    };
    let earlier = Object::find(ObjectKind::Workflow, &program.name);
    let has_new_secret =
        earlier.is_some_and(|it| source.secret_params.iter().any(|name| !it.is_secret(name)));
    let object = define_object(ObjectKind::Workflow, &program.name, source)?;
    if has_new_secret {
        params::mask_earlier_versions(&object);
    }
    params::warn_of_unfit_rows(&object, &program)?;
    Ok(object.version)
}

/// Adds a version, unless the newest has the same text, search path and settings.
pub fn define_object(kind: ObjectKind, name: &str, source: Source) -> Result<Rc<Object>> {
    reserve(kind, name)?;
    let search_path = Identity::current_search_path();
    let Some(object) = Object::find(kind, name) else {
        if let Some(row) = ObjectRow::named(kind, name) {
            return Err(adoption::ownerless(&row));
        }
        // A dump of the schema alone brings anchors without their rows.
        let id = repeat_with(ObjectRow::next_id).find(|&id| anchor_of(id).is_none()).expect("it has no end");
        ObjectRow {
            id,
            kind,
            name: name.to_owned(),
            version: 1,
            priority: source.priority,
            owner_name: Some(Role::current().name()),
            was_passed_to_superuser: false,
        }
        .insert();
        source.store(id, 1, Some(search_path));
        create_anchor(id, Role::current(), true)?;
        Residence::add(id, false);
        return Object::by_id(id);
    };
    let newest = object.handle(object.version)?;
    if same_text(&object.source(object.version)?, source.text)
        && newest.search_path == search_path
        && source.environment.as_ref().is_none_or(|it| *it == newest.environment)
    {
        return Ok(object);
    }
    let row = ObjectRow::by_id(object.id).and_then(|row| row.lock(Wait::Yes));
    let mut row = row.expect("an object that is in use is not dropped");
    (row.version, row.priority) = (row.version + 1, source.priority);
    row.save();
    source.store(object.id, row.version, Some(search_path));
    object.announce_change();
    Object::by_id(object.id)
}

pub(super) fn create_anchor(id: i32, owner: Role, is_restored: bool) -> Result<()> {
    let (name, owner) = (anchor_name(id), quote_identifier(&owner.name()));
    let data = if is_restored { "data" } else { "no data" };
    execute_text(&format!(
        "create materialized view workflow_engine.{name} as select where false with {data}"
    ))?;
    grants::revoke_defaults(&name)?;
    execute_text(&format!(
        "alter materialized view workflow_engine.{name} depends on extension workflow_engine;
         alter materialized view workflow_engine.{name} owner to {owner}"
    ))
}

/// Waits for all who are using the object. Then `check` may still refuse.
pub fn drop_object(kind: ObjectKind, name: &str, check: impl FnOnce(&Object) -> Result<()>) -> Result<()> {
    prevent_if_read_only();
    refuse_on_subscriber()?;
    AdvisoryLock::for_transaction(NAME_LOCKS, (kind, name));
    let object = Object::named(kind, name)?;
    object.require_ownership()?;
    object.anchor.inspect(|anchor| anchor.lock_out_everyone());
    seeing(Sight::Latest, || check(&object))?;
    purge_object(object.id)?;
    execute_text(&format!("drop materialized view workflow_engine.{}", anchor_name(object.id)))
}

impl Object {
    pub(super) fn announce_change(&self) {
        self.anchor.inspect(|anchor| anchor.announce_change());
    }
}
