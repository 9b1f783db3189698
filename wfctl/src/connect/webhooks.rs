//! Receiving webhooks, and enqueueing them as events.

use std::collections::HashMap;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Path, Request, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::Value as Json;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use workflow_core::definition::document::{Entry, Field, Read, Reader};
use workflow_core::definition::{Diagnostic, words_hint};
use workflow_core::statechart::is_reserved;

use super::request::text_of;
use super::settings::Settings;
use super::signatures::{Scheme, SigningKey};
use super::store::{Event, Store};
use crate::database::{cause_of, server_error};

const LARGEST_BODY: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Webhooks {
    listen: SocketAddr,
    tls: Option<RustlsConfig>,
    routes: HashMap<String, Route>,
}

struct Route {
    /// More than one while a secret is being replaced.
    keys: Vec<SigningKey>,
    workflow: String,
    key: String,
    event: String,
    unhandled: Option<String>,
    hold_for: Option<Duration>,
}

fn word(settings: &Settings, field: &Field, words: &[&str]) -> Read<String> {
    let text = settings.text(field)?;
    if words.contains(&&*text) {
        Ok(text)
    } else {
        Err(field.error("the value is not known").hint(words_hint(&text, words)))
    }
}

impl Route {
    fn read(reader: &mut Reader, settings: &mut Settings, entry: &Entry) -> Read<Self> {
        if entry.key.is_empty() || entry.key.len() > 100 || entry.key.contains('/') {
            return Err(Diagnostic::error(
                &entry.key_place,
                "a route's name is its path without a slash, in at most 100 bytes",
            ));
        }
        let allowed = ["scheme", "secret", "workflow", "key", "event", "unhandled", "hold_for"];
        let keys = reader.keys(&entry.value, "a route", &allowed)?;
        let owner = Field { place: entry.key_place.clone(), ..entry.value };
        let required = |key| keys.required(key, &owner, "route");
        let scheme = match &*word(settings, required("scheme")?, &["standard", "github", "stripe"])? {
            "github" => Scheme::Github,
            "stripe" => Scheme::Stripe,
            _ => Scheme::Standard,
        };
        let route = Self {
            keys: required("secret")?
                .items()
                .iter()
                .map(|it| SigningKey::read(settings, scheme, it))
                .collect::<Read<_>>()?,
            workflow: settings.text(required("workflow")?)?,
            key: settings.text(required("key")?)?,
            event: settings.text(required("event")?)?,
            unhandled: keys
                .get("unhandled")
                .map(|it| word(settings, it, &["hold", "ignore", "error"]))
                .transpose()?,
            hold_for: settings.length(&keys, "hold_for")?,
        };
        let faults = [
            ("secret", route.keys.is_empty(), "the route needs a secret"),
            ("key", !route.key.starts_with('/'), "key must be a JSON pointer, such as /data/id"),
            (
                "event",
                is_reserved(&route.event),
                "names that begin with \"done.\", \"error.\" or \"wf.\" are reserved",
            ),
            ("event", route.event.starts_with('$'), "event must be a name, or a JSON pointer such as /type"),
            (
                "hold_for",
                route.hold_for.is_some() && route.unhandled.as_ref().is_some_and(|it| it != "hold"),
                "hold_for needs \"unhandled: hold\"",
            ),
        ];
        faults
            .iter()
            .find(|it| it.1)
            .map_or(Ok(route), |(key, _, message)| Err(required(key)?.error(*message)))
    }
}

impl Webhooks {
    pub fn read(reader: &mut Reader, settings: &mut Settings, field: &Field) -> Read<Self> {
        let keys = reader.keys(field, "webhooks", &["listen", "tls_cert", "tls_key", "routes"])?;
        let mut routes = HashMap::new();
        let listed = keys.required("routes", field, "webhooks")?;
        let entries = Some(listed.entries("a map of names to routes")?).filter(|it| !it.is_empty());
        for entry in entries.ok_or_else(|| listed.error("there is no route"))? {
            let route = Route::read(reader, settings, &entry);
            routes.extend(reader.keep(route).map(|route| (entry.key.to_string(), route)));
        }
        let listen = keys.get("listen").map(|field| {
            let address = settings.text(field)?.to_socket_addrs().ok().and_then(Iterator::min);
            address.ok_or_else(|| field.error("expected an address and a port, such as 127.0.0.1:8472"))
        });
        let tls = keys.get("tls_cert").or(keys.get("tls_key")).map(|_| {
            tls(
                settings,
                keys.required("tls_cert", field, "webhooks")?,
                keys.required("tls_key", field, "webhooks")?,
            )
        });
        Ok(Self {
            listen: listen.transpose()?.unwrap_or(([127, 0, 0, 1], 8472).into()),
            tls: tls.transpose()?,
            routes,
        })
    }

    pub async fn warn_of_missing_workflows(&self, store: &Store) -> sqlx::Result<()> {
        let named: Vec<_> = self.routes.values().map(|it| it.workflow.clone()).collect();
        let granted = store.granted("send", &named).await?;
        for (name, Route { workflow, .. }) in
            self.routes.iter().filter(|it| !granted.contains(&it.1.workflow))
        {
            store.log(&format!(
                "webhook {name}: workflow \"{workflow}\" does not exist, or this role lacks \"send\" on it"
            ));
        }
        Ok(())
    }

    /// Returns its URL.
    pub fn start(
        self,
        store: Arc<Store>,
        tracker: &TaskTracker,
        stopping: CancellationToken,
    ) -> anyhow::Result<String> {
        let listener =
            TcpListener::bind(self.listen).with_context(|| format!("cannot listen on {}", self.listen))?;
        listener.set_nonblocking(true)?;
        let url = format!("http{}://{}/", if self.tls.is_some() { "s" } else { "" }, listener.local_addr()?);
        let router = Router::new().route("/{name}", post(receive)).layer(DefaultBodyLimit::max(LARGEST_BODY));
        let service = router.with_state((Arc::new(self.routes), store)).into_make_service();
        let handle = axum_server::Handle::new();
        let server = axum_server::from_tcp(listener)?.handle(handle.clone()).first_request_timeout(PATIENCE);
        match self.tls {
            Some(config) => tracker.spawn(server.acceptor(RustlsAcceptor::new(config)).serve(service)),
            None => tracker.spawn(server.serve(service)),
        };
        tracker.spawn(async move {
            stopping.cancelled().await;
            handle.graceful_shutdown(Some(PATIENCE));
        });
        Ok(url)
    }
}

fn tls(settings: &Settings, chain: &Field, key: &Field) -> Read<RustlsConfig> {
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(&settings.pem(chain)?).flatten().collect();
    let private = PrivateKeyDer::from_pem_slice(&settings.pem(key)?)
        .map_err(|_| key.error("expected a private key in PEM"))?;
    let provider = CryptoProvider::get_default().expect("main has installed it").clone();
    let config = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.and_then(|it| it.with_no_client_auth().with_single_cert(certificates, private));
    Ok(RustlsConfig::from_config(Arc::new(
        config.map_err(|error| chain.error(format!("the certificate cannot be used: {error}")))?,
    )))
}

type Routes = Arc<HashMap<String, Route>>;
type Refusal = (StatusCode, String);

async fn receive(
    State((routes, store)): State<(Routes, Arc<Store>)>,
    Path(name): Path<String>,
    request: Request,
) -> Result<StatusCode, Refusal> {
    let route = routes.get(&name).ok_or((StatusCode::NOT_FOUND, "there is no such route".to_owned()))?;
    let outcome = accept(&store, &name, route, request).await;
    outcome.map(|()| StatusCode::ACCEPTED).map_err(|(status, cause)| {
        store.log(&format!("webhook {name}: answered {status}: {cause}"));
        (status, if status.is_server_error() { "it cannot be stored now".to_owned() } else { cause })
    })
}

async fn accept(store: &Store, name: &str, route: &Route, request: Request) -> Result<(), Refusal> {
    let headers = request.headers().clone();
    let body = tokio::time::timeout(PATIENCE, Bytes::from_request(request, &())).await;
    let body = body.map_err(|_| (StatusCode::REQUEST_TIMEOUT, "the body is too slow".to_owned()))?;
    let body = body.map_err(|rejection| (rejection.status(), rejection.body_text()))?;
    let id = route.keys.iter().find_map(|key| key.verify(&headers, &body));
    let id = id.ok_or((
        StatusCode::UNAUTHORIZED,
        "the signature is wrong, or more than five minutes off".to_owned(),
    ))?;

    let bad = |cause: String| (StatusCode::BAD_REQUEST, cause);
    let payload: Json =
        serde_json::from_slice(&body).map_err(|error| bad(format!("the body is not JSON: {error}")))?;
    let at = |pointer: &str| {
        let text = payload.pointer(pointer).and_then(text_of).filter(|it| !it.is_empty());
        text.ok_or_else(|| bad(format!("the body has no text or number at {pointer}")))
    };
    let event = Event {
        workflow: &route.workflow,
        key: at(&route.key)?,
        name: if route.event.starts_with('/') { at(&route.event)? } else { route.event.clone() },
        payload: &payload,
        unhandled: route.unhandled.as_deref(),
        hold_for: route.hold_for,
        idempotency_key: format!("webhook {name} {id}"),
    };
    store.enqueue(&event).await.map_err(|error| match server_error(&error).map_or("", |it| it.code()) {
        "WF005" => (StatusCode::CONFLICT, cause_of(&error)),
        code if code.starts_with("22") || code == "WF008" => bad(cause_of(&error)),
        _ => (StatusCode::SERVICE_UNAVAILABLE, cause_of(&error)),
    })
}
