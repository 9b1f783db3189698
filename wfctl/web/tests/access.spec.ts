// Who gets in, and what they are offered.

import { execFileSync, spawnSync } from "node:child_process";
import { expect, PASSWORDS, psql, type Shop, test } from "./harness";

async function signIn({ page }: Shop, role: string, password: string) {
  await page.getByLabel("Database role").fill(role);
  await page.getByLabel("Password").fill(password);
  const [response] = await Promise.all([
    page.waitForResponse("**/api/session"),
    page.getByRole("button", { name: "Sign in" }).click(),
  ]);
  return response.status();
}

test("a personal console takes its token, its own name and its own pages", async ({ shop, page, request }) => {
  const printed = await shop.serve("shop", ["--base-path", "ops/wf"]);
  const [own, api] = [{ origin: new URL(shop.url).origin }, `${shop.url}api/run/me`];
  await shop.visit("?token=wrong");
  await expect(page.getByText("This console is private")).toBeVisible();
  const responses = [await request.post(api, { headers: own, data: {} })];

  responses.push(await request.get(printed, { maxRedirects: 0 }));
  for (const headers of [
    own,
    {},
    { origin: "http://elsewhere.example" },
    { host: "elsewhere.example", origin: "http://elsewhere.example" },
  ]) {
    responses.push(await request.post(api, { headers, data: {} }));
  }
  responses.push(
    await request.post(`${shop.url}api/run/select`, { headers: own, data: {} }),
    await request.get(`${shop.url}assets/none.js`),
  );

  expect(responses.map((it) => it.status())).toEqual([401, 303, 200, 403, 403, 403, 404, 404]);
  expect(responses[1].headers()["set-cookie"]).toMatch(/HttpOnly; SameSite=Strict; Path=\/ops\/wf\//);
  for (const response of responses)
    expect(response.headers()["content-security-policy"]).toContain("default-src 'none'");
  await page.goto(printed);
  await page.getByRole("link", { name: "order", exact: true }).click();
  await page.reload();
  await expect(page).toHaveURL(`${shop.url}workflow?name=order`);
  await expect(page.locator(".state").first()).toBeVisible();
});

test("each person signs in as a role whose password the server checks", async ({ shop, page }) => {
  await shop.serve("operator", ["--login"]);
  await shop.visit(`instance?id=${shop.idOf("order", "1033")}`);
  expect(await signIn(shop, "postgres", "anything")).toBe(403);
  await expect(page.getByRole("alert")).toContainText("without checking a password");
  for (let attempt = 0; attempt < 5; attempt++) expect(await signIn(shop, "viewer", "guess")).toBe(401);
  expect(await signIn(shop, "viewer", PASSWORDS.viewer)).toBe(429);

  expect(await signIn(shop, "operator", PASSWORDS.operator)).toBe(200);
  await shop.act("Pause");
  expect(shop.sql("select caller from wf_history where key = '1033' and kind = 'pause'")).toBe("operator");
  expect(
    shop.sql(
      "select distinct usename from pg_stat_activity where application_name = 'wfctl' and datname = current_database()",
    ),
  ).toBe("operator");
  const cookies = await page.context().cookies();
  await page.getByRole("button", { name: "Sign out" }).click();
  await signIn(shop, "approver", PASSWORDS.approver);
  await expect(page.getByText("There is no such instance")).toBeVisible();
  await page.context().addCookies(cookies);
  await page.reload();
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
});

test("it serves TLS from a certificate", async ({ shop, playwright }, { outputDir }) => {
  const [cert, key] = [`${outputDir}-cert.pem`, `${outputDir}-key.pem`];
  execFileSync(
    "openssl",
    ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost", "-out", cert, "-keyout", key],
    { stdio: "ignore" },
  );
  await shop.serve("viewer", ["--login", "--tls-cert", cert, "--tls-key", key]);
  const client = await playwright.request.newContext({ ignoreHTTPSErrors: true });

  const response = await client.post(`${shop.url}api/session`, {
    headers: { origin: new URL(shop.url).origin },
    data: { role: "viewer", password: PASSWORDS.viewer },
  });

  expect(shop.url).toMatch(/^https:/);
  expect(response.headers()["set-cookie"]).toContain("Secure");
});

test("a reader and a read-only console are offered no change", async ({ shop, page }) => {
  const views = [
    "workflow?name=import_prices&tab=rows",
    "workflow?name=order",
    "instances?workflow=order",
    `instance?id=${shop.idOf("order", "1033")}`,
    "problem?id=1",
    "problems?tab=error+store",
    "group?name=nightly",
    "schedules?tab=calendars",
    `inbox?id=${shop.sql("select id from wf_tasks where key = 'ada'")}`,
  ];
  for (const [role, options] of [
    ["viewer", []],
    ["shop", ["--read-only"]],
  ] as [string, string[]][]) {
    await shop.open(role, "", options);
    for (const view of views) {
      await shop.visit(view);
      const buttons = await page.getByRole("main").getByRole("button").allTextContents();
      expect(
        buttons.filter((name) => !["", "Filter", "Export CSV"].includes(name)),
        view,
      ).toEqual([]);
    }
  }

  for (const operation of ["start", "group_preview"]) {
    const response = await page.request.post(`${shop.url}api/run/${operation}`, {
      headers: { origin: new URL(shop.url).origin },
      data: { workflow: "order" },
    });
    expect(response.status()).toBe(403);
  }
});

test("it finds the extension in any schema, and says why it cannot start", async ({ shop, page }) => {
  const run = (...args: string[]) => {
    const { status, stderr } = spawnSync(process.env.WFCTL, ["console", ...args], {
      encoding: "utf8",
      timeout: 20_000,
    });
    return `${status} ${stderr}`;
  };
  expect(run("--database", "postgresql:///postgres")).toMatch(/^4 .*create extension workflow_engine/);
  expect(run("--database", "absent")).toMatch(/^3 .*"absent" does not exist/);
  expect(run("--listen", "192.0.2.1:1")).toMatch(/^2 .*loopback/);
  expect(run("--listen", "192.0.2.1:1", "--login")).toMatch(/^2 .*--behind-proxy/);
  expect(run("--login", "--database", "postgresql:///?options=-c%20role%3Dshop")).toMatch(/^2 .*everyone/);
  shop.sql("update pg_extension set extversion = '0.1.0' where extname = 'workflow_engine'");
  expect(run("--database", shop.database)).toMatch(/^4 .*0\.1\.0 is too old/);

  const other = `${shop.database}_other`;
  psql("postgres", `create database ${other}`);
  psql(
    other,
    `create schema "My flows"; create extension workflow_engine schema "My flows";
               select "My flows".wf_define('{name: elsewhere, initial: a, states: {a: {type: final}}}')`,
  );
  await shop.open("postgres", "", ["--database", other]);
  await expect(page.getByRole("link", { name: "elsewhere" })).toBeVisible();
});

test("a session ends when its role may no longer log in", async ({ shop, page }) => {
  shop.sql("create role leaver login password 'leaver'");
  await shop.serve("viewer", ["--login"]);
  await shop.visit("");
  await signIn(shop, "leaver", "leaver");
  await expect(page.getByText("No workflows to show")).toBeVisible();

  shop.sql(
    "alter role leaver nologin; select pg_terminate_backend(pid, 10000) from pg_stat_activity where usename = 'leaver'",
  );
  // The page's own refresh may have found out already, and then the link is gone.
  await page.getByRole("link", { name: "Schedules" }).evaluateAll((links) => links[0]?.click());

  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
});
