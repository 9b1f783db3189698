//! Reading the server's catalogs, and caching what they say.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;

use pgrx::pg_sys::{self, Datum, Oid, SysCacheIdentifier as Cache};

thread_local!(static EPOCH: Cell<u64> = const { Cell::new(0) });

/// A row of one of the server's catalogs. After an error, the rollback releases it.
pub(super) struct CatalogRow<Form>(i32, pub pg_sys::HeapTuple, PhantomData<Form>);

impl<Form> CatalogRow<Form> {
    /// # Safety
    /// The cache has that one key, and its rows have that form.
    pub unsafe fn find(cache: Cache::Type, key: impl Into<Datum>) -> Option<Self> {
        let row = unsafe { pg_sys::SearchSysCache1(cache as i32, key.into()) };
        (!row.is_null()).then(|| Self(cache as i32, row, PhantomData))
    }

    pub fn form(&self) -> &Form {
        // SAFETY: the row is pinned.
        unsafe { &*pg_sys::heap_tuple_get_struct(self.1) }
    }

    /// # Safety
    /// The column is a varlena of that type.
    pub unsafe fn column<T>(&self, number: u32) -> Option<*mut T> {
        let mut is_null = false;
        let datum = unsafe { pg_sys::SysCacheGetAttr(self.0, self.1, number as i16, &mut is_null) };
        (!is_null).then(|| unsafe { pg_sys::pg_detoast_datum(datum.cast_mut_ptr()) }.cast())
    }
}

impl<Form> Drop for CatalogRow<Form> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // SAFETY: it was pinned once.
            unsafe { pg_sys::ReleaseSysCache(self.1) }
        }
    }
}

/// A number that changes whenever the server hears of a change to any relation, function, role or subscription.
pub fn catalog_epoch() -> u64 {
    unsafe extern "C-unwind" fn on_change(_: Datum, _: Oid) {
        EPOCH.set(EPOCH.get() + 1);
    }
    unsafe extern "C-unwind" fn on_row_change(_: Datum, _: i32, _: u32) {
        EPOCH.set(EPOCH.get() + 1);
    }
    if EPOCH.get() == 0 {
        EPOCH.set(1);
        // SAFETY: the callbacks only count.
        unsafe {
            pg_sys::CacheRegisterRelcacheCallback(Some(on_change), Datum::from(0));
            for cache in [Cache::PROCOID, Cache::AUTHOID, Cache::AUTHMEMROLEMEM, Cache::SUBSCRIPTIONRELMAP] {
                pg_sys::CacheRegisterSyscacheCallback(cache as i32, Some(on_row_change), Datum::from(0));
            }
        }
    }
    EPOCH.get()
}

/// Its contents are forgotten when the epoch ends.
#[derive(Default)]
pub struct EpochCache<T>(RefCell<(u64, T)>);

impl<T: Default> EpochCache<T> {
    /// `body` must not call the server.
    pub fn with<R>(&self, body: impl FnOnce(&mut T) -> R) -> R {
        let (epoch, mut cache) = (catalog_epoch(), self.0.borrow_mut());
        if cache.0 != epoch {
            *cache = (epoch, T::default());
        }
        body(&mut cache.1)
    }
}

impl<K: PartialEq, V: Clone> EpochCache<Vec<(K, V)>> {
    /// For a few keys. What is looked up across the end of an epoch is not kept.
    pub fn get(&self, key: K, look_up: impl FnOnce() -> V) -> V {
        const MOST_KEYS: usize = 128;
        let known = self.with(|known| known.iter().find(|it| it.0 == key).map(|it| it.1.clone()));
        known.unwrap_or_else(|| {
            let (epoch, value) = (catalog_epoch(), look_up());
            if epoch == catalog_epoch() {
                self.with(|known| {
                    known.truncate(MOST_KEYS);
                    known.insert(0, (key, value.clone()));
                });
            }
            value
        })
    }
}
