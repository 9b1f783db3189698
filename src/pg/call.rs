//! Rust functions as SQL functions.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, Datum, FunctionCallInfo, Oid, SysCacheIdentifier as Cache};

use super::catalogs::CatalogRow;
use super::entrance::as_call;
use super::era::Era;
use super::spi::datums_of;
use super::value::{is_too_large, printed};
use super::{Error, Param, Result, Sight, Value, error, seeing, text, too_large};

/// `export!(gate: wf_one, wf_other)` exports functions under their own names. Each call first passes the gate,
/// which says what its searches see. The parameters follow the SQL declaration's: an `Option` may be NULL, and
/// a last one of the type `Rows`, `Procedure` or `Command` is not among SQL's.
macro_rules! export {
    ($gate:ident: $($function:ident),* $(,)?) => {$(
        const _: () = {
            #[unsafe(export_name = stringify!($function))]
            extern "C-unwind" fn exported(call: pgrx::pg_sys::FunctionCallInfo) -> pgrx::pg_sys::Datum {
                thread_local!(static CHECKED: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
                // SAFETY: only the server can call this.
                CHECKED.with(|checked| unsafe { $crate::pg::enter(call, checked, $gate, $function) })
            }

            #[unsafe(export_name = concat!("pg_finfo_", stringify!($function)))]
            extern "C" fn exported_finfo() -> &'static pgrx::pg_sys::Pg_finfo_record {
                &pgrx::pg_sys::Pg_finfo_record { api_version: 1 }
            }
        };
    )*};
}
pub(crate) use export;

/// A call that the server is making.
#[derive(Clone, Copy)]
pub struct Call(FunctionCallInfo);

impl Call {
    fn argument(self, index: usize) -> Option<Datum> {
        // SAFETY: the call is under way, and the index is checked.
        let arguments = unsafe { (*self.0).args.as_slice((*self.0).nargs as usize) };
        arguments.get(index).filter(|argument| !argument.isnull).map(|argument| argument.value)
    }

    /// Nothing is copied before its size is known.
    fn bounded_argument(self, index: usize, type_id: Oid) -> Result<Option<Datum>> {
        let datum = self.argument(index);
        let has_length = [pg_sys::TEXTOID, pg_sys::JSONBOID, pg_sys::TEXTARRAYOID].contains(&type_id);
        // SAFETY: those types are varlenas.
        if datum.is_some_and(|datum| has_length && unsafe { is_too_large(datum) }) {
            return Err(too_large(&self.name_of(index)));
        }
        Ok(datum)
    }

    pub(super) fn context(self) -> *mut pg_sys::Node {
        // SAFETY: the call is under way.
        unsafe { (*self.0).context }
    }

    fn null_argument(self, index: usize) -> Error {
        error!(NULL_ARGUMENT, "{} must not be null", self.name_of(index))
    }

    /// A datum of another type than is expected could crash the server.
    fn check_declaration(self, expected: &[Declared]) -> Result<()> {
        let (mut types, mut count) = (null_mut(), 0);
        // SAFETY: the call is under way, and the list has that many types.
        let (function, result, mut arguments) = unsafe {
            let function = (*(*self.0).flinfo).fn_oid;
            let result = pg_sys::get_func_signature(function, &mut types, &mut count);
            (function, result, std::slice::from_raw_parts(types, count as usize).iter())
        };
        for &part in expected {
            match part {
                Declared::Argument(id) if arguments.next() == Some(&id) => {}
                Declared::Result(id) if arguments.next().is_none() && id == result => return Ok(()),
                _ => break,
            }
        }
        // SAFETY: the function exists.
        let name = unsafe { text::from_c_string(pg_sys::get_func_name(function)) };
        Err(error!(NOT_READY, "function {name} is not declared as the library expects"))
    }

    fn name_of(self, index: usize) -> String {
        // SAFETY: the function has that argument.
        unsafe {
            let function = (*(*self.0).flinfo).fn_oid;
            let row = CatalogRow::<()>::find(Cache::PROCOID, function).expect("it is being called");
            let (mut types, mut names, mut modes) = (null_mut(), null_mut(), null_mut());
            pg_sys::get_func_arg_info(row.1, &mut types, &mut names, &mut modes);
            names
                .as_ref()
                .map_or_else(|| format!("argument {}", index + 1), |_| text::from_c_string(*names.add(index)))
        }
    }
}

/// What a parameter stands for in the SQL declaration.
#[derive(Clone, Copy)]
pub enum Declared {
    Argument(Oid),
    Result(Oid),
}

pub trait Argument: Sized {
    const DECLARED: Declared;

    fn take(call: Call, index: usize) -> Result<Self>;
}

impl<T: Value> Argument for T {
    const DECLARED: Declared = Declared::Argument(T::TYPE);

    fn take(call: Call, index: usize) -> Result<Self> {
        match call.bounded_argument(index, T::TYPE)? {
            // SAFETY: the SQL declaration has been checked.
            Some(datum) => Ok(unsafe { T::from_datum(datum) }),
            None => T::null().ok_or_else(|| call.null_argument(index)),
        }
    }
}

/// An `anycompatible` argument that is text, an integer or a uuid. `T` is `String` or `Option<String>`.
pub struct Key<T = String>(pub T);

impl Argument for Key<Option<String>> {
    const DECLARED: Declared = Declared::Argument(pg_sys::ANYCOMPATIBLEOID);

    fn take(call: Call, index: usize) -> Result<Self> {
        let Some(datum) = call.argument(index) else { return Ok(Self(None)) };
        // SAFETY: the datum is read as the type that the server says it has.
        unsafe {
            let text_of = |type_id: Oid| match type_id {
                pg_sys::TEXTOID | pg_sys::VARCHAROID => Some(String::from_datum(datum)),
                pg_sys::INT2OID => Some(i16::from_datum(datum).to_string()),
                pg_sys::INT4OID => Some(i32::from_datum(datum).to_string()),
                pg_sys::INT8OID => Some(i64::from_datum(datum).to_string()),
                pg_sys::UUIDOID | pg_sys::NAMEOID => Some(printed(type_id, datum)),
                pg_sys::BPCHAROID => Some(String::from_datum(datum).trim_end_matches(' ').to_owned()),
                _ => None,
            };
            let type_id = pg_sys::get_fn_expr_argtype((*call.0).flinfo, index as i32);
            let is_integer = [pg_sys::INT4OID, pg_sys::INT8OID].contains(&type_id);
            if type_id == pg_sys::TEXTOID || !is_integer && pg_sys::get_typlen(type_id) == -1 {
                call.bounded_argument(index, pg_sys::TEXTOID)?;
            }
            let key =
                text_of(type_id).or_else(|| text_of(pg_sys::getBaseType(type_id))).ok_or_else(|| {
                    let type_name = text::from_c_string(pg_sys::format_type_be(type_id));
                    error!(INVALID, "key must be text, an integer or a uuid, not {type_name}")
                        .with_hint("Cast it to text.")
                })?;
            Ok(Self(Some(key)))
        }
    }
}

impl Argument for Key {
    const DECLARED: Declared = Key::<Option<String>>::DECLARED;

    fn take(call: Call, index: usize) -> Result<Self> {
        Key::<Option<String>>::take(call, index)?.0.map(Self).ok_or_else(|| call.null_argument(index))
    }
}

/// Where a set-returning function puts its rows.
pub struct Rows(*mut pg_sys::ReturnSetInfo, Era);

impl Argument for Rows {
    const DECLARED: Declared = Declared::Result(pg_sys::RECORDOID);

    fn take(call: Call, _: usize) -> Result<Self> {
        // SAFETY: the server checks that the caller can take a set.
        unsafe {
            pg_sys::InitMaterializedSRF(call.0, 0);
            Ok(Self((*call.0).resultinfo.cast(), Era::innermost()))
        }
    }
}

impl Rows {
    /// The values must have the declared columns' types.
    pub fn push(&self, values: &[&dyn Param]) {
        self.1.require();
        // SAFETY: the types are checked against the description.
        unsafe {
            let description = (*self.0).setDesc;
            assert_eq!(values.len(), (*description).natts as usize, "the number of a result's columns");
            for (value, number) in values.iter().zip(1..) {
                assert_eq!(
                    value.type_id(),
                    pg_sys::SPI_gettypeid(description, number),
                    "the type of a result"
                );
            }
            let (mut datums, mut nulls) = datums_of(values);
            pg_sys::tuplestore_putvalues(
                (*self.0).setResult,
                description,
                datums.as_mut_ptr(),
                nulls.as_mut_ptr(),
            );
        }
    }
}

/// Proof of a CALL that is allowed to commit.
pub struct Procedure(PhantomData<Call>);

impl Argument for Procedure {
    const DECLARED: Declared = Declared::Result(pg_sys::VOIDOID);

    fn take(call: Call, _: usize) -> Result<Self> {
        // SAFETY: the node's type is checked before it is read.
        let may_commit = unsafe {
            let context = (*call.0).context;
            pgrx::is_a(context, pg_sys::NodeTag::T_CallContext)
                && !(*context.cast::<pg_sys::CallContext>()).atomic
                && !pg_sys::IsSubTransaction()
        };
        may_commit.then_some(Self(PhantomData)).ok_or_else(|| {
            error!(TRANSACTION_TERMINATION, "wf_drain cannot run inside a transaction block")
                .with_hint("It commits each entry. Inside a transaction, use wf_run_due().")
        })
    }
}

pub trait Outcome {
    const RESULT: Oid;

    /// It lives as long as the current memory context.
    fn into_datum(self) -> Option<Datum>;
}

impl Outcome for () {
    const RESULT: Oid = pg_sys::VOIDOID;

    fn into_datum(self) -> Option<Datum> {
        Some(Datum::from(0))
    }
}

impl<T: Value> Outcome for T {
    const RESULT: Oid = T::TYPE;

    fn into_datum(self) -> Option<Datum> {
        let datum = self.to_datum()?;
        // SAFETY: the Datum of a jsonb points into the Rust value, so it is copied.
        Some(match T::TYPE {
            pg_sys::JSONBOID => unsafe { pg_sys::pg_detoast_datum_copy(datum.cast_mut_ptr()) }.into(),
            pg_sys::UUIDOID => unreachable!("no function returns a uuid"),
            _ => datum,
        })
    }
}

pub trait Function<Arguments> {
    const DECLARED: &[Declared];

    fn call(self, call: Call) -> Result<Option<Datum>>;
}

macro_rules! functions {
    ($(($($type:ident $index:tt),*))*) => {$(
        impl<Body: FnOnce($($type),*) -> Result<R>, R: Outcome, $($type: Argument),*> Function<($($type,)*)> for Body {
            const DECLARED: &[Declared] = &[$($type::DECLARED,)* Declared::Result(R::RESULT)];

            fn call(self, _call: Call) -> Result<Option<Datum>> {
                self($($type::take(_call, $index)?),*).map(R::into_datum)
            }
        }
    )*};
}

functions!(() (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));
functions!((A 0, B 1, C 2, D 3, E 4, F 5) (A 0, B 1, C 2, D 3, E 4, F 5, G 6));
functions!((A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7));

/// `checked` is the function whose declaration has been found to fit.
///
/// # Safety
/// The server is making the call. It may jump, so the caller owns nothing.
pub unsafe fn enter<Arguments, F: Function<Arguments>>(
    call: FunctionCallInfo,
    checked: &Cell<u32>,
    gate: fn() -> Result<Sight>,
    function: F,
) -> Datum {
    unsafe {
        let id = (*(*call).flinfo).fn_oid.to_u32();
        let datum = as_call(|| {
            let sight = gate()?;
            if checked.get() != id {
                Call(call).check_declaration(F::DECLARED)?;
                checked.set(id);
            }
            seeing(sight, || function.call(Call(call)))
        });
        (*call).isnull = datum.is_none();
        datum.unwrap_or(Datum::from(0))
    }
}
