//! A database that belongs to one test.

use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};

use super::cluster::SUPERUSER;
use super::{Cluster, Connection, quote, wait_until};

/// Never dropped: scripts/test.sh stops it.
static SHARED: LazyLock<Arc<Cluster>> = LazyLock::new(|| cluster_with_roles(""));

/// Copying the extension from here takes less time than creating it.
static TEMPLATE: LazyLock<String> = LazyLock::new(|| {
    open(&SHARED, "postgres", SUPERUSER, "").run("create database installed template template0");
    open(&SHARED, "installed", SUPERUSER, "").run(INSTALLATION);
    "installed".to_owned()
});

const INSTALLATION: &str = "
    create extension workflow_engine;
    create table log (line text, id bigint generated always as identity);
    grant select, insert on log to public";

/// Dereferences to a superuser's connection.
///
/// Unless blank, it has a table `log (line, id)` for actions to write to, which `logged` reads.
pub struct TestDb {
    pub name: String,
    connection: Connection,
    pub cluster: Arc<Cluster>,
}

impl TestDb {
    /// Without the extension. `options` are those of CREATE DATABASE.
    pub fn blank(options: &str) -> Self {
        Self::create(SHARED.clone(), options)
    }

    /// With the extension, and the clock standing at 2030-01-01 00:00 UTC.
    pub fn new() -> Self {
        let db = Self::copy(SHARED.clone(), &TEMPLATE, "");
        db.run("set workflow_engine.fake_now = '2030-01-01 00:00+00'");
        db
    }

    #[track_caller]
    pub fn with_workflow(definition: &str) -> Self {
        Self::new().using(definition)
    }

    /// In a private cluster with real workers and the real clock. `settings` are lines of postgresql.conf.
    /// `WF_TEST_ENCODING` picks its encoding.
    pub fn with_workers(settings: &str) -> Self {
        let settings = format!("shared_preload_libraries = 'workflow_engine'\n{settings}");
        let encoding = std::env::var("WF_TEST_ENCODING").unwrap_or_else(|_| "UTF8".to_owned());
        Self::create(cluster_with_roles(&settings), &format!("encoding '{encoding}'")).install()
    }

    /// Without the extension, in a cluster that the test has made.
    pub fn in_cluster(cluster: Cluster) -> Self {
        Self::create(Arc::new(cluster), "")
    }

    /// One that a copy of a cluster has brought along.
    pub fn named(cluster: Cluster, name: &str) -> Self {
        Self {
            connection: open(&cluster, name, SUPERUSER, ""),
            name: name.into(),
            cluster: Arc::new(cluster),
        }
    }

    /// Another database in the same cluster, with the extension.
    pub fn sibling(&self) -> Self {
        self.blank_sibling().install()
    }

    pub fn encoded_sibling(&self, encoding: &str) -> Self {
        self.sibling_with(&format!("encoding '{encoding}'")).install()
    }

    pub fn blank_sibling(&self) -> Self {
        self.sibling_with("")
    }

    /// Without the extension. `options` are those of CREATE DATABASE.
    pub fn sibling_with(&self, options: &str) -> Self {
        Self::create(self.cluster.clone(), options)
    }

    /// Defines a workflow and makes it the one that `start`, `send` and the like address.
    #[track_caller]
    pub fn using(mut self, definition: &str) -> Self {
        self.define(definition);
        let name = definition.lines().find_map(|line| line.trim().strip_prefix("name:"));
        self.connection.workflow = name.expect("a line that begins with \"name:\"").trim().into();
        self
    }

    /// Another superuser's connection, whose clock starts where this one's stands.
    pub fn connect(&self) -> Connection {
        self.connect_as(SUPERUSER)
    }

    pub fn connect_as(&self, user: &str) -> Connection {
        let connection = open(&self.cluster, &self.name, user, &self.connection.workflow);
        let now = self.row("select current_setting('workflow_engine.fake_now', true)");
        if !now.is_empty() {
            connection.run(&format!("set workflow_engine.fake_now = {}", quote(&now)));
        }
        connection
    }

    /// A superuser's connection to a database that the test made itself.
    pub fn connect_to(&self, database: &str) -> Connection {
        open(&self.cluster, database, SUPERUSER, &self.connection.workflow)
    }

    /// Connects as a new role with no rights on workflows. Its full name is the connection's `user`.
    pub fn user(&self, name: &str) -> Connection {
        // Roles are shared by all databases.
        let role = format!("{name}_{}", self.name);
        self.run(&format!("create role {role} login in role clock_setter"));
        self.connect_as(&role)
    }

    /// Like `user`, for a role that may define workflows and create tables.
    pub fn owner(&self, name: &str) -> Connection {
        let owner = self.user(name);
        self.run(&format!("grant create on database {} to {}", self.name, owner.user));
        self.run(&format!("grant create on schema public to {}", owner.user));
        owner
    }

    /// Replaces the connection, waiting for a server that is starting.
    pub fn reconnect(&mut self) {
        self.connection = open(&self.cluster, &self.name, SUPERUSER, &self.connection.workflow);
    }

    /// The lines in the table `log`, oldest first.
    pub fn logged(&self) -> Vec<String> {
        self.rows("select line from log order by id")
    }

    fn create(cluster: Arc<Cluster>, options: &str) -> Self {
        Self::copy(cluster, "template0", options)
    }

    fn copy(cluster: Arc<Cluster>, template: &str, options: &str) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("db{}", COUNT.fetch_add(1, Ordering::Relaxed));
        open(&cluster, "postgres", SUPERUSER, "")
            .run(&format!("create database {name} template {template} {options}"));
        Self { connection: open(&cluster, &name, SUPERUSER, ""), name, cluster }
    }

    /// Adds the extension and the table `log` to a blank database.
    pub fn install(self) -> Self {
        self.run(INSTALLATION);
        self
    }
}

impl Deref for TestDb {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl Drop for TestDb {
    fn drop(&mut self) {
        // Only to save disk space, so a failure does not matter.
        if let Ok(mut client) = self.cluster.client("postgres", SUPERUSER) {
            let _ = client.batch_execute(&format!("drop database {} with (force)", self.name));
        }
    }
}

fn cluster_with_roles(settings: &str) -> Arc<Cluster> {
    let cluster = Cluster::new(settings);
    open(&cluster, "postgres", SUPERUSER, "").run(
        "create role clock_setter;
         grant set on parameter workflow_engine.fake_now to clock_setter",
    );
    Arc::new(cluster)
}

/// Retries while the server is starting or recovering, so that one crash does not fail every later test.
fn open(cluster: &Cluster, database: &str, user: &str, workflow: &str) -> Connection {
    let mut client = None;
    wait_until(&format!("{user} can connect to {database}"), || {
        client = cluster.client(database, user).ok();
        client.is_some()
    });
    Connection::new(client.unwrap(), user, workflow)
}
