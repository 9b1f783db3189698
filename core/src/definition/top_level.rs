//! The reading as a whole, and the keys that only the top level has.

use super::field::{Field, Keys};
use super::reader::{Read, Reader, word};
use super::scheduling::ZoneName;
use super::{Capabilities, Code, Definition, Diagnostic, IntervalId, Place, warnings, yaml};

const KEYS: &[&str] = &[
    "name",
    "description",
    "time_zone",
    "calendar",
    "data",
    "private",
    "guards",
    "actions",
    "on_step",
    "params",
    "retry",
    "problems",
    "capabilities",
    "priority",
    "retention",
    "keep_history",
    "notify",
    "type",
    "initial",
    "states",
    "on",
    "entry",
    "after",
    "on_error",
    "meta",
];

pub enum Reading {
    Valid {
        definition: Box<Definition>,
        /// Mistakes are among them.
        warnings: Vec<Diagnostic>,
    },
    /// `code` is what could be read, so that its SQL can still be checked.
    Invalid { diagnostics: Vec<Diagnostic>, code: Code },
}

pub fn read(source: &str) -> Reading {
    let mut reader = Reader::new();
    let outcome = read_document(&mut reader, source);
    let definition = reader.keep(outcome);
    let Reader { mut diagnostics, code, places, .. } = reader;
    match definition {
        Some(definition) if !diagnostics.iter().any(Diagnostic::is_fatal) => {
            let definition = Box::new(Definition { code, ..definition });
            warnings::add(&definition, &places, &mut diagnostics);
            Reading::Valid { definition, warnings: diagnostics }
        }
        _ => Reading::Invalid { diagnostics, code },
    }
}

/// Whether two texts differ only in how an editor saved them.
pub fn same_text(first: &str, second: &str) -> bool {
    fn lines(text: &str) -> std::str::Lines<'_> {
        let text = text.trim_start_matches('\u{feff}').trim();
        text.strip_prefix("---")
            .filter(|rest| rest.starts_with(char::is_whitespace))
            .unwrap_or(text)
            .trim()
            .lines()
    }
    lines(first).eq(lines(second))
}

fn read_document(reader: &mut Reader, source: &str) -> Read<Definition> {
    let (root, faults) = yaml::parse(source)?;
    faults.into_iter().for_each(|fault| reader.report(fault));
    let top = Field { node: &root, place: Place::top(root.line) };
    let keys = reader.keys(&top, "a definition", KEYS)?;
    let name = keys.required("name", &top, "definition").and_then(|name| name.name("the workflow's name"));
    let name = reader.keep(name).unwrap_or_default().to_owned();

    let outline = reader.outline(&top, &keys)?;
    reader.usual_calendar = reader.optional(keys.get("calendar"), Reader::calendar);
    reader.named_code(&keys);
    let extras = reader.states(&outline);
    let on_step = reader.block(keys.get("on_step"));
    reader.check_references(on_step);
    reader.check_joined_loops();
    Ok(Definition {
        name,
        time_zone: reader.optional(keys.get("time_zone"), |_, field| ZoneName::read(field)),
        has_following_timers: extras.iter().flat_map(|it| &it.timers).any(|timer| timer.when.follows),
        loops: std::mem::take(&mut reader.spawned_loops),
        extras,
        on_step,
        data: reader.optional(keys.get("data"), Reader::constant_object),
        private: reader.optional(keys.get("private"), Reader::constant_object),
        written_private: super::params::written(keys.get("private")),
        retry: reader.optional(keys.get("retry"), Reader::retry),
        priority: reader.optional(keys.get("priority"), |_, field| field.integer()).unwrap_or(0),
        params: reader.optional(keys.get("params"), Reader::params).unwrap_or_default(),
        problems: reader.optional(keys.get("problems"), Reader::problems).unwrap_or_default(),
        retention: reader.optional(keys.get("retention"), retention).flatten(),
        keep_history: reader.optional(keys.get("keep_history"), keep_history).flatten(),
        notify: reader.flag(keys.get("notify")),
        capabilities: capabilities(reader, &keys),
        chart: std::mem::replace(&mut reader.chart, crate::statechart::Chart::new(Vec::new())),
        code: Code::default(),
    })
}

pub(super) fn retention(reader: &mut Reader, field: &Field) -> Read<Option<IntervalId>> {
    (field.text("").ok() != Some("forever")).then(|| reader.interval(field, true, false)).transpose()
}

fn keep_history(_: &mut Reader, field: &Field) -> Read<Option<i32>> {
    (field.text("").ok() != Some("all")).then(|| field.at_least(0)).transpose()
}

#[derive(PartialEq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
enum Capability {
    Pause,
    Stop,
}

fn capabilities(reader: &mut Reader, keys: &Keys) -> Capabilities {
    let Some(field) = keys.get("capabilities") else { return Capabilities { pause: true, stop: true } };
    let listed = reader.each(field, |_, item| word::<Capability>(item, "capability"));
    Capabilities { pause: listed.contains(&Capability::Pause), stop: !listed.is_empty() }
}
