//! A deferred trigger that an owner's SQL has queued fires as that owner, whoever commits.
//!
//! The server does not say who has queued one, but its row bears the id of the command that wrote it. So a
//! transaction notes which commands were an owner's, and from then on its triggers are called through `fire`.

use std::cell::RefCell;
use std::collections::HashMap;

use pgrx::pg_sys::{self, CommandId, Datum, FunctionCallInfo, GucAction, Oid, SysCacheIdentifier as Cache};

use super::authors::{author_of, has_authors};
use super::catalogs::CatalogRow;
use super::entrance::as_call;
use super::error;
use super::error::catch;
use super::guest::note_secrets;
use super::visit::as_guest;

type Handler = unsafe extern "C-unwind" fn(FunctionCallInfo) -> Datum;

thread_local! {
    /// What `fire` stands in for.
    static HANDLERS: RefCell<HashMap<Oid, Handler>> = RefCell::default();
}

/// None if the row does not tell, as with another access method's.
unsafe fn command_of(trigger: &pg_sys::TriggerData) -> Option<CommandId> {
    unsafe {
        let row = if trigger.tg_newtuple.is_null() { trigger.tg_trigtuple } else { trigger.tg_newtuple };
        let is_heap = std::ptr::eq((*trigger.tg_relation).rd_tableam, pg_sys::GetHeapamTableAmRoutine());
        is_heap.then(|| match trigger.tg_event & pg_sys::TRIGGER_EVENT_OPMASK {
            pg_sys::TRIGGER_EVENT_DELETE => pg_sys::HeapTupleHeaderGetCmax((*row).t_data),
            _ => pg_sys::HeapTupleHeaderGetCmin((*row).t_data),
        })
    }
}

/// The function's own `SECURITY DEFINER` and `SET` clauses, which the owner's environment has covered up.
unsafe fn apply_clauses(function: Oid) {
    use pg_sys::GucContext::{PGC_SUSET, PGC_USERSET};
    unsafe {
        let row = CatalogRow::<pg_sys::FormData_pg_proc>::find(Cache::PROCOID, function)
            .expect("it is being called");
        let (mut role, mut context) = (Oid::INVALID, 0);
        if row.form().prosecdef {
            pg_sys::GetUserIdAndSecContext(&mut role, &mut context);
            pg_sys::SetUserIdAndSecContext(row.form().proowner, context);
        }
        if let Some(settings) = row.column(pg_sys::Anum_pg_proc_proconfig) {
            let by = if pg_sys::superuser() { PGC_SUSET } else { PGC_USERSET };
            pg_sys::ProcessGUCArray(
                settings,
                by,
                pg_sys::GucSource::PGC_S_SESSION,
                GucAction::GUC_ACTION_SAVE,
            );
        }
    }
}

/// It may jump, so it owns nothing.
unsafe extern "C-unwind" fn fire(call: FunctionCallInfo) -> Datum {
    unsafe {
        let function = (*(*call).flinfo).fn_oid;
        let handler = HANDLERS.with_borrow(|handlers| handlers[&function]);
        let is_trigger = pgrx::is_a((*call).context, pg_sys::NodeTag::T_TriggerData);
        let trigger = is_trigger.then(|| &*(*call).context.cast::<pg_sys::TriggerData>());
        let command =
            trigger.filter(|it| has_authors() && (*it.tg_trigger).tgdeferrable).map(|it| command_of(it));
        if command.is_none_or(|command| command.is_some_and(|it| author_of(it).is_none())) {
            return handler(call);
        }
        as_call(|| {
            let unknown = || {
                error!(NO_RIGHT, "cannot tell whose deferred trigger this is")
                    .with_hint("Its table is not a heap. Use wf_enqueue_event.")
            };
            let author = command.flatten().and_then(author_of).ok_or_else(unknown)?;
            let fired = as_guest(&author.identity, || {
                if author.has_read_secrets {
                    note_secrets();
                }
                apply_clauses(function);
                catch(|| handler(call)).map(drop)
            });
            fired.map_err(|error| author.discreet(error))
        });
        Datum::from(0)
    }
}

/// They do nothing in a transaction that has noted no author.
pub(super) fn install_hooks() {
    static mut NEXT_NEEDS: pg_sys::needs_fmgr_hook_type = None;
    static mut NEXT: pg_sys::fmgr_hook_type = None;
    unsafe extern "C-unwind" {
        fn get_func_rettype(function: Oid) -> Oid;
    }
    unsafe fn may_be_anothers(function: Oid) -> bool {
        has_authors() && unsafe { get_func_rettype(function) } == pg_sys::TRIGGEROID
    }
    unsafe extern "C-unwind" fn needs(function: Oid) -> bool {
        unsafe { may_be_anothers(function) || NEXT_NEEDS.is_some_and(|next| next(function)) }
    }
    unsafe extern "C-unwind" fn around_call(
        event: pg_sys::FmgrHookEventType::Type,
        function: *mut pg_sys::FmgrInfo,
        state: *mut Datum,
    ) {
        unsafe {
            NEXT.inspect(|next| next(event, function, state));
            let handler = (*function).fn_addr.filter(|&it| !std::ptr::fn_addr_eq(it, fire as Handler));
            if let Some(handler) = handler
                && event == pg_sys::FmgrHookEventType::FHET_START
                && may_be_anothers((*function).fn_oid)
            {
                HANDLERS.with_borrow_mut(|handlers| handlers.insert((*function).fn_oid, handler));
                (*function).fn_addr = Some(fire);
            }
        }
    }
    // SAFETY: the hooks are static, and call those that were there.
    unsafe {
        NEXT_NEEDS = std::ptr::replace(&raw mut pg_sys::needs_fmgr_hook, Some(needs));
        NEXT = std::ptr::replace(&raw mut pg_sys::fmgr_hook, Some(around_call));
    }
}
