//! Objects that have come here by a restore, a copy or a subscription, and must not simply run.

use std::rc::Rc;

use workflow_core::definition::excerpt;

use super::Object;
use super::define::create_anchor;
use super::installation::refuse_on_subscriber;
use crate::clock::{is_simulating, now};
use crate::pg::{
    AdvisoryLock, Code, Database, Error, Result, Role, error, execute, execute_text, is_subscriber,
    prevent_if_read_only, quote_identifier, rows,
};
use crate::pool::{Due, wake_workers};
use crate::store::{NAME_LOCKS, ObjectId, ObjectKind, ObjectRow, Residence, anchor_name};

/// Why an object's background work waits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Restraint {
    /// Its anchor is filled in the last phase of a whole restore, and never by one in parts.
    Restoring,
    PassedToSuperuser,
    Copy,
}

impl Restraint {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Restoring => {
                "A restore is not complete. If it was made from separate dumps of schema and data, call wf_adopt"
            }
            Self::PassedToSuperuser => {
                "Passed to a superuser by a restore, so no step is taken until wf_set_owner or wf_adopt"
            }
            Self::Copy => "A copy beside its original, so no worker runs it until wf_adopt",
        }
    }
}

impl Object {
    pub fn restraint(&self) -> Result<Option<Restraint>> {
        let is_copy = || self.residence().map_or_else(|| Residence::judge(self.id), Ok);
        Ok(match self.anchor {
            Some(anchor) if !anchor.is_populated => Some(Restraint::Restoring),
            Some(_) if self.is_held() => Some(Restraint::PassedToSuperuser),
            Some(_) => is_copy()?.then_some(Restraint::Copy),
            None => None,
        })
    }

    fn is_held(&self) -> bool {
        self.was_passed_to_superuser && self.owner().is_some_and(Role::is_superuser)
    }

    /// Whether a client may run its agenda and claim its tasks.
    pub fn may_run(&self) -> bool {
        self.anchor.is_some_and(|anchor| anchor.is_populated)
            && !self.is_held()
            && !is_subscriber()
            && self.is_stand_in == is_simulating()
    }

    /// One that has not been seen here yet waits for the scout.
    pub fn gets_workers(&self) -> bool {
        self.may_run() && self.residence() == Some(false)
    }

    /// Before a step, or any of its SQL.
    pub fn require_released(&self) -> Result<()> {
        if self.is_held() {
            let message = format!("{self} takes no steps, since a restore has passed it to a superuser");
            let hint =
                "Give it back to its team with wf_set_owner. To run its SQL as a superuser, call wf_adopt.";
            return Err(Error::new(Code::NOT_READY, message).with_hint(hint));
        }
        Ok(())
    }
}

/// For the scout: notes the objects that are new here, and the owners that have changed.
pub fn survey_objects() -> Result<()> {
    let unseen = "select id from workflow_engine.object o
                   where id > 0 and not exists (select from workflow_engine.residence
                                                 where (object_id, system_id, database_id) = (o.id, $1, $2))";
    let (system_id, database_id) = Database::current().address();
    let ids: Vec<ObjectId> = rows(unseen, &[&system_id, &database_id], |row| row.next())?;
    ids.into_iter().filter_map(Object::peek).try_for_each(|object| object.note_sight())?;
    let renamed = "
        with changed as (
            select o.id, r.rolname::text as name
              from workflow_engine.object o
              join pg_class c on c.relname = ('object_' || o.id)::name and c.relnamespace = 'workflow_engine'::regnamespace
              join pg_roles r on r.oid = c.relowner
             where not (o.was_passed_to_superuser and r.rolsuper)
               and o.owner_name is distinct from r.rolname::text
               for update of o skip locked)
        update workflow_engine.object o set owner_name = changed.name, was_passed_to_superuser = false
          from changed where changed.id = o.id";
    execute(renamed, &[]).map(drop)
}

fn record_owner(object: &Object, owner: Role) {
    object.update(|row| (row.owner_name, row.was_passed_to_superuser) = (Some(owner.name()), false));
    wake_workers(owner, Due { steps: now(), jobs: now() });
}

pub fn set_owner(kind: ObjectKind, name: &str, role: &str) -> Result<()> {
    prevent_if_read_only();
    AdvisoryLock::for_transaction(NAME_LOCKS, (kind, name));
    let object = Object::named(kind, name)?;
    object.require_ownership()?;
    let missing = || error!(NOT_FOUND, "role \"{}\" does not exist", excerpt(role));
    let (caller, owner) = (Role::current(), Role::named(role).ok_or_else(missing)?);
    if !caller.may_become(owner) {
        return Err(error!(NO_RIGHT, "must be able to SET ROLE \"{role}\""));
    }
    if !caller.is_superuser() && !owner.may_create_in_database() {
        return Err(error!(NO_RIGHT, "role \"{role}\" may not own workflows in this database")
            .with_hint("It takes the CREATE privilege on the database."));
    }
    let (anchor, quoted) = (anchor_name(object.id), quote_identifier(role));
    execute_text(&format!("alter materialized view workflow_engine.{anchor} owner to {quoted}"))?;
    record_owner(&object, owner);
    Ok(())
}

/// Releases one object, or all that the caller owns. Returns how many were waiting.
pub fn adopt(named: Option<(ObjectKind, &str)>) -> Result<i32> {
    prevent_if_read_only();
    refuse_on_subscriber()?;
    let is_meant = |row: &ObjectRow| named.is_none_or(|named| named == (row.kind, &*row.name));
    let mut has_lost_ids = false;
    for row in ObjectRow::ownerless().iter().filter(|row| is_meant(row) && Role::current().is_superuser()) {
        let owner = row.owner_name.as_deref().and_then(Role::named);
        create_anchor(row.id, owner.unwrap_or_else(Role::current), false)?;
    }
    let objects: Vec<Rc<Object>> = match named {
        Some((kind, name)) => {
            vec![Object::named(kind, name).and_then(|it| it.require_ownership().map(|()| it))?]
        }
        None => Object::all().filter(|object| object.is_owned_by(Role::current())).collect(),
    };
    let mut count = 0;
    for object in &objects {
        let Some(restraint) = object.restraint()? else { continue };
        if restraint == Restraint::Restoring {
            execute_text(&format!("refresh materialized view workflow_engine.{}", anchor_name(object.id)))?;
            has_lost_ids = true;
        }
        Residence::add(object.id, false);
        record_owner(object, object.owner().expect("it is owned"));
        count += 1;
    }
    if has_lost_ids {
        execute(include_str!("catch_up_ids.sql"), &[])?;
    }
    Ok(count)
}
