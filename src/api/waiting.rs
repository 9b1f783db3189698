//! `wf_wait`.

use super::address::Address;
use super::gates::reading;
use crate::catalog::Workflow;
use crate::pg::{Interval, Jsonb, Key, Result, Stored, error, export, has_one_snapshot, words};
use crate::step::{describe, existing, load_configuration, outer_follow_ups};
use crate::store::{Completion, Entry, Instance, Privilege, Problem, Status};

export!(reading: wf_wait);

words! {
    pub enum WaitResult {
        Reached,
        Completed,
        Problem,
        Timeout,
    }
}

fn wf_wait(
    workflow: String,
    Key(key): Key,
    states: Option<Vec<String>>,
    timeout: Option<Interval>,
) -> Result<Jsonb> {
    let (states, timeout) = (states.unwrap_or_default(), timeout.unwrap_or(Interval::seconds(30)));
    if timeout < Interval(0) {
        return Err(error!(INVALID, "timeout must not be negative"));
    }
    let address = Address::open(&workflow, key, Privilege::Read)?;
    let first = address.instance()?;
    let workflow = Workflow::of_known(&address.object, &first)?;
    states.iter().try_for_each(|name| workflow.state(name).map(drop))?;
    let newest = || existing(Instance::by_id(first.id), &address.object, &address.key);
    let describe = |row: &Instance, result: WaitResult| {
        address
            .summary(Some((row, row.shown_status())))
            .and("output", row.output.as_ref())
            .and("completion", row.completion)
            .and("result", result)
            .build()
    };
    let look = || {
        let row = newest()?;
        Ok(result_for(&address, &row, &states)?.map(|result| describe(&row, result)))
    };
    let answer = match look()? {
        None if timeout > Interval(0) => {
            refuse_to_wait_in_vain(&address, &newest()?)?;
            first.id.bell().wait_for(timeout, look)?
        }
        answer => answer,
    };
    answer.map_or_else(|| Ok(describe(&*newest()?, WaitResult::Timeout)), Ok)
}

fn result_for(address: &Address, row: &Instance, states: &[String]) -> Result<Option<WaitResult>> {
    let workflow = Workflow::of_known(&address.object, row)?;
    let at = load_configuration(&workflow, row)?;
    let is_active = |name: &String| workflow.chart.find(name).is_some_and(|state| at.contains(state));
    // A stop has left its states, though they are still shown.
    Ok(if row.completion != Some(Completion::Stopped) && states.iter().any(is_active) {
        Some(WaitResult::Reached)
    } else if row.status == Status::Completed {
        Some(WaitResult::Completed)
    } else {
        (Problem::count_open(row) > 0).then_some(WaitResult::Problem)
    })
}

fn refuse_to_wait_in_vain(address: &Address, row: &Stored<Instance>) -> Result<()> {
    let has_own_entry = || {
        Entry::BY_KEY.find(&[&row.workflow_id, &row.key]).find_map(|it| it.is_own().then_some(())).is_some()
    };
    let (why, hint) = if outer_follow_ups().is_some() {
        ("inside a step", "Wait in a state instead, for an event or a join.")
    } else if has_one_snapshot() {
        ("in a transaction that holds one snapshot", "Commit first, and wait at READ COMMITTED.")
    } else if row.is_own() || has_own_entry() {
        ("in the transaction that has changed it", "Commit first.")
    } else {
        return Ok(());
    };
    Err(error!(NOT_READY, "cannot wait for {} {why}", describe(&address.object, &row.key)).with_hint(hint))
}
