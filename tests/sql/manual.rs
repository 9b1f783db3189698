//! The README and the tutorial, run through psql as a reader would. Every block fenced as `sql` is run.

use std::fs;

use crate::harness::*;

const README: &str = include_str!("../../README.md");
const TUTORIAL: &str = include_str!("../../docs/tutorial.md");

/// The text of each block that is fenced as this language.
fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// Runs a page in one connection. Returns the database that it leaves, and what it printed.
fn run_page(page: &str) -> (TestDb, String) {
    let db = TestDb::blank("");
    let file = db.cluster.file(&format!("{}-page.sql", db.name));
    fs::write(&file, blocks(page, "sql").concat()).unwrap();
    let printed = db.cluster.run_program("psql", &["-X", "-v", "ON_ERROR_STOP=1", "-f", &file, &db.name]);
    (db, printed)
}

#[test]
fn the_readmes_purchase_is_approved_and_paid() {
    let (db, _) = run_page(README);

    assert_eq!(db.row("select key, completion, states from wf_instances"), "42|finished|{approved}");
    assert_eq!(db.row("select purchase, amount from payment"), "42|300");
}

#[test]
fn the_simulation_in_the_manual_ends_late() {
    let page =
        ["```sql\ncreate extension workflow_engine;\n```", include_str!("../../docs/designing.md")].concat();
    assert_contains(&run_page(&page).1, "3 | {late}");
}

#[test]
fn the_readmes_diagram_is_what_wf_diagram_draws() {
    let (db, _) = run_page(README);

    assert_eq!(blocks(README, "mermaid"), [db.row("select wf_diagram('purchase')")]);
}

#[test]
fn the_tutorial_ships_one_order_and_repairs_and_migrates_another() {
    let (db, _) = run_page(TUTORIAL);
    let orders = db.on("order");

    assert_eq!(orders.view("wf_instances", "key, version, states"), ["1|1|{shipped}", "2|2|{packing}"]);
    assert_eq!(orders.data("1")["tracking"], "T-1001");
    assert_eq!(orders.view("wf_problems", "key, status, resolution"), ["2|resolved|retry"]);
    assert_eq!(orders.view("wf_tasks", "key, state"), ["2|packing"]);
    assert_eq!(db.row("select topic, order_no from outbox"), "reminder|1");
    assert_eq!(db.number("select quantity from stock"), 6);
}

#[test]
fn the_tutorial_shows_the_results_that_psql_prints() {
    let (_db, printed) = run_page(TUTORIAL);
    let printed = printed.lines().map(str::trim_end).collect::<Vec<_>>().join("\n");

    let results = blocks(TUTORIAL, "text");
    assert!(!results.is_empty());
    for result in results {
        assert_contains(&printed, result.trim_end());
    }
}
