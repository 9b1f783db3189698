import { chmodSync } from "node:fs";
import net from "node:net";
import { join } from "node:path";
import { expect, test } from "@playwright/test";
import { Site } from "./harness";
import { Server } from "./server";

// They share a server, and read its log.
test.describe.configure({ mode: "default" });

let server: Server;
test.beforeAll(async () => {
  server = new Server();
  await server.start();
});
test.afterAll(() => server.stop());

const ADA = { PGPASSWORD: "pw-ada" };
const BY_NAME = "host=db.example hostaddr=127.0.0.1 sslmode=verify-full";

function reachesAsPsql(expected: string, database: string, variables: object = ADA, files = {}) {
  const env = server.environment(variables, files);
  const outcomes = [server.outcome("wfctl", database, env), server.outcome("psql", database, env)];
  expect.soft(outcomes, database).toEqual([expected, expected]);
}

function fails(expected: RegExp, database: string, variables: object = ADA, files = {}) {
  expect.soft(server.outcome("wfctl", database, server.environment(variables, files)), database).toMatch(expected);
}

const holderFiles = () => ({
  ".postgresql/postgresql.crt": server.read("holder.crt"),
  ".postgresql/postgresql.key": server.read("holder.key"),
});

test("it reaches the database and role that psql does", () => {
  const services = { ".pg_service.conf": "[live]\ndbname=postgres\nuser=secure\npassword=pw-secure\n" };
  reachesAsPsql("secure postgres tls", "", { ...ADA, PGSERVICE: "live" }, services);
  reachesAsPsql("secure shop tls", "postgresql:///shop?service=live", ADA, services);
  server.write({ "pg_service.conf": "[shared]\ndbname=postgres", passwords: "*:*:*:ada:pw-ada" });
  reachesAsPsql("ada postgres tls", "service=shared", { ...ADA, PGSYSCONFDIR: server.folder }, services);
  fails(/^2 .*no service "lvie"/, "", { ...ADA, PGSERVICE: "lvie" }, services);

  const passwords = `# caf\xe9\n*:*:shop:ada:wrong\n127.0.0.1:${server.port}:postgres:ada:pw-ada`;
  reachesAsPsql("ada postgres tls", "postgres", { PGPASSWORD: "" }, { ".pgpass": Buffer.from(passwords, "latin1") });
  reachesAsPsql(
    "ada shop plain",
    `postgresql://ada@/shop?host=${server.folder}&passfile=passwords&sslmode=require`,
    {},
  );
  reachesAsPsql("ada shop tls", "host=db.example", { ...ADA, PGHOSTADDR: "127.0.0.1" });
  fails(/^3 .*invalid value for parameter "work_mem": "a b"/, "", { ...ADA, PGOPTIONS: "-c work_mem=a\\ b" });
});

test("it has the TLS that psql has, and trusts only the authorities that were named", () => {
  const system = { ...ADA, SSL_CERT_FILE: "ca.crt" };
  reachesAsPsql("ada shop plain", "sslmode=allow");
  reachesAsPsql("secure shop tls", "sslmode=allow user=secure password=pw-secure");
  reachesAsPsql("plain shop plain", "sslmode=prefer user=plain password=pw-plain");
  reachesAsPsql("ada shop tls", BY_NAME, ADA, { ".postgresql/root.crt": server.read("ca.crt") });
  reachesAsPsql("holder shop tls", "user=holder", {}, holderFiles());
  expect(server.outcome("wfctl", `${BY_NAME} sslrootcert=system`, server.environment(system))).toBe("ada shop tls");

  const untrusted = /^3 .*certificate is not from an authority in sslrootcert/;
  for (const mode of ["prefer", "require", "verify-ca"])
    fails(untrusted, `sslmode=${mode} sslrootcert=other.crt`, system);
  fails(untrusted, "sslmode=require", system, { ".postgresql/root.crt": server.read("other.crt") });
  fails(/^3 .*lacks the host in its subjectAltName/, "sslmode=verify-full sslrootcert=ca.crt");
  fails(/^3 .*no pg_hba.conf entry/, "sslmode=require user=plain password=pw-plain");
});

test("a setting that it cannot follow is refused by name", () => {
  fails(/^2 wfctl: PGSSLMODE must be disable, .* not "requier"\n$/, "", { PGSSLMODE: "requier" });
  fails(/^2 .*sslmod in --database .* Did you mean "sslmode"/, "postgresql://?sslmod=require");
  fails(/^2 .*PGPORT must be a number/, "", { PGPORT: "54x" });
  fails(/^2 .*PGHOSTADDR must be an IP address/, "", { PGHOSTADDR: "db.example" });
  fails(/^2 .*needs authorities to trust/, "sslmode=verify-full");
  fails(/^2 .*needs sslmode=verify-full/, "sslmode=require sslrootcert=system");
  fails(/^2 .*cannot read sslrootcert absent.crt/, "sslmode=require sslrootcert=absent.crt");
  fails(/^2 .*root.crl\. It cannot check for revoked/, "sslrootcert=ca.crt", ADA, { ".postgresql/root.crl": "" });
  fails(/^2 .*sslkey encrypted.key is encrypted/, "sslcert=holder.crt sslkey=encrypted.key");
  chmodSync(join(server.folder, "other.key"), 0o644);
  fails(/^2 .*others have access to sslkey/, "sslcert=other.crt sslkey=other.key");
  fails(/^2 .*sslcert old-holder.crt is of X.509 version 1/, "sslcert=old-holder.crt sslkey=holder.key");
});

test("a failure names the server and its cause", async () => {
  fails(/^3 .* at 127.0.0.1:\d+: .*No password was given: put it in/, "", {});
  fails(/^3 .*authentication failed.*The password is from PGPASSWORD/, "", { PGPASSWORD: "wrong" });
  fails(/^3 .*No password was given: .*has no line for 127.0.0.1:\d+:shop:ada/, "", {}, { ".pgpass": "" });
  const marked = { ".pgpass": "\ufeff*:*:*:*:pw-ada", ".pg_service.conf": "\ufeff[live]" };
  fails(/^3 .*\.pgpass begins with a byte order mark/, "", {}, marked);
  fails(/^2 .*\.pg_service.conf begins with a byte order mark/, "service=live", {}, marked);
  server.write({ open: "*:*:*:*:pw-ada" });
  chmodSync(join(server.folder, "open"), 0o644);
  fails(/^3 .*No password was given: .*chmod 600 open/, "passfile=open", {});
  fails(/^3 .* at \/.*\/absent\/.s.PGSQL.\d+: No such file/, `host=${server.folder}/absent`);

  const site = new Site("", server.folder);
  const silent = await site.listen(net.createServer());
  fails(/^3 .*no answer within 1s \(connect_timeout\)/, `port=${silent} connect_timeout=1`);
  for (const stop of site.stops) stop();
});

test("a shared console uses neither the operator's passwords nor certificate", async ({ request }) => {
  const site = new Site("", server.folder);
  site.env = server.environment(
    { ...ADA, PGSERVICE: "own", PGSSLCERT: "holder.crt", PGSSLKEY: "holder.key" },
    { ...holderFiles(), ".pgpass": "*:*:*:*:pw-ada", ".pg_service.conf": "[own]\npassword=pw-ada" },
  );
  const known = server.read("log").length;
  const { child, line: url } = await site.start(process.env.WFCTL, ["console", "--login", "--listen=127.0.0.1:0"]);
  const signIn = async (role: string, password: string) => {
    const headers = { origin: new URL(url).origin };
    return (await request.post(`${url}api/session`, { headers, data: { role, password } })).status();
  };
  const refused = [await signIn("ada", ""), await signIn("ada", "wrong"), await signIn("holder", "any")];
  const admitted = [await signIn("ada", "pw-ada"), await signIn("plain", "pw-plain")];
  child.kill();

  expect([refused, admitted]).toEqual([
    [401, 401, 401],
    [200, 200],
  ]);
  expect(server.read("log").slice(known)).toContain("connection requires a valid client certificate");
  expect(site.log).toContain("PGSSLCERT is not used");
});

test("a server's certificate that cannot be used is named, and does not lead to plain text", () => {
  server.set("ssl_cert_file", "../old-server.crt");
  fails(/^3 .*certificate is of X.509 version 1/, "sslmode=prefer");
  server.set("ssl_cert_file", "../authority.crt");
  reachesAsPsql("ada shop tls", "sslmode=require");
  fails(/^3 .*certificate is marked as an authority.*CA:false/, "sslmode=verify-ca sslrootcert=authority.crt");
  server.set("ssl_cert_file", "../self.crt");
  reachesAsPsql("ada shop tls", "sslmode=verify-ca sslrootcert=self.crt");
  server.set("ssl", "off");
  reachesAsPsql("ada shop plain", "sslmode=prefer sslrootcert=ca.crt");
  fails(/^3 .*the server has no TLS, which sslmode asks for/, "sslmode=require");
});
