//! The console's addresses.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{ConnectInfo, DefaultBodyLimit, Path, Query, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use serde::Deserialize;
use serde_json::{Value, json};
use subtle::ConstantTimeEq;

use super::failure::Failure;
use super::guard::{self, Guard};
use super::operations::{Arguments, Kind, Operation};
use super::sign_in::Door;
use super::{Options, pages};
use crate::database::Database;

/// The engine takes values of up to 16 MB.
const LARGEST_REQUEST: usize = 32 << 20;

pub enum Access {
    Personal { token: String, database: Arc<Database> },
    Shared(Box<Door>),
}

pub struct Console {
    options: Options,
    access: Access,
    /// Browsers do not keep cookies apart by port.
    cookie_name: String,
}

type Shared = State<Arc<Console>>;

impl Console {
    pub fn new(options: Options, access: Access) -> Self {
        Self { cookie_name: format!("wfctl_{}", options.listen.port()), options, access }
    }

    fn cookie(&self, value: String) -> Cookie<'static> {
        let cookie = Cookie::build((self.cookie_name.clone(), value)).path(self.options.base_path.clone());
        cookie.http_only(true).same_site(SameSite::Strict).secure(self.options.is_secure()).build()
    }

    fn database_for(&self, secret: &str) -> Option<Arc<Database>> {
        match &self.access {
            Access::Personal { token, database } => {
                bool::from(token.as_bytes().ct_eq(secret.as_bytes())).then(|| database.clone())
            }
            Access::Shared(door) => door.sessions.find(secret, Instant::now()),
        }
    }

    fn database(&self, jar: &CookieJar) -> Result<Arc<Database>, Failure> {
        let found = jar.get(&self.cookie_name).and_then(|cookie| self.database_for(cookie.value()));
        found.ok_or_else(|| Failure::new(StatusCode::UNAUTHORIZED, "you are not signed in"))
    }

    fn end_session(&self, jar: &CookieJar) {
        if let (Ok(door), Some(cookie)) = (self.door(), jar.get(&self.cookie_name)) {
            door.sessions.end(cookie.value());
        }
    }

    fn door(&self) -> Result<&Door, Failure> {
        match &self.access {
            Access::Shared(door) => Ok(door),
            Access::Personal { .. } => {
                Err(Failure::new(StatusCode::NOT_FOUND, "this console has no sign-in"))
            }
        }
    }
}

pub fn router(console: Console) -> Router {
    let (base, guard) = (&console.options.base_path, Guard::new(&console.options));
    Router::new()
        .route(
            &format!("{base}api/session"),
            get(describe).post(sign_in).delete(sign_out).layer(DefaultBodyLimit::max(4096)),
        )
        .route(&format!("{base}api/run/{{name}}"), post(run))
        .route(&format!("{base}api/show/{{name}}"), post(show))
        .fallback(get(page))
        .layer(DefaultBodyLimit::max(LARGEST_REQUEST))
        .layer(middleware::from_fn_with_state(guard, guard::apply))
        .with_state(Arc::new(console))
}

#[derive(Deserialize)]
struct Entrance {
    token: Option<String>,
}

async fn page(
    State(console): Shared,
    uri: Uri,
    Query(entrance): Query<Entrance>,
    jar: CookieJar,
) -> Response {
    let base = &console.options.base_path;
    let Some(path) = uri.path().strip_prefix(base) else { return Redirect::to(base).into_response() };
    match entrance.token.filter(|token| console.door().is_err() && console.database_for(token).is_some()) {
        // The token leaves the address, which can then be shared.
        Some(token) => (jar.add(console.cookie(token)), Redirect::to(base)).into_response(),
        None => pages::serve(path, base),
    }
}

async fn describe(State(console): Shared, jar: CookieJar) -> Json<Value> {
    let Options { login, read_only, .. } = console.options;
    Json(json!({"login": login, "readOnly": read_only, "signedIn": console.database(&jar).is_ok()}))
}

#[derive(Deserialize)]
struct Credentials {
    role: String,
    password: String,
}

async fn sign_in(
    State(console): Shared,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    jar: CookieJar,
    Json(given): Json<Credentials>,
) -> Result<(CookieJar, Json<()>), Failure> {
    // The last is the one that the proxy has added.
    let forwarded =
        headers.get_all("x-forwarded-for").iter().next_back().filter(|_| console.options.behind_proxy);
    let address = forwarded.and_then(|it| it.to_str().ok()?.rsplit(',').next()?.trim().parse().ok());
    let session = console.door()?.sign_in(&given.role, &given.password, address.unwrap_or(peer.ip())).await?;
    Ok((jar.add(console.cookie(session)), Json(())))
}

async fn sign_out(State(console): Shared, jar: CookieJar) -> Result<(CookieJar, Json<()>), Failure> {
    console.end_session(&jar);
    Ok((jar.remove(console.cookie(String::new())), Json(())))
}

async fn run(
    State(console): Shared,
    Path(name): Path<String>,
    jar: CookieJar,
    Json(arguments): Json<Arguments>,
) -> Result<Response, Failure> {
    let (database, operation) = (console.database(&jar)?, Operation::named(&name)?);
    if console.options.read_only && operation.kind != Kind::Read {
        return Err(Failure::new(StatusCode::FORBIDDEN, "this console is read-only"));
    }
    let rows = operation.run(&database, &arguments).await.inspect_err(|failure| {
        if failure.status == StatusCode::UNAUTHORIZED {
            console.end_session(&jar);
        }
    })?;
    Ok(([(header::CONTENT_TYPE, "application/json")], rows).into_response())
}

async fn show(
    State(console): Shared,
    Path(name): Path<String>,
    jar: CookieJar,
    Json(arguments): Json<Arguments>,
) -> Result<Json<String>, Failure> {
    let database = console.database(&jar)?;
    Ok(Json(Operation::named(&name)?.statements(&database.schema, &arguments)?.join(";\n") + ";"))
}
