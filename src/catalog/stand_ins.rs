//! In a simulation, each workflow that is started or sent to is an empty *stand-in* with the same name and an id of its
//! own. So no row of the live workflow is ever met.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use workflow_core::definition::{self, Reading};

use super::check::{source_of, validate};
use super::define::{Source, create_object, require_create};
use super::params::find_row;
use super::{Object, Workflow, refusal, set_row};
use crate::clock::is_simulating;
use crate::pg::{Environment, Identity, Jsonb, Result, Role, Table, Uuid, error, execute};
use crate::store::{ObjectId, ObjectKind, ObjectRow, Version};

struct Cast {
    caller: Role,
    /// Of the definition that is played.
    owner: Role,
    /// Those that stand in for another owner's workflow, and do nothing.
    dummies: HashSet<ObjectId>,
}

thread_local!(static CAST: RefCell<Option<Cast>> = RefCell::default());

fn with_cast<T>(body: impl FnOnce(&mut Cast) -> T) -> T {
    CAST.with_borrow_mut(|cast| body(cast.as_mut().expect("a simulation begins with its draft")))
}

fn create(name: &str, priority: i32, owner: Role) -> Result<ObjectId> {
    create_object((ObjectKind::Workflow, name), priority, owner, std::process::id() as i32)
}

/// The definition that is played. Its SQL runs as it would after `wf_define`, or else as the caller.
pub struct Draft {
    pub workflow: Workflow,
    /// The stored workflow, if it is the caller's.
    original: Option<Rc<Object>>,
}

impl Draft {
    pub fn new(text: &str) -> Result<Self> {
        require_create()?;
        let (caller, stored) = match definition::read(text) {
            Reading::Valid { definition, .. } => {
                (Role::current(), Object::find(ObjectKind::Workflow, &definition.name))
            }
            Reading::Invalid { .. } => (Role::current(), None),
        };
        let original = stored.filter(|it| it.is_owned_by(caller));
        let owner = original.as_ref().and_then(|it| it.owner()).unwrap_or(caller);
        CAST.set(Some(Cast { caller, owner, dummies: HashSet::new() }));
        let (program, findings) = validate(text, owner)?;
        let program = program.ok_or_else(|| refusal(&findings))?;
        let id = create(&program.name, program.priority, owner)?;
        source_of(text, &program, owner)?.store(id, 1, Some(Identity::current_search_path()));
        Ok(Self { workflow: Workflow::newest(&Object::by_id(id)?)?, original })
    }

    /// Gives it a row with those values, on top of the stored workflow's row of that name if `is_stored`.
    pub fn add_row(&self, name: &str, is_stored: bool, values: &Jsonb) -> Result<()> {
        let stored = match (is_stored, &self.original) {
            (false, _) => Jsonb::empty_object(),
            (true, Some(original)) => find_row(original, name)?.params.clone(),
            (true, None) => {
                return Err(error!(
                    NO_RIGHT,
                    "row_name is only for the owner of a stored {}", self.workflow.object
                )
                .with_hint("Give the values under \"params\"."));
            }
        };
        set_row(&self.workflow, name, &stored.merged(values))
    }
}

pub fn stand_ins() -> Vec<ObjectId> {
    ObjectRow::all(ObjectKind::Workflow).iter().filter(|row| row.simulation != 0).map(|row| row.id).collect()
}

pub fn is_dummy(id: ObjectId) -> bool {
    with_cast(|cast| cast.dummies.contains(&id))
}

/// The workflow of that name, for starting it or changing one of its instances.
pub fn workflow_to_change(name: &str) -> Result<Rc<Object>> {
    or_stand_in(Object::named(ObjectKind::Workflow, name)?)
}

pub fn or_stand_in(workflow: Rc<Object>) -> Result<Rc<Object>> {
    let Some(owner) = workflow.owner().filter(|_| is_simulating() && !workflow.is_stand_in) else {
        return Ok(workflow);
    };
    // A superuser acts as everybody, but not all workflows are therefore its own.
    let is_own =
        with_cast(|cast| owner == cast.owner || cast.caller.acts_as(owner) && !cast.caller.is_superuser());
    let id = create(&workflow.name, workflow.priority, owner)?;
    if is_own {
        workflow.require_released()?;
        let newest = Version::find(workflow.id, workflow.version).expect("it is locked").into_row();
        Version { uuid: Uuid::random(), object_id: id, number: 1, ..newest }.insert();
        let rows = "insert into workflow_engine.workflow_row (workflow_id, name, params)
                    select $1, name, params from workflow_engine.workflow_row where workflow_id = $2";
        execute(rows, &[&id, &workflow.id])?;
    } else {
        let text = serde_json::json!({"name": workflow.name, "initial": "open", "states": {"open": {"on": {"*": {}}}}});
        let (text, search_path) = (text.to_string(), Some("pg_catalog, pg_temp".to_owned()));
        Source { environment: Some(Environment::default()), ..Source::plain(&text) }.store(
            id,
            1,
            search_path,
        );
        with_cast(|cast| cast.dummies.insert(id));
    }
    Object::by_id(id)
}
