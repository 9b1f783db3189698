//! Conditions that are evaluated without the executor, at a fifth of the cost.
//!
//! A *pure* one is made only of the server's own types and immutable C functions, which anyone may call. It
//! can neither tell nor change the role, the search path or the database, so these need no switching.

use std::ffi::c_void;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, NodeTag, Oid, SysCacheIdentifier as Cache};

use super::Result;
use super::catalogs::CatalogRow;
use super::error::catch;
use super::list::items_of;
use super::message::stop_unwinding;

pub(super) struct PureCondition {
    memory: pg_sys::MemoryContext,
    state: *mut pg_sys::ExprState,
}

impl Drop for PureCondition {
    fn drop(&mut self) {
        // SAFETY: the memory is its own. At exit it may be gone.
        unsafe {
            if !pg_sys::proc_exit_inprogress {
                pg_sys::MemoryContextDelete(self.memory);
            }
        }
    }
}

impl PureCondition {
    /// None unless the statement selects a pure condition and does nothing else. Call it as the owner.
    ///
    /// # Safety
    /// The statement is a kept one.
    pub unsafe fn of(statement: *mut pg_sys::CachedPlanSource) -> Result<Option<Self>> {
        unsafe {
            // This analyses it again if anything that it names has changed.
            let targets = checked!(CachedPlanGetTargetList(statement, null_mut()))?;
            let is_bare = items_of::<pg_sys::Query>((*statement).query_list).all(|query| is_bare(&*query));
            let target = items_of::<pg_sys::TargetEntry>(targets).next().map(|target| (*target).expr);
            let is_condition =
                |&it: &*mut pg_sys::Expr| is_bare && pg_sys::exprType(it.cast()) == pg_sys::BOOLOID;
            let Some(condition) =
                target.filter(is_condition).filter(|&it| !has_impurity(it.cast(), null_mut()))
            else {
                return Ok(None);
            };
            let (small, large) = (pg_sys::ALLOCSET_SMALL_INITSIZE as _, pg_sys::ALLOCSET_SMALL_MAXSIZE as _);
            let name = c"workflow_engine guard".as_ptr();
            let memory =
                pg_sys::AllocSetContextCreateInternal(pg_sys::TopMemoryContext, name, 0, small, large);
            let mut pure = Self { memory, state: null_mut() };
            let planned = checked!(expression_planner(condition))?;
            let outer = pg_sys::MemoryContextSwitchTo(pure.memory);
            let state = stop_unwinding(|| {
                checked!(ExecInitExpr(pg_sys::copyObjectImpl(planned.cast()).cast(), null_mut()))
            });
            pg_sys::MemoryContextSwitchTo(outer);
            pure.state = state?;
            Ok(Some(pure))
        }
    }

    /// # Safety
    /// The parameters are the statement's. What it allocates stays in the current memory context.
    pub unsafe fn holds(&self, params: pg_sys::ParamListInfo) -> Result<bool> {
        unsafe {
            let mut context = pg_sys::ExprContext {
                type_: NodeTag::T_ExprContext,
                ecxt_per_query_memory: self.memory,
                ecxt_per_tuple_memory: pg_sys::CurrentMemoryContext,
                ecxt_param_list_info: params,
                ..Default::default()
            };
            let (evaluate, mut is_null) = ((*self.state).evalfunc.expect("it is prepared"), false);
            catch(|| evaluate(self.state, &mut context, &mut is_null)).map(|it| it.value() != 0 && !is_null)
        }
    }
}

/// A fragment can close its brackets, and go on with any clause.
fn is_bare(query: &pg_sys::Query) -> bool {
    let lists = [query.rtable, query.cteList, query.groupClause, query.groupingSets, query.sortClause];
    let more_lists = [query.distinctClause, query.windowClause];
    let clauses = [query.havingQual, query.limitCount, query.limitOffset, query.setOperations];
    query.commandType == pg_sys::CmdType::CMD_SELECT
        && !query.hasTargetSRFs
        && lists.iter().chain(&more_lists).all(|list| list.is_null())
        && clauses.iter().all(|clause| clause.is_null())
        // SAFETY: a SELECT has a join tree.
        && unsafe { (*query.jointree).quals.is_null() }
}

fn is_built_in(id: Oid) -> bool {
    id.to_u32() < pg_sys::FirstGenbkiObjectId
}

/// Given an object's id, even an immutable function may run that object's code.
fn is_plain_type(id: Oid) -> bool {
    use pg_sys::{OIDOID, REGCLASSOID, REGCONFIGOID, REGDICTIONARYOID};
    is_built_in(id) && ![OIDOID, REGCLASSOID, REGCONFIGOID, REGDICTIONARYOID].contains(&id)
}

#[pgrx::pg_guard]
unsafe extern "C-unwind" fn has_impurity(node: *mut pg_sys::Node, _context: *mut c_void) -> bool {
    use NodeTag::*;
    unsafe {
        let is_pure = match node.as_ref().map(|node| node.type_) {
            None => return false,
            Some(T_List) => true,
            Some(
                T_Const | T_Param | T_FuncExpr | T_OpExpr | T_DistinctExpr | T_NullIfExpr
                | T_ScalarArrayOpExpr | T_BoolExpr | T_NullTest | T_BooleanTest | T_RelabelType
                | T_CoerceViaIO | T_CollateExpr | T_ArrayExpr | T_CaseExpr | T_CaseTestExpr | T_CoalesceExpr
                | T_SubscriptingRef,
            ) => {
                is_plain_type(pg_sys::exprType(node))
                    && !pg_sys::check_functions_in_node(node, Some(is_impure_function), null_mut())
            }
            Some(_) => false,
        };
        !is_pure || pg_sys::expression_tree_walker(node, Some(has_impurity), null_mut())
    }
}

#[pgrx::pg_guard]
unsafe extern "C-unwind" fn is_impure_function(id: Oid, _context: *mut c_void) -> bool {
    // SAFETY: that is the cache's key and form.
    unsafe {
        let Some(row) = CatalogRow::<pg_sys::FormData_pg_proc>::find(Cache::PROCOID, id) else { return true };
        !is_built_in(id)
            || row.column::<c_void>(pg_sys::Anum_pg_proc_proacl).is_some()
            || row.form().prolang != pg_sys::get_language_oid(c"internal".as_ptr(), false)
            || row.form().provolatile as u8 != pg_sys::PROVOLATILE_IMMUTABLE
    }
}
