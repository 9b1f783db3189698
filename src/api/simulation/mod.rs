//! `wf_simulate`: plays a script against stand-ins, on a clock of its own, and rolls it all back.

mod player;
mod report;
mod timing;
mod waits;

use workflow_core::definition::script::{Deed, Item, read_script};
use workflow_core::definition::{Diagnostic, Severity};

use self::player::Player;
use self::report::Report;
use super::gates::writing;
use crate::catalog::Draft;
use crate::clock::{SimulatedClock, is_simulating};
use crate::dispatch::runner::{Drain, Unsupervised};
use crate::pg::{Code, Error, Result, Rows, Transactions, error, export, in_scratch_memory, subtransaction};
use crate::step::outer_follow_ups;

/// After one item.
const MOST_ENTRIES: i64 = 20_000;

export!(writing: wf_simulate);

fn wf_simulate(definition: String, script: String, rows: Rows) -> Result<()> {
    if is_simulating() || outer_follow_ups().is_some() {
        return Err(error!(NOT_READY, "wf_simulate cannot be called from a workflow's own SQL"));
    }
    let (items, _) = read_script(&script).map_err(|findings| refusal(&findings[0]))?;
    let (clock, mut outcome) = (SimulatedClock::start(), None);
    let undone = subtransaction(|| {
        outcome = Some(play(&definition, &items, &clock, &rows));
        Err::<(), _>(error!(SUPERSEDED, "the simulation is over"))
    });
    outcome.unwrap_or(undone)
}

fn refusal(fault: &Diagnostic) -> Error {
    let code = if fault.severity == Severity::Limit { Code::LIMIT } else { Code::INVALID };
    let message = format!("invalid script at line {}: {}", fault.place.line, fault.message);
    Error::new(code, message).with_any_hint(fault.hint.clone())
}

fn play(definition: &str, items: &[Item], clock: &SimulatedClock, rows: &Rows) -> Result<()> {
    let draft = Draft::new(definition)?;
    let Deed::Start(start) = &items[0].deed else { unreachable!("the reader has checked that") };
    let player = Player::new(&draft, start)?;
    let mut report = Report::new(draft.workflow.object.id, &player.key);
    for (item, item_no) in items.iter().zip(1..) {
        let in_script = |error: Error| match error.code().as_str() {
            code if code.starts_with("22") => {
                error!(INVALID, "invalid script at line {}: {}", item.line, error.message())
                    .with_any_hint(error.hint())
            }
            _ => error,
        };
        in_scratch_memory(|| {
            clock.set(timing::time_after(&draft.workflow, &item.deed).map_err(in_script)?);
            let refusal = player.play(item, || run_due(item))?;
            report.push(rows, item_no, refusal)
        })?;
    }
    Ok(())
}

fn run_due(item: &Item) -> Result<()> {
    let mut drain = Drain::new(&Transactions::IN_CALLERS, &|scope| scope.is_stand_in);
    drain.run(MOST_ENTRIES + 1, &mut Unsupervised)?;
    if drain.ran > MOST_ENTRIES {
        let hint = "Look for a job, a timer or a send that goes on for ever, or wait in shorter spans.";
        return Err(error!(
            LIMIT,
            "more than {MOST_ENTRIES} timers, rounds and other entries have followed line {} of the script",
            item.line
        )
        .with_hint(hint));
    }
    Ok(())
}
