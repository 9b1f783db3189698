//! An object as this connection knows it, and the rights on it.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use strum::VariantArray;
use workflow_core::definition::{did_you_mean, excerpt};

use super::installation::refuse_on_subscriber;
use crate::clock::is_simulating;
use crate::pg::{
    Environment, EpochCache, Error, Identity, Relation, Result, Role, Uuid, Word, catalog_epoch, error,
    is_read_only, log, rows,
};
use crate::store::{ObjectId, ObjectKind, ObjectRow, Privilege, Residence, Version, anchor_of};

/// Right for one catalog epoch. Every change to an object ends the epoch.
#[derive(derive_more::Display)]
#[display("{} \"{name}\"", kind.word())]
pub struct Object {
    pub id: ObjectId,
    pub kind: ObjectKind,
    pub name: String,
    /// The newest.
    pub version: i32,
    pub priority: i32,
    /// None for a built-in flow.
    pub(super) anchor: Option<Relation>,
    /// Its anchor, or that of the original if it is the same owner's stand-in.
    grants: Option<Relation>,
    pub is_stand_in: bool,
    versions: RefCell<HashMap<i32, Rc<VersionHandle>>>,
    secret_params: OnceCell<BTreeSet<String>>,
    pub(super) was_passed_to_superuser: bool,
    /// Once it has been seen in this database.
    is_copy: Cell<Option<bool>>,
}

pub(super) struct VersionHandle {
    pub uuid: Uuid,
    pub search_path: String,
    pub environment: Environment,
    /// None for a built-in flow, which runs as the owner of the workflow that failed.
    pub identity: Option<Identity>,
}

#[derive(Default)]
struct Cache {
    by_id: HashMap<ObjectId, Rc<Object>>,
    by_name: [HashMap<String, Rc<Object>>; ObjectKind::VARIANTS.len()],
}

fn with_cache<T>(body: impl FnOnce(&mut Cache) -> T) -> T {
    thread_local!(static CACHE: EpochCache<Cache> = EpochCache::default());
    CACHE.with(|cache| cache.with(body))
}

impl Object {
    /// It cannot be dropped until the transaction ends.
    pub fn find(kind: ObjectKind, name: &str) -> Option<Rc<Self>> {
        Self::shared(|| {
            let cached = with_cache(|cache| cache.by_name[kind as usize].get(name).cloned());
            cached.or_else(|| Self::load(|| ObjectRow::named(kind, name).map(|row| row.into_row()), true))
        })
    }

    pub fn named(kind: ObjectKind, name: &str) -> Result<Rc<Self>> {
        Self::find(kind, name).ok_or_else(|| {
            if let Some(row) = ObjectRow::named(kind, name) {
                return ownerless(&row);
            }
            let others: Vec<_> = ObjectRow::all(kind).iter().filter_map(|row| Self::peek(row.id)).collect();
            let visible = others.iter().filter(|it| it.allows(Role::current(), Privilege::Read));
            error!(NOT_FOUND, "{} \"{}\" does not exist", kind.word(), excerpt(name))
                .with_any_hint(did_you_mean(name, visible.map(|it| it.name.as_str())))
        })
    }

    /// Of every kind. It takes no lock.
    pub fn all() -> impl Iterator<Item = Rc<Self>> {
        ObjectKind::VARIANTS
            .iter()
            .rev()
            .copied()
            .flat_map(ObjectRow::all)
            .filter_map(|row| Self::peek(row.id))
    }

    /// As `named`, if the current role has the privilege.
    pub fn open(kind: ObjectKind, name: &str, privilege: Privilege) -> Result<Rc<Self>> {
        let object = Self::named(kind, name)?;
        object.require(Role::current(), privilege)?;
        Ok(object)
    }

    pub fn by_id(id: ObjectId) -> Result<Rc<Self>> {
        Self::shared(|| Self::peek(id)).ok_or_else(|| error!(NOT_FOUND, "the workflow has been dropped"))
    }

    /// Takes no lock.
    pub fn peek(id: ObjectId) -> Option<Rc<Self>> {
        let cached = with_cache(|cache| cache.by_id.get(&id).cloned());
        cached.or_else(|| Self::load(|| ObjectRow::by_id(id).map(|row| row.into_row()), false))
    }

    fn shared(look_up: impl Fn() -> Option<Rc<Self>>) -> Option<Rc<Self>> {
        loop {
            let epoch = catalog_epoch();
            let object = look_up()?;
            object.anchor.inspect(|anchor| anchor.share());
            if catalog_epoch() == epoch {
                return Some(object);
            }
        }
    }

    /// A row without an anchor has no owner, and nobody sees it until it is adopted.
    fn load(read: impl Fn() -> Option<ObjectRow>, is_by_name: bool) -> Option<Rc<Self>> {
        let epoch = catalog_epoch();
        let row = read()?;
        let original = row.original().and_then(|it| anchor_of(it.id));
        let ObjectRow { id, kind, name, version, priority, was_passed_to_superuser, simulation, .. } = row;
        let anchor = if id.is_built_in() { None } else { Some(anchor_of(id)?) };
        let (versions, secret_params, is_copy) = Default::default();
        let object = Rc::new(Self {
            id,
            kind,
            name,
            version,
            priority,
            anchor,
            grants: anchor.map(|own| original.filter(|it| it.owner == own.owner).unwrap_or(own)),
            is_stand_in: simulation != 0,
            versions,
            secret_params,
            was_passed_to_superuser,
            is_copy,
        });
        with_cache(|cache| {
            if catalog_epoch() == epoch {
                cache.by_id.insert(id, object.clone());
                if is_by_name {
                    cache.by_name[kind as usize].insert(object.name.clone(), object.clone());
                }
            }
        });
        Some(object)
    }

    pub(super) fn handle(&self, number: i32) -> Result<Rc<VersionHandle>> {
        if let Some(handle) = self.versions.borrow().get(&number) {
            return Ok(handle.clone());
        }
        let missing = || error!(NOT_FOUND, "{self} has no version {number}");
        let head = Version::head(self.id, number).ok_or_else(missing)?.into_row();
        let search_path = head.search_path.map_or_else(built_in_search_path, Ok)?;
        let environment = match (&head.settings, self.owner()) {
            (Some(settings), _) => Environment::from_json(settings),
            // A dump of 0.1 has been restored with triggers disabled.
            (None, Some(owner)) if matches!(self.kind, ObjectKind::Workflow | ObjectKind::Lookup) => {
                Environment::configured_for(owner, None)?
            }
            (None, _) => Environment::default(),
        };
        let identity = self.owner().map(|owner| Identity::new(owner, &search_path, environment.clone()));
        let handle = Rc::new(VersionHandle { uuid: head.uuid, search_path, environment, identity });
        self.versions.borrow_mut().insert(number, handle.clone());
        Ok(handle)
    }

    pub(super) fn source(&self, number: i32) -> Result<String> {
        let missing = || error!(NOT_FOUND, "{self} has no version {number}");
        Ok(Version::find(self.id, number).ok_or_else(missing)?.into_row().source)
    }

    /// The text of the newest version, and whom it runs as.
    pub fn query(&self) -> Result<(String, Identity)> {
        let identity = self.handle(self.version)?.identity.clone().expect("only flows have no owner");
        Ok((self.source(self.version)?, identity))
    }

    pub fn is_built_in(&self) -> bool {
        self.anchor.is_none()
    }

    pub fn owner(&self) -> Option<Role> {
        self.anchor.map(|anchor| anchor.owner)
    }

    /// A parameter that is a secret in any version is one in all, since they share their rows.
    pub fn is_secret(&self, param: &str) -> bool {
        self.secret_params.get_or_init(|| Version::secret_params(self.id)).contains(param)
    }

    pub fn is_owned_by(&self, role: Role) -> bool {
        self.owner().is_some_and(|owner| role.acts_as(owner))
    }

    /// Anyone may read a built-in flow's definition. Its instances have another workflow's rights.
    pub fn allows(&self, role: Role, privilege: Privilege) -> bool {
        self.grants.map_or(privilege == Privilege::Read, |anchor| anchor.allows(role, privilege.on_anchor()))
    }

    /// Ends the epoch here at once, and in other connections at commit.
    pub(super) fn announce_change(&self) {
        self.anchor.inspect(|anchor| anchor.announce_change());
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut ObjectRow)) -> ObjectRow {
        let row = ObjectRow::by_id(self.id).and_then(|row| row.update(change));
        self.announce_change();
        row.expect("an object that is in use is not dropped").into_row()
    }

    pub(super) fn residence(&self) -> Option<bool> {
        self.is_copy.get().or_else(|| Residence::verdict(self.id).inspect(|&it| self.is_copy.set(Some(it))))
    }

    /// Settles whether it is a copy, before any work is added to it here.
    pub(super) fn note_sight(&self) -> Result<()> {
        if self.anchor.is_some_and(|anchor| anchor.is_populated)
            && self.residence().is_none()
            && !is_read_only()
        {
            let is_copy = Residence::judge(self.id)?;
            Residence::add(self.id, is_copy);
            // A rollback must end what this connection has cached, too.
            self.announce_change();
            if is_copy {
                log(format!("{self} is a copy beside its original, and gets no workers until wf_adopt"));
            }
        }
        Ok(())
    }

    pub fn require(&self, role: Role, privilege: Privilege) -> Result<()> {
        match self.allows(role, privilege) {
            true if privilege == Privilege::Read => return Ok(()),
            true if self.kind == ObjectKind::Limit && privilege == Privilege::Work && is_simulating() => {
                return Ok(());
            }
            true => {
                return self
                    .refuse_in_simulation()
                    .and_then(|()| refuse_on_subscriber())
                    .and_then(|()| self.note_sight());
            }
            false => {}
        }
        let detail = match self.anchor {
            Some(_) => {
                let privilege: &str = privilege.into();
                format!("Role \"{}\" lacks the privilege \"{privilege}\", which wf_grant gives.", role.name())
            }
            None => "It is built in, and only problems start it.".to_owned(),
        };
        Err(error!(NO_RIGHT, "permission denied for {self}").with_detail(detail))
    }

    /// Of the current role. The error names the first.
    pub fn require_any(&self, privileges: &[Privilege]) -> Result<()> {
        let held = privileges[1..].iter().find(|&&it| self.allows(Role::current(), it));
        self.require(Role::current(), *held.unwrap_or(&privileges[0]))
    }

    pub fn require_ownership(&self) -> Result<()> {
        if self.is_built_in() {
            return Err(error!(NO_RIGHT, "{self} is built in and cannot be changed")
                .with_hint("Copy its source from wf_definitions under another name."));
        }
        if !self.is_owned_by(Role::current()) {
            return Err(error!(NO_RIGHT, "must be owner of {self}"));
        }
        self.refuse_in_simulation()
    }

    fn refuse_in_simulation(&self) -> Result<()> {
        if is_simulating() && !self.is_stand_in {
            return Err(error!(NOT_READY, "a simulation cannot change the live {self}"));
        }
        Ok(())
    }

    /// In a simulation, whether a stand-in has taken its name.
    pub fn is_hidden(&self) -> bool {
        is_simulating() && ObjectRow::named(self.kind, &self.name).is_some_and(|row| row.id != self.id)
    }
}

/// For the rows of an object whose anchor is missing.
pub(super) fn ownerless(row: &ObjectRow) -> Error {
    error!(NOT_READY, "{} \"{}\" has been restored without its owner", row.kind.word(), row.name)
        .with_hint("A superuser can mend that with wf_adopt.")
}

fn built_in_search_path() -> Result<String> {
    let query = "select 'pg_catalog, ' || extnamespace::regnamespace::text || ', pg_temp'
                   from pg_extension where extname = 'workflow_engine'";
    Ok(rows(query, &[], |row| row.next())?.pop().unwrap_or_default())
}
