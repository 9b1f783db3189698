//! Running a race at each isolation level.

use postgres::error::SqlState;

use super::{Connection, TestDb, quote, wait_until};

pub const ISOLATION_LEVELS: [&str; 3] = ["read committed", "repeatable read", "serializable"];

impl TestDb {
    pub fn connect_at(&self, level: &str) -> Connection {
        let connection = self.connect();
        connection.run(&format!("set default_transaction_isolation = {}", quote(level)));
        connection
    }
}

impl Connection {
    /// As `rows`, trying again after 40001. At READ COMMITTED that too is a failure.
    #[track_caller]
    pub fn until_it_commits(&self, sql: &str) -> Vec<String> {
        let mut rows = None;
        wait_until(&format!("{sql} commits"), || {
            let outcome = self.try_rows(sql);
            if let Err(error) = &outcome {
                assert_eq!(error.code(), Some(&SqlState::T_R_SERIALIZATION_FAILURE), "{sql}: {error:?}");
                assert_ne!(self.row("show transaction_isolation"), "read committed", "{sql}: {error:?}");
            }
            rows = outcome.ok();
            rows.is_some()
        });
        rows.unwrap()
    }
}
