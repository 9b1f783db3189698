//! The optional program of workflow_engine. It is an ordinary client of the documented functions and views.

mod connect;
mod console;
mod database;
mod deploy;
mod environment;
mod files;
mod notices;
mod test;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::database::Unusable;
use crate::files::Findings;

#[derive(Parser)]
#[command(version, about = "Operates workflow_engine", after_help = EXIT_CODES)]
struct Arguments {
    /// A name, a URL or key=value pairs, as for psql. The PG* variables, pg_service.conf and .pgpass apply too.
    /// A setting that wfctl cannot follow is refused
    #[arg(long, short, global = true, value_name = "DATABASE")]
    database: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serves the web console, and prints its URL
    Console(console::Options),
    /// Does http and email tasks, and receives webhooks
    Connect(connect::Options),
    /// Defines the workflows, groups, suspensions and calendars in files, all or none
    Deploy(deploy::Options),
    /// Plays each NAME.test.yaml against the NAME.yaml beside it
    Test(test::Options),
}

const EXIT_CODES: &str = "Exit codes: 1 for a failure, 2 for wrong arguments or connection settings, 3 if the database cannot be reached, \
    4 if the extension is missing or too old.";

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    // SAFETY: the first threads are those that `run` starts.
    unsafe { environment::take_over() };
    run(arguments)
}

#[tokio::main]
async fn run(Arguments { database, command }: Arguments) -> ExitCode {
    #[expect(deprecated, reason = "sqlx and lettre are built with ring too")]
    let provider = rustls::crypto::ring::default_provider();
    _ = provider.install_default();
    let outcome = match command {
        Command::Console(options) => console::serve(database.as_deref(), options).await,
        Command::Connect(options) => connect::serve(database.as_deref(), options).await,
        Command::Deploy(options) => deploy::run(database.as_deref(), options).await,
        Command::Test(options) => test::run(database.as_deref(), options).await,
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("{}{error:#}", if error.is::<Findings>() { "" } else { "wfctl: " });
    ExitCode::from(match error.downcast_ref() {
        Some(Unusable::Settings(_)) => 2,
        Some(Unusable::Unreachable { .. }) => 3,
        Some(Unusable::Missing(_) | Unusable::TooOld(_)) => 4,
        None if error.is::<console::Misuse>() => 2,
        None => 1,
    })
}
