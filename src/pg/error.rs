//! Errors that cross between the server and Rust with all their fields. pgrx's own way drops custom
//! SQLSTATEs, constraint names and CONTEXT.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ffi::{CStr, CString, c_char};
use std::panic::resume_unwind;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, Oid};

pub type Result<T> = std::result::Result<T, Error>;

/// An SQLSTATE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code([u8; 5]);

impl Code {
    pub const INVALID_DEFINITION: Self = Self(*b"WF001");
    pub const NOT_FOUND: Self = Self(*b"WF002");
    pub const NOT_ACCEPTED: Self = Self(*b"WF003");
    pub const WRONG_STATUS: Self = Self(*b"WF004");
    pub const EXISTS: Self = Self(*b"WF005");
    pub const WRONG_SEQ: Self = Self(*b"WF006");
    pub const NO_ROUTE: Self = Self(*b"WF007");
    pub const LIMIT: Self = Self(*b"WF008");
    pub const STALE_TOKEN: Self = Self(*b"WF009");
    pub const NO_RIGHT: Self = Self(*b"42501");
    pub const NULL_ARGUMENT: Self = Self(*b"22004");
    pub const INVALID: Self = Self(*b"22023");
    pub const NOT_READY: Self = Self(*b"55000");
    pub const LOCK_NOT_AVAILABLE: Self = Self(*b"55P03");
    pub const SERIALIZATION: Self = Self(*b"40001");
    pub const DEADLOCK: Self = Self(*b"40P01");
    pub const CANCELED: Self = Self(*b"57014");
    pub const NOT_SUPPORTED: Self = Self(*b"0A000");
    pub const UNTRANSLATABLE: Self = Self(*b"22P05");
    pub const SYNTAX: Self = Self(*b"42601");
    pub const UNDEFINED_COLUMN: Self = Self(*b"42703");
    pub const WRONG_TYPE: Self = Self(*b"42804");
    pub const UNDEFINED_TABLE: Self = Self(*b"42P01");
    pub const ACTIVE_TRANSACTION: Self = Self(*b"25001");
    pub const TRANSACTION_TERMINATION: Self = Self(*b"2D000");
    pub const WARNING: Self = Self(*b"01000");
    pub const INTERNAL: Self = Self(*b"XX000");
    /// These three end an agenda entry's transaction, and reach no user.
    pub const BUSY: Self = Self(*b"WFX01");
    pub const SUPERSEDED: Self = Self(*b"WFX02");
    pub const TIMED_OUT: Self = Self(*b"WFX03");

    pub fn as_str(&self) -> &str {
        std::str::from_utf8(&self.0).expect("an SQLSTATE is ASCII")
    }

    fn packed(self) -> i32 {
        self.0.iter().rev().fold(0, |packed, &digit| packed << 6 | i32::from(digit - b'0'))
    }

    pub(super) fn unpack(packed: i32) -> Self {
        Self(std::array::from_fn(|place| (packed >> (6 * place) & 0x3f) as u8 + b'0'))
    }
}

#[derive(Debug)]
pub struct Error(pub(super) Box<Report>);

/// Texts are in the database's encoding.
#[derive(Debug)]
pub(super) struct Report {
    code: Code,
    pub texts: [Option<CString>; 11],
    position: i32,
    pub source: (Option<&'static CStr>, i32, Option<&'static CStr>),
    /// The whole of an error that may quote a secret, and who may see it.
    pub whole: Option<(Oid, Error)>,
}

/// An error's texts are cut here, since SQL can raise one of any length.
pub(super) const MOST_TEXT_BYTES: usize = 1024 * 1024;

fn texts_of(data: &mut pg_sys::ErrorData) -> [&mut *mut c_char; 11] {
    [
        &mut data.message,
        &mut data.detail,
        &mut data.hint,
        &mut data.context,
        &mut data.detail_log,
        &mut data.schema_name,
        &mut data.table_name,
        &mut data.column_name,
        &mut data.datatype_name,
        &mut data.constraint_name,
        &mut data.internalquery,
    ]
}

impl Error {
    pub(super) fn of_bytes(code: Code, message: CString) -> Self {
        let mut texts: [_; 11] = Default::default();
        texts[0] = Some(message);
        Self(Box::new(Report { code, texts, position: 0, source: (None, 0, None), whole: None }))
    }

    /// What only the owner may see, if anything has been withheld.
    pub fn whole(&self) -> Option<&Self> {
        self.0.whole.as_ref().map(|(_, whole)| whole)
    }

    pub fn code(&self) -> Code {
        self.0.code
    }

    /// Whether `lock_timeout` raised it, and not NOWAIT.
    pub fn is_lock_timeout(&self) -> bool {
        self.code() == Code::LOCK_NOT_AVAILABLE
            && self.0.source.2.is_none_or(|name| name == c"ProcessInterrupts")
    }

    /// Whether the same work may well succeed if it is simply tried again.
    pub fn is_transient(&self) -> bool {
        [Code::SERIALIZATION, Code::DEADLOCK, Code::BUSY].contains(&self.code()) || self.is_lock_timeout()
    }

    /// The offending character of the SQL that failed, counting from 0.
    pub(super) fn position(&self) -> Option<usize> {
        usize::try_from(self.0.position - 1).ok()
    }

    /// For code that has no `Result` to return it in.
    pub fn unwind(self) -> ! {
        resume_unwind(Box::new(self))
    }

    /// Writes it to the server's log, or to the client, as a warning.
    pub fn warn(self) {
        let data = self.into_data(pg_sys::WARNING);
        // SAFETY: the report is complete, and a warning returns.
        unsafe { pg_sys::ThrowErrorData(data) }
    }

    /// # Safety
    /// It jumps, so no frame between here and the server may own anything.
    pub(super) unsafe fn throw(self) -> ! {
        unsafe extern "C-unwind" {
            fn ThrowErrorData(data: *mut pg_sys::ErrorData);
        }
        let data = self.into_data(pg_sys::PGERROR);
        unsafe { ThrowErrorData(data) };
        unreachable!("an error does not return")
    }

    fn into_data(self, level: u32) -> *mut pg_sys::ErrorData {
        let Report { code, texts, position, source: (file, line, function), .. } = *self.0;
        // SAFETY: all zeroes is an empty report, and the strings are copied into the server's memory.
        unsafe {
            let data = &mut *pg_sys::palloc0(size_of::<pg_sys::ErrorData>()).cast::<pg_sys::ErrorData>();
            (data.elevel, data.sqlerrcode, data.internalpos) = (level as i32, code.packed(), position);
            data.filename = file.unwrap_or(c"workflow_engine").as_ptr();
            (data.lineno, data.funcname) = (line, function.unwrap_or(c"workflow_engine").as_ptr());
            for (field, value) in texts_of(data).into_iter().zip(&texts) {
                *field = value.as_ref().map_or(null_mut(), |value| pg_sys::pstrdup(value.as_ptr()));
            }
            data
        }
    }

    /// Takes the error that the server is handling.
    unsafe fn take_current() -> Self {
        unsafe {
            // The error may be that the current context can grow no more.
            let outer = pg_sys::MemoryContextSwitchTo(pg_sys::TopMemoryContext);
            let data = &mut *pg_sys::CopyErrorData();
            pg_sys::MemoryContextSwitchTo(outer);
            let clipped = |text: *mut c_char| {
                let bytes = CStr::from_ptr(text).to_bytes();
                let most = MOST_TEXT_BYTES as i32;
                let length = if bytes.len() > MOST_TEXT_BYTES {
                    pg_sys::pg_mbcliplen(text, most + 4, most) as usize
                } else {
                    bytes.len()
                };
                CString::new(&bytes[..length]).unwrap_or_default()
            };
            pg_sys::FlushErrorState();
            let report = Report {
                code: Code::unpack(data.sqlerrcode),
                position: data.internalpos,
                source: (interned(data.filename), data.lineno, interned(data.funcname)),
                texts: texts_of(data).map(|text| (!text.is_null()).then(|| clipped(*text))),
                whole: None,
            };
            pg_sys::FreeErrorData(data);
            Self(Box::new(report))
        }
    }
}

/// The server expects the names of source files and functions to live for ever.
unsafe fn interned(name: *const c_char) -> Option<&'static CStr> {
    thread_local!(static NAMES: RefCell<HashSet<&'static CStr>> = RefCell::default());
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?;
    NAMES.with_borrow_mut(|names| {
        if !names.contains(name) {
            names.insert(Box::leak(name.into()));
        }
        names.get(name).copied()
    })
}

/// # Safety
/// `body` may be left by a jump. It must own nothing, and must not call pgrx's wrappers, which panic.
pub(super) unsafe fn catch<T: Copy>(body: impl FnOnce() -> T) -> Result<T> {
    unsafe {
        let outer = (pg_sys::PG_exception_stack, pg_sys::error_context_stack);
        let memory = pg_sys::CurrentMemoryContext;
        let mut value = None;
        cee_scape::call_with_sigsetjmp(false, |buffer| {
            pg_sys::PG_exception_stack = std::ptr::from_ref(buffer).cast_mut().cast();
            value = Some(body());
            0
        });
        (pg_sys::PG_exception_stack, pg_sys::error_context_stack) = outer;
        value.ok_or_else(|| {
            pg_sys::CurrentMemoryContext = memory;
            Error::take_current()
        })
    }
}

/// The type of one of pgrx's wrappers, which tells how to call the function behind it.
pub(super) trait Signature {
    type Arguments;
    type Output;
    unsafe fn call(self, symbol: *const (), arguments: Self::Arguments) -> Result<Self::Output>;
}

macro_rules! signatures {
    ($(($($name:ident: $type:ident),*))*) => {$(
        impl<$($type: Copy,)* R: Copy> Signature for unsafe fn($($type),*) -> R {
            type Arguments = ($($type,)*);
            type Output = R;
            unsafe fn call(self, symbol: *const (), ($($name,)*): Self::Arguments) -> Result<R> {
                unsafe {
                    let function: unsafe extern "C-unwind" fn($($type),*) -> R = std::mem::transmute(symbol);
                    catch(|| function($($name),*))
                }
            }
        }
    )*};
}

signatures!(() (a: A) (a: A, b: B) (a: A, b: B, c: C) (a: A, b: B, c: C, d: D));
signatures!((a: A, b: B, c: C, d: D, e: E) (a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H));

macro_rules! inferred {
    ($argument:expr) => {
        _
    };
}

/// Calls a function of the server, and returns its error whole.
macro_rules! checked {
    ($function:ident($($argument:expr),*)) => {{
        // Only its address is taken. Declared as a static, it would be renamed where it meets the function.
        unsafe extern "C-unwind" {
            #[link_name = stringify!($function)]
            fn symbol();
        }
        let signature: unsafe fn($(inferred!($argument)),*) -> _ = pgrx::pg_sys::$function;
        $crate::pg::error::Signature::call(signature, symbol as *const (), ($($argument,)*))
    }};
}
