//! Business calendars, and who uses them.

use std::rc::Rc;

use workflow_core::calendar::{BusinessTime, OpeningHours};
use workflow_core::definition::scheduling::read_calendar;

use super::define::{Source, define_object, require_create, reserve};
use super::findings::{warn_of, without_mistakes};
use super::plans::{PlanCache, cached, plan_cache};
use super::zones::{check_zone, stored_zone};
use super::{Object, refusal};
use crate::pg::{AdvisoryLock, Error, Result, Role, TimeZone, error, rows};
use crate::store::{COUNTING_LOCKS, ObjectId, ObjectKind, Privilege};

struct CalendarPlan {
    hours: Rc<OpeningHours>,
    zone: TimeZone,
    zone_name: String,
}

/// The newest version of one.
pub struct Calendar {
    pub object: Rc<Object>,
    plan: Rc<CalendarPlan>,
}

impl Calendar {
    pub fn of(object: Rc<Object>) -> Result<Self> {
        thread_local!(static CACHE: PlanCache<CalendarPlan> = plan_cache());
        let plan = cached(&CACHE, (&object, object.version), |source| {
            let (calendar, _) = read_calendar(source).map_err(|findings| refusal(&findings))?;
            let zone_name = calendar.time_zone.name;
            Ok(CalendarPlan { hours: Rc::new(calendar.hours), zone: stored_zone(&zone_name)?, zone_name })
        })?;
        Ok(Self { object, plan })
    }

    pub fn open(name: &str, role: Role) -> Result<Self> {
        let object = Object::named(ObjectKind::Calendar, name)?;
        object.require(role, Privilege::Read)?;
        Self::of(object)
    }

    /// For times that are to be stored. If it is defined again meanwhile, they are moved after this transaction.
    pub fn for_counting(self) -> Result<Self> {
        let mut object = self.object;
        loop {
            AdvisoryLock::shared_for_transaction(COUNTING_LOCKS, (object.id, object.version));
            let newest = Object::by_id(object.id)?;
            if newest.version == object.version {
                return Self::of(newest);
            }
            object = newest;
        }
    }

    pub fn time(&self) -> BusinessTime<'_> {
        BusinessTime { hours: &self.plan.hours, zone: &self.plan.zone }
    }

    pub fn zone_name(&self) -> &str {
        &self.plan.zone_name
    }

    pub(super) fn hours(&self) -> Rc<OpeningHours> {
        self.plan.hours.clone()
    }

    pub(super) fn zone(&self) -> TimeZone {
        self.plan.zone
    }

    pub fn runs_out(&self) -> Error {
        error!(INVALID, "{} does not reach that far", self.object)
            .with_detail("It has too few open days, or the time lies outside the years 1 to 9999.")
    }
}

/// Also returns the version that it has replaced, if any.
pub fn define_calendar(text: &str) -> Result<(Rc<Object>, Option<i32>)> {
    require_create()?;
    let (calendar, warnings) = without_mistakes(read_calendar(text))?;
    reserve(ObjectKind::Calendar, &calendar.name)?;
    check_zone(&calendar.time_zone)?;
    warn_of(&warnings);
    let earlier = Object::find(ObjectKind::Calendar, &calendar.name).map(|it| it.version);
    let object = define_object(ObjectKind::Calendar, &calendar.name, Source::plain(text))?;
    let replaced = earlier.filter(|&version| version != object.version);
    Ok((object, replaced))
}

/// The groups and workflows that name it in their newest version, or in one with unfinished instances.
pub fn users_of(calendar: &Object, kind: ObjectKind) -> Result<Vec<ObjectId>> {
    let query = "select distinct o.id from workflow_engine.object o
                 join workflow_engine.version v on v.object_id = o.id
                 where o.kind = $2 and $1 = any (v.calendars)
                   and (v.number = o.version
                        or exists (select from workflow_engine.instance i
                                   where (i.workflow_id, i.version) = (o.id, v.number)
                                     and i.status not in ('completed', 'awaited')))";
    rows(query, &[&calendar.name, &kind], |row| row.next())
}
