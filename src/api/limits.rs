//! Limits on claims.

use super::arguments::{at_least, longer_than_zero};
use super::gates::writing;
use crate::catalog::{Object, check_key, check_name};
use crate::dispatch::object_kinds::drop_object;
use crate::pg::{Interval, Key, Result, error, export, prevent_if_read_only};
use crate::store::{Figures, ObjectKind, Privilege, QueueLimit};
use crate::work::tasks::limits;

export!(writing: wf_define_limit, wf_drop_limit, wf_limit_queue);

fn checked_key(key: Option<String>) -> Result<Option<String>> {
    if key.as_deref() == Some(Figures::NO_KEY) {
        return Err(error!(INVALID, "key must not be empty"));
    }
    key.iter().try_for_each(|key| check_key("key", key)).map(|()| key)
}

fn wf_define_limit(
    name: String,
    max_claimed: Option<i32>,
    max_rate: Option<i32>,
    per: Option<Interval>,
    Key(key): Key<Option<String>>,
) -> Result<()> {
    check_name("name", &name)?;
    let (max_claimed, max_rate) =
        (at_least("max_claimed", max_claimed, 0)?, at_least("max_rate", max_rate, 0)?);
    let (per, key) = (
        longer_than_zero("per", per)?.unwrap_or(Interval::seconds(60)),
        checked_key(key)?.unwrap_or_default(),
    );
    if per > Interval::seconds(100 * 366 * 86_400) {
        return Err(error!(INVALID, "per must be at most 100 years"));
    }
    limits::define(&name, |limit_id| Figures { limit_id, max_claimed, max_rate, per, key })
}

fn wf_drop_limit(name: String, Key(key): Key<Option<String>>) -> Result<()> {
    let Some(key) = checked_key(key)? else { return drop_object(ObjectKind::Limit, &name, true) };
    prevent_if_read_only();
    let limit = Object::named(ObjectKind::Limit, &name)?;
    limit.require_ownership().and_then(|()| limits::drop_key(&limit, &key))
}

fn wf_limit_queue(
    workflow: String,
    queue: String,
    max_claimed: Option<i32>,
    max_per_minute: Option<i32>,
) -> Result<()> {
    check_name("queue", &queue)?;
    let (max_claimed, max_per_minute) =
        (at_least("max_claimed", max_claimed, 0)?, at_least("max_per_minute", max_per_minute, 0)?);
    let workflow_id = Object::open(ObjectKind::Workflow, &workflow, Privilege::Operate)?.id;
    limits::limit_queue(QueueLimit { workflow_id, max_claimed, max_per_minute, queue })
}
