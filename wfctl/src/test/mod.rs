//! `wfctl test`.

mod cases;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use sqlx::{Connection, PgConnection};
use workflow_core::definition::{Diagnostic, Place};

use self::cases::{Case, Expectation};
use crate::database::{self, Database, server_error};
use crate::deploy::{Definition, Kind};
use crate::files::{self, EXTENSIONS, Findings, Source};

#[derive(clap::Args)]
pub struct Options {
    /// Files of tests or of workflows, and folders in which to look for tests
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

/// Its states, data, error and open problems after an item.
type Outcome = (Option<Vec<String>>, Option<String>, Option<String>, Vec<String>);

pub async fn run(url: Option<&str>, options: Options) -> anyhow::Result<()> {
    let test_of = |path: PathBuf| match files::is_test(&path) {
        true => Some(path),
        false => options.paths.contains(&path).then(|| beside(&path, "test.")).flatten(),
    };
    let tests: BTreeSet<_> =
        files::find(&options.paths, usize::MAX)?.into_iter().filter_map(test_of).collect();
    anyhow::ensure!(!tests.is_empty(), "no tests were found. Those of order.yaml go in order.test.yaml");
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    tests.iter().for_each(|path| folders.entry(path.parent().unwrap_or(path)).or_default().push(path));

    let database = Database::open(database::options(url)?).await?;
    let (mut passed, mut failed) = (0, 0);
    for (folder, paths) in folders {
        let mut transaction = database.pool.begin().await?;
        let neighbours = Path::new(".").join(folder);
        let refusals = define_neighbours(&database, &mut transaction, &neighbours).await?;
        for path in paths {
            for (name, findings) in run_file(&database, &mut transaction, path).await? {
                println!(
                    "{:6} {}{name}",
                    if findings.0.is_empty() { "ok" } else { "FAILED" },
                    path.display()
                );
                findings.0.iter().for_each(|finding| println!("{finding}"));
                *(if findings.0.is_empty() { &mut passed } else { &mut failed }) += 1;
            }
        }
        refusals.iter().for_each(|finding| println!("{finding} (so the tests had what is stored instead)"));
        transaction.rollback().await?;
    }
    println!("{passed} passed, {failed} failed");
    anyhow::ensure!(failed == 0, "the tests have failed");
    Ok(())
}

/// The file that has that and an extension in place of the path's own.
fn beside(path: &Path, infix: &str) -> Option<PathBuf> {
    EXTENSIONS.iter().map(|it| path.with_extension(format!("{infix}{it}"))).find(|it| it.is_file())
}

/// Children and calendars are tested as their files have them, though they are not deployed yet.
async fn define_neighbours(
    database: &Database,
    connection: &mut PgConnection,
    folder: &Path,
) -> anyhow::Result<Vec<String>> {
    let paths = files::find(&[folder.to_owned()], 1)?;
    let open =
        |path: &PathBuf| Definition::open(path.strip_prefix(".").unwrap_or(path), false).ok().flatten();
    let mut all: Vec<_> = paths.iter().filter(|path| !files::is_test(path)).filter_map(open).collect();
    all.sort_by(|one, other| (one.kind, &one.name).cmp(&(other.kind, &other.name)));
    let is_named = |one: &Definition| {
        all.iter().any(|it| it.source.path != one.source.path && it.source.text.contains(&one.name))
    };
    let mut refusals = Vec::new();
    for definition in all.iter().filter(|it| it.kind <= Kind::Workflow && is_named(it)) {
        refusals.extend(definition.define(database, connection).await?.err().unwrap_or_default().0);
    }
    Ok(refusals)
}

/// Each test's name after a colon, with why it has failed. A file that cannot be run counts as one.
async fn run_file(
    database: &Database,
    connection: &mut PgConnection,
    path: &Path,
) -> anyhow::Result<Vec<(String, Findings)>> {
    let open = || {
        let source = Source::open(path)?;
        let missing =
            || source.findings(&[Diagnostic::error(&Place::top(1), "no workflow of that name is beside it")]);
        let workflow = beside(&path.with_extension(""), "").ok_or_else(missing)?;
        let workflow =
            Definition::open(&workflow, true)?.filter(|it| it.kind == Kind::Workflow).ok_or_else(missing)?;
        source.read(cases::read).map(|cases| (source, workflow, cases))
    };
    let (source, workflow, cases) = match open() {
        Ok(opened) => opened,
        Err(findings) => return Ok(vec![(String::new(), findings)]),
    };
    let mut errors = workflow.validate(database, connection).await?;
    errors.retain(Diagnostic::is_error);
    if !errors.is_empty() {
        return Ok(vec![(String::new(), workflow.source.findings(&errors))]);
    }
    let mut results = Vec::new();
    for case in &cases {
        let faults = run_case(database, connection, &workflow.source.text, case).await?;
        results.push((format!(": {}", case.name), source.findings(&faults)));
    }
    Ok(results)
}

/// What is wrong with the first item that disappoints.
async fn run_case(
    database: &Database,
    connection: &mut PgConnection,
    workflow: &str,
    case: &Case,
) -> sqlx::Result<Vec<Diagnostic>> {
    let query = "select states, data::text, error, array(select p->>'message' from jsonb_array_elements(waits->'problems') p)
                 from wf.wf_simulate($1, $2) order by item_no";
    let mut savepoint = connection.begin().await?;
    let rows = sqlx::query_as(database.sql(query))
        .bind(workflow)
        .bind(&case.script)
        .fetch_all(&mut *savepoint)
        .await;
    savepoint.rollback().await?;
    let rows: Vec<Outcome> = match rows {
        Ok(rows) => rows,
        Err(error) => {
            return server_error(&error).map(|it| vec![refusal(case, it.message(), it.hint())]).ok_or(error);
        }
    };
    for (expected, outcome) in case.items.iter().zip(&rows) {
        let faults = compare(connection, expected, outcome).await?;
        if !faults.is_empty() {
            let problems = outcome.3.iter().map(|message| format!("a problem is open: {message}"));
            return Ok(faults
                .into_iter()
                .chain(problems)
                .map(|it| Diagnostic::error(&expected.place, it))
                .collect());
        }
    }
    Ok(Vec::new())
}

/// The server counts the lines of the script that it was given.
fn refusal(case: &Case, message: &str, hint: Option<&str>) -> Diagnostic {
    let line = regex_lite::Regex::new(r"^invalid script at line (\d+): |line (\d+) of the script")
        .expect("it is valid");
    let item = line.captures(message).and_then(|found| {
        let item = case.items.get(found.get(1).or(found.get(2))?.as_str().parse::<usize>().ok()? - 1)?;
        Some((&item.place, line.replace(message, found.get(2).map_or("", |_| "this item"))))
    });
    let (place, message) = item.unwrap_or((&case.place, message.into()));
    Diagnostic { hint: hint.map(str::to_owned), ..Diagnostic::error(place, message) }
}

async fn compare(
    connection: &mut PgConnection,
    expected: &Expectation,
    (states, data, error, _): &Outcome,
) -> sqlx::Result<Vec<String>> {
    let mut faults = Vec::from_iter(match (&expected.error, error) {
        (None, Some(error)) => Some(format!("the item was refused: {error}")),
        (Some(_), None) => Some("expected an error, but there was none".to_owned()),
        (Some(part), Some(error)) if !error.contains(part) => {
            Some(format!("expected an error with \"{part}\", but it was: {error}"))
        }
        _ => None,
    });
    let states = states.clone().unwrap_or_default();
    if let Some(wanted) =
        expected.states.as_ref().filter(|it| BTreeSet::from_iter(*it) != BTreeSet::from_iter(&states))
    {
        faults.push(format!(
            "expected the states [{}], but they are [{}]",
            wanted.join(", "),
            states.join(", ")
        ));
    }
    // The server knows that 1.50 is 1.5.
    let query = "select format('expected data.%s to be %s, but it is %s', key, value, coalesce(($2::jsonb->key)::text, 'absent'))
                 from jsonb_each($1::jsonb) where value <> coalesce($2::jsonb->key, 'null')";
    let wanted = serde_json::Value::Object(expected.data.clone()).to_string();
    faults
        .extend(sqlx::query_scalar::<_, String>(query).bind(wanted).bind(data).fetch_all(connection).await?);
    Ok(faults)
}
