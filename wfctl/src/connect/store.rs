//! What the connectors ask of the database. Secrets are removed here, from all that is stored or logged.

use std::time::Duration;

use serde_json::Value as Json;
use sqlx::postgres::PgPool;

use super::outcome::Failure;
use super::secrets::Secrets;
use crate::database::{Database, Target};

/// A webhook that has been answered, or a task that has been sent, must outlast a crash.
const SESSION: &str = "set default_transaction_isolation = 'read committed';
    select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off'";

pub struct Store {
    database: Database,
    /// Apart, so that completions that wait for an instance hold up no lease and no webhook.
    leases: PgPool,
    reports: PgPool,
    events: PgPool,
    secrets: Secrets,
}

pub struct Claim {
    pub task_id: i64,
    token: String,
    /// The workflow and the key.
    pub instance: String,
    pub input: String,
    pub idempotency_key: String,
}

pub struct Event<'a> {
    pub workflow: &'a str,
    pub key: String,
    pub name: String,
    pub payload: &'a Json,
    pub unhandled: Option<&'a str>,
    pub hold_for: Option<Duration>,
    pub idempotency_key: String,
}

impl Store {
    pub async fn open(target: Target, secrets: Secrets) -> anyhow::Result<Self> {
        let database = Database::open(target).await?;
        let pool = |size| {
            let pool = database.target.pool(size);
            pool.after_connect(|it, _| Box::pin(async { sqlx::raw_sql(SESSION).execute(it).await.map(drop) }))
                .connect_lazy_with(database.target.options.clone())
        };
        Ok(Self { leases: pool(2), reports: pool(6), events: pool(4), secrets, database })
    }

    pub fn log(&self, message: &str) {
        eprintln!("{}", self.secrets.remove(message).replace(char::is_control, " "));
    }

    /// Those of the workflows that exist, and on which this role has the privilege.
    pub async fn granted(&self, privilege: &str, workflows: &[String]) -> sqlx::Result<Vec<String>> {
        let query = "select distinct name from wf.wf_grants
                     where kind = 'workflow' and name = any ($1) and $2 = any (privileges)
                       and case grantee when 'public' then true else pg_has_role(grantee, 'usage') end order by 1";
        sqlx::query_scalar(self.database.sql(query))
            .bind(workflows)
            .bind(privilege)
            .fetch_all(&self.leases)
            .await
    }

    pub async fn claim(
        &self,
        queue: &str,
        workflows: &[String],
        most: usize,
        lease: Duration,
    ) -> sqlx::Result<Vec<Claim>> {
        let query = "select task_id, token, workflow || ' ' || key, input::text, idempotency_key::text
                     from wf.wf_claim_tasks($1, $2, $3, $4, $5)";
        let worker = format!("wfctl {}", std::process::id());
        let query = sqlx::query_as(self.database.sql(query)).bind(queue).bind(worker).bind(most as i32);
        let rows = query.bind(lease).bind(workflows).fetch_all(&self.leases).await?;
        let claim = |(task_id, token, instance, input, idempotency_key)| Claim {
            task_id,
            token,
            instance,
            input,
            idempotency_key,
        };
        Ok(rows.into_iter().map(claim).collect())
    }

    pub async fn renew(&self, claim: &Claim, lease: Duration) -> sqlx::Result<()> {
        let query = sqlx::query(self.database.sql("select wf.wf_heartbeat_task($1, $2, $3)"));
        query.bind(claim.task_id).bind(&claim.token).bind(lease).execute(&self.leases).await.map(drop)
    }

    pub async fn complete(&self, claim: &Claim, reply: &Json) -> sqlx::Result<()> {
        let query = sqlx::query(self.database.sql("select wf.wf_complete_task($1, $2::jsonb, $3)"));
        query
            .bind(claim.task_id)
            .bind(self.cleaned(reply, false))
            .bind(&claim.token)
            .execute(&self.reports)
            .await
            .map(drop)
    }

    pub async fn fail(&self, claim: &Claim, failure: &Failure) -> sqlx::Result<()> {
        sqlx::query(
            self.database
                .sql("select wf.wf_fail_task($1, $2, $3, $4, $5, make_interval(secs => $6), $7, $8::jsonb)"),
        )
        .bind(claim.task_id)
        .bind(self.secrets.remove(&failure.message))
        .bind(&claim.token)
        .bind(failure.kind)
        .bind(failure.is_retryable)
        .bind(failure.retry_after.map(|it| it.as_secs_f64()))
        .bind(&failure.code)
        .bind(failure.details.as_ref().map(|it| self.cleaned(it, true)))
        .execute(&self.reports)
        .await
        .map(drop)
    }

    fn cleaned(&self, reply: &Json, is_failure: bool) -> String {
        let mut reply = reply.clone();
        reply["body"] = self.secrets.remove_from_json(reply["body"].take(), is_failure);
        reply.to_string()
    }

    pub async fn enqueue(&self, event: &Event<'_>) -> sqlx::Result<()> {
        let query = "select wf.wf_enqueue_event($1, $2, $3, $4::jsonb, unhandled => $5, hold_for => $6, idempotency_key => $7)";
        let query =
            sqlx::query(self.database.sql(query)).bind(event.workflow).bind(&event.key).bind(&event.name);
        let query = query
            .bind(self.secrets.remove_from_json(event.payload.clone(), false).to_string())
            .bind(event.unhandled)
            .bind(event.hold_for)
            .bind(&event.idempotency_key);
        query.execute(&self.events).await.map(drop)
    }
}
