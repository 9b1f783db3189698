//! Making an instance.

use workflow_core::definition::ConstantId;

use super::keys::{Tenure, free_key, wait_for_key};
use super::{Context, Live, exists};
use crate::catalog::{Object, Workflow, check_size};
use crate::clock::now;
use crate::pg::{Jsonb, Result, Stored};
use crate::store::{Instance, Item, Listing, Status};

pub struct NewInstance<'a> {
    pub workflow: Workflow,
    pub key: &'a str,
    pub data: Jsonb,
    pub row_name: Option<&'a str>,
    pub parent: Option<(&'a Instance, &'a Item)>,
    pub in_flow: bool,
    /// A registered instance of another version will not do instead.
    pub needs_its_version: bool,
    /// Its agenda entry has found no suspension. One that has been defined since must not make it fail.
    pub has_had_its_turn: bool,
}

impl<'a> NewInstance<'a> {
    pub fn new(workflow: Workflow, key: &'a str, data: Jsonb) -> Self {
        Self {
            workflow,
            key,
            data,
            row_name: None,
            parent: None,
            in_flow: false,
            needs_its_version: false,
            has_had_its_turn: false,
        }
    }

    /// Fills in a row that has only its id and address.
    fn fill(&self, blank: Instance) -> Result<Instance> {
        let constant = |id: Option<ConstantId>| id.map(|id| self.workflow.constant(id)).transpose();
        let data = constant(self.workflow.data)?
            .map_or_else(|| self.data.clone(), |initial| initial.merged(&self.data));
        check_size("data", &data)?;
        Ok(Instance {
            status: Status::Registered,
            is_listed: true,
            version: self.workflow.version,
            created_at: now(),
            updated_at: now(),
            data,
            private: constant(self.workflow.private)?,
            params: self.workflow.row_values(self.row_name)?,
            row_name: self.row_name.map(str::to_owned),
            in_flow: self.in_flow || self.parent.is_some_and(|(parent, _)| parent.in_flow),
            parent_id: self.parent.map(|(parent, _)| parent.id),
            loop_id: self.parent.map(|(_, item)| item.loop_id),
            item_no: self.parent.map(|(_, item)| item.item_no),
            ..blank
        })
    }
}

pub enum Created {
    /// It is registered, and not yet started.
    New(Live),
    /// The unfinished instance that has the key. It is locked only if it is registered.
    Existing(Stored<Instance>),
}

impl Created {
    pub fn new_only(self, object: &Object, key: &str) -> Result<Live> {
        match self {
            Self::New(live) => Ok(live),
            Self::Existing(existing) => Err(exists(object, &existing, key)),
        }
    }
}

pub fn create(cx: &Context, new: NewInstance) -> Result<Created> {
    let (workflow_id, key) = (new.workflow.object.id, new.key);
    loop {
        match free_key(workflow_id, key) {
            Tenure::Awaited(mut row) => {
                *row = new.fill(Instance::clone(&row))?;
                row.save();
                Listing::add(&row);
                return Live::new(cx, row, new.workflow).map(Created::New);
            }
            Tenure::Taken(row) => return Ok(Created::Existing(row)),
            Tenure::Free => {}
        }
        let blank = Instance::awaited(workflow_id, new.workflow.scope.id, new.workflow.version, key);
        match new.fill(blank)?.add() {
            Some(row) => {
                Listing::add(&row);
                return Live::new(cx, row, new.workflow).map(Created::New);
            }
            None => wait_for_key(workflow_id, key)?,
        }
    }
}
