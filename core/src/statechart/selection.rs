//! Which transitions an event takes: `selectTransitions` and its helpers in SCXML's Appendix D.

use std::collections::{BTreeMap, BTreeSet};

use super::{Chart, Configuration, Fault, Guards, Kind, Moment, Site, StateId, Transition};

#[derive(Clone, Copy)]
pub(super) struct Selected<'c> {
    pub source: StateId,
    pub transition: &'c Transition,
    /// The state whose active descendants the transition exits; none without a target.
    pub domain: Option<StateId>,
}

/// For each of `origins`, the nearest transition that `event` enables, with conflicts removed.
pub(super) fn select_transitions<'c, H: Guards>(
    chart: &'c Chart,
    configuration: &Configuration,
    host: &mut H,
    origins: impl Iterator<Item = StateId>,
    event: Option<&str>,
) -> Result<Vec<Selected<'c>>, H::Error> {
    let mut enabled = Vec::new();
    let mut visited = BTreeSet::new();
    for origin in origins {
        for source in chart.lineage(origin) {
            // An earlier region has been up this way, and guards cannot change their verdicts.
            if chart[source].kind == Kind::Parallel && !visited.insert(source) {
                break;
            }
            if let Some(transition) = first_enabled(chart, configuration, host, source, event)? {
                let domain = transition_domain(chart, configuration, source, transition);
                enabled.push(Selected { source, transition, domain });
                break;
            }
            if chart[source].kind == Kind::Choice && event.is_none() {
                return Err(host.fault(Fault::NoRoute(source)));
            }
        }
    }
    Ok(remove_conflicting_transitions(chart, enabled))
}

fn first_enabled<'c, H: Guards>(
    chart: &'c Chart,
    configuration: &Configuration,
    host: &mut H,
    state: StateId,
    event: Option<&str>,
) -> Result<Option<&'c Transition>, H::Error> {
    for transition in chart[state].transitions.iter().filter(|it| it.matches(event)) {
        let site = Site { state, moment: Moment::Transition };
        if transition.guard.map_or(Ok(true), |guard| host.holds(guard, site, configuration))? {
            return Ok(Some(transition));
        }
    }
    Ok(None)
}

/// Exit sets intersect exactly when one domain holds the other. The domains kept so far are disjoint,
/// so a newcomer's rivals are the one above it or those below it.
fn remove_conflicting_transitions<'c>(chart: &Chart, enabled: Vec<Selected<'c>>) -> Vec<Selected<'c>> {
    if enabled.len() < 2 {
        return enabled;
    }
    let mut kept: Vec<Option<Selected>> = Vec::with_capacity(enabled.len());
    let mut by_domain: BTreeMap<StateId, (usize, StateId)> = BTreeMap::new();
    for newcomer in enabled {
        if let Some(domain) = newcomer.domain {
            let above = chart.ancestors(domain).filter_map(|id| by_domain.get_key_value(&id));
            let rivals = above.chain(by_domain.range(chart.subtree(domain)));
            let beaten: Option<Vec<_>> = rivals
                .map(|(&rival, &(index, source))| {
                    chart.is_descendant(newcomer.source, source).then_some((rival, index))
                })
                .collect();
            let Some(beaten) = beaten else { continue };
            for (rival, index) in beaten {
                by_domain.remove(&rival);
                kept[index] = None;
            }
            by_domain.insert(domain, (kept.len(), newcomer.source));
        }
        kept.push(Some(newcomer));
    }
    kept.into_iter().flatten().collect()
}

fn transition_domain(
    chart: &Chart,
    configuration: &Configuration,
    source: StateId,
    transition: &Transition,
) -> Option<StateId> {
    if transition.targets.is_empty() {
        return None;
    }
    let holds_targets = |state| effective_targets_within(chart, configuration, &transition.targets, state);
    let mut candidates = chart.lineage(source).skip(usize::from(!transition.internal));
    let domain = candidates.find(|&state| chart[state].kind == Kind::Compound && holds_targets(state));
    Some(domain.unwrap_or(StateId::ROOT))
}

fn effective_targets_within(
    chart: &Chart,
    configuration: &Configuration,
    targets: &[StateId],
    ancestor: StateId,
) -> bool {
    targets.iter().all(|&target| {
        if chart[target].is_history() {
            let restored = configuration.history_targets(chart, target);
            effective_targets_within(chart, configuration, restored, ancestor)
        } else {
            chart.is_descendant(target, ancestor)
        }
    })
}
