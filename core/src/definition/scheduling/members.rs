//! A group's members, and what each needs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::check_length;
use crate::definition::field::{Field, Keys};
use crate::definition::reader::{Read, Reader};
use crate::definition::{Diagnostic, Place, Severity};

const MAX_MEMBERS: usize = 10_000;
/// One name may stand for thousands of members, so the size of the text does not bound these.
const MAX_NEEDS: usize = 1_000_000;
const MAX_SHOWN_IN_CYCLE: usize = 10;

#[derive(Clone, Debug)]
pub struct Member {
    pub target: Target,
    /// Indexes of members, ascending. They form no cycle.
    pub needs: Vec<usize>,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// With no row, every row of its table.
    Workflow {
        name: String,
        row: Option<String>,
    },
    Group(String),
}

impl Target {
    pub fn name(&self) -> &str {
        let (Self::Workflow { name, .. } | Self::Group(name)) = self;
        name
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Workflow { name, row: None } => write!(out, "workflow \"{name}\""),
            Self::Workflow { name, row: Some(row) } => write!(out, "row \"{row}\" of workflow \"{name}\""),
            Self::Group(name) => write!(out, "group \"{name}\""),
        }
    }
}

/// The members that share a name.
#[derive(Default)]
struct Namesakes {
    group: Option<usize>,
    /// Either one entry without a row, or entries with rows.
    rows: BTreeMap<Option<String>, usize>,
}

#[derive(Default)]
struct Roster(BTreeMap<String, Namesakes>);

impl Roster {
    fn add(&mut self, target: &Target, index: usize, item: &Field) -> Read<()> {
        let namesakes = self.0.entry(target.name().to_owned()).or_default();
        let duplicate = || item.error(format!("{target} is a member more than once"));
        match target {
            Target::Group(_) if namesakes.group.is_some() => return Err(duplicate()),
            Target::Group(_) => namesakes.group = Some(index),
            Target::Workflow { row, .. } => {
                let rows = &mut namesakes.rows;
                if rows.contains_key(row) {
                    return Err(duplicate());
                }
                if rows.contains_key(&None) || (row.is_none() && !rows.is_empty()) {
                    return Err(
                        duplicate().hint("A workflow without a \"row\" stands for every row of its table.")
                    );
                }
                rows.insert(row.clone(), index);
            }
        }
        Ok(())
    }

    /// The members that one item of `needs` stands for.
    fn find(&self, reader: &mut Reader, need: &Field) -> Read<Vec<usize>> {
        if !need.is_map() {
            let name = need.name("a member's name")?;
            let found = self.0.get(name).map(|it| it.rows.values().chain(&it.group).copied().collect());
            return found.ok_or_else(|| self.unknown(reader, need, &format!("\"{name}\""), name));
        }
        let keys = reader.keys(need, "a need", &["workflow", "row", "group"])?;
        let target = target(&keys, need, "need")?;
        let found: Vec<_> = match (&target, self.0.get(target.name())) {
            (_, None) => Vec::new(),
            (Target::Group(_), Some(it)) => it.group.into_iter().collect(),
            (Target::Workflow { row: None, .. }, Some(it)) => it.rows.values().copied().collect(),
            (Target::Workflow { row, .. }, Some(it)) => it.rows.get(row).into_iter().copied().collect(),
        };
        if found.is_empty() {
            return Err(self.unknown_target(reader, need, &target));
        }
        Ok(found)
    }

    fn unknown(&self, reader: &Reader, need: &Field, what: &str, name: &str) -> Diagnostic {
        let others = self.0.keys().map(String::as_str).filter(|other| *other != name);
        let hint = reader.suggestion(name, others).unwrap_or_else(|| "Add it to \"members\".".to_owned());
        need.error(format!("needed {what} is not a member of the group")).hint(hint)
    }

    fn unknown_target(&self, reader: &Reader, need: &Field, target: &Target) -> Diagnostic {
        let fault = self.unknown(reader, need, &target.to_string(), target.name());
        let (Target::Workflow { row: Some(row), .. }, Some(it)) = (target, self.0.get(target.name())) else {
            return fault;
        };
        if it.rows.contains_key(&None) {
            return fault.hint("List the workflow's rows as members one by one, or need the whole workflow.");
        }
        let hint = reader.suggestion(row, it.rows.keys().flatten().map(String::as_str));
        Diagnostic { hint: hint.or(fault.hint), ..fault }
    }
}

pub(super) fn members(reader: &mut Reader, list: &Field, group: &str) -> Read<Vec<Member>> {
    check_length(list, MAX_MEMBERS, "members")?;
    if list.items().is_empty() {
        return Err(list.error("group has no members"));
    }
    let mut roster = Roster::default();
    let mut members = Vec::new();
    let needs = reader.each(list, |reader, item| {
        let (target, needs) = if item.is_map() {
            let keys =
                reader.keys(item, "a member", &["workflow", "row", "group", "needs", "description"])?;
            (target(&keys, item, "member")?, keys.get("needs").cloned())
        } else {
            (Target::Workflow { name: item.name("a member")?.to_owned(), row: None }, None)
        };
        if matches!(&target, Target::Group(name) if name == group) {
            return Err(item.error(format!("{target} cannot be a member of itself")));
        }
        roster.add(&target, members.len(), item)?;
        members.push(Member { target, needs: Vec::new(), place: item.place.clone() });
        Ok(needs)
    });

    let mut total = 0;
    for (member, needs) in members.iter_mut().zip(&needs) {
        let mut needed = BTreeSet::new();
        for need in needs.iter().flat_map(Field::items) {
            let found =
                reader.optional(Some(&need), |reader, need| roster.find(reader, need)).unwrap_or_default();
            total += found.len();
            if total > MAX_NEEDS {
                let message = format!("members have more than {MAX_NEEDS} needs in all");
                return Err(Diagnostic::new(Severity::Limit, &need.place, message));
            }
            needed.extend(found);
        }
        member.needs = needed.into_iter().collect();
    }
    match find_cycle(&members) {
        Some(cycle) => Err(cycle_error(&members, &cycle, needs[cycle[0]].as_ref().unwrap_or(list))),
        None => Ok(members),
    }
}

fn target(keys: &Keys, item: &Field, what: &str) -> Read<Target> {
    match (keys.get("workflow"), keys.get("group"), keys.get("row")) {
        (Some(workflow), None, row) => Ok(Target::Workflow {
            name: workflow.name("a workflow's name")?.to_owned(),
            row: row.map(|row| row.name("a row's name")).transpose()?.map(str::to_owned),
        }),
        (None, Some(group), None) => Ok(Target::Group(group.name("a group's name")?.to_owned())),
        (None, Some(_), Some(row)) => {
            Err(row.error(format!("{what} cannot have both \"group\" and \"row\"")))
        }
        (Some(_), Some(_), _) => {
            Err(item.error(format!("{what} cannot have both \"workflow\" and \"group\"")))
        }
        (None, None, _) => Err(item.error(format!("{what} has no \"workflow\" or \"group\""))),
    }
}

/// Members that each need the next, and the last the first. No recursion, as a chain may be long.
fn find_cycle(members: &[Member]) -> Option<Vec<usize>> {
    let mut unexplored: Vec<_> = members.iter().map(|member| member.needs.iter()).collect();
    let mut on_path = vec![false; members.len()];
    for start in 0..members.len() {
        let mut path = vec![start];
        while let Some(&member) = path.last() {
            on_path[member] = true;
            match unexplored[member].next() {
                Some(&need) if on_path[need] => {
                    return Some(path.into_iter().skip_while(|&it| it != need).collect());
                }
                Some(&need) => path.push(need),
                None => {
                    on_path[member] = false;
                    path.pop();
                }
            }
        }
    }
    None
}

fn cycle_error(members: &[Member], cycle: &[usize], needs: &Field) -> Diagnostic {
    let first = &members[cycle[0]].target;
    if cycle.len() == 1 {
        let fault = needs.error(format!("needs form a cycle: {first} needs itself"));
        return fault
            .hint("A name means every member that has it. For one row, write {workflow: ..., row: ...}.");
    }
    let mut shown: Vec<_> = cycle[1..]
        .iter()
        .take(MAX_SHOWN_IN_CYCLE)
        .map(|&member| members[member].target.to_string())
        .collect();
    if cycle.len() - 1 > shown.len() {
        shown.push("...".to_owned());
    }
    shown.push(first.to_string());
    let fault = needs.error(format!("needs form a cycle: {first} needs {}", shown.join(", which needs ")));
    fault.hint("None of them could ever start. Remove one of these needs.")
}
