//! A PostgreSQL cluster that listens only on a socket in its own folder.

use std::ffi::CStr;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, process, thread};

use postgres::{Client, Config, NoTls};

pub const SUPERUSER: &str = "postgres";

const SETTINGS: &str = "
listen_addresses = ''
port = 5432
fsync = off
full_page_writes = off
shared_buffers = 32MB
max_connections = 200
jit = off
timezone = 'UTC'
datestyle = 'iso, ymd'
log_line_prefix = '%m [%p] %d %b: '
";

pub struct Cluster {
    dir: PathBuf,
    bindir: PathBuf,
    /// On the address space of each of its processes, in bytes.
    memory_cap: Option<u64>,
}

impl Cluster {
    /// Creates and starts a cluster. `settings` are lines of postgresql.conf.
    pub fn new(settings: &str) -> Self {
        Self::of_server(folder_from_env("WF_PG_BINDIR"), settings)
    }

    /// Like `new`, with the programs of another server.
    pub fn of_server(bindir: PathBuf, settings: &str) -> Self {
        let cluster = Self::without_data(bindir);
        cluster.initialize();
        cluster.start_with(settings)
    }

    pub fn with_memory_cap(bytes: u64) -> Self {
        let mut cluster = Self::without_data(folder_from_env("WF_PG_BINDIR"));
        cluster.initialize();
        cluster.memory_cap = Some(bytes);
        cluster.start_with("")
    }

    /// It has the locale `de_DE.ISO-8859-1`, whether or not the machine does.
    pub fn speaking_german() -> Self {
        let cluster = Self::without_data(folder_from_env("WF_PG_BINDIR"));
        cluster.initialize();
        fs::create_dir(cluster.dir.join("locales")).unwrap();
        let locale = cluster.file("locales/de_DE.ISO-8859-1");
        output_of(Command::new("localedef").args(["--inputfile=de_DE", "--charmap=ISO-8859-1", &locale]));
        cluster.start_with("")
    }

    /// A new cluster that streams from this one.
    pub fn standby(&self, settings: &str) -> Self {
        let standby = Self::without_data(self.bindir.clone());
        let mut backup = standby.server_program("pg_basebackup");
        backup.args(["--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]);
        output_of(backup.args(["--username", SUPERUSER, "--port=5432", "--host"]).arg(&self.dir));
        standby.start_with(settings)
    }

    /// What pg_upgrade makes of this cluster, which must be stopped, for the server under test.
    pub fn upgraded(&self, settings: &str) -> Self {
        let new = Self::without_data(folder_from_env("WF_PG_BINDIR"));
        new.initialize();
        new.configure(settings);
        let mut upgrade = new.server_program("pg_upgrade");
        upgrade.args(["--new-datadir=data", "--no-sync", "--username", SUPERUSER]);
        output_of(
            upgrade.arg("--old-bindir").arg(&self.bindir).arg("--old-datadir").arg(self.dir.join("data")),
        );
        new.start_with(settings)
    }

    fn without_data(bindir: PathBuf) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("{}-{}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let cluster = Self { dir: scratch_folder().join(name), bindir, memory_cap: None };
        fs::create_dir(&cluster.dir).unwrap();
        if let Some((uid, gid)) = server_account() {
            chown(&cluster.dir, Some(uid), Some(gid)).unwrap();
        }
        cluster
    }

    fn initialize(&self) {
        // Checksums are the default only from PostgreSQL 18 on, and pg_upgrade needs both sides to agree.
        let options = ["--no-sync", "--auth=trust", "--encoding=UTF8", "--locale=C", "--data-checksums"];
        output_of(self.server_program("initdb").args(options).args(["--username", SUPERUSER]));
    }

    fn start_with(self, settings: &str) -> Self {
        let socket = format!("unix_socket_directories = '{}'", self.dir.display());
        self.configure(&[SETTINGS, &socket, settings].join("\n"));
        self.start();
        self
    }

    /// Appends to postgresql.conf, for the next start or reload.
    pub fn configure(&self, settings: &str) {
        let mut file = OpenOptions::new().append(true).open(self.dir.join("data/postgresql.conf")).unwrap();
        writeln!(file, "{settings}").unwrap();
    }

    pub fn start(&self) {
        let mut start = self.server_program("pg_ctl");
        start.env("LOCPATH", self.dir.join("locales")).env_remove("LANGUAGE");
        if let Some(bytes) = self.memory_cap {
            let cap = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
            // SAFETY: setrlimit may be called between fork and exec.
            unsafe {
                start.pre_exec(move || match libc::setrlimit(libc::RLIMIT_AS, &cap) {
                    0 => Ok(()),
                    _ => Err(std::io::Error::last_os_error()),
                })
            };
        }
        output_of(start.args(["start", "--wait", "--log=server.log"]));
    }

    /// Fails unless the server is down within half a minute. `mode` is one of pg_ctl's.
    pub fn stop(&self, mode: &str) {
        output_of(self.server_program("pg_ctl").args(["stop", "--timeout=30", "--mode", mode]));
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.dir.join("server.log")).unwrap_or_default()).into_owned()
    }

    /// A path for a scratch file that goes when the cluster does.
    pub fn file(&self, name: &str) -> String {
        self.dir.join(name).display().to_string()
    }

    /// Runs a client program such as psql against this cluster, and returns what it printed.
    #[track_caller]
    pub fn run_program(&self, name: &str, arguments: &[&str]) -> String {
        output_of(self.client_program(name).args(arguments))
    }

    /// What a client program prints as errors and notices, whether or not it fails.
    pub fn errors_of(&self, name: &str, arguments: &[&str]) -> String {
        String::from_utf8_lossy(&self.client_program(name).args(arguments).output().unwrap().stderr)
            .into_owned()
    }

    fn client_program(&self, name: &str) -> Command {
        let mut command = program(&self.bindir.join(name));
        command.env("PGHOST", &self.dir).env("PGPORT", "5432").env("PGUSER", SUPERUSER);
        command
    }

    pub(super) fn client(&self, database: &str, user: &str) -> Result<Client, postgres::Error> {
        // The timeout turns a wait that should not happen into a failure instead of a hang.
        let options = "-c statement_timeout=90s";
        Config::new().host_path(&self.dir).dbname(database).user(user).options(options).connect(NoTls)
    }

    fn server_program(&self, name: &str) -> Command {
        let mut command = program(&self.bindir.join(name));
        command.current_dir(&self.dir).env("PGDATA", self.dir.join("data"));
        if let Some((uid, gid)) = server_account() {
            command.uid(uid).gid(gid);
        }
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("The server's log ends:\n{}", lines[lines.len().saturating_sub(40)..].join("\n"));
        }
        // It may be down already.
        let _ = self.server_program("pg_ctl").args(["stop", "--mode=immediate"]).output();
        let _ = fs::remove_dir_all(&self.dir);
    }
}

fn folder_from_env(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: run `make test`")).into()
}

/// It goes, with any server in it, when the tests end.
pub fn scratch_folder() -> PathBuf {
    folder_from_env("WF_TEST_DIR")
}

/// Runs one of the project's scripts, and returns what it printed.
#[track_caller]
pub fn run_script(path: &str, arguments: &[&str]) -> String {
    output_of(Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).args(arguments))
}

fn program(path: &Path) -> Command {
    let mut command = Command::new(path);
    // libpq's variables could point it at a real server.
    for (variable, _) in env::vars_os().filter(|(variable, _)| variable.to_string_lossy().starts_with("PG")) {
        command.env_remove(variable);
    }
    command
}

#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("could not run {command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        output.status.success(),
        "{command:?} failed:\n{stdout}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    stdout
}

/// The user and group to run the server as, since it refuses to run as root.
fn server_account() -> Option<(u32, u32)> {
    // SAFETY: geteuid has no preconditions.
    let is_root = unsafe { libc::geteuid() } == 0;
    is_root.then(|| account(c"postgres").or_else(|| account(c"nobody")).expect("an account for the server"))
}

fn account(name: &CStr) -> Option<(u32, u32)> {
    let mut strings = [0; 4096];
    let mut found = std::ptr::null_mut();
    // SAFETY: all zeroes is a valid passwd, and every pointer is to a local that outlives the call.
    let entry = unsafe {
        let mut entry: libc::passwd = std::mem::zeroed();
        libc::getpwnam_r(name.as_ptr(), &mut entry, strings.as_mut_ptr(), strings.len(), &mut found);
        entry
    };
    (!found.is_null()).then_some((entry.pw_uid, entry.pw_gid))
}
