//! The JSON of an XState machine, version 4 or 5: its states, timers and invocations.

mod actions;
mod differences;
mod serialized;
mod transitions;
mod tree;
mod version;

use serde_json::{Value as Json, json};

use self::tree::{ROOT, Tree};
use self::version::Version;
use super::draft::{Arrow, Draft, DraftState, DraftTask, Trigger, put};
use super::ledger::{Ledger, Names, brief, clip};
use super::writer::{Map, comment, needs_escape};
use super::{error, interval};
use crate::definition::expressions::{LeadingZero, to_json};
use crate::definition::field::{Entry, Field, Keys};
use crate::definition::reader::Read;
use crate::definition::{Place, yaml};
use crate::statechart::{EventPattern, Kind};

/// Keys that are read with the tree, or that say nothing about what the machine does.
const SETTLED: &[&str] = &[
    "id",
    "key",
    "type",
    "states",
    "history",
    "parallel",
    "order",
    "$schema",
    "tsTypes",
    "predictableActionArguments",
    "preserveActionOrder",
];

struct Converter<'a> {
    tree: &'a Tree<'a>,
    version: Option<Version>,
    /// By node. Children are attached last, since a transition may move to another node.
    states: Vec<DraftState>,
    /// Transitions that another node takes over, after its own.
    moved: Vec<(usize, Arrow)>,
    timer_events: Names,
    data: Map,
    ledger: &'a mut Ledger,
}

pub fn convert(source: &str, ledger: &mut Ledger) -> Read<Draft> {
    // The YAML parser gives lines, but would let pass much that is not JSON.
    serde_json::from_str::<serde::de::IgnoredAny>(source)
        .map_err(|cause| error(cause.line().max(1), format!("invalid JSON: {cause}")))?;
    let (root, faults) = yaml::parse(&as_yaml(source))?;
    faults.into_iter().next().map_or(Ok(()), Err)?;
    let stated = serialized::version(&root);
    let root = stated.map_or_else(|| root.clone(), |version| serialized::as_config(&root, version, ledger));
    let tree = Tree::new(&Field { node: &root, place: Place::top(root.line) }, ledger)?;
    let version = stated.or_else(|| version::detect(&tree));
    let (states, moved, timer_events, data) = Default::default();
    let mut converter = Converter { tree: &tree, version, states, moved, timer_events, data, ledger };
    for node in 0..tree.nodes.len() {
        let state = converter.state(node)?;
        converter.states.push(state);
    }
    for (node, arrow) in std::mem::take(&mut converter.moved) {
        converter.states[node].arrows.push(arrow);
    }
    converter.note_events_heard_twice();
    converter.note_regions_in_conflict();
    let top = converter.assemble(ROOT);
    Ok(Draft { name: tree.machine_id.map(str::to_owned), data: converter.data, top })
}

/// A string in JSON may hold some unprintable characters that YAML wants escaped.
fn as_yaml(json: &str) -> String {
    let mut yaml = String::with_capacity(json.len());
    for character in json.chars() {
        if character > '~' && needs_escape(character) {
            yaml.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            yaml.push(character);
        }
    }
    yaml
}

fn constant(field: &Field) -> Read<Json> {
    to_json(field, LeadingZero::IsText)
}

impl Converter<'_> {
    fn assemble(&mut self, node: usize) -> DraftState {
        let children = self.tree.nodes[node].children.iter().map(|&child| self.assemble(child)).collect();
        DraftState { children, ..std::mem::take(&mut self.states[node]) }
    }

    fn describe(&self, node: usize) -> String {
        if node == ROOT { "the machine".into() } else { format!("state \"{}\"", self.tree.nodes[node].name) }
    }

    fn leave_out(&mut self, entry: &Entry, owner: &str) -> Read<()> {
        let value = constant(&entry.value)?;
        if ![Json::Null, json!([]), json!({}), json!(false)].contains(&value) {
            let what =
                format!("\"{}\" of {owner} is left out: {}", brief(entry.key), brief(&value.to_string()));
            self.ledger.lose(entry.key_place.line, what);
        }
        Ok(())
    }

    fn state(&mut self, node: usize) -> Read<DraftState> {
        let source = &self.tree.nodes[node];
        let (line, kind) = (source.line, source.kind);
        let mut state = DraftState { name: source.name.clone(), line, kind, ..DraftState::default() };
        let is_plain = !state.is_history() && kind != Kind::Final;
        let mut meta = Map::new();
        for entry in source.keys.0.iter().filter(|entry| !entry.value.is_null()) {
            let field = &entry.value;
            match &**entry.key {
                key if SETTLED.contains(&key) => {}
                "initial" if kind == Kind::Compound => {
                    state.initial = self.tree.names(&self.initial(node)?);
                    let keys = Keys(field.entries("").unwrap_or_default());
                    state.initial_actions = self.actions(keys.get("actions"))?;
                }
                "target" if state.is_history() => {
                    let targets = field
                        .items()
                        .iter()
                        .map(|it| self.tree.target(node, it))
                        .collect::<Read<Vec<_>>>()?;
                    // The parent stands for its initial state, which is the default here too.
                    state.initial =
                        self.tree.names(targets.strip_prefix(source.parent.as_slice()).unwrap_or(&targets));
                }
                "entry" | "onEntry" if !state.is_history() => state.entry.extend(self.actions(Some(field))?),
                "exit" | "onExit" if !state.is_history() => state.exit.extend(self.actions(Some(field))?),
                "on" if !state.is_history() => state.arrows.extend(self.on(node, field)?),
                "always" if is_plain => state.arrows.extend(self.arrows(node, field, &Trigger::Always)?),
                "onDone" if is_plain && node != ROOT => {
                    let done = Trigger::Events(vec![EventPattern::Exact(crate::statechart::done_event(
                        &source.name,
                    ))]);
                    let mut arrows = self.arrows(node, field, &done)?;
                    arrows.iter_mut().for_each(|arrow| arrow.trigger = Trigger::Done);
                    state.arrows.extend(arrows);
                }
                "after" if is_plain => self.timers(node, field, &mut state)?,
                "invoke" if is_plain => {
                    state.tasks = field.items().iter().map(|it| self.task(node, it)).collect::<Read<_>>()?;
                }
                "context" if node == ROOT && field.is_map() => {
                    self.data = constant(field)?.as_object().cloned().unwrap_or_default();
                }
                "output" | "data" if kind == Kind::Final => {
                    put(&mut state.notes, "output", [json!({"literal": constant(field)?})]);
                }
                "description" => put(&mut state.notes, "description", [field.text("a description")?]),
                "meta" | "tags" | "version" => put(&mut meta, entry.key, [constant(field)?]),
                _ => self.leave_out(entry, &self.describe(node))?,
            }
        }
        if !meta.is_empty() {
            let alone = meta.get("meta").filter(|_| meta.len() == 1).cloned();
            state.notes.insert("meta".into(), alone.unwrap_or_else(|| meta.into()));
        }
        if kind == Kind::Compound && state.initial.is_empty() {
            self.ledger.lose(
                line,
                format!("{} has no \"initial\", and starts in its first state", self.describe(node)),
            );
        }
        Ok(state)
    }

    /// Empty if none is given.
    fn initial(&self, node: usize) -> Read<Vec<usize>> {
        let Some(field) = self.tree.nodes[node].keys.get("initial") else { return Ok(Vec::new()) };
        let keys = Keys(field.entries("").unwrap_or_default());
        let targets = if field.is_map() {
            keys.get("target").map(Field::items).unwrap_or_default()
        } else {
            field.items()
        };
        let find = |target: &Field| {
            let text = target.text("a state's key")?;
            let by_id = || self.tree.by_id(text.strip_prefix('#')?);
            let found = self
                .tree
                .child(node, text)
                .or_else(by_id)
                .or_else(|| self.tree.descend(node, text.trim_start_matches('.')));
            found.ok_or_else(|| self.tree.unknown(node, target, text))
        };
        targets.iter().filter(|it| it.text("").ok() != Some("")).map(find).collect()
    }

    fn timers(&mut self, node: usize, field: &Field, state: &mut DraftState) -> Read<()> {
        if field.is_map() {
            let entries = field.entries("")?;
            return entries.iter().try_for_each(|entry| self.timer(node, entry.key, &entry.value, state));
        }
        // Version 4 also takes a list of transitions that each have a delay.
        field.items().iter().try_for_each(|item| {
            let keys = Keys(item.entries("a transition as a map")?);
            let delay = keys.required("delay", item, "delayed transition")?.text("a delay")?;
            self.timer(node, delay, item, state)
        })
    }

    fn timer(&mut self, node: usize, delay: &str, field: &Field, state: &mut DraftState) -> Read<()> {
        let mut keys = Map::new();
        self.delay(field.place.line, &mut keys, delay);
        let event = self.timer_events.claim(format!("after.{delay}.{}", state.name).trim_end_matches('.'));
        let moved_before = self.moved.len();
        let mut arrows =
            self.arrows(node, field, &Trigger::Events(vec![EventPattern::Exact(event.clone())]))?;
        // One timer holds one transition. Several must share an event, so that only the first is taken.
        if arrows.len() == 1 && self.moved.len() == moved_before {
            keys.extend(arrows.remove(0).keys());
            if !keys.contains_key("target") {
                keys.entry("actions").or_insert(json!([]));
            }
        } else {
            keys.insert("event".into(), event.into());
            state.arrows.extend(arrows);
        }
        state.timers.push(keys.into());
        Ok(())
    }

    fn delay(&mut self, line: usize, keys: &mut Map, delay: &str) {
        match delay.trim().parse().ok().and_then(interval) {
            Some(interval) => put(keys, "delay", [interval]),
            None => self.ledger.never_due(line, keys, delay),
        }
    }

    fn task(&mut self, node: usize, field: &Field) -> Read<DraftTask> {
        let keys = Keys(field.entries("an invocation as a map")?);
        let id = keys.get("id").map(|id| id.text("an id")).transpose()?;
        let src = keys.get("src").map(constant).transpose()?.unwrap_or_default();
        let named = src.as_str().or(src["type"].as_str()).or(src["src"].as_str());
        let queue = [named, src["id"].as_str(), id].into_iter().flatten().find(|it| !it.is_empty());
        let queue = clip(queue.unwrap_or("invoke"));
        let mut task = DraftTask { id: id.map(str::to_owned), keys: Map::new(), arrows: Vec::new() };
        if named != Some(queue) || src.as_object().is_some_and(|it| it.len() > 1) {
            let what = format!(
                "the \"src\" that {} invokes is only a task on queue \"{queue}\"",
                self.describe(node)
            );
            self.ledger.lose(field.place.line, what);
            comment(&mut task.keys, &format!("src: {src}"));
        }
        task.keys.insert("queue".into(), queue.into());
        for entry in keys.0.iter().filter(|entry| !entry.value.is_null()) {
            match &**entry.key {
                "id" | "src" | "type" => {}
                "input" | "data" => {
                    put(&mut task.keys, "input", [json!({"literal": constant(&entry.value)?})])
                }
                "onDone" => task.arrows.extend(self.arrows(node, &entry.value, &Trigger::Done)?),
                "onError" => task.arrows.extend(self.arrows(node, &entry.value, &Trigger::Error)?),
                _ => self.leave_out(entry, "an invocation")?,
            }
        }
        Ok(task)
    }
}
