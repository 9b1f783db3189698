//! A workflow's instances, newest first. A view that is a security barrier would sort them all.

use super::arguments::{at_least, word};
use super::gates::reading;
use crate::catalog::Object;
use crate::pg::{Result, Role, Rows, Stored, Word, error, export, words};
use crate::store::{
    Completion, InstanceId, InstanceOutline, Listing, ObjectKind, Privilege, Standing, Status,
};

export!(reading: wf_instance_ids);

const MOST_LISTED: i32 = 100_000;

words! {
    pub enum Ending {
        Unfinished,
        Finished,
        Failed,
        Stopped,
    }
}

fn wf_instance_ids(
    workflow: String,
    completion: Option<String>,
    before: Option<InstanceId>,
    max_rows: Option<i32>,
    rows: Rows,
) -> Result<()> {
    let only: Option<Ending> = completion.map(|it| word("completion", &it)).transpose()?;
    let wanted = at_least("max_rows", max_rows, 0)?.unwrap_or(100);
    if wanted > MOST_LISTED {
        return Err(error!(LIMIT, "max_rows must be at most {MOST_LISTED}").with_hint("Go on with before."));
    }
    let object = Object::open(ObjectKind::Workflow, &workflow, Privilege::Read)?;
    let (last, mut left) = (before.map_or(i64::MAX, |id| id.0.saturating_sub(1)), wanted);
    let mut offer = |row: Stored<InstanceOutline>| {
        let may_read =
            || Object::peek(row.scope_id).is_some_and(|it| it.allows(Role::current(), Privilege::Read));
        let fits = only != Some(Ending::Finished) || row.completion == Some(Completion::Finished);
        if left > 0 && fits && row.status != Status::Awaited && (row.scope_id == object.id || may_read()) {
            rows.push(&[&row.id, &row.key]);
            left -= 1;
        }
        (left == 0).then_some(())
    };
    match only.and_then(|it| it.word().parse::<Standing>().ok()) {
        Some(standing) => Listing::IN_ORDER
            .find(&[&object.id, &standing])
            .up_to(&last)
            .backward()
            .find_map(|listing| offer(InstanceOutline::BY_ID.find(&[&listing.instance_id]).first()?)),
        None => InstanceOutline::BY_WORKFLOW.find(&[&object.id]).up_to(&last).backward().find_map(offer),
    };
    Ok(())
}
