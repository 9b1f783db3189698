//! No input panics.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::EVERYTHING;
use crate::definition::{Reading, mask_secrets, read};
use crate::statechart::tests::seeded;

const MARKS: &[&str] = &[
    "", "\n", "\r", "\t", "  ", ": ", "- ", "? ", ",", "[", "]", "{", "}", "\"", "'", "|", ">", " #>", "&x ",
    "*x", "<<: ", "!!str ", "---\n", "...\n", "%", "\u{feff}", "é", "🙂", "\\", "~", "[]", "{}", "0x",
    "1e999", "<", "&",
];

/// `source` with some words replaced by others of its own, or by punctuation.
pub fn mutations(source: &'static str) -> impl Strategy<Value = String> {
    let is_word = |it: char| it.is_alphanumeric() || it == '_';
    let words: Vec<_> = source.split(|it| !is_word(it)).filter(|it| !it.is_empty()).collect();
    let edit = (select(words.clone()), prop_oneof![3 => select(words), 1 => select(MARKS)], any::<Index>());
    vec(edit, 1..4).prop_map(move |edits| {
        edits.into_iter().fold(source.to_owned(), |mut text, (old, new, which)| {
            let places: Vec<_> = text.match_indices(old).map(|(at, _)| at).collect();
            if !places.is_empty() {
                let at = *which.get(&places);
                text.replace_range(at..at + old.len(), new);
            }
            text
        })
    })
}

fn check(source: &str) -> Result<(), TestCaseError> {
    let diagnostics = match read(source) {
        Reading::Valid { definition, warnings } => {
            let masked = mask_secrets(source, &definition, |_| false);
            prop_assert!(masked.is_none_or(|masked| masked != source));
            warnings
        }
        Reading::Invalid { diagnostics, .. } => {
            prop_assert!(diagnostics.iter().any(|it| it.is_error()));
            diagnostics
        }
    };
    let lines = 1..=source.split(['\n', '\r']).count();
    prop_assert!(diagnostics.iter().all(|it| lines.contains(&it.place.line)), "{diagnostics:?}");
    Ok(())
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn any_text_is_read_or_refused(source in any::<String>()) {
        check(&source)?;
    }

    #[test]
    fn any_punctuation_is_read_or_refused(marks in vec(prop_oneof![select(MARKS), Just("states")], 0..20)) {
        check(&marks.concat())?;
    }

    #[test]
    fn a_mutated_definition_is_read_or_refused(source in mutations(EVERYTHING)) {
        check(&source)?;
    }
}
