//! How a script moves the clock.

use workflow_core::definition::script::{Deed, Start};
use workflow_core::definition::{CalendarId, business_length};

use crate::catalog::Workflow;
use crate::clock::now;
use crate::pg::{Result, Span, Timestamp, error};

/// Times and lengths mean what they would in the workflow's own timers.
pub fn time_after(workflow: &Workflow, deed: &Deed) -> Result<Timestamp> {
    let time = match deed {
        Deed::Start(Start { at: Some(text), .. }) => {
            workflow.identity.environment.around(|| Timestamp::parse(text))?
        }
        Deed::Wait(text) => match end_of_wait(workflow, text)? {
            end if end < now() => return Err(error!(INVALID, "a wait cannot be negative")),
            end => end,
        },
        _ => now(),
    };
    if time.is_finite() { Ok(time) } else { Err(error!(INVALID, "the clock cannot go that far")) }
}

fn end_of_wait(workflow: &Workflow, text: &str) -> Result<Timestamp> {
    let Some(Ok(length)) = business_length(text) else { return workflow.after(now(), Span::parse(text)?) };
    if workflow.code.calendars.is_empty() {
        return Err(error!(INVALID, "a wait in business time needs a \"calendar\" in the definition"));
    }
    let calendar = workflow.calendar(CalendarId(0))?;
    calendar
        .time()
        .add(now().instant(), length)
        .map(Timestamp::from_instant)
        .ok_or_else(|| calendar.runs_out())
}
