//! Which retry policy applies to a failure, and how long it waits.

use workflow_core::definition::{FailureKind, Retry, Term, Work};
use workflow_core::statechart::StateId;

use crate::catalog::Workflow;
use crate::pg::{Interval, Jsonb, Result};
use crate::step::{KEPT_RETRY, TermKey, Terms};
use crate::store::{Instance, Task};

const USUAL_RETRY: Retry =
    Retry { retries: Term::Fixed(5), delay: None, backoff: None, max_delay: None, jitter: None };

/// The retry policies that apply to a failure, each with its stored terms.
pub struct Policies<'a> {
    workflow: &'a Workflow,
    of_work: Option<(Retry, Option<&'a Jsonb>)>,
    instance_terms: Option<&'a Jsonb>,
}

impl<'a> Policies<'a> {
    pub fn new(workflow: &'a Workflow, instance: Option<&'a Instance>) -> Self {
        Self { workflow, of_work: None, instance_terms: instance.and_then(|it| it.terms.as_ref()) }
    }

    pub fn for_work(self, state: Option<StateId>, terms: Option<&'a Jsonb>) -> Self {
        let policy = match state.and_then(|state| self.workflow.extras(state).work.as_ref()) {
            Some(Work::Compensate(_)) => Some(KEPT_RETRY),
            work => work.and_then(Work::retry),
        };
        Self { of_work: policy.map(|policy| (policy, terms)), ..self }
    }

    pub fn for_task(self, task: &'a Task) -> Self {
        match task.has_all_terms() {
            true => Self { of_work: Some((KEPT_RETRY, task.terms.as_ref())), ..self },
            false => {
                let state = self.workflow.stored_state(&task.state);
                self.for_work(state, task.terms.as_ref())
            }
        }
    }

    /// How long to wait after that many failed attempts. None if no retry is left.
    pub fn delay(&self, kind: FailureKind, failed: i32) -> Result<Option<Interval>> {
        let of_workflow = self.workflow.retry.map(|policy| (policy, self.instance_terms));
        let usual = (kind == FailureKind::ResourceUnavailable).then_some((USUAL_RETRY, None));
        let nearest =
            [self.of_work, of_workflow, usual].into_iter().flatten().find_map(|(policy, stored)| {
                let terms = Terms(self.workflow, stored);
                Some((policy, terms, terms.number(TermKey::Retries, policy.retries)?))
            });
        let Some((policy, terms, _)) = nearest.filter(|(.., retries)| failed <= *retries) else {
            return Ok(None);
        };
        let first = terms.length_from_now(TermKey::Delay, policy.delay)?.unwrap_or(Interval::seconds(10));
        let longest =
            terms.length_from_now(TermKey::MaxDelay, policy.max_delay)?.unwrap_or(Interval(i64::MAX));
        let backoff = policy.backoff.and_then(|it| terms.number(TermKey::Backoff, it)).unwrap_or(2.0);
        let jitter = policy.jitter.and_then(|it| terms.number(TermKey::Jitter, it)).unwrap_or(0.0);
        // The cast saturates, and makes 0 of 0 times infinity.
        let wait = ((first.0 as f64 * backoff.powi(failed - 1)) as i64).min(longest.0);
        let share = jitter * f64::from(getrandom::u32().expect("the system has random numbers"))
            / f64::from(u32::MAX);
        Ok(Some(Interval((wait - (wait as f64 * share) as i64).max(0))))
    }
}
