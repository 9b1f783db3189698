//! Graphviz's DOT. An edge cannot end on a cluster, so a state with children is a cluster together with
//! two nodes: its name at the top, where arrows arrive, and an invisible foot, from which they leave. Dot
//! puts a label halfway between an edge's nodes, so one that left from the top would be stranded inside.

use std::collections::BTreeSet;

use super::captions::Figure;
use super::{ACTIVE_FILL, ACTIVE_PARENT_FILL, ACTIVE_STROKE, Drawing, Page};
use crate::statechart::{Chart, Kind, StateId};

/// Graphviz 2 refuses a quoted string of more than 16 kB, but joins several.
const MAX_STRING_BYTES: usize = 8000;

pub fn write(drawing: &Drawing, page: &mut Page) {
    let exits = &Exits::of(drawing);
    page.line(0, &format!("digraph {} {{", quote(drawing.figures[StateId::ROOT.0].name)));
    page.line(1, "graph [compound=true, fontname=Helvetica]");
    page.line(1, "node [shape=box, style=rounded, fontname=Helvetica, fontsize=12]");
    page.line(1, "edge [fontname=Helvetica, fontsize=10]");
    if drawing.frames_top_level() {
        state(drawing, exits, page, StateId::ROOT, 1);
    } else {
        page.line(1, "s0 [shape=point, width=0.15]");
        children(drawing, exits, page, StateId::ROOT, 1);
    }
    for source in drawing.chart.ids() {
        default_entries(drawing, exits, page, source);
        for arrow in &drawing.figures[source.0].arrows {
            let mut attributes = vec![format!("label={}", quote(&format!(" {} ", arrow.label)))];
            attributes.extend(drawing.chart[source].is_history().then(|| "style=dashed".to_owned()));
            if exits.is_return(drawing.chart, source, arrow.target) {
                attributes.push("dir=back".to_owned());
                edge(drawing, exits, page, arrow.target, source, attributes);
            } else {
                edge(drawing, exits, page, source, arrow.target, attributes);
            }
        }
    }
    for id in drawing.chart.ids().filter(|&id| exits.has_foot(id)) {
        keep_foot_down(drawing, exits, page, id);
    }
    page.line(0, "}");
}

fn state(drawing: &Drawing, exits: &Exits, page: &mut Page, id: StateId, depth: usize) {
    let (chart, figure) = (drawing.chart, &drawing.figures[id.0]);
    let label = label(figure);
    let is_region = chart[id].parent.is_some_and(|parent| chart[parent].kind == Kind::Parallel);
    let is_active = drawing.active.contains(&id);
    let dashed = if is_region && !chart[id].is_history() { ",dashed" } else { "" };
    let mut look = vec![format!("style=\"rounded{dashed}{}\"", if is_active { ",filled" } else { "" })];
    if is_active {
        let fill = if chart[id].is_leaf() { ACTIVE_FILL } else { ACTIVE_PARENT_FILL };
        look.push(format!("class=active, fillcolor=\"{fill}\", color=\"{ACTIVE_STROKE}\", penwidth=2"));
    }
    if chart[id].children.is_empty() {
        look.extend(match chart[id].kind {
            Kind::Final => Some("peripheries=2".to_owned()),
            Kind::Choice => Some("shape=diamond".to_owned()),
            Kind::History { .. } => Some("shape=ellipse".to_owned()),
            _ => None,
        });
        return page.line(depth, &format!("s{} [{label}, {}]", id.0, look.join(", ")));
    }
    // A cluster inherits whatever it does not set from the cluster around it.
    look.extend((!is_active).then(|| "class=\"\", color=black, penwidth=1".to_owned()));
    page.line(depth, &format!("subgraph cluster_s{} {{", id.0));
    page.line(depth + 1, &format!("graph [{}]", look.join(", ")));
    page.line(depth + 1, &format!("s{} [{label}, shape=plaintext]", id.0));
    children(drawing, exits, page, id, depth + 1);
    if exits.has_foot(id) {
        page.line(depth + 1, &format!("s{}_foot [shape=point, style=invis]", id.0));
    }
    page.line(depth, "}");
}

fn children(drawing: &Drawing, exits: &Exits, page: &mut Page, id: StateId, depth: usize) {
    for &child in drawing.chart[id].children.iter().chain(&drawing.chart[id].histories) {
        state(drawing, exits, page, child, depth);
    }
}

/// These edges also keep a cluster's name above its children.
fn default_entries(drawing: &Drawing, exits: &Exits, page: &mut Page, id: StateId) {
    let state = &drawing.chart[id];
    let (targets, look) = match state.kind {
        Kind::Parallel => (&state.children, "style=invis"),
        Kind::Compound if id == StateId::ROOT && !drawing.frames_top_level() => {
            (&state.initial, "dir=forward")
        }
        Kind::Compound => (&state.initial, "dir=both, arrowtail=dot"),
        _ => return,
    };
    targets.iter().for_each(|&target| edge(drawing, exits, page, id, target, vec![look.to_owned()]));
}

/// An edge can stop at a cluster's border only if its other end is outside.
fn stops_at_border(chart: &Chart, end: StateId, other_end: StateId) -> bool {
    !chart[end].children.is_empty() && !chart.subtree(end).contains(&other_end)
}

/// For each state, by number, the targets of the arrows that leave its cluster's border.
struct Exits(Vec<BTreeSet<StateId>>);

impl Exits {
    fn of(drawing: &Drawing) -> Self {
        let exits = |id: StateId| {
            let targets = drawing.figures[id.0].arrows.iter().map(|arrow| arrow.target);
            targets.filter(|&target| stops_at_border(drawing.chart, id, target)).collect()
        };
        Self(drawing.chart.ids().map(exits).collect())
    }

    fn has_foot(&self, id: StateId) -> bool {
        !self.0[id.0].is_empty()
    }

    /// Whether an arrow leads back into an earlier cluster that exits to its source. It is written
    /// backwards, or dot would break the cycle at an edge of its own choice, and lift the foot.
    fn is_return(&self, chart: &Chart, source: StateId, target: StateId) -> bool {
        source > target && chart.lineage(target).any(|id| self.0[id.0].contains(&source))
    }
}

/// Below each child, and below the children of those that have no foot of their own.
fn keep_foot_down(drawing: &Drawing, exits: &Exits, page: &mut Page, id: StateId) {
    let mut pending = drawing.chart[id].children.clone();
    while let Some(above) = pending.pop() {
        let end = if exits.has_foot(above) {
            "_foot"
        } else {
            pending.extend(&drawing.chart[above].children);
            ""
        };
        page.line(1, &format!("s{}{end} -> s{}_foot [style=invis]", above.0, id.0));
    }
}

fn edge(
    drawing: &Drawing,
    exits: &Exits,
    page: &mut Page,
    source: StateId,
    target: StateId,
    mut attributes: Vec<String>,
) {
    let leaves = stops_at_border(drawing.chart, source, target);
    let arrives = stops_at_border(drawing.chart, target, source);
    attributes.extend(leaves.then(|| format!("ltail=cluster_s{}", source.0)));
    attributes.extend(arrives.then(|| format!("lhead=cluster_s{}", target.0)));
    let end = if leaves && exits.has_foot(source) { "_foot" } else { "" };
    page.line(1, &format!("s{}{end} -> s{} [{}]", source.0, target.0, attributes.join(", ")));
}

/// Only an HTML label can set the name apart from the lines under it.
fn label(figure: &Figure) -> String {
    let details = figure.details.iter().map(|it| format!("<br/><font point-size=\"10\">{}</font>", html(it)));
    format!("label=<<b>{}</b>{}>", html(figure.name), details.collect::<String>())
}

fn html(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            // Graphviz 2 also stumbles over a lone "]".
            '&' | '<' | '>' | ']' => escaped.push_str(&format!("&#{};", u32::from(character))),
            '\\' => escaped.push_str("\\\\"),
            // XML has no such characters.
            _ if character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}') => escaped.push(' '),
            _ => escaped.push(character),
        }
    }
    escaped
}

fn quote(text: &str) -> String {
    let (mut quoted, mut piece_start) = (String::from('"'), 0);
    for character in text.chars() {
        if quoted.len() - piece_start > MAX_STRING_BYTES {
            quoted.push_str("\" + \"");
            piece_start = quoted.len();
        }
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            // Graphviz reads HTML's entities even in a plain label.
            '&' => quoted.push_str("&amp;"),
            _ if character.is_control() => quoted.push(' '),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}
