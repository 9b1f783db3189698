//! Each connection's cache of groups', suspensions' and calendars' definitions.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::rc::Rc;

use lru::LruCache;

use super::Object;
use crate::pg::{Result, Uuid};

const MOST_CACHED: NonZeroUsize = NonZeroUsize::new(2000).expect("not zero");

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
