// A PostgreSQL server with TLS and passwords, on loopback, which tells who has reached it and how.

import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import net from "node:net";
import { dirname, join } from "node:path";

const HBA = `local all postgres trust
local all all scram-sha-256
hostssl all holder 127.0.0.1/32 cert
hostssl all ada,secure 127.0.0.1/32 password
hostnossl all ada,plain 127.0.0.1/32 password`;

const ROLES = ["ada", "secure", "plain", "holder"];

export class Server {
  /** Within the folder of the main server, so that scripts/test-console.sh stops this one too. */
  folder = mkdtempSync(join(process.env.PGHOST, "s"));
  owner = statSync(process.env.PGHOST);
  port = 0;

  async start() {
    const probe = net.createServer().listen(0, "127.0.0.1");
    await once(probe, "listening");
    this.port = (probe.address() as net.AddressInfo).port;
    await once(probe.close(), "close");
    chownSync(this.folder, this.owner.uid, this.owner.gid);
    this.asOwner("initdb", "--pgdata=data", "--username=postgres", "--encoding=UTF8", "--no-locale", "--no-sync");
    this.issueCertificates();
    this.write({
      "data/pg_hba.conf": HBA,
      "data/postgresql.conf": `listen_addresses = '127.0.0.1'\nport = ${this.port}\nunix_socket_directories = '${this.folder}'
        shared_preload_libraries = 'workflow_engine'\nworkflow_engine.workers_enabled = off\nfsync = off\nlog_connections = on
        ssl = on\nssl_ca_file = '../ca.crt'\nssl_cert_file = '../good.crt'\nssl_key_file = '../server.key'`,
      "w.yaml": "{name: w, initial: a, states: {a: {type: final}}}",
    });
    this.asOwner("pg_ctl", "start", "--pgdata=data", "--log=log");
    const roles = ROLES.map((it) => `create role ${it} login superuser password 'pw-${it}'`);
    this.sql(...roles, "create extension workflow_engine", "create database shop template postgres");
  }

  stop() {
    this.asOwner("pg_ctl", "stop", "--pgdata=data", "--mode=immediate");
    rmSync(this.folder, { recursive: true });
  }

  asOwner(program: string, ...args: string[]) {
    const path = program === "openssl" ? program : join(process.env.WF_PG_BINDIR, program);
    const ids = process.getuid() === 0 ? { uid: this.owner.uid, gid: this.owner.gid } : {};
    execFileSync(path, args, { ...ids, cwd: this.folder, stdio: ["ignore", "ignore", "pipe"] });
  }

  sql(...statements: string[]) {
    const database = `host=${this.folder} port=${this.port} user=postgres dbname=postgres`;
    this.asOwner("psql", "-X", "--set=ON_ERROR_STOP=1", database, ...statements.map((it) => `--command=${it}`));
  }

  issueCertificates() {
    const openssl = (line: string) => this.asOwner("openssl", ...line.split(" "));
    for (const name of ["ca", "other", "server", "holder"])
      openssl(`genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 -out ${name}.key`);
    const issue = (name: string, key: string, subject: string, more = "") =>
      openssl(`req -x509 -days 2 -out ${name}.crt -key ${key}.key -subj /CN=${subject}${more}`);
    const byCa = " -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:false";
    issue("ca", "ca", "ca");
    issue("other", "other", "other");
    issue("good", "server", "db", `${byCa} -addext subjectAltName=DNS:db.example`);
    issue("holder", "holder", "holder", byCa);
    issue("authority", "server", "db");
    issue("self", "server", "db", " -addext basicConstraints=CA:false");
    openssl("pkey -in holder.key -aes128 -passout pass:phrase -out encrypted.key");
    // From 3.2 on, OpenSSL makes version 1 only when it is told to.
    const version1 = spawnSync("openssl", ["req", "-help"]).stderr.includes("-x509v1") ? " -x509v1" : "";
    for (const key of ["server", "holder"]) issue(`old-${key}`, key, key, ` -config /dev/null${version1}`);
  }

  set(name: string, value: string) {
    this.sql(`alter system set ${name} = '${value}'`, "select pg_reload_conf()");
  }

  read(name: string) {
    return readFileSync(join(this.folder, name), "utf8");
  }

  write(files: Record<string, string | Buffer>, folder = this.folder) {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), content, { mode: 0o600 });
    }
  }

  /** For a user who has those files at home. */
  environment(variables = {}, files = {}) {
    const HOME = mkdtempSync(join(this.folder, "home"));
    this.write(files, HOME);
    return { HOME, PGHOST: "127.0.0.1", PGPORT: `${this.port}`, PGUSER: "ada", PGDATABASE: "shop", ...variables };
  }

  /** Who the server has let in, as in "ada shop tls", or else the exit code and the message. */
  outcome(client: "psql" | "wfctl", database: string, env: NodeJS.ProcessEnv) {
    const [program, ...args] =
      client === "psql"
        ? [join(process.env.WF_PG_BINDIR, "psql"), "-Xw", "--command="]
        : [process.env.WFCTL, "deploy", "--check", "w.yaml"];
    const known = this.read("log").length;
    const { status, stderr } = spawnSync(program, [...args, "-d", database], {
      env,
      cwd: this.folder,
      encoding: "utf8",
    });
    if (status !== 0) return `${status} ${stderr}`;
    const entries = this.read("log")
      .slice(known)
      .matchAll(/connection authorized: user=(\w+) database=(\w+)(.*)/g);
    const seen = [...entries].map(([, role, name, rest]) => `${role} ${name} ${/SSL/.test(rest) ? "tls" : "plain"}`);
    return [...new Set(seen)].join();
  }
}
