//! Telling a broken definition from another program's file, when neither can be read as a definition's YAML.

use regex_lite::Regex;

/// A definition shows what it is long before that many bytes.
const MOST_READ: usize = 1 << 18;

/// At its top, a `telling` key is enough, and a `hinting` one is beside a name.
pub fn looks_like_definition(text: &str, telling: &[&str], hinting: &[&str]) -> bool {
    let text = &text[..(0..=MOST_READ).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0)];
    let all = keys(text);
    let top_level = all.iter().map(|it| it.0).min();
    let top: Vec<_> = all.iter().filter(|it| Some(it.0) == top_level).map(|it| it.1).collect();
    let has = |wanted: &[&str]| top.iter().any(|key| wanted.contains(key));
    let is_cut_short = top.iter().all(|key| ["name", "description"].contains(key));
    // The fault may be just that this key is at the wrong depth.
    let has_states = all.iter().any(|it| it.1 == "states");
    has(telling) || has(&["name"]) && (has(hinting) || is_cut_short || has_states)
}

/// Each with how deep it lies: in brackets, and then by its column outside them.
fn keys(text: &str) -> Vec<((usize, usize), &str)> {
    let token =
        Regex::new(r#"["']?([\w-]+)["']?\s*:|"(?:[^"\\]|\\.)*"|(?:^|\s)#.*|[\[\]{}]"#).expect("it is valid");
    let (mut keys, mut depth) = (Vec::new(), 0_usize);
    for found in text.lines().flat_map(|line| token.captures_iter(line)) {
        let whole = found.get(0).expect("it has matched");
        match (found.get(1), whole.as_str()) {
            (Some(key), _) => keys.push(((depth, if depth == 0 { whole.start() } else { 0 }), key.as_str())),
            (None, "{" | "[") => depth += 1,
            (None, "}" | "]") => depth = depth.saturating_sub(1),
            (None, _) => {}
        }
    }
    keys
}
