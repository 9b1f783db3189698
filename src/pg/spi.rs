//! The engine's own statements. They run as the role that installed it, with only `pg_catalog` on the path.
//! They see all that has been committed, at any isolation level.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::c_char;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, Datum, GucAction};

use super::guc::as_role;
use super::message::stop_unwinding;
use super::relation::schema_owner;
use super::{Param, Result, RowReader, text};

pub(super) fn as_engine<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    as_role(|| schema_owner().assume(c"pg_catalog, pg_temp", GucAction::GUC_ACTION_SAVE), body)
}

/// Returns how many rows it changed.
pub fn execute(statement: &'static str, params: &[&dyn Param]) -> Result<u64> {
    // SAFETY: a plain variable.
    run(statement, params, || unsafe { pg_sys::SPI_processed })
}

pub fn rows<T>(
    query: &'static str,
    params: &[&dyn Param],
    mut read: impl FnMut(&mut RowReader) -> T,
) -> Result<Vec<T>> {
    // SAFETY: the rows live until the connection is finished.
    run(query, params, || unsafe {
        let (description, tuples) = result_rows();
        tuples.iter().map(|&tuple| read(&mut RowReader::of_result(description, tuple))).collect()
    })
}

/// For DDL, which takes no parameters.
pub fn execute_text(statement: &str) -> Result<()> {
    as_engine(|| run_text(statement))
}

/// As the present role.
pub(super) fn run_text(statement: &str) -> Result<()> {
    let statement = text::c_string(statement);
    // SAFETY: the string outlives the call.
    connected(|| unsafe { checked!(SPI_execute(statement.as_ptr(), false, 0)) }.map(drop))
}

fn run<T>(statement: &'static str, params: &[&dyn Param], read: impl FnOnce() -> T) -> Result<T> {
    let (mut datums, nulls) = datums_of(params);
    let nulls: Vec<_> =
        nulls.into_iter().map(|is_null| if is_null { b'n' } else { b' ' } as c_char).collect();
    as_engine(|| {
        // A plan made while a table was empty would scan it for ever, and its cost would call in the JIT.
        // SAFETY: plain variables, which are put back.
        let planner = unsafe { (pg_sys::enable_seqscan, pg_sys::jit_enabled) };
        unsafe { (pg_sys::enable_seqscan, pg_sys::jit_enabled) = (false, false) };
        let outcome = stop_unwinding(|| {
            connected(|| {
                let plan = kept_plan(statement, params)?;
                // SAFETY: a statement is always given parameters of the same types.
                unsafe {
                    let (datums, nulls, snapshot) =
                        (datums.as_mut_ptr(), nulls.as_ptr(), pg_sys::GetLatestSnapshot());
                    checked!(SPI_execute_snapshot(plan, datums, nulls, snapshot, null_mut(), false, true, 0))
                }?;
                Ok(read())
            })
        });
        unsafe { (pg_sys::enable_seqscan, pg_sys::jit_enabled) = planner };
        outcome
    })
}

fn kept_plan(statement: &'static str, params: &[&dyn Param]) -> Result<pg_sys::SPIPlanPtr> {
    thread_local!(static PLANS: RefCell<HashMap<&'static str, pg_sys::SPIPlanPtr>> = RefCell::default());
    let mut types: Vec<_> = params.iter().map(|param| param.type_id()).collect();
    // SAFETY: the plan is kept for the life of the process.
    unsafe {
        if let Some(plan) = PLANS.with_borrow(|plans| plans.get(statement).copied()) {
            let same = types.iter().zip(0..).all(|(&id, index)| pg_sys::SPI_getargtypeid(plan, index) == id);
            assert!(same, "the parameters of a statement changed their types");
            return Ok(plan);
        }
        let source = text::c_string(statement);
        let plan = checked!(SPI_prepare(source.as_ptr(), types.len() as i32, types.as_mut_ptr()))?;
        pg_sys::SPI_keepplan(plan);
        PLANS.with_borrow_mut(|plans| plans.insert(statement, plan));
        Ok(plan)
    }
}

/// After an error, the rollback closes the connection.
pub(super) fn connected<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: the calls are paired.
    unsafe { pg_sys::SPI_connect() };
    let value = body()?;
    unsafe { pg_sys::SPI_finish() };
    Ok(value)
}

pub(super) fn datums_of(params: &[&dyn Param]) -> (Vec<Datum>, Vec<bool>) {
    params
        .iter()
        .map(|param| param.datum())
        .map(|datum| (datum.unwrap_or(Datum::from(0)), datum.is_none()))
        .unzip()
}

/// # Safety
/// The rows live only until the next statement or the end of the connection.
pub(super) unsafe fn result_rows<'a>() -> (pg_sys::TupleDesc, &'a [pg_sys::HeapTuple]) {
    match unsafe { pg_sys::SPI_tuptable.as_ref() } {
        Some(table) => {
            (table.tupdesc, unsafe { std::slice::from_raw_parts(table.vals, table.numvals as usize) })
        }
        None => (null_mut(), &[]),
    }
}
