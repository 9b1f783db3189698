//! libpq's settings, from `--database`, then a service, then the variables. Each is followed or refused.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use workflow_core::definition::did_you_mean;

use super::{connection_string, service_file};

/// Each with its variable, if it has one.
const FOLLOWED: [(&str, &str); 17] = [
    ("service", "PGSERVICE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("fallback_application_name", ""),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcertmode", "PGSSLCERTMODE"),
];

const REMOVE: &str = "Remove it";
const VERIFY: &str = "Remove it, and use sslmode=verify-full to be sure of the server";
const ONE_SERVER: &str = "Remove it, and name the primary server alone";
pub const NO_REVOCATION: &str =
    "It cannot check for revoked certificates, so remove it or connect through a tunnel";
pub const DECRYPT: &str =
    "Use no sslpassword, and as sslkey a copy without a passphrase: openssl pkey -in KEY -out COPY";

/// Each with its variable, the values that ask for no more than wfctl does anyway, and what to do about others.
const UNSUPPORTED: [(&str, &str, &[&str], &str); 28] = [
    ("channel_binding", "PGCHANNELBINDING", &["disable", "prefer"], VERIFY),
    ("require_auth", "PGREQUIREAUTH", &[], VERIFY),
    (
        "requirepeer",
        "PGREQUIREPEER",
        &[],
        "Remove it, and use a socket in a folder that only the server can write",
    ),
    ("requiressl", "PGREQUIRESSL", &["0"], "Use sslmode=require"),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"], VERIFY),
    ("gssdelegation", "PGGSSDELEGATION", &["0"], REMOVE),
    ("gsslib", "PGGSSLIB", &[], REMOVE),
    ("krbsrvname", "PGKRBSRVNAME", &["postgres"], REMOVE),
    ("sslcrl", "PGSSLCRL", &[], NO_REVOCATION),
    ("sslcrldir", "PGSSLCRLDIR", &[], NO_REVOCATION),
    ("sslpassword", "", &[], DECRYPT),
    ("sslsni", "PGSSLSNI", &["1"], REMOVE),
    ("sslcompression", "PGSSLCOMPRESSION", &["0"], REMOVE),
    ("sslnegotiation", "PGSSLNEGOTIATION", &["postgres"], REMOVE),
    (
        "ssl_min_protocol_version",
        "PGSSLMINPROTOCOLVERSION",
        &["TLSv1", "TLSv1.1", "TLSv1.2"],
        "Set it in the server's configuration instead",
    ),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", &["TLSv1.3"], REMOVE),
    ("min_protocol_version", "PGMINPROTOCOLVERSION", &["3.0"], REMOVE),
    ("max_protocol_version", "PGMAXPROTOCOLVERSION", &["3.0", "3.2", "latest"], REMOVE),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", &["any"], ONE_SERVER),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS", &["disable"], ONE_SERVER),
    (
        "client_encoding",
        "PGCLIENTENCODING",
        &["UTF8", "utf8", "UTF-8", "utf-8", "auto"],
        "It always uses UTF8",
    ),
    ("replication", "", &["0", "false", "off", "no"], REMOVE),
    ("keepalives", "", &["0"], REMOVE),
    ("keepalives_idle", "", &["0"], REMOVE),
    ("keepalives_interval", "", &["0"], REMOVE),
    ("keepalives_count", "", &["0"], REMOVE),
    ("tcp_user_timeout", "", &["0"], REMOVE),
    ("sslkeylogfile", "", &[], REMOVE),
];

/// It is displayed as where it was given, as in `PGHOST` or `host in --database`.
pub struct Setting {
    pub value: String,
    origin: String,
}

impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.origin)
    }
}

pub struct Settings {
    given: BTreeMap<String, Setting>,
    home: Option<PathBuf>,
}

fn keys_and_variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    FOLLOWED.into_iter().chain(UNSUPPORTED.map(|it| (it.0, it.1)))
}

impl Settings {
    pub fn gather(
        database: &str,
        home: Option<PathBuf>,
        variable: impl Fn(&str) -> Option<OsString>,
    ) -> Result<Self> {
        let text_of = |name| {
            let text = variable(name)
                .map(|it| it.into_string().ok().with_context(|| format!("{name} is not UTF-8")));
            text.transpose()
        };
        let mut settings = Self { given: BTreeMap::new(), home };
        for (key, value) in connection_string::parse(database)?.into_iter().rev() {
            settings.offer(&key, value, format!("{key} in --database"));
        }
        if let Some(service) =
            settings.given.get("service").map(|it| it.value.clone()).or(text_of("PGSERVICE")?)
        {
            let own =
                variable("PGSERVICEFILE").map(PathBuf::from).or(settings.file_at_home(".pg_service.conf"));
            let shared = variable("PGSYSCONFDIR").map(|it| PathBuf::from(it).join("pg_service.conf"));
            let files: Vec<_> = own.into_iter().chain(shared.filter(|it| it.exists())).collect();
            let (file, pairs) = service_file::find(&service, &files)?;
            for (key, value) in pairs {
                settings.offer(&key, value, format!("{key} in {}", file.display()));
            }
        }
        for (key, name) in keys_and_variables() {
            if let Some(value) = text_of(name)? {
                settings.offer(key, value, name.to_owned());
            }
        }
        settings.check()?;
        Ok(settings)
    }

    /// The first offer counts, even if it is empty.
    fn offer(&mut self, key: &str, value: String, origin: String) {
        self.given.entry(key.to_owned()).or_insert(Setting { value, origin });
    }

    fn check(&self) -> Result<()> {
        for (key, setting) in &self.given {
            if !keys_and_variables().any(|it| it.0 == key) {
                let hint = did_you_mean(key, keys_and_variables().map(|it| it.0));
                bail!("{setting} is not a setting that wfctl knows. {}", hint.as_deref().unwrap_or(REMOVE));
            }
        }
        for (key, _, harmless, advice) in UNSUPPORTED {
            if let Some(setting) = self.get(key).filter(|it| !harmless.contains(&it.value.as_str())) {
                let exception = harmless.last().map(|_| format!(", except as {}", harmless.join(" or ")));
                bail!("wfctl does not support {setting}{}. {advice}", exception.unwrap_or_default());
            }
        }
        for setting in ["host", "hostaddr", "port"].into_iter().filter_map(|key| self.get(key)) {
            ensure!(!setting.value.contains(','), "{setting} lists several servers. Name the primary alone");
        }
        // The server would quote it, with its password, as a database that does not exist.
        if let Some(setting) = self.get("dbname") {
            let is_url = setting.value.split_once(':').is_some_and(|it| it.1.contains('@'));
            ensure!(
                !is_url && !setting.value.contains("password="),
                "{setting} must be a database's name. Give postgresql://… or key=value pairs as --database"
            );
        }
        // A variable that a script has failed to fill in must not mean "prefer".
        if let Some(setting) = self.given.get("sslmode") {
            ensure!(!setting.value.is_empty(), "{setting} is empty");
        }
        Ok(())
    }

    /// An empty value asks for the default.
    pub fn get(&self, key: &str) -> Option<&Setting> {
        self.given.get(key).filter(|it| !it.value.is_empty())
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key).map(|it| it.value.as_str())
    }

    pub fn parsed<T: std::str::FromStr>(&self, key: &str, what: &str) -> Result<Option<T>> {
        let parse = |it: &Setting| {
            it.value.trim().parse().ok().with_context(|| format!("{it} must be {what}, not \"{}\"", it.value))
        };
        self.get(key).map(parse).transpose()
    }

    /// The one that the setting names, or else the usual one if it exists.
    pub fn file(&self, key: &str, usual: &str) -> Option<PathBuf> {
        self.text(key).map(PathBuf::from).or_else(|| self.file_at_home(usual))
    }

    fn file_at_home(&self, name: &str) -> Option<PathBuf> {
        Some(self.home.as_ref()?.join(name)).filter(|it| it.exists())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gather(database: &str, variables: &[(&str, &str)]) -> Result<Settings> {
        Settings::gather(database, None, |name| {
            variables.iter().find(|it| it.0 == name).map(|it| it.1.into())
        })
    }

    #[test]
    fn the_argument_comes_before_the_variables_even_where_it_is_empty() {
        let variables =
            [("PGHOST", "far"), ("PGPORT", "1"), ("PGUSER", "bo"), ("PGCHANNELBINDING", "require")];
        let settings = gather("user=cy user=ada host='' channel_binding=prefer", &variables).unwrap();

        assert_eq!(["user", "host", "port"].map(|key| settings.text(key)), [Some("ada"), None, Some("1")]);
    }

    #[test]
    fn what_would_not_be_followed_is_refused_by_the_name_under_which_it_was_given() {
        let refusal =
            |database: &str, variables: &[_]| gather(database, variables).err().unwrap().to_string();
        for (key, name, value) in [
            ("channel_binding", "PGCHANNELBINDING", "require"),
            ("gssencmode", "PGGSSENCMODE", "require"),
            ("require_auth", "PGREQUIREAUTH", "scram-sha-256"),
            ("requirepeer", "PGREQUIREPEER", "postgres"),
            ("requiressl", "PGREQUIRESSL", "1"),
            ("sslcrl", "PGSSLCRL", "root.crl"),
            ("sslcrldir", "PGSSLCRLDIR", "lists"),
            ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", "TLSv1.3"),
            ("target_session_attrs", "PGTARGETSESSIONATTRS", "read-write"),
            ("host", "PGHOST", "a,b"),
            ("sslmode", "PGSSLMODE", ""),
            ("dbname", "PGDATABASE", "postgresql://ada:s3cr3t@db"),
            ("dbname", "PGDATABASE", "host=db password=s3cr3t"),
        ] {
            assert!(
                refusal(&format!("postgresql://?{key}={value}"), &[])
                    .contains(&format!("{key} in --database"))
            );
            assert!(refusal("", &[(name, value)]).contains(name));
        }
        assert!(refusal("ssl_mode=require", &[]).ends_with("Did you mean \"sslmode\"?"));
        assert!(refusal("", &[("PGSERVICE", "shop")]).contains("no service \"shop\""));
        assert!(!refusal("sslpassword=s3cr3t", &[]).contains("s3cr3t"));
    }
}
