//! Shared memory, which there is only if the library has been preloaded.

use std::cell::Cell;

use pgrx::{PGRXSharedMemory, pg_sys};

thread_local!(static IS_PRELOADED: Cell<bool> = const { Cell::new(false) });

pub fn is_preloaded() -> bool {
    // SAFETY: a plain variable.
    IS_PRELOADED.set(IS_PRELOADED.get() || unsafe { pg_sys::process_shared_preload_libraries_in_progress });
    IS_PRELOADED.get()
}

pub struct Plain<T>(pub T);

// SAFETY: what can be copied owns no memory of one process's.
unsafe impl<T: Copy> PGRXSharedMemory for Plain<T> {}

/// `shared!(static NAME: Type = value)` is a `Plain` value behind a lock. It also defines
/// `reserve_shared_memory`, which is to be called when the library is preloaded.
macro_rules! shared {
    (static $name:ident: $type:ty = $value:expr) => {
        // SAFETY: a module can have only one, so its name is unique.
        static $name: pgrx::PgLwLock<$crate::pg::Plain<$type>> = unsafe {
            pgrx::PgLwLock::new(std::ffi::CStr::from_bytes_with_nul_unchecked(
                concat!(module_path!(), "\0").as_bytes(),
            ))
        };

        pub fn reserve_shared_memory() {
            use pgrx::{pg_guard, pg_sys};
            pgrx::pg_shmem_init!($name = $crate::pg::Plain($value));
        }
    };
}
pub(crate) use shared;
