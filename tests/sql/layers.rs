//! The shape of the source tree. These need no server.

use std::collections::BTreeSet;

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use crate::harness::SourceFile;

/// From the top down. A module may import only from lower levels.
const LEVELS: &[&[&str]] = &[
    &["api", "worker"],
    &["dispatch"],
    &["work"],
    &["step"],
    &["catalog"],
    &["store"],
    &["pool", "clock"],
    &["settings"],
    &["pg"],
    &["definition"],
    &["statechart", "calendar"],
    &["interrupts"],
];

/// But for each crate's root.
fn source_files() -> Vec<SourceFile> {
    ["src", "core/src"]
        .into_iter()
        .flat_map(SourceFile::all_in)
        .filter(|file| !file.module.is_empty())
        .collect()
}

fn level(layer: &str) -> Option<usize> {
    LEVELS.iter().position(|peers| peers.contains(&layer))
}

fn files_where(holds: impl Fn(&SourceFile) -> bool) -> Vec<String> {
    let mut names: Vec<_> =
        source_files().iter().filter(|file| holds(file)).map(|file| file.name.clone()).collect();
    names.sort();
    names
}

#[track_caller]
fn assert_no_file(offends: impl Fn(&SourceFile) -> bool) {
    assert_eq!(files_where(offends), [""; 0]);
}

/// Each as the imports that make it up. A method that one file adds to another's type is imported by a call.
fn cycles_among(files: &[SourceFile], libraries: &[SourceFile]) -> Vec<Vec<String>> {
    let mut graph = DiGraphMap::<&str, ()>::new();
    for file in files {
        let methods = file.own_methods(files.iter().chain(libraries));
        let callers = files.iter().filter(|other| methods.iter().any(|&method| other.calls(method)));
        graph.extend(callers.map(|caller| (&*caller.name, &*file.name)));
        graph.extend(file.imports(files).into_iter().map(|imported| (&*file.name, &*imported.name)));
    }
    let imports = |cycle: Vec<&str>| {
        let inside = graph
            .all_edges()
            .filter(|(from, to, ())| from != to && cycle.contains(from) && cycle.contains(to));
        inside.map(|(from, to, ())| format!("{from} -> {to}")).collect::<BTreeSet<_>>().into_iter().collect()
    };
    kosaraju_scc(&graph).into_iter().filter(|cycle| cycle.len() > 1).map(imports).collect()
}

#[test]
fn every_module_has_a_level() {
    assert_no_file(|file| level(&file.module[0]).is_none());
}

#[test]
fn imports_point_down_only() {
    assert_no_file(|file| {
        let own = &file.module[0];
        file.paths()
            .iter()
            .filter_map(|path| path.first())
            .any(|it| it != own && level(it).is_some() && level(it) <= level(own))
    });
}

#[test]
fn imports_are_found_in_groups_and_through_super_but_not_in_comments() {
    let source =
        "use crate::{api::{a, b as c}, pg};\nuse super::super::work::c;\nuse super::d; // crate::store";

    let paths: Vec<_> =
        SourceFile::new("step/live.rs", source).paths().iter().map(|it| it.join("::")).collect();

    assert_eq!(paths, ["api::a", "api::b", "pg", "work::c", "step::d"]);
}

#[test]
fn no_files_of_the_extension_import_each_other_in_a_circle() {
    let cycles = cycles_among(&SourceFile::all_in("src"), &SourceFile::all_in("core/src"));

    assert!(cycles.is_empty(), "{cycles:#?}");
}

#[test]
fn a_circle_is_found_through_exports_and_methods() {
    let cycles_with = |live: &str| {
        cycles_among(
            &[
                SourceFile::new(
                    "step/mod.rs",
                    "mod finish; mod live; pub use live::Live; pub use finish::End;",
                ),
                SourceFile::new(
                    "step/finish.rs",
                    "use super::Live; impl Live { pub(super) fn finish(&self) {} }",
                ),
                SourceFile::new("step/live.rs", &format!("pub struct Live; {live}")),
            ],
            &[],
        )
    };

    assert!(cycles_with("").is_empty());
    for live in ["use crate::step::End;", "use super::finish;", "fn f(it: Live) { it.finish() }"] {
        assert_eq!(cycles_with(live), [["step/finish -> step/live", "step/live -> step/finish"]], "{live}");
    }
}

/// docs/architecture.md gives the reason for each.
#[test]
fn few_searches_go_unchecked_above_read_committed() {
    let opts_out = |file: &SourceFile| {
        ["Latest", "Snapshot", "Statement"].iter().any(|it| file.has(&["Sight", ":", ":", it]))
    };

    assert_eq!(
        files_where(|file| file.module[0] != "pg" && opts_out(file)),
        [
            "api/gates",
            "api/lifecycle",
            "api/migration",
            "dispatch/object_kinds",
            "store/front",
            "store/instance",
            "store/limit",
            "store/lookup",
            "store/note",
            "store/object",
            "store/requests",
            "store/residence",
            "store/roster",
            "store/task",
            "work/lifecycle/completion",
            "work/recounting",
            "work/tasks/limits",
        ]
    );
}

#[test]
fn unsafe_code_is_confined_to_pg() {
    // `#[unsafe(no_mangle)]` only exports a symbol.
    let is_unsafe = |pair: &[String]| pair[0] == "unsafe" && pair[1] != "(";
    let chooses_a_type = |file: &SourceFile| file.has(&["stored_as", "!", "(", "@"]);
    assert_no_file(|file| {
        file.module[0] != "pg" && (file.tokens.windows(2).any(is_unsafe) || chooses_a_type(file))
    });
}

#[test]
fn the_core_does_not_use_pgrx() {
    assert!(!SourceFile::all_in("core/src").iter().any(|file| file.has(&["pgrx"])));
}
