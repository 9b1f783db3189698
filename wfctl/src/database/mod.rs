//! Connecting with libpq's settings, and finding the extension.

mod byte_order_mark;
mod causes;
mod connection_string;
mod password_file;
mod service_file;
mod settings;
mod target;
mod tls;

use std::time::Duration;

use sqlx::postgres::PgPool;
use sqlx::{AssertSqlSafe, Connection};

pub use self::causes::{Unusable, cause_of, is_refusal, is_unfit_for_scram, server_error};
pub use self::target::Target;

const OLDEST_VERSION: [u32; 2] = [0, 2];
/// Each new one has the server check the role again.
const LONGEST_CONNECTION: Duration = Duration::from_secs(30);

/// One role's connections.
pub struct Database {
    pub pool: PgPool,
    /// The extension's, quoted.
    pub schema: String,
    pub target: Target,
}

impl Database {
    pub async fn open(mut target: Target) -> Result<Self, Unusable> {
        let mut connection = target.connect().await.map_err(|error| target.unreachable(error))?;
        let query = "select pg_catalog.current_database()::text, extnamespace::regnamespace::text, extversion
                       from (select) one left join pg_catalog.pg_extension on extname = 'workflow_engine'";
        let (name, schema, version): (String, Option<String>, Option<String>) = sqlx::query_as(query)
            .persistent(false)
            .fetch_one(&mut connection)
            .await
            .map_err(|error| target.unreachable(error))?;
        _ = connection.close().await;
        let (schema, version) = schema.zip(version).ok_or(Unusable::Missing(name))?;
        if version.split('.').map(|part| part.parse().unwrap_or(0)).lt(OLDEST_VERSION) {
            return Err(Unusable::TooOld(version));
        }
        let pool = target.pool(4).max_lifetime(LONGEST_CONNECTION);
        Ok(Self { pool: pool.connect_lazy_with(target.options.clone()), schema, target })
    }

    /// Puts the extension's schema wherever the statement has `wf.`.
    pub fn sql(&self, statement: &'static str) -> AssertSqlSafe<String> {
        AssertSqlSafe(statement.replace("wf.wf_", &format!("{}.wf_", self.schema)))
    }
}
