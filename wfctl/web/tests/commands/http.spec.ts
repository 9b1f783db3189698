import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { Webhook } from "standardwebhooks";
import { expect, test } from "./harness";

const BY_CASE = { connection: "c", path: "/{case}", values: { case: "wf.data->'case'" } };
const NO_RETRY = { retries: 0 };
const cases = (...names) => names.map((name) => ({ case: name }));
const config = (url, more = {}) => ({ http: { c: { url, workflows: ["w"], ...more } } });

test("a request has its values, a key and a signature, and every digit goes there and back", async ({ site }) => {
  const secret = `whsec_${Buffer.from("a secret of thirty-two bytes....").toString("base64")}`;
  const { url, requests } = await site.service(({ body }, response) =>
    response.writeHead(201, { "content-type": "application/json" }).end(body),
  );
  const query = { a: [1, 2], none: null, text: { literal: "x&y=ü" } };
  site.defineTask({
    http: {
      ...BY_CASE,
      query,
      headers: { "X-Own": "wf.key", "X-Fixed": "wf.key" },
      body: { n: "12345678901234567890.10" },
    },
  });
  site.defineTask(
    { http: { connection: "c", method: "put", form: { a: { b: { literal: "1 2" } }, list: [{ c: true }] } } },
    "form",
  );
  site.defineTask({ http: { connection: "c" } }, "other");
  site.env.HTTP_PROXY = site.env.http_proxy = `http://127.0.0.1:${await site.freePort()}`;
  await site.connect(
    config(`${url}/v1/?k=1`, { workflows: ["w", "form", "absent"], secret, headers: { "X-Fixed": "ours" } }),
  );
  site.sql("select wf_start('other', 1)");
  await site.outcomes(...cases("a/b ?#%é"));
  site.sql("select wf_start('form', 1)");
  await site.until("select states from wf_instances where workflow = 'form'").toBe("{done}");

  const [{ headers, body, ...first }, form] = requests;
  expect(first).toEqual({ method: "POST", url: "/v1/a%2Fb%20%3F%23%25%C3%A9?k=1&a=1&a=2&text=x%26y%3D%C3%BC" });
  expect(headers).toMatchObject({
    "x-own": "0",
    "x-fixed": "ours",
    "content-type": "application/json",
    "webhook-id": headers["idempotency-key"],
  });
  expect(new Webhook(secret).verify(body, headers)).toHaveProperty("n");
  expect(site.sql("select data->'done' from wf_instances where workflow = 'w'")).toBe(
    '{"body": {"n": 12345678901234567890.10}, "status": 201}',
  );
  expect([form.method, form.url, decodeURIComponent(form.body)]).toEqual([
    "PUT",
    "/v1/?k=1",
    "a[b]=1+2&list[0][c]=true",
  ]);
  expect(site.sql("select workflow, status from wf_tasks")).toBe("other|ready");
  expect(site.sql("select detail from wf_health() where item = 'connections'")).toContain(
    'nobody serves "http.c" of workflow "other".',
  );
  await expect.poll(() => site.log).toContain('workflow "absent" does not exist');
});

test("each class of status completes, is retried under one key, or is final", async ({ site }) => {
  const { url, requests } = await site.service(({ url }, response) =>
    response.writeHead(Number(url.slice(1)), { location: "/200" }).end("why"),
  );
  site.defineTask({ http: BY_CASE, retry: { retries: 1, delay: "10 ms" } });
  await site.connect(config(url));
  const [passing, final] = [
    [408, 425, 429, 500, 503],
    [301, 302, 307, 400, 401, 402, 404, 409],
  ];
  const outcomes = await site.outcomes(...cases(202, 204, ...passing, ...final));
  expect(outcomes.slice(0, 2).map((it) => it.done)).toEqual([
    { status: 202, body: "why" },
    { status: 204, body: null },
  ]);
  for (const { case: status, failed } of outcomes.slice(2)) {
    const keys = requests.filter((it) => it.url === `/${status}`).map((it) => it.headers["idempotency-key"]);
    expect(failed).toMatchObject({
      code: `${status}`,
      details: { body: "why" },
      kind: passing.includes(status) ? "resource_unavailable" : "action_failed",
    });
    expect([keys.length, new Set(keys).size]).toEqual([passing.includes(status) ? 2 : 1, 1]);
  }
  expect(requests.filter((it) => it.url === "/200")).toEqual([]);
});

test("Retry-After is heeded up to a cap", async ({ site }) => {
  const asked = {
    seconds: "600",
    date: new Date(Date.now() + 1210_000).toUTCString(),
    huge: "9".repeat(30),
    odd: "soon",
  };
  const { url } = await site.service(({ url }, response) =>
    response.writeHead(429, { "retry-after": asked[url.slice(1)] }).end(),
  );
  site.defineTask({ http: BY_CASE, retry: { retries: 1, delay: "5 minutes" }, timeout: "1 day" });
  await site.connect(config(url));
  site.sql(
    `select wf_start('w', it, jsonb_build_object('case', it)) from unnest('{${Object.keys(asked)}}'::text[]) it`,
  );
  await site.until("select count(*) from wf_attempts").toBe("4");
  // A task's timeout counts from when it is ready again.
  const waits =
    "select key, round(extract(epoch from due_at - at - '1 day') / 300) * 5 from wf_agenda join wf_attempts using (key) order by 1";
  expect(site.sql(waits).split("\n")).toEqual(["date|20", "huge|60", "odd|5", "seconds|10"]);
});

test("slow, huge, odd and broken replies", async ({ site }) => {
  const json = { "content-type": "application/json" };
  const answers = {
    silent: () => {},
    dripping: (it) => it.write("a"),
    cut: (it) => it.writeHead(200, { "content-length": 100 }).write("a", () => it.destroy()),
    garbage: (it) => it.socket.end("not HTTP\r\n\r\n"),
    huge: (it) => it.end(Buffer.alloc(3 << 20)),
    bomb: (it) => it.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(Buffer.alloc(20 << 20))),
    zipped: (it) => it.writeHead(200, { ...json, "content-encoding": "gzip" }).end(gzipSync('\ufeff{"a": "\\u0000"}')),
    latin: (it) =>
      it.writeHead(200, { "content-type": "text/plain; charset=iso-8859-1" }).end(Buffer.from("é", "latin1")),
    invalid: (it) => it.writeHead(200, json).end("{oops"),
    number: (it) => it.writeHead(200, json).end("[1e999999]"),
  };
  const { url } = await site.service(({ url }, response) => answers[url.slice(1)](response));
  site.defineTask({ http: BY_CASE, retry: NO_RETRY });
  await site.connect(config(url, { timeout: "3s" }));
  const outcomes = await site.outcomes(...cases(...Object.keys(answers)));
  const truncated = { status: 200, body: null, truncated: true };
  expect(outcomes.map((it) => it.done ?? it.failed.kind)).toEqual([
    ...Array(4).fill("resource_unavailable"),
    truncated,
    truncated,
    ...[{ a: "\ufffd" }, "é", "{oops"].map((body) => ({ status: 200, body })),
    "resource_unavailable",
  ]);
});

test("a certificate must be trusted, and be for the host", async ({ site }) => {
  const ok = (_, response) => response.end();
  const [good, wrong, known] = [
    await site.service(ok, site.certificate("good")),
    await site.service(ok, site.certificate("wrong", "127.0.0.9")),
    await site.service(ok, site.certificate("system")),
  ];
  site.env.SSL_CERT_FILE = "system.pem";
  const http = {
    trusted: { url: good.url, ca: "good.pem" },
    unknown: { url: good.url },
    misnamed: { url: wrong.url, ca: { file: "wrong.pem" } },
    closed: { url: `http://127.0.0.1:${await site.freePort()}` },
    system: { url: known.url },
    replaced: { url: known.url, ca: "good.pem" },
  };
  site.defineTask({
    queue: { sql: "'http.' || (wf.data->>'case')" },
    input: { literal: { method: "GET" } },
    retry: NO_RETRY,
  });
  await site.connect({
    http: Object.fromEntries(Object.entries(http).map(([name, it]) => [name, { ...it, workflows: "w" }])),
  });
  const outcomes = await site.outcomes(...cases(...Object.keys(http)));
  expect(outcomes.map((it) => it.done?.status ?? `${it.failed.kind} ${/certificate/.test(it.failed.message)}`)).toEqual(
    [
      200,
      "resource_unavailable true",
      "resource_unavailable true",
      "resource_unavailable false",
      200,
      "resource_unavailable true",
    ],
  );
  expect([good.requests.length, wrong.requests.length]).toEqual([1, 0]);
});

test("values that would leave the path or add a header fail at once, and nothing is sent", async ({ site }) => {
  const { url, requests } = await site.service((_, response) => response.end());
  site.defineTask({ queue: "http.c", input: 'wf.data || \'{"method": "GET"}\'', retry: { retries: 5 } });
  await site.connect(config(`${url}/v1?key=1`));
  const outcomes = await site.outcomes(
    ...["..", ".", "../admin", "..\\admin", "%2e%2e", "", null, {}].map((v) => ({ path: "/a/{v}", values: { v } })),
    ...["/../x", "/%2E./x", "/..;/x", "@127.0.0.1:9/", "x", "/\t../"].map((path) => ({ path })),
    ...[
      { "X-A": "1\r\nX-B: 2" },
      { "X-A: 1\r\nX-B": "2" },
      { Host: "x" },
      { "content-length": 0 },
      { "Idempotency-Key": "x" },
    ].map((headers) => ({ headers })),
    { query: { key: 2 } },
  );
  expect(new Set(outcomes.map((it) => it.failed?.kind))).toEqual(new Set(["invalid_data"]));
  expect([requests, site.sql("select max(attempt) from wf_attempts")]).toEqual([[], "1"]);
});

test("secrets that are echoed reach neither the database nor the log", async ({ site }) => {
  const { url } = await site.service(({ url, headers }, response) => {
    const [plain, credentials] = [JSON.stringify(headers), headers.authorization.split(" ")[1]];
    const echo = {
      headers,
      [credentials]: encodeURIComponent(plain),
      nested: plain.replaceAll("/", "\\/"),
      login: atob(credentials),
      pin: Number(headers["x-pin"]),
    };
    response.writeHead(Number(url.slice(1))).end(JSON.stringify(echo));
  });
  Object.assign(site.env, { KEY: "s3cr3t/from env", PIN: "73919191" });
  site.write({ token: "s3cr3t-from-file\r\n" });
  site.defineTask({ http: BY_CASE, retry: NO_RETRY });
  const headers = { "X-Key": { env: "KEY" }, "X-Token": { file: "token" }, "X-Pin": { env: "PIN" } };
  await site.connect(config(url.replace("//", "//ada:s3cr3t%2Fin-url@"), { headers }));
  const outcomes = await site.outcomes(...cases(200, 400, 500));
  const stored = site.sql(
    "select i::text from wf_instances i union all select a::text from wf_attempts a union all select t::text from wf_task_log t union all select h::text from wf_history h",
  );
  expect(stored + site.log).not.toMatch(new RegExp(`s3cr3t|73919191|${btoa("ada:s3cr3t").slice(0, 12)}`));
  expect(outcomes[0].done.body).toMatchObject({
    headers: { authorization: "Basic ********", "x-key": "********" },
    login: "ada:********",
  });
});

test("it claims what it has room for, renews leases, and finishes what it holds on SIGTERM", async ({ site }) => {
  const held = [];
  const { url, requests } = await site.service((_, response) => held.push(response));
  site.defineTask({ http: { connection: "c" } });
  const { child } = await site.connect(config(url, { concurrency: 3, lease: "2s" }));
  site.sql("select wf_start('w', n) from generate_series(1, 5) n");
  await expect.poll(() => requests.length).toBe(3);
  child.kill("SIGTERM");
  await sleep(3000);
  expect(site.sql("select status, count(*), max(attempt) from wf_tasks group by 1 order by 1")).toBe(
    "claimed|3|1\nready|2|1",
  );
  for (const response of held) response.end();
  expect(await once(child, "exit")).toEqual([0, null]);
  expect(site.sql("select states, count(*) from wf_instances group by 1 order by 1")).toBe("{a}|2\n{done}|3");
});

test("a result that its step cannot take is kept, and the request is not made again", async ({ site }) => {
  const { url, requests } = await site.service((_, response) => response.end("paid"));
  site.sql(`create table outage as select true as lasts;
    create function book() returns void language plpgsql
      as $$ begin if (table outage) then raise 'ledger is down' using errcode = '08001'; end if; end $$;
    select wf_define('{name: w, initial: a, retry: {retries: 0}, states: {paid: {type: final}, unpaid: {type: final},
      a: {task: {http: {connection: c}}, on_done: {target: paid, actions: {sql: select book()}}, on_error: unpaid}}}');
    select wf_start('w', 1)`);
  await site.connect(config(url));
  await site.until("select message, payload->>'body' from wf_problems").toBe("ledger is down|paid");
  site.sql("update outage set lasts = false; select wf_resolve_problem(id, 'retry') from wf_problems");
  await site.until("select states from wf_instances where workflow = 'w'").toBe("{paid}");
  expect(requests.length).toBe(1);
});

test("a task that was only put on a connection's queue fails with the result that its step cannot take", async ({
  site,
}) => {
  const { url, requests } = await site.service((_, response) => response.end("paid"));
  site.sql(`create function book() returns void language plpgsql as $$ begin raise 'down' using errcode = '08001'; end $$;
    select wf_define('{name: w, initial: a, states: {a: {task: {queue: http.c, input: {literal: {method: GET}}},
      on_done: {actions: {sql: select book()}}}}}'); select wf_start('w', 1)`);
  await site.connect(config(url));
  await site
    .until("select code, message, details->>'body' from wf_problems")
    .toBe("result_not_taken|the task was done, but its result was not taken: down|paid");
  expect(requests.length).toBe(1);
});

test("ordinary text in a reply is not taken for a secret", async ({ site }) => {
  const body = { tracking: "T-2", x: "x marks it", version: "2024-01-01", echoed: "k3y-1234" };
  const { url } = await site.service((_, response) => response.end(JSON.stringify(body)));
  site.env.URL = `${url.replace("//", "//ada:x@")}/?page=2&api-version=2024-01-01&apiKey=k3y-1234`;
  site.defineTask({ http: { connection: "c" } });
  await site.connect(config({ env: "URL" }));
  expect((await site.outcomes({}))[0].done.body).toEqual({ ...body, echoed: "********" });
});

test("text is sent as it is under a type that is not JSON, and bytes that are no text are not stored", async ({
  site,
}) => {
  const { url, requests } = await site.service((_, response) =>
    response.writeHead(200, { "content-type": "application/pdf" }).end(Buffer.from([0x25, 0xff, 0x80])),
  );
  site.defineTask({
    http: { connection: "c", headers: { "Content-Type": "wf.data->'type'" }, body: { literal: '<a b="1"/>' } },
  });
  await site.connect(config(url));
  expect((await site.outcomes({ type: "text/xml" }))[0].done).toEqual({ status: 200, body: null, binary: true });
  await site.outcomes({});
  expect(requests.map((it) => it.body)).toEqual(['<a b="1"/>', '"<a b=\\"1\\"/>"']);
});

test("a connector that is full counts as serving its own workflows, and no others", async ({ site }) => {
  const { url, requests } = await site.service(() => {});
  for (const name of ["w", "second", "forgotten"]) site.defineTask({ http: { connection: "c" } }, name);
  await site.connect(config(url, { concurrency: 1, workflows: ["w", "second"] }));
  site.sql("select wf_start(name, 1) from unnest('{w, second, forgotten}'::text[]) name");
  await expect.poll(() => requests.length).toBe(1);
  expect(site.sql("select detail from wf_health() where item = 'connections'")).toContain(
    'nobody serves "http.c" of workflow "forgotten".',
  );
});

test("a bad configuration is refused with its line, and shows no secret", ({ site }) => {
  Object.assign(site.env, { BAD: "s3cr3t", SHORT: "en" });
  const http = (line) => `http:\n  c:\n    workflows: [w]\n    ${line}`;
  const route = (line) => `webhooks:\n  routes:\n    r: {scheme: standard, workflow: w, event: e,\n      ${line}}`;
  for (const [text, finding] of [
    ["htpp: {}", '1:1: unrecognized key "htpp" in the configuration. Did you mean "http"?'],
    ["http:\n  c: {url: 'http://127.0.0.1'}", '2:3: connection has no "workflows"'],
    [http("url: {env: BAD}"), "4:10: expected a URL"],
    [http("url: {env: ABSENT}"), "4:10: the variable ABSENT is not set"],
    [http("url: {file: absent}"), "4:10: absent: the file cannot be read"],
    [http("timeout: 30"), "4:14: timeout must be a length of time"],
    [http("concurrency: 0"), "4:18: concurrency must be a whole number"],
    [http("url: http://127.0.0.1\n    headers: {Host: x}"), '5:15: header "Host" is set by the connector'],
    [http("url: http://127.0.0.1\n    ca: connectors.yaml"), "5:9: expected certificates"],
    ["email:\n  m: {url: 'smtp://127.0.0.1', workflows: w, from: nobody}", "2:52: expected an address"],
    [route("key: /k, secret: 's3cr3t!'"), "4:24: a secret of Standard Webhooks"],
    [route("secret: abcd, key: data.id"), "4:26: key must be a JSON pointer"],
    // biome-ignore lint/suspicious/noTemplateCurlyInString: it is the shell's
    ...["${SECRET}", "$SECRET", "Bearer {env: SECRET}"].map((it) => [
      route(`key: /k, secret: '${it}'`),
      "4:24: nothing is filled in",
    ]),
    [http("url: http://127.0.0.1\n    headers: {Language: {env: SHORT}}"), "5:25: the value counts as a secret"],
    [http("url: http://127.0.0.1\n    headers: {Authorization:Bearer s3cr3t}"), "5:15: expected a header's name"],
    ["email:\n  m: {url: 'smtp://me@127.0.0.1', workflows: w}", "2:12: the URL has a user but no password"],
    ["webhooks: {routes: {}}", "1:20: there is no route"],
    ["http:\n\tc: 1", "2:"],
    ["# To come\n", "1:1: the file is empty"],
    ["http: {}\n---\nemail: {}", "3:1: the file has more than one YAML document. Remove"],
  ]) {
    site.write({ "connectors.yaml": text });
    const { status, printed } = site.run("connect");
    expect([status, printed]).toEqual([1, expect.stringContaining(`connectors.yaml:${finding}`)]);
    expect(printed).not.toContain("s3cr3t");
  }
  site.write({ "connectors.yaml": `\ufeff${http("url: http://127.0.0.1").replaceAll("\n", "\r\n")}` });
  expect(site.run("connect", "--check")).toEqual({ status: 0, printed: "" });
});
