//! The Rust files of the product, and what each imports.

use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::files_under;

pub struct SourceFile {
    /// Its module's path from the crate's root, such as `["step", "live"]`.
    pub module: Vec<String>,
    pub name: String,
    /// Words and punctuation marks, without comments and literals.
    pub tokens: Vec<String>,
}

fn flatten(stream: TokenStream) -> Vec<String> {
    let tokens_of = |tree| match tree {
        TokenTree::Group(group) => {
            let (open, close) = if group.delimiter() == Delimiter::Brace { ("{", "}") } else { ("(", ")") };
            [vec![open.to_owned()], flatten(group.stream()), vec![close.to_owned()]].concat()
        }
        TokenTree::Literal(_) => Vec::new(),
        other => vec![other.to_string()],
    };
    stream.into_iter().flat_map(tokens_of).collect()
}

/// The paths of the `use` tree at the start of `tokens`, which it consumes.
fn paths_in(tokens: &mut &[String], mut path: Vec<String>) -> Vec<Vec<String>> {
    let first = tokens.split_off_first().unwrap();
    if first == "{" {
        let mut paths = Vec::new();
        while tokens[0] != "}" {
            paths.extend(paths_in(tokens, path.clone()));
            let rest = tokens.iter().position(|it| it == "," || it == "}").unwrap();
            *tokens = &tokens[rest + usize::from(tokens[rest] == ",")..];
        }
        *tokens = &tokens[1..];
        return paths;
    }
    match &**first {
        "crate" => path.clear(),
        "super" => _ = path.pop(),
        "self" => {}
        name => path.push(name.to_owned()),
    }
    if tokens.len() > 2 && tokens[..2] == [":", ":"] {
        *tokens = &tokens[2..];
        return paths_in(tokens, path);
    }
    vec![path]
}

impl SourceFile {
    pub fn new(path: &str, source: &str) -> Self {
        let parts = path.trim_end_matches(".rs").split('/').filter(|part| !["mod", "lib"].contains(part));
        let module: Vec<_> = parts.map(String::from).collect();
        Self { name: module.join("/"), module, tokens: flatten(source.parse().unwrap()) }
    }

    pub fn all_in(folder: &str) -> Vec<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
        let read = |file: &Path| {
            Self::new(file.strip_prefix(&root).unwrap().to_str().unwrap(), &fs::read_to_string(file).unwrap())
        };
        files_under(&root, "rs").iter().map(|file| read(file)).collect()
    }

    pub fn has(&self, words: &[&str]) -> bool {
        self.tokens.windows(words.len()).any(|window| window == words)
    }

    /// Every path that it uses or writes out, from the crate's root. Those of other crates lead nowhere.
    pub fn paths(&self) -> Vec<Vec<String>> {
        let starts = (1..self.tokens.len() - 1).filter(|&at| {
            let is_relative =
                ["crate", "super", "self"].contains(&&*self.tokens[at]) && self.tokens[at + 1] == ":";
            self.tokens[at - 1] == "use" && self.tokens[at] != "<"
                || is_relative && self.tokens[at.saturating_sub(2)..at] != [":", ":"]
        });
        starts.flat_map(|at| paths_in(&mut &self.tokens[at..], self.module.clone())).collect()
    }

    /// The methods that it adds to other files' types, and that can be called from elsewhere.
    fn added_methods(&self) -> Vec<(&str, &str)> {
        let (mut methods, mut depth, mut owner) = (Vec::new(), 0, None);
        for (at, token) in self.tokens.iter().enumerate() {
            depth += i32::from(token == "{") - i32::from(token == "}");
            if depth == 0 && token == "impl" {
                let mut brackets = 0;
                let is_outside = |it: &&String| {
                    brackets += i32::from(*it == "<") - i32::from(*it == ">");
                    brackets == 0 && *it != ">"
                };
                let is_own = |name: &&str| ["struct", "enum", "type"].iter().any(|it| self.has(&[it, name]));
                owner = self.tokens[at + 1..]
                    .iter()
                    .find(is_outside)
                    .map(String::as_str)
                    .filter(|it| !is_own(it));
            } else if depth == 0 && token == "}" {
                owner = None;
            } else if depth == 1 && token == "fn" && ["pub", ")"].contains(&&*self.tokens[at - 1]) {
                methods.extend(owner.map(|owner| (owner, &*self.tokens[at + 1])));
            }
        }
        methods
    }

    /// The methods that only this file adds, among all of those.
    pub fn own_methods<'a>(&self, all: impl Iterator<Item = &'a Self> + Clone) -> Vec<(&str, &str)> {
        let is_unique =
            |(_, method): &(&str, &str)| all.clone().filter(|file| file.has(&["fn", method])).count() == 1;
        self.added_methods().into_iter().filter(is_unique).collect()
    }

    pub fn calls(&self, (owner, method): (&str, &str)) -> bool {
        self.has(&[".", method, "("]) || self.has(&[owner, ":", ":", method])
    }

    /// Those among `files` that it imports. A folder's `mod.rs` imports all of the folder.
    pub fn imports<'a>(&self, files: &'a [Self]) -> Vec<&'a Self> {
        let is_child = |file: &&Self| file.module.split_last().is_some_and(|it| it.1 == self.module);
        let imported = self.paths().into_iter().filter_map(|path| home_of(&path, files));
        files.iter().filter(is_child).chain(imported).collect()
    }
}

/// The file that defines what a path names, through any `pub use`.
fn home_of<'a>(path: &[String], files: &'a [SourceFile]) -> Option<&'a SourceFile> {
    let file =
        files.iter().filter(|file| path.starts_with(&file.module)).max_by_key(|file| file.module.len())?;
    let item = path.get(file.module.len());
    let is_origin = |it: &Vec<String>| it.len() == file.module.len() + 2 && it.last() == item;
    let origin = file.paths().into_iter().find(is_origin);
    origin.and_then(|origin| files.iter().find(|it| it.module == origin[..origin.len() - 1])).or(Some(file))
}
