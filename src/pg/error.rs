//! Errors that cross between the server and Rust with all their fields. pgrx's own way drops custom
//! SQLSTATEs, constraint names and CONTEXT.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::null_mut;

use pgrx::pg_sys::{self, panic::CaughtError};

use super::{Role, text};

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
    pub const INVALID_ARGUMENT: Self = Self(*b"22023");
    pub const NOT_READY: Self = Self(*b"55000");
    pub const LOCK_NOT_AVAILABLE: Self = Self(*b"55P03");
    pub const SERIALIZATION: Self = Self(*b"40001");
    pub const DEADLOCK: Self = Self(*b"40P01");
    pub const CANCELED: Self = Self(*b"57014");
    pub const NOT_SUPPORTED: Self = Self(*b"0A000");
    pub const UNTRANSLATABLE: Self = Self(*b"22P05");
    pub const SYNTAX: Self = Self(*b"42601");
    pub const UNDEFINED_COLUMN: Self = Self(*b"42703");
    pub const UNDEFINED_TABLE: Self = Self(*b"42P01");
    pub const ACTIVE_TRANSACTION: Self = Self(*b"25001");
    pub const TRANSACTION_TERMINATION: Self = Self(*b"2D000");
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

    fn unpack(packed: i32) -> Self {
        Self(std::array::from_fn(|place| (packed >> (6 * place) & 0x3f) as u8 + b'0'))
    }
}

#[derive(Debug)]
pub struct Error(Box<Report>);

/// Texts are in the database's encoding.
#[derive(Debug)]
struct Report {
    code: Code,
    texts: [Option<CString>; 11],
    position: i32,
    source: (Option<&'static CStr>, i32, Option<&'static CStr>),
    /// The whole of an error that may quote a secret, and who may see it.
    whole: Option<(Role, Error)>,
}

/// An error's texts are cut here, since SQL can raise one of any length.
const MOST_TEXT_BYTES: usize = 1024 * 1024;

const MESSAGE: usize = 0;
const DETAIL: usize = 1;
const HINT: usize = 2;
const CONTEXT: usize = 3;
/// Of the schema, table, column, type and constraint.
const NAMES: std::ops::Range<usize> = 5..10;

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
    pub fn new(code: Code, message: impl AsRef<str>) -> Self {
        let report =
            Report { code, texts: Default::default(), position: 0, source: (None, 0, None), whole: None };
        Self(Box::new(report)).with(MESSAGE, message.as_ref())
    }

    pub fn invalid(message: impl AsRef<str>) -> Self {
        Self::new(Code::INVALID_ARGUMENT, message)
    }

    pub fn with_detail(self, detail: impl AsRef<str>) -> Self {
        self.with(DETAIL, detail.as_ref())
    }

    pub fn with_hint(self, hint: impl Into<Option<String>>) -> Self {
        match hint.into() {
            Some(hint) => self.with(HINT, &hint),
            None => self,
        }
    }

    /// Adds a line after those that are there.
    pub fn with_context(mut self, line: impl AsRef<str>) -> Self {
        self.0.whole = self.0.whole.take().map(|(owner, whole)| (owner, whole.with_context(line.as_ref())));
        let lines = self.context().into_iter().chain([line.as_ref().to_owned()]);
        self.with(CONTEXT, &lines.collect::<Vec<_>>().join("\n"))
    }

    /// Passes each of its texts through `change`.
    pub fn reworded(mut self, change: &dyn Fn(&str) -> String) -> Self {
        self.0.whole = self.0.whole.take().map(|(owner, whole)| (owner, whole.reworded(change)));
        [MESSAGE, DETAIL, HINT, CONTEXT].into_iter().fold(self, |error, field| match error.text(field) {
            Some(text) => error.with(field, &change(&text)),
            None => error,
        })
    }

    /// For an error of SQL that has read a secret. Searching for the value would miss it once it is cut or
    /// quoted, so others get only the code and the names.
    pub fn withheld(self, owner: Role) -> Self {
        if self.0.whole.is_some() {
            return self;
        }
        let is_deliberate = self.0.source.2 == Some(c"exec_stmt_raise");
        let is_interruption = self.0.source.2 == Some(c"ProcessInterrupts");
        let message = format!(
            "SQL that reads a secret or private data has failed with SQLSTATE {}",
            self.code().as_str()
        );
        let names = ["schema", "table", "column", "type", "constraint"].into_iter().zip(NAMES).skip(1);
        let names: Vec<_> =
            names.filter_map(|(what, field)| Some(format!("{what} \"{}\"", self.text(field)?))).collect();
        let mut shown = Self::new(self.code(), message)
            .with_hint("The workflow's owner sees the whole error.".to_owned());
        if !names.is_empty() {
            shown = shown.with_detail(format!("It concerns {}.", names.join(", ")));
        }
        let kept = if is_deliberate || is_interruption { MESSAGE..CONTEXT } else { 0..0 };
        kept.chain(NAMES).for_each(|field| shown.0.texts[field].clone_from(&self.0.texts[field]));
        shown.0.source = self.0.source;
        shown.0.whole = Some((owner, self));
        shown
    }

    /// For an error of SQL whose tables may hold secrets. A violation's detail quotes the row.
    pub fn without_row(self, owner: Role) -> Self {
        if self.0.whole.is_some() || self.0.texts[DETAIL].is_none() || !self.code().as_str().starts_with("23")
        {
            return self;
        }
        let message = self.0.texts[MESSAGE].clone();
        let mut shown = self.withheld(owner);
        shown.0.texts[MESSAGE] = message;
        shown
    }

    /// What only the owner may see, if anything has been withheld.
    pub fn whole(&self) -> Option<&Self> {
        self.0.whole.as_ref().map(|(_, whole)| whole)
    }

    pub(super) fn shown_to(mut self, is_owner: impl FnOnce(Role) -> bool) -> Self {
        self.0.whole.take().filter(|(owner, _)| is_owner(*owner)).map_or(self, |(_, whole)| whole)
    }

    pub fn code(&self) -> Code {
        self.0.code
    }

    pub fn message(&self) -> String {
        self.text(MESSAGE).unwrap_or_default()
    }

    pub fn detail(&self) -> Option<String> {
        self.text(DETAIL)
    }

    pub fn hint(&self) -> Option<String> {
        self.text(HINT)
    }

    pub fn context(&self) -> Option<String> {
        self.text(CONTEXT)
    }

    /// Whether `lock_timeout` raised it, and not NOWAIT.
    pub fn is_lock_timeout(&self) -> bool {
        self.code() == Code::LOCK_NOT_AVAILABLE
            && self.0.source.2.is_none_or(|name| name == c"ProcessInterrupts")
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

    fn with(mut self, field: usize, value: &str) -> Self {
        self.0.texts[field] =
            Some(text::c_string_lossy(&value[..value.floor_char_boundary(MOST_TEXT_BYTES)]));
        self
    }

    fn text(&self, field: usize) -> Option<String> {
        self.0.texts[field].as_ref().map(|bytes| text::from_server_lossy(bytes.as_bytes()))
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

pub fn warn(message: impl AsRef<str>, detail: Option<String>, hint: Option<String>) {
    let warning = Error::new(Code(*b"01000"), message).with_hint(hint);
    detail.into_iter().fold(warning, Error::with_detail).warn();
}

/// One line for the server's log alone, without the statement, which may hold data.
pub fn log(message: impl AsRef<str>) {
    unsafe extern "C-unwind" {
        fn errstart(level: i32, domain: *const c_char) -> bool;
        fn errmsg_internal(format: *const c_char, ...) -> i32;
        fn errhidestmt(is_hidden: bool) -> i32;
        fn errhidecontext(is_hidden: bool) -> i32;
        fn errfinish(file: *const c_char, line: i32, function: *const c_char);
    }
    let (message, source) = (text::c_string_lossy(message.as_ref()), c"workflow_engine".as_ptr());
    // SAFETY: the strings outlive the report, and are owned outside it.
    let logged = unsafe {
        catch(|| {
            if errstart(pg_sys::LOG_SERVER_ONLY as i32, std::ptr::null()) {
                errmsg_internal(c"%s".as_ptr(), message.as_ptr());
                errhidestmt(true);
                errhidecontext(true);
                errfinish(source, 0, source);
            }
        })
    };
    logged.unwrap_or_else(|error| error.unwind());
}

/// Turns an unwinding error or a panic into a `Result`.
pub(super) fn stop_unwinding<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| {
        let payload = match payload.downcast::<Error>() {
            Ok(error) => return Err(*error),
            Err(payload) => payload,
        };
        if let Some(CaughtError::PostgresError(report)) = payload.downcast_ref::<CaughtError>() {
            let error = Error::new(Code::unpack(report.sql_error_code() as i32), report.message());
            let error = report.detail().into_iter().fold(error, Error::with_detail);
            return Err(error.with_hint(report.hint().map(str::to_owned)));
        }
        let cause = payload.downcast_ref::<String>().map(String::as_str);
        let cause = cause.or(payload.downcast_ref::<&str>().copied()).unwrap_or("unknown cause");
        Err(Error::new(Code::INTERNAL, format!("internal error in workflow_engine: {cause}")))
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
