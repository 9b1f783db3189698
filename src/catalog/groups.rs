//! Groups' definitions, and their checks against the catalog.

use std::collections::HashSet;
use std::rc::Rc;

use workflow_core::definition::Diagnostic;
use workflow_core::definition::scheduling::{Group, Target, read_group};

use super::define::{Source, define_object, require_create, reserve};
use super::findings::{warn_of, without_mistakes};
use super::plans::{PlanCache, cached, plan_cache};
use super::zones::{check_zone, stored_zone};
use super::{Object, params, refusal};
use crate::clock::now;
use crate::pg::{AdvisoryLock, Error, Result, TimeZone, Timestamp, check_stack_depth, warn};
use crate::store::{NAME_LOCKS, ObjectId, ObjectKind, Privilege};

#[derive(derive_more::Deref)]
pub struct GroupPlan {
    #[deref]
    group: Group,
    pub zone: TimeZone,
}

impl GroupPlan {
    pub fn of(object: &Object, version: i32) -> Result<Rc<Self>> {
        thread_local!(static CACHE: PlanCache<GroupPlan> = plan_cache());
        cached(&CACHE, (object, version), |source| {
            let (group, _) = read_group(source).map_err(|findings| refusal(&findings))?;
            let zone = stored_zone(group.schedule.as_ref().map_or("UTC", |it| &it.time_zone.name))?;
            Ok(Self { group, zone })
        })
    }

    pub fn runs_from(&self, from: Timestamp) -> impl Iterator<Item = Timestamp> {
        let runs = self.schedule.iter().flat_map(move |it| it.calendar.runs_from(&self.zone, from.instant()));
        runs.map(Timestamp::from_instant)
    }

    pub fn last_run_in(&self, from: Timestamp, to: Timestamp) -> Option<Timestamp> {
        let calendar = &self.schedule.as_ref()?.calendar;
        calendar.last_run_in(&self.zone, from.instant(), to.instant()).map(Timestamp::from_instant)
    }
}

pub fn define_group(text: &str) -> Result<Rc<Object>> {
    require_create()?;
    let (group, warnings) = without_mistakes(read_group(text))?;
    if group.members.iter().any(|member| matches!(member.target, Target::Group(_))) {
        // Two halves of a cycle must not be defined unseen by each other.
        AdvisoryLock::for_transaction(NAME_LOCKS, "nested groups");
    }
    let owner = reserve(ObjectKind::Group, &group.name)?;
    group.schedule.iter().try_for_each(|schedule| check_zone(&schedule.time_zone))?;
    let mut visited = HashSet::new();
    for member in &group.members {
        let at_line = |error: Error| {
            error.with_context(format!("line {} of group \"{}\"", member.place.line, group.name))
        };
        let target = match &member.target {
            Target::Workflow { name, .. } => Object::named(ObjectKind::Workflow, name),
            Target::Group(name) => Object::named(ObjectKind::Group, name),
        };
        let target = target.map_err(at_line)?;
        target.require(owner, Privilege::Start).map_err(at_line)?;
        if let Target::Workflow { row: Some(row), .. } = &member.target {
            params::find_row(&target, row).map_err(at_line)?;
        }
        if target.kind == ObjectKind::Group && contains(&target, &group.name, &mut visited)? {
            let cause =
                format!("groups form a cycle: \"{}\" already contains \"{}\"", target.name, group.name);
            return Err(refusal(&[Diagnostic::error(&member.place, cause)]));
        }
    }
    warn_of(&warnings);
    let object = define_object(ObjectKind::Group, &group.name, Source::plain(text))?;
    let is_past = GroupPlan::of(&object, object.version)?.runs_from(now()).next().is_none();
    if is_past && group.schedule.is_some_and(|schedule| schedule.calendar.can_ever_run()) {
        warn("the schedule can never run: all its dates have passed", None, None);
    }
    Ok(object)
}

fn contains(group: &Object, name: &str, visited: &mut HashSet<ObjectId>) -> Result<bool> {
    check_stack_depth();
    if !visited.insert(group.id) {
        return Ok(false);
    }
    for member in &GroupPlan::of(group, group.version)?.members {
        let Target::Group(inner) = &member.target else { continue };
        if inner == name
            || Object::find(ObjectKind::Group, inner).map_or(Ok(false), |it| contains(&it, name, visited))?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
