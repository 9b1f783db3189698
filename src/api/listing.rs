//! A workflow's instances, newest first. A view that is a security barrier would sort them all.

use super::arguments::{at_least, word};
use super::gates::reading;
use crate::catalog::Object;
use crate::pg::{Result, Role, Rows, Word, error, export, words};
use crate::store::{InstanceId, InstanceOutline, ObjectKind, Privilege, Status};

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
    let (last, mut ids) = (before.map_or(i64::MAX, |id| id.0.saturating_sub(1)), Vec::new());
    let is_shown = |row: &InstanceOutline| {
        let may_read =
            || Object::peek(row.scope_id).is_some_and(|it| it.allows(Role::current(), Privilege::Read));
        row.status != Status::Awaited && (row.scope_id == object.id || may_read())
    };
    let fits = |row: &InstanceOutline| {
        only.is_none_or(|it| it.word() == row.completion.map_or("unfinished", |it| it.word()))
    };
    InstanceOutline::BY_WORKFLOW.find(&[&object.id]).up_to(&last).backward().find_map(|row| {
        ids.extend((is_shown(&row) && fits(&row)).then(|| (row.id, row.into_row().key)));
        (ids.len() >= wanted as usize).then_some(())
    });
    ids.iter().take(wanted as usize).for_each(|(id, key)| rows.push(&[id, key]));
    Ok(())
}
