//! SCXML's executable content, as actions.

use roxmltree::Node;
use serde_json::{Value as Json, json};

use super::{Converter, script};
use crate::definition::import::draft::put;
use crate::definition::import::ledger::{brief, clip};
use crate::definition::import::writer::{Map, comment};
use crate::definition::import::{error, interval, limit};
use crate::definition::reader::Read;

/// Each `<elseif>` is a level too, and takes one or two of a definition's.
const MAX_BRANCH_DEPTH: usize = 200;
const OWN_PROCESSORS: [&str; 2] = ["http://www.w3.org/TR/scxml/#SCXMLEventProcessor", "scxml"];
const SEND_ATTRIBUTES: &[&str] = &[
    "event",
    "eventexpr",
    "target",
    "targetexpr",
    "type",
    "typeexpr",
    "id",
    "delay",
    "delayexpr",
    "namelist",
];

impl<'a> Converter<'a> {
    pub(super) fn actions(
        &mut self,
        nodes: impl Iterator<Item = Node<'a, 'a>>,
        depth: usize,
    ) -> Read<Vec<Json>> {
        let mut actions = Vec::new();
        for node in nodes.filter(Node::is_element) {
            actions.push(if self.tag(node) == "if" {
                self.branches(node, depth)?
            } else {
                self.action(node)?
            });
        }
        Ok(actions)
    }

    pub(super) fn stand_in(&mut self, node: Node) -> Json {
        let line = self.line(node);
        self.ledger.empty_action(
            line,
            &format!("{}_line_{line}", node.tag_name().name()),
            self.original(node),
        )
    }

    fn action(&mut self, node: Node<'a, 'a>) -> Read<Json> {
        let action = match self.tag(node) {
            "raise" => {
                self.expect_only(node, &["event"]);
                let event = node
                    .attribute("event")
                    .ok_or_else(|| error(self.line(node), "<raise> has no \"event\"".into()))?;
                Some(json!({"raise": self.ledger.sent_event(self.line(node), event)}))
            }
            "send" => self.send(node),
            "cancel" => constant(node, "sendid").flatten().map(|id| json!({"cancel": clip(&id)})),
            _ => None,
        };
        Ok(action.unwrap_or_else(|| self.stand_in(node)))
    }

    fn branches(&mut self, node: Node<'a, 'a>, depth: usize) -> Read<Json> {
        let mut branches = vec![(node, Vec::new())];
        for child in node.children().filter(Node::is_element) {
            match (self.tag(child), branches.last_mut()) {
                ("elseif" | "else", _) | (_, None) => branches.push((child, Vec::new())),
                (_, Some((_, body))) => body.push(child),
            }
        }
        let depth = depth + branches.len();
        if depth > MAX_BRANCH_DEPTH {
            return Err(limit(
                self.line(node),
                format!("branches are nested more than {MAX_BRANCH_DEPTH} deep"),
            ));
        }
        let mut otherwise = Vec::new();
        for (head, body) in branches.into_iter().rev() {
            let then = self.actions(body.into_iter(), depth)?;
            otherwise = self.branch(head, then, otherwise)?;
        }
        Ok(otherwise.remove(0))
    }

    fn branch(&mut self, head: Node<'a, 'a>, then: Vec<Json>, otherwise: Vec<Json>) -> Read<Vec<Json>> {
        self.expect_only(head, &["cond"]);
        let tag = self.tag(head);
        if tag == "else" {
            return Ok(then);
        }
        let cond = head
            .attribute("cond")
            .ok_or_else(|| error(self.line(head), format!("<{tag}> has no \"cond\"")))?;
        let mut keys = Map::from_iter([("if".into(), self.guard(head, cond)), ("then".into(), json!([]))]);
        put(&mut keys, "then", then);
        put(&mut keys, "else", otherwise);
        Ok(vec![keys.into()])
    }

    /// None if script decides what is sent, or if it goes where the engine cannot send.
    fn send(&mut self, node: Node<'a, 'a>) -> Option<Json> {
        let line = self.line(node);
        let (event, target) = (constant(node, "event")??, constant(node, "target")?);
        let is_ours = constant(node, "type")?.is_none_or(|it| OWN_PROCESSORS.contains(&&*it));
        if !is_ours || !matches!(target.as_deref(), None | Some("#_internal" | "#_parent")) {
            return None;
        }
        self.expect_only(node, SEND_ATTRIBUTES);
        let mut keys = Map::from_iter([("event".into(), self.ledger.sent_event(line, &event).into())]);
        self.payload(node, &mut keys, "payload");
        let delay = node.attribute("delay").or(node.attribute("delayexpr")).filter(|it| !it.is_empty());
        let is_internal = target.as_deref() == Some("#_internal") && delay.is_none();
        if !is_internal {
            put(&mut keys, "to", (target.as_deref() == Some("#_parent")).then_some("parent"));
            put(&mut keys, "id", node.attribute("id").filter(|id| !id.is_empty()).map(clip));
        }
        if let Some(original) = delay {
            match constant(node, "delay")
                .flatten()
                .and_then(|it| script::milliseconds(&it))
                .and_then(interval)
            {
                Some(delay) => put(&mut keys, "delay", [delay]),
                None => self.ledger.never_due(line, &mut keys, original),
            }
        }
        let body = if keys.len() == 1 { keys["event"].take() } else { keys.into() };
        Some(if is_internal { json!({"raise": body}) } else { json!({"send": body}) })
    }

    /// Puts the constant part of the node's `namelist`, `<param>` and `<content>` under `key`.
    pub(super) fn payload(&mut self, node: Node<'a, 'a>, keys: &mut Map, key: &str) {
        let mut fields = Map::new();
        let mut content = None;
        let mut left_out: Vec<_> =
            node.attribute("namelist").map(|it| format!("namelist=\"{it}\"")).into_iter().collect();
        for child in node.children().filter(Node::is_element) {
            match (self.tag(child), child.attribute("name"), self.value(child)) {
                ("param", Some(name), Some(value)) if !child.has_attribute("location") => {
                    put(&mut fields, name, [value])
                }
                ("content", _, Some(value)) => content = Some(value),
                _ => left_out.push(self.original(child).to_owned()),
            }
        }
        for original in left_out {
            self.ledger.lose(self.line(node), format!("{} is left out of the {key}", brief(&original)));
            comment(keys, &original);
        }
        let value = content.or((!fields.is_empty()).then(|| fields.into()));
        put(keys, key, value.map(|value| json!({"literal": value})));
    }

    /// The node's `expr` or its text, unless that is script or markup.
    pub(super) fn value(&self, node: Node) -> Option<Json> {
        if let Some(expr) = node.attribute("expr") {
            return script::literal(expr);
        }
        if node.children().any(|child| child.is_element()) {
            return None;
        }
        let text: String = node.children().filter(Node::is_text).filter_map(|child| child.text()).collect();
        let words: Vec<_> = text.split_whitespace().collect();
        // SCXML B.2.1: JSON if it parses, else text with its spaces normalized.
        Some(
            script::json(&text)
                .unwrap_or_else(|| if words.is_empty() { Json::Null } else { words.join(" ").into() }),
        )
    }
}

/// An attribute that has a twin ending in `expr`: `Some(None)` if both are absent, None if it is script.
fn constant(node: Node, name: &str) -> Option<Option<String>> {
    let text = match node.attribute(&*format!("{name}expr")).filter(|it| !it.is_empty()) {
        Some(expr) => Some(script::literal(expr)?.as_str()?.to_owned()),
        None => node.attribute(name).map(str::to_owned),
    };
    Some(text.filter(|it| !it.is_empty()))
}
