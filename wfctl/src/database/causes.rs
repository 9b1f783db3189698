//! Why the database cannot be used, in words that say what to do.

use rustls::CertificateError;
use sqlx::postgres::PgDatabaseError;

use super::tls::REISSUE;

#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("{0:#}")]
    Settings(anyhow::Error),
    #[error("cannot connect to the database at {address}: {cause}")]
    Unreachable { address: String, cause: String, error: sqlx::Error },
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
    match error {
        sqlx::Error::Database(it) => it.message().to_owned(),
        sqlx::Error::PoolTimedOut => "timed out waiting for a database connection: the server is down, starting or at max_connections, \
            or slow statements hold all of wfctl's connections".to_owned(),
        sqlx::Error::Io(it) => match it.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(fault)) => {
                format!("the server's certificate {}", fault_of(fault))
            }
            _ => it.to_string(),
        },
        _ if lacks_tls(error) => "the server has no TLS, which sslmode asks for".to_owned(),
        _ if is_unfit_for_scram(error) => {
            "the role or the password has a character, such as an emoji, that SCRAM does not allow".to_owned()
        }
        _ => error.to_string(),
    }
}

fn fault_of(fault: &CertificateError) -> String {
    // rustls has no variants of its own for these two.
    let is = |name| matches!(fault, CertificateError::Other(it) if format!("{it:?}").contains(name));
    match fault {
        _ if is("UnsupportedCertVersion") => {
            format!("is of X.509 version 1, with which wfctl cannot use TLS in any sslmode. {REISSUE}")
        }
        _ if is("CaUsedAsEndEntity") => {
            "is marked as an authority, so wfctl cannot check it against sslrootcert. \
             Make it anew with openssl req -x509 -addext basicConstraints=CA:false"
                .to_owned()
        }
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "is not from an authority in sslrootcert, whose default is ~/.postgresql/root.crt".to_owned()
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            format!("lacks the host in its subjectAltName, which sslmode=verify-full asks for: {fault}")
        }
        _ => format!("is not valid: {fault}"),
    }
}

pub fn server_error(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

/// Whether the server has turned the role away.
pub fn is_refusal(error: &sqlx::Error) -> bool {
    server_error(error).is_some_and(|it| it.code().starts_with("28"))
}

pub fn is_unfit_for_scram(error: &sqlx::Error) -> bool {
    matches!(error, sqlx::Error::Configuration(it) if it.to_string().contains("saslprep"))
}

pub fn is_about_password(error: &sqlx::Error) -> bool {
    server_error(error).is_some_and(|it| it.code() == "28P01")
}

/// Neither a wrong password nor a doubtful certificate does, so that neither leads to a password in the clear.
pub fn wants_other_encryption(error: &sqlx::Error) -> bool {
    lacks_tls(error)
        || server_error(error).is_some_and(|it| it.code() == "28000" && it.message().contains("pg_hba.conf"))
}

fn lacks_tls(error: &sqlx::Error) -> bool {
    matches!(error, sqlx::Error::Tls(it) if it.to_string() == "server does not support TLS")
}
