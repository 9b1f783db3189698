//! Going from a unique key straight to its row, without the index.
//!
//! Shared memory notes in which buffer, and where in it, a key's row was last found. A note is only a guess. It
//! counts if that buffer still holds a page of the table, with a visible row that has the key.

use std::ptr::{null_mut, slice_from_raw_parts};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};

use pgrx::itemptr::{item_pointer_get_both, item_pointer_set_all};
use pgrx::pg_sys::{self, Datum, Oid, SysCacheIdentifier as Cache};
use pgrx::{PgSharedMemoryInitialization, pg_guard, pg_shmem_init};
use xxhash_rust::xxh64::xxh64;

use super::Param;
use super::catalogs::CatalogRow;
use super::row::Values;
use super::table::{OpenTable, Tid};
use super::value::text_bytes;

/// Keys that share a room push each other out, which costs only time.
type Room = [AtomicU64; 4];

/// A 64th of `shared_buffers`, which is 16 keys for each page, and at most 64 MB.
fn shared_room_count() -> usize {
    // SAFETY: a plain variable, which is fixed when the server starts.
    (unsafe { pg_sys::NBuffers } as usize * 4).min(1 << 21)
}

struct SharedRooms(AtomicPtr<Room>);

static SHARED: SharedRooms = SharedRooms(AtomicPtr::new(null_mut()));

/// For a server that has not preloaded the library.
static PRIVATE: [Room; 256] = [const { [const { AtomicU64::new(0) }; _] }; _];

// pgrx's own types would pass the whole table through the stack.
impl PgSharedMemoryInitialization for SharedRooms {
    type Value = ();

    unsafe fn on_shmem_request(&'static self) {
        unsafe { pg_sys::RequestAddinShmemSpace(size_of::<Room>() * shared_room_count()) };
    }

    unsafe fn on_shmem_startup(&'static self, (): ()) {
        unsafe {
            let (name, mut exists) = (c"workflow_engine shortcuts".as_ptr(), false);
            let count = shared_room_count();
            let rooms = pg_sys::ShmemInitStruct(name, size_of::<Room>() * count, &mut exists).cast::<Room>();
            if !exists {
                rooms.write_bytes(0, count);
            }
            self.0.store(rooms, Relaxed);
        }
    }
}

pub(super) fn reserve_shared_memory() {
    pg_shmem_init!(SHARED = ());
}

/// A hash of some integers and texts, as they stand in a relation of this database.
pub(super) fn fingerprint(relation: Oid, key: &[&dyn Param]) -> u64 {
    // SAFETY: a plain variable.
    let seed = u64::from(unsafe { pg_sys::MyDatabaseId }.to_u32()) << 32 | u64::from(relation.to_u32());
    key.iter().fold(seed, |hash, value| {
        // SAFETY: the datum has that type.
        unsafe { with_bytes(value.type_id(), datum_of(*value), |bytes| xxh64(bytes, hash)) }
    })
}

fn datum_of(value: &dyn Param) -> Datum {
    value.datum().expect("no key is null")
}

unsafe fn with_bytes<T>(type_id: Oid, datum: Datum, body: impl FnOnce(&[u8]) -> T) -> T {
    match type_id {
        pg_sys::TEXTOID => body(unsafe { text_bytes(datum) }),
        pg_sys::BOOLOID | pg_sys::INT2OID | pg_sys::INT4OID | pg_sys::INT8OID => {
            body(&datum.value().to_ne_bytes())
        }
        other => panic!("no key has type {other:?}"),
    }
}

/// The way to the row with one key of a unique index.
pub(super) struct Shortcut<'a> {
    table: &'a OpenTable,
    columns: Rc<[usize]>,
    key: &'a [&'a dyn Param],
    /// A note is 16 bits of the key's hash, then 16 for the row's place in the page, and 32 for the buffer.
    tag: u64,
    room: &'static Room,
}

impl<'a> Shortcut<'a> {
    /// None for a part of a key.
    pub fn new(table: &'a OpenTable, index: Oid, key: &'a [&'a dyn Param]) -> Option<Self> {
        let mut keys = table.layout.unique_keys.borrow_mut();
        let columns = keys.entry(index.to_u32()).or_insert_with(|| key_columns(index)).clone();
        // SAFETY: the shared rooms stay for as long as any backend does.
        let shared = unsafe { slice_from_raw_parts(SHARED.0.load(Relaxed), shared_room_count()).as_ref() };
        let (rooms, hash) = (shared.unwrap_or(&PRIVATE), fingerprint(index, key));
        let (tag, room) = (hash >> 48 | 1, &rooms[hash as usize % rooms.len()]);
        (columns.len() == key.len()).then_some(Self { table, columns, key, tag, room })
    }

    /// `root` is where the index points, from which HOT updates lead on to the newest version.
    pub fn note(&self, buffer: pg_sys::Buffer, root: pg_sys::ItemPointerData) {
        let note = self.with_tag(self.tag).or_else(|| self.with_tag(0));
        note.unwrap_or(&self.room[usize::from(root.ip_posid) % self.room.len()])
            .store(self.tag << 48 | u64::from(root.ip_posid) << 32 | u64::from(buffer as u32), Relaxed);
    }

    pub fn note_new(&self, tid: Tid) {
        // SAFETY: a page that is not there is an ordinary error.
        unsafe {
            let buffer = pg_sys::ReadBuffer(self.table.relation, item_pointer_get_both(tid).0);
            self.note(buffer, tid);
            pg_sys::ReleaseBuffer(buffer);
        }
    }

    fn with_tag(&self, tag: u64) -> Option<&AtomicU64> {
        self.room.iter().find(|note| note.load(Relaxed) >> 48 == tag)
    }

    /// Whether it has put the row in the slot.
    ///
    /// # Safety
    /// The slot is of the table, and the snapshot is an MVCC one.
    pub unsafe fn follow(&self, snapshot: pg_sys::Snapshot, slot: *mut pg_sys::TupleTableSlot) -> bool {
        let Some(note) = self.with_tag(self.tag).map(|note| note.load(Relaxed)) else { return false };
        let (relation, mut place) = (self.table.relation, Default::default());
        unsafe {
            let Some((buffer, block)) = pin(relation, note as i32) else { return false };
            let tuple = &raw mut (*slot.cast::<pg_sys::BufferHeapTupleTableSlot>()).base.tupdata;
            item_pointer_set_all(&mut place, block, (note >> 32) as u16);
            pg_sys::heap_page_prune_opt(relation, buffer);
            pg_sys::LockBuffer(buffer, pg_sys::BUFFER_LOCK_SHARE as i32);
            let is_visible = pg_sys::heap_hot_search_buffer(
                &mut place,
                relation,
                buffer,
                snapshot,
                tuple,
                null_mut(),
                true,
            );
            pg_sys::LockBuffer(buffer, pg_sys::BUFFER_LOCK_UNLOCK as i32);
            let is_found = is_visible && self.has_key(tuple);
            if is_found {
                pg_sys::ExecStorePinnedBufferHeapTuple(tuple, slot, buffer);
            } else {
                pg_sys::ReleaseBuffer(buffer);
            }
            is_found
        }
    }

    unsafe fn has_key(&self, tuple: pg_sys::HeapTuple) -> bool {
        unsafe {
            let row = Values::of_tuple((*self.table.relation).rd_att, tuple);
            self.columns.iter().zip(self.key).all(|(&column, &wanted)| {
                let is_wanted =
                    |found: &[u8]| with_bytes(wanted.type_id(), datum_of(wanted), |it| it == found);
                let is_alike = pg_sys::SPI_gettypeid((*self.table.relation).rd_att, column as i32 + 1)
                    == wanted.type_id();
                is_alike && !row.nulls[column] && with_bytes(wanted.type_id(), row.datums[column], is_wanted)
            })
        }
    }
}

/// Pins the page in this buffer, if it is one of the table's.
///
/// # Safety
/// The buffer is a shared one.
unsafe fn pin(
    table: pg_sys::Relation,
    buffer: pg_sys::Buffer,
) -> Option<(pg_sys::Buffer, pg_sys::BlockNumber)> {
    unsafe {
        // It may be changing, but is checked under the buffer's lock.
        let descriptor = pg_sys::BufferDescriptors.add(buffer as usize - 1);
        let block = (&raw const (*descriptor).bufferdesc.tag.blockNum).read_volatile();
        #[cfg(feature = "pg15")]
        let file = (*table).rd_node;
        #[cfg(not(feature = "pg15"))]
        let file = (*table).rd_locator;
        if !pg_sys::ReadRecentBuffer(file, pg_sys::ForkNumber::MAIN_FORKNUM, block, buffer) {
            return None;
        }
        let state = (&raw const (*descriptor).bufferdesc.state.value).read_volatile();
        if (state & pg_sys::BUF_USAGECOUNT_MASK) >> pg_sys::BUF_USAGECOUNT_SHIFT == pg_sys::BM_MAX_USAGE_COUNT
        {
            return Some((buffer, block));
        }
        // Only an ordinary first pin counts as a use, and keeps a busy page from eviction.
        pg_sys::ReleaseBuffer(buffer);
        Some((pg_sys::ReadBuffer(table, block), block))
    }
}

fn key_columns(index: Oid) -> Rc<[usize]> {
    // SAFETY: that is the cache's key and form, and the list has that many columns.
    unsafe {
        let row = CatalogRow::<pg_sys::FormData_pg_index>::find(Cache::INDEXRELID, index);
        let form = row
            .as_ref()
            .map(CatalogRow::form)
            .filter(|it| it.indisunique)
            .expect("a shortcut needs a unique index");
        form.indkey
            .values
            .as_slice(form.indnkeyatts as usize)
            .iter()
            .map(|&number| number as usize - 1)
            .collect()
    }
}
