//! Enough of SQL's lexical rules to tell code from quoted text and comments.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Code,
    Quoted,
    LineComment,
    BlockComment,
}

fn is_part_of_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || !character.is_ascii()
}

fn word_length(text: &str, belongs: impl Fn(char) -> bool) -> usize {
    text.find(|it| !belongs(it)).unwrap_or(text.len())
}

fn block_comment_length(text: &str) -> usize {
    let (mut depth, mut at) = (0, 0);
    while at < text.len() {
        match &text.as_bytes()[at..] {
            [b'/', b'*', ..] => (depth, at) = (depth + 1, at + 2),
            [b'*', b'/', ..] if depth == 1 => return at + 2,
            [b'*', b'/', ..] => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
    text.len()
}

fn escape_string_length(text: &str) -> usize {
    let mut at = 2;
    while at < text.len() {
        match &text.as_bytes()[at..] {
            [b'\\', ..] | [b'\'', b'\'', ..] => at += 2,
            [b'\'', ..] => return at + 1,
            _ => at += 1,
        }
    }
    text.len()
}

/// The kind and the length of what `text` begins with.
fn first_piece(text: &str) -> Option<(Piece, usize)> {
    let through = |mark: &str| text[mark.len()..].find(mark).map_or(text.len(), |at| at + 2 * mark.len());
    Some(match text.as_bytes() {
        [] => return None,
        [b'-', b'-', ..] => (Piece::LineComment, word_length(text, |it| it != '\n' && it != '\r')),
        [b'/', b'*', ..] => (Piece::BlockComment, block_comment_length(text)),
        [b'e' | b'E', b'\'', ..] => (Piece::Quoted, escape_string_length(text)),
        [b'\'' | b'"', ..] => (Piece::Quoted, through(&text[..1])),
        [b'$', ..] => {
            let end = 1 + word_length(&text[1..], is_part_of_word);
            if text[end..].starts_with('$') {
                (Piece::Quoted, through(&text[..=end]))
            } else {
                (Piece::Code, 1)
            }
        }
        _ => (Piece::Code, word_length(text, |it| is_part_of_word(it) || it == '$').max(1)),
    })
}

fn pieces(text: &str) -> impl Iterator<Item = (Piece, Range<usize>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (piece, length) = first_piece(&text[at..])?;
        at += length;
        Some((piece, at - length..at))
    })
}

/// Without the spacing, comments and case that do not change its meaning.
pub fn bare_sql(text: &str) -> String {
    let kept = pieces(text).filter_map(|(piece, bytes)| match piece {
        Piece::Code => Some(text[bytes].trim().to_ascii_lowercase()).filter(|code| !code.is_empty()),
        Piece::Quoted => Some(text[bytes].to_owned()),
        Piece::LineComment | Piece::BlockComment => None,
    });
    kept.collect::<Vec<_>>().join(" ")
}

/// The parameters that SQL reads, if it only takes them from `wf.params` by plain names.
pub fn params_read_by(text: &str) -> Option<Vec<String>> {
    let bare = bare_sql(text);
    let name_after = |(at, mark): (usize, &str)| {
        let rest = bare[at + mark.len()..].strip_prefix(" - > ")?;
        let (name, rest) = rest.strip_prefix("> ").unwrap_or(rest).strip_prefix('\'')?.split_once('\'')?;
        // A cast or a second literal would change the name.
        (!rest.starts_with(" '") && !rest.starts_with(" :") && !name.contains('\\')).then(|| name.to_owned())
    };
    let names: Option<Vec<_>> = bare.match_indices("params").map(name_after).collect();
    names.filter(|names| !names.is_empty() && !bare.contains("u & \""))
}

/// The bytes of each `--` comment. A body in dollar quotes, as of `do`, counts as SQL.
pub(super) fn line_comments(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut is_after_do) = (Vec::new(), false);
    for (piece, bytes) in pieces(text) {
        let written = &text[bytes.clone()];
        match piece {
            Piece::LineComment => found.push(bytes),
            Piece::Quoted if is_after_do && written.starts_with('$') => {
                let start = bytes.start + written[1..].find('$').map_or(1, |at| at + 2);
                let inner = pieces(&text[start..bytes.end]).filter(|(piece, _)| *piece == Piece::LineComment);
                found.extend(inner.map(|(_, bytes)| start + bytes.start..start + bytes.end));
            }
            Piece::Code if written == ";" => is_after_do = false,
            Piece::Code => is_after_do |= written.eq_ignore_ascii_case("do"),
            _ => {}
        }
    }
    found
}
