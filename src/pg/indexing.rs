//! Index entries for a new version of a row, in every index that the table has.

use std::cell::OnceCell;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, Datum, IndexUniqueCheck, NodeTag, Oid};

use super::Value;
use super::error::catch;
use super::list::{cells_of, items_of};
use super::row::Values;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Conflicts {
    Refuse,
    /// Only that index is expected to have them, and any other refuses.
    ReportIn(Oid),
    /// Only indexes that summarize pages, as BRIN does, take the new values.
    NoneAfterHotUpdate,
}

/// An index that takes entries, as it is in one catalog epoch.
pub(super) struct Target {
    id: Oid,
    is_unique: bool,
    summarizes: bool,
    plain: Option<Plain>,
}

/// A btree on columns whose only conditions are IS NOT NULL or a list of words, as the engine's own are.
struct Plain {
    columns: Vec<usize>,
    conditions: Vec<Condition>,
}

/// The column is not null, and has one of the words if any are given.
struct Condition {
    column: usize,
    words: Option<Vec<String>>,
}

type Key = ([Datum; pg_sys::INDEX_MAX_KEYS as usize], [bool; pg_sys::INDEX_MAX_KEYS as usize]);

/// Returns false if a conflict is to be reported.
///
/// # Safety
/// The tuple has just been written to the table, from these values.
pub(super) unsafe fn add_index_entries(
    table: pg_sys::Relation,
    targets: &OnceCell<Vec<Target>>,
    (tuple, values): &(pg_sys::HeapTuple, Values),
    conflicts: Conflicts,
) -> bool {
    unsafe {
        let (targets, tuple) = (targets.get_or_init(|| targets_of(table)), *tuple);
        let is_arbiter = |target: &&Target| conflicts == Conflicts::ReportIn(target.id);
        let others = targets
            .iter()
            .filter(|it| !is_arbiter(it) && (conflicts != Conflicts::NoneAfterHotUpdate || it.summarizes));
        for target in targets.iter().filter(is_arbiter).chain(others) {
            if target.plain.as_ref().is_some_and(|it| !it.conditions.iter().all(|it| it.holds(values))) {
                continue;
            }
            let check = match conflicts {
                _ if !target.is_unique => IndexUniqueCheck::UNIQUE_CHECK_NO,
                _ if is_arbiter(&target) => IndexUniqueCheck::UNIQUE_CHECK_PARTIAL,
                _ => IndexUniqueCheck::UNIQUE_CHECK_YES,
            };
            let index = pg_sys::index_open(target.id, pg_sys::RowExclusiveLock as i32);
            let insert = |key: &mut Key, info| {
                let (datums, nulls, place) =
                    (key.0.as_mut_ptr(), key.1.as_mut_ptr(), &raw mut (*tuple).t_self);
                checked!(index_insert(index, datums, nulls, place, table, check, false, info))
                    .unwrap_or_else(|error| error.unwind())
            };
            let is_alone = match &target.plain {
                // A btree does not look at the description.
                Some(plain) => insert(&mut plain.key(values), null_mut()),
                None => through_executor(table, index, tuple, insert),
            };
            pg_sys::index_close(index, pg_sys::NoLock as i32);
            if !is_alone && is_arbiter(&target) {
                return false;
            }
        }
    }
    true
}

unsafe fn targets_of(table: pg_sys::Relation) -> Vec<Target> {
    unsafe {
        let target = |cell: &pg_sys::ListCell| {
            let index = pg_sys::index_open(cell.oid_value, pg_sys::RowExclusiveLock as i32);
            let info = &*pg_sys::BuildIndexInfo(index);
            pg_sys::index_close(index, pg_sys::NoLock as i32);
            // Before 16, a change to a column of such an index is no HOT update.
            #[cfg(feature = "pg15")]
            let summarizes = false;
            #[cfg(not(feature = "pg15"))]
            let summarizes = info.ii_Summarizing;
            let target =
                Target { id: cell.oid_value, is_unique: info.ii_Unique, summarizes, plain: Plain::of(info) };
            info.ii_ReadyForInserts.then_some(target)
        };
        cells_of(pg_sys::RelationGetIndexList(table)).iter().filter_map(target).collect()
    }
}

/// An expression has the number 0.
fn column(number: pg_sys::AttrNumber) -> Option<usize> {
    usize::try_from(number - 1).ok()
}

unsafe fn node<'a, T>(node: *mut pg_sys::Node, tag: NodeTag) -> Option<&'a T> {
    unsafe { pgrx::is_a(node, tag).then(|| &*node.cast::<T>()) }
}

impl Condition {
    unsafe fn of(condition: *mut pg_sys::Node) -> Option<Self> {
        unsafe {
            let column_in = |operand| column(node::<pg_sys::Var>(operand, NodeTag::T_Var)?.varattno);
            if let Some(test) = node::<pg_sys::NullTest>(condition, NodeTag::T_NullTest) {
                let is_plain = test.nulltesttype == pg_sys::NullTestType::IS_NOT_NULL;
                return is_plain.then_some(Self { column: column_in(test.arg.cast())?, words: None });
            }
            let test = node::<pg_sys::ScalarArrayOpExpr>(condition, NodeTag::T_ScalarArrayOpExpr)?;
            let operands: Vec<_> = items_of(test.args).collect();
            let list = node::<pg_sys::Const>(operands[1], NodeTag::T_Const)?;
            let is_plain = test.useOr
                && test.opno == Oid::from(pg_sys::TextEqualOperator)
                && [pg_sys::DEFAULT_COLLATION_OID, pg_sys::C_COLLATION_OID].contains(&test.inputcollid)
                && !list.constisnull;
            let words = is_plain.then(|| Vec::from_datum(list.constvalue))?;
            Some(Self { column: column_in(operands[0])?, words: Some(words) })
        }
    }

    unsafe fn holds(&self, values: &Values) -> bool {
        let word = || unsafe { String::from_datum(values.datums[self.column]) };
        !values.nulls[self.column] && self.words.as_ref().is_none_or(|words| words.contains(&word()))
    }
}

impl Plain {
    unsafe fn of(info: &pg_sys::IndexInfo) -> Option<Self> {
        let numbers = &info.ii_IndexAttrNumbers[..info.ii_NumIndexAttrs as usize];
        let plain = Self {
            columns: numbers.iter().copied().map(column).collect::<Option<_>>()?,
            conditions: unsafe {
                items_of(info.ii_Predicate).map(|it| Condition::of(it)).collect::<Option<_>>()?
            },
        };
        (info.ii_Am == pg_sys::BTREE_AM_OID).then_some(plain)
    }

    fn key(&self, values: &Values) -> Key {
        let mut key = blank_key();
        for (place, &column) in self.columns.iter().enumerate() {
            (key.0[place], key.1[place]) = (values.datums[column], values.nulls[column]);
        }
        key
    }
}

fn blank_key() -> Key {
    ([Datum::from(0); _], [true; _])
}

/// For the indexes that a DBA has added. Returns what `insert` does, or true if the row does not belong.
unsafe fn through_executor(
    table: pg_sys::Relation,
    index: pg_sys::Relation,
    tuple: pg_sys::HeapTuple,
    insert: impl FnOnce(&mut Key, *mut pg_sys::IndexInfo) -> bool,
) -> bool {
    unsafe {
        let (info, executor) = (pg_sys::BuildIndexInfo(index), pg_sys::CreateExecutorState());
        let slot = pg_sys::MakeSingleTupleTableSlot((*table).rd_att, &raw const pg_sys::TTSOpsHeapTuple);
        let context = pg_sys::MakePerTupleExprContext(executor);
        (*context).ecxt_scantuple = pg_sys::ExecStoreHeapTuple(tuple, slot, false);
        let condition = pg_sys::ExecPrepareExpr(pg_sys::make_ands_explicit((*info).ii_Predicate), executor);
        let (evaluate, mut is_null) = ((*condition).evalfunc.expect("it is prepared"), false);
        let verdict = catch(|| evaluate(condition, context, &mut is_null));
        let mut is_alone = true;
        if verdict.unwrap_or_else(|error| error.unwind()).value() != 0 && !is_null {
            let mut key = blank_key();
            pg_sys::FormIndexDatum(info, slot, executor, key.0.as_mut_ptr(), key.1.as_mut_ptr());
            is_alone = insert(&mut key, info);
            #[cfg(not(any(feature = "pg15", feature = "pg16")))]
            pg_sys::index_insert_cleanup(index, info);
        }
        pg_sys::ExecDropSingleTupleTableSlot(slot);
        pg_sys::FreeExecutorState(executor);
        is_alone
    }
}
