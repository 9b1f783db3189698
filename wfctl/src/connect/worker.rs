//! Claiming a connection's tasks, keeping their leases, and reporting what has become of them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value as Json;
use sqlx::postgres::PgSeverity;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::config::{Connection, Peer};
use super::outcome::{Failure, Outcome};
use super::store::{Claim, Store};
use crate::database::{cause_of, server_error};

/// It asks, since a NOTIFY would put the commits of all steps that open a task in line.
const BETWEEN_IDLE_CLAIMS: Duration = Duration::from_millis(40);
const BETWEEN_LOOKS_AT_GRANTS: Duration = Duration::from_secs(1);
const AFTER_AN_ERROR: Duration = Duration::from_millis(250);

pub async fn serve(
    connection: Arc<Connection>,
    store: Arc<Store>,
    tracker: TaskTracker,
    stopping: CancellationToken,
) {
    let room = Arc::new(Semaphore::new(connection.concurrency));
    let mut claimer = Claimer { workflows: connection.workflows.clone(), looked_at: None, trouble: None };
    // When it is full it still asks now and then, for no tasks, so that wf_health() knows what it serves.
    let some_room = || timeout(BETWEEN_LOOKS_AT_GRANTS, room.clone().acquire_owned());
    while let Some(first) = stopping.run_until_cancelled(some_room()).await {
        let mut permits: Vec<_> = first.into_iter().flatten().collect();
        permits.extend(std::iter::from_fn(|| room.clone().try_acquire_owned().ok()));
        let claims = claimer.claim(&connection, &store, permits.len()).await;
        let is_idle = claims.len() < permits.len();
        for (claim, permit) in claims.into_iter().zip(permits) {
            let (connection, store, stopping) = (connection.clone(), store.clone(), stopping.clone());
            tracker.spawn(async move {
                tokio::select! {
                    () = carry_out(&connection, &store, &claim, &stopping) => drop(permit),
                    () = keep_lease(&store, &claim, connection.lease) => {}
                }
            });
        }
        if is_idle {
            sleep(if claimer.trouble.is_some() { AFTER_AN_ERROR } else { BETWEEN_IDLE_CLAIMS }).await;
        }
    }
}

struct Claimer {
    /// A claim that named one that is not defined yet would fail for all.
    workflows: Vec<String>,
    looked_at: Option<Instant>,
    /// The error that has been logged last.
    trouble: Option<String>,
}

impl Claimer {
    async fn claim(&mut self, connection: &Connection, store: &Store, most: usize) -> Vec<Claim> {
        let outcome = self.try_to_claim(connection, store, most).await;
        let trouble = outcome.as_ref().err().map(cause_of);
        if trouble != self.trouble {
            let news = trouble
                .as_ref()
                .map_or("claims work again".to_owned(), |cause| format!("cannot claim: {cause}"));
            store.log(&format!("{}: {news}", connection.queue));
            self.trouble = trouble;
        }
        outcome.unwrap_or_default()
    }

    async fn try_to_claim(
        &mut self,
        connection: &Connection,
        store: &Store,
        most: usize,
    ) -> sqlx::Result<Vec<Claim>> {
        if self.looked_at.is_none_or(|time| time.elapsed() > BETWEEN_LOOKS_AT_GRANTS) {
            let workable = store.granted("work", &connection.workflows).await?;
            for name in self.workflows.iter().filter(|name| !workable.contains(name)) {
                let queue = &connection.queue;
                store.log(&format!(
                    "{queue}: workflow \"{name}\" does not exist, or this role lacks \"work\" on it"
                ));
            }
            (self.workflows, self.looked_at) = (workable, Some(Instant::now()));
        }
        store.claim(&connection.queue, &self.workflows, most, connection.lease).await
    }
}

/// It never ends. A request that is under way is not cut short, since its outcome matters even if its task is cancelled.
async fn keep_lease(store: &Store, claim: &Claim, lease: Duration) {
    loop {
        sleep(lease / 3).await;
        _ = store.renew(claim, lease).await;
    }
}

async fn attempt(connection: &Connection, claim: &Claim) -> Outcome {
    let input: Json =
        serde_json::from_str(&claim.input).map_err(|error| Failure::unsendable(error.to_string()))?;
    let sent = async {
        match &connection.peer {
            Peer::Http(service) => service.send(&input, &claim.idempotency_key).await,
            Peer::Email(mailer) => mailer.send(&input, &claim.idempotency_key).await,
        }
    };
    let too_slow =
        |_| Failure::unavailable(format!("there was no whole answer within {:?}", connection.timeout));
    timeout(connection.timeout, sent).await.map_err(too_slow)?
}

/// A lost connection or a conflict. A step's SQL can fail with any other code, even that of a foreign server that is down.
fn is_passing(error: &sqlx::Error) -> bool {
    server_error(error).is_none_or(|it| {
        it.severity() != PgSeverity::Error || ["40001", "40P01", "55P03", "08P01"].contains(&it.code())
    })
}

async fn carry_out(connection: &Connection, store: &Store, claim: &Claim, stopping: &CancellationToken) {
    let log = |news: &str| {
        store.log(&format!("{}: task {} of {}: {news}", connection.queue, claim.task_id, claim.instance))
    };
    let mut outcome = attempt(connection, claim).await;
    let (answered_at, mut has_waited) = (Instant::now(), false);
    loop {
        let reported = match &outcome {
            Ok(reply) => store.complete(claim, reply).await,
            Err(failure) => store.fail(claim, failure).await.inspect(|()| log(&failure.message)),
        };
        let Err(error) = reported else { return };
        let (code, cause) = (server_error(&error).map_or("08", |it| it.code()), cause_of(&error));
        let is_passing = is_passing(&error);
        outcome = match outcome {
            same if is_passing && (!stopping.is_cancelled() || answered_at.elapsed() < connection.lease) => {
                if !std::mem::replace(&mut has_waited, true) {
                    log(&format!("its outcome waits to be reported: {cause}"));
                }
                sleep(AFTER_AN_ERROR).await;
                same
            }
            // It has had its effect, so it is not sent again, and this kind has it undone.
            Ok(reply) if !is_passing && code != "WF009" => {
                let failure =
                    Failure::unavailable(format!("the task was done, but its result was not taken: {cause}"));
                let (code, details) = (Some("result_not_taken".to_owned()), Some(Box::new(reply)));
                Err(Failure { is_retryable: false, code, details, ..failure })
            }
            // The database may be unable to hold the body, say for its encoding.
            Err(failure) if failure.details.is_some() && !is_passing => {
                Err(Failure { details: None, ..failure })
            }
            _ => return log(&format!("its outcome cannot be reported: {cause}")),
        };
    }
}
