//! A row's address, its lock and a pointer to TOAST data mean nothing after a commit or a rollback. So each
//! is stamped with its *era*: the call, transaction or subtransaction in which it was read. Using it
//! afterwards is an internal error, and touches no page.

use std::cell::{Cell, RefCell};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Era(u64);

thread_local! {
    /// The innermost last.
    static UNDER_WAY: RefCell<Vec<Era>> = const { RefCell::new(Vec::new()) };
    static COUNT: Cell<u64> = const { Cell::new(0) };
}

impl Era {
    fn fresh() -> Self {
        Self(COUNT.replace(COUNT.get() + 1))
    }

    pub fn within<T>(body: impl FnOnce() -> T) -> T {
        UNDER_WAY.with_borrow_mut(|eras| eras.push(Self::fresh()));
        scopeguard::defer!(UNDER_WAY.with_borrow_mut(Vec::pop););
        body()
    }

    /// For a commit in the middle of a call.
    pub fn end_all() {
        UNDER_WAY.with_borrow_mut(|eras| eras.fill_with(Self::fresh));
    }

    pub fn innermost() -> Self {
        UNDER_WAY.with_borrow(|eras| *eras.last().expect("rows are read in a call or a transaction"))
    }

    /// It ends no later than the transaction.
    pub fn outermost() -> Self {
        UNDER_WAY.with_borrow(|eras| eras[0])
    }

    pub fn is_under_way(self) -> bool {
        UNDER_WAY.with_borrow(|eras| eras.contains(&self))
    }

    pub fn require(self) {
        assert!(self.is_under_way(), "a row or its data has outlived its transaction");
    }
}
