//! Whether workers can run the agenda, and what keeps them from it.

use std::collections::BTreeSet;

use super::backlog;
use super::findings::{Finding, is_seen, listed};
use crate::catalog::{Object, Restraint};
use crate::pg::{Database, Result, Role, Timestamp, Word, is_preloaded, is_standby, is_subscriber, rows};
use crate::pool::{Activity, Pool, with_pool};
use crate::settings::{MAX_WORKERS, workers_enabled_here};
use crate::store::{EntryOutline, JOB_LOCKS, ObjectRow};

pub fn workers() -> Result<Finding> {
    let (status, detail) = if is_subscriber() {
        ("ok", "This database subscribes to another's workflows, so nothing runs here.")
    } else if !is_preloaded() {
        ("warning", "workflow_engine is not in shared_preload_libraries, so only wf_drain runs the agenda.")
    } else if is_standby() {
        ("ok", "This is a standby. Workers start when it is promoted.")
    } else if !workers_enabled_here()? {
        ("warning", "workflow_engine.workers_enabled is off, so only wf_drain runs the agenda.")
    } else if !Database::current().takes_connections() {
        ("warning", "Workers do not serve a template database, so only wf_drain runs the agenda.")
    } else {
        let count = |pool: &Pool| {
            pool.processes.iter().flatten().filter(|process| process.tenant.owner.is_some()).count()
        };
        match with_pool(|pool| (pool.launcher.is_some(), pool.is_starved, count(pool))) {
            (false, ..) => {
                ("error", "The launcher is not running. See the server's log, and max_worker_processes.")
            }
            (_, true, 0) => {
                ("error", "No worker can start: max_worker_processes is used up. The work waits.")
            }
            (_, true, _) => ("warning", "Work is waiting its turn: max_worker_processes is used up."),
            (_, _, running) => {
                let causes: Vec<_> = [shut_out_owners(), jobs_without_room()?, blocked_jobs()?]
                    .into_iter()
                    .flatten()
                    .collect();
                return Ok(match causes.is_empty() {
                    true => (
                        "ok",
                        format!("{running} of {} are running. They start on demand.", MAX_WORKERS.get()),
                    ),
                    false => ("warning", causes.join(" ")),
                });
            }
        }
    };
    Ok((status, detail.to_owned()))
}

fn shut_out_owners() -> Option<String> {
    let with_work = EntryOutline::heads(Timestamp::NEVER).filter(|head| is_seen(head.scope_id));
    let owners = with_work
        .filter_map(|head| Object::peek(head.scope_id)?.owner())
        .filter(|owner| !owner.may_connect());
    let names: BTreeSet<_> = owners.map(|owner| format!("\"{}\"", owner.name())).collect();
    let names = listed(&Vec::from_iter(names));
    (!names.is_empty())
        .then(|| format!("No worker can serve an owner who lacks CONNECT on this database: {names}."))
}

fn jobs_without_room() -> Result<Option<String>> {
    let tenants: Vec<_> = with_pool(|pool| {
        let in_jobs = pool.processes.iter().flatten().filter(|process| process.activity == Activity::InJob);
        in_jobs.filter(|_| pool.room_for_jobs() == 0).map(|process| process.tenant).collect()
    });
    if tenants.is_empty() || backlog::oldest_waiting_job()?.is_none() {
        return Ok(None);
    }
    let describe =
        |owner: Option<Role>| owner.map_or("another database".to_owned(), |it| format!("\"{}\"", it.name()));
    let owners: BTreeSet<_> =
        tenants.iter().map(|it| describe(it.owner.filter(|_| it.database == Database::current()))).collect();
    Ok(Some(format!(
        "Jobs are waiting: every slot that workflow_engine.max_workers leaves them is taken by jobs of {}.",
        listed(&Vec::from_iter(owners))
    )))
}

fn blocked_jobs() -> Result<Option<String>> {
    let query = "select format('process %s waits for %s', pid, array_to_string(pg_blocking_pids(pid), ' and ')) collate \"default\"
                   from pg_locks, pg_database d
                  where d.oid = database and datname = current_database()
                  group by pid
                 having bool_or(locktype = 'advisory' and objsubid = $1 and granted) and pg_blocking_pids(pid) <> '{}'";
    let waits: Vec<String> = rows(query, &[&JOB_LOCKS.number], |row| row.next())?;
    Ok((!waits.is_empty()).then(|| format!("A job is blocked on a lock: {}.", listed(&waits))))
}

pub fn adoption() -> Result<Finding> {
    if is_subscriber() {
        return Ok(("ok", "Nothing can be adopted until the subscription is dropped.".to_owned()));
    }
    let seen = Object::all().filter(|object| is_seen(object.id));
    let restraints =
        seen.map(|object| Ok((object.restraint()?, object.to_string()))).collect::<Result<Vec<_>>>()?;
    let mut findings = Vec::new();
    for kind in [Restraint::PassedToSuperuser, Restraint::Copy, Restraint::Restoring] {
        let names: Vec<_> =
            restraints.iter().filter(|it| it.0 == Some(kind)).map(|it| it.1.clone()).collect();
        findings.extend((!names.is_empty()).then(|| format!("{}: {}.", kind.describe(), listed(&names))));
    }
    let names: Vec<_> =
        ObjectRow::ownerless().iter().map(|row| format!("{} \"{}\"", row.kind.word(), row.name)).collect();
    if !names.is_empty() {
        let names =
            if Role::current().is_monitor() { listed(&names) } else { format!("{} of them", names.len()) };
        findings
            .push(format!("Restored without an owner, so hidden until a superuser calls wf_adopt: {names}."));
    }
    Ok(if findings.is_empty() {
        ("ok", "Nothing waits to be adopted.".to_owned())
    } else {
        ("error", findings.join(" "))
    })
}
