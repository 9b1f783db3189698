//! A machine's state nodes, and the ways in which XState refers to one.

use std::collections::HashMap;

use crate::definition::field::{Field, Keys};
use crate::definition::import::check_size;
use crate::definition::import::ledger::{Ledger, brief};
use crate::definition::reader::{Read, word};
use crate::definition::{Diagnostic, did_you_mean};
use crate::statechart::Kind;

/// Nodes are numbered in document order.
pub const ROOT: usize = 0;

pub struct StateNode<'a> {
    pub name: String,
    pub line: usize,
    pub kind: Kind,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub keys: Keys<'a>,
}

#[derive(Default)]
pub struct Tree<'a> {
    pub nodes: Vec<StateNode<'a>>,
    pub machine_id: Option<&'a str>,
    by_key: HashMap<(usize, &'a str), usize>,
    by_id: HashMap<&'a str, usize>,
}

#[derive(strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
enum Type {
    Atomic,
    Compound,
    Parallel,
    Final,
    History,
}

impl<'a> Tree<'a> {
    pub fn new(machine: &Field<'a>, ledger: &mut Ledger) -> Read<Self> {
        let mut tree = Self::default();
        tree.add(machine, None, "", 0, ledger)?;
        let root = &tree.nodes[ROOT];
        if root.children.is_empty() {
            return Err(machine.error("machine has no \"states\""));
        }
        tree.machine_id =
            root.keys.get("id").or(root.keys.get("key")).map(|id| id.text("an id")).transpose()?;
        tree.by_id.entry(tree.machine_id.unwrap_or("(machine)")).or_insert(ROOT);
        Ok(tree)
    }

    fn add(
        &mut self,
        field: &Field<'a>,
        parent: Option<usize>,
        path: &str,
        level: usize,
        ledger: &mut Ledger,
    ) -> Read<()> {
        let (index, line) = (self.nodes.len(), field.place.line);
        check_size(index, level, line)?;
        let keys = Keys(field.entries("a state as a map")?);
        let children = keys
            .get("states")
            .map(|it| it.entries("a map of names to states"))
            .transpose()?
            .unwrap_or_default();
        if let Some(id) = keys.get("id") {
            self.by_id.insert(id.text("an id")?, index);
        }
        let name = if parent.is_some() { ledger.state_name(line, path) } else { String::new() };
        let kind = kind(&keys, !children.is_empty())?;
        self.nodes.push(StateNode { name, line, kind, parent, children: Vec::new(), keys });
        if parent.is_some() && matches!(kind, Kind::Final | Kind::History { .. }) && !children.is_empty() {
            let name = &self.nodes[index].name;
            ledger.lose(
                line,
                format!("the states inside \"{name}\" are left out, and a transition to one leads to it"),
            );
            return self.absorb(index, field);
        }
        for child in children {
            let next = self.nodes.len();
            self.nodes[index].children.push(next);
            self.by_key.insert((index, child.key), next);
            let path = if index == ROOT {
                child.key.to_string()
            } else {
                format!("{}.{}", self.nodes[index].name, child.key)
            };
            self.add(&child.value, Some(index), &path, level + 1, ledger)?;
        }
        Ok(())
    }

    /// Gives a node the ids of the states inside it.
    fn absorb(&mut self, node: usize, state: &Field<'a>) -> Read<()> {
        let keys = Keys(state.entries("a state as a map")?);
        if let Some(id) = keys.get("id") {
            self.by_id.insert(id.text("an id")?, node);
        }
        let inner = keys.get("states").map(|it| it.entries("a map of names to states")).transpose()?;
        inner.iter().flatten().try_for_each(|child| {
            self.by_key.insert((node, child.key), node);
            self.absorb(node, &child.value)
        })
    }

    /// The node, then its ancestors.
    pub fn lineage(&self, node: usize) -> impl Iterator<Item = usize> {
        crate::interrupts::checkpoint();
        std::iter::successors(Some(node), |&node| self.nodes[node].parent)
    }

    pub fn is_within(&self, node: usize, outer: usize) -> bool {
        self.lineage(node).any(|it| it == outer)
    }

    pub fn names(&self, nodes: &[usize]) -> Vec<String> {
        nodes.iter().map(|&node| self.nodes[node].name.clone()).collect()
    }

    /// Follows keys that are joined by dots, where `\.` is a dot within a key.
    pub fn descend(&self, from: usize, path: &str) -> Option<usize> {
        let child = |node: usize, key: &str| self.by_key.get(&(node, key)).copied();
        let by_steps = || {
            let path = path.replace("\\.", "\0");
            path.split('.')
                .take_while(|key| !key.is_empty())
                .try_fold(from, |node, key| child(node, &key.replace('\0', ".")))
        };
        by_steps().or_else(|| child(from, path))
    }

    pub fn child(&self, node: usize, key: &str) -> Option<usize> {
        self.by_key.get(&(node, key)).copied()
    }

    /// An id, perhaps with a path after it.
    pub fn by_id(&self, text: &str) -> Option<usize> {
        let with_path = |(at, _)| self.descend(*self.by_id.get(&text[..at])?, &text[at + 1..]);
        // The cap keeps a text that is all dots from taking quadratic time.
        self.by_id.get(text).copied().or_else(|| text.match_indices('.').take(100).find_map(with_path))
    }

    /// `#id`, `.child` or `sibling`, as seen from `source`.
    pub fn target(&self, source: usize, field: &Field) -> Read<usize> {
        let text = field.text("a target")?;
        let scope = self.nodes[source].parent.unwrap_or(ROOT);
        let found = match (text.strip_prefix('#'), text.strip_prefix('.')) {
            (Some(id), _) => self.by_id(id),
            (_, Some(path)) => self.descend(source, path),
            _ => self.descend(scope, text),
        };
        found.or_else(|| self.child(scope, text)).ok_or_else(|| self.unknown(scope, field, text))
    }

    pub fn unknown(&self, scope: usize, field: &Field, text: &str) -> Diagnostic {
        let keys = self.by_key.keys().filter(|(parent, _)| *parent == scope).map(|(_, key)| *key);
        Diagnostic {
            hint: did_you_mean(text, keys),
            ..field.error(format!("state \"{}\" does not exist", brief(text)))
        }
    }
}

fn kind(keys: &Keys, has_children: bool) -> Read<Kind> {
    let is_set = |key| keys.get(key).is_some_and(|field| field.as_bool() != Some(false));
    let deep = keys.get("history").is_some_and(|field| field.text("").is_ok_and(|it| it == "deep"));
    Ok(match keys.get("type").map(|field| word(field, "state type")).transpose()? {
        Some(Type::Final) => Kind::Final,
        Some(Type::History) => Kind::History { deep },
        None if !has_children && is_set("history") => Kind::History { deep },
        _ if !has_children => Kind::Atomic,
        Some(Type::Parallel) => Kind::Parallel,
        None if is_set("parallel") => Kind::Parallel,
        Some(Type::Atomic | Type::Compound) | None => Kind::Compound,
    })
}
