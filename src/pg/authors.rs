//! Which of a transaction's commands were an owner's.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use pgrx::pg_sys::{self, CommandId, TransactionId};

use super::guest::Guest;
use super::watch::next_command;

thread_local! {
    static NOTED_IN: Cell<TransactionId> = const { Cell::new(pg_sys::InvalidTransactionId) };
    /// In order, and apart.
    static AUTHORS: RefCell<Vec<(Range<CommandId>, Rc<Guest>)>> = RefCell::default();
}

/// The commands from `first` on have been that guest's.
pub(super) fn note_author(first: CommandId, guest: Guest) {
    let commands = first..next_command();
    AUTHORS.with_borrow_mut(|authors| {
        // SAFETY: it only reads a variable.
        let transaction = unsafe { pg_sys::GetTopTransactionIdIfAny() };
        if NOTED_IN.replace(transaction) != transaction {
            *authors = Vec::new();
        }
        // Those of other owners that it has called keep their commands, and it gets the rest.
        let (guest, mut start) = (Rc::new(guest), commands.start);
        let inner = authors.split_off(authors.partition_point(|(earlier, _)| earlier.end <= start));
        for (theirs, other) in inner {
            authors.extend([(start..theirs.start, guest.clone()), (theirs.clone(), other)]);
            start = theirs.end;
        }
        authors.push((start..commands.end, guest));
    });
}

pub(super) fn has_authors() -> bool {
    // SAFETY: it only reads a variable.
    let transaction = unsafe { pg_sys::GetTopTransactionIdIfAny() };
    transaction != pg_sys::InvalidTransactionId && NOTED_IN.get() == transaction
}

pub(super) fn author_of(command: CommandId) -> Option<Rc<Guest>> {
    AUTHORS.with_borrow(|authors| {
        let next = authors.get(authors.partition_point(|(commands, _)| commands.end <= command));
        next.filter(|(commands, _)| commands.start <= command).map(|(_, author)| author.clone())
    })
}
