//! Where XState means something that a definition cannot say, the ledger names it.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::Converter;
use super::tree::ROOT;
use super::version::Version;
use crate::definition::import::draft::{Arrow, DraftState, Trigger};
use crate::definition::import::ledger::brief;
use crate::definition::reader::Read;
use crate::statechart::{EventPattern, Kind};

/// Past this many states a difference is assumed, so that a wide chart does not take quadratic time.
const MAX_SEARCH: usize = 100;

impl Converter<'_> {
    /// Only version 5 takes `a.*` for a wildcard, as a definition always does.
    pub(super) fn event_name(&mut self, line: usize, event: &str) -> String {
        if !event.ends_with(".*") || self.version == Some(Version::Five) {
            return event.to_owned();
        }
        let shown = brief(event);
        if self.version.is_none() {
            let what = format!(
                "the machine is read as version 5, so \"{shown}\" is a wildcard; in version 4 it is not"
            );
            self.ledger.lose(line, what);
            return event.to_owned();
        }
        self.ledger.lose(
            line,
            format!("event \"{shown}\" is no wildcard in version 4, and is renamed \"{shown}_\""),
        );
        format!("{event}_")
    }

    pub(super) fn note_differences(
        &mut self,
        line: usize,
        source: usize,
        targets: &[usize],
        reenter: bool,
    ) -> Read<()> {
        if source == ROOT && reenter && !targets.is_empty() && self.reentry_shows(ROOT) {
            self.ledger.lose(line, "a transition does not enter the machine again, which XState does".into());
        }
        for &target in targets {
            if let Some(history) = self.own_history(source, target)? {
                let what = format!(
                    "a transition to history {} from inside its parent may leave and enter other states than in XState",
                    self.describe(history)
                );
                self.ledger.lose(line, what);
            }
            let between = self.tree.lineage(target).skip(1).take_while(|&it| it != source);
            let parallel = between.filter(|&it| self.tree.nodes[it].kind == Kind::Parallel).last();
            if let Some(parallel) = parallel.filter(|_| self.tree.is_within(target, source))
                && self.version != Some(Version::Five)
            {
                let what = format!(
                    "a transition into one region of {} makes the others start over, which version 4 does not",
                    self.describe(parallel)
                );
                self.ledger.lose(line, what);
            }
            if self.version == Some(Version::Four)
                && !reenter
                && let Some(node) = self.entered_again(source, target)?
            {
                let what = format!(
                    "an internal transition enters {} again if it is active, which version 4 does not",
                    self.describe(node)
                );
                self.ledger.lose(line, what);
            }
        }
        Ok(())
    }

    /// Once a region takes an event, XState asks no state around it. SCXML asks them on behalf of the other
    /// regions, and drops the outer transition only if both have targets.
    pub(super) fn note_events_heard_twice(&mut self) {
        let tree = self.tree;
        let heard: Vec<_> = self.states.iter().map(events_heard).collect();
        let any_stays: Vec<_> = heard.iter().map(|events| events.values().any(|&stays| stays)).collect();
        for (inner, events) in heard.iter().enumerate() {
            let around = tree.lineage(inner).skip(1).skip_while(|&it| tree.nodes[it].kind != Kind::Parallel);
            for outer in around.filter(|&it| !heard[it].is_empty()) {
                let is_shared = events.iter().any(|(&event, &stays)| match event {
                    None => stays || any_stays[outer],
                    _ => [event, None].iter().filter_map(|it| heard[outer].get(it)).any(|&it| it || stays),
                });
                if is_shared {
                    let what = format!(
                        "{} may also take an event that {} takes in a region, which in XState it does not",
                        self.describe(outer),
                        self.describe(inner)
                    );
                    self.ledger.lose(tree.nodes[inner].line, what);
                    break;
                }
            }
        }
    }

    /// Where one region leaves the parallel state and another moves, version 4 takes both transitions. SCXML
    /// and version 5 take only the first.
    pub(super) fn note_regions_in_conflict(&mut self) {
        let tree = self.tree;
        let by_name: HashMap<_, _> =
            tree.nodes.iter().enumerate().map(|(node, it)| (&*it.name, node)).collect();
        let mut moves: BTreeMap<usize, Moves> = BTreeMap::new();
        for (node, state) in self.states.iter().enumerate().filter(|_| self.version != Some(Version::Five)) {
            let regions = tree.lineage(node).zip(tree.lineage(node).skip(1));
            for (region, parallel) in regions.filter(|&(_, it)| tree.nodes[it].kind == Kind::Parallel) {
                for arrow in state.arrows.iter().filter(|arrow| !arrow.targets.is_empty()) {
                    let is_inside =
                        |name: &String| tree.lineage(by_name[&**name]).skip(1).any(|it| it == parallel);
                    moves.entry(parallel).or_default().add(
                        region,
                        arrow,
                        !arrow.targets.iter().all(is_inside),
                    );
                }
            }
        }
        let conflicts: Vec<_> =
            moves.iter().filter_map(|(&parallel, it)| Some((parallel, it.conflict()?))).collect();
        for (parallel, line) in conflicts {
            let what = format!(
                "one region leaves {} while another moves: only the first transition is taken, where version 4 takes both",
                self.describe(parallel)
            );
            self.ledger.lose(line, what);
        }
    }

    /// The history state that `target` is or begins in, if `source` is inside its parent.
    fn own_history(&self, source: usize, target: usize) -> Read<Option<usize>> {
        let tree = self.tree;
        let entered =
            if tree.nodes[target].kind == Kind::Compound { self.initial(target)? } else { vec![target] };
        Ok(entered.into_iter().find(|&it| {
            matches!(tree.nodes[it].kind, Kind::History { .. })
                && tree.nodes[it].parent.is_some_and(|parent| tree.is_within(source, parent))
        }))
    }

    /// A state that may be active both before and after the transition, and whose re-entry would show.
    fn entered_again(&self, source: usize, target: usize) -> Read<Option<usize>> {
        let tree = self.tree;
        let around_source: Vec<_> = tree.lineage(source).collect();
        let may_be_active = |node: usize| {
            let shared = tree.lineage(node).find(|it| around_source.contains(it)).unwrap_or(ROOT);
            shared == node || shared == source || tree.nodes[shared].kind == Kind::Parallel
        };
        let mut on_the_way = tree.lineage(target).take_while(|it| !around_source.contains(it));
        if let Some(node) = on_the_way.find(|&it| self.reentry_shows(it) && may_be_active(it)) {
            return Ok(Some(node));
        }
        let mut pending = self.default_children(target)?;
        for _ in 0..MAX_SEARCH {
            let Some(node) = pending.pop() else { break };
            if may_be_active(node) {
                if self.reentry_shows(node) {
                    return Ok(Some(node));
                }
                pending.extend(self.default_children(node)?);
            }
        }
        Ok(pending.pop())
    }
}

/// The transitions with targets in one parallel state's regions. An event is None for any wildcard, and empty
/// for an eventless transition.
#[derive(Default)]
struct Moves<'a> {
    regions: HashMap<Option<&'a str>, HashSet<usize>>,
    on_any_event: HashSet<usize>,
    /// Each with its region and line.
    leaving: Vec<(Option<&'a str>, usize, usize)>,
}

impl<'a> Moves<'a> {
    fn add(&mut self, region: usize, arrow: &'a Arrow, leaves: bool) {
        let events = match &arrow.trigger {
            Trigger::Events(patterns) => patterns.iter().map(exact_name).collect(),
            Trigger::Always => vec![Some("")],
            _ => Vec::new(),
        };
        for event in events {
            self.regions.entry(event).or_default().insert(region);
            self.on_any_event.extend((event != Some("")).then_some(region));
            self.leaving.extend(leaves.then_some((event, region, arrow.line)));
        }
    }

    /// The line of a transition that leaves while another region moves.
    fn conflict(&self) -> Option<usize> {
        let has_rival = |&&(event, region, _): &&(Option<&str>, usize, usize)| {
            let wildcards = if event.is_none() { Some(&self.on_any_event) } else { self.regions.get(&None) };
            let rivals = self.regions.get(&event).into_iter().chain(wildcards.filter(|_| event != Some("")));
            rivals.flatten().any(|&other| other != region)
        };
        self.leaving.iter().find(has_rival).map(|&(.., line)| line)
    }
}

fn exact_name(pattern: &EventPattern) -> Option<&str> {
    if let EventPattern::Exact(name) = pattern { Some(name) } else { None }
}

/// By event, or None for any wildcard, whether one of its transitions has no target.
fn events_heard(state: &DraftState) -> HashMap<Option<&str>, bool> {
    let mut heard = HashMap::new();
    for arrow in &state.arrows {
        let Trigger::Events(patterns) = &arrow.trigger else { continue };
        for pattern in patterns {
            *heard.entry(exact_name(pattern)).or_default() |= arrow.targets.is_empty();
        }
    }
    heard
}
