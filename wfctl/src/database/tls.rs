//! What libpq's `ssl…` settings mean for sqlx.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use super::settings::{DECRYPT, NO_REVOCATION, Settings};
use crate::environment::system_authorities;

const MODES: &str = "disable, allow, prefer, require, verify-ca or verify-full";
pub const REISSUE: &str = "Have it issued as version 3, with a subjectAltName";

/// The first mode to try, and the one for when the server does not take that.
pub type Modes = (PgSslMode, Option<PgSslMode>);

pub fn configure(
    mut options: PgConnectOptions,
    settings: &Settings,
    is_socket: bool,
    may_identify: bool,
) -> Result<(PgConnectOptions, Modes)> {
    use PgSslMode::{Allow, Disable, Prefer, Require, VerifyCa, VerifyFull};
    let trusts_system = settings.text("sslrootcert") == Some("system");
    let mode = settings.parsed("sslmode", MODES)?.unwrap_or(if trusts_system { VerifyFull } else { Prefer });
    ensure!(
        !trusts_system || matches!(mode, VerifyFull),
        "sslrootcert=system needs sslmode=verify-full, since anyone can get a certificate from those authorities"
    );
    let may_identify = match settings.get("sslcertmode").filter(|it| it.value != "allow") {
        Some(it) if it.value != "disable" => bail!("wfctl does not support {it}, except as allow or disable"),
        disabled => may_identify && disabled.is_none(),
    };
    if is_socket || matches!(mode, Disable) {
        return Ok((options, (Disable, None)));
    }
    let authorities = settings.file("sslrootcert", ".postgresql/root.crt");
    // Wherever there are authorities, libpq checks the certificate against them.
    let modes = match (mode, authorities.is_some()) {
        (Allow, false) => (Disable, Some(Require)),
        (Allow, true) => (Disable, Some(VerifyCa)),
        (Prefer, false) => (Prefer, Some(Disable)),
        (Prefer, true) => (VerifyCa, Some(Disable)),
        (Require, true) => (VerifyCa, None),
        (VerifyCa | VerifyFull, false) => bail!(
            "this sslmode needs authorities to trust. Name their file in sslrootcert, put them in \
             ~/.postgresql/root.crt, or use sslrootcert=system"
        ),
        _ => (mode, None),
    };
    if trusts_system {
        options = options.ssl_root_cert_from_pem(pem_of(system_authorities()));
    } else if let Some(file) = authorities {
        if let Some(list) = settings.file("sslcrl", ".postgresql/root.crl") {
            bail!("wfctl does not support {}. {NO_REVOCATION}", list.display());
        }
        options = options.ssl_root_cert_from_pem(pem_of(&certificates("sslrootcert", &file)?));
    }
    Ok((if may_identify { with_client_certificate(options, settings)? } else { options }, modes))
}

fn with_client_certificate(options: PgConnectOptions, settings: &Settings) -> Result<PgConnectOptions> {
    let Some(file) = settings.file("sslcert", ".postgresql/postgresql.crt") else {
        return settings.get("sslkey").map_or(Ok(options), |key| bail!("{key} needs sslcert too"));
    };
    let chain = certificates("sslcert", &file)?;
    let key_file = settings.file("sslkey", ".postgresql/postgresql.key").with_context(|| {
        format!("{} needs a key, in sslkey or ~/.postgresql/postgresql.key", file.display())
    })?;
    let (pem, metadata, name) = (read("sslkey", &key_file)?, key_file.metadata()?, key_file.display());
    // A key that root owns may be shared with a group.
    let forbidden = if metadata.uid() == 0 { 0o037 } else { 0o077 };
    ensure!(metadata.mode() & forbidden == 0, "others have access to sslkey {name}. Run: chmod 600 {name}");
    ensure!(!String::from_utf8_lossy(&pem).contains("ENCRYPTED"), "sslkey {name} is encrypted. {DECRYPT}");
    let key = PrivateKeyDer::from_pem_slice(&pem)
        .ok()
        .with_context(|| format!("sslkey {name} has no key in PEM"))?;
    let provider = rustls::crypto::CryptoProvider::get_default().expect("main installs one");
    match CertifiedKey::from_der(chain.clone(), key, provider) {
        Ok(_) => Ok(options.ssl_client_cert_from_pem(pem_of(&chain)).ssl_client_key_from_pem(pem)),
        Err(error) if error.to_string().contains("UnsupportedCertVersion") => {
            bail!("sslcert {} is of X.509 version 1, which wfctl cannot use. {REISSUE}", file.display())
        }
        Err(error) => bail!("sslcert {} cannot be used with sslkey {name}: {error}", file.display()),
    }
}

fn read(key: &str, file: &Path) -> Result<Vec<u8>> {
    std::fs::read(file).with_context(|| format!("cannot read {key} {}", file.display()))
}

fn certificates(key: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let pem = read(key, file)?;
    // OpenSSL would take a list of revocations from here, too.
    let has_list = String::from_utf8_lossy(&pem).contains("BEGIN X509 CRL");
    ensure!(!has_list, "wfctl does not support the CRL in {key} {}. {NO_REVOCATION}", file.display());
    let all = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>().ok();
    all.filter(|it| !it.is_empty())
        .with_context(|| format!("{key} {} has no certificates in PEM", file.display()))
}

fn pem_of(certificates: &[CertificateDer]) -> Vec<u8> {
    let block = |it| {
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(it))
    };
    certificates.iter().map(block).collect::<String>().into_bytes()
}
