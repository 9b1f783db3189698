//! The shape of the source tree. These need no server.

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::files_under;

/// From the top down. A module may import only from lower levels.
const LEVELS: &[&[&str]] = &[
    &["api", "worker"],
    &["dispatch"],
    &["step", "work"],
    &["catalog"],
    &["store"],
    &["pool", "clock"],
    &["settings"],
    &["pg"],
    &["definition"],
    &["statechart", "calendar"],
    &["interrupts"],
];

struct SourceFile {
    /// Relative to its crate's src/.
    path: PathBuf,
    /// The module of the crate's root that the file is in, or "lib".
    layer: String,
    tokens: Vec<String>,
}

impl SourceFile {
    fn mentions(&self, word: &str) -> bool {
        self.tokens.iter().any(|token| token == word)
    }

    /// The modules of the crate's root that the file names, after `crate::` or enough `super::`.
    fn imports(&self) -> Vec<&str> {
        let depth = self.path.components().count() - usize::from(self.path.ends_with("mod.rs"));
        let roots = [vec!["crate", ":", ":"], ["super", ":", ":"].repeat(depth)];
        let tokens: Vec<&str> = self.tokens.iter().map(String::as_str).collect();
        (0..tokens.len())
            .filter_map(|start| roots.iter().find_map(|root| tokens[start..].strip_prefix(root.as_slice())))
            .flat_map(first_segments)
            .collect()
    }
}

/// Of a path, or of each path in a `{…}` group.
fn first_segments<'a>(tokens: &[&'a str]) -> Vec<&'a str> {
    if tokens[0] != "{" {
        return vec![tokens[0]];
    }
    let (mut segments, mut depth) = (Vec::new(), 0);
    for pair in tokens.windows(2) {
        depth += i32::from(pair[0] == "{") - i32::from(pair[0] == "}");
        match (depth, pair[0]) {
            (0, _) => break,
            (1, "{" | ",") => segments.push(pair[1]),
            _ => {}
        }
    }
    segments
}

/// Words and single punctuation marks, without line comments.
fn tokens(source: &str) -> Vec<String> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    source
        .lines()
        .map(|line| line.split_once("//").map_or(line, |(code, _)| code))
        .flat_map(|code| code.split_inclusive(move |c| !is_word(c)))
        .flat_map(|piece| <[&str; 2]>::from(piece.split_at(piece.trim_end_matches(|c| !is_word(c)).len())))
        .filter(|token| !token.trim().is_empty())
        .map(String::from)
        .collect()
}

fn source_files() -> Vec<SourceFile> {
    ["src", "core/src"].into_iter().flat_map(source_files_in).collect()
}

fn source_files_in(folder: &str) -> Vec<SourceFile> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let read = |file: PathBuf| {
        let path = file.strip_prefix(&root).unwrap().to_owned();
        let layer = path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs").to_owned();
        SourceFile { path, layer, tokens: tokens(&fs::read_to_string(&file).unwrap()) }
    };
    files_under(&root, "rs").into_iter().map(read).collect()
}

fn level(layer: &str) -> Option<usize> {
    LEVELS.iter().position(|peers| peers.contains(&layer))
}

#[track_caller]
fn assert_no_file(offends: impl Fn(&SourceFile) -> bool) {
    let offenders: Vec<_> = source_files().into_iter().filter(offends).map(|file| file.path).collect();
    assert!(offenders.is_empty(), "{offenders:#?}");
}

#[test]
fn every_module_has_a_level() {
    assert_no_file(|file| file.layer != "lib" && level(&file.layer).is_none());
}

#[test]
fn imports_point_down_only() {
    let mut wrong = Vec::new();
    for file in source_files() {
        let Some(own) = level(&file.layer) else { continue };
        for import in file.imports() {
            if import != file.layer && level(import).is_some_and(|theirs| theirs <= own) {
                wrong.push(format!("{} imports {import}", file.path.display()));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn imports_are_found_in_groups_and_through_super_but_not_in_comments() {
    let source = "use crate::{api::{a, b}, pg};\nuse super::super::work::c;\nuse super::d; // crate::store";
    let file = SourceFile { path: "step/run.rs".into(), layer: "step".into(), tokens: tokens(source) };

    assert_eq!(file.imports(), ["api", "pg", "work"]);
}

#[test]
fn unsafe_code_is_confined_to_pg() {
    // `#[unsafe(no_mangle)]` only exports a symbol.
    let is_unsafe = |pair: &[String]| pair[0] == "unsafe" && pair[1] != "(";
    assert_no_file(|file| file.layer != "pg" && file.tokens.windows(2).any(is_unsafe));
}

#[test]
fn the_core_does_not_use_pgrx() {
    assert!(!source_files_in("core/src").iter().any(|file| file.mentions("pgrx")));
}
