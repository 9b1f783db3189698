//! Locks on things that have no row to lock, or that must outlast a rollback.

use std::hash::{DefaultHasher, Hash, Hasher};

use pgrx::pg_sys;

use super::Result;
use super::message::stop_unwinding;

#[derive(Clone, Copy)]
pub struct LockSpace {
    /// Shown in `pg_locks.objsubid`. Applications' advisory locks use only 1 and 2.
    pub number: i16,
    /// Then it is a user's lock, which SQL can release. The server's own kind ends with a rollback.
    pub outlasts_rollback: bool,
}

impl LockSpace {
    /// `classid` and `objid` of `pg_locks`, together.
    pub fn key_of(key: impl Hash) -> i64 {
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        hasher.finish() as i64
    }
}

/// Held until it is dropped.
pub struct AdvisoryLock(pg_sys::LOCKTAG, pg_sys::LOCKMODE);

impl AdvisoryLock {
    pub fn try_exclusive(space: LockSpace, key: impl Hash) -> Option<Self> {
        Self::try_take(tag(space, key), pg_sys::ExclusiveLock as _)
    }

    pub fn try_shared(space: LockSpace, key: impl Hash) -> Option<Self> {
        Self::try_take(tag(space, key), pg_sys::ShareLock as _)
    }

    /// It keeps nobody waiting, and shows others the number in `pg_locks`.
    pub fn showing(space: LockSpace, number: i64) -> Option<Self> {
        Self::try_take(tag_of_number(space, number), pg_sys::ShareLock as _)
    }

    /// Waits for the lock, and keeps it to the end of the transaction.
    pub fn for_transaction(space: LockSpace, key: impl Hash) {
        Self::keep(tag(space, key), pg_sys::ExclusiveLock as _);
    }

    pub fn shared_for_transaction(space: LockSpace, key: impl Hash) {
        Self::keep(tag(space, key), pg_sys::ShareLock as _);
    }

    fn keep(tag: pg_sys::LOCKTAG, mode: pg_sys::LOCKMODE) {
        // SAFETY: the tag outlives the calls.
        unsafe {
            pg_sys::LockAcquire(&tag, mode, false, false);
            pg_sys::AcceptInvalidationMessages();
        }
    }

    /// Runs owners' SQL, which may call `pg_advisory_unlock_all()`. That spares a transaction's own locks.
    pub fn kept_through<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the lock is held throughout, so nothing waits, and is released by the owner that took it.
        unsafe {
            let holder = pg_sys::CurrentResourceOwner;
            pg_sys::LockAcquire(&self.0, self.1, false, true);
            let outcome = stop_unwinding(body);
            let present = std::ptr::replace(&raw mut pg_sys::CurrentResourceOwner, holder);
            pg_sys::LockAcquire(&self.0, self.1, true, true);
            pg_sys::LockRelease(&self.0, self.1, false);
            pg_sys::CurrentResourceOwner = present;
            outcome
        }
    }

    fn is_held(&self) -> bool {
        // SAFETY: the tag outlives the call.
        #[cfg(any(feature = "pg15", feature = "pg16"))]
        return unsafe { pg_sys::LockHeldByMe(&self.0, self.1) };
        #[cfg(not(any(feature = "pg15", feature = "pg16")))]
        return unsafe { pg_sys::LockHeldByMe(&self.0, self.1, false) };
    }

    fn try_take(tag: pg_sys::LOCKTAG, mode: pg_sys::LOCKMODE) -> Option<Self> {
        // Two claims on one lock could not be given up one at a time.
        let claim = std::mem::ManuallyDrop::new(Self(tag, mode));
        if claim.is_held() {
            return None;
        }
        // SAFETY: the tag outlives the call.
        let result = unsafe { pg_sys::LockAcquire(&tag, mode, true, true) };
        (result != pg_sys::LockAcquireResult::LOCKACQUIRE_NOT_AVAIL)
            .then(|| std::mem::ManuallyDrop::into_inner(claim))
    }
}

impl Drop for AdvisoryLock {
    fn drop(&mut self) {
        // SAFETY: the tag outlives the call.
        while self.is_held() && unsafe { pg_sys::LockRelease(&self.0, self.1, true) } {}
    }
}

fn tag(space: LockSpace, key: impl Hash) -> pg_sys::LOCKTAG {
    tag_of_number(space, LockSpace::key_of(key))
}

fn tag_of_number(space: LockSpace, number: i64) -> pg_sys::LOCKTAG {
    let method = if space.outlasts_rollback { pg_sys::USER_LOCKMETHOD } else { pg_sys::DEFAULT_LOCKMETHOD };
    pg_sys::LOCKTAG {
        // SAFETY: a plain variable.
        locktag_field1: unsafe { pg_sys::MyDatabaseId }.into(),
        locktag_field2: (number >> 32) as u32,
        locktag_field3: number as u32,
        locktag_field4: space.number as u16,
        locktag_type: pg_sys::LockTagType::LOCKTAG_ADVISORY as u8,
        locktag_lockmethodid: method as u8,
    }
}
