//! Whom a task is for. A name that is a database role means its members, and any other an application's user.

use std::rc::Rc;

use crate::pg::{EpochCache, Result, Role, error, rows};
use crate::settings::actor;
use crate::store::Task;

/// Whether the caller is that role, or has named that user.
pub fn is_caller(name: &str) -> bool {
    Role::named(name).map_or_else(|| actor().as_deref() == Some(name), |role| Role::current().acts_as(role))
}

/// Its own name, and those of the roles that it has been granted and inherits from.
fn memberships(role: Role) -> Rc<[String]> {
    thread_local!(static KNOWN: EpochCache<Vec<(Role, Rc<[String]>)>> = EpochCache::default());
    let query = "with recursive granted (id) as (
                     select $1::oid union select roleid from pg_auth_members join granted on member = id)
                 select pg_get_userbyid(id)::text collate \"default\" from granted where pg_has_role($1::oid, id, 'usage')";
    let look_up =
        || rows(query, &[&i64::from(role.number())], |row| row.next()).unwrap_or_else(|it| it.unwind());
    KNOWN.with(|known| known.get(role, || look_up().into()))
}

/// The assignees whose tasks the caller may claim as `worker`, with the name for anyone first.
pub fn claimable_as(worker: &str) -> Vec<String> {
    let may_use = |name: &String| Role::named(name).is_none_or(|role| Role::current().acts_as(role));
    let named = [worker.to_owned()].into_iter().chain(actor()).filter(may_use);
    let mut names = vec![Task::ANYONE.to_owned()];
    for name in named.chain(memberships(Role::current()).iter().cloned()) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

/// For a caller without a token. One who names no user may stand in for any of the application's.
pub fn require_assignee(task: &Task) -> Result<()> {
    let name = &*task.assignee;
    if name == Task::ANYONE || is_caller(name) || actor().is_none() && Role::named(name).is_none() {
        return Ok(());
    }
    Err(error!(NO_RIGHT, "task {} is assigned to \"{name}\"", task.id)
        .with_hint("Its assignee or an operator can pass it on with wf_assign_task."))
}
