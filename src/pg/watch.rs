//! What a connection had when an owner's SQL arrived, and what that SQL has added since.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::CStr;

use pgrx::pg_sys::{self, CommandId, Portal};

/// A catalog's id and an object's.
pub(super) type Address = (i64, i64);

pub(super) struct Watch {
    /// The caller's cursors, each with whether this watch has pinned it. Pinned, none can be swapped for another.
    pub portals: Vec<(Portal, bool)>,
    /// The caller's temporary objects, once the owner has run a statement that could add to them.
    pub temporary: Option<Vec<Address>>,
    pub first_command: pg_sys::CommandId,
    /// Of the tables that the owner has written to.
    pub deferred: BTreeSet<Deferred>,
    pub is_checking: bool,
}

/// Somebody's code that a write puts off.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Deferred {
    Trigger,
    /// An index's expression or a cast, which the server's own triggers run past every hook.
    Check {
        name: String,
        is_initially_deferred: bool,
    },
}

impl Watch {
    pub fn begin() -> Self {
        // SAFETY: the portals exist, and are let go before the transaction ends.
        let pin = |portal: Portal| (portal, !unsafe { std::mem::replace(&mut (*portal).portalPinned, true) });
        Self {
            portals: portals().map(pin).collect(),
            temporary: None,
            first_command: next_command(),
            deferred: BTreeSet::new(),
            is_checking: false,
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // SAFETY: a plain variable. At exit the portals may be gone.
        if !unsafe { pg_sys::proc_exit_inprogress } {
            let pinned = portals().filter(|&portal| self.portals.contains(&(portal, true)));
            // SAFETY: they exist.
            pinned.for_each(|portal| unsafe { (*portal).portalPinned = false });
        }
    }
}

/// The server lists its portals only to SQL, but each has a memory context that bears its name.
pub(super) fn portals() -> impl Iterator<Item = Portal> {
    thread_local!(static PARENT: Cell<pg_sys::MemoryContext> = const { Cell::new(std::ptr::null_mut()) });
    // SAFETY: the contexts are only read, and the parent of all portals lasts as long as the process.
    unsafe {
        let children = |parent: pg_sys::MemoryContext| {
            let first = parent.as_ref().and_then(|parent| parent.firstchild.as_ref());
            std::iter::successors(first, |child| child.nextchild.as_ref())
        };
        if PARENT.get().is_null() {
            let parent =
                children(pg_sys::TopMemoryContext).find(|it| CStr::from_ptr(it.name) == c"TopPortalContext");
            PARENT.set(std::ptr::from_ref(parent.expect("every connection has it")).cast_mut());
        }
        children(PARENT.get()).filter(|child| !child.ident.is_null()).flat_map(|child| {
            let names =
                [Some(child.ident), (CStr::from_ptr(child.ident) == c"<unnamed>").then_some(c"".as_ptr())];
            let named = names.into_iter().flatten().map(|name| pg_sys::GetPortalByName(name));
            named
                .filter(move |portal| portal.as_ref().is_some_and(|it| std::ptr::eq(it.portalContext, child)))
        })
    }
}

/// All that is written from now on has this id or a later one, and nothing that has been written so far.
pub(super) fn next_command() -> CommandId {
    // SAFETY: the engine runs only inside transactions.
    unsafe {
        pg_sys::CommandCounterIncrement();
        pg_sys::GetCurrentCommandId(false)
    }
}
