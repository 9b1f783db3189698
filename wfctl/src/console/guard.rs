//! What every request must pass, and what every response carries.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Options;
use super::failure::Failure;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; \
                      connect-src 'self'; worker-src 'self'; base-uri 'self'; form-action 'self'; frame-ancestors 'none'";

#[derive(Clone)]
pub struct Guard {
    hosts: Vec<String>,
    scheme: &'static str,
}

impl Guard {
    pub fn new(options: &Options) -> Self {
        let hosts = options.hosts.iter().cloned().chain(["localhost".to_owned()]).collect();
        Self { hosts, scheme: if options.is_secure() { "https" } else { "http" } }
    }

    /// Another site can point its own name at this address, but cannot go by an address.
    fn knows(&self, host: &str) -> bool {
        host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || self.hosts.iter().any(|it| it.eq_ignore_ascii_case(host))
    }

    fn check(&self, request: &Request) -> Result<(), Failure> {
        let text = |name| request.headers().get(name).map(|it| it.to_str().unwrap_or_default());
        let authority = text(header::HOST)
            .and_then(|it| it.parse::<Authority>().ok())
            .or(request.uri().authority().cloned());
        let Some(authority) = authority.filter(|it| self.knows(it.host())) else {
            let failure = Failure::new(StatusCode::FORBIDDEN, "the console does not go by this name");
            return Err(failure.with_hint("Start it with --host and the name."));
        };
        let is_own = text(header::ORIGIN)
            .map(|origin| origin.eq_ignore_ascii_case(&format!("{}://{authority}", self.scheme)));
        match is_own.unwrap_or(matches!(*request.method(), Method::GET | Method::HEAD)) {
            true => Ok(()),
            false => Err(Failure::new(
                StatusCode::FORBIDDEN,
                "the request does not come from the console's own pages",
            )),
        }
    }
}

pub async fn apply(State(guard): State<Guard>, request: Request, next: Next) -> Response {
    let mut response = match guard.check(&request) {
        Ok(()) => next.run(request).await,
        Err(failure) => failure.into_response(),
    };
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
