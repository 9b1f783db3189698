// Each test of a command gets an empty database with workers, a folder, and servers of its own on loopback.

import { type ChildProcess, execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { test as base, expect } from "@playwright/test";
import { psql, quote } from "../harness";

export { expect, quote };

export class Site {
  stops = [];
  log = "";
  env;

  constructor(
    readonly database: string,
    readonly folder: string,
  ) {
    this.env = { ...process.env, PGUSER: "shop", PGDATABASE: database };
  }

  /** As an ordinary role. Only here is the extension on the search path. */
  sql(text: string) {
    return psql(
      this.database,
      `set role shop; set client_min_messages = error; set search_path = public, "Engine"; ${text}`,
    );
  }

  until(text: string) {
    return expect.poll(() => this.sql(text), { intervals: [50, 100, 200], message: text });
  }

  write(files) {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(this.folder, name)), { recursive: true });
      writeFileSync(join(this.folder, name), content);
    }
  }

  run(...args: string[]) {
    const { status, stdout, stderr } = spawnSync(process.env.WFCTL, args, {
      env: this.env,
      cwd: this.folder,
      encoding: "utf8",
    });
    return { status, printed: stdout + stderr };
  }

  /** Waits for its first line. */
  async start(program: string, args: string[]): Promise<{ child: ChildProcess; line: string }> {
    const child = spawn(program, args, { env: this.env, cwd: this.folder });
    this.stops.push(() => child.kill("SIGKILL"));
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (chunk) => {
        this.log += chunk;
      });
    }
    const [line] = await Promise.race([once(createInterface(child.stdout), "line"), once(child, "exit")]);
    return { child, line: `${line}` };
  }

  async connect(config?: object) {
    if (config) this.write({ "connectors.yaml": JSON.stringify(config) });
    const { child, line } = await this.start(process.env.WFCTL, ["connect"]);
    expect(line, this.log).toContain("Serving");
    return { child, webhooks: line.match(/https?:\S+/)?.[0] };
  }

  /** A workflow `w` whose state `a` has that task. It keeps the result or the failure in its data. */
  defineTask(task: object, name = "w") {
    const end = (target: string) => ({ target, actions: { set: { [target]: "wf.payload" } } });
    const states = {
      a: { task, on_done: end("done"), on_error: end("failed") },
      done: { type: "final" },
      failed: { type: "final" },
    };
    this.sql(`select wf_define(${quote(JSON.stringify({ name, initial: "a", states }))})`);
  }

  /** Runs an instance of `w` for each, and returns their data at the end. */
  async outcomes(...all: object[]) {
    const first = Number(this.sql("select count(*) from wf_instances where workflow = 'w'"));
    this.sql(
      all.map((data, place) => `select wf_start('w', ${first + place}, ${quote(JSON.stringify(data))});`).join(""),
    );
    await this.until("select count(*) from wf_instances where workflow = 'w' and status <> 'completed'").toBe("0");
    return JSON.parse(this.sql(`select json_agg(data order by id) from wf_instances where workflow = 'w'`)).slice(
      first,
    );
  }

  async listen(server) {
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    this.stops.push(() => [server.close(), server.closeAllConnections?.()]);
    return (server.server ?? server).address().port;
  }

  async freePort() {
    const server = http.createServer();
    const port = await this.listen(server);
    await new Promise((resolve) => server.close(resolve));
    return port;
  }

  async service(answer, tls?) {
    const requests = [];
    const handle = async (request, response) => {
      const chunks = await request.toArray().catch(() => []);
      const seen = {
        method: request.method,
        url: request.url,
        headers: request.headers,
        body: Buffer.concat(chunks).toString(),
      };
      requests.push(seen);
      await answer(seen, response);
    };
    const port = await this.listen(tls ? https.createServer(tls, handle) : http.createServer(handle));
    return { requests, url: `${tls ? "https" : "http"}://127.0.0.1:${port}` };
  }

  /** Signed by itself, and written to NAME.pem and NAME.key. */
  certificate(name: string, address = "127.0.0.1") {
    const [cert, key] = ["pem", "key"].map((it) => join(this.folder, `${name}.${it}`));
    const options = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name} -addext subjectAltName=IP:${address} -addext basicConstraints=CA:false`;
    execFileSync("openssl", [...options.split(" "), "-out", cert, "-keyout", key], { stdio: "ignore" });
    return { cert: readFileSync(cert), key: readFileSync(key) };
  }
}

export const test = base.extend<{ site: Site }>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from it
  site: async ({}, use, info) => {
    const site = new Site(`site_${info.testId.slice(-12)}`, info.outputPath());
    mkdirSync(site.folder, { recursive: true });
    psql(
      "postgres",
      `create database ${site.database} template template0; grant create on database ${site.database} to shop`,
    );
    psql(
      site.database,
      `create schema "Engine"; grant usage on schema "Engine" to public; grant create on schema public to shop;
      alter database ${site.database} set workflow_engine.workers_enabled = on; create extension workflow_engine schema "Engine"`,
    );
    await use(site);
    for (const stop of site.stops) stop();
    psql("postgres", `drop database ${site.database} with (force)`);
  },
});
