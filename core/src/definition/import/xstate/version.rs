//! A machine does not say which XState it is for, but its keys often show it.

use super::tree::Tree;
use crate::definition::field::{Field, Keys};

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    Four,
    Five,
}

/// Only version 4 reads these, so they decide even beside keys of version 5.
const STATE_KEYS_OF_4: &[&str] = &[
    "key",
    "onEntry",
    "onExit",
    "activities",
    "parallel",
    "data",
    "strict",
    "schema",
    "tsTypes",
    "predictableActionArguments",
    "preserveActionOrder",
];
const INNER_KEYS_OF_4: &[&str] = &["cond", "in", "internal", "data", "autoForward"];
const KEYS_OF_5: &[&str] = &["guard", "reenter", "input", "output", "types", "systemId", "onSnapshot"];

pub fn detect(tree: &Tree) -> Option<Version> {
    let has_any = |keys: &Keys, wanted: &[&str]| wanted.iter().any(|key| keys.get(key).is_some());
    let mut version = None;
    for (index, node) in tree.nodes.iter().enumerate() {
        let keys = &node.keys;
        let inner = transitions_and_invocations(keys);
        let has_old_form = keys.get("on").is_some_and(|on| !on.is_map() || keys_of(on).get("").is_some())
            || keys.get("after").is_some_and(|after| !after.is_map())
            || keys.get("history").is_some_and(|history| history.as_bool() == Some(true))
            || index == 0 && names_a_child_without_a_dot(keys);
        if has_old_form
            || has_any(keys, STATE_KEYS_OF_4)
            || inner.iter().any(|it| has_any(it, INNER_KEYS_OF_4))
        {
            return Some(Version::Four);
        }
        if inner.iter().chain([keys]).any(|it| has_any(it, KEYS_OF_5)) {
            version = Some(Version::Five);
        }
    }
    version
}

fn keys_of<'a>(field: &Field<'a>) -> Keys<'a> {
    Keys(field.entries("").unwrap_or_default())
}

fn values<'a>(keys: &Keys<'a>, key: &str) -> impl Iterator<Item = Field<'a>> + use<'a> {
    keys.get(key).map(keys_of).unwrap_or_default().0.into_iter().flat_map(|entry| entry.value.items())
}

fn transitions_and_invocations<'a>(keys: &Keys<'a>) -> Vec<Keys<'a>> {
    let listed = |keys: &Keys<'a>, names: &[&str]| -> Vec<Keys<'a>> {
        names.iter().filter_map(|name| keys.get(name)).flat_map(Field::items).map(|it| keys_of(&it)).collect()
    };
    let mut found = listed(keys, &["always", "onDone", "invoke"]);
    found.extend(listed(keys, &["invoke"]).iter().flat_map(|it| listed(it, &["onDone", "onError"])));
    found.extend(values(keys, "on").chain(values(keys, "after")).map(|it| keys_of(&it)));
    found
}

/// Version 5 refuses that on the machine itself.
fn names_a_child_without_a_dot(machine: &Keys) -> bool {
    values(machine, "on").any(|transition| {
        let target = keys_of(&transition).get("target").cloned().unwrap_or(transition);
        target.text("").is_ok_and(|text| !text.is_empty() && !text.starts_with(['.', '#']))
    })
}
