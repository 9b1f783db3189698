//! The variables and the authorities that the program was started with.
//!
//! sqlx takes settings from `PG*` that cannot be unset afterwards, such as a client certificate, and trusts the
//! system's authorities beside those of `sslrootcert`. So both are hidden from libraries, and handed out from here.

use std::collections::HashMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::sync::OnceLock;

use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;

static VARIABLES: OnceLock<HashMap<OsString, OsString>> = OnceLock::new();
static AUTHORITIES: OnceLock<Vec<CertificateDer>> = OnceLock::new();

/// # Safety
/// No other thread may be running.
pub unsafe fn take_over() {
    let is_usable = |it: &CertificateDer| RootCertStore::empty().add(it.clone()).is_ok();
    AUTHORITIES.get_or_init(|| {
        rustls_native_certs::load_native_certs().certs.into_iter().filter(is_usable).collect()
    });
    let names = VARIABLES.get_or_init(|| env::vars_os().collect()).keys();
    // SAFETY: the caller has no thread that could read the environment meanwhile.
    unsafe {
        names
            .filter(|name| name.as_encoded_bytes().starts_with(b"PG"))
            .for_each(|name| env::remove_var(name));
        env::remove_var("SSL_CERT_DIR");
        env::set_var("SSL_CERT_FILE", "/dev/null");
    }
}

pub fn variable(name: &str) -> Option<OsString> {
    VARIABLES.get()?.get(OsStr::new(name)).cloned()
}

pub fn system_authorities() -> &'static [CertificateDer<'static>] {
    AUTHORITIES.get().map_or(&[], Vec::as_slice)
}
