//! Running the agenda from a client.

use super::arguments::at_least;
use super::gates::writing;
use crate::catalog::Object;
use crate::dispatch::runner::{Drain, Unsupervised};
use crate::pg::{Procedure, Result, Role, Transactions, export, prevent_if_read_only};
use crate::store::Privilege;

export!(writing: wf_drain, wf_run_due);

/// Only the entries of what the caller may operate. The checks come first, since a procedure then commits.
fn prepare(max_entries: Option<i64>) -> Result<impl FnOnce(&Transactions) -> Result<i64>> {
    prevent_if_read_only();
    let (most, caller) = (at_least("max_entries", max_entries, 0)?.unwrap_or(i64::MAX), Role::current());
    Ok(move |transactions: &Transactions| {
        let serves = |scope: &Object| scope.allows(caller, Privilege::Operate);
        let mut drain = Drain::new(transactions, &serves);
        drain.run(most, &mut Unsupervised).map(|()| drain.ran)
    })
}

fn wf_drain(max_entries: Option<i64>, procedure: Procedure) -> Result<()> {
    Transactions::in_procedure(procedure, prepare(max_entries)?).map(drop)
}

fn wf_run_due(max_entries: Option<i64>) -> Result<i64> {
    prepare(max_entries)?(&Transactions::IN_CALLERS)
}
