//! `JSON.stringify(machine)` gives the machine as XState compiled it, with timers and the ends of
//! invocations turned into events and actions. This turns it back into a config, keeping its lines.

use std::collections::HashMap;
use std::rc::Rc;

use super::version::Version;
use crate::definition::import::ledger::Ledger;
use crate::definition::yaml::{Node, Pair, Value};

/// None for a config.
pub fn version(machine: &Node) -> Option<Version> {
    let is_compiled = ["transitions", "order", "key"].iter().all(|key| get(machine, key).is_some());
    is_compiled.then(|| if get(machine, "activities").is_some() { Version::Four } else { Version::Five })
}

pub fn as_config(machine: &Rc<Node>, version: Version, ledger: &mut Ledger) -> Rc<Node> {
    if version == Version::Five {
        omitted(machine, "any \"always\" transitions and \"context\"", ledger);
    }
    state(machine, true, version, ledger)
}

fn omitted(node: &Node, what: &str, ledger: &mut Ledger) {
    ledger
        .lose(node.line, format!("JSON.stringify(machine) omits {what}: use JSON.stringify(machine.config)"));
}

fn state(node: &Rc<Node>, is_root: bool, version: Version, ledger: &mut Ledger) -> Rc<Node> {
    if !matches!(node.value, Value::Map(_)) {
        return node.clone();
    }
    if text(node, "type") == Some("history") {
        omitted(node, "any \"target\" of a history state", ledger);
    }
    let mut handlers = Handlers::of(node, version);
    let mut config = Vec::new();
    for pair in pairs(node) {
        let given = &pair.value;
        let value = match &*pair.key {
            "on" | "transitions" | "key" => continue,
            "id" if text(node, "id") == Some("(machine)") => continue,
            "version" if !is_root => continue,
            "initial" if get(given, "target").is_some_and(|it| is_empty_list(it)) => continue,
            "states" if !pairs(given).is_empty() => {
                let child =
                    |it: &Pair| Pair { value: state(&it.value, false, version, ledger), ..it.clone() };
                Node::new(given.line, Value::Map(pairs(given).iter().map(child).collect()))
            }
            "entry" | "exit" => list(given.line, own_actions(given, version, handlers.after.len())),
            "activities" => {
                let own = items(given).iter().filter(|it| text(it, "type") != Some("xstate.invoke"));
                list(given.line, own.cloned().collect())
            }
            "invoke" => list(given.line, items(given).iter().map(|it| handlers.invocation(it)).collect()),
            _ => given.clone(),
        };
        if !is_empty_list(&value) || !["entry", "exit", "activities", "invoke", "tags"].contains(&&*pair.key)
        {
            config.push(Pair { value, ..pair.clone() });
        }
    }
    config.extend(handlers.into_pairs(node));
    Node::new(node.line, Value::Map(config))
}

/// Without those that XState appends to start and cancel each timer.
fn own_actions(actions: &Rc<Node>, version: Version, timers: usize) -> Vec<Rc<Node>> {
    let mut actions = items(actions).to_vec();
    if version == Version::Four {
        actions.retain(|it| !text(it, "id").or(text(it, "sendId")).is_some_and(|id| id.starts_with(AFTER_4)));
    } else {
        // Version 5 writes nothing of them but their type.
        let is_bare = |it: &&Rc<Node>| matches!(text(it, "type"), Some("xstate.raise" | "xstate.cancel"));
        actions.truncate(actions.len() - actions.iter().rev().take(timers).take_while(is_bare).count());
    }
    actions
}

const AFTER_4: &str = "xstate.after(";
const AFTER_5: &str = "xstate.after.";

/// A state's transitions, by event.
struct Handlers {
    version: Version,
    /// Keyed by delay.
    after: Vec<Pair>,
    on: Vec<Pair>,
    /// Where in `on` each event is, until something claims it.
    unclaimed: HashMap<Rc<str>, usize>,
}

impl Handlers {
    fn of(state: &Node, version: Version) -> Self {
        let id = text(state, "id").unwrap_or_default();
        let (prefix, suffix) = match version {
            Version::Four => (AFTER_4, format!(")#{id}")),
            Version::Five => (AFTER_5, format!(".{id}")),
        };
        let (mut after, mut on) = (Vec::new(), Vec::new());
        for pair in get(state, "on").map(|it| pairs(it)).unwrap_or_default() {
            match pair.key.strip_prefix(prefix).and_then(|it| it.strip_suffix(&suffix)) {
                Some(delay) => after.push(Pair { key: delay.into(), ..pair.clone() }),
                None => on.push(pair.clone()),
            }
        }
        let unclaimed = on.iter().enumerate().map(|(index, pair)| (pair.key.clone(), index)).collect();
        Self { version, after, on, unclaimed }
    }

    /// The transitions on the event that begins with that version's prefix, under the config's `key`.
    fn claim(&mut self, key: &str, [in_4, in_5]: [&str; 2], id: &str) -> Option<Pair> {
        let prefix = if self.version == Version::Four { in_4 } else { in_5 };
        let index = self.unclaimed.remove(&*format!("{prefix}{id}"))?;
        Some(Pair { key: key.into(), ..self.on[index].clone() })
    }

    fn invocation(&mut self, node: &Rc<Node>) -> Rc<Node> {
        let Some(id) = text(node, "id") else { return node.clone() };
        // XState makes up a name for a `src` that is code.
        let is_code = text(node, "src").is_some_and(|it| it.starts_with("xstate.invoke."))
            || get(node, "src").and_then(|it| text(it, "type")).is_some_and(|it| it.contains(":invocation["));
        let mut keys: Vec<_> =
            pairs(node).iter().filter(|it| !is_code || &*it.key != "src").cloned().collect();
        keys.extend(self.claim("onDone", ["done.invoke.", "xstate.done.actor."], id));
        keys.extend(self.claim("onError", ["error.platform.", "xstate.error.actor."], id));
        Node::new(node.line, Value::Map(keys))
    }

    fn into_pairs(mut self, state: &Node) -> Vec<Pair> {
        let id = text(state, "id").unwrap_or_default();
        let mut keys = Vec::from_iter(self.claim("onDone", ["done.state.", "xstate.done.state."], id));
        self.on.retain(|pair| self.unclaimed.contains_key(&pair.key));
        for (key, pairs) in [("after", self.after), ("on", self.on)] {
            if let Some(line) = pairs.first().map(|it| it.line) {
                keys.push(Pair {
                    key: key.into(),
                    line,
                    column: None,
                    value: Node::new(line, Value::Map(pairs)),
                });
            }
        }
        keys
    }
}

fn pairs(node: &Node) -> &[Pair] {
    if let Value::Map(pairs) = &node.value { pairs } else { &[] }
}

fn items(node: &Rc<Node>) -> &[Rc<Node>] {
    if let Value::List(items) = &node.value { items } else { std::slice::from_ref(node) }
}

fn get<'a>(node: &'a Node, key: &str) -> Option<&'a Rc<Node>> {
    pairs(node).iter().find(|pair| &*pair.key == key).map(|pair| &pair.value)
}

fn text<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    if let Value::Scalar(scalar) = &get(node, key)?.value { Some(&scalar.text) } else { None }
}

fn list(line: usize, items: Vec<Rc<Node>>) -> Rc<Node> {
    Node::new(line, Value::List(items))
}

fn is_empty_list(node: &Node) -> bool {
    matches!(&node.value, Value::List(items) if items.is_empty())
}
