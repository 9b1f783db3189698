import { readFileSync } from "node:fs";
import { expect, test } from "./harness";

test("the overview's counts are the database's, and lead to their instances", async ({ shop, page }) => {
  await shop.open("viewer");
  const [running, problems] = shop
    .sql("select running, open_problems from wf_stats where workflow = 'order'")
    .split("|");
  const row = shop.card("Workflows").getByRole("row", { name: /^order/ });
  await expect(row.getByRole("cell").nth(3)).toHaveText(problems);

  await row.getByRole("cell").nth(1).getByRole("link", { name: running, exact: true }).click();

  await expect(shop.card("Newest first").locator("tbody tr")).toHaveCount(Number(running));
  await page.goBack();
  await expect(shop.card("Health")).toContainText(`${problems} open`);
});

test("a hidden tab does not poll", async ({ shop, page }) => {
  await page.clock.install();
  await shop.open("viewer");
  let polls = 0;
  page.on("request", (request) => (polls += Number(request.url().endsWith("run/health"))));
  const setVisibility = (value: string) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "visibilityState", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
    }, value);

  await setVisibility("hidden");
  await page.clock.runFor("20:00");
  expect(polls).toBe(0);
  await setVisibility("visible");

  await expect.poll(() => polls).toBeGreaterThan(0);
});

test("the chart is the index to the instances, and a workflow can be started", async ({ shop, page }) => {
  await shop.open("operator", "workflow?name=order");
  const waiting = shop.sql(
    "select sum(instances) from wf_state_counts where (workflow, version, state) = ('order', 2, 'awaiting_payment')",
  );
  await page.getByRole("link", { name: `awaiting_payment: ${waiting} instances` }).click();
  await expect(shop.card("Newest first").locator("tbody tr")).toHaveCount(Number(waiting));
  await shop.visit("workflow?name=order");

  await shop.begin("Start", { Key: "1003", Data: '{"amount": 12345678901234567890.10}' });
  await shop.confirm();
  await expect(shop.dialog.getByRole("alert")).toContainText("WF005");
  await shop.dialog.getByLabel("Key").fill("7");
  await shop.dialog.getByText("Show SQL").click();
  await expect(shop.dialog.locator("pre")).toContainText("public.wf_start('order', '7'::text");
  await shop.confirm();

  await expect(shop.card("Data")).toContainText("12345678901234567890.10");
  expect(shop.sql("select caller from wf_history where workflow = 'order' and key = '7'")).toBe("operator");
});

test("versions are compared, and a migration is previewed first", async ({ shop, page }) => {
  shop.sql(
    "set role shop; select wf_define(replace(source, 'awaiting_payment', 'unpaid')) from wf_definitions where name = 'order' and version = 2",
  );
  await shop.open("operator", "workflow?name=order&tab=versions");
  await page.getByRole("link", { name: "Changes" }).first().click();
  await expect(page.locator("ins").first()).toContainText("on_done: unpaid");
  const onNewest = () => shop.sql("select count(*) from wf_instances where workflow = 'order' and version = 3");
  const unfinished = shop.sql("select count(*) from wf_instances where workflow = 'order' and completion is null");

  await shop.begin("Migrate");
  await shop.confirm();
  await expect(shop.dialog).toContainText("state missing");
  await shop.dialog.getByLabel("awaiting_payment becomes").selectOption("unpaid");
  await shop.confirm();
  const migrate = shop.dialog.getByRole("button", { name: `Migrate ${unfinished} instances` });
  await expect(migrate).toBeVisible();
  expect(onNewest()).toBe("0");
  await migrate.click();

  await expect.poll(onNewest).toBe(unfinished);
});

test("rows are edited as a table, and go out and in as CSV", async ({ shop, page }) => {
  const rows = () =>
    shop
      .sql("select name, params - 'token', params->>'token' = md5(name) from workflow_engine.workflow_row order by 1")
      .split("\n");
  const upload = (text: string | Buffer) =>
    page.locator("[type=file]").setInputFiles({ name: "rows.csv", mimeType: "text/csv", buffer: Buffer.from(text) });
  await shop.open("operator", "workflow?name=import_prices&tab=rows");
  await page.getByLabel("host of north").fill('=HYPERLINK("x"), 007');
  await page.getByLabel("Delete overseas").click();
  for (const name of ["Grants", "Rows"]) await page.getByRole("link", { name }).click();
  await page.getByLabel("New row").fill("west");
  await shop.button("Add").click();
  for (const [name, text] of [
    ["host", "w"],
    ["batch", "9007199254740993"],
    ["token", "t"],
  ])
    await page.getByLabel(`${name} of west`).fill(text);
  await shop.act("Save");
  const saved = [
    'north|{"host": "=HYPERLINK(\\"x\\"), 007"}|t',
    'south|{"host": "south.example"}|t',
    'west|{"host": "w", "batch": 9007199254740993}|f',
  ];
  expect(rows()).toEqual(saved);

  const [download] = await Promise.all([page.waitForEvent("download"), shop.button("Export CSV").click()]);
  const csv = readFileSync(await download.path(), "utf8");
  expect(csv).toContain(`north,"'=HYPERLINK(""x""), 007",,********`);
  for (const [text, fault] of [
    ["row_name,hots\r\na,b", "hots"],
    ["row_name,host\na,b\na,c", "repeats"],
    [Buffer.from("row_name\né", "latin1"), "UTF-8"],
  ]) {
    await upload(text);
    await expect(page.getByRole("alert")).toContainText(fault as string);
  }
  await upload(`${csv}\r\neast,é,5,t\r\n\r\n`);
  await expect(page.getByText("unsaved")).toHaveCount(1);
  await upload("row_name;batch\nsouth;20\n");
  await expect(page.getByText("unsaved")).toHaveCount(2);
  await shop.act("Save");

  expect(rows()).toEqual([
    'east|{"host": "é", "batch": 5}|f',
    saved[0],
    'south|{"host": "south.example", "batch": 20}|t',
    saved[2],
  ]);
});

test("grants and limits are listed", async ({ shop }) => {
  await shop.open("shop", "workflow?name=expense&tab=grants");
  await expect(shop.card("Grants").getByRole("row", { name: "approver work" })).toBeVisible();
  await shop.visit("workflow?name=order&tab=limits");
  await expect(shop.card("named limits")).toContainText("600 in 60 s");
});

test("a row that someone else has changed or added is not overwritten", async ({ shop, page }) => {
  await shop.open("operator", "workflow?name=import_prices&tab=rows");
  for (const name of ["north", "west"]) {
    await page.getByLabel("New row").fill(name);
    await shop.button("Add").click();
    await page.getByLabel(`host of ${name}`).fill("mine");
    shop.sql(`select wf_set_row('import_prices', '${name}', '{"host": "theirs", "token": "t"}')`);

    await shop.begin("Save");
    await shop.confirm();

    await expect(shop.dialog.getByRole("alert")).toContainText("changed since you looked");
    expect(shop.sql(`select params->>'host' from wf_workflow_table where row_name = '${name}'`)).toBe("theirs");
    await shop.close();
    await shop.button("Undo changes").click();
  }
});
