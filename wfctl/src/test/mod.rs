//! `wfctl test`.

mod cases;
mod needs;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sqlx::{Connection, PgConnection};
use workflow_core::definition::{Diagnostic, Place};

use self::cases::{Case, Expectation};
use self::needs::Library;
use crate::database::{Database, Target, server_error};
use crate::deploy::{Definition, Kind};
use crate::files::{self, EXTENSIONS, Findings, Source};

#[derive(clap::Args)]
pub struct Options {
    /// Files of tests or of workflows, and folders in which to look for tests
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

/// Its states, data and error after an item, the problems that the item has opened, and the older open ones.
type Outcome = (Option<Vec<String>>, Option<String>, Option<String>, Vec<String>, Vec<String>);

pub async fn run(url: Option<&str>, options: Options) -> anyhow::Result<()> {
    let test_of = |path: PathBuf| match files::is_test(&path) {
        true => Some(path),
        false => options.paths.contains(&path).then(|| beside(&path, "test.")).flatten(),
    };
    let tests: BTreeSet<_> =
        files::find(&options.paths, usize::MAX)?.into_iter().filter_map(test_of).collect();
    anyhow::ensure!(!tests.is_empty(), "no tests were found. Those of order.yaml go in order.test.yaml");
    let library = Library::new(&options.paths, tests.iter())?;

    let database = Database::open(Target::own(url)?).await?;
    let (mut passed, mut failed) = (0, 0);
    let mut report = |path: &Path, name: &str, findings: &Findings| {
        println!("{:6} {}{name}", if findings.0.is_empty() { "ok" } else { "FAILED" }, path.display());
        findings.0.iter().for_each(|finding| println!("{finding}"));
        *(if findings.0.is_empty() { &mut passed } else { &mut failed }) += 1;
    };
    for path in &tests {
        let mut transaction = database.pool.begin().await?;
        let results = run_file(&database, &mut transaction, &library, path).await?;
        transaction.rollback().await?;
        results.iter().for_each(|(name, findings)| report(path, name, findings));
    }
    // Any test may have needed one of these, and have had the stored one instead.
    for (path, findings) in &library.broken {
        if !beside(path, "test.").is_some_and(|own| tests.contains(&own)) {
            report(path, "", findings);
        }
    }
    println!("{passed} passed, {failed} failed");
    anyhow::ensure!(failed == 0, "the tests have failed");
    Ok(())
}

/// The file that has that and an extension in place of the path's own.
fn beside(path: &Path, infix: &str) -> Option<PathBuf> {
    EXTENSIONS.iter().map(|it| path.with_extension(format!("{infix}{it}"))).find(|it| it.is_file())
}

/// Each test's name after a colon, with why it has failed. A file that cannot be run counts as one.
async fn run_file(
    database: &Database,
    connection: &mut PgConnection,
    library: &Library,
    path: &Path,
) -> anyhow::Result<Vec<(String, Findings)>> {
    let open = || {
        let source = Source::open(path)?;
        let missing =
            || source.findings(&[Diagnostic::error(&Place::top(1), "no workflow of that name is beside it")]);
        let workflow = beside(&path.with_extension(""), "").ok_or_else(missing)?;
        let workflow =
            Definition::open(&workflow, true)?.filter(|it| it.kind == Kind::Workflow).ok_or_else(missing)?;
        cases::read_file(&source).map(|cases| (source, workflow, cases))
    };
    let (source, workflow, cases) = match open() {
        Ok(opened) => opened,
        Err(findings) => return Ok(vec![(String::new(), findings)]),
    };
    let refusals = library.define_for((&workflow, &source.text), database, connection).await?;
    if !refusals.0.is_empty() {
        return Ok(vec![(String::new(), refusals)]);
    }
    let mut errors = workflow.validate(database, connection).await?;
    errors.retain(Diagnostic::is_error);
    if !errors.is_empty() {
        return Ok(vec![(String::new(), workflow.source.findings(&errors))]);
    }
    let mut results = Vec::new();
    for case in &cases {
        let findings = run_case(database, connection, (&workflow, &source), case).await?;
        results.push((format!(": {}", case.name), findings));
    }
    Ok(results)
}

/// What is wrong with the first item that disappoints.
async fn run_case(
    database: &Database,
    connection: &mut PgConnection,
    (workflow, tests): (&Definition, &Source),
    case: &Case,
) -> sqlx::Result<Findings> {
    let query = "select states, data::text, error, coalesce(opened, '{}'), coalesce(older, '{}')
                 from wf.wf_simulate($1, $2), lateral (
                     select array_agg(message) filter (where is_new), array_agg(message) filter (where not is_new)
                     from jsonb_to_recordset(waits->'problems') p (message text, is_new boolean)) problems (opened, older)
                 order by item_no";
    let mut savepoint = connection.begin().await?;
    let rows = sqlx::query_as(database.sql(query))
        .bind(&workflow.source.text)
        .bind(&case.script)
        .fetch_all(&mut *savepoint)
        .await;
    savepoint.rollback().await?;
    let rows: Vec<Outcome> = match rows {
        Ok(rows) => rows,
        Err(error) => {
            let Some(cause) = server_error(&error) else { return Err(error) };
            let in_tests = || tests.findings(&[refusal(case, cause.message(), cause.hint())]);
            return Ok(missing_for(workflow, cause.message()).unwrap_or_else(in_tests));
        }
    };
    let has_started = rows.first().is_some_and(|start| start.2.is_none());
    for (expected, outcome) in case.items.iter().zip(&rows) {
        let mut faults = compare(connection, expected, outcome).await?;
        if faults.is_empty() {
            continue;
        }
        if has_started && outcome.0.is_none() {
            faults.push(
                "the instance has been deleted, as it is once it has ended and its \"retention\" is over"
                    .to_owned(),
            );
        }
        faults.extend(outcome.4.iter().map(|message| format!("a problem is open: {message}")));
        let faults: Vec<_> = faults.into_iter().map(|it| Diagnostic::error(&expected.place, it)).collect();
        let cause = outcome.2.iter().chain(&outcome.3).find_map(|message| missing_for(workflow, message));
        return Ok(Findings([cause.unwrap_or_default().0, tests.findings(&faults).0].concat()));
    }
    Ok(Findings::default())
}

/// A finding in the workflow's file, if the message says that a calendar or workflow which it names is missing.
fn missing_for(workflow: &Definition, message: &str) -> Option<Findings> {
    let pattern =
        regex_lite::Regex::new(r#"^(?:calendar|workflow) "(.+?)" does not exist"#).expect("it is valid");
    let found = pattern.captures(message)?;
    let fault = Diagnostic::error(&workflow.place_of(&found[1])?, &found[0]);
    let hint = "Deploy it, or give wfctl test a path that has its file.".to_owned();
    Some(workflow.source.findings(&[Diagnostic { hint: Some(hint), ..fault }]))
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
    (states, data, error, opened, _): &Outcome,
) -> sqlx::Result<Vec<String>> {
    let mut faults = Vec::from_iter(match (&expected.error, error) {
        (None, Some(error)) => Some(format!("the item was refused: {error}")),
        (Some(_), None) => Some("expected an error, but there was none".to_owned()),
        (Some(part), Some(error)) if !error.contains(part) => {
            Some(format!("expected an error with \"{part}\", but it was: {error}"))
        }
        _ => None,
    });
    if expected.problem.is_some() && opened.is_empty() {
        faults.push("expected a problem, but none has opened".to_owned());
    }
    faults.extend(opened.iter().filter_map(|message| match &expected.problem {
        None => Some(format!("a problem has opened: {message}. If it should, expect \"problem: true\".")),
        Some(part) if message.contains(part) => None,
        Some(part) => Some(format!("expected a problem with \"{part}\", but it was: {message}")),
    }));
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
