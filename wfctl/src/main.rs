//! The optional program of workflow_engine. It is an ordinary client of the documented functions and views.

mod console;
mod database;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::database::Unusable;

#[derive(Parser)]
#[command(version, about = "Operates workflow_engine", after_help = EXIT_CODES)]
struct Arguments {
    /// As in postgresql://ada@db.example/shop?sslmode=verify-full. The PG* variables and .pgpass apply, as for psql
    #[arg(long, short, global = true, value_name = "URL")]
    database: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serves the web console, and prints its URL
    Console(console::Options),
}

const EXIT_CODES: &str = "Exit codes: 1 for a failure, 2 for wrong arguments, 3 if the database cannot be reached, \
                          4 if the extension is missing or too old.";

#[tokio::main]
async fn main() -> ExitCode {
    let Arguments { database, command: Command::Console(options) } = Arguments::parse();
    let Err(error) = console::serve(database.as_deref(), options).await else { return ExitCode::SUCCESS };
    eprintln!("wfctl: {error:#}");
    ExitCode::from(match error.downcast_ref() {
        Some(Unusable::Unreachable(_)) => 3,
        Some(Unusable::Missing(_) | Unusable::TooOld(_)) => 4,
        None if error.is::<console::Misuse>() => 2,
        None => 1,
    })
}
