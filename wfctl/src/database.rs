//! Connecting as psql does, and finding the extension.

use std::time::Duration;

use anyhow::Context;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgDatabaseError, PgPool, PgPoolOptions};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection};

const OLDEST_VERSION: [u32; 2] = [0, 2];
/// Each new one has the server check the role again.
const LONGEST_CONNECTION: Duration = Duration::from_secs(30);
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("cannot connect to the database: {}", cause_of(.0))]
    Unreachable(sqlx::Error),
    #[error(
        "database \"{0}\" does not have workflow_engine. A superuser can run: create extension workflow_engine"
    )]
    Missing(String),
    #[error(
        "workflow_engine {0} is too old for this wfctl. Its owner can run: alter extension workflow_engine update"
    )]
    TooOld(String),
}

pub fn cause_of(error: &sqlx::Error) -> String {
    error.as_database_error().map_or_else(|| error.to_string(), |it| it.message().to_owned())
}

pub fn server_error(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

/// Whether the server has turned the role away.
pub fn is_refusal(error: &sqlx::Error) -> bool {
    error.as_database_error().and_then(|it| it.code()).is_some_and(|code| code.starts_with("28"))
}

pub fn options(url: Option<&str>) -> anyhow::Result<PgConnectOptions> {
    let url = match url {
        Some(url) if url.contains("://") => url.to_owned(),
        Some(name) if !name.contains('=') => return Ok(options(None)?.database(name)),
        Some(_) => {
            anyhow::bail!("--database takes a URL, such as postgresql://host/name, or a database's name")
        }
        None => "postgresql://".to_owned(),
    };
    let options: PgConnectOptions = url.parse().context("--database is not a valid URL")?;
    Ok(options.application_name("wfctl"))
}

pub async fn connect(options: &PgConnectOptions) -> Result<PgConnection, sqlx::Error> {
    tokio::time::timeout(PATIENCE, options.connect()).await.unwrap_or(Err(sqlx::Error::PoolTimedOut))
}

/// One role's connections.
pub struct Database {
    pub pool: PgPool,
    /// The extension's, quoted.
    pub schema: String,
}

impl Database {
    pub async fn open(options: PgConnectOptions) -> Result<Self, Unusable> {
        let mut connection = connect(&options).await.map_err(Unusable::Unreachable)?;
        let query = "select pg_catalog.current_database()::text, extnamespace::regnamespace::text, extversion
                       from (select) one left join pg_catalog.pg_extension on extname = 'workflow_engine'";
        let (name, schema, version): (String, Option<String>, Option<String>) = sqlx::query_as(query)
            .persistent(false)
            .fetch_one(&mut connection)
            .await
            .map_err(Unusable::Unreachable)?;
        _ = connection.close().await;
        let (schema, version) = schema.zip(version).ok_or(Unusable::Missing(name))?;
        if version.split('.').map(|part| part.parse().unwrap_or(0)).lt(OLDEST_VERSION) {
            return Err(Unusable::TooOld(version));
        }
        let pool = PgPoolOptions::new()
            .max_connections(4)
            .acquire_timeout(PATIENCE)
            .max_lifetime(LONGEST_CONNECTION);
        Ok(Self { pool: pool.connect_lazy_with(options), schema })
    }

    /// Puts the extension's schema wherever the statement has `wf.`.
    pub fn sql(&self, statement: &'static str) -> AssertSqlSafe<String> {
        AssertSqlSafe(statement.replace("wf.wf_", &format!("{}.wf_", self.schema)))
    }
}
