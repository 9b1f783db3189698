//! JSON as YAML for people to edit. It is written here because no serializer emits comments.
//!
//! Keys that begin with NUL, which no chart can contain, carry comments and source lines.

use serde_json::Value as Json;

pub type Map = serde_json::Map<String, Json>;

const MARK: char = '\0';
const LINE: &str = "\0line";
const FLOW_WIDTH: usize = 70;
/// YAML allows 1,024 characters in a key that has no `?` before it.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// Stands before the map's next key.
pub fn comment(map: &mut Map, text: &str) {
    map.insert(format!("{MARK}{}", map.len()), text.into());
}

/// Where in the source the map came from.
pub fn mark_line(map: &mut Map, line: usize) {
    map.insert(LINE.to_owned(), line.into());
}

#[derive(Default)]
pub struct Written {
    pub text: String,
    /// From which byte of `text` on each source line applies.
    origins: Vec<(usize, usize)>,
}

pub fn write(document: &Map) -> Written {
    let mut written = Written::default();
    written.map(document, 0, false);
    written
}

impl Written {
    pub fn source_line(&self, line: usize) -> usize {
        let end: usize = self.text.split_inclusive('\n').take(line).map(str::len).sum();
        self.origins.iter().rfind(|(start, _)| *start < end).map_or(1, |(_, line)| *line)
    }

    /// `begun` says that the first line is already indented, by a list's dash.
    fn map(&mut self, map: &Map, indent: usize, mut begun: bool) {
        for (key, value) in map.iter().filter(|(key, _)| *key != LINE) {
            let margin = " ".repeat(indent);
            if !std::mem::take(&mut begun) {
                self.text.push_str(&margin);
            }
            if key.starts_with(MARK) {
                let lines = value.as_str().unwrap_or_default().split(needs_escape).map(str::trim);
                let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
                self.text.push_str(&format!("# {}\n", lines.join(&format!("\n{margin}# "))));
                continue;
            }
            let key = text(key);
            let long = key.len() > LONGEST_SIMPLE_KEY;
            self.text.push_str(&if long { format!("? {key}\n{margin}:") } else { format!("{key}:") });
            self.value(value, indent + 2, false);
        }
    }

    fn value(&mut self, value: &Json, indent: usize, is_item: bool) {
        if let Some(line) = value.get(LINE).and_then(Json::as_u64) {
            self.origins.push((self.text.len(), line as usize));
        }
        match (flow(value, 2), value) {
            (Some(short), _) => self.text.push_str(&format!(" {short}\n")),
            (None, Json::Object(map)) => {
                self.text.push(if is_item { ' ' } else { '\n' });
                self.map(map, indent, is_item);
            }
            (None, list) => {
                self.text.push('\n');
                for item in list.as_array().into_iter().flatten() {
                    self.text.push_str(&format!("{}-", " ".repeat(indent)));
                    self.value(item, indent + 2, true);
                }
            }
        }
    }
}

/// On one line, unless it is a list or map that is long, has comments, or nests deeper than `depth`.
fn flow(value: &Json, depth: usize) -> Option<String> {
    let inner = |value: &Json| flow(value, depth.checked_sub(1)?);
    let line = match value {
        Json::String(string) => return Some(text(string)),
        Json::Array(items) => {
            let item = |it: &Json| inner(it).filter(|_| !it.is_object());
            format!("[{}]", items.iter().map(item).collect::<Option<Vec<_>>>()?.join(", "))
        }
        Json::Object(map) => {
            let pairs = map.iter().filter(|(key, _)| *key != LINE).map(|(key, value)| {
                let stays_apart = key.starts_with(MARK)
                    || value.get(LINE).is_some()
                    || map.contains_key(LINE) && value.is_object();
                (!stays_apart).then(|| Some(format!("{}: {}", text(key), inner(value)?)))?
            });
            format!("{{{}}}", pairs.collect::<Option<Vec<_>>>()?.join(", "))
        }
        other => return Some(other.to_string()),
    };
    (line.len() <= FLOW_WIDTH).then_some(line)
}

/// Unquoted only if YAML can read it as nothing but this text.
fn text(text: &str) -> String {
    let is_simple =
        text.chars().all(|it| it.is_alphanumeric() || " _.-*".contains(it)) && !text.ends_with(' ');
    let is_word = text.starts_with(|it: char| it.is_alphabetic() || it == '_')
        && !["true", "false", "null"].iter().any(|word| text.eq_ignore_ascii_case(word));
    let is_quantity =
        text.split_once(' ').is_some_and(|(count, _)| count.starts_with(|it: char| it.is_ascii_digit()));
    if is_simple && (is_word || is_quantity) {
        return text.to_owned();
    }
    let escaped = text.chars().map(|it| match it {
        '"' | '\\' => format!("\\{it}"),
        '\n' => "\\n".to_owned(),
        _ if needs_escape(it) => format!("\\u{:04x}", u32::from(it)),
        _ => it.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

pub fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
