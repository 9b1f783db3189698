//! Finding out when each owner's earliest entries are due.

use std::collections::HashMap;

use super::launcher::horizon;
use super::own::reason_to_leave;
use crate::catalog::{Object, survey_objects};
use crate::pg::{Database, Result, Transactions, process};
use crate::pool::{Activity, Due, Tenant, with_pool};
use crate::store::{EntryOutline, Lane};

pub fn look_through(transactions: &Transactions, database: Database) -> Result<Activity> {
    process::connect(Some(database), None);
    transactions.look(|| {
        if let Some(reason) = reason_to_leave()? {
            return Ok(reason);
        }
        survey_objects()?;
        let mut demands: HashMap<_, Due> = HashMap::new();
        for head in EntryOutline::heads(horizon()) {
            if let Some(owner) = Object::peek(head.scope_id)
                .filter(|scope| scope.gets_workers())
                .and_then(|scope| scope.owner())
            {
                let due = demands.entry(owner).or_insert(Due::NEVER);
                *due = due.earliest(Due::of(head.run_at, head.lane == Lane::Job));
            }
        }
        with_pool(|pool| {
            demands
                .into_iter()
                .for_each(|(owner, due)| pool.post(Tenant { database, owner: Some(owner) }, due))
        });
        Ok(Activity::Done)
    })
}
