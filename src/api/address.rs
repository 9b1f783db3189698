//! From a workflow's name and a key to an instance that the caller has a right to, and to its summary.

use std::rc::Rc;

use crate::catalog::{Object, Workflow, check_key, workflow_to_change};
use crate::dispatch::settle::settled;
use crate::pg::{Json, Jsonb, Result, Role, Stored, error, object};
use crate::step::{Context, existing};
use crate::store::{Instance, InstanceId, ObjectId, ObjectKind, Privilege, ShownStatus, Status};
use crate::work::events::Delivery;

pub struct Address {
    pub object: Rc<Object>,
    /// Whose rights apply.
    pub scope: Rc<Object>,
    pub key: String,
}

impl Address {
    pub fn open(workflow: &str, key: String, privilege: Privilege) -> Result<Self> {
        Self::open_with_any(workflow, key, &[privilege])
    }

    pub fn open_with_any(workflow: &str, key: String, privileges: &[Privilege]) -> Result<Self> {
        let object = match privileges {
            [Privilege::Read] => Object::named(ObjectKind::Workflow, workflow)?,
            _ => workflow_to_change(workflow)?,
        };
        check_key("key", &key)?;
        let flow = object.is_built_in().then(|| Instance::newest(object.id, &key)).flatten();
        let scope = flow.map_or_else(|| Ok(object.clone()), |flow| Workflow::scope_of(&object, &flow))?;
        scope.require_any(privileges)?;
        Ok(Self { object, scope, key })
    }

    /// For the functions that also reach an older instance by its id.
    pub fn find(
        workflow: &str,
        key: Option<String>,
        instance_id: Option<InstanceId>,
        privilege: Privilege,
    ) -> Result<(Self, Option<Stored<Instance>>)> {
        let Some(id) = instance_id else {
            let key =
                key.ok_or_else(|| error!(NULL_ARGUMENT, "key must not be null unless instance_id is given"))?;
            let address = Self::open(workflow, key, privilege)?;
            let row = address.newest();
            return Ok((address, row));
        };
        let object = Object::named(ObjectKind::Workflow, workflow)?;
        let matches = |row: &Stored<Instance>| {
            let is_its =
                |key: &String| *key == row.key || row.aliases().iter().any(|alias| *key == alias.key);
            row.workflow_id == object.id && key.as_ref().is_none_or(is_its)
        };
        let row = Instance::by_id(id).filter(|row| matches(row) && row.status != Status::Awaited);
        let address = row.as_ref().map_or_else(
            || {
                Ok(Self {
                    object: object.clone(),
                    scope: object.clone(),
                    key: key.unwrap_or_else(|| format!("with id {id}")),
                })
            },
            |row| Self::of(row.workflow_id, row.scope_id, &row.key),
        )?;
        // A flow that has gone with its problem is nobody's.
        if !address.scope.is_built_in() {
            address.scope.require(Role::current(), privilege)?;
        }
        Ok((address, row))
    }

    /// The caller's rights are not checked.
    pub fn of(workflow_id: ObjectId, scope_id: ObjectId, key: &str) -> Result<Self> {
        Ok(Self { object: Object::by_id(workflow_id)?, scope: Object::by_id(scope_id)?, key: key.to_owned() })
    }

    pub fn newest(&self) -> Option<Stored<Instance>> {
        Instance::newest(self.object.id, &self.key).filter(|row| row.status != Status::Awaited)
    }

    pub fn instance(&self) -> Result<Stored<Instance>> {
        existing(self.newest(), &self.object, &self.key)
    }

    /// Runs `change` and all that follows from it, and returns the summary of the instance with that id.
    pub fn change(
        &self,
        instance_id: Option<InstanceId>,
        change: impl FnOnce(&Context) -> Result<Option<Delivery>>,
    ) -> Result<Jsonb> {
        let (delivery, _) = settled(&self.scope, change)?;
        let instance = instance_id.and_then(Instance::by_id);
        Ok(self.result(instance.as_deref().map(|it| (it, it.shown_status())), delivery))
    }

    /// As `change`, for a step that returns its instance, which is read again only if more has followed.
    pub fn step(
        &self,
        step: impl FnOnce(&Context) -> Result<(Option<Delivery>, Option<Instance>)>,
    ) -> Result<Jsonb> {
        let ((delivery, mut instance), has_more) = settled(&self.scope, step)?;
        if has_more {
            instance = instance.and_then(|it| Instance::by_id(it.id)).map(Stored::into_row);
        }
        let status = |it: &Instance| {
            if it.status == Status::Running && !has_more {
                ShownStatus(it.status, None)
            } else {
                it.shown_status()
            }
        };
        Ok(self.result(
            instance.as_ref().filter(|it| it.status != Status::Awaited).map(|it| (it, status(it))),
            delivery,
        ))
    }

    fn result(&self, instance: Option<(&Instance, ShownStatus)>, delivery: Option<Delivery>) -> Jsonb {
        delivery
            .into_iter()
            .fold(self.summary(instance), |summary, result| summary.and("result", result))
            .build()
    }

    pub fn summary<'a>(&'a self, instance: Option<(&'a Instance, ShownStatus)>) -> Json<'a> {
        let (instance, status) = instance.unzip();
        object! {
            "id" => instance.map(|it| it.id),
            "workflow" => &self.object.name,
            "key" => instance.map_or(&self.key, |it| &it.key),
            "status" => status.map(|it| it.to_string()),
            "states" => instance.map_or(&[][..], |it| &it.states),
            "seq" => instance.map(|it| it.seq),
        }
    }
}
