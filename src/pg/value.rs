//! Rust values as Datums.

use std::convert::identity;
use std::hash::Hash;
use std::ptr::null_mut;
use std::str::FromStr;

use chrono::{Datelike, NaiveDate};
use pgrx::pg_sys::{self, Datum, Oid};

use super::{Error, Result, error, text};

/// Of any one value that comes from a caller or from SQL.
pub const MAX_VALUE_BYTES: usize = 16 * 1024 * 1024;

/// # Safety
/// `datum` is a varlena in any form.
pub(super) unsafe fn is_too_large(datum: Datum) -> bool {
    unsafe { pg_sys::toast_raw_datum_size(datum) > MAX_VALUE_BYTES }
}

pub fn too_large(what: &str) -> Error {
    error!(LIMIT, "{what} is larger than 16 MB")
}

/// A type that columns, arguments and results can have.
///
/// # Safety
/// Its datums are of the type `TYPE`.
pub unsafe trait Value: Sized {
    const TYPE: Oid;

    /// It lives as long as both `self` and the current memory context.
    fn to_datum(&self) -> Option<Datum>;

    /// # Safety
    /// `datum` is of the type `TYPE`.
    unsafe fn from_datum(datum: Datum) -> Self;

    fn null() -> Option<Self> {
        None
    }
}

/// A value on its way into a statement or a search.
///
/// # Safety
/// As for `Value`.
pub unsafe trait Param {
    fn type_id(&self) -> Oid;
    fn datum(&self) -> Option<Datum>;
}

unsafe impl<T: Value> Param for T {
    fn type_id(&self) -> Oid {
        T::TYPE
    }

    fn datum(&self) -> Option<Datum> {
        self.to_datum()
    }
}

unsafe impl Param for &str {
    fn type_id(&self) -> Oid {
        pg_sys::TEXTOID
    }

    fn datum(&self) -> Option<Datum> {
        Some(text_datum(self))
    }
}

unsafe impl<T: Value> Value for Option<T> {
    const TYPE: Oid = T::TYPE;

    fn to_datum(&self) -> Option<Datum> {
        self.as_ref()?.to_datum()
    }

    unsafe fn from_datum(datum: Datum) -> Self {
        Some(unsafe { T::from_datum(datum) })
    }

    fn null() -> Option<Self> {
        Some(None)
    }
}

pub(super) fn text_datum(value: &str) -> Datum {
    let bytes = text::to_server(value);
    // SAFETY: the pointer and the length are of one slice.
    unsafe { pg_sys::cstring_to_text_with_len(bytes.as_ptr().cast(), bytes.len() as i32) }.into()
}

/// # Safety
/// `datum` is text. The bytes live as long as both it and the current memory context.
pub(super) unsafe fn text_bytes<'a>(datum: Datum) -> &'a [u8] {
    unsafe {
        let mut value = datum.cast_mut_ptr::<pg_sys::varlena>();
        if pgrx::varatt_is_1b_e(value) || !(pgrx::varatt_is_1b(value) || pgrx::varatt_is_4b_u(value)) {
            value = pg_sys::pg_detoast_datum_packed(value);
        }
        pgrx::varlena_to_byte_slice(value)
    }
}

unsafe impl Value for String {
    const TYPE: Oid = pg_sys::TEXTOID;

    fn to_datum(&self) -> Option<Datum> {
        Some(text_datum(self))
    }

    unsafe fn from_datum(datum: Datum) -> Self {
        text::from_server(unsafe { text_bytes(datum) })
    }
}

/// `stored_as!(Type: i64, to_number, from_number)` makes a `Value` of a type that stands for a number.
macro_rules! stored_as {
    ($type:ty: $number:ty, $to:expr, $from:expr) => {
        $crate::pg::stored_as!(@ <$number as $crate::pg::Value>::TYPE, $type: $number, $to, $from);
    };
    (@ $id:expr, $type:ty: $number:ty, $to:expr, $from:expr) => {
        // SAFETY: its datums point nowhere.
        unsafe impl $crate::pg::Value for $type {
            const TYPE: pgrx::pg_sys::Oid = $id;

            fn to_datum(&self) -> Option<pgrx::pg_sys::Datum> {
                const TO: fn($type) -> $number = $to;
                Some(TO(*self).into())
            }

            unsafe fn from_datum(datum: pgrx::pg_sys::Datum) -> Self {
                const FROM: fn($number) -> $type = $from;
                FROM(datum.value() as $number)
            }
        }
    };
}
pub(crate) use stored_as;

stored_as!(@ pg_sys::BOOLOID, bool: u8, u8::from, |number| number != 0);
stored_as!(@ pg_sys::INT2OID, i16: i16, identity, identity);
stored_as!(@ pg_sys::INT4OID, i32: i32, identity, identity);
stored_as!(@ pg_sys::INT8OID, i64: i64, identity, identity);

/// An enum that is stored as text.
pub trait Word: Copy + FromStr + Into<&'static str> {
    fn word(self) -> &'static str {
        self.into()
    }
}

/// Declares a `Word` whose texts are its variants in snake_case.
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[derive(strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
        #[strum(serialize_all = "snake_case")]
        $(#[$meta])*
        pub enum $name { $($(#[$variant_meta])* $variant,)* }

        impl $crate::pg::Word for $name {}
    };
}
pub(crate) use words;

unsafe impl<T: Word> Value for T {
    const TYPE: Oid = pg_sys::TEXTOID;

    fn to_datum(&self) -> Option<Datum> {
        Some(text_datum(self.word()))
    }

    unsafe fn from_datum(datum: Datum) -> Self {
        let word = String::from_utf8_lossy(unsafe { text_bytes(datum) });
        word.parse().unwrap_or_else(|_| panic!("unknown stored value \"{word}\""))
    }
}

unsafe impl Value for Vec<String> {
    const TYPE: Oid = pg_sys::TEXTARRAYOID;

    fn to_datum(&self) -> Option<Datum> {
        let mut items: Vec<_> = self.iter().map(|item| text_datum(item)).collect();
        let (length, align) = (items.len() as i32, pg_sys::TYPALIGN_INT as _);
        // SAFETY: these are the properties of text.
        Some(
            unsafe { pg_sys::construct_array(items.as_mut_ptr(), length, pg_sys::TEXTOID, -1, false, align) }
                .into(),
        )
    }

    unsafe fn from_datum(datum: Datum) -> Self {
        let (mut items, mut length, align) = (null_mut(), 0, pg_sys::TYPALIGN_INT as _);
        unsafe {
            let array = pg_sys::pg_detoast_datum(datum.cast_mut_ptr()).cast();
            pg_sys::deconstruct_array(
                array,
                String::TYPE,
                -1,
                false,
                align,
                &mut items,
                null_mut(),
                &mut length,
            );
            let strings = (0..length as usize).map(|index| String::from_datum(*items.add(index))).collect();
            // A scan may read millions of rows in one memory context.
            pg_sys::pfree(items.cast());
            if array != datum.cast_mut_ptr() {
                pg_sys::pfree(array.cast());
            }
            strings
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Uuid([u8; 16]);

impl Uuid {
    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().into_bytes())
    }
}

impl std::fmt::Display for Uuid {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        uuid::Uuid::from_bytes(self.0).fmt(out)
    }
}

unsafe impl Value for Uuid {
    const TYPE: Oid = pg_sys::UUIDOID;

    fn to_datum(&self) -> Option<Datum> {
        Some(self.0.as_ptr().into())
    }

    unsafe fn from_datum(datum: Datum) -> Self {
        Self(unsafe { *datum.cast_mut_ptr() })
    }
}

/// None for a date that is infinite or beyond chrono's years.
pub struct Date(pub Option<NaiveDate>);

const DAYS_TO_2000: i32 = 730_120;

unsafe impl Value for Date {
    const TYPE: Oid = pg_sys::DATEOID;

    fn to_datum(&self) -> Option<Datum> {
        Some((self.0?.num_days_from_ce() - DAYS_TO_2000).into())
    }

    unsafe fn from_datum(datum: Datum) -> Self {
        Self((datum.value() as i32).checked_add(DAYS_TO_2000).and_then(NaiveDate::from_num_days_from_ce_opt))
    }
}

pub(super) fn parse_as(type_id: Oid, input: &str) -> Result<Datum> {
    let (mut function, mut parameter) = (Oid::INVALID, Oid::INVALID);
    let input = text::c_string(input);
    // SAFETY: the string outlives the call.
    unsafe {
        pg_sys::getTypeInputInfo(type_id, &mut function, &mut parameter);
        checked!(OidInputFunctionCall(function, input.as_ptr().cast_mut(), parameter, -1))
    }
}

/// # Safety
/// `datum` is of that type.
pub(super) unsafe fn printed(type_id: Oid, datum: Datum) -> String {
    let (mut function, mut is_varlena) = (Oid::INVALID, false);
    unsafe {
        pg_sys::getTypeOutputInfo(type_id, &mut function, &mut is_varlena);
        text::from_c_string(pg_sys::OidOutputFunctionCall(function, datum))
    }
}

/// Fails unless `input` is a value of the built-in type with that name.
pub fn check_input(type_name: &str, input: &str) -> Result<()> {
    let type_id = parse_as(pg_sys::REGTYPEOID, &format!("pg_catalog.{type_name}"))?;
    parse_as(Oid::from(type_id.value() as u32), input).map(drop)
}
