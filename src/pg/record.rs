//! Rust structs as the rows of the engine's tables.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::rc::Rc;

use pgrx::pg_sys::{self, Oid};

use super::indexing::Target;
use super::relation::{altered, engine_relation};
use super::{RowReader, RowWriter, catalog_epoch, text};

/// `record! { c"table": pub struct Name { pub column: Type, … } }`. The struct has every column of the table, in
/// any order. `then method` after it names one that is called each time a row has been written.
/// With `view of c"table"` it has some of the columns, and can only be read.
macro_rules! record {
    ($(#[$meta:meta])* view of $table:literal: pub struct $name:ident { $($(#[$field_meta:meta])* $visibility:vis $field:ident: $type:ty,)* }) => {
        $(#[$meta])*
        #[derive(Clone)]
        pub struct $name { $($(#[$field_meta])* $visibility $field: $type,)* }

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
        }
    };
    ($(#[$meta:meta])* $table:literal: pub struct $name:ident { $($(#[$field_meta:meta])* $visibility:vis $field:ident: $type:ty,)* } $(then $written:ident)?) => {
        $crate::pg::record! {
            $(#[$meta])* view of $table: pub struct $name { $($(#[$field_meta])* $visibility $field: $type,)* }
        }

        impl $crate::pg::WholeRecord for $name {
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

pub trait Record: Clone {
    fn with_name<T>(body: impl FnOnce(&TableName) -> T) -> T;
    fn read(row: &mut RowReader) -> Self;
}

pub trait WholeRecord: Record {
    fn write(&self, row: &mut RowWriter);
    fn has_been_written(&self);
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
