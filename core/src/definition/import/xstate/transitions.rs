//! XState's transitions. It differs from SCXML, and version 4 from 5, in which states one leaves.

use std::cmp::Reverse;

use serde_json::{Value as Json, json};

use super::Converter;
use super::tree::ROOT;
use super::version::Version;
use crate::definition::field::{Field, Keys};
use crate::definition::import::draft::{Arrow, DONE_INVOKE, Trigger};
use crate::definition::reader::Read;
use crate::statechart::{EventPattern, Kind, done_event};

impl Converter<'_> {
    pub(super) fn on(&mut self, node: usize, field: &Field) -> Read<Vec<Arrow>> {
        let mut handlers = Vec::new();
        if field.is_map() {
            handlers.extend(field.entries("")?.into_iter().map(|entry| (&**entry.key, entry.value)));
            handlers.sort_by_key(|(event, _)| Reverse(EventPattern::parse(event).specificity()));
        } else {
            for item in field.items() {
                let keys = Keys(item.entries("a transition as a map")?);
                handlers.push((keys.required("event", &item, "transition")?.text("an event")?, item));
            }
        }
        let mut arrows = Vec::new();
        for (event, handler) in handlers {
            let trigger = self.trigger(event, handler.place.line);
            arrows.extend(self.arrows(node, &handler, &trigger)?);
        }
        if self.tree.nodes[node].kind == Kind::Final {
            self.hand_to_parent(node, std::mem::take(&mut arrows));
        }
        Ok(arrows)
    }

    fn trigger(&mut self, event: &str, line: usize) -> Trigger {
        if event.is_empty() {
            return Trigger::Always;
        }
        let own = event.strip_prefix("xstate.").unwrap_or(event);
        let done = own.strip_prefix(&done_event("")).and_then(|id| self.tree.by_id(id));
        let name = if let Some(node) = done {
            done_event(&self.tree.nodes[node].name)
        } else if let Some(id) = event.strip_prefix("xstate.done.actor.") {
            format!("{DONE_INVOKE}.{id}")
        } else if event.starts_with("error.platform") || event.starts_with("xstate.error.") {
            self.ledger.lose(
                line,
                format!(
                    "event \"{event}\" becomes \"on_error\", which takes any failure in or below its state"
                ),
            );
            return Trigger::Error;
        } else {
            self.event_name(line, event)
        };
        Trigger::Events(vec![EventPattern::parse(&name)])
    }

    /// A final state cannot have transitions, but its parent can take them while it is there.
    fn hand_to_parent(&mut self, node: usize, arrows: Vec<Arrow>) {
        let state = &self.tree.nodes[node];
        let Some(parent) =
            state.parent.filter(|&it| it != ROOT || self.tree.nodes[it].kind == Kind::Parallel)
        else {
            if !arrows.is_empty() {
                self.ledger.lose(
                    state.line,
                    format!("the transitions of final {} are left out", self.describe(node)),
                );
            }
            return;
        };
        let guarded = arrows.into_iter().map(|arrow| Arrow { internal: true, ..self.only_in(node, arrow) });
        let guarded: Vec<_> = guarded.collect();
        self.states[parent].arrows.splice(..0, guarded);
    }

    fn only_in(&self, node: usize, arrow: Arrow) -> Arrow {
        let here = json!({"in": self.tree.nodes[node].name});
        Arrow { guard: all(std::iter::once(here).chain(arrow.guard).collect()), ..arrow }
    }

    pub(super) fn arrows(&mut self, node: usize, field: &Field, trigger: &Trigger) -> Read<Vec<Arrow>> {
        // With nothing at all, the event is forbidden: it is taken, so that no ancestor hears it.
        let items = if field.is_null() { vec![field.clone()] } else { field.items() };
        let mut arrows = Vec::new();
        for item in items {
            arrows.extend(self.arrow(node, &item, trigger.clone())?);
        }
        Ok(arrows)
    }

    /// None if another node takes it over.
    fn arrow(&mut self, source: usize, field: &Field, trigger: Trigger) -> Read<Option<Arrow>> {
        let mut arrow = Arrow { line: field.place.line, trigger, ..Arrow::default() };
        let (mut written, mut guards, mut reenter) = (Vec::new(), Vec::new(), None);
        if !field.is_map() {
            written = field.items();
        }
        for entry in field.entries("").unwrap_or_default().iter().filter(|entry| !entry.value.is_null()) {
            let value = &entry.value;
            match &**entry.key {
                "target" => written = value.items(),
                "guard" | "cond" => guards.push(self.guard(value)?),
                "in" => guards.push(self.in_guard(source, value)?),
                "actions" => arrow.actions = self.actions(Some(value))?,
                "reenter" => reenter = Some(value.boolean()?),
                "internal" => reenter = Some(!value.boolean()?),
                "description" => arrow.description = Some(value.text("a description")?.to_owned()),
                "event" | "eventType" | "delay" | "source" => {}
                _ => self.leave_out(entry, "a transition")?,
            }
        }
        arrow.guard = all(guards);
        written.retain(|target| target.text("").ok() != Some(""));
        let targets = written.iter().map(|it| self.tree.target(source, it)).collect::<Read<Vec<_>>>()?;
        let has_dot = written.iter().any(|target| target.text("").is_ok_and(|it| it.starts_with('.')));
        let is_inward = !targets.is_empty() && targets.iter().all(|&it| self.tree.is_within(it, source));
        if self.version.is_none() && is_inward && !has_dot && source != ROOT && self.reentry_shows(source) {
            let what = format!(
                "the machine is read as version 5, so a transition does not enter {} again; version 4 would",
                self.describe(source)
            );
            self.ledger.lose(arrow.line, what);
        }
        let reenter = reenter.unwrap_or(self.version == Some(Version::Four) && !has_dot);
        let stays = is_inward && (!reenter || source == ROOT);
        self.note_differences(arrow.line, source, &targets, reenter)?;
        let keeps_ancestors = self.version == Some(Version::Four) && !reenter;
        let mut arrow = self.aim(source, arrow, targets, stays, keeps_ancestors)?;
        if let Some(arrow) = arrow
            .as_mut()
            .filter(|it| it.trigger == Trigger::Always && it.targets.is_empty() && it.guard.is_none())
        {
            let original = "an eventless transition that changes no state, and so would repeat for ever";
            arrow.guard = Some(self.ledger.false_guard(arrow.line, "endless", original));
        }
        Ok(arrow)
    }

    /// `stays` says that the targets are the source or inside it, and that the source is not left.
    /// `keeps_ancestors` says that a target around the source is not left either.
    fn aim(
        &mut self,
        source: usize,
        mut arrow: Arrow,
        given: Vec<usize>,
        stays: bool,
        keeps_ancestors: bool,
    ) -> Read<Option<Arrow>> {
        let tree = self.tree;
        let mut targets = Vec::new();
        for &target in &given {
            let is_kept =
                if target == source { stays } else { keeps_ancestors && tree.is_within(source, target) };
            if target == ROOT || is_kept {
                targets.extend(self.default_children(target)?);
            } else {
                targets.push(target);
            }
        }
        let holds_targets = |node: usize| targets.iter().all(|&it| it != node && tree.is_within(it, node));
        let domain =
            tree.lineage(source).skip(usize::from(!stays)).find(|&it| holds_targets(it)).unwrap_or(ROOT);
        arrow.targets = tree.names(&targets);
        arrow.internal =
            stays && !targets.is_empty() && source != ROOT && tree.nodes[source].kind == Kind::Compound;
        if targets.is_empty() || tree.nodes[domain].kind != Kind::Parallel {
            return Ok(Some(arrow));
        }
        // XState stays in the parallel state, where SCXML leaves it. Version 4 spares other regions too.
        if self.version == Some(Version::Four) {
            return self.spare_other_regions(source, domain, arrow, &targets);
        }
        let in_parallel = tree.nodes[domain].parent.is_some_and(|it| tree.nodes[it].kind == Kind::Parallel);
        if domain != ROOT && (in_parallel || self.reentry_shows(domain)) {
            self.note_reentry(arrow.line, domain);
        }
        Ok(Some(arrow))
    }

    /// Moves the transition into the regions of its targets, where it is internal.
    fn spare_other_regions(
        &mut self,
        source: usize,
        parallel: usize,
        mut arrow: Arrow,
        targets: &[usize],
    ) -> Read<Option<Arrow>> {
        let tree = self.tree;
        let region_of = |target: usize| {
            let below = tree.lineage(target).take_while(|&it| it != parallel);
            below.filter(|&it| tree.nodes[it].kind == Kind::Compound).last()
        };
        let regions: Option<Vec<_>> = targets.iter().map(|&target| region_of(target)).collect();
        let is_own = |regions: &Vec<usize>| regions.iter().all(|&it| it == source);
        let can_move = matches!(arrow.trigger, Trigger::Events(_));
        let Some(regions) = regions.filter(|it| can_move || is_own(it)) else {
            self.note_reentry(arrow.line, parallel);
            return Ok(Some(arrow));
        };
        if source != parallel {
            if self.reentry_shows(source) {
                let what = format!(
                    "a transition does not leave {}, so that other regions stay as they are",
                    self.describe(source)
                );
                self.ledger.lose(arrow.line, what);
            }
            if !is_own(&regions) {
                arrow = self.only_in(source, arrow);
            }
        }
        let mut by_region = std::collections::BTreeMap::<usize, Vec<usize>>::new();
        for (&region, &target) in regions.iter().zip(targets) {
            let inner = if region == target { self.default_children(region)? } else { vec![target] };
            by_region.entry(region).or_default().extend(inner);
        }
        let mut kept = None;
        for (region, targets) in by_region {
            let actions = std::mem::take(&mut arrow.actions);
            let part = Arrow { targets: tree.names(&targets), internal: true, actions, ..arrow.clone() };
            if region == source {
                kept = Some(part);
            } else {
                let what = format!(
                    "a transition of {} is moved to region \"{}\", after that region's own",
                    self.describe(source),
                    tree.nodes[region].name
                );
                self.ledger.lose(arrow.line, what);
                self.moved.push((region, part));
            }
        }
        Ok(kept)
    }

    pub(super) fn default_children(&self, node: usize) -> Read<Vec<usize>> {
        let nodes = &self.tree.nodes;
        let mut children = nodes[node]
            .children
            .iter()
            .copied()
            .filter(|&it| !matches!(nodes[it].kind, Kind::History { .. }));
        if nodes[node].kind != Kind::Compound {
            return Ok(children.collect());
        }
        let initial = self.initial(node)?;
        Ok(if initial.is_empty() { children.next().into_iter().collect() } else { initial })
    }

    /// Whether leaving the state and entering it again does anything.
    pub(super) fn reentry_shows(&self, node: usize) -> bool {
        let keys = &self.tree.nodes[node].keys;
        let given = ["entry", "exit", "onEntry", "onExit", "after", "invoke"]
            .into_iter()
            .filter_map(|key| keys.get(key));
        given.into_iter().any(|field| !field.items().is_empty())
    }

    fn note_reentry(&mut self, line: usize, parallel: usize) {
        let what = format!(
            "a transition within {} leaves and enters it with all its regions, which XState does not",
            self.describe(parallel)
        );
        self.ledger.lose(line, what);
    }
}

fn all(mut guards: Vec<Json>) -> Option<Json> {
    if guards.len() > 1 { Some(guards.into()) } else { guards.pop() }
}
