//! Rust structs as the rows of the engine's tables.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use pgrx::pg_sys::{self, Datum, Oid};

use super::anchor::{altered, engine_relation};
use super::indexing::Target;
use super::{Value, catalog_epoch, text};

/// `record! { c"table": struct Name { column: Type, … } }`. The struct has every column of the table, in any order.
/// `then method` after it names one that is called each time a row has been written.
macro_rules! record {
    ($(#[$meta:meta])* $table:literal: pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)* } $(then $written:ident)?) => {
        $(#[$meta])*
        #[derive(Clone)]
        pub struct $name { $($(#[$field_meta])* pub $field: $type,)* }

        impl $crate::pg::Record for $name {
            fn with_name<T>(body: impl FnOnce(&$crate::pg::TableName) -> T) -> T {
                thread_local!(static NAME: $crate::pg::TableName = const {
                    $crate::pg::TableName::new($table, &[$((stringify!($field), <$type as $crate::pg::Value>::TYPE)),*])
                });
                NAME.with(body)
            }

            fn read(row: &mut $crate::pg::RowReader) -> Self {
                Self { $($field: row.next(),)* }
            }

            fn write(&self, row: &mut $crate::pg::RowWriter) {
                $(row.push(&self.$field);)*
            }

            fn has_been_written(&self) {
                $(self.$written();)?
            }
        }
    };
}
pub(crate) use record;

pub trait Record: Sized {
    fn with_name<T>(body: impl FnOnce(&TableName) -> T) -> T;
    fn read(row: &mut RowReader) -> Self;
    fn write(&self, row: &mut RowWriter);
    fn has_been_written(&self);
}

/// A row, and which version of it was read.
#[derive(Clone)]
pub struct Stored<T> {
    pub(super) row: T,
    pub(super) place: pg_sys::ItemPointerData,
}

impl<T> Stored<T> {
    pub fn into_row(self) -> T {
        self.row
    }

    pub fn is_same_version(&self, other: &Self) -> bool {
        pgrx::itemptr::item_pointer_get_both(self.place) == pgrx::itemptr::item_pointer_get_both(other.place)
    }
}

impl<T> Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.row
    }
}

impl<T> DerefMut for Stored<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.row
    }
}

/// A btree index on the table of `T`, by name.
pub struct Index<T> {
    pub(super) name: &'static CStr,
    pub(super) has_shortcuts: bool,
    table: PhantomData<T>,
}

impl<T> Index<T> {
    pub const fn named(name: &'static CStr) -> Self {
        Self { name, has_shortcuts: false, table: PhantomData }
    }

    /// For a unique index in which the same keys are sought again and again.
    pub const fn with_shortcuts(self) -> Self {
        Self { has_shortcuts: true, ..self }
    }
}

pub struct TableName {
    pub(super) name: &'static CStr,
    columns: &'static [(&'static str, Oid)],
    layout: RefCell<Option<Rc<Layout>>>,
}

/// Where a record's fields are, in one catalog epoch.
pub(super) struct Layout {
    epoch: u64,
    table: Oid,
    /// For each field, its column's place and type.
    pub columns: Vec<(usize, Oid)>,
    pub targets: OnceCell<Vec<Target>>,
    /// The places of the columns of each index that has shortcuts.
    pub unique_keys: RefCell<BTreeMap<u32, Rc<[usize]>>>,
    /// The version of a row that was written last, and the transaction that wrote it.
    pub last_written: Cell<Option<(pg_sys::TransactionId, pg_sys::ItemPointerData)>>,
}

impl TableName {
    pub const fn new(name: &'static CStr, columns: &'static [(&'static str, Oid)]) -> Self {
        Self { name, columns, layout: RefCell::new(None) }
    }

    /// The lock lasts to the end of the transaction.
    pub(super) fn open(&self, lock: u32) -> (pg_sys::Relation, Rc<Layout>) {
        loop {
            let epoch = catalog_epoch();
            let known = self.layout.borrow().clone().filter(|layout| layout.epoch == epoch);
            let table = known.as_ref().map_or_else(|| engine_relation(self.name), |it| it.table);
            // SAFETY: taking the lock brings news of any change, so the table is still the one that was meant.
            unsafe {
                pg_sys::LockRelationOid(table, lock as i32);
                if catalog_epoch() == epoch {
                    let relation = pg_sys::relation_open(table, pg_sys::NoLock as i32);
                    return (relation, known.unwrap_or_else(|| self.lay_out(relation, epoch)));
                }
            }
        }
    }

    unsafe fn lay_out(&self, relation: pg_sys::Relation, epoch: u64) -> Rc<Layout> {
        let (table, description) = unsafe { ((*relation).rd_id, (*relation).rd_att) };
        if !std::ptr::eq(unsafe { (*relation).rd_tableam }, unsafe { pg_sys::GetHeapamTableAmRoutine() }) {
            altered(&self.name.to_string_lossy()).unwind();
        }
        let place = |&(name, type_id): &(&str, Oid)| unsafe {
            let number = pg_sys::SPI_fnumber(description, text::c_string(name).as_ptr());
            if number < 1 || pg_sys::SPI_gettypeid(description, number) != type_id {
                altered(&format!("{}.{name}", self.name.to_string_lossy())).unwind();
            }
            (number as usize - 1, type_id)
        };
        let columns = self.columns.iter().map(place).collect();
        let layout = Rc::new(Layout {
            epoch,
            table,
            columns,
            targets: OnceCell::new(),
            unique_keys: RefCell::default(),
            last_written: Cell::new(None),
        });
        self.layout.replace(Some(layout.clone()));
        layout
    }
}

const MAX_COLUMNS: usize = 48;

/// The values of one row, by column.
pub(super) struct Values {
    pub datums: [Datum; MAX_COLUMNS],
    pub nulls: [bool; MAX_COLUMNS],
}

impl Values {
    /// # Safety
    /// `description` is valid.
    pub unsafe fn all_null(description: pg_sys::TupleDesc) -> Self {
        assert!(unsafe { (*description).natts } as usize <= MAX_COLUMNS, "a table has too many columns");
        Self { datums: [Datum::from(0); MAX_COLUMNS], nulls: [true; MAX_COLUMNS] }
    }

    /// # Safety
    /// The tuple has that description, and outlives the values.
    pub unsafe fn of_tuple(description: pg_sys::TupleDesc, tuple: pg_sys::HeapTuple) -> Self {
        unsafe {
            let mut values = Self::all_null(description);
            let (datums, nulls) = (values.datums.as_mut_ptr(), values.nulls.as_mut_ptr());
            pg_sys::heap_deform_tuple(tuple, description, datums, nulls);
            values
        }
    }
}

/// Reads a row's values in order.
pub struct RowReader<'a> {
    values: Values,
    columns: std::borrow::Cow<'a, [(usize, Oid)]>,
    done: usize,
}

impl<'a> RowReader<'a> {
    /// # Safety
    /// The tuple and the columns have that description, and the tuple outlives the reader.
    pub(super) unsafe fn new(
        description: pg_sys::TupleDesc,
        tuple: pg_sys::HeapTuple,
        columns: std::borrow::Cow<'a, [(usize, Oid)]>,
    ) -> Self {
        Self { values: unsafe { Values::of_tuple(description, tuple) }, columns, done: 0 }
    }

    /// # Safety
    /// As for `new`.
    pub(super) unsafe fn of_result(description: pg_sys::TupleDesc, tuple: pg_sys::HeapTuple) -> Self {
        unsafe { Self::new(description, tuple, all_columns(description).into()) }
    }

    /// Reads an index's entry, from the column at that place on.
    ///
    /// # Safety
    /// As for `new`.
    pub(super) unsafe fn of_entry(
        description: pg_sys::TupleDesc,
        entry: pg_sys::IndexTuple,
        place: usize,
    ) -> Self {
        unsafe {
            let mut values = Values::all_null(description);
            pg_sys::index_deform_tuple(
                entry,
                description,
                values.datums.as_mut_ptr(),
                values.nulls.as_mut_ptr(),
            );
            Self { values, columns: all_columns(description).into(), done: place }
        }
    }

    pub fn next<T: Value>(&mut self) -> T {
        let (place, type_id) = self.columns[self.done];
        self.done += 1;
        assert!(type_id == T::TYPE, "column {} has an unexpected type", place + 1);
        if self.values.nulls[place] {
            return T::null().unwrap_or_else(|| panic!("column {} is unexpectedly null", place + 1));
        }
        // SAFETY: the type has just been checked.
        unsafe { T::from_datum(self.values.datums[place]) }
    }
}

unsafe fn all_columns(description: pg_sys::TupleDesc) -> Vec<(usize, Oid)> {
    let type_of = |place| unsafe { pg_sys::SPI_gettypeid(description, place + 1) };
    (0..unsafe { (*description).natts }).map(|place| (place as usize, type_of(place))).collect()
}

pub struct RowWriter<'a> {
    pub(super) values: Values,
    pub(super) columns: std::slice::Iter<'a, (usize, Oid)>,
}

impl RowWriter<'_> {
    pub fn push<T: Value>(&mut self, value: &T) {
        let &(place, type_id) = self.columns.next().expect("a column for each field");
        assert!(type_id == T::TYPE, "column {} has an unexpected type", place + 1);
        if let Some(datum) = value.to_datum() {
            (self.values.datums[place], self.values.nulls[place]) = (datum, false);
        }
    }
}
