//! The values of one row, read and written with their types checked.

use pgrx::pg_sys::{self, Datum, Oid};

use super::Value;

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
