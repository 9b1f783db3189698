//! Properties of the interpreter, on random charts.

mod appendix_d;
mod random_chart;
mod recorder;

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use self::appendix_d::AppendixD;
use self::random_chart::{EVENTS, random_chart};
use self::recorder::{Happened, Recorder};
use super::{Chart, Configuration, Interpreter, Kind, StateId};

/// The same cases on every run. `PROPTEST_CASES` asks for more.
pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").ok().and_then(|it| it.parse().ok()).unwrap_or(cases);
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(2015), failure_persistence: None, ..Default::default() }
}

#[derive(Clone, Debug)]
enum Input {
    Event(&'static str),
    Jump(prop::sample::Index),
}

fn charts() -> impl Strategy<Value = Chart> {
    vec(any::<u8>(), 600).prop_map(random_chart)
}

fn events() -> impl Strategy<Value = Input> {
    prop::sample::select(EVENTS).prop_map(Input::Event)
}

fn inputs() -> impl Strategy<Value = Vec<Input>> {
    vec(prop_oneof![4 => events(), 1 => any::<prop::sample::Index>().prop_map(Input::Jump)], 15)
}

struct Run {
    log: Vec<Happened>,
    /// After the start, and after each input.
    configurations: Vec<Configuration>,
    finished: bool,
}

fn run(chart: &Chart, inputs: &[Input]) -> Run {
    let (mut host, mut configuration) = (Recorder::default(), Configuration::default());
    let (mut configurations, mut finished) = (Vec::new(), false);
    for input in std::iter::once(None).chain(inputs.iter().map(Some)) {
        host.begin_step();
        let mut interpreter = Interpreter::new(chart, &mut configuration, &mut host);
        let outcome = match input {
            None => interpreter.start(),
            Some(Input::Event(event)) => interpreter.send(event).map(drop),
            Some(Input::Jump(to)) => interpreter.jump(&[StateId(1 + to.index(chart.names().count()))]),
        };
        outcome.expect("the recorder lets no step run away");
        finished = interpreter.finished();
        configurations.push(configuration.clone());
        if finished {
            break;
        }
    }
    Run { log: host.log, configurations, finished }
}

/// SCXML 3.11.
fn is_legal(chart: &Chart, at: &Configuration) -> bool {
    let is_whole = |&id: &StateId| {
        let active_children = chart[id].children.iter().filter(|&&child| at.contains(child)).count();
        let wanted = if chart[id].kind == Kind::Compound { 1 } else { chart[id].children.len() };
        active_children == wanted && at.contains(chart.parent(id)) && !chart[id].is_history()
    };
    at.contains(StateId::ROOT) && at.active.iter().all(is_whole)
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn every_configuration_is_legal(chart in charts(), inputs in inputs()) {
        for configuration in run(&chart, &inputs).configurations {
            prop_assert!(is_legal(&chart, &configuration), "{configuration:?}");
        }
    }

    #[test]
    fn exits_and_entries_pair_up(chart in charts(), inputs in inputs()) {
        let mut run = run(&chart, &inputs);
        let mut open = BTreeSet::new();
        for happened in run.log {
            match happened {
                Happened::Entered(id) => prop_assert!(open.insert(id) && open.contains(&chart.parent(id))),
                Happened::Exited(id) => {
                    prop_assert!(open.remove(&id) && open.range(chart.descendants(id)).next().is_none());
                }
                _ => {}
            }
        }
        let last = run.configurations.pop().unwrap().active;
        prop_assert_eq!(open, if run.finished { BTreeSet::new() } else { last });
    }

    #[test]
    fn no_state_that_a_run_enters_is_called_unreachable(chart in charts(), inputs in vec(events(), 15)) {
        let log = run(&chart, &inputs).log;
        for id in chart.unreachable_states() {
            prop_assert!(!log.contains(&Happened::Entered(id)), "{id:?}");
        }
    }

    #[test]
    fn actions_run_as_in_appendix_d(chart in charts(), sent in vec(prop::sample::select(EVENTS), 15)) {
        let inputs: Vec<_> = sent.iter().copied().map(Input::Event).collect();
        prop_assert_eq!(run(&chart, &inputs).log, AppendixD::interpret(&chart, &sent));
    }
}
