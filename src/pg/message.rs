//! The texts of errors, and what is withheld of them.

use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use pgrx::pg_sys;
use pgrx::pg_sys::panic::CaughtError;

use super::error::{MOST_TEXT_BYTES, catch};
use super::{Code, Error, Result, Role, text};

const MESSAGE: usize = 0;
const DETAIL: usize = 1;
const HINT: usize = 2;
const CONTEXT: usize = 3;
/// Of the schema, table, column, type and constraint.
const NAMES: std::ops::Range<usize> = 5..10;

/// `error!(NOT_FOUND, "task {id} does not exist")`.
macro_rules! error {
    ($code:ident, $($message:tt)*) => {
        $crate::pg::Error::new($crate::pg::Code::$code, format!($($message)*))
    };
}
pub(crate) use error;

fn clipped(text: &str) -> CString {
    text::c_string_lossy(&text[..text.floor_char_boundary(MOST_TEXT_BYTES)])
}

impl Error {
    pub fn new(code: Code, message: impl AsRef<str>) -> Self {
        Self::of_bytes(code, clipped(message.as_ref()))
    }

    pub fn with_detail(self, detail: impl AsRef<str>) -> Self {
        self.with(DETAIL, detail.as_ref())
    }

    pub fn with_hint(self, hint: impl AsRef<str>) -> Self {
        self.with(HINT, hint.as_ref())
    }

    pub fn with_any_hint(self, hint: Option<String>) -> Self {
        hint.into_iter().fold(self, Self::with_hint)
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
        let mut shown =
            Self::new(self.code(), message).with_hint("The workflow's owner sees the whole error.");
        if !names.is_empty() {
            shown = shown.with_detail(format!("It concerns {}.", names.join(", ")));
        }
        let kept = if is_deliberate || is_interruption { MESSAGE..CONTEXT } else { 0..0 };
        kept.chain(NAMES).for_each(|field| shown.0.texts[field].clone_from(&self.0.texts[field]));
        shown.0.source = self.0.source;
        shown.0.whole = Some((owner.0, self));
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

    pub(super) fn shown_to(mut self, is_owner: impl FnOnce(Role) -> bool) -> Self {
        self.0.whole.take().filter(|(owner, _)| is_owner(Role(*owner))).map_or(self, |(_, whole)| whole)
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

    fn with(mut self, field: usize, value: &str) -> Self {
        self.0.texts[field] = Some(clipped(value));
        self
    }

    fn text(&self, field: usize) -> Option<String> {
        self.0.texts[field].as_ref().map(|bytes| text::from_server_lossy(bytes.as_bytes()))
    }
}

pub fn warn(message: impl AsRef<str>, detail: Option<String>, hint: Option<String>) {
    let warning = Error::new(Code::WARNING, message).with_any_hint(hint);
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
            return Err(error.with_any_hint(report.hint().map(str::to_owned)));
        }
        let cause = payload.downcast_ref::<String>().map(String::as_str);
        let cause = cause.or(payload.downcast_ref::<&str>().copied()).unwrap_or("unknown cause");
        Err(Error::new(Code::INTERNAL, format!("internal error in workflow_engine: {cause}")))
    })
}
