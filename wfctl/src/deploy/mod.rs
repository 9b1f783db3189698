//! `wfctl deploy`.

mod definition;
mod likeness;

use std::collections::HashMap;
use std::path::PathBuf;

use workflow_core::definition::Diagnostic;

pub use self::definition::{Definition, Kind};
use crate::database::{Database, Target};
use crate::files::{self, Findings};

#[derive(clap::Args)]
pub struct Options {
    /// Files, and folders in which to look for .yaml, .yml and .json
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Say what would change, and change nothing
    #[arg(long)]
    check: bool,
}

fn read_all(paths: &[PathBuf], errors: &mut Findings) -> anyhow::Result<Vec<Definition>> {
    let (mut all, mut homes) = (Vec::new(), HashMap::new());
    let (tests, others): (Vec<_>, _) =
        files::find(paths, usize::MAX)?.into_iter().partition(|it| files::is_test(it));
    for path in others {
        match Definition::open(&path, paths.contains(&path)) {
            Ok(Some(it)) => match homes.insert((it.kind, it.name.clone()), path) {
                Some(first) => {
                    let message = format!("\"{}\" is also defined in {}", it.name, first.display());
                    errors.0.extend(it.source.findings(&[Diagnostic::error(&it.name_place, message)]).0);
                }
                None => all.push(it),
            },
            Ok(None) => println!("passed over {}, which defines nothing", path.display()),
            Err(findings) => errors.0.extend(findings.0),
        }
    }
    if all.is_empty() && errors.0.is_empty() {
        let hint = tests.first().map(|it| format!(". {} has tests, which wfctl test runs", it.display()));
        anyhow::bail!("no definitions were found{}", hint.unwrap_or_default());
    }
    // Two deployments then take their locks in one order.
    all.sort_by(|one, other| (one.kind, &one.name).cmp(&(other.kind, &other.name)));
    Ok(all)
}

pub async fn run(url: Option<&str>, options: Options) -> anyhow::Result<()> {
    let (mut errors, mut changes, mut warnings) = (Findings::default(), Vec::new(), Vec::new());
    let all = read_all(&options.paths, &mut errors)?;
    let database = Database::open(Target::own(url)?).await?;
    let mut transaction = database.pool.begin().await?;
    for same_kind in all.chunk_by(|one, other| one.kind == other.kind) {
        let mut waiting: Vec<_> = same_kind.iter().collect();
        // A group may need others, so those that are refused try again while any gets through.
        while !waiting.is_empty() {
            let mut refused = Vec::new();
            for &definition in &waiting {
                match definition.define(&database, &mut transaction).await? {
                    Ok(defined) => {
                        changes.push(defined.change);
                        warnings.extend(defined.warnings.0);
                    }
                    Err(findings) => refused.push((definition, findings)),
                }
            }
            if refused.len() == waiting.len() || same_kind[0].kind != Kind::Group {
                errors.0.extend(refused.drain(..).flat_map(|it| it.1.0));
            }
            waiting = refused.into_iter().map(|it| it.0).collect();
        }
    }
    if !errors.0.is_empty() {
        errors.0.push("Nothing was changed.".to_owned());
        return Err(errors.into());
    }
    for definition in all.iter().filter(|it| it.kind == Kind::Workflow) {
        let mut findings = definition.validate(&database, &mut transaction).await?;
        findings.retain(|it| !it.is_error());
        warnings.extend(definition.source.findings(&findings).0);
    }
    warnings.iter().for_each(|warning| eprintln!("{warning}"));
    if options.check {
        transaction.rollback().await?;
        changes.push("This was a check. Nothing was changed.".to_owned());
    } else {
        transaction.commit().await?;
    }
    println!("{}", changes.join("\n"));
    Ok(())
}
