//! Transitions that are never taken, because another always is instead.

use std::collections::HashMap;

use super::{Places, covering, describe, warning};
use crate::definition::{Definition, Diagnostic, describe_guard};
use crate::statechart::{Chart, EventPattern, GuardId, State, StateId, Transition};

/// Asking every descendant about every event would take quadratic time in a huge state.
const MAX_DESCENDANTS_ASKED: usize = 100;

/// An event pattern or none, and a guard or none.
type Case = (Option<EventPattern>, Option<GuardId>);

/// From a guard to the first that reads the same.
type GuardTexts = HashMap<GuardId, GuardId>;

/// For each case that a state has transitions for, the number of the first.
type Firsts = HashMap<Case, usize>;

pub fn find(
    definition: &Definition,
    places: &[Places],
    reachable: &[StateId],
) -> impl Iterator<Item = Diagnostic> {
    let chart = &definition.chart;
    let texts = guard_texts(definition);
    let firsts: Vec<_> = chart.ids().map(|id| firsts(&chart[id], &texts)).collect();
    let transitions =
        reachable.iter().flat_map(|&id| (0..chart[id].transitions.len()).map(move |it| (id, it)));
    transitions.filter_map(move |(id, number)| {
        let hint = explain(chart, &texts, &firsts, &places[id.0], id, number)?;
        let message = format!("a transition of {} is shadowed and never taken", describe(chart, id));
        Some(warning(&places[id.0].transitions[number], message).hint(hint))
    })
}

/// Of the guards on transitions, but for those that are just `true`.
fn guard_texts(definition: &Definition) -> GuardTexts {
    let chart = &definition.chart;
    let guards = chart.ids().flat_map(|id| &chart[id].transitions).filter_map(|it| it.guard);
    let mut first_with = HashMap::new();
    let numbered = guards.filter_map(|guard| {
        let text = Some(describe_guard(definition, guard)).filter(|text| text != "true")?;
        Some((guard, *first_with.entry(text).or_insert(guard)))
    });
    numbered.collect()
}

fn firsts(state: &State, texts: &GuardTexts) -> Firsts {
    let mut firsts = Firsts::new();
    for (number, transition) in state.transitions.iter().enumerate() {
        for case in cases(transition, texts) {
            firsts.entry(case).or_insert(number);
        }
    }
    firsts
}

fn cases(transition: &Transition, texts: &GuardTexts) -> Vec<Case> {
    let guard = transition.guard.and_then(|guard| texts.get(&guard).copied());
    if transition.events.is_empty() {
        return vec![(None, guard)];
    }
    transition.events.iter().map(|event| (Some(event.clone()), guard)).collect()
}

/// The cases that hold whenever this one does.
fn wider((event, guard): &Case) -> Vec<Case> {
    let events = event.as_ref().map_or(vec![None], |it| covering(it).into_iter().map(Some).collect());
    events.into_iter().flat_map(|event| [(event.clone(), None), (event, *guard)]).collect()
}

/// None if the transition can be taken.
fn explain(
    chart: &Chart,
    texts: &GuardTexts,
    firsts: &[Firsts],
    places: &Places,
    id: StateId,
    number: usize,
) -> Option<String> {
    let (state, own) = (&chart[id], &firsts[id.0]);
    let line = |rival: usize| places.transitions[rival].line;
    let transition = &state.transitions[number];
    let leaves_at_once = own.get(&(None, None)).filter(|&&it| !state.transitions[it].targets.is_empty());
    if let Some(&rival) = leaves_at_once.filter(|_| state.is_leaf() && !transition.events.is_empty()) {
        return Some(format!(
            "The transition on line {} leaves the state before any event comes.",
            line(rival)
        ));
    }
    let mut earlier = None;
    for case in cases(transition, texts) {
        let wider = wider(&case);
        match wider.iter().filter_map(|it| own.get(it)).filter(|&&rival| rival < number).min() {
            Some(&rival) => earlier = Some(rival),
            None if is_taken_below(chart, firsts, id, &wider) => {}
            None => return None,
        }
    }
    Some(match earlier {
        Some(rival) => format!(
            "The transition on line {} is tried first. Give it a narrower guard, or put it last.",
            line(rival)
        ),
        None => "Every state inside has a transition of its own, which is tried first.".to_owned(),
    })
}

fn is_taken_below(chart: &Chart, firsts: &[Firsts], id: StateId, cases: &[Case]) -> bool {
    let takes = |&child: &StateId| {
        cases.iter().any(|case| firsts[child.0].contains_key(case))
            || is_taken_below(chart, firsts, child, cases)
    };
    !chart[id].children.is_empty()
        && chart[id].end - id.0 <= MAX_DESCENDANTS_ASKED
        && chart[id].children.iter().all(takes)
}
