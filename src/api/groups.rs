//! Groups, their schedules, and suspensions.

use std::collections::BTreeMap;

use workflow_core::calendar::{draw_chart, start_of_day};

use super::arguments::at_least;
use super::gates::{reading, writing};
use crate::catalog::{self, GroupPlan, Object};
use crate::clock::now;
use crate::dispatch::object_kinds::drop_object;
use crate::pg::{Date, Result, Role, Rows, Timestamp, check_for_interrupts, error, export};
use crate::settings::actor;
use crate::store::{ObjectKind, Privilege, Run, RunId};
use crate::work::groups::group::Group;
use crate::work::groups::retries::problems_in;
use crate::work::groups::schedules;

export!(writing: wf_define_suspension, wf_drop_suspension);
export!(writing: 
    wf_define_group,
    wf_drop_group,
    wf_enable_group,
    wf_run_group,
    wf_retry_run,
    wf_stop_group);
export!(reading: wf_schedule_preview, wf_schedule_chart);

const MOST_PREVIEWED: usize = 10_000_000;
const MOST_CHARTED_DAYS: i32 = 1000;

fn wf_define_suspension(definition: String) -> Result<()> {
    catalog::define_suspension(&definition)
}

fn wf_drop_suspension(name: String) -> Result<()> {
    drop_object(ObjectKind::Suspension, &name, true)
}

fn wf_define_group(definition: String) -> Result<()> {
    schedules::define(&definition)
}

fn lock_group(name: &str, privilege: Privilege) -> Result<Group> {
    Group::lock(Object::open(ObjectKind::Group, name, privilege)?)
}

fn wf_drop_group(name: String) -> Result<()> {
    drop_object(ObjectKind::Group, &name, true)
}

fn wf_enable_group(name: String, enabled: Option<bool>) -> Result<()> {
    lock_group(&name, Privilege::Operate)?.enable(enabled != Some(false))
}

fn wf_run_group(name: String, run_at: Option<Timestamp>) -> Result<RunId> {
    if run_at.is_some_and(|time| !time.is_finite()) {
        return Err(error!(INVALID, "run_at must be finite"));
    }
    let group = lock_group(&name, Privilege::Start)?;
    group.object.refuse_if_suspended(None)?;
    group
        .request_run(run_at.unwrap_or_else(now), run_at.is_some())?
        .ok_or_else(|| error!(WRONG_STATUS, "{} is running already", group.object))
}

fn wf_retry_run(run_id: RunId) -> Result<()> {
    let missing = || error!(NOT_FOUND, "run {run_id} does not exist");
    let seen = Run::by_id(run_id).ok_or_else(missing)?;
    let object = Object::open(ObjectKind::Group, &Object::by_id(seen.group_id)?.name, Privilege::Operate)?;
    object.refuse_if_suspended(None)?;
    // A nested group may have the same member.
    let problems: BTreeMap<_, _> = problems_in(&seen).into_iter().map(|it| (it.id, it)).collect();
    Group::lock(object)?.retry(Run::lock_by_id(run_id).ok_or_else(missing)?)?;
    // Each is retried when its member has a slot.
    for problem in problems.values() {
        let context = || format!("retrying problem {} of run {run_id}", problem.id);
        let scope = Object::by_id(problem.scope_id)?;
        scope.require(Role::current(), Privilege::Operate).map_err(|error| error.with_context(context()))?;
        problem.update(|it| (it.retry_caller, it.retry_actor) = (Some(Role::current().name()), actor()));
    }
    Ok(())
}

fn wf_stop_group(name: String) -> Result<()> {
    lock_group(&name, Privilege::Operate)?.stop_all()
}

/// Each scheduled time from then on, with whether it is suspended.
fn scheduled<'a>(
    object: &'a Object,
    plan: &'a GroupPlan,
    from: Timestamp,
) -> impl Iterator<Item = (Timestamp, bool)> + 'a {
    plan.runs_from(from).map(|time| {
        check_for_interrupts();
        (time, object.suspended_until(None, time).unwrap_or_else(|error| error.unwind()).is_some())
    })
}

fn wf_schedule_preview(name: String, from_time: Timestamp, to_time: Timestamp, rows: Rows) -> Result<()> {
    if !from_time.is_finite() || !to_time.is_finite() {
        return Err(error!(INVALID, "from_time and to_time must be finite"));
    }
    let object = Object::open(ObjectKind::Group, &name, Privilege::Read)?;
    let plan = GroupPlan::of(&object, object.version)?;
    plan.require_calendar(&object)?;
    for (count, (time, is_suspended)) in
        scheduled(&object, &plan, from_time).take_while(|run| run.0 < to_time).enumerate()
    {
        if count == MOST_PREVIEWED {
            return Err(error!(LIMIT, "the preview has more than {MOST_PREVIEWED} runs"));
        }
        rows.push(&[&time, &is_suspended]);
    }
    Ok(())
}

fn wf_schedule_chart(name: String, from_day: Date, days: Option<i32>) -> Result<String> {
    let from_day = from_day.0.ok_or_else(|| error!(INVALID, "from_day must be a finite date"))?;
    let days = at_least("days", days, 1)?.unwrap_or(7);
    if days > MOST_CHARTED_DAYS {
        return Err(error!(LIMIT, "a chart cannot show more than {MOST_CHARTED_DAYS} days"));
    }
    let object = Object::open(ObjectKind::Group, &name, Privilege::Read)?;
    let plan = GroupPlan::of(&object, object.version)?;
    plan.require_calendar(&object)?;
    let runs = scheduled(&object, &plan, Timestamp::from_instant(start_of_day(from_day, &plan.zone)));
    Ok(draw_chart(
        from_day,
        days as u32,
        &plan.zone,
        runs.map(|(time, is_suspended)| (time.instant(), is_suspended)),
    ))
}
