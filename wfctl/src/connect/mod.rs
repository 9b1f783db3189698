//! `wfctl connect`: a worker for `http` and `email` tasks, and a receiver of webhooks.

mod config;
mod email;
mod http;
mod outcome;
mod request;
mod secrets;
mod settings;
mod signatures;
mod store;
mod webhooks;
mod worker;

use std::path::PathBuf;
use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::config::Config;
use self::store::Store;
use crate::database::Target;
use crate::files::Source;

#[derive(clap::Args)]
pub struct Options {
    /// The connections and webhooks, in YAML
    #[arg(long, short, default_value = "connectors.yaml", value_name = "FILE")]
    config: PathBuf,
    /// Check the configuration, and stop
    #[arg(long)]
    check: bool,
}

pub async fn serve(url: Option<&str>, options: Options) -> anyhow::Result<()> {
    let Config { connections, webhooks, secrets } = Config::read(&Source::open(&options.config)?)?;
    if options.check {
        return Ok(());
    }
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let store = Arc::new(Store::open(Target::own(url)?, secrets).await?);
    let (tracker, stopping) = (TaskTracker::new(), CancellationToken::new());
    let mut served: Vec<_> = connections.iter().map(|it| it.queue.clone()).collect();
    if let Some(webhooks) = webhooks {
        webhooks.warn_of_missing_workflows(&store).await?;
        served.push(format!("webhooks at {}", webhooks.start(store.clone(), &tracker, stopping.clone())?));
    }
    for connection in connections {
        tracker.spawn(worker::serve(Arc::new(connection), store.clone(), tracker.clone(), stopping.clone()));
    }
    println!("Serving {}", served.join(", "));
    let mut stop_is_asked =
        async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    stop_is_asked().await;
    stopping.cancel();
    tracker.close();
    tokio::select! {
        () = tracker.wait() => Ok(()),
        () = stop_is_asked() => anyhow::bail!("stopped with work in hand, which is tried again when its lease ends"),
    }
}
