//! Compiling SQL that runs as its owner, and that reads variables as bound parameters.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, CommandTag, Oid};

use super::list::items_of;
use super::message::stop_unwinding;
use super::pure::PureCondition;
use super::spi::connected;
use super::statements::needs_own_transaction;
use super::visit::as_guest;
use super::{Code, Error, Identity, Result, error, text};

/// What SQL can name as `qualifier.name`, with their types. There are at most 32.
pub struct Variables {
    pub qualifier: &'static str,
    pub list: &'static [(&'static str, Oid)],
}

pub(super) struct Usage {
    pub variables: &'static Variables,
    /// A bit for each. The parser writes it again whenever the plan is made anew.
    read: Cell<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Condition,
    Value,
    Timestamp,
    Statement,
    FirstRow,
    Rows,
}

impl Shape {
    /// The line break ends a comment at the end of the fragment.
    fn wrapping(self) -> (&'static str, &'static str) {
        match self {
            Self::Condition => ("SELECT (", "\n) IS TRUE"),
            Self::Value => ("SELECT (", "\n)"),
            Self::Timestamp => ("SELECT (", "\n)::pg_catalog.timestamptz"),
            Self::Statement | Self::FirstRow | Self::Rows => ("", ""),
        }
    }

    /// The fragment's own character that an error in compiling it points at.
    pub fn offending_character(self, error: &Error) -> Option<usize> {
        Some(error.position()?.saturating_sub(self.wrapping().0.len()))
    }
}

pub struct OwnerSql {
    pub(super) plan: pg_sys::SPIPlanPtr,
    pub(super) used: Box<Usage>,
    pub(super) is_select: bool,
    /// For a condition: the catalog epoch in which it was last examined, and its quick form if it has one.
    pub(super) pure: Cell<(u64, Option<PureCondition>)>,
}

impl Drop for OwnerSql {
    fn drop(&mut self) {
        // SAFETY: the plan was kept, and nothing is running it. At exit its memory may be gone.
        unsafe {
            if !pg_sys::proc_exit_inprogress {
                pg_sys::SPI_freeplan(self.plan);
            }
        }
    }
}

impl OwnerSql {
    pub fn compile(
        fragment: &str,
        shape: Shape,
        owner: &Identity,
        variables: &'static Variables,
    ) -> Result<Self> {
        let (before, after) = shape.wrapping();
        let source = text::c_string(&format!("{before}{}{after}", fragment.trim_end().trim_end_matches(';')));
        let used = Box::new(Usage { variables, read: Cell::new(0) });
        let argument = std::ptr::from_ref(&*used).cast_mut().cast();
        // SAFETY: `used` lives as long as the plan, and the list is the plan's own.
        as_guest(owner, || {
            connected(|| unsafe {
                let plan = checked!(SPI_prepare_params(source.as_ptr(), Some(set_up_parser), argument, 0))?;
                let statements: Vec<_> =
                    items_of::<pg_sys::CachedPlanSource>(pg_sys::SPI_plan_get_plan_sources(plan)).collect();
                check_shape(shape, &statements)?;
                let is_select =
                    matches!(statements[..], [only] if (*only).commandTag == CommandTag::CMDTAG_SELECT);
                pg_sys::SPI_keepplan(plan);
                Ok(Self { plan, used, is_select, pure: Cell::default() })
            })
        })
    }

    pub fn reads(&self, variable: usize) -> bool {
        self.used.read.get() & 1 << variable != 0
    }

    /// A row becomes a JSON object, which would lose one of two columns that have the same name.
    pub fn check_column_names(&self) -> Result<()> {
        let mut seen = std::collections::HashSet::new();
        match self.column_names().into_iter().find(|name| !seen.insert(name.clone())) {
            Some(name) => Err(error!(INVALID, "the query has more than one column named \"{name}\"")
                .with_hint("A row is stored as a JSON object, so rename one with AS.")),
            None => Ok(()),
        }
    }

    fn result(&self) -> Option<&pg_sys::TupleDescData> {
        // SAFETY: the plan is kept.
        unsafe {
            let sources = pg_sys::SPI_plan_get_plan_sources(self.plan);
            (*items_of::<pg_sys::CachedPlanSource>(sources).last()?).resultDesc.as_ref()
        }
    }

    pub fn column_names(&self) -> Vec<String> {
        let Some(result) = self.result() else { return Vec::new() };
        // SAFETY: it has that many columns, and is only read.
        let name = |number| unsafe {
            text::from_c_string(pg_sys::SPI_fname(std::ptr::from_ref(result).cast_mut(), number))
        };
        (1..=result.natts).map(name).collect()
    }

    pub fn gives_number(&self) -> bool {
        // SAFETY: an expression has one column, which is only read.
        self.result().is_some_and(|result| unsafe {
            let type_id = pg_sys::SPI_gettypeid(std::ptr::from_ref(result).cast_mut(), 1);
            pg_sys::TypeCategory(type_id) as u8 == pg_sys::TYPCATEGORY_NUMERIC
        })
    }
}

unsafe fn check_shape(shape: Shape, statements: &[*mut pg_sys::CachedPlanSource]) -> Result<()> {
    let refuse = |message: &str| Err(Error::new(Code::SYNTAX, message));
    unsafe {
        let kind = |statement: &*mut pg_sys::CachedPlanSource| (*(*(**statement).raw_parse_tree).stmt).type_;
        if statements.iter().any(|statement| kind(statement) == pg_sys::NodeTag::T_TransactionStmt) {
            return refuse("an action cannot begin or end a transaction");
        }
        let alone = statements.iter().find_map(|&it| needs_own_transaction((*(*it).raw_parse_tree).stmt));
        if let Some(name) = alone {
            return Err(error!(ACTIVE_TRANSACTION, "{name} cannot run in an action")
                .with_hint("Actions run inside a transaction. Have a task's worker run it."));
        }
        let columns =
            statements.last().and_then(|&last| (*last).resultDesc.as_ref()).map(|result| result.natts);
        match (shape, statements.len(), columns) {
            (_, 0, _) => refuse("the SQL has no statement"),
            (Shape::Statement, ..) | (Shape::FirstRow, _, Some(_)) | (Shape::Rows, 1, Some(_)) => Ok(()),
            (Shape::FirstRow, ..) => refuse("\"into\" needs a statement that returns rows"),
            (Shape::Rows, ..) => refuse("this must be one query that returns rows"),
            (_, 1, Some(1)) => Ok(()),
            _ => refuse("this must be one expression"),
        }
    }
}

unsafe extern "C-unwind" fn set_up_parser(parser: *mut pg_sys::ParseState, used: *mut c_void) {
    unsafe {
        (*parser).p_post_columnref_hook = Some(resolve_variable);
        (*parser).p_ref_hook_state = used;
    }
}

/// A table that the SQL itself calls by the qualifier comes first.
unsafe extern "C-unwind" fn resolve_variable(
    parser: *mut pg_sys::ParseState,
    reference: *mut pg_sys::ColumnRef,
    column: *mut pg_sys::Node,
) -> *mut pg_sys::Node {
    let resolved = stop_unwinding(|| unsafe {
        let name = |part: *mut pg_sys::Node| {
            pgrx::is_a(part, pg_sys::NodeTag::T_String)
                .then(|| text::from_c_string((*part.cast::<pg_sys::String>()).sval))
        };
        let parts: Option<Vec<_>> = items_of((*reference).fields).map(name).collect();
        let Some([table, name]) = parts.as_deref().filter(|_| column.is_null()) else {
            return Ok(null_mut());
        };
        let Usage { variables: Variables { qualifier, list }, read } = &*(*parser).p_ref_hook_state.cast();
        if table != qualifier {
            return Ok(null_mut());
        }
        let number = list.iter().position(|it| it.0 == name).ok_or_else(|| {
            let known: Vec<_> = list.iter().map(|it| format!("{qualifier}.{}", it.0)).collect();
            error!(UNDEFINED_COLUMN, "{qualifier}.{name} does not exist")
                .with_hint(format!("SQL in a definition can read {}.", known.join(", ")))
        })?;
        read.set(read.get() | 1 << number);
        let param = pg_sys::palloc0(size_of::<pg_sys::Param>()).cast::<pg_sys::Param>();
        (*param).xpr.type_ = pg_sys::NodeTag::T_Param;
        ((*param).paramkind, (*param).paramid) = (pg_sys::ParamKind::PARAM_EXTERN, number as i32 + 1);
        ((*param).paramtype, (*param).paramtypmod) = (list[number].1, -1);
        ((*param).paramcollid, (*param).location) =
            (pg_sys::get_typcollation(list[number].1), (*reference).location);
        Ok(param.cast())
    });
    // SAFETY: nothing is owned here.
    resolved.unwrap_or_else(|error| unsafe { error.throw() })
}
