//! A definition as the text of a diagram. States go by their numbers there, so that users' text stands
//! only in labels, where each format escapes it.

mod captions;
mod dot;
mod json;
mod mermaid;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use captions::describe_guard;
pub use json::chart_as_json;

use self::captions::{Figure, figure};
use super::Definition;
use crate::statechart::{Chart, Kind, StateId};

const ACTIVE_FILL: &str = "#ffe08a";
/// Paler, so that the active leaves stand out against their ancestors.
const ACTIVE_PARENT_FILL: &str = "#fff8e1";
const ACTIVE_STROKE: &str = "#b45309";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum DiagramFormat {
    Mermaid,
    Dot,
}

/// Marks the states in `active` and their ancestors.
pub fn draw(definition: &Definition, format: DiagramFormat, active: &BTreeSet<StateId>) -> String {
    let chart = &definition.chart;
    let drawing = Drawing {
        chart,
        figures: chart.ids().map(|id| figure(definition, id)).collect(),
        active: active.iter().flat_map(|&id| chart.lineage(id)).filter(|&id| id != StateId::ROOT).collect(),
    };
    let mut page = Page::default();
    match format {
        DiagramFormat::Mermaid => mermaid::write(&drawing, &mut page),
        DiagramFormat::Dot => dot::write(&drawing, &mut page),
    }
    page.text
}

struct Drawing<'a> {
    chart: &'a Chart,
    /// By state number.
    figures: Vec<Figure<'a>>,
    active: BTreeSet<StateId>,
}

impl Drawing<'_> {
    /// The top level gets a frame only if there is something to attach to it.
    fn frames_top_level(&self) -> bool {
        let top = &self.figures[StateId::ROOT.0];
        self.chart[StateId::ROOT].kind == Kind::Parallel || !top.arrows.is_empty() || !top.details.is_empty()
    }
}

#[derive(Default)]
struct Page {
    text: String,
}

impl Page {
    fn line(&mut self, depth: usize, line: &str) {
        self.text.extend(std::iter::repeat_n("  ", depth).chain([line, "\n"]));
    }
}
