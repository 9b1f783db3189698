// WF_KILLS sets how many times something is killed.

import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { Webhook } from "standardwebhooks";
import { seeded } from "../random";
import { expect, test } from "./harness";

const KILLS = Number(process.env.WF_KILLS ?? 8);
const SECRET = `whsec_${btoa("a secret")}`;

test("with the connectors and the database killed under load, nothing is lost or doubled", async ({ site }) => {
  test.setTimeout(120_000 + 5000 * KILLS);
  const random = seeded(20);
  const { url, requests } = await site.service(async (_, response) => {
    await sleep(random(100));
    response.writeHead(random(10) ? 200 : 503).end();
  });
  // Each webhook starts a task, so there is load for as long as they come.
  site.sql(`select wf_define($$\{name: w, initial: a, states: {a: {on: {tick: {actions: {task: {
    http: {connection: c, body: wf.payload->'id'}, retry: {retries: 100, delay: 50 ms, backoff: 1}}}}}}}}$$);
    select wf_start('w', n) from generate_series(0, 9) n`);
  const ports = [await site.freePort(), await site.freePort()];
  const routes = { r: { scheme: "standard", secret: SECRET, workflow: "w", key: "/key", event: "tick" } };
  const start = async (place) => {
    const webhooks = { listen: `127.0.0.1:${ports[place]}`, routes };
    return (await site.connect({ http: { c: { url, workflows: "w", lease: "1s" } }, webhooks })).child;
  };
  const connectors = [await start(0), await start(1)];

  const accepted = new Set();
  let [sent, isOver] = [0, false];
  const sender = async () => {
    while (!isOver) {
      const id = `${sent++}`;
      const body = JSON.stringify({ id, key: id % 10 });
      // Like a provider, it sends some again even after a 2xx. Others it gives up on.
      do {
        const time = new Date();
        const headers = {
          "webhook-id": id,
          "webhook-timestamp": `${Math.floor(time / 1000)}`,
          "webhook-signature": new Webhook(SECRET).sign(id, time, body),
        };
        const answer = await fetch(`http://127.0.0.1:${ports[random(2)]}/r`, { method: "POST", body, headers }).catch(
          () => null,
        );
        if (answer?.ok) accepted.add(id);
        await sleep(20);
      } while (random(3) === 0);
    }
  };
  const senders = [sender(), sender(), sender()];
  const server = (...args) => promisify(execFile)(process.env.WF_PG_CTL, args);
  for (let kill = 0; kill < KILLS; kill++) {
    await sleep(300 + random(700));
    if (kill % 3 === 1) {
      await server("stop", "--mode=immediate");
      await server("start");
    } else {
      const place = random(2);
      await new Promise((resolve) => connectors[place].on("exit", resolve).kill("SIGKILL"));
      connectors[place] = await start(place);
    }
  }
  isOver = true;
  await Promise.all(senders);

  await site.until("select (select count(*) from wf_tasks) + (select count(*) from wf_agenda)").toBe("0");
  const handled = site.sql("select payload->>'id' from wf_history where event = 'tick'").split("\n");
  const keys = new Set(
    requests.filter((it) => it.body).map((it) => `${JSON.parse(it.body)} ${it.headers["idempotency-key"]}`),
  );
  expect(accepted.size).toBeGreaterThan(KILLS);
  expect([new Set(handled).size, [...accepted].filter((id) => !handled.includes(id))]).toEqual([handled.length, []]);
  expect([...keys].map((it) => it.split(" ")[0]).sort()).toEqual(handled.sort());
  expect(site.sql("select status, count(*) from wf_task_log group by 1")).toBe(`completed|${handled.length}`);
  console.log(
    `${KILLS} kills, ${accepted.size} webhooks accepted, ${handled.length} tasks in ${requests.length} requests`,
  );
});
