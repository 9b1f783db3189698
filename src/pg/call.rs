//! Rust functions as SQL functions.

use std::marker::PhantomData;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, Datum, FunctionCallInfo, Oid};

use super::value::{is_too_large, printed, too_large};
use super::visit::{is_inside_a_visit, visiting};
use super::{Code, Error, Param, Result, Role, Value, check_schema_version, text};

/// Exports functions under their own names. Their parameters follow the SQL declaration's: an `Option`
/// may be NULL, and a last one of the type `Rows` or `Procedure` is not among SQL's.
macro_rules! export {
    ($($function:ident),* $(,)?) => {$($crate::pg::export!(@ $function, true);)*};
    ($function:ident: at any version) => {$crate::pg::export!(@ $function, false);};
    (@ $function:ident, $checks_version:literal) => {
        const _: () = {
            #[unsafe(export_name = stringify!($function))]
            extern "C-unwind" fn exported(call: pgrx::pg_sys::FunctionCallInfo) -> pgrx::pg_sys::Datum {
                $crate::pg::enter(call.into(), $checks_version, $function)
            }

            #[unsafe(export_name = concat!("pg_finfo_", stringify!($function)))]
            extern "C" fn exported_finfo() -> &'static pgrx::pg_sys::Pg_finfo_record {
                $crate::pg::finfo()
            }
        };
    };
}
pub(crate) use export;

pub fn finfo() -> &'static pg_sys::Pg_finfo_record {
    &pg_sys::Pg_finfo_record { api_version: 1 }
}

/// A call that the server is making.
#[derive(Clone, Copy)]
pub struct Call(FunctionCallInfo);

impl From<FunctionCallInfo> for Call {
    fn from(call: FunctionCallInfo) -> Self {
        Self(call)
    }
}

impl Call {
    fn argument(self, index: usize) -> Option<Datum> {
        // SAFETY: the call is under way, and the index is checked. An older declaration has fewer arguments.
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
        Error::new(Code::NULL_ARGUMENT, format!("{} must not be null", self.name_of(index)))
    }

    fn name_of(self, index: usize) -> String {
        // SAFETY: every exported function is declared with names for its arguments.
        unsafe {
            let function = (*(*self.0).flinfo).fn_oid;
            let row = pg_sys::SearchSysCache1(pg_sys::SysCacheIdentifier::PROCOID as i32, function.into());
            let (mut types, mut names, mut modes) = (null_mut(), null_mut(), null_mut());
            pg_sys::get_func_arg_info(row, &mut types, &mut names, &mut modes);
            pg_sys::ReleaseSysCache(row);
            text::from_c_string(*names.add(index))
        }
    }
}

pub trait Argument: Sized {
    fn take(call: Call, index: usize) -> Result<Self>;
}

impl<T: Value> Argument for T {
    fn take(call: Call, index: usize) -> Result<Self> {
        match call.bounded_argument(index, T::TYPE)? {
            // SAFETY: the SQL declaration has this type, and its version has been checked.
            Some(datum) => Ok(unsafe { T::from_datum(datum) }),
            None => T::null().ok_or_else(|| call.null_argument(index)),
        }
    }
}

/// An `anycompatible` argument that is text, an integer or a uuid. `T` is `String` or `Option<String>`.
pub struct Key<T = String>(pub T);

impl Argument for Key<Option<String>> {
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
                    Error::invalid(format!("key must be text, an integer or a uuid, not {type_name}"))
                        .with_hint("Cast it to text.".to_owned())
                })?;
            Ok(Self(Some(key)))
        }
    }
}

impl Argument for Key {
    fn take(call: Call, index: usize) -> Result<Self> {
        Key::<Option<String>>::take(call, index)?.0.map(Self).ok_or_else(|| call.null_argument(index))
    }
}

/// Where a set-returning function puts its rows.
pub struct Rows(*mut pg_sys::ReturnSetInfo);

impl Argument for Rows {
    fn take(call: Call, _: usize) -> Result<Self> {
        // SAFETY: the server checks that the caller can take a set.
        unsafe {
            pg_sys::InitMaterializedSRF(call.0, 0);
            Ok(Self((*call.0).resultinfo.cast()))
        }
    }
}

impl Rows {
    /// The values must have the declared columns' types. Columns that an older declaration lacks are left out.
    pub fn push(&self, values: &[&dyn Param]) {
        // SAFETY: the types are checked against the description.
        unsafe {
            let description = (*self.0).setDesc;
            let values = &values[..(*description).natts as usize];
            for (value, number) in values.iter().zip(1..) {
                assert_eq!(
                    value.type_id(),
                    pg_sys::SPI_gettypeid(description, number),
                    "the type of a result"
                );
            }
            let (mut datums, mut nulls) = super::spi::datums_of(values);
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
    fn take(call: Call, _: usize) -> Result<Self> {
        // SAFETY: the node's type is checked before it is read.
        let may_commit = unsafe {
            let context = (*call.0).context;
            pgrx::is_a(context, pg_sys::NodeTag::T_CallContext)
                && !(*context.cast::<pg_sys::CallContext>()).atomic
                && !pg_sys::IsSubTransaction()
        };
        may_commit.then_some(Self(PhantomData)).ok_or_else(|| {
            Error::new(Code::TRANSACTION_TERMINATION, "wf_drain cannot run inside a transaction block")
                .with_hint("It commits each entry. Inside a transaction, use wf_run_due().".to_owned())
        })
    }
}

pub trait Outcome {
    /// It lives as long as the current memory context.
    fn into_datum(self) -> Option<Datum>;
}

impl Outcome for () {
    fn into_datum(self) -> Option<Datum> {
        Some(Datum::from(0))
    }
}

impl<T: Value> Outcome for T {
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
    fn call(self, call: Call) -> Result<Option<Datum>>;
}

macro_rules! functions {
    ($(($($type:ident $index:tt),*))*) => {$(
        impl<Body: FnOnce($($type),*) -> Result<R>, R: Outcome, $($type: Argument),*> Function<($($type,)*)> for Body {
            fn call(self, _call: Call) -> Result<Option<Datum>> {
                self($($type::take(_call, $index)?),*).map(R::into_datum)
            }
        }
    )*};
}

functions!(() (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));
functions!((A 0, B 1, C 2, D 3, E 4, F 5) (A 0, B 1, C 2, D 3, E 4, F 5, G 6));
functions!((A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7));

pub fn enter<Arguments>(call: Call, checks_version: bool, function: impl Function<Arguments>) -> Datum {
    // SAFETY: nothing is owned when the error is thrown. The callers' CONTEXT lines are added only then,
    // so that they come once, and after the engine's own.
    unsafe {
        let callers = std::ptr::replace(&raw mut pg_sys::error_context_stack, null_mut());
        // An error that reached an owner's SQL would go on to whoever called that.
        let viewers =
            (!is_inside_a_visit()).then(|| [pg_sys::GetUserId(), pg_sys::GetOuterUserId()].map(Role));
        let (outcome, _) = visiting(|| {
            pg_sys::check_stack_depth();
            text::prepare();
            if checks_version {
                check_schema_version()?;
            }
            function.call(call)
        });
        pg_sys::error_context_stack = callers;
        let is_owner = |owner| {
            let may_see = || Ok(viewers.is_some_and(|roles| roles.iter().all(|role| role.acts_as(owner))));
            super::error::stop_unwinding(may_see).unwrap_or(false)
        };
        match outcome.map_err(|error| error.shown_to(is_owner)) {
            Ok(datum) => {
                (*call.0).isnull = datum.is_none();
                datum.unwrap_or(Datum::from(0))
            }
            Err(error) => error.throw(),
        }
    }
}
