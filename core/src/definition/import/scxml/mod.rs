//! W3C SCXML 1.0: the document, its states and its transitions.

mod content;
mod script;
mod xml;

use std::collections::{HashMap, HashSet};

use roxmltree::Node;
use serde_json::{Value as Json, json};

use super::draft::{Arrow, Draft, DraftState, DraftTask, Trigger};
use super::ledger::{Ledger, brief, clip};
use super::writer::{Map, comment};
use super::{check_size, error};
use crate::definition::reader::Read;
use crate::definition::{Diagnostic, did_you_mean};
use crate::statechart::{EventPattern, Kind};

const NAMESPACE: &str = "http://www.w3.org/2005/07/scxml";
const STATES: [&str; 4] = ["state", "parallel", "final", "history"];

struct Converter<'a> {
    xml: &'a str,
    /// Where each line begins in `xml`.
    line_starts: Vec<usize>,
    namespace: Option<&'a str>,
    /// From a state's id to its name.
    names: HashMap<&'a str, String>,
    data: Map,
    count: usize,
    ledger: &'a mut Ledger,
}

pub fn convert(source: &str, ledger: &mut Ledger) -> Read<Draft> {
    // XML allows nothing before its declaration, but a dollar-quoted string often begins with a newline.
    let xml = source.trim_start();
    let skipped = source[..source.len() - xml.len()].matches('\n').count();
    let document = xml::parse(xml, skipped)?;
    let root = document.root_element();
    let mut converter = Converter {
        xml,
        line_starts: std::iter::repeat_n(0, skipped + 1)
            .chain(xml.match_indices('\n').map(|(at, _)| at + 1))
            .collect(),
        namespace: root.tag_name().namespace(),
        names: HashMap::new(),
        data: Map::new(),
        count: 0,
        ledger,
    };
    if root.tag_name().name() != "scxml" {
        let message = format!("the root element is <{}>, not <scxml>", brief(root.tag_name().name()));
        return Err(error(converter.line(root), message));
    }
    converter.name_states(root)?;
    let top = converter.state(root, 0)?;
    Ok(Draft { name: root.attribute("name").map(str::to_owned), data: converter.data, top })
}

impl<'a> Converter<'a> {
    fn line(&self, node: Node) -> usize {
        self.line_starts.partition_point(|&start| start <= node.range().start)
    }

    fn original(&self, node: Node) -> &'a str {
        &self.xml[node.range()]
    }

    /// Empty for an element of another vocabulary.
    fn tag(&self, node: Node<'a, 'a>) -> &'a str {
        let namespace = node.tag_name().namespace();
        if namespace == self.namespace || namespace == Some(NAMESPACE) { node.tag_name().name() } else { "" }
    }

    fn leave_out(&mut self, node: Node) {
        let parent = node.parent_element().map_or("", |parent| parent.tag_name().name());
        let what = format!("element <{}> in <{}> is left out", brief(node.tag_name().name()), brief(parent));
        self.ledger.lose(self.line(node), what);
    }

    /// Names the attributes that are not `known`, and any stray text.
    fn expect_only(&mut self, node: Node, known: &[&str]) {
        let (line, tag) = (self.line(node), node.tag_name().name());
        for attribute in
            node.attributes().filter(|it| it.namespace().is_some() || !known.contains(&it.name()))
        {
            self.ledger
                .lose(line, format!("attribute \"{}\" of <{tag}> is left out", brief(attribute.name())));
        }
        if node
            .children()
            .any(|child| child.is_text() && child.text().is_some_and(|it| !it.trim().is_empty()))
        {
            self.ledger.lose(line, format!("text in <{tag}> is left out"));
        }
    }

    /// Before any state is read, since a transition may point ahead.
    fn name_states(&mut self, root: Node<'a, 'a>) -> Read<()> {
        let mut pending = vec![root];
        let mut seen = HashSet::new();
        while let Some(node) = pending.pop() {
            pending.extend(node.children().rev().filter(|&child| STATES.contains(&self.tag(child))));
            let Some(id) = node.attribute("id").filter(|_| node != root) else { continue };
            if !seen.insert(id) {
                return Err(error(self.line(node), format!("duplicate state \"{}\"", brief(id))));
            }
            let name = self.ledger.state_name(self.line(node), id);
            self.names.insert(id, name);
        }
        Ok(())
    }

    fn targets(&self, node: Node, attribute: &str) -> Read<Vec<String>> {
        let ids = node.attribute(attribute).unwrap_or_default();
        // Some editors allow a space in an id.
        if let Some(name) = self.names.get(ids) {
            return Ok(vec![name.clone()]);
        }
        let name = |id: &str| {
            self.names.get(id).cloned().ok_or_else(|| Diagnostic {
                hint: did_you_mean(id, self.names.keys().copied()),
                ..error(self.line(node), format!("state \"{}\" does not exist", brief(id)))
            })
        };
        ids.split_whitespace().map(name).collect()
    }

    fn state(&mut self, node: Node<'a, 'a>, level: usize) -> Read<DraftState> {
        let line = self.line(node);
        check_size(self.count, level, line)?;
        self.count += 1;
        let has_children = node.children().any(|child| STATES.contains(&self.tag(child)));
        let (kind, attributes): (_, &[&str]) = match self.tag(node) {
            "scxml" => (Kind::Compound, &["initial", "name", "version", "datamodel", "binding"]),
            "final" => (Kind::Final, &["id"]),
            "history" => (Kind::History { deep: self.is_type(node, "deep", "shallow")? }, &["id", "type"]),
            "parallel" if has_children => (Kind::Parallel, &["id"]),
            _ if has_children => (Kind::Compound, &["id", "initial"]),
            _ => (Kind::Atomic, &["id"]),
        };
        self.expect_only(node, attributes);
        if node.attribute("binding") == Some("late") {
            self.ledger.lose(line, "late binding is left out: all data is set at the start".into());
        }
        let name = match node.attribute("id").and_then(|id| self.names.get(id)) {
            _ if level == 0 => String::new(),
            Some(name) => name.clone(),
            None => self.ledger.states.claim(self.tag(node)),
        };
        let initial = if kind == Kind::Compound { self.targets(node, "initial")? } else { Vec::new() };
        let mut state = DraftState { name, line, kind, initial, ..DraftState::default() };
        for child in node.children().filter(Node::is_element) {
            if STATES.contains(&self.tag(child)) {
                state.children.push(self.state(child, level + 1)?);
            } else {
                self.part(&mut state, child)?;
            }
        }
        Ok(state)
    }

    fn part(&mut self, state: &mut DraftState, node: Node<'a, 'a>) -> Read<()> {
        let is_plain = !state.is_history() && state.kind != Kind::Final;
        match self.tag(node) {
            tag @ ("onentry" | "onexit") => {
                self.expect_only(node, &[]);
                let actions = self.actions(node.children(), 0)?;
                if tag == "onentry" { &mut state.entry } else { &mut state.exit }.extend(actions);
            }
            "script" => state.entry.push(self.stand_in(node)),
            "transition" if is_plain => state.arrows.push(self.arrow(node)?),
            "transition" if state.is_history() && state.initial.is_empty() => {
                self.default_transition(state, node)?
            }
            "initial" if state.kind == Kind::Compound && state.initial.is_empty() => {
                self.expect_only(node, &["id"]);
                for child in node.children().filter(Node::is_element) {
                    match self.tag(child) {
                        "transition" if state.initial.is_empty() => self.default_transition(state, child)?,
                        _ => self.leave_out(child),
                    }
                }
            }
            "datamodel" => node.children().filter(Node::is_element).for_each(|data| self.datum(data)),
            "invoke" if is_plain => state.tasks.push(self.invocation(node)),
            "donedata" if state.kind == Kind::Final => self.payload(node, &mut state.notes, "output"),
            _ => self.leave_out(node),
        }
        Ok(())
    }

    fn is_type(&self, node: Node, wanted: &str, default: &str) -> Read<bool> {
        match node.attribute("type") {
            Some(other) if other != wanted && other != default => {
                Err(error(self.line(node), format!("unrecognized type \"{}\"", brief(other)))
                    .hint(format!("Valid values are: {default}, {wanted}.")))
            }
            given => Ok(given == Some(wanted)),
        }
    }

    fn default_transition(&mut self, state: &mut DraftState, node: Node<'a, 'a>) -> Read<()> {
        self.expect_only(node, &["target", "type"]);
        state.initial = self.targets(node, "target")?;
        state.initial_actions.extend(self.actions(node.children(), 0)?);
        Ok(())
    }

    fn arrow(&mut self, node: Node<'a, 'a>) -> Read<Arrow> {
        self.expect_only(node, &["event", "cond", "target", "type"]);
        let events: Vec<_> =
            node.attribute("event").unwrap_or_default().split_whitespace().map(descriptor).collect();
        Ok(Arrow {
            line: self.line(node),
            trigger: if events.is_empty() { Trigger::Always } else { Trigger::Events(events) },
            guard: node
                .attribute("cond")
                .filter(|it| !it.trim().is_empty())
                .map(|cond| self.guard(node, cond)),
            targets: self.targets(node, "target")?,
            actions: self.actions(node.children(), 0)?,
            internal: self.is_type(node, "internal", "external")?,
            description: None,
        })
    }

    fn guard(&mut self, node: Node, cond: &str) -> Json {
        let line = self.line(node);
        script::condition(cond, &self.names)
            .unwrap_or_else(|| self.ledger.false_guard(line, &format!("cond_line_{line}"), cond))
    }

    fn datum(&mut self, node: Node<'a, 'a>) {
        let Some(id) = node.attribute("id").filter(|_| self.tag(node) == "data") else {
            return self.leave_out(node);
        };
        let value = self.value(node).filter(|_| !node.has_attribute("src"));
        if value.is_none() {
            self.ledger.lose(
                self.line(node),
                format!("data \"{}\" is not a constant, and starts as null", brief(id)),
            );
            let original = self.original(node);
            comment(&mut self.data, original);
        }
        if self.data.insert(id.to_owned(), value.unwrap_or_default()).is_some() {
            self.ledger.lose(
                self.line(node),
                format!("data \"{}\" is declared again, and keeps only its last value", brief(id)),
            );
        }
    }

    fn invocation(&mut self, node: Node<'a, 'a>) -> DraftTask {
        let queue =
            ["src", "id", "type"].iter().find_map(|key| node.attribute(*key).filter(|it| !it.is_empty()));
        let queue = clip(queue.unwrap_or("invoke"));
        let what = format!("{} is only a task on queue \"{queue}\"", brief(self.original(node)));
        self.ledger.lose(self.line(node), what);
        let mut keys = Map::new();
        comment(&mut keys, self.original(node));
        keys.insert("queue".into(), json!(queue));
        DraftTask { id: node.attribute("id").map(str::to_owned), keys, arrows: Vec::new() }
    }
}

/// SCXML 3.12.1: `a`, `a.` and `a.*` all match by prefix.
fn descriptor(text: &str) -> EventPattern {
    match text.strip_suffix(".*").unwrap_or(text).trim_end_matches('.') {
        "" | "*" => EventPattern::Any,
        prefix => EventPattern::Family(prefix.to_owned()),
    }
}
