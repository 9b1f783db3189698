//! Groups' definitions: their checks against the catalog, and their cache.

use std::cell::RefCell;
use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::ops::Deref;
use std::rc::Rc;

use lru::LruCache;
use workflow_core::definition::fleet::{Group, Target, ZoneName, read_group};
use workflow_core::definition::{Diagnostic, did_you_mean};

use super::check::{warn_of, without_mistakes};
use super::define::{Source, define_object, require_create, reserve};
use super::{Object, params, refusal};
use crate::clock::now;
use crate::pg::{
    AdvisoryLock, Code, Error, Result, TimeZone, Timestamp, Uuid, check_stack_depth, rows, warn,
};
use crate::store::{NAME_LOCKS, ObjectKind, Privilege};

const MOST_CACHED: NonZeroUsize = NonZeroUsize::new(2000).expect("not zero");

pub struct GroupPlan {
    group: Group,
    pub zone: TimeZone,
}

impl Deref for GroupPlan {
    type Target = Group;

    fn deref(&self) -> &Group {
        &self.group
    }
}

pub(super) type PlanCache<T> = RefCell<LruCache<Uuid, Rc<T>>>;

pub(super) fn plan_cache<T>() -> PlanCache<T> {
    RefCell::new(LruCache::new(MOST_CACHED))
}

pub(super) fn cached<T>(
    cache: &'static std::thread::LocalKey<PlanCache<T>>,
    (object, version): (&Object, i32),
    read: impl FnOnce(&str) -> Result<T>,
) -> Result<Rc<T>> {
    let uuid = object.handle(version)?.uuid;
    if let Some(plan) = cache.with_borrow_mut(|cache| cache.get(&uuid).cloned()) {
        return Ok(plan);
    }
    let plan = Rc::new(read(&object.source(version)?)?);
    cache.with_borrow_mut(|cache| cache.put(uuid, plan.clone()));
    Ok(plan)
}

pub(super) fn stored_zone(name: &str) -> Result<TimeZone> {
    TimeZone::named(name)
        .ok_or_else(|| Error::new(Code::NOT_FOUND, format!("time zone \"{name}\" does not exist")))
}

pub(super) fn check_zone(zone: &ZoneName) -> Result<()> {
    zone_fault(zone)?.map_or(Ok(()), |fault| Err(refusal(&[fault])))
}

/// The server would also take POSIX's rules, such as `UTC+3`, whose sign surprises people.
pub(super) fn zone_fault(zone: &ZoneName) -> Result<Option<Diagnostic>> {
    thread_local!(static NAMES: RefCell<Vec<String>> = RefCell::default());
    if zone.name != "UTC" && NAMES.with_borrow(Vec::is_empty) {
        NAMES.set(rows("select name from pg_timezone_names where name not like 'posix/%'", &[], |row| {
            row.next()
        })?);
    }
    NAMES.with_borrow(|names| {
        if zone.name == "UTC" || names.iter().any(|name| name.eq_ignore_ascii_case(&zone.name)) {
            return Ok(None);
        }
        let city = format!("/{}", zone.name.replace(' ', "_").to_lowercase());
        let by_city = names.iter().find(|name| name.to_lowercase().ends_with(&city));
        let hint = by_city.map(|name| format!("Did you mean \"{name}\"?"));
        let hint = hint.or_else(|| did_you_mean(&zone.name, names.iter().map(String::as_str)));
        let fault = Diagnostic::error(&zone.place, format!("time zone \"{}\" does not exist", zone.name));
        Ok(Some(fault.hint(hint.unwrap_or_else(|| "The view pg_timezone_names lists them.".to_owned()))))
    })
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

fn contains(group: &Object, name: &str, visited: &mut HashSet<i32>) -> Result<bool> {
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
