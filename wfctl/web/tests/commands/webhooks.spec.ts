import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { sign } from "@octokit/webhooks-methods";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";
import { psql } from "../harness";
import { expect, test } from "./harness";

const [SECRET, OTHER] = ["the first secret", "another secret"].map((it) => `whsec_${btoa(it)}`);
const COUNTER = `select wf_define($$\{name: w, initial: a, states: {a: {on: {tick: {actions: {set: {last: wf.payload}}}}}}}$$)`;
const SIGNERS = {
  standard: (body, secret, age = 0, id = `id ${body.length}`) => {
    const time = new Date(Date.now() - 1000 * age);
    return {
      "webhook-id": id,
      "webhook-timestamp": `${Math.floor(time / 1000)}`,
      "webhook-signature": `v1,AAAA ${new Webhook(secret).sign(id, time, body)}`,
    };
  },
  github: async (body, secret) => ({
    "x-hub-signature-256": await sign(secret, body),
    "x-github-delivery": crypto.randomUUID(),
  }),
  stripe: (payload, secret, age = 0) => ({
    "stripe-signature": Stripe.webhooks.generateTestHeaderString({
      payload,
      secret,
      timestamp: Math.floor(Date.now() / 1000 - age),
    }),
  }),
};
const route = (scheme, more = {}) => ({
  scheme,
  secret: SECRET,
  workflow: "w",
  key: "/data/key",
  event: "/type",
  ...more,
});
const post = async (url, body, headers) => (await fetch(url, { method: "POST", body, headers })).status;

for (const [scheme, signed] of Object.entries(SIGNERS)) {
  test(`a webhook of ${scheme} takes effect once, and a forged or stale one never`, async ({ site }) => {
    site.sql(COUNTER);
    const { webhooks } = await site.connect({ webhooks: { listen: "127.0.0.1:0", routes: { r: route(scheme) } } });
    const url = `${webhooks}r`;
    const [first, second] = ["1", "22"].map(
      (id) => `{ "id":"${id}",\n "type": "tick", "data": {"key": 7, "n": 12345678901234567890.10, "é": 1} }`,
    );
    const forged = [
      [first, {}],
      [first, await signed(first, OTHER)],
      [first.replace("7", "8"), await signed(first, SECRET)],
      ...(scheme === "github" ? [] : [400, -400].map((age) => [first, signed(first, SECRET, age)])),
      ...(scheme === "standard" ? [[first, { ...signed(first, SECRET), "webhook-id": "other" }]] : []),
    ];
    for (const [body, headers] of forged) expect(await post(url, body, headers)).toBe(401);
    expect(site.sql("select count(*) from wf_agenda")).toBe("0");

    // They come before their instance, and side by side.
    const send = async (body, place) => post(url, body, await signed(body, SECRET, place));
    expect(await Promise.all([first, first, first].map(send))).toEqual([202, 202, 202]);
    site.sql("select wf_start('w', 7)");
    expect([await send(first, 9), await send(second, 0)]).toEqual([202, 202]);
    await site.until("select count(*) from wf_agenda").toBe("0");
    expect(site.sql("select seq, data->'last'->'data'->'n' from wf_instances")).toBe("3|12345678901234567890.10");
  });
}

test("a body that cannot be used is refused, and one that cannot be stored is to be sent again", async ({ site }) => {
  site.sql(`${COUNTER}; select wf_start('w', 1)`);
  const routes = {
    r: route("standard"),
    named: route("standard", { event: "tick", secret: [OTHER, SECRET] }),
    early: route("standard", { workflow: "absent" }),
  };
  const { webhooks } = await site.connect({ webhooks: { listen: "127.0.0.1:0", routes } });
  const send = (name, value) => {
    const body = typeof value === "string" ? value : JSON.stringify({ type: "tick", data: { key: 1 }, ...value });
    return post(webhooks + name, body, SIGNERS.standard(body, SECRET, 0, crypto.randomUUID()));
  };
  for (const bad of [
    "",
    "[",
    { data: {} },
    { data: { key: {} } },
    { type: null },
    { type: "wf.start" },
    { data: { key: "k".repeat(2000) } },
  ])
    expect(await send("r", bad), JSON.stringify(bad)).toBe(400);
  expect([
    await send("r", { pad: "x".repeat(1 << 20) }),
    await send("nowhere", {}),
    await send("early", {}),
    await send("named", { type: 5, nul: "\0", echo: OTHER }),
  ]).toEqual([413, 404, 503, 202]);
  await site
    .until("select seq, data->'last'->>'nul', data->'last'->>'echo' from wf_instances")
    .toBe("2|\ufffd|********");
  await expect
    .poll(() => site.log)
    .toContain('webhook early: workflow "absent" does not exist, or this role lacks "send"');
});

test("webhooks are received over TLS", async ({ site, playwright }) => {
  site.certificate("hook");
  const { webhooks } = await site.connect({
    webhooks: { listen: "127.0.0.1:0", tls_cert: "hook.pem", tls_key: "hook.key", routes: { r: route("github") } },
  });
  const client = await playwright.request.newContext({ ignoreHTTPSErrors: true });
  expect([webhooks.slice(0, 6), (await client.post(`${webhooks}r`)).status()]).toEqual(["https:", 401]);
});

test("the example runs as its page says", async ({ site }) => {
  cpSync("../../examples/connectors", site.folder, { recursive: true });
  const ports = [await site.freePort(), await site.freePort(), await site.freePort()];
  const read = (name) => readFileSync(join(site.folder, name), "utf8");
  site.write({ "connectors.yaml": read("connectors.yaml").replace(/848([123])/g, (_, digit) => ports[digit - 1]) });
  expect(site.run("test", ".")).toEqual({
    status: 0,
    printed: expect.stringMatching(/^(ok .*\n){3}3 passed, 0 failed\n$/),
  });
  expect(site.run("deploy", ".").status).toBe(0);
  await site.start("python3", ["stand_ins.py", ...ports.map(String)]);
  await site.connect();
  psql(site.database, `set search_path = "Engine"; ${read("README.md").split("```sql")[1].split("```")[0]}`);
  await site
    .until("select string_agg(states[1], ' ' order by key) from wf_instances where workflow = 'order'")
    .toBe("delivered declined booking cancelled");
  for (const line of [
    "/payments/refunds 201",
    "mail to ada@shop.example: Order 1 has arrived",
    "mail to operator@shop.example: Problem 1 in order",
  ])
    await expect.poll(() => site.log).toContain(line);
});
