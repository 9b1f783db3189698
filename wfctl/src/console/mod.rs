//! `wfctl console`: the web pages, and the statements that they may ask for.

mod failure;
mod guard;
mod operations;
mod pages;
mod routes;
mod sessions;
mod sign_in;

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use axum_server::tls_rustls::RustlsConfig;

use self::routes::{Access, Console};
use crate::database::{Database, Target};

#[derive(clap::Args)]
pub struct Options {
    /// The address and port. Port 0 picks a free one
    #[arg(long, default_value = "127.0.0.1:8471", value_name = "ADDRESS")]
    listen: SocketAddr,
    /// Share the console: each person signs in as a database role
    #[arg(long)]
    login: bool,
    /// Refuse every change
    #[arg(long)]
    read_only: bool,
    /// Serve under this path, such as /workflows
    #[arg(long, default_value = "/", value_name = "PATH", value_parser = base_path)]
    base_path: String,
    /// A name by which browsers reach it, besides its address. Can be repeated
    #[arg(long = "host", value_name = "NAME")]
    hosts: Vec<String>,
    /// Serve TLS with this certificate chain, in PEM
    #[arg(long, requires = "tls_key", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, requires = "tls_cert", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// A proxy ends TLS, and passes on the header Host
    #[arg(long, requires = "login")]
    behind_proxy: bool,
}

/// Arguments that do not go together.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misuse(&'static str);

/// With a slash at each end.
fn base_path(text: &str) -> Result<String, &'static str> {
    let parts: Vec<_> = text.split('/').filter(|part| !part.is_empty()).collect();
    let is_plain = |part: &&str| {
        !part.starts_with('.') && part.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
    };
    if !parts.iter().all(is_plain) {
        return Err("it may have only letters, digits, \"-\", \"_\", \".\" and \"/\"");
    }
    Ok(parts.iter().fold("/".to_owned(), |path, part| format!("{path}{part}/")))
}

impl Options {
    fn is_secure(&self) -> bool {
        self.tls_cert.is_some() || self.behind_proxy
    }

    fn check(&self) -> Result<(), Misuse> {
        match self.listen.ip().is_loopback() {
            false if !self.login => {
                Err(Misuse("without --login the console listens only on a loopback address"))
            }
            false if !self.is_secure() => Err(Misuse(
                "passwords would cross the network in the clear. Give --tls-cert and --tls-key, or --behind-proxy",
            )),
            _ => Ok(()),
        }
    }

    async fn tls(&self) -> anyhow::Result<Option<RustlsConfig>> {
        let Some((cert, key)) = self.tls_cert.as_ref().zip(self.tls_key.as_ref()) else { return Ok(None) };
        let config = RustlsConfig::from_pem_file(cert, key).await;
        config.map(Some).with_context(|| format!("cannot use {} and {}", cert.display(), key.display()))
    }
}

pub async fn serve(url: Option<&str>, mut options: Options) -> anyhow::Result<()> {
    options.check()?;
    let target = if options.login { Target::shared(url)? } else { Target::own(url)? };
    let tls = options.tls().await?;
    let names_someone =
        |settings: &str| ["role", "actor"].iter().any(|it| settings.to_lowercase().contains(it));
    if options.login && target.options.get_options().is_some_and(names_someone) {
        return Err(Misuse(
            "with --login, PGOPTIONS and the URL must not set a role or an actor, which would be everyone's",
        )
        .into());
    }
    let (access, query) = if options.login {
        (Access::Shared(Box::new(sign_in::Door::new(target))), String::new())
    } else {
        let token = sessions::new_secret();
        let query = format!("?token={token}");
        (Access::Personal { token, database: Arc::new(Database::open(target).await?) }, query)
    };
    let listener =
        TcpListener::bind(options.listen).with_context(|| format!("cannot listen on {}", options.listen))?;
    listener.set_nonblocking(true)?;
    options.listen = listener.local_addr()?;
    let place = match options.hosts.first() {
        Some(host) if options.behind_proxy => host.clone(),
        Some(host) => format!("{host}:{}", options.listen.port()),
        None => options.listen.to_string(),
    };
    println!("{}://{place}{}{query}", if options.is_secure() { "https" } else { "http" }, options.base_path);

    let service =
        routes::router(Console::new(options, access)).into_make_service_with_connect_info::<SocketAddr>();
    match tls {
        Some(config) => axum_server::from_tcp_rustls(listener, config)?.serve(service).await?,
        None => axum_server::from_tcp(listener)?.serve(service).await?,
    }
    Ok(())
}
