//! Work that has waited too long.

use super::findings::{Finding, count_seen, is_readable, is_seen, listed};
use crate::catalog::Object;
use crate::clock::clock;
use crate::pg::{
    Interval, LockSpace, Param, Result, Timestamp, is_preloaded, is_standby, is_subscriber, rows,
};
use crate::store::callers::is_asked_for;
use crate::store::{EntryOutline, JOB_LOCKS, Lane, ObjectId};

const LAG_OF_WARNING: Interval = Interval::seconds(60);
const LAG_OF_ERROR: Interval = Interval::seconds(15 * 60);
const LONG_UNCLAIMED: Interval = Interval::seconds(60 * 60);
const LONG_HELD: Interval = Interval::seconds(24 * 60 * 60);

fn due_heads() -> impl Iterator<Item = EntryOutline> {
    let now = clock();
    EntryOutline::heads(now).filter(move |head| head.run_at <= now && is_seen(head.scope_id))
}

/// A job's entry stays on the agenda while it runs, so those that are claimed are left out.
pub fn oldest_waiting_job() -> Result<Option<Timestamp>> {
    let query = "select (classid::bigint << 32) | objid::bigint from pg_locks, pg_database
                  where locktype = 'advisory' and objsubid = $1 and database = oid and datname = current_database()";
    let running: Vec<i64> = rows(query, &[&JOB_LOCKS.number], |row| row.next())?;
    let is_waiting = |entry: &EntryOutline| !running.contains(&LockSpace::key_of(entry.id));
    let first_waiting = |head: EntryOutline| {
        let (equal, now): ([&dyn Param; 2], _) = ([&head.scope_id, &head.lane], clock());
        EntryOutline::BY_TIME
            .find(&equal)
            .up_to(&now)
            .find_map(|entry| is_waiting(&entry).then_some(entry.run_at))
    };
    Ok(due_heads().filter(|head| head.lane == Lane::Job).filter_map(first_waiting).min())
}

pub fn agenda_lag() -> Result<Finding> {
    let steps = due_heads().filter(|head| head.lane != Lane::Job).map(|head| head.run_at);
    let Some(oldest) = steps.chain(oldest_waiting_job()?).min().filter(|_| !is_subscriber()) else {
        return Ok(("ok", "Nothing that is due is waiting.".to_owned()));
    };
    let status = match clock() - oldest {
        lag if lag > LAG_OF_ERROR => "error",
        lag if lag > LAG_OF_WARNING => "warning",
        _ => "ok",
    };
    Ok((status, format!("The oldest entry that is waiting has been due since {oldest}.")))
}

pub fn open_problems() -> Result<Finding> {
    let query =
        "select scope_id, count(*) from workflow_engine.problem where entry_id is not null group by scope_id";
    Ok(match count_seen(query, &[])? {
        0 => ("ok", "None.".to_owned()),
        count => ("warning", format!("{count} open. See wf_problems.")),
    })
}

/// People take their time, until a task is due. A queue's name may be computed from data, so only those who may
/// read get it.
pub fn unclaimed_tasks() -> Result<Finding> {
    let query = "select scope_id, queue, count(*) from workflow_engine.task
                  where (claimable_at < $1 or lined_at < $1)
                    and coalesce(due_at < $2, num_nonnulls(candidates, excluded, form) = 0)
                    and not workflow_engine.is_row_suspended(workflow_id, row_name)
                  group by 1, 2 order by 2";
    let since = clock() + Interval(-LONG_UNCLAIMED.0);
    let counts: Vec<(ObjectId, String, i64)> =
        rows(query, &[&since, &clock()], |row| (row.next(), row.next(), row.next()))?;
    let (readable, others): (Vec<_>, Vec<_>) =
        counts.iter().filter(|it| is_seen(it.0)).partition(|it| is_readable(it.0));
    let unnamed: i64 = others.iter().map(|it| it.2).sum();
    let unnamed = (unnamed > 0).then(|| format!("{unnamed} of workflows that you may not read"));
    let named = readable
        .chunk_by(|one, next| one.1 == next.1)
        .map(|same| format!("{} on \"{}\"", same.iter().map(|it| it.2).sum::<i64>(), same[0].1));
    let queues: Vec<_> = unnamed.into_iter().chain(named).collect();
    Ok(match queues.is_empty() {
        true => ("ok", "No task has been ready for over an hour.".to_owned()),
        false => ("warning", format!("Ready for over an hour: {}.", listed(&queues))),
    })
}

/// A worker that is full may ask for nothing, but holds tasks.
pub fn unserved_connections() -> Result<Finding> {
    let query = "select scope_id, queue from workflow_engine.task
                 where queue >= 'email.' and queue < 'email/' and claimable_at <= $1
                 union select scope_id, queue from workflow_engine.task
                 where queue >= 'http.' and queue < 'http/' and claimable_at <= $1
                 union select scope_id, queue from workflow_engine.front
                 where (queue >= 'email.' and queue < 'email/' or queue >= 'http.' and queue < 'http/') and first_at <= $1
                   and exists (select from workflow_engine.task t where t.line = front.line and lined_at <= $1)
                 order by 2";
    // Without the notes of who asks, only a task's age tells.
    let ready_by =
        if is_preloaded() && !is_standby() { clock() } else { clock() + Interval(-LAG_OF_WARNING.0) };
    let waiting: Vec<(ObjectId, String)> = rows(query, &[&ready_by], |row| (row.next(), row.next()))?;
    let busy = "select distinct scope_id, queue from workflow_engine.task where lease_until > $1";
    let busy: Vec<(ObjectId, String)> = if waiting.is_empty() {
        Vec::new()
    } else {
        rows(busy, &[&clock()], |row| (row.next(), row.next()))?
    };
    let unserved = waiting
        .iter()
        .filter(|it @ (id, queue)| is_seen(*id) && !is_asked_for(queue, *id) && !busy.contains(it));
    let describe = |(id, queue): &(ObjectId, String)| match Object::peek(*id).filter(|_| is_readable(*id)) {
        Some(workflow) => format!("\"{queue}\" of {workflow}"),
        None => "one of a workflow that you may not read".to_owned(),
    };
    let names: Vec<_> = unserved.map(describe).collect();
    Ok(match names.is_empty() {
        true => ("ok", "Each that has tasks is served.".to_owned()),
        false => (
            "warning",
            format!("Tasks wait, and nobody serves {}. Is wfctl connect running for it?", listed(&names)),
        ),
    })
}

pub fn undelivered_events() -> Result<Finding> {
    let filed = "select scope_id, count(*) from workflow_engine.set_aside
                  where event is not null and not is_reprocessed group by 1";
    let held = "select o.id, count(*) from workflow_engine.object o
                  join workflow_engine.agenda a on a.scope_id = o.id and a.lane = $1 and a.due_at < $2
                  join workflow_engine.instance i on (i.workflow_id, i.key, i.retired) = (a.workflow_id, a.key, 0)
                 where i.status = 'awaited' group by 1";
    let findings = [
        (count_seen(filed, &[])?, "never reached an instance that has ended. See wf_error_store."),
        (
            count_seen(held, &[&Lane::Held, &(clock() + Interval(-LONG_HELD.0))])?,
            "held for over a day for a key with no instance. See wf_agenda.",
        ),
    ];
    let found: Vec<_> =
        findings.iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{count} {what}")).collect();
    Ok(if found.is_empty() { ("ok", "None.".to_owned()) } else { ("warning", found.join(" ")) })
}
