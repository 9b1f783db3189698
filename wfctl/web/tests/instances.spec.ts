import { expect, test } from "./harness";

const TICKET = `
name: ticket
initial: open
states:
  open:
    on:
      touch: {}
      close: {guard: wf.key <> '30', target: closed}
  closed: {type: final}`;

test("one filter serves the list, over all of its pages, and each bulk action", async ({ shop, page }) => {
  shop.define("", TICKET);
  shop.sql(
    "select wf_start('ticket', n, jsonb_build_object('a', jsonb_build_object('b', n % 3))) from generate_series(1, 210) n",
  );
  const keysWith = (status: string) =>
    shop.sql(`select count(*), sum(key::int % 3) from wf_instances where workflow = 'ticket' and status = '${status}'`);
  const apply = async (name: string, all: string, outcome: string, fields = {}) => {
    await shop.begin(name, fields);
    await shop.dialog.getByRole("button", { name: `Apply to ${all}` }).click();
    await expect(shop.dialog.getByRole("status")).toHaveText(outcome);
  };
  const rows = shop.card("Newest first").locator("tbody tr");
  await shop.open("shop", "instances");
  await page.getByLabel("Workflow", { exact: true }).selectOption("ticket");
  await page.getByLabel("Field of the data").fill("a.b");
  await page.getByLabel("Has the value").fill("0");
  await expect(shop.button("Stop…")).toHaveCount(0);
  await shop.button("Filter").click();
  await expect(rows.nth(1)).toContainText("207");
  await page.getByRole("link", { name: "Older" }).click();
  await page.reload();
  await expect(rows).toHaveCount(20);

  await apply("Pause…", "70 instances", "70 done, 0 failed.");
  expect(keysWith("paused")).toBe("70|0");
  await shop.close();
  await apply("Resume…", "70 instances", "70 done, 0 failed.");
  await shop.close();
  await apply("Send event…", "70 instances", "69 done, 1 failed.", { Event: "close" });
  await expect(shop.dialog.getByRole("row", { name: /^30 / })).toContainText("close");
  expect(keysWith("completed")).toBe("69|0");

  await shop.visit("instances?workflow=ticket&key=20*&state=open&from=2000-01-01T00:00:00Z");
  await shop.begin("Stop…", { Reason: "spam" });
  const stop = shop.dialog.getByRole("button", { name: "Apply to 8 instances" });
  await expect(stop).toBeEnabled();
  shop.sql("select wf_send_event('ticket', 20, 'close')");
  await stop.click();
  await expect(shop.dialog.getByRole("status")).toHaveText("7 done, 1 failed.");
  expect(shop.sql("select count(*) from wf_instances where reason = 'spam'")).toBe("7");
  await shop.visit("instances?workflow=ticket&status=stopped&to=2000-01-01T00:00:00Z");
  await expect(page.getByText("No instance matches")).toBeVisible();
});

test("an instance says why it waits, and can be corrected, moved, paused and stopped", async ({ shop, page }) => {
  const get = (field: string) => shop.sql(`select wf_get('order', 1033)->>'${field}'`);
  await shop.open("operator", `instance?id=${shop.idOf("order", "1033")}`);
  const invoice = shop.card("Why it waits").getByRole("listitem").filter({ hasText: "invoice" });
  await expect(invoice).toContainText("Needs wf.data->'customer'->>'country' = 'DE'");
  await expect(shop.card("Why it waits")).toContainText("Timer in awaiting_payment");
  await expect(page.locator(".state.toned .name")).toHaveText(["buying", "awaiting_payment"]);
  await expect(page.locator(".arrow.taken .taken")).toHaveText(["done"]);
  await shop.begin("Send event", { Event: "nonsense" });
  await shop.confirm();
  await expect(shop.dialog.getByRole("alert")).toContainText("pay");
  await page.keyboard.press("Escape");

  await shop.begin("Correct data");
  await shop.dialog
    .getByLabel("Data")
    .fill((await shop.dialog.getByLabel("Data").inputValue()).replace('"NO"', '"DE", "vat": 9007199254740993'));
  await shop.confirm();
  await expect(invoice).toContainText("Leads to shipping");
  expect(shop.sql("select payload from wf_history where kind = 'set_data'")).toBe(
    '{"customer": {"vat": 9007199254740993, "country": "DE"}}',
  );
  await invoice.getByRole("button").click();
  await shop.confirm();
  await expect(shop.card("Why it waits")).not.toContainText("invoice");
  await shop.begin("Move");
  await shop.dialog.getByLabel("charging").check();
  await shop.confirm();
  await expect(shop.card("Why it waits")).toContainText("For any worker of cards");
  await shop.act("Pause");
  expect(get("status")).toBe("paused");
  await shop.act("Resume");
  await expect(shop.button("Pause")).toBeVisible();
  await shop.act("Stop", { Reason: "fraud" });

  expect([get("completion"), get("reason")]).toEqual(["stopped", "fraud"]);
  await expect(shop.button("Move")).toHaveCount(0);
});

test("a stale page acts on nothing, and capabilities decide the buttons", async ({ shop }) => {
  shop.define("", `${TICKET}\ncapabilities: [stop]`);
  shop.sql("select wf_register('ticket', 1)");
  await shop.open("shop", `instance?id=${shop.idOf("ticket", "1")}`);
  await shop.act("Start");
  await expect(shop.button("Send event")).toBeVisible();
  await expect(shop.button("Pause")).toHaveCount(0);

  for (const [name, fields] of [
    ["Send event", { Event: "close" }],
    ["Stop", {}],
  ] as const) {
    await shop.begin(name, fields);
    shop.sql("select wf_send_event('ticket', 1, 'touch')");
    await shop.confirm();
    await expect(shop.dialog.getByRole("alert")).toContainText("changed since you looked");
    await shop.close();
  }

  expect(shop.sql("select wf_get('ticket', 1)->>'status'")).toBe("running");
});

test("long histories and loops are paged, beside progress, notes and undos", async ({ shop, page }) => {
  shop.define("", TICKET);
  shop.define(
    "",
    "{name: batch, initial: a, states: {a: {subprocess: {workflow: ticket, count: 250, transaction: single}, on: {touch: {}}}}}",
  );
  shop.sql(`select wf_start('batch', 1), wf_progress('batch', 1, 3, 8), wf_note('batch', 1, 'cursor', '9007199254740993');
            select wf_send_event('batch', 1, 'touch', to_jsonb(n)) from generate_series(1, 249) n`);
  await shop.open("shop", `instance?id=${shop.idOf("batch", "1")}`);
  for (const text of ["3 of 8", "9007199254740993", "250 running instances of ticket"])
    await expect(page.getByText(text)).toBeVisible();

  for (const [tab, card, onward] of [
    ["History", "History", "Older"],
    ["Checklist", "Items of a", "Next"],
  ]) {
    await page.getByRole("link", { name: tab, exact: true }).click();
    for (const first of tab === "History" ? ["250", "150"] : ["1", "101"]) {
      await expect(shop.card(card).locator("td").first()).toHaveText(first);
      await page.getByRole("link", { name: onward }).click();
    }
    await expect(shop.card(card).locator("tbody tr")).toHaveCount(50);
  }
  await shop.visit(`instance?id=${shop.idOf("order", "1033")}&tab=undo+log`);
  await expect(shop.card("Undo log").getByRole("row").last()).toContainText("reservingrecorded");
});
