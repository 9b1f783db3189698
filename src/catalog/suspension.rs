//! Suspensions, and whether one holds for a workflow or a group.

use std::collections::BTreeMap;
use std::rc::Rc;

use workflow_core::calendar::{Window, next_suspension, suspended_until};
use workflow_core::definition::scheduling::read_suspension;

use super::define::{Source, define_object, require_create, reserve};
use super::findings::{warn_of, without_mistakes};
use super::plans::{PlanCache, cached, plan_cache};
use super::zones::{check_zone, stored_zone};
use super::{Object, params, refusal};
use crate::clock::now;
use crate::pg::{EpochCache, Result, Role, Table, TimeZone, Timestamp, catalog_epoch, error, execute};
use crate::pool::{Due, wake_workers};
use crate::store::{EntryOutline, Lane, ObjectId, ObjectKind, Privilege, SuspensionTarget, anchor_of};

pub struct SuspensionPlan {
    name: String,
    windows: Vec<Window>,
    zone: TimeZone,
}

impl SuspensionPlan {
    pub fn of(object: &Object) -> Result<Rc<Self>> {
        thread_local!(static CACHE: PlanCache<SuspensionPlan> = plan_cache());
        cached(&CACHE, (object, object.version), |source| {
            let (suspension, _) = read_suspension(source).map_err(|findings| refusal(&findings))?;
            Ok(Self {
                zone: stored_zone(&suspension.time_zone.name)?,
                windows: suspension.windows,
                name: suspension.name,
            })
        })
    }

    pub fn until(&self, time: Timestamp) -> Option<Timestamp> {
        suspended_until(&self.windows, &self.zone, time.instant()).map(Timestamp::from_instant)
    }

    pub fn next_from(&self, time: Timestamp) -> Option<Timestamp> {
        next_suspension(&self.windows, &self.zone, time.instant()).map(Timestamp::from_instant)
    }
}

/// Each with the one row that it suspends, if not all, and with its owner.
type Suspensions = Rc<[(Option<String>, Rc<SuspensionPlan>, Option<Role>)]>;

impl Object {
    /// The end of the window that holds at `time`. Another may have begun by then.
    pub fn suspended_until(&self, row_name: Option<&str>, time: Timestamp) -> Result<Option<Timestamp>> {
        Ok(self.suspension(row_name, time)?.map(|(until, _)| until))
    }

    fn suspension(&self, row_name: Option<&str>, time: Timestamp) -> Result<Option<(Timestamp, String)>> {
        let all = self.suspensions()?;
        // A suspension holds only for as long as its owner may operate this.
        let holding = all.iter().filter(|(row, _, owner)| {
            (row.is_none() || row.as_deref() == row_name)
                && owner.is_some_and(|owner| self.allows(owner, Privilege::Operate))
        });
        Ok(holding.filter_map(|(_, plan, _)| Some((plan.until(time)?, plan.name.clone()))).max())
    }

    fn suspensions(&self) -> Result<Suspensions> {
        thread_local!(static KNOWN: EpochCache<BTreeMap<ObjectId, Suspensions>> = EpochCache::default());
        if let Some(all) = KNOWN.with(|known| known.with(|known| known.get(&self.id).cloned())) {
            return Ok(all);
        }
        let (epoch, targets) = (catalog_epoch(), SuspensionTarget::on(self.id));
        let named = targets
            .iter()
            .filter_map(|target| Some((target.row_name.clone(), Self::peek(target.suspension_id)?)));
        let all: Suspensions =
            named.map(|(row, it)| Ok((row, SuspensionPlan::of(&it)?, it.owner()))).collect::<Result<_>>()?;
        if epoch == catalog_epoch() {
            KNOWN.with(|known| known.with(|known| known.insert(self.id, all.clone())));
        }
        Ok(all)
    }

    pub fn refuse_if_suspended(&self, row_name: Option<&str>) -> Result<()> {
        match self.suspension(row_name, now())? {
            Some((until, name)) => {
                Err(error!(WRONG_STATUS, "{self} is suspended by \"{name}\" until {until}"))
            }
            None => Ok(()),
        }
    }
}

pub fn define_suspension(text: &str) -> Result<()> {
    require_create()?;
    let (suspension, warnings) = without_mistakes(read_suspension(text))?;
    let owner = reserve(ObjectKind::Suspension, &suspension.name)?;
    check_zone(&suspension.time_zone)?;
    let workflows = suspension
        .workflows
        .iter()
        .map(|(name, row, place)| (ObjectKind::Workflow, name, row.clone(), place));
    let groups = suspension.groups.iter().map(|(name, place)| (ObjectKind::Group, name, None, place));
    let mut targets = Vec::new();
    for (kind, name, row, place) in workflows.chain(groups) {
        let checked = Object::named(kind, name).and_then(|target| {
            target.require(owner, Privilege::Operate)?;
            row.iter().try_for_each(|row| params::find_row(&target, row).map(drop))?;
            Ok(target)
        });
        let context = || format!("line {} of suspension \"{}\"", place.line, suspension.name);
        targets.push((checked.map_err(|error| error.with_context(context()))?, row));
    }
    warn_of(&warnings);
    let object = define_object(ObjectKind::Suspension, &suspension.name, Source::plain(text))?;
    release_targets(&object)?;
    for (target, row_name) in targets {
        SuspensionTarget { suspension_id: object.id, target_id: target.id, row_name }.insert();
        target.announce_change();
    }
    Ok(())
}

pub fn release_targets(suspension: &Object) -> Result<()> {
    for target in SuspensionTarget::of(suspension.id) {
        target.delete();
        wake_suspended(target.target_id)?;
    }
    Ok(())
}

/// What waits for the end of a window looks again now.
pub(super) fn wake_suspended(object_id: ObjectId) -> Result<()> {
    let bring_forward = "update workflow_engine.agenda set run_at = $2, due_at = $2
                          where scope_id = $1 and lane = 0 and kind = 'wake' and run_at > $2";
    execute(bring_forward, &[&object_id, &now()])?;
    EntryOutline::BY_TIME.queue(&[&object_id, &Lane::Request]).admit((now(), 0));
    anchor_of(object_id).inspect(|anchor| wake_workers(anchor.owner, Due::of(now(), false)));
    Object::peek(object_id).inspect(|object| object.announce_change());
    Ok(())
}
