//! YAML 1.2, and so JSON, as a tree with line numbers. Scalars keep their text, so that numbers keep
//! every digit. Aliases share their node but count at full size and depth against the limits.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Span, Tag};

use super::diagnostic::excerpt;
use super::{Diagnostic, MAX_DEFINITION_BYTES, MAX_DIAGNOSTICS, Place, Severity};

/// Two for each level of states, and as many again for what the deepest state holds.
const MAX_NESTING: usize = 255;
/// YAML allows 1,024 characters, but a key in JSON may be longer.
const MAX_KEY_LENGTH: usize = 16 * 1024;

#[derive(Debug)]
pub struct Node {
    pub line: usize,
    pub column: Option<usize>,
    pub value: Value,
    height: usize,
}

impl Node {
    pub fn new(line: usize, value: Value) -> Rc<Self> {
        let below = match &value {
            Value::Scalar(_) => None,
            Value::List(items) => Some(items.iter().map(|item| item.height).max()),
            Value::Map(pairs) => Some(pairs.iter().map(|pair| pair.value.height).max()),
        };
        Rc::new(Self { line, column: None, value, height: below.map_or(0, |it| 1 + it.unwrap_or(0)) })
    }
}

#[derive(Debug)]
pub enum Value {
    Scalar(Scalar),
    List(Vec<Rc<Node>>),
    Map(Vec<Pair>),
}

#[derive(Clone, Debug)]
pub struct Pair {
    pub key: Rc<str>,
    pub line: usize,
    pub column: Option<usize>,
    pub value: Rc<Node>,
}

#[derive(Debug)]
pub struct Scalar {
    pub text: Rc<str>,
    /// Unquoted, so it may be a number, a boolean or null.
    pub plain: bool,
    /// Unquoted, and followed by a comment that looks like the SQL operator `#>` or `#-`.
    pub cut_short: bool,
    pub lines: Lines,
    /// Where it stands in the source, in bytes.
    pub bytes: Range<usize>,
    /// Written after `|` or `>`.
    pub block: bool,
}

/// For each line break in a scalar's source, how many visible characters precede it. That count
/// survives YAML's folding and indentation.
#[derive(Clone, Debug, Default)]
pub struct Lines(Box<[usize]>);

impl Lines {
    fn of(source: &str, style: ScalarStyle) -> Self {
        let quoted = matches!(style, ScalarStyle::SingleQuoted { .. } | ScalarStyle::DoubleQuoted { .. });
        let source = source.get(usize::from(quoted)..).unwrap_or_default();
        let before_last = source.trim_end().rsplit_once('\n').map(|(before, _)| before);
        let lengths = before_last.into_iter().flat_map(|it| it.split('\n')).map(|line| match style {
            ScalarStyle::SingleQuoted { .. } => visible(line.chars()) - line.matches("''").count(),
            ScalarStyle::DoubleQuoted { .. } => visible_once_unescaped(line),
            _ => visible(line.chars()),
        });
        let totals = lengths.scan(0, |total, length| {
            *total += length;
            Some(*total)
        });
        Self(totals.collect())
    }

    /// For each later line that is not blank, the breaks before it and the byte of `text` at which it begins.
    pub fn starts(&self, text: &str) -> impl Iterator<Item = (usize, usize)> {
        let visible = text.char_indices().filter(|(_, it)| !it.is_whitespace()).enumerate();
        visible.filter_map(|(seen, (start, _))| {
            let breaks = self.0.partition_point(|&total| total <= seen);
            (breaks > 0 && self.0[breaks - 1] == seen).then_some((breaks, start))
        })
    }

    pub fn breaks_before(&self, text: &str, offset: usize) -> usize {
        let seen = visible(text.chars().take(offset));
        self.0.partition_point(|&total| total <= seen)
    }
}

fn visible(characters: impl Iterator<Item = char>) -> usize {
    characters.filter(|it| !it.is_whitespace()).count()
}

fn visible_once_unescaped(line: &str) -> usize {
    let mut rest = line.chars();
    visible(std::iter::from_fn(|| {
        let next = rest.next()?;
        if next != '\\' {
            return Some(next);
        }
        match rest.next()? {
            'n' | 'r' | 't' => Some(' '),
            'x' => rest.nth(1),
            'u' => rest.nth(3),
            'U' => rest.nth(7),
            other => Some(other),
        }
    }))
}

/// A list or map whose end is still to come.
struct Open {
    line: usize,
    column: Option<usize>,
    anchor: usize,
    size_before: usize,
    is_map: bool,
    /// The column at which a line begins to continue one of its unquoted values.
    margin: usize,
    in_brackets: bool,
    items: Vec<Rc<Node>>,
}

#[derive(Default)]
struct Builder {
    open: Vec<Open>,
    anchors: HashMap<usize, (Rc<Node>, usize)>,
    /// Of what has been read, with aliases expanded.
    size: usize,
    /// The part of `size` that aliases stand for.
    expansion: usize,
    root: Option<Rc<Node>>,
    faults: Vec<Diagnostic>,
}

/// The document, and the faults that do not stop the reading.
pub fn parse(source: &str) -> Result<(Rc<Node>, Vec<Diagnostic>), Diagnostic> {
    if source.len() > MAX_DEFINITION_BYTES {
        return Err(limit(1, "definition is larger than 4 MB"));
    }
    let options = granit_parser::options! {
        emit_comments: false, flow_nesting_limit: MAX_NESTING, block_nesting_limit: MAX_NESTING,
        simple_key_max_lookahead: MAX_KEY_LENGTH,
    };
    let mut builder = Builder::default();
    for parsed in Parser::new_from_str_with_options(source, options) {
        crate::interrupts::checkpoint();
        let (event, span) = parsed.map_err(|error| syntax_error(source, &error))?;
        builder.accept(source, event, span)?;
    }
    let root = builder.root.ok_or_else(|| error(1, "definition is empty"))?;
    Ok((root, builder.faults))
}

impl Builder {
    fn accept(&mut self, source: &str, event: Event, span: Span) -> Result<(), Diagnostic> {
        let line = span.start.line();
        if let Some(tag) = event.tag().filter(|tag| !tag.is_yaml_core_schema()) {
            return Err(error(line, format!("unrecognized YAML tag \"{}\"", excerpt(&tag.original())))
                .hint("Put text that begins with \"!\" in double quotes."));
        }
        if let Some(tag) = event.tag().filter(|tag| !is_honoured(tag, &event)) {
            let message = format!("YAML tag \"{}\" does not apply to this value", excerpt(&tag.original()));
            self.note(Diagnostic::mistake(&self.place(line), message).hint("Leave the tag out."));
        }
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                if value.contains('\0') {
                    return Err(error(line, "text cannot contain the character \\u0000"));
                }
                let margin = self.open.last().map_or(0, |open| open.margin);
                let scalar = scalar(source, &value, style, tag.as_deref(), span, margin);
                if self.open.is_empty() && scalar.plain && (value.is_empty() || value == "~") {
                    return Ok(()); // A stray `---` begins an empty document.
                }
                if let Some(space) = stray_space(&value).filter(|_| scalar.plain && !self.is_in_prose()) {
                    self.note(Diagnostic {
                        severity: Severity::Mistake,
                        ..space_fault(&self.place(line), space)
                    });
                }
                self.size += value.len() + 1;
                self.finish(
                    Node {
                        line,
                        column: Some(span.start.col() + 1),
                        value: Value::Scalar(scalar),
                        height: 0,
                    },
                    anchor_id,
                    value.len() + 1,
                )
            }
            Event::SequenceStart { anchor_id, .. } => self.begin(source, span, anchor_id, false),
            Event::MappingStart { anchor_id, .. } => self.begin(source, span, anchor_id, true),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(),
            Event::Alias { anchor_id, .. } => {
                let anchored = self.anchors.get(&anchor_id).cloned();
                let (node, size) =
                    anchored.ok_or_else(|| error(line, "YAML alias stands inside its own anchor"))?;
                self.size += size;
                self.expansion += size;
                if source.len() + self.expansion > MAX_DEFINITION_BYTES {
                    return Err(limit(line, "definition is larger than 4 MB once its aliases are expanded"));
                }
                self.attach(node)
            }
            _ => Ok(()),
        }
    }

    fn begin(&mut self, source: &str, span: Span, anchor: usize, is_map: bool) -> Result<(), Diagnostic> {
        let line = span.start.line();
        if self.open.len() >= MAX_NESTING {
            return Err(too_deep(line));
        }
        let text = span.byte_range().and_then(|range| source.get(range.start..)).unwrap_or("");
        let (outer_margin, inherited) = self.open.last().map_or((0, false), |it| (it.margin, it.in_brackets));
        let in_brackets = inherited || text.starts_with(['[', '{']);
        // A list that is level with its key is reported from after its first dash.
        let is_level_with_key = || {
            let before = source[..source.len() - text.len()].rsplit(['\r', '\n']).next().unwrap_or("");
            !is_map && self.open.last().is_some_and(|it| it.is_map) && before.trim_start().starts_with('-')
        };
        let margin = if in_brackets || is_level_with_key() { outer_margin } else { span.start.col() + 1 };
        self.open.push(Open {
            line,
            column: Some(span.start.col() + 1),
            anchor,
            size_before: self.size,
            is_map,
            margin,
            in_brackets,
            items: Vec::new(),
        });
        self.size += 1;
        Ok(())
    }

    fn end(&mut self) -> Result<(), Diagnostic> {
        let Some(Open { line, column, anchor, size_before, is_map, items, .. }) = self.open.pop() else {
            return Ok(());
        };
        let height = 1 + items.iter().map(|item| item.height).max().unwrap_or(0);
        let value = if is_map { Value::Map(self.pairs(&items)?) } else { Value::List(items) };
        self.finish(Node { line, column, value, height }, anchor, self.size - size_before)
    }

    fn finish(&mut self, node: Node, anchor: usize, size: usize) -> Result<(), Diagnostic> {
        let node = Rc::new(node);
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), size));
        }
        self.attach(node)
    }

    fn attach(&mut self, node: Rc<Node>) -> Result<(), Diagnostic> {
        if self.open.len() + node.height > MAX_NESTING {
            return Err(too_deep(node.line));
        }
        match self.open.last_mut() {
            Some(parent) => parent.items.push(node),
            None if self.root.is_none() => self.root = Some(node),
            None => {
                return Err(error(node.line, "definition has more than one YAML document")
                    .hint("Define one workflow at a time."));
            }
        }
        Ok(())
    }

    fn note(&mut self, fault: Diagnostic) {
        if self.faults.len() < MAX_DIAGNOSTICS {
            self.faults.push(fault);
        }
    }

    /// Whether the value that comes next is only for people to read.
    fn is_in_prose(&self) -> bool {
        let key =
            self.open.last().filter(|it| it.is_map && it.items.len() % 2 == 1).and_then(|it| it.items.last());
        matches!(key.map(|key| &key.value), Some(Value::Scalar(key)) if &*key.text == "description")
    }

    /// Of the node that comes next.
    fn place(&self, line: usize) -> Place {
        self.open.iter().fold(Place::top(line), |place, open| match open.items.last().map(|key| &key.value) {
            Some(Value::Scalar(key)) if open.is_map => place.key(&key.text, line),
            _ => place.index(open.items.len(), line),
        })
    }

    fn pairs(&mut self, items: &[Rc<Node>]) -> Result<Vec<Pair>, Diagnostic> {
        let mut pairs = Vec::with_capacity(items.len() / 2);
        let mut merged = Vec::new();
        let mut seen = HashSet::new();
        for pair in items.chunks_exact(2) {
            let (line, value) = (pair[0].line, &pair[1]);
            let Value::Scalar(key) = &pair[0].value else {
                return Err(error(line, "a key must be text, not a list or map"));
            };
            if let Some(error) = false_space(&Place::top(line), &key.text).filter(|_| key.plain) {
                return Err(error);
            }
            if key.plain && &*key.text == "<<" {
                merged.extend(merged_pairs(value)?);
            } else if seen.insert(key.text.clone()) {
                pairs.push(Pair {
                    key: key.text.clone(),
                    line,
                    column: pair[0].column,
                    value: value.clone(),
                });
            } else {
                let place = self.place(line).key(&key.text, line).in_column(pair[0].column);
                self.note(Diagnostic::error(&place, format!("duplicate key \"{}\"", excerpt(&key.text))));
            }
        }
        pairs.extend(merged.into_iter().filter(|pair| seen.insert(pair.key.clone())));
        Ok(pairs)
    }
}

/// What the merge key `<<` brings into a map.
fn merged_pairs(node: &Node) -> Result<Vec<Pair>, Diagnostic> {
    match &node.value {
        Value::Map(pairs) => Ok(pairs.clone()),
        Value::List(maps) => {
            Ok(maps.iter().map(|map| merged_pairs(map)).collect::<Result<Vec<_>, _>>()?.concat())
        }
        Value::Scalar(_) => Err(error(node.line, "the merge key \"<<\" needs a map")),
    }
}

fn scalar(
    source: &str,
    text: &str,
    style: ScalarStyle,
    tag: Option<&Tag>,
    span: Span,
    margin: usize,
) -> Scalar {
    let unquoted = matches!(style, ScalarStyle::Plain { .. });
    let rest = span.byte_range().and_then(|range| source.get(range.end..)).unwrap_or("");
    // An empty value has nothing for a later line to continue.
    let margin = if span.is_empty() { usize::MAX } else { margin };
    let written = span.slice(source).filter(|_| span.end.line() > span.start.line());
    Scalar {
        text: text.into(),
        plain: match tag {
            Some(tag) if tag.is_yaml_core_schema_tag("str") => false,
            Some(tag) if fits_tag(tag, text) => true,
            _ => unquoted,
        },
        cut_short: unquoted && continues_with_json_operator(rest, margin),
        lines: written.map(|written| Lines::of(written, style)).unwrap_or_default(),
        bytes: span.byte_range().unwrap_or_default(),
        block: matches!(style, ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }),
    }
}

/// Whether the tag is that of the number, boolean or null that the text spells.
fn fits_tag(tag: &Tag, text: &str) -> bool {
    let is = |name| tag.is_yaml_core_schema_tag(name);
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    match text {
        "" | "~" | "null" | "Null" | "NULL" => is("null"),
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => is("bool"),
        _ if super::field::number(text).is_none() => false,
        _ => is("float") || is("int") && (digits.starts_with("0x") || !digits.contains(['.', 'e', 'E'])),
    }
}

fn is_honoured(tag: &Tag, event: &Event) -> bool {
    match event {
        Event::Scalar { value, .. } => tag.is_yaml_core_schema_tag("str") || fits_tag(tag, value),
        Event::SequenceStart { .. } => tag.is_yaml_core_schema_tag("seq"),
        _ => tag.is_yaml_core_schema_tag("map"),
    }
}

/// Looks at the comments that follow a value: on its own line, and on lines that reach `margin`.
fn continues_with_json_operator(mut rest: &str, margin: usize) -> bool {
    loop {
        let comment = rest.trim_start_matches([' ', '\t', '\r', '\n']);
        if !comment.starts_with('#') {
            return false;
        }
        let indent = rest[..rest.len() - comment.len()].rsplit_once(['\r', '\n']).map(|(_, it)| it.len());
        if indent.is_none_or(|it| it >= margin) && starts_with_json_operator(comment) {
            return true;
        }
        rest = comment.trim_start_matches(|it| it != '\r' && it != '\n');
    }
}

fn starts_with_json_operator(text: &str) -> bool {
    text.starts_with("#>") || (text.starts_with("#-") && !text.starts_with("#--"))
}

pub const CUT_SHORT_HINT: &str =
    "YAML takes \" #\" as the start of a comment. Put SQL that uses #>, #>> or #- in double quotes.";

/// Text pasted from a web page has no-break spaces where YAML needs plain ones: before a key, or after its colon.
pub fn false_space(place: &Place, text: &str) -> Option<Diagnostic> {
    space_as_syntax(text).map(|space| space_fault(place, space))
}

fn space_as_syntax(text: &str) -> Option<char> {
    let (at, space) = text.char_indices().find(|(_, it)| it.is_whitespace())?;
    let word = &text[..at];
    (!space.is_ascii() && (word.is_empty() || word == "-" || word.ends_with(':'))).then_some(space)
}

/// One that a clean file would not have as part of the value: also at its end, or before a comment.
fn stray_space(text: &str) -> Option<char> {
    let is_false = |&it: &char| !it.is_ascii() && (it.is_whitespace() || "\u{200b}\u{feff}".contains(it));
    let mut ends = text.match_indices('#').map(|(at, _)| &text[..at]).chain([text]);
    let at_an_end = || ends.find_map(|before| before.chars().next_back().filter(is_false));
    space_as_syntax(text).or_else(|| text.chars().next().filter(is_false)).or_else(at_an_end)
}

fn space_fault(place: &Place, space: char) -> Diagnostic {
    Diagnostic::error(
        place,
        format!("U+{:04X} looks like a space, but YAML takes it as text", u32::from(space)),
    )
    .hint("Replace it with a plain space, or put the text in double quotes.")
}

fn syntax_error(source: &str, cause: &ScanError) -> Diagnostic {
    let line = cause.marker().line().max(1);
    if matches!(cause.kind(), ErrorKind::RecursionLimitExceeded) {
        return too_deep(line);
    }
    let has_operator = |text: &str| text.split([' ', '\t']).skip(1).any(starts_with_json_operator);
    // The parser notices a swallowed bracket or colon on that line or the next.
    let nearby = || source.lines().zip(1..).skip(line.saturating_sub(2)).take(2);
    let unindented = |text| str::trim_start_matches(text, ' ').trim_start_matches("- ");
    if let Some(error) = nearby().find_map(|(text, line)| false_space(&Place::top(line), unindented(text))) {
        return error;
    }
    let hint = if nearby().any(|(text, _)| has_operator(text)) {
        CUT_SHORT_HINT
    } else {
        "Indent with spaces and close every bracket. Put double quotes around text that contains \": \" or \
         begins with a quote, a bracket or \"*\"."
    };
    let place = Place::top(line).in_column(Some(cause.marker().col() + 1));
    Diagnostic::error(&place, format!("invalid YAML or JSON: {}", cause.info())).hint(hint)
}

fn error(line: usize, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(&Place::top(line), message)
}

fn limit(line: usize, message: &str) -> Diagnostic {
    Diagnostic::new(Severity::Limit, &Place::top(line), message)
}

fn too_deep(line: usize) -> Diagnostic {
    limit(line, &format!("lists and maps are nested more than {MAX_NESTING} deep"))
}
