//! `wf_health`. Its counts cover what the caller may read.

use crate::catalog::Object;
use crate::pg::settings::{MAX_WORKERS, is_preloaded, workers_enabled_here};
use crate::pg::{
    Database, Interval, LockSpace, Param, Privilege, Result, Role, Rows, Timestamp, check_schema_version,
    clock, export, process, rows, with_pool,
};
use crate::store::{Slot, lane};

export!(wf_health: at any version);

const LAG_OF_WARNING: Interval = Interval::seconds(60);
const LAG_OF_ERROR: Interval = Interval::seconds(15 * 60);
const LONG_UNCLAIMED: Interval = Interval::seconds(60 * 60);
const LONG_HELD: Interval = Interval::seconds(24 * 60 * 60);

type Finding = (&'static str, String);
type Check = fn() -> Result<Finding>;

fn wf_health(rows: Rows) -> Result<()> {
    if let Err(mismatch) = check_schema_version() {
        rows.push(&[
            &"versions",
            &"error",
            &format!("{}. {}", mismatch.message(), mismatch.hint().unwrap_or_default()),
        ]);
        return Ok(());
    }
    let checks: [(&str, Check); _] = [
        ("workers", workers),
        ("agenda lag", agenda_lag),
        ("open problems", open_problems),
        ("unclaimed tasks", unclaimed_tasks),
        ("undelivered events", undelivered_events),
    ];
    for (item, check) in checks {
        let (status, detail) = check()?;
        rows.push(&[&item, &status, &detail]);
    }
    rows.push(&[
        &"versions",
        &"ok",
        &format!("The library and the schema are version {}.", env!("CARGO_PKG_VERSION")),
    ]);
    Ok(())
}

fn is_readable(scope_id: i32) -> bool {
    Object::peek(scope_id).is_some_and(|scope| scope.allows(Role::current(), Privilege::Read))
}

fn workers() -> Result<Finding> {
    let (status, detail) = if !is_preloaded() {
        ("warning", "workflow_engine is not in shared_preload_libraries, so only wf_drain runs the agenda.")
    } else if process::is_standby() {
        ("ok", "This is a standby. Workers start when it is promoted.")
    } else if !workers_enabled_here()? {
        ("warning", "workflow_engine.workers_enabled is off, so only wf_drain runs the agenda.")
    } else if !Database::current().takes_connections() {
        ("warning", "Workers do not serve a template database, so only wf_drain runs the agenda.")
    } else if Slot::heads(Timestamp::NEVER)
        .any(|head| Object::peek(head.scope_id).is_some_and(|it| !it.is_restored()))
    {
        ("warning", "A restore is not complete. Workers wait until it has refreshed the materialized views.")
    } else {
        let count = |pool: &crate::pg::Pool| {
            pool.seats.iter().flatten().filter(|seat| seat.tenant.owner.is_some()).count()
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
                return Ok((
                    "ok",
                    format!("{running} of {} are running. They start on demand.", MAX_WORKERS.get()),
                ));
            }
        }
    };
    Ok((status, detail.to_owned()))
}

fn agenda_lag() -> Result<Finding> {
    let now = clock();
    // A job's entry stays on the agenda while it runs.
    let query = "select count(*) from pg_locks, pg_database
                  where locktype = 'advisory' and objsubid = $1 and database = oid and datname = current_database()";
    let running = rows(query, &[&(LockSpace::Job as i16)], |row| row.next::<i64>())?[0] as usize;
    let (mut steps, mut jobs) = (Vec::new(), Vec::new());
    for head in Slot::heads(now).filter(|head| head.run_at <= now && is_readable(head.scope_id)) {
        match head.lane {
            lane::JOB => jobs.extend(
                Slot::BY_TIME
                    .find(&[&head.scope_id, &head.lane])
                    .up_to(&now)
                    .take(running + 1)
                    .iter()
                    .map(|it| it.run_at),
            ),
            _ => steps.push(head.run_at),
        }
    }
    jobs.sort();
    let Some(oldest) = steps.into_iter().chain(jobs.into_iter().skip(running)).min() else {
        return Ok(("ok", "Nothing that is due is waiting.".to_owned()));
    };
    let status = if now - oldest > LAG_OF_ERROR {
        "error"
    } else if now - oldest > LAG_OF_WARNING {
        "warning"
    } else {
        "ok"
    };
    Ok((status, format!("The oldest entry that is waiting has been due since {oldest}.")))
}

fn open_problems() -> Result<Finding> {
    let query =
        "select scope_id, count(*) from workflow_engine.problem where entry_id is not null group by scope_id";
    let counts: Vec<(i32, i64)> = rows(query, &[], |row| (row.next(), row.next()))?;
    Ok(match counts.into_iter().filter(|it| is_readable(it.0)).map(|it| it.1).sum() {
        0_i64 => ("ok", "None.".to_owned()),
        count => ("warning", format!("{count} open. See wf_problems.")),
    })
}

fn unclaimed_tasks() -> Result<Finding> {
    let query = "select scope_id, queue, count(*) from workflow_engine.task where claimable_at < $1 group by 1, 2 order by 2";
    let since: Timestamp = clock() + Interval(-LONG_UNCLAIMED.0);
    let counts: Vec<(i32, String, i64)> = rows(query, &[&since], |row| (row.next(), row.next(), row.next()))?;
    let queues: Vec<_> = counts
        .iter()
        .filter(|it| is_readable(it.0))
        .map(|(_, queue, count)| format!("{count} on \"{queue}\""))
        .take(20)
        .collect();
    Ok(match queues.is_empty() {
        true => ("ok", "No task has been ready for over an hour.".to_owned()),
        false => ("warning", format!("Ready for over an hour: {}.", queues.join(", "))),
    })
}

fn undelivered_events() -> Result<Finding> {
    let count = |query, arguments: &[&dyn Param]| -> Result<i64> {
        let counts: Vec<(i32, i64)> = rows(query, arguments, |row| (row.next(), row.next()))?;
        Ok(counts.into_iter().filter(|it| is_readable(it.0)).map(|it| it.1).sum())
    };
    let filed = "select scope_id, count(*) from workflow_engine.set_aside
                  where event is not null and not is_reprocessed group by 1";
    let held = "select o.id, count(*) from workflow_engine.object o
                  join workflow_engine.agenda a on a.scope_id = o.id and a.lane = $1 and a.due_at < $2
                  join workflow_engine.instance i on (i.workflow_id, i.key, i.retired) = (a.workflow_id, a.key, 0)
                 where i.status = 'awaited' group by 1";
    let findings = [
        (count(filed, &[])?, "never reached an instance that has ended. See wf_error_store."),
        (
            count(held, &[&lane::HELD, &(clock() + Interval(-LONG_HELD.0))])?,
            "held for over a day for a key with no instance. See wf_agenda.",
        ),
    ];
    let found: Vec<_> =
        findings.iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{count} {what}")).collect();
    Ok(if found.is_empty() { ("ok", "None.".to_owned()) } else { ("warning", found.join(" ")) })
}
