//! The README, the tutorial and the recipes, run through psql as a reader would. Every block fenced as `sql`
//! is run.

use std::fs;

use crate::harness::*;

const README: &str = include_str!("../../README.md");
const TUTORIAL: &str = include_str!("../../docs/tutorial.md");
const RECIPES: &str = include_str!("../../docs/recipes.md");

/// The text of each block that is fenced as this language.
fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// Runs a page in one connection. Returns the database that it leaves, and what it printed.
fn run_page(page: &str) -> (TestDb, String) {
    let db = TestDb::blank("");
    let printed = run_in_psql(&db, &db.user, page);
    (db, printed)
}

/// The section of the recipes with this title.
fn recipe(title: &str) -> &'static str {
    RECIPES.split("\n## ").find(|section| section.starts_with(title)).expect("a recipe with that title")
}

/// Runs one recipe alone, as an ordinary role and beside real workers.
fn run_recipe(title: &str) -> (TestDb, String) {
    let db = TestDb::with_workers("");
    let printed = run_in_psql(&db, &db.owner("app").user, recipe(title));
    (db, printed)
}

fn run_in_psql(db: &TestDb, user: &str, page: &str) -> String {
    let file = db.cluster.file(&format!("{}-page.sql", db.name));
    fs::write(&file, blocks(page, "sql").concat()).unwrap();
    db.cluster.run_program("psql", &["-X", "-v", "ON_ERROR_STOP=1", "-U", user, "-f", &file, &db.name])
}

/// Checks that psql has printed each block of the page that is fenced as `text`.
#[track_caller]
fn assert_shows_results(page: &str, printed: &str) {
    let printed = printed.lines().map(str::trim_end).collect::<Vec<_>>().join("\n");

    let results = blocks(page, "text");
    assert!(!results.is_empty());
    for result in results {
        assert_contains(&printed, result.trim_end());
    }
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

    assert_shows_results(TUTORIAL, &printed);
}

#[test]
fn the_saga_recipe_refunds_the_charge_and_frees_the_seat() {
    let (db, printed) = run_recipe("A saga");

    assert_eq!(db.row("select completion, states from wf_instances"), "failed|{cancelled}");
    assert_eq!(
        db.rows("select queue, status from wf_task_log order by id"),
        ["charges|completed", "tickets|failed", "refunds|completed"]
    );
    assert_eq!(db.number("select free_seats from flight"), 10);
    assert_shows_results(recipe("A saga"), &printed);
}

#[test]
fn the_approval_recipe_pays_what_another_approver_has_passed() {
    let (db, printed) = run_recipe("An approval");

    assert_contains(&printed, "(0 rows)");
    assert_eq!(db.row("select expense, amount, approved_by from payout"), "hotel|900|controller");
    assert_shows_results(recipe("An approval"), &printed);
}

#[test]
fn the_billing_recipe_is_paid_and_keeps_its_billing_day() {
    let (db, printed) = run_recipe("Billing");

    assert_eq!(db.row("select key, states from wf_instances"), "customer-7|{paid}");
    assert_eq!(db.count("invoice"), 1);
    assert_shows_results(recipe("Billing"), &printed);
}

#[test]
fn the_nightly_recipe_archives_and_then_reports() {
    let (db, _) = run_recipe("A nightly batch");
    db.wait_for("exists (select from wf_group_runs where status = 'finished' and finished = 2)");

    assert_eq!(db.count("sale"), 0);
    assert_eq!(db.number("select min(archived) from archive_report"), 2500);
}
