//! What an owner's SQL could leave for a caller with more rights to run or pick up. Deferred checks run as
//! the owner, cursors and temporary objects are removed, and the rest is refused.

use std::cell::Cell;
use std::ffi::c_char;
use std::rc::Rc;

use pgrx::pg_sys::{self, NodeTag, Oid, Portal};

use super::authors::note_author;
use super::guest::{Guest, with_watch};
use super::list::{cells_of, items_of};
use super::message::stop_unwinding;
use super::spi::run_text;
use super::watch::{Address, Deferred, Watch, portals};
use super::{Code, EpochCache, Error, Result, RowReader, check_for_interrupts, rows, text};

pub(super) fn watch() -> Watch {
    install_hooks();
    Watch::begin()
}

fn temporary_objects() -> Result<Vec<Address>> {
    let query = "select classid::bigint, objid::bigint from pg_depend
                  where refclassid = 'pg_namespace'::regclass and refobjid = pg_my_temp_schema()";
    rows(query, &[], |row| (row.next(), row.next()))
}

/// Each of the steps can give the others more to do.
pub(super) fn clear(guest: &Guest) -> Result<()> {
    let (owner, mut has_triggers) = (&guest.identity, false);
    loop {
        check_for_interrupts();
        let is_new =
            |&portal: &Portal| with_watch(|it| it.portals.iter().all(|own| own.0 != portal)) == Some(true);
        while let Some(portal) = portals().find(is_new) {
            // SAFETY: it exists. Closing a query can fire its triggers, so it is done as the owner.
            owner.run(|| unsafe { checked!(PortalDrop(portal, false)) })?;
        }
        let deferred = with_watch(|watch| std::mem::take(&mut watch.deferred)).unwrap_or_default();
        if deferred.is_empty() {
            break;
        }
        for code in deferred {
            match code {
                Deferred::Trigger => has_triggers = true,
                Deferred::Check { name, is_initially_deferred } => {
                    let mode = if is_initially_deferred { "deferred" } else { "immediate" };
                    with_watch(|watch| watch.is_checking = true);
                    owner.run(|| {
                        run_text(&format!("set constraints {name} immediate; set constraints {name} {mode}"))
                    })?;
                    with_watch(|watch| watch.is_checking = false);
                }
            }
        }
    }
    drop_temporary_objects()?;
    if let Some(first) = with_watch(|watch| watch.first_command).filter(|_| has_triggers) {
        note_author(first, guest.clone());
    }
    Ok(())
}

fn drop_temporary_objects() -> Result<()> {
    let Some(before) = with_watch(|watch| watch.temporary.take()).flatten() else { return Ok(()) };
    while let Some((class, id)) = temporary_objects()?.into_iter().find(|it| !before.contains(it)) {
        let (class, id) = (Oid::from(class as u32), Oid::from(id as u32));
        let address = pg_sys::ObjectAddress { classId: class, objectId: id, objectSubId: 0 };
        let quietly = (pg_sys::PERFORM_DELETION_INTERNAL | pg_sys::PERFORM_DELETION_QUIETLY) as i32;
        // SAFETY: the address outlives the call.
        unsafe {
            checked!(performDeletion(&raw const address, pg_sys::DropBehavior::DROP_CASCADE, quietly))
        }?;
    }
    Ok(())
}

fn deferred_code(table: Oid) -> Rc<[Deferred]> {
    thread_local!(static KNOWN: EpochCache<Vec<(Oid, Rc<[Deferred]>)>> = EpochCache::default());
    let read = |row: &mut RowReader| match (row.next(), row.next()) {
        (Some(name), is_initially_deferred) => Deferred::Check { name, is_initially_deferred },
        (None, _) => Deferred::Trigger,
    };
    let look_up = || rows(include_str!("deferred_code.sql"), &[&i64::from(table.to_u32())], read);
    KNOWN.with(|known| known.get(table, || look_up().unwrap_or_else(|error| error.unwind()).into()))
}

fn before_writing(table: Oid) -> Result<()> {
    let code = deferred_code(table);
    with_watch(|watch| watch.deferred.extend(code.iter().cloned()));
    Ok(())
}

unsafe fn before_query(plan: &pg_sys::PlannedStmt) -> Result<()> {
    unsafe {
        let table_at = |cell: &pg_sys::ListCell| {
            let entry = cells_of(plan.rtable)[cell.int_value as usize - 1].ptr_value;
            (*entry.cast::<pg_sys::RangeTblEntry>()).relid
        };
        if plan.resultRelations.is_null() {
            return Ok(());
        }
        // An update can move a row to a partition that the plan has left out, so its parents count too.
        let entries = items_of::<pg_sys::RangeTblEntry>(plan.rtable);
        let parents = entries.filter(|&it| (*it).relkind as u8 == pg_sys::RELKIND_PARTITIONED_TABLE);
        let parents =
            parents.filter(|&it| (*it).rellockmode == pg_sys::RowExclusiveLock as i32).map(|it| (*it).relid);
        cells_of(plan.resultRelations).iter().map(table_at).chain(parents).try_for_each(before_writing)
    }
}

unsafe fn before_utility(statement: *mut pg_sys::Node) -> Result<()> {
    use NodeTag::*;
    unsafe {
        let fires_callers_triggers = || {
            let is_immediate = !(*statement.cast::<pg_sys::ConstraintsSetStmt>()).deferred;
            is_immediate && with_watch(|watch| watch.is_checking) == Some(false)
        };
        match (*statement).type_ {
            T_ConstraintsSetStmt if !fires_callers_triggers() => {}
            T_PrepareStmt | T_DeallocateStmt | T_ListenStmt | T_UnlistenStmt | T_DiscardStmt
            | T_ConstraintsSetStmt => {
                let name =
                    text::from_c_string(pg_sys::GetCommandTagName(pg_sys::CreateCommandTag(statement)));
                let message = format!(
                    "a workflow's SQL cannot run {name} in the connection of a caller with other rights"
                );
                let hint = "Use wf_enqueue_event, so that the owner's worker takes the step.";
                return Err(Error::new(Code::NO_RIGHT, message).with_hint(hint));
            }
            T_CopyStmt if (*statement.cast::<pg_sys::CopyStmt>()).is_from => {
                let (name, no_callback) = ((*statement.cast::<pg_sys::CopyStmt>()).relation, None);
                let table =
                    checked!(RangeVarGetRelidExtended(name, 0, 0, no_callback, std::ptr::null_mut()))?;
                before_writing(table)?;
            }
            _ => {}
        }
    }
    if with_watch(|watch| watch.temporary.is_none()) == Some(true) {
        let before = temporary_objects()?;
        with_watch(|watch| watch.temporary = Some(before));
    }
    Ok(())
}

/// # Safety
/// It may jump, so the hook that calls it owns nothing.
unsafe fn if_watching(check: impl FnOnce() -> Result<()>) {
    // SAFETY: a plain variable. At exit the list of visits may be gone.
    if !unsafe { pg_sys::proc_exit_inprogress }
        && with_watch(|_| ()).is_some()
        && let Err(error) = stop_unwinding(check)
    {
        unsafe { error.throw() }
    }
}

/// Only in the connections that need them.
fn install_hooks() {
    static mut NEXT_START: pg_sys::ExecutorStart_hook_type = None;
    static mut NEXT_UTILITY: pg_sys::ProcessUtility_hook_type = None;
    unsafe extern "C-unwind" {
        fn standard_ExecutorStart(query: *mut pg_sys::QueryDesc, flags: i32);
        fn standard_ProcessUtility(
            plan: *mut pg_sys::PlannedStmt,
            source: *const c_char,
            is_read_only: bool,
            context: pg_sys::ProcessUtilityContext::Type,
            params: pg_sys::ParamListInfo,
            environment: *mut pg_sys::QueryEnvironment,
            receiver: *mut pg_sys::DestReceiver,
            completion: *mut pg_sys::QueryCompletion,
        );
    }
    unsafe extern "C-unwind" fn start(query: *mut pg_sys::QueryDesc, flags: i32) {
        unsafe {
            if_watching(|| before_query(&*(*query).plannedstmt));
            NEXT_START.unwrap_or(standard_ExecutorStart)(query, flags);
        }
    }
    unsafe extern "C-unwind" fn utility(
        plan: *mut pg_sys::PlannedStmt,
        source: *const c_char,
        is_read_only: bool,
        context: pg_sys::ProcessUtilityContext::Type,
        params: pg_sys::ParamListInfo,
        environment: *mut pg_sys::QueryEnvironment,
        receiver: *mut pg_sys::DestReceiver,
        completion: *mut pg_sys::QueryCompletion,
    ) {
        unsafe {
            if_watching(|| before_utility((*plan).utilityStmt));
            let next = NEXT_UTILITY.unwrap_or(standard_ProcessUtility);
            next(plan, source, is_read_only, context, params, environment, receiver, completion);
        }
    }
    thread_local!(static IS_INSTALLED: Cell<bool> = const { Cell::new(false) });
    if !IS_INSTALLED.replace(true) {
        // SAFETY: the hooks are static, and call those that were there.
        unsafe {
            NEXT_START = std::ptr::replace(&raw mut pg_sys::ExecutorStart_hook, Some(start));
            NEXT_UTILITY = std::ptr::replace(&raw mut pg_sys::ProcessUtility_hook, Some(utility));
        }
    }
}
