//! Which timer of a new version is which of the old one, and whether its time has changed.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use workflow_core::calendar::BusinessLength;
use workflow_core::definition::{Due, Length, Term, Timer};
use workflow_core::statechart::{EventPattern, StateId};

use crate::catalog::Workflow;
use crate::pg::{Result, Span};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Effect {
    Sends(String),
    /// To these states of the new version.
    Leads(Vec<Option<StateId>>),
}

/// A length of time as a version states it. Equal ones give equal times.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Amount {
    /// With the zone and whether days are its own, where they matter.
    Fixed(Span, Option<(String, bool)>),
    /// With the zone that it is read in.
    Sql(String, String),
    Business(BusinessLength),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Timing {
    /// With its calendar.
    After(Amount, Option<String>),
    /// Also with its `from`.
    Every(Amount, Option<String>, Option<Amount>),
    At(Amount),
    Never,
}

pub fn amount(workflow: &Workflow, length: Length) -> Result<Amount> {
    if let Term::Fixed(id) = length
        && let Some(length) = workflow.code.intervals[id.0].business
    {
        return Ok(Amount::Business(length));
    }
    Ok(match length {
        Term::Computed(id) => {
            Amount::Sql(workflow.code.bare_sql(id), workflow.identity.environment.zone_name())
        }
        Term::Fixed(id) => match (workflow.span(id)?, workflow.time_zone.is_some()) {
            (span @ Span { months: 0, days: 0, .. }, _) | (span @ Span { months: 0, .. }, false) => {
                Amount::Fixed(Span { months: 0, days: 0, microseconds: span.rough_length().0 }, None)
            }
            (span, has_days) => {
                Amount::Fixed(span, Some((workflow.identity.environment.zone_name(), has_days)))
            }
        },
    })
}

fn timing(workflow: &Workflow, timer: &Timer) -> Result<Timing> {
    let calendar = timer.when.calendar.map(|id| workflow.code.calendars[id.0].0.clone());
    let from = timer.when.from.map(|id| amount(workflow, Term::Computed(id))).transpose()?;
    Ok(match timer.when.due {
        Due::After(delay) => Timing::After(amount(workflow, delay)?, calendar),
        Due::Every(period) => Timing::Every(amount(workflow, period)?, calendar, from),
        Due::At(id) => Timing::At(amount(workflow, Term::Computed(id))?),
        Due::Never => Timing::Never,
    })
}

/// What a timer is known by.
pub struct Marks {
    id: Option<String>,
    effect: Effect,
    fingerprint: u64,
    pub timing: Timing,
}

/// Of each of a state's timers.
pub fn marks(
    workflow: &Workflow,
    state: StateId,
    in_new_version: impl Fn(StateId) -> Option<StateId>,
) -> Result<Vec<Marks>> {
    let own = workflow.chart[state].transitions.iter().filter_map(|it| match &it.events[..] {
        [EventPattern::Exact(event)] if event.starts_with("wf.") => Some((&**event, &it.targets)),
        _ => None,
    });
    let targets: HashMap<&str, _> = own.collect();
    let marks_of = |timer: &Timer| {
        let effect = match targets.get(&*timer.event) {
            Some(targets) => Effect::Leads(targets.iter().map(|&id| in_new_version(id)).collect()),
            None => Effect::Sends(timer.event.clone()),
        };
        Ok(Marks {
            id: timer.id.clone(),
            effect,
            fingerprint: timer.fingerprint,
            timing: timing(workflow, timer)?,
        })
    };
    workflow.extras(state).timers.iter().map(marks_of).collect()
}

struct Pairing<'a> {
    old: &'a [Marks],
    new: &'a [Marks],
    numbers: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

impl<'a> Pairing<'a> {
    /// Pairs the timers that are left and have the same key, in their order.
    fn by<K: Eq + std::hash::Hash>(&mut self, key: impl Fn(&'a Marks) -> Option<K>) {
        // Two that both have an id are never paired by anything else, so those with one are kept apart.
        let mut waiting = HashMap::<K, [Vec<usize>; 2]>::new();
        for (number, marks) in self.new.iter().enumerate().rev().filter(|(number, _)| !self.is_taken[*number])
        {
            if let Some(key) = key(marks) {
                waiting.entry(key).or_default()[usize::from(marks.id.is_some())].push(number);
            }
        }
        for (marks, number) in self.old.iter().zip(&mut self.numbers).filter(|(_, number)| number.is_none()) {
            let Some([unnamed, named]) = key(marks).and_then(|key| waiting.get_mut(&key)) else { continue };
            let fits = |&&number: &&usize| marks.id.is_none() || marks.id == self.new[number].id;
            *number = match (unnamed.last(), named.last().filter(fits)) {
                (Some(first), Some(second)) if second < first => named.pop(),
                (None, Some(_)) => named.pop(),
                _ => unnamed.pop(),
            };
            number.inspect(|&number| self.is_taken[number] = true);
        }
    }
}

/// The kinds of timer of which both versions have as many, at other times. Each is known by its order, even if
/// one has taken another's time.
fn shifted<'a>(old: &'a [Marks], new: &'a [Marks]) -> HashSet<(&'a Effect, u64)> {
    let mut kinds: HashMap<_, [Vec<&Timing>; 2]> = HashMap::new();
    for (side, marks) in [old, new].into_iter().enumerate() {
        marks
            .iter()
            .for_each(|it| kinds.entry((&it.effect, it.fingerprint)).or_default()[side].push(&it.timing));
    }
    let differ = |[old, new]: &[Vec<&Timing>; 2]| {
        old.len() == new.len() && HashSet::<_>::from_iter(old) != HashSet::from_iter(new)
    };
    kinds.into_iter().filter(|(_, timings)| differ(timings)).map(|(kind, _)| kind).collect()
}

/// For each old timer, its number among the new ones. The surest likeness comes first.
pub fn pair(old: &[Marks], new: &[Marks]) -> Vec<Option<usize>> {
    let mut pairing = Pairing { old, new, numbers: vec![None; old.len()], is_taken: vec![false; new.len()] };
    pairing.by(|it| it.id.as_ref());
    let shifted = shifted(old, new);
    pairing.by(|it| {
        (!shifted.contains(&(&it.effect, it.fingerprint))).then_some((&it.effect, it.fingerprint, &it.timing))
    });
    pairing.by(|it| Some((&it.effect, it.fingerprint)));
    pairing.by(|it| Some((&it.effect, &it.timing)));
    // One that only runs actions has nothing else to be known by.
    pairing.by(|it| Some(&it.effect).filter(|&effect| *effect != Effect::Leads(Vec::new())));
    pairing.numbers
}
