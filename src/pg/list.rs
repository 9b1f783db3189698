//! The server's lists.

use pgrx::pg_sys;

/// # Safety
/// `list` is a list of pointers to `T`, and stays as it is.
pub(super) unsafe fn items_of<T>(list: *const pg_sys::List) -> impl Iterator<Item = *mut T> {
    unsafe { cells_of(list) }.iter().map(|cell| unsafe { cell.ptr_value }.cast())
}

/// # Safety
/// `list` is a list, and stays as it is.
pub(super) unsafe fn cells_of<'a>(list: *const pg_sys::List) -> &'a [pg_sys::ListCell] {
    unsafe {
        list.as_ref().map_or(&[], |list| std::slice::from_raw_parts(list.elements, list.length as usize))
    }
}
