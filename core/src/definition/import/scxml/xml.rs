//! Parses XML, but not the markup that would cost the parser too much time or memory.

use std::collections::HashSet;

use roxmltree::{Document, Error, ParsingOptions, TextPos};

use crate::definition::Diagnostic;
use crate::definition::import::ledger::brief;
use crate::definition::import::{error, limit};
use crate::definition::reader::Read;

/// The parser's work on one element is quadratic in each of these.
const MAX_ATTRIBUTES: usize = 256;
const MAX_PREFIXES: usize = 32;

#[derive(Clone, Copy)]
enum Hazard {
    /// It can name a file, or stand for gigabytes. A doctype without any is harmless.
    Entity,
    Attributes,
    Prefixes,
}

/// `skipped` counts the lines before `xml`.
pub fn parse(xml: &str, skipped: usize) -> Read<Document<'_>> {
    // Only the parser knows markup from the text of a comment or CDATA. So it first reads a copy in which
    // each hazard is spoiled, and stops at one only if that is markup.
    let (spoiled, hazards) = spoil_hazards(xml);
    if !hazards.is_empty() {
        document(&spoiled).map_err(|cause| {
            let at = offset(&spoiled, cause.pos());
            match hazards.iter().find(|(start, _)| (*start..=start + 1).contains(&at)) {
                Some((_, hazard)) => hazard.refusal(skipped + cause.pos().row as usize),
                None => invalid(xml, skipped, &cause),
            }
        })?;
    }
    document(xml).map_err(|cause| invalid(xml, skipped, &cause))
}

fn document(xml: &str) -> Result<Document<'_>, Error> {
    Document::parse_with_options(xml, ParsingOptions { allow_dtd: true, ..ParsingOptions::default() })
}

/// The copy, and where in it each hazard begins.
fn spoil_hazards(xml: &str) -> (String, Vec<(usize, Hazard)>) {
    // A tag cannot hold a `<`, even in quotes.
    let mut pieces = xml.split('<');
    let mut spoiled = pieces.next().unwrap_or_default().to_owned();
    let (mut hazards, mut prefixes) = (Vec::new(), HashSet::new());
    for piece in pieces {
        let hazard = hazard(piece, &mut prefixes);
        hazards.extend(hazard.map(|hazard| (spoiled.len(), hazard)));
        spoiled.extend([if hazard.is_some() { "<#" } else { "<" }, piece]);
    }
    (spoiled, hazards)
}

fn hazard<'a>(tag: &'a str, prefixes: &mut HashSet<&'a str>) -> Option<Hazard> {
    if tag.starts_with(['!', '?']) {
        return tag.starts_with("!ENTITY").then_some(Hazard::Entity);
    }
    for (index, name) in attribute_names(tag).enumerate() {
        if index == MAX_ATTRIBUTES {
            return Some(Hazard::Attributes);
        }
        if name.starts_with("xmlns:") && !prefixes.contains(name) {
            if prefixes.len() == MAX_PREFIXES {
                return Some(Hazard::Prefixes);
            }
            prefixes.insert(name);
        }
    }
    None
}

fn attribute_names(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (before, after) = rest.split_once('=').filter(|(before, _)| !before.contains('>'))?;
        let value = after.trim_ascii_start();
        let quote = value.chars().next().filter(|it| ['"', '\''].contains(it))?;
        rest = value[1..].split_once(quote)?.1;
        before.split_ascii_whitespace().next_back()
    })
}

fn offset(text: &str, position: TextPos) -> usize {
    let line_start: usize = text.split_inclusive('\n').take(position.row as usize - 1).map(str::len).sum();
    let before = text[line_start..].chars().take(position.col as usize - 1);
    line_start + before.map(char::len_utf8).sum::<usize>()
}

impl Hazard {
    fn refusal(self, line: usize) -> Diagnostic {
        match self {
            Self::Entity => error(line, "SCXML cannot declare XML entities".into())
                .hint("Write each entity's text where it is used."),
            Self::Attributes => limit(line, format!("element has more than {MAX_ATTRIBUTES} attributes")),
            Self::Prefixes => limit(line, format!("chart has more than {MAX_PREFIXES} namespace prefixes")),
        }
    }
}

fn invalid(xml: &str, skipped: usize, cause: &Error) -> Diagnostic {
    let line = match cause {
        Error::UnclosedRootNode | Error::UnexpectedEndOfStream => 1 + xml.trim_end().matches('\n').count(),
        _ => cause.pos().row as usize,
    };
    error(skipped + line, format!("invalid XML: {}", brief(&cause.to_string())))
}
