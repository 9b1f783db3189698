//! Secret parameters are masked in the stored source.

use super::{valid, with_states};
use crate::definition::{MASK, mask_secrets};

fn masked(source: &str) -> Option<String> {
    mask_secrets(source, &valid(source), |_| false)
}

#[test]
fn a_secret_is_masked_however_it_is_written() {
    for param in [
        "{secret: true, value: hunter2}",
        "{description: 'é🙂', value: \"hun\\u0074er2 hunter2\", secret: true}",
        "{value: 'it''s hunter2', secret: true}",
        "{value: [hunter2, {user: hunter2}], secret: true}",
        "{value: !!str &s hunter2, description: *s, secret: true}",
        "{description: &s hunter2, value: [*s, *s], secret: true}",
        "{<<: {value: hunter2}, secret: true}",
        "\n    value: hunter2 é\n      hunter2\n    secret: true",
        "\n    value: |\n      hunter2 é\n\n        hunter2\n    secret: true",
        "\n    secret: true\n    value: >- # why\n      hunter2\n      hunter2",
    ] {
        let plain =
            format!("# é🙂\n{}params:\n  open: {{value: visible}}\n  key: {param}\n", with_states("a:"));
        for source in
            [format!("\u{feff}{plain}"), plain.replace('\n', "\r\n"), plain.trim_end().to_owned(), plain]
        {
            let masked = masked(&source).unwrap();
            assert!(
                !masked.contains("hun") && masked.contains(MASK) && masked.contains("visible"),
                "{masked}"
            );
            assert!(valid(&masked).params[1].secret, "{masked}");
        }
    }
}

#[test]
fn masking_changes_only_the_value() {
    let source =
        |value| format!("\u{feff}{}params: {{é: {{value: {value}, secret: true}}}} # end", with_states("a:"));
    assert_eq!(masked(&source("0042")), Some(source("\"********\"")));
}

#[test]
fn a_source_without_secret_values_is_left_alone() {
    assert_eq!(masked(&(with_states("a:") + "params: {x: {value: 1}, y: {secret: true}}")), None);
}
