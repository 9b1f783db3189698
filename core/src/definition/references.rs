//! The top level's named guards and actions, which may refer to each other in any order but not in a
//! circle.

use super::field::{Entry, Keys, check_name};
use super::reader::{Read, Reader};
use super::{Action, Diagnostic, Effect, Guard, Named, Severity};
use crate::statechart::{BlockId, GuardId};

/// Bounds the stack that running them needs.
const MAX_DEPTH: usize = 256;

impl Reader {
    pub(super) fn named_code(&mut self, top: &Keys) {
        let guards = self.named_entries(top, "guards");
        let actions = self.named_entries(top, "actions");
        for entry in &guards {
            self.named_guards.insert(entry.key.clone(), GuardId(self.code.guards.len()));
            self.code.guards.push(declared(entry, Guard::Always(false)));
        }
        for entry in &actions {
            self.named_actions.insert(entry.key.clone(), BlockId(self.code.blocks.len()));
            self.code.blocks.push(declared(entry, Vec::new()));
        }
        for entry in &guards {
            if let Some(body) = self.optional(Some(&entry.value), Self::guard_body) {
                self.code.guards[self.named_guards[entry.key].0].body = body;
            }
        }
        for entry in &actions {
            let body = self.actions(&entry.value);
            self.code.blocks[self.named_actions[entry.key].0].body = body;
        }
    }

    fn named_entries<'a>(&mut self, top: &Keys<'a>, key: &str) -> Vec<Entry<'a>> {
        let entries =
            self.optional(top.get(key), |_, field| field.entries(&format!("a map of names to {key}")));
        let mut entries = entries.unwrap_or_default();
        entries.retain(|entry| self.keep(check_name(entry.key, &entry.key_place)).is_some());
        entries
    }

    pub(super) fn check_references(&mut self, on_step: Option<BlockId>) {
        self.keep(check_depths(&self.code.guards, "guard", inner_guards));
        self.keep(check_depths(&self.code.blocks, "action", |actions| inner_blocks(actions)));
        if let Some(block) = on_step.filter(|&block| self.raises(block)) {
            let fault =
                Diagnostic::error(&self.code.blocks[block.0].place, "\"on_step\" cannot raise an event");
            self.report(fault.hint("It runs when the step is over. Use \"send\" instead."));
        }
    }

    fn raises(&self, block: BlockId) -> bool {
        let mut seen = vec![false; self.code.blocks.len()];
        let mut pending = vec![block.0];
        while let Some(index) = pending.pop() {
            let actions = &self.code.blocks[index].body;
            if actions.iter().any(|action| matches!(action.effect, Effect::Raise { .. })) {
                return true;
            }
            pending.extend(
                inner_blocks(actions).into_iter().filter(|&it| !std::mem::replace(&mut seen[it], true)),
            );
        }
        false
    }
}

fn declared<T>(entry: &Entry, body: T) -> Named<T> {
    Named { name: Some(entry.key.to_string()), place: entry.key_place.clone(), body }
}

fn inner_guards(guard: &Guard) -> Vec<usize> {
    match guard {
        Guard::Not(inner) => vec![inner.0],
        Guard::Any(inner) | Guard::All(inner) => inner.iter().map(|id| id.0).collect(),
        Guard::Always(_) | Guard::Sql(_) | Guard::In(_) | Guard::Code(_) => Vec::new(),
    }
}

fn inner_blocks(actions: &[Action]) -> Vec<usize> {
    let inner = actions.iter().flat_map(|action| match action.effect {
        Effect::Call(block) => [Some(block), None],
        Effect::If { then, otherwise, .. } => [then, otherwise],
        _ => [None, None],
    });
    inner.flatten().map(|block| block.0).collect()
}

#[derive(Clone, Copy)]
enum Visit {
    Never,
    UnderWay,
    Height(usize),
}

fn check_depths<T>(table: &[Named<T>], kind: &str, inner: impl Fn(&T) -> Vec<usize>) -> Read<()> {
    let mut walk = Walk { table, kind, inner: &inner, visits: vec![Visit::Never; table.len()] };
    (0..table.len()).try_for_each(|index| walk.height(index, 0).map(drop))
}

struct Walk<'a, T> {
    table: &'a [Named<T>],
    kind: &'a str,
    inner: &'a dyn Fn(&T) -> Vec<usize>,
    visits: Vec<Visit>,
}

impl<T> Walk<'_, T> {
    fn height(&mut self, index: usize, depth: usize) -> Read<usize> {
        let (item, kind) = (&self.table[index], self.kind);
        let known = match self.visits[index] {
            Visit::Never => None,
            Visit::Height(height) => Some(height),
            Visit::UnderWay => {
                let name = item.name.as_deref().unwrap_or_default();
                return Err(Diagnostic::error(&item.place, format!("{kind} \"{name}\" refers to itself")));
            }
        };
        if depth + known.unwrap_or(0) > MAX_DEPTH {
            let message = format!("{kind}s refer to each other more than {MAX_DEPTH} deep");
            return Err(Diagnostic::new(Severity::Limit, &item.place, message));
        }
        if let Some(height) = known {
            return Ok(height);
        }
        self.visits[index] = Visit::UnderWay;
        let mut height = 0;
        for inner in (self.inner)(&item.body) {
            height = height.max(1 + self.height(inner, depth + 1)?);
        }
        self.visits[index] = Visit::Height(height);
        Ok(height)
    }
}
