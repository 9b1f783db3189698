//! Plain SQL, with results as the text that `psql -At` would print.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use postgres::error::DbError;
use postgres::{Client, SimpleQueryMessage};
use serde_json::Value;

use super::wait_until;

pub struct Connection {
    client: Arc<Mutex<Client>>,
    /// The workflow that `start`, `send` and the like address.
    pub(super) workflow: String,
    pub user: String,
}

/// A string literal.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

impl Connection {
    pub(super) fn new(client: Client, user: &str, workflow: &str) -> Self {
        Self { client: Arc::new(Mutex::new(client)), workflow: workflow.into(), user: user.into() }
    }

    /// The same connection, addressing another workflow.
    pub fn on(&self, workflow: &str) -> Self {
        Self { client: self.client.clone(), workflow: workflow.into(), user: self.user.clone() }
    }

    /// The driver, for bound parameters and notifications.
    pub fn client(&self) -> MutexGuard<'_, Client> {
        self.client.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The rows that `sql` returns, with `|` between columns and NULL as the empty string.
    pub fn try_rows(&self, sql: &str) -> Result<Vec<String>, postgres::Error> {
        let messages = self.client().simple_query(sql)?;
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|i| row.get(i).unwrap_or("")).collect::<Vec<_>>().join("|"))
            }
            _ => None,
        });
        Ok(rows.collect())
    }

    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        match self.try_rows(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{sql:.2000}\nfailed: {error:?}"),
        }
    }

    /// Runs one or more statements.
    #[track_caller]
    pub fn run(&self, sql: &str) {
        self.rows(sql);
    }

    /// Runs `sql` on another thread, which ends with its rows.
    pub fn run_in_background(&self, sql: &str) -> JoinHandle<Vec<String>> {
        let (connection, sql) = (self.on(&self.workflow), sql.to_owned());
        thread::spawn(move || connection.rows(&sql))
    }

    /// The only row.
    #[track_caller]
    pub fn row(&self, sql: &str) -> String {
        let mut rows = self.rows(sql);
        assert_eq!(rows.len(), 1, "expected one row from {sql:.2000}, got {rows:?}");
        rows.remove(0)
    }

    #[track_caller]
    pub fn number(&self, sql: &str) -> i64 {
        self.row(sql).parse().expect("a whole number")
    }

    /// `count(*)` of what follows FROM.
    #[track_caller]
    pub fn count(&self, from: &str) -> i64 {
        self.number(&format!("select count(*) from {from}"))
    }

    /// Whether a boolean expression is true.
    #[track_caller]
    pub fn holds(&self, condition: &str) -> bool {
        self.row(&format!("select ({condition})")) == "t"
    }

    /// SQL's NULL becomes JSON's.
    #[track_caller]
    pub fn json(&self, sql: &str) -> Value {
        match self.row(sql).as_str() {
            "" => Value::Null,
            text => serde_json::from_str(text).expect("JSON"),
        }
    }

    /// Asserts that `sql` fails with this SQLSTATE, and returns the error.
    #[track_caller]
    pub fn fails(&self, sqlstate: &str, sql: &str) -> DbError {
        let error = match self.try_rows(sql) {
            Ok(rows) => panic!("{sql:.2000}\nshould fail with {sqlstate}, but returned {rows:?}"),
            Err(error) => error,
        };
        let Some(error) = error.as_db_error() else { panic!("{sql:.2000}\nlost the connection: {error:?}") };
        assert_eq!(error.code().code(), sqlstate, "{sql:.2000}\nfailed with {error:?}");
        error.clone()
    }

    /// Polls until a connection to this database waits for a lock.
    #[track_caller]
    pub fn wait_for_a_lock_wait(&self) {
        self.wait_for("exists (select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock')");
    }

    /// Polls until a boolean expression is true.
    #[track_caller]
    pub fn wait_for(&self, condition: &str) {
        wait_until(condition, || self.holds(condition));
    }
}
