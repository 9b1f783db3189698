//! The server, database and role to connect to, and how.

use std::net::IpAddr;
use std::num::NonZeroU16;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgConnection, PgPoolOptions};

use super::causes::{self, Unusable};
use super::settings::Settings;
use super::{password_file, tls};
use crate::environment;

const USUAL_PATIENCE: Duration = Duration::from_secs(5);
/// A pool says nothing while it waits, and pauses for up to a fifth of this between its attempts.
const LONGEST_WAIT_IN_A_POOL: Duration = Duration::from_secs(30);
/// Where the packages of Linux distributions put sockets. PostgreSQL itself uses /tmp.
const PACKAGED_SOCKETS: &str = "/var/run/postgresql";
const CREDENTIALS: [&str; 4] = ["password", "passfile", "sslcert", "sslkey"];

#[derive(Clone)]
pub struct Target {
    pub options: PgConnectOptions,
    patience: Duration,
    modes: tls::Modes,
    /// As in `db.example:5432`, or the path of a socket.
    address: String,
    /// Where the password is from, or why there is none.
    password_note: String,
}

impl Target {
    /// With the credentials of whoever runs wfctl.
    pub fn own(database: Option<&str>) -> Result<Self, Unusable> {
        gather(database)
            .and_then(|it| Ok(Self::new(&it, true)?.with_own_password(&it)))
            .map_err(Unusable::Settings)
    }

    /// With no credentials, for others to sign in to.
    pub fn shared(database: Option<&str>) -> Result<Self, Unusable> {
        let settings = gather(database).map_err(Unusable::Settings)?;
        for setting in CREDENTIALS.iter().filter_map(|key| settings.get(key)) {
            eprintln!("wfctl: {setting} is not used, since with --login each person gives a password");
        }
        Self::new(&settings, false).map_err(Unusable::Settings)
    }

    pub fn signed_in(&self, role: &str, password: &str) -> Self {
        Self { options: self.options.clone().username(role).password(password), ..self.clone() }
    }

    fn new(settings: &Settings, may_identify: bool) -> Result<Self> {
        let port = settings.parsed("port", "a number from 1 to 65535")?.map_or(5432, NonZeroU16::get);
        let ip: Option<IpAddr> = settings.parsed("hostaddr", "an IP address")?;
        let host = settings.text("host").or(settings.text("hostaddr")).unwrap_or(usual_sockets());
        let is_socket = host.starts_with('/');
        ensure!(
            !host.starts_with('@'),
            "wfctl does not support an abstract socket as host. Name a socket's folder"
        );
        ensure!(
            !is_socket || ip.is_none(),
            "host names a socket's folder, and hostaddr an address. Remove one"
        );

        // Only a URL can give sqlx `options` as they stand. Its empty password keeps sqlx from reading .pgpass.
        let raw = settings
            .text("options")
            .map(|it| format!("&options={}", utf8_percent_encode(it, NON_ALPHANUMERIC)));
        let mut options: PgConnectOptions =
            format!("postgresql://?password={}", raw.unwrap_or_default()).parse()?;
        let role = settings.text("user").unwrap_or(options.get_username()).to_owned();
        let name = settings.text("application_name").or(settings.text("fallback_application_name"));
        options = options.host(host).port(port).username(&role).application_name(name.unwrap_or("wfctl"));
        if let Some(ip) = ip {
            options = options.hostaddr(ip);
        }
        if let Some(database) = settings.text("dbname") {
            options = options.database(database);
        }
        let (options, modes) = tls::configure(options, settings, is_socket, may_identify)?;
        let address = match ip.map_or(host.to_owned(), |it| it.to_string()) {
            folder if is_socket => format!("{folder}/.s.PGSQL.{port}"),
            ipv6 if ipv6.contains(':') => format!("[{ipv6}]:{port}"),
            other => format!("{other}:{port}"),
        };
        // Zero or less means no limit.
        let seconds = |it: i32| Duration::from_secs(if it > 0 { it } else { i32::MAX } as u64);
        let patience =
            settings.parsed("connect_timeout", "a number of seconds")?.map_or(USUAL_PATIENCE, seconds);
        Ok(Self { options, patience, modes, address, password_note: String::new() })
    }

    fn with_own_password(self, settings: &Settings) -> Self {
        let (host, port, role) =
            (self.options.get_host(), self.options.get_port(), self.options.get_username());
        let host = if host == usual_sockets() { "localhost" } else { host };
        let wanted = [host, &port.to_string(), self.options.get_database().unwrap_or(role), role];
        let found = match (settings.get("password"), settings.file("passfile", ".pgpass")) {
            (Some(it), _) => Ok((it.value.clone(), it.to_string())),
            (None, Some(file)) => {
                password_file::find(&file, wanted).map(|it| (it, file.display().to_string()))
            }
            (None, None) => Err(anyhow!("put it in ~/.pgpass or PGPASSWORD")),
        };
        match found {
            Ok((password, origin)) => Self {
                options: self.options.password(&password),
                password_note: format!("The password is from {origin}"),
                ..self
            },
            Err(cause) => Self { password_note: format!("No password was given: {cause:#}"), ..self },
        }
    }

    pub fn pool(&self, size: u32) -> PgPoolOptions {
        let wait = self.patience.clamp(USUAL_PATIENCE, LONGEST_WAIT_IN_A_POOL);
        PgPoolOptions::new().max_connections(size).acquire_timeout(wait)
    }

    /// It keeps to the mode of TLS that has worked.
    pub async fn connect(&mut self) -> sqlx::Result<PgConnection> {
        let (first, second) = self.modes;
        self.options = self.options.clone().ssl_mode(first);
        let outcome = self.try_to_connect().await;
        match (outcome, second) {
            (Err(error), Some(second)) if causes::wants_other_encryption(&error) => {
                self.options = self.options.clone().ssl_mode(second);
                self.modes = (second, None);
                // The server's own words say more than that it has no TLS.
                self.try_to_connect().await.map_err(|last| match error.as_database_error() {
                    Some(_) if causes::wants_other_encryption(&last) => error,
                    _ => last,
                })
            }
            (outcome, _) => {
                self.modes = (first, None);
                outcome
            }
        }
    }

    async fn try_to_connect(&self) -> sqlx::Result<PgConnection> {
        let silence =
            |_| std::io::Error::other(format!("no answer within {:?} (connect_timeout)", self.patience));
        tokio::time::timeout(self.patience, self.options.connect()).await.map_err(silence)?
    }

    pub fn unreachable(&self, error: sqlx::Error) -> Unusable {
        let mut cause = causes::cause_of(&error);
        if causes::is_about_password(&error) && !self.password_note.is_empty() {
            cause = format!("{cause}. {}", self.password_note);
        }
        Unusable::Unreachable { address: self.address.clone(), cause, error }
    }
}

fn gather(database: Option<&str>) -> Result<Settings> {
    Settings::gather(database.unwrap_or_default(), std::env::home_dir(), environment::variable)
}

fn usual_sockets() -> &'static str {
    if Path::new(PACKAGED_SOCKETS).is_dir() { PACKAGED_SOCKETS } else { "/tmp" }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_pool_waits_within_bounds_whatever_connect_timeout_is() {
        let wait = |seconds: i32| {
            let target = super::Target::shared(Some(&format!("host=/absent connect_timeout={seconds}")));
            target.unwrap().pool(1).get_acquire_timeout().as_secs()
        };
        assert_eq!([0, 1, 10, 600].map(wait), [30, 5, 10, 30]);
    }
}
