//! Groups' definitions, and their checks against the catalog.

use std::collections::HashSet;
use std::rc::Rc;

use workflow_core::calendar::Schedule;
use workflow_core::definition::scheduling::{Group, Target, read_group};
use workflow_core::definition::{Diagnostic, Place, excerpt};

use super::define::{Source, define_object, require_create, reserve};
use super::findings::{attempt, warn_of, without_mistakes};
use super::plans::{PlanCache, cached, plan_cache};
use super::zones::{check_zone, stored_zone};
use super::{Calendar, Object, params, refusal};
use crate::clock::now;
use crate::pg::{AdvisoryLock, Error, Interval, Result, Span, TimeZone, Timestamp, check_stack_depth, warn};
use crate::store::{NAME_LOCKS, ObjectId, ObjectKind, Privilege};

#[derive(derive_more::Deref)]
pub struct GroupPlan {
    #[deref(forward)]
    group: Rc<Group>,
    /// Its schedule, if that has a calendar, with the calendar's days.
    by_calendar: Option<Schedule>,
    pub zone: TimeZone,
}

impl GroupPlan {
    pub fn of(object: &Object, version: i32) -> Result<Self> {
        thread_local!(static CACHE: PlanCache<Group> = plan_cache());
        let group = cached(&CACHE, (object, version), |source| {
            read_group(source).map(|(group, _)| group).map_err(|findings| refusal(&findings))
        })?;
        let schedule = group.schedule.as_ref();
        let calendar = calendar_of(&group).and_then(|(name, _)| Object::find(ObjectKind::Calendar, name));
        let calendar = calendar.map(Calendar::of).transpose()?;
        let zone = match (schedule.and_then(|it| it.time_zone.as_ref()), &calendar) {
            (None, Some(calendar)) => calendar.zone(),
            (own, _) => stored_zone(own.map_or("UTC", |it| &it.name))?,
        };
        let by_calendar =
            schedule.zip(calendar).map(|(it, calendar)| it.runs.clone().with_business_days(calendar.hours()));
        Ok(Self { group, by_calendar, zone })
    }

    /// Before its times are used.
    pub fn require_calendar(&self, group: &Object) -> Result<()> {
        let named = calendar_of(self).zip(group.owner());
        named.map_or(Ok(()), |((name, _), owner)| Calendar::open(name, owner).map(drop))
    }

    fn runs(&self) -> Option<&Schedule> {
        self.by_calendar.as_ref().or(self.schedule.as_ref().map(|it| &it.runs))
    }

    pub fn runs_from(&self, from: Timestamp) -> impl Iterator<Item = Timestamp> {
        let runs = self.runs().into_iter().flat_map(move |it| it.runs_from(&self.zone, from.instant()));
        runs.map(Timestamp::from_instant)
    }

    pub fn has_moved_to(&self, earlier: Timestamp, run: Timestamp) -> bool {
        self.runs().is_some_and(|it| it.has_moved_to(&self.zone, earlier.instant(), run.instant()))
    }

    pub fn last_run_in(&self, from: Timestamp, to: Timestamp) -> Option<Timestamp> {
        self.runs()?.last_run_in(&self.zone, from.instant(), to.instant()).map(Timestamp::from_instant)
    }
}

fn calendar_of(group: &Group) -> Option<&(String, Place)> {
    group.schedule.as_ref()?.calendar.as_ref()
}

pub fn define_group(text: &str) -> Result<Rc<Object>> {
    require_create()?;
    let (group, warnings) = without_mistakes(read_group(text))?;
    if group.members.iter().any(|member| matches!(member.target, Target::Group(_))) {
        // Two halves of a cycle must not be defined unseen by each other.
        AdvisoryLock::for_transaction(NAME_LOCKS, "nested groups");
    }
    let owner = reserve(ObjectKind::Group, &group.name)?;
    group.schedule.iter().flat_map(|it| &it.time_zone).try_for_each(check_zone)?;
    let context = |place: &Place| format!("line {} of group \"{}\"", place.line, group.name);
    if let Some((name, place)) = calendar_of(&group) {
        Calendar::open(name, owner)
            .and_then(Calendar::for_counting)
            .map_err(|error| error.with_context(context(place)))?;
    }
    if let Some((text, place)) = &group.retention
        && !attempt(|| Span::parse(text))?.is_ok_and(|span| span.rough_length() >= Interval(0))
    {
        let fault = Diagnostic::error(place, format!("interval \"{}\" is not valid", excerpt(text)));
        return Err(refusal(&[fault.hint("Write it as in \"90 days\", or \"forever\".")]));
    }
    let mut visited = HashSet::new();
    for member in &group.members {
        let at_line = |error: Error| error.with_context(context(&member.place));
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
    let calendars = calendar_of(&group).into_iter().map(|(name, _)| name.clone()).collect();
    let object = define_object(ObjectKind::Group, &group.name, Source { calendars, ..Source::plain(text) })?;
    let is_past = GroupPlan::of(&object, object.version)?.runs_from(now()).next().is_none();
    if is_past && group.schedule.is_some_and(|schedule| schedule.runs.can_ever_run()) {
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
