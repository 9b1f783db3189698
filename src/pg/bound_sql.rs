//! Running an owner's SQL, and withholding the errors that could quote a secret.

use std::ptr::{null, null_mut};

use either::Either;
use pgrx::pg_sys::{self, Datum, Oid};

use super::guest::note_secrets;
use super::list::items_of;
use super::message::stop_unwinding;
use super::pure::PureCondition;
use super::spi::{connected, result_rows};
use super::value::is_too_large;
use super::visit::as_guest;
use super::{
    Error, Identity, Jsonb, OwnerSql, Param, Result, RowReader, Span, Value, catalog_epoch, error, guc,
    in_scratch_memory, text, too_large,
};

pub trait Bindings {
    /// Only the variables that the SQL reads are asked for, each by its place in the list.
    fn value_of(&self, variable: usize) -> Box<dyn Param>;

    /// Whether the owner's SQL may have written secrets to tables.
    fn have_secrets(&self) -> bool;
}

#[derive(Clone, Copy)]
pub struct BoundSql<'a> {
    pub sql: &'a OwnerSql,
    pub owner: &'a Identity,
    pub bindings: &'a dyn Bindings,
    /// It reads something that only its owner may learn.
    pub is_secret: bool,
}

impl BoundSql<'_> {
    /// A condition cannot write.
    pub fn holds(self) -> Result<bool> {
        if let Some(verdict) = self.holds_if_pure()? {
            return Ok(verdict);
        }
        // SAFETY: a plain variable, which is put back.
        unsafe {
            let was_read_only = std::ptr::replace(&raw mut pg_sys::XactReadOnly, true);
            let verdict = stop_unwinding(|| self.value());
            pg_sys::XactReadOnly = was_read_only;
            Ok(verdict? == Some(true))
        }
    }

    fn holds_if_pure(self) -> Result<Option<bool>> {
        // SAFETY: the plan is kept.
        unsafe {
            let statements = pg_sys::SPI_plan_get_plan_sources(self.sql.plan);
            let statement = items_of::<pg_sys::CachedPlanSource>(statements).next().expect("it has one");
            let in_context = |error: Error| {
                let source = text::from_c_string((*statement).query_string);
                error.with_context(format!("SQL statement \"{source}\""))
            };
            // It is put back only on success, since an error can leave a function's own cache half filled.
            let (epoch, (examined, mut pure)) = (catalog_epoch(), self.sql.pure.take());
            if examined != epoch || !(*statement).is_valid {
                pure = as_guest(self.owner, || in_scratch_memory(|| PureCondition::of(statement)))
                    .map_err(in_context)?;
            }
            let evaluate = |pure: &PureCondition| {
                in_scratch_memory(|| self.with_values(|params| pure.holds(params).map_err(in_context)))
            };
            let verdict = pure.as_ref().map(evaluate).transpose().map_err(|error| self.own_error(error))?;
            self.sql.pure.set((epoch, pure));
            Ok(verdict)
        }
    }

    /// For a shape that fixes the type of its one column.
    pub fn value<T: Value>(self) -> Result<Option<T>> {
        // SAFETY: the row has that description.
        Ok(self
            .first(|description, row| Ok(unsafe { RowReader::of_result(description, row) }.next()))?
            .flatten())
    }

    /// An interval, or else the value's text.
    pub fn span(self) -> Result<Option<Either<Span, String>>> {
        // SAFETY: the one column is read as the type that it has.
        let read = |description, row| unsafe {
            let Some(datum) = column(description, row) else { return Ok(None) };
            Ok(match pg_sys::getBaseType(pg_sys::SPI_gettypeid(description, 1)) {
                Span::TYPE => Some(Either::Left(Span::from_datum(datum))),
                other => to_jsonb(other, datum)?.as_text().map(Either::Right),
            })
        };
        Ok(self.first(read)?.flatten())
    }

    /// Of the first row: its one column, or an object of several. With no row, null.
    pub fn json(self) -> Result<Jsonb> {
        // SAFETY: the row has that description.
        let read = |description: pg_sys::TupleDesc, row| unsafe {
            match (*description).natts {
                1 => column(description, row).map_or(Ok(Jsonb::null()), |datum| {
                    to_jsonb(pg_sys::SPI_gettypeid(description, 1), datum)
                }),
                _ => row_to_jsonb(description, row),
            }
        };
        Ok(self.first(read)?.unwrap_or_else(Jsonb::null))
    }

    pub fn execute(self) -> Result<()> {
        // SAFETY: the receiver is the server's own, and discards rows.
        self.run(|params| unsafe {
            let options =
                pg_sys::SPIExecuteOptions { params, dest: pg_sys::None_Receiver, ..Default::default() };
            check_status(checked!(SPI_execute_plan_extended(self.sql.plan, &raw const options))?)
        })
    }

    /// Hands over each row as an object, a few at a time.
    pub fn for_each(self, mut take: impl FnMut(Jsonb) -> Result<()>) -> Result<()> {
        // SAFETY: each batch is freed only after its rows have been used.
        self.run(|params| unsafe {
            let cursor = checked!(SPI_cursor_open_with_paramlist(null(), self.sql.plan, params, false))?;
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

    /// For an error that quotes what the SQL has given.
    pub fn discreet(self, error: Error) -> Error {
        if self.is_secret { error.withheld(self.owner.role()) } else { error }
    }

    fn own_error(self, error: Error) -> Error {
        let error = self.discreet(error);
        if self.bindings.have_secrets() { error.without_row(self.owner.role()) } else { error }
    }

    fn first<T>(
        self,
        read: impl FnOnce(pg_sys::TupleDesc, pg_sys::HeapTuple) -> Result<T>,
    ) -> Result<Option<T>> {
        // SAFETY: the row is read before the connection is finished.
        self.run(|params| unsafe {
            // A statement that writes must run to its end.
            let limit = if self.sql.is_select { 1 } else { 0 };
            check_status(checked!(SPI_execute_plan_with_paramlist(self.sql.plan, params, false, limit))?)?;
            let (description, rows) = result_rows();
            rows.first().map(|&row| read(description, row)).transpose()
        })
    }

    fn run<T>(self, body: impl FnOnce(pg_sys::ParamListInfo) -> Result<T>) -> Result<T> {
        as_guest(self.owner, || {
            if self.is_secret {
                note_secrets();
                hide_plans();
            }
            stop_unwinding(|| connected(|| self.with_values(body))).map_err(|error| self.own_error(error))
        })
    }

    fn with_values<T>(self, body: impl FnOnce(pg_sys::ParamListInfo) -> T) -> T {
        let list = self.sql.used.variables.list;
        let values: Vec<_> =
            (0..list.len()).map(|it| self.sql.reads(it).then(|| self.bindings.value_of(it))).collect();
        // SAFETY: the list has a place for each variable, and the values outlive the statement.
        unsafe {
            let params = pg_sys::makeParamList(list.len() as i32);
            let places = (*params).params.as_mut_slice(list.len());
            for ((place, value), &(_, type_id)) in places.iter_mut().zip(&values).zip(list) {
                let datum = value.as_ref().and_then(|value| value.datum());
                assert!(value.as_ref().is_none_or(|value| Param::type_id(&**value) == type_id));
                *place = pg_sys::ParamExternData {
                    value: datum.unwrap_or(Datum::from(0)),
                    isnull: datum.is_none(),
                    pflags: pg_sys::PARAM_FLAG_CONST as u16,
                    ptype: type_id,
                };
            }
            body(params)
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
        guc::set(name, c"off", pg_sys::GucAction::GUC_ACTION_SAVE);
    }
}

fn check_status(status: i32) -> Result<()> {
    match status {
        0.. => Ok(()),
        _ => Err(error!(INTERNAL, "the statement could not run (SPI status {status})")),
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
