//! Mermaid's `stateDiagram-v2`.

use super::{ACTIVE_FILL, ACTIVE_PARENT_FILL, ACTIVE_STROKE, Drawing, Page};
use crate::statechart::{Kind, StateId};

pub fn write(drawing: &Drawing, page: &mut Page) {
    page.line(0, "stateDiagram-v2");
    if drawing.frames_top_level() {
        state(drawing, page, StateId::ROOT, 1);
    } else {
        contents(drawing, page, StateId::ROOT, 1);
    }
    // Outside every block, since Mermaid moves a state into the last block that mentions it.
    for (source, figure) in drawing.figures.iter().enumerate() {
        for arrow in &figure.arrows {
            let colon = if arrow.label.is_empty() { "" } else { " : " };
            page.line(1, &format!("s{source} --> s{}{colon}{}", arrow.target.0, escape(&arrow.label)));
        }
    }
    for (class, fill, is_leaf) in
        [("active", ACTIVE_FILL, true), ("active_parent", ACTIVE_PARENT_FILL, false)]
    {
        let marked = drawing.active.iter().filter(|&&id| drawing.chart[id].is_leaf() == is_leaf);
        let marked: Vec<_> = marked.map(|id| format!("s{}", id.0)).collect();
        if !marked.is_empty() {
            let style = format!("fill:{fill},stroke:{ACTIVE_STROKE},stroke-width:2px,color:#000");
            page.line(1, &format!("classDef {class} {style}"));
            page.line(1, &format!("class {} {class}", marked.join(",")));
        }
    }
}

fn state(drawing: &Drawing, page: &mut Page, id: StateId, depth: usize) {
    let figure = &drawing.figures[id.0];
    let lines = std::iter::once(figure.name).chain(figure.details.iter().map(String::as_str));
    let label = lines.map(escape).collect::<Vec<_>>().join("<br>");
    let head = format!("state \"{label}\" as s{}", id.0);
    if drawing.chart[id].children.is_empty() {
        return page.line(depth, &head);
    }
    page.line(depth, &format!("{head} {{"));
    contents(drawing, page, id, depth + 1);
    page.line(depth, "}");
}

fn contents(drawing: &Drawing, page: &mut Page, id: StateId, depth: usize) {
    let chart = drawing.chart;
    for initial in &chart[id].initial {
        page.line(depth, &format!("[*] --> s{}", initial.0));
    }
    for (index, &child) in chart[id].children.iter().chain(&chart[id].histories).enumerate() {
        if index > 0 && chart[id].kind == Kind::Parallel {
            page.line(depth, "--");
        }
        state(drawing, page, child, depth);
        if chart[child].kind == Kind::Final {
            page.line(depth, &format!("s{} --> [*]", child.0));
        }
    }
}

/// A label passes through Mermaid's own syntax, Markdown and HTML. An entity code is text to all three.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for (at, character) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        if is_plain(before, character, after) {
            escaped.push(character);
        } else {
            let shown = if character.is_control() { ' ' } else { character };
            escaped.push_str(&format!("#{};", u32::from(shown)));
        }
    }
    escaped
}

fn is_plain(before: &str, character: char, after: &str) -> bool {
    let (previous, next) = (before.chars().next_back(), after.chars().next());
    let is_inside_word =
        previous.is_some_and(char::is_alphanumeric) && next.is_some_and(char::is_alphanumeric);
    match character {
        // Any line with "direction LR" in it sets the direction.
        ' ' => previous.is_some() && next.is_some() && !ends_with_direction(before),
        '_' => is_inside_word,
        // At the start, these begin a list or a quotation.
        '-' | '+' | '>' | '=' => previous.is_some(),
        '.' | ')' => !before.bytes().all(|byte| byte.is_ascii_digit()),
        // Doubled they make a fork, and with "(" a link.
        '[' => next != Some('[') && next != Some('*'),
        ']' => next != Some('('),
        ',' | '(' | '/' | '?' | '!' | '\'' => true,
        // Mermaid writes entity codes with these while it works.
        '\u{fb02}' | '¶' => false,
        _ if character.is_ascii() => character.is_ascii_alphanumeric(),
        _ => !character.is_control() && !character.is_whitespace() && character != '\u{feff}',
    }
}

fn ends_with_direction(text: &str) -> bool {
    let word = b"direction";
    text.len() >= word.len() && text.as_bytes()[text.len() - word.len()..].eq_ignore_ascii_case(word)
}
