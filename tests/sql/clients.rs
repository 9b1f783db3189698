//! The programs in examples/, with their real drivers.

use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use crate::examples::{folder, run_example_in};
use crate::harness::*;

const SERVER_PORT: u16 = 5432;
const POOLER_PORT: u16 = 6432;

/// Killed when dropped.
struct Process(Child);

impl Process {
    fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().unwrap_or_else(|error| panic!("could not run {command:?}: {error}")))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The port only names a socket in the cluster's folder.
fn url(db: &TestDb, port: u16) -> String {
    format!("postgresql://postgres@{}:{port}/{}", db.cluster.file("").replace('/', "%2F"), db.name)
}

fn python(script: &str) -> Command {
    let mut command = Command::new(env::var_os("WF_PYTHON").expect("WF_PYTHON is not set: run `make test`"));
    command.arg(folder().join(script));
    command
}

fn node(script: &str) -> Command {
    let mut command = Command::new("node");
    command.arg(folder().join(script));
    command
}

/// Cargo puts examples beside the folder that holds this test's own program.
fn rust(example: &str) -> Command {
    Command::new(env::current_exe().unwrap().ancestors().nth(2).unwrap().join("examples").join(example))
}

/// Runs `program` for an approval that is accepted, and again for one that is not.
#[track_caller]
fn assert_approves_once(db: &TestDb, port: u16, program: impl Fn() -> Command) {
    let approve = |approver| {
        let output = program().args(["taxi", approver]).env("DATABASE_URL", url(db, port)).output().unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };

    assert_eq!(approve("ada"), (Some(0), "taxi is approved\n".into()));
    let (status, refusal) = approve("alan");

    assert_eq!(status, Some(1));
    assert!(refusal.starts_with("taxi cannot be approved now. ") && refusal.contains("pay"), "{refusal}");
    assert_eq!(db.rows("table approval"), ["taxi|ada"]);
    assert_eq!(db.on("expense").states("taxi"), ["approved"]);
}

fn with_expense() -> TestDb {
    let db = TestDb::blank("");
    run_example_in(&db, "expense");
    db
}

#[test]
fn python_commits_a_row_and_an_event_together() {
    assert_approves_once(&with_expense(), SERVER_PORT, || python("approve_expense.py"));
}

#[test]
fn node_commits_a_row_and_an_event_together() {
    assert_approves_once(&with_expense(), SERVER_PORT, || node("approve_expense.mjs"));
}

#[test]
fn rust_commits_a_row_and_an_event_together() {
    assert_approves_once(&with_expense(), SERVER_PORT, || rust("approve_expense"));
}

/// In transaction mode with one server connection, listening only on a socket in the cluster's folder.
fn start_pgbouncer(db: &TestDb) -> Process {
    let (dir, name, config) = (db.cluster.file(""), &db.name, db.cluster.file("pgbouncer.ini"));
    let settings = format!(
        "[databases]\n{name} = host={dir} port={SERVER_PORT} user=postgres\n\
         [pgbouncer]\nunix_socket_dir = {dir}\nlisten_port = {POOLER_PORT}\n\
         auth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n"
    );
    fs::write(&config, settings).unwrap();
    // Debian keeps it off an ordinary user's PATH.
    let debian = PathBuf::from("/usr/sbin/pgbouncer");
    let mut command = Command::new(if debian.exists() { debian } else { "pgbouncer".into() });
    // Like the server, it refuses to run as root.
    command.args(["--quiet", &config]).current_dir(&dir).uid(fs::metadata(&dir).unwrap().uid());
    let pooler = Process::spawn(&mut command);
    wait_until("PgBouncer listens", || Path::new(&dir).join(format!(".s.PGSQL.{POOLER_PORT}")).exists());
    pooler
}

#[test]
fn a_client_works_through_pgbouncer_in_transaction_mode() {
    let db = with_expense();
    let _pooler = start_pgbouncer(&db);

    assert_approves_once(&db, POOLER_PORT, || python("approve_expense.py"));
}

fn start_payment_worker(db: &TestDb, lease: &str) -> Process {
    Process::spawn(python("payment_worker.py").env("DATABASE_URL", url(db, SERVER_PORT)).env("LEASE", lease))
}

#[test]
fn the_payment_worker_takes_new_tasks_and_reports_a_refusal() {
    let db = TestDb::with_workers("");
    run_example_in(&db, "payment");
    let payments = db.on("payment");
    let _worker = start_payment_worker(&db, "1 minute");
    payments.wait_for_state("invoice-1", "paid");

    payments.start_with("invoice-2", json!({"amount": 5000}));

    payments.wait_for_state("invoice-2", "declined");
    assert_eq!(db.rows("table card_charge"), ["invoice-1|120"]);
}

#[test]
fn a_payment_whose_worker_is_killed_in_mid_task_finishes_once() {
    let db = TestDb::with_workers("");
    run_example_in(&db, "payment");
    let payments = db.on("payment");
    let provider = db.connect();
    provider.run("begin; lock card_charge");
    let doomed = start_payment_worker(&db, "1 second");
    db.wait_for("exists (select from pg_locks where relation = 'card_charge'::regclass and not granted)");

    drop(doomed);
    // The worst moment: the card is charged, and the workflow never hears of it.
    provider.run("commit");
    db.wait_for("exists (select from card_charge) and exists (select from wf_tasks where status = 'ready')");
    let _successor = start_payment_worker(&db, "1 minute");

    payments.wait_for_state("invoice-1", "paid");
    assert_eq!(db.rows("table card_charge"), ["invoice-1|120"]);
    assert_eq!(payments.view("wf_attempts", "kind"), ["resource_unavailable"]);
    assert_eq!(db.count("wf_history where to_states = '{paid}'"), 1);
}

#[test]
fn document_workers_keep_to_the_providers_cap_and_each_tenants_rate() {
    let db = TestDb::blank("");
    run_example_in(&db, "documents");

    let _workers = [(); 5]
        .map(|()| Process::spawn(python("document_worker.py").env("DATABASE_URL", url(&db, SERVER_PORT))));
    wait_until("all are done", || {
        assert!(db.count("wf_tasks where status = 'claimed'") <= 3);
        db.count("wf_instances where status = 'running'") == 0
    });

    let outcomes = "select states, output->>'text', count(*) from wf_instances where key ~ '[13]' group by 1, 2 order by 1";
    assert_eq!(db.rows(outcomes), ["{summarized}|Minutes of meeting 1|2", "{unreadable}||2"]);
    // Nine claims at four a second.
    assert!(db.holds(
        "select max(closed_at) - min(created_at) >= '2 seconds' from wf_task_log where key like 'acme%'"
    ));
}

/// The exporter's lines for the engine, each as its name, the labels of its query and its value.
fn scrape(port: u16) -> Vec<String> {
    let url = format!("http://127.0.0.1:{port}/metrics");
    let page = Command::new("curl").args(["--silent", "--noproxy", "*", &url]).output().unwrap().stdout;
    let brief = |line: &str| {
        let (name, rest) = line.split_once('{')?;
        let (labels, value) = rest.split_once("} ")?;
        let is_own = |label: &&str| {
            ["item=", "kind=", "queue=", "stat", "workflow="].iter().any(|it| label.starts_with(it))
        };
        Some(format!(
            "{name} {} {value}",
            labels.split(',').filter(is_own).collect::<Vec<_>>().join(" ").replace('"', "")
        ))
    };
    String::from_utf8(page).unwrap().lines().filter(|it| it.starts_with("sql_")).filter_map(brief).collect()
}

#[test]
fn the_prometheus_exporter_follows_problems_and_tasks() {
    let db = TestDb::with_workers("");
    let read = |name: &str| fs::read_to_string(folder().join("prometheus").join(name)).unwrap();
    for name in ["payment", "private"] {
        db.run(&format!(
            "select wf_define('{{name: {name}, initial: a, states: {{a: {{task: {{queue: cards}}, on_done: b}}, b: {{type: final}}}}}}')"
        ));
        db.on(name).start("1");
    }
    db.run(read("README.md").split("```").nth(1).unwrap().trim_start_matches("sql"));
    let config =
        read("sql-exporter.yml")
            .replace("/shop?host=/var/run/postgresql", &format!("/{}?host={}", db.name, db.cluster.file("")))
            .lines()
            .map(|line| {
                if line.contains("interval:") { "    interval: 200ms\n".into() } else { format!("{line}\n") }
            })
            .collect::<String>();
    let file = db.cluster.file("sql-exporter.yml");
    fs::write(&file, config).unwrap();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let _exporter = Process::spawn(
        Command::new("prometheus-sql-exporter")
            .args(["-config.file", &file, "-web.listen-address", &format!("127.0.0.1:{port}")])
            .stdout(Stdio::null())
            .stderr(Stdio::null()),
    );
    let shows = |start: &str| scrape(port).iter().any(|it| it.starts_with(start));

    for start in [
        "sql_wf_health item=open problems 0",
        "sql_wf_instances state=a status=running workflow=payment 1",
        "sql_wf_tasks queue=cards status=ready workflow=payment 1",
        "sql_wf_oldest_ready_task_seconds queue=cards workflow=payment ",
        "sql_wf_steps_per_minute workflow=payment 1",
    ] {
        wait_until(start, || shows(start));
    }
    db.run("select wf_fail_task(task_id, 'no', retryable => false, token => token) from wf_claim_tasks('cards', 'me', 2)");

    wait_until("the problem is exported", || {
        shows("sql_wf_health item=open problems 1") && shows("sql_wf_open_problems")
    });
    wait_until("the task is gone", || !shows("sql_wf_oldest_ready_task_seconds queue=cards"));
    let lines = scrape(port);
    assert!(
        lines.iter().all(|it| !it.contains("private") && it != "sql_exporter_last_scrape_failed  1"),
        "{lines:?}"
    );
    let rules = read("alerts.yml");
    let words = rules.split(|it: char| !it.is_alphanumeric() && it != '_');
    for metric in words.filter(|it| it.starts_with("sql_") && *it != "sql_job") {
        assert!(lines.iter().any(|it| it.starts_with(metric)), "{metric} is not among {lines:?}");
    }
}
