//! Other people's charts and test suites, from the folder that `WF_TEST_DATA` names.

use std::fs::read_to_string;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::instance::Instance;

fn files(folder: &str) -> Option<Vec<PathBuf>> {
    let Some(data) = std::env::var_os("WF_TEST_DATA") else {
        // Unlike `eprintln!`, this is not captured by the test harness.
        writeln!(std::io::stderr(), "skipped: importing {folder}/ needs WF_TEST_DATA").unwrap();
        return None;
    };
    let (mut pending, mut found) = (vec![Path::new(&data).join(folder)], Vec::new());
    while let Some(path) = pending.pop() {
        match path.read_dir() {
            Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => found.push(path),
        }
    }
    Some(found)
}

fn check(chart: &Path, expectation: &Path) {
    let mut instance = Instance::import(&read_to_string(chart).unwrap());
    let Ok(expected) = read_to_string(expectation) else {
        return assert!(!instance.states().is_empty());
    };
    let expected: Json = serde_json::from_str(&expected).unwrap();
    let compare = |instance: &Instance, states: &Json| {
        let mut states: Vec<_> = states.as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
        states.sort_unstable();
        assert_eq!(instance.states(), states, "{}", chart.display());
    };
    if let Some(states) = expected.get("finally") {
        instance.wait(3_600_000.0);
        return compare(&instance, states);
    }
    instance.wait(0.0);
    compare(&instance, &expected["initial"]);
    for step in expected["events"].as_array().unwrap() {
        instance.wait(step["after_ms"].as_f64().unwrap_or(0.0));
        instance.send(step["event"].as_str().unwrap());
        instance.wait(0.0);
        compare(&instance, &step["states"]);
    }
}

#[test]
fn the_conformance_cases_pass_once_imported() {
    let Some(mut cases) = files("conformance") else { return };
    cases.retain(|path| path.to_string_lossy().ends_with(".scxml"));
    assert!(!cases.is_empty());
    cases.iter().for_each(|case| check(case, &case.with_extension("json")));
}

#[test]
fn published_charts_behave_as_in_their_own_engines() {
    let Some(mut charts) = files("charts") else { return };
    charts.retain(|path| {
        let path = path.to_string_lossy();
        path.ends_with(".scxml") || path.ends_with(".json") && !path.ends_with(".expected.json")
    });
    assert!(!charts.is_empty());
    charts.iter().for_each(|chart| check(chart, &chart.with_extension("expected.json")));
}
