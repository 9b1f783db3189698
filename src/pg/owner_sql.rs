//! SQL from a definition, which reads `wf.*` as bound parameters and runs as its owner.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{null, null_mut};

use either::Either;
use pgrx::pg_sys::{self, CommandTag, Datum, Oid};
use strum::{VariantArray, VariantNames};

use super::error::stop_unwinding;
use super::pure::PureCondition;
use super::spi::{connected, items_of, result_rows};
use super::statements::needs_own_transaction;
use super::value::{is_too_large, too_large};
use super::{
    Code, Error, Identity, Jsonb, Param, Result, Span, Timestamp, Value, catalog_epoch, environment,
    in_scratch_memory, text, visit,
};

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantArray, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Variable {
    Workflow,
    Key,
    Event,
    Caller,
    Actor,
    Code,
    Data,
    Private,
    Params,
    Payload,
    Item,
    Loop,
    Id,
    States,
    Now,
    ItemNo,
}

const VARIABLES: &[Variable] = <Variable as VariantArray>::VARIANTS;

impl Variable {
    fn type_id(self) -> Oid {
        match self {
            Self::Workflow | Self::Key | Self::Event | Self::Caller | Self::Actor | Self::Code => {
                pg_sys::TEXTOID
            }
            Self::Data | Self::Private | Self::Params | Self::Payload | Self::Item | Self::Loop => {
                pg_sys::JSONBOID
            }
            Self::Id => pg_sys::INT8OID,
            Self::States => pg_sys::TEXTARRAYOID,
            Self::Now => pg_sys::TIMESTAMPTZOID,
            Self::ItemNo => pg_sys::INT4OID,
        }
    }
}

/// Only the variables that a fragment uses are asked for.
pub trait Bindings {
    fn value_of(&self, variable: Variable) -> Box<dyn Param>;

    /// Whether the fragment reads anything that only its owner may learn.
    fn are_secret_for(&self, _sql: &OwnerSql) -> bool {
        false
    }

    fn have_secrets(&self) -> bool {
        false
    }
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
    plan: pg_sys::SPIPlanPtr,
    /// A bit for each variable. The parser writes it again whenever the plan is made anew.
    used: Box<Cell<u32>>,
    is_select: bool,
    /// The parameters that it reads, if it reads only some, by name.
    pub param_names: Option<Vec<String>>,
    /// For a condition: the catalog epoch in which it was last examined, and its quick form if it has one.
    pure: Cell<(u64, Option<PureCondition>)>,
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
    pub fn compile(fragment: &str, shape: Shape, owner: &Identity) -> Result<Self> {
        let (before, after) = shape.wrapping();
        let source = text::c_string(&format!("{before}{}{after}", fragment.trim_end().trim_end_matches(';')));
        let used = Box::new(Cell::new(0_u32));
        let argument = std::ptr::from_ref(&*used).cast_mut().cast();
        // SAFETY: `used` lives as long as the plan, and the list is the plan's own.
        owner.run_owners_sql(|| {
            connected(|| unsafe {
                let plan = checked!(SPI_prepare_params(source.as_ptr(), Some(set_up_parser), argument, 0))?;
                let statements: Vec<_> =
                    items_of::<pg_sys::CachedPlanSource>(pg_sys::SPI_plan_get_plan_sources(plan)).collect();
                check_shape(shape, &statements)?;
                let is_select =
                    matches!(statements[..], [only] if (*only).commandTag == CommandTag::CMDTAG_SELECT);
                pg_sys::SPI_keepplan(plan);
                Ok(Self { plan, used, is_select, param_names: None, pure: Cell::default() })
            })
        })
    }

    pub fn reads(&self, variable: Variable) -> bool {
        self.used.get() & 1 << variable as u32 != 0
    }

    /// A row becomes a JSON object, which would lose one of two columns that have the same name.
    pub fn check_column_names(&self) -> Result<()> {
        let mut seen = std::collections::HashSet::new();
        match self.column_names().into_iter().find(|name| !seen.insert(name.clone())) {
            Some(name) => Err(Error::invalid(format!("the query has more than one column named \"{name}\""))
                .with_hint("A row is stored as a JSON object, so rename one with AS.".to_owned())),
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

    /// A guard cannot write.
    pub fn holds(&self, owner: &Identity, bindings: &dyn Bindings) -> Result<bool> {
        if let Some(verdict) = self.holds_if_pure(owner, bindings)? {
            return Ok(verdict);
        }
        // SAFETY: a plain variable, which is put back. The one column is a boolean.
        unsafe {
            let was_read_only = std::ptr::replace(&raw mut pg_sys::XactReadOnly, true);
            let verdict = stop_unwinding(|| {
                self.first(owner, bindings, |description, row| {
                    Ok(column(description, row).is_some_and(|datum| bool::from_datum(datum)))
                })
            });
            pg_sys::XactReadOnly = was_read_only;
            Ok(verdict? == Some(true))
        }
    }

    fn holds_if_pure(&self, owner: &Identity, bindings: &dyn Bindings) -> Result<Option<bool>> {
        // SAFETY: the plan is kept, and is a condition's.
        unsafe {
            let statements = pg_sys::SPI_plan_get_plan_sources(self.plan);
            let statement = items_of::<pg_sys::CachedPlanSource>(statements).next().expect("it has one");
            let in_context = |error: Error| {
                let source = text::from_c_string((*statement).query_string);
                error.with_context(format!("SQL statement \"{source}\""))
            };
            // It is put back only on success, since an error can leave a function's own cache half filled.
            let (epoch, (examined, mut pure)) = (catalog_epoch(), self.pure.take());
            if examined != epoch || !(*statement).is_valid {
                pure = owner
                    .run_owners_sql(|| in_scratch_memory(|| PureCondition::of(statement)))
                    .map_err(in_context)?;
            }
            let evaluate = |pure: &PureCondition| {
                in_scratch_memory(|| self.bound(bindings, |params| pure.holds(params).map_err(in_context)))
            };
            let verdict = pure
                .as_ref()
                .map(evaluate)
                .transpose()
                .map_err(|error| self.discreet(owner, bindings, error))?;
            self.pure.set((epoch, pure));
            Ok(verdict)
        }
    }

    pub fn timestamp(&self, owner: &Identity, bindings: &dyn Bindings) -> Result<Option<Timestamp>> {
        // SAFETY: the one column is a timestamptz.
        let read = |description, row| unsafe {
            Ok(column(description, row).map(|datum| Timestamp::from_datum(datum)))
        };
        Ok(self.first(owner, bindings, read)?.flatten())
    }

    /// An interval, or else the value's text.
    pub fn span(&self, owner: &Identity, bindings: &dyn Bindings) -> Result<Option<Either<Span, String>>> {
        // SAFETY: the one column is read as the type that it has.
        let read = |description, row| unsafe {
            let Some(datum) = column(description, row) else { return Ok(None) };
            Ok(match pg_sys::getBaseType(pg_sys::SPI_gettypeid(description, 1)) {
                Span::TYPE => Some(Either::Left(Span::from_datum(datum))),
                other => to_jsonb(other, datum)?.as_text().map(Either::Right),
            })
        };
        Ok(self.first(owner, bindings, read)?.flatten())
    }

    /// Of the first row: its one column, or an object of several. With no row, null.
    pub fn json(&self, owner: &Identity, bindings: &dyn Bindings) -> Result<Jsonb> {
        // SAFETY: the row has that description.
        let read = |description: pg_sys::TupleDesc, row| unsafe {
            match (*description).natts {
                1 => column(description, row).map_or(Ok(Jsonb::null()), |datum| {
                    to_jsonb(pg_sys::SPI_gettypeid(description, 1), datum)
                }),
                _ => row_to_jsonb(description, row),
            }
        };
        Ok(self.first(owner, bindings, read)?.unwrap_or_else(Jsonb::null))
    }

    pub fn execute(&self, owner: &Identity, bindings: &dyn Bindings) -> Result<()> {
        // SAFETY: the receiver is the server's own, and discards rows.
        self.with_params(owner, bindings, |params| unsafe {
            let options =
                pg_sys::SPIExecuteOptions { params, dest: pg_sys::None_Receiver, ..Default::default() };
            check_status(checked!(SPI_execute_plan_extended(self.plan, &raw const options))?)
        })
    }

    /// Hands over each row as an object, a few at a time.
    pub fn for_each(
        &self,
        owner: &Identity,
        bindings: &dyn Bindings,
        mut take: impl FnMut(Jsonb) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: each batch is freed only after its rows have been used.
        self.with_params(owner, bindings, |params| unsafe {
            let cursor = checked!(SPI_cursor_open_with_paramlist(null(), self.plan, params, false))?;
            loop {
                checked!(SPI_cursor_fetch(cursor, true, 100))?;
                let (batch, (description, rows)) = (pg_sys::SPI_tuptable, result_rows());
                if rows.is_empty() {
                    return checked!(SPI_cursor_close(cursor));
                }
                for &row in rows {
                    in_scratch_memory(|| take(row_to_jsonb(description, row)?))?;
                }
                pg_sys::SPI_freetuptable(batch);
            }
        })
    }

    fn first<T>(
        &self,
        owner: &Identity,
        bindings: &dyn Bindings,
        read: impl FnOnce(pg_sys::TupleDesc, pg_sys::HeapTuple) -> Result<T>,
    ) -> Result<Option<T>> {
        // SAFETY: the row is read before the connection is finished.
        self.with_params(owner, bindings, |params| unsafe {
            // A statement that writes must run to its end.
            let limit = if self.is_select { 1 } else { 0 };
            check_status(checked!(SPI_execute_plan_with_paramlist(self.plan, params, false, limit))?)?;
            let (description, rows) = result_rows();
            rows.first().map(|&row| read(description, row)).transpose()
        })
    }

    fn with_params<T>(
        &self,
        owner: &Identity,
        bindings: &dyn Bindings,
        run: impl FnOnce(pg_sys::ParamListInfo) -> Result<T>,
    ) -> Result<T> {
        owner.run_owners_sql(|| {
            if bindings.are_secret_for(self) {
                visit::note_secrets();
                hide_plans();
            }
            stop_unwinding(|| connected(|| self.bound(bindings, run)))
                .map_err(|error| self.discreet(owner, bindings, error))
        })
    }

    /// Withholds as much of its error as could quote a secret.
    fn discreet(&self, owner: &Identity, bindings: &dyn Bindings, error: Error) -> Error {
        // The payload may be of an event that the step has raised.
        if bindings.are_secret_for(self) || self.reads(Variable::Payload) && visit::has_read_secrets() {
            error.withheld(owner.role())
        } else if bindings.have_secrets() {
            error.without_row(owner.role())
        } else {
            error
        }
    }

    fn bound<T>(&self, bindings: &dyn Bindings, run: impl FnOnce(pg_sys::ParamListInfo) -> T) -> T {
        let values: Vec<_> =
            VARIABLES.iter().map(|&it| self.reads(it).then(|| bindings.value_of(it))).collect();
        // SAFETY: the list has a place for each variable, and the values outlive the statement.
        unsafe {
            let params = pg_sys::makeParamList(VARIABLES.len() as i32);
            let places = (*params).params.as_mut_slice(VARIABLES.len());
            for ((place, value), variable) in places.iter_mut().zip(&values).zip(VARIABLES) {
                let datum = value.as_ref().and_then(|value| value.datum());
                assert!(value.as_ref().is_none_or(|value| Param::type_id(&**value) == variable.type_id()));
                *place = pg_sys::ParamExternData {
                    value: datum.unwrap_or(Datum::from(0)),
                    isnull: datum.is_none(),
                    pflags: pg_sys::PARAM_FLAG_CONST as u16,
                    ptype: variable.type_id(),
                };
            }
            run(params)
        }
    }
}

/// Anyone may switch these on, and a plan has the values of its parameters.
fn hide_plans() {
    // SAFETY: plain variables.
    let switches = unsafe {
        [
            (c"debug_print_parse", pg_sys::Debug_print_parse),
            (c"debug_print_rewritten", pg_sys::Debug_print_rewritten),
            (c"debug_print_plan", pg_sys::Debug_print_plan),
        ]
    };
    for (name, _) in switches.into_iter().filter(|(_, is_on)| *is_on) {
        environment::set(name, c"off", pg_sys::GucAction::GUC_ACTION_SAVE);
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
            return Err(Error::new(Code::ACTIVE_TRANSACTION, format!("{name} cannot run in an action"))
                .with_hint("Actions run inside a transaction. Have a task's worker run it.".to_owned()));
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

fn check_status(status: i32) -> Result<()> {
    match status {
        0.. => Ok(()),
        _ => Err(Error::new(Code::INTERNAL, format!("the statement could not run (SPI status {status})"))),
    }
}

unsafe fn column(description: pg_sys::TupleDesc, row: pg_sys::HeapTuple) -> Option<Datum> {
    let mut is_null = false;
    let datum = unsafe { pg_sys::SPI_getbinval(row, description, 1, &mut is_null) };
    (!is_null).then_some(datum)
}

unsafe fn row_to_jsonb(description: pg_sys::TupleDesc, row: pg_sys::HeapTuple) -> Result<Jsonb> {
    unsafe {
        to_jsonb(
            pg_sys::RECORDOID,
            pg_sys::heap_copy_tuple_as_datum(row, pg_sys::BlessTupleDesc(description)),
        )
    }
}

/// This may run the owner's casts, so it is only called as the owner.
unsafe fn to_jsonb(type_id: Oid, datum: Datum) -> Result<Jsonb> {
    unsafe {
        let bounded =
            |datum| if is_too_large(datum) { Err(too_large("a value from SQL")) } else { Ok(datum) };
        if type_id == pg_sys::JSONBOID {
            return Ok(Jsonb::from_datum(pg_sys::pg_detoast_datum(bounded(datum)?.cast_mut_ptr()).into()));
        }
        if type_id == pg_sys::TEXTOID || pg_sys::get_typlen(type_id) == -1 {
            bounded(datum)?;
        }
        // The function learns its argument's type from the expression that calls it.
        let (id, mut function) = (Oid::from(pg_sys::F_TO_JSONB), pg_sys::FmgrInfo::default());
        let argument = pg_sys::lappend(null_mut(), pg_sys::makeNullConst(type_id, -1, Oid::INVALID).cast());
        let form = pg_sys::CoercionForm::COERCE_EXPLICIT_CALL;
        pg_sys::fmgr_info(id, &mut function);
        function.fn_expr =
            pg_sys::makeFuncExpr(id, pg_sys::JSONBOID, argument, Oid::INVALID, Oid::INVALID, form).cast();
        checked!(FunctionCall1Coll(&raw mut function, Oid::INVALID, datum))
            .and_then(bounded)
            .map(|json| Jsonb::from_datum(json))
    }
}

unsafe extern "C-unwind" fn set_up_parser(parser: *mut pg_sys::ParseState, used: *mut c_void) {
    unsafe {
        (*parser).p_post_columnref_hook = Some(resolve_variable);
        (*parser).p_ref_hook_state = used;
    }
}

/// A table that the SQL itself calls `wf` comes first.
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
        if table != "wf" {
            return Ok(null_mut());
        }
        let variable: Variable = name.parse().map_err(|_| {
            let known = <Variable as VariantNames>::VARIANTS.join(", wf.");
            Error::new(Code::UNDEFINED_COLUMN, format!("wf.{name} does not exist"))
                .with_hint(format!("SQL in a definition can read wf.{known}."))
        })?;
        let used = &*(*parser).p_ref_hook_state.cast::<Cell<u32>>();
        used.set(used.get() | 1 << variable as u32);
        let param = pg_sys::palloc0(size_of::<pg_sys::Param>()).cast::<pg_sys::Param>();
        (*param).xpr.type_ = pg_sys::NodeTag::T_Param;
        ((*param).paramkind, (*param).paramid) = (pg_sys::ParamKind::PARAM_EXTERN, variable as i32 + 1);
        ((*param).paramtype, (*param).paramtypmod) = (variable.type_id(), -1);
        ((*param).paramcollid, (*param).location) =
            (pg_sys::get_typcollation(variable.type_id()), (*reference).location);
        Ok(param.cast())
    });
    // SAFETY: nothing is owned here.
    resolved.unwrap_or_else(|error| unsafe { error.throw() })
}
