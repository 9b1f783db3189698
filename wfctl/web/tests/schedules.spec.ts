import { expect, test } from "./harness";

test("a group is run, stopped, retried, backfilled and disabled", async ({ shop, page }) => {
  const newest = () => shop.sql("select status from wf_group_runs order by id desc limit 1");
  shop.sql("select wf_drop_suspension('maintenance'), wf_stop_group('nightly')");
  await shop.open("operator", "schedules");
  await page.getByRole("link", { name: "nightly" }).click();
  await shop.act("Run now");
  await expect(shop.card("Members").locator("tbody tr")).toHaveCount(4);
  await expect(shop.card("Order").locator(".arrow")).toHaveCount(1);
  const run = page.url();
  await page.getByRole("link", { name: "nightly" }).click();
  await shop.act("Stop");
  expect(newest()).toBe("stopped");
  await page.goto(run);
  await shop.act("Retry");
  expect(newest()).toBe("running");

  await shop.visit("group?name=nightly");
  await shop.begin("Backfill", { From: "2020-01-03T00:00", Before: "2020-01-06T00:00" });
  await expect(shop.dialog.getByRole("status")).toContainText("3 runs, from 3 Jan 2020, 03:00");
  await shop.confirm();
  await expect(shop.dialog).toHaveCount(0);
  await shop.begin("Backfill");
  for (const [from, before] of [
    ["2020-01-03", "2020-01-06"],
    ["2099-01-01", "2099-02-01"],
  ]) {
    await shop.dialog.getByLabel("From").fill(`${from}T00:00`);
    await Promise.all([
      page.waitForResponse(
        (it) =>
          it.url().endsWith("gaps_to_fill") && new RegExp(before.slice(0, 4)).test(it.request().postDataJSON().to),
      ),
      shop.dialog.getByLabel("Before").fill(`${before}T00:00`),
    ]);
    await shop.confirm();
    await expect(shop.dialog.getByRole("status")).toHaveText("No time in this span needs a run.");
  }
  await shop.close();
  await shop.act("Disable");

  expect(shop.sql("select count(*) from wf_group_runs where status = 'queued' and run_at < '2021-01-01'")).toBe("3");
  expect(shop.sql("select enabled from wf_groups")).toBe("f");
  await shop.act("Enable");
  expect(shop.sql("select enabled from wf_groups")).toBe("t");
});

test("the year opens any day", async ({ shop, page }) => {
  await shop.open("viewer", "group?name=nightly&tab=year&day=2031-01-01");

  await page.getByRole("link", { name: "2031-07-05: 1 run, 1 suspended" }).click();

  await expect(shop.card("5 July 2031").getByRole("row").last()).toHaveText("04:00suspended");
});

test("day plans and windows are edited with a preview, which saves nothing", async ({ shop }) => {
  const source = (view: string) => shop.sql(`select source from wf_${view}`);
  const [preview, before] = [shop.dialog.getByRole("region", { name: "Preview" }), source("groups")];
  await shop.open("shop", "group?name=nightly");
  await shop.begin("Edit", { "Days of plan 2": "someday" });
  await expect(preview.getByRole("alert")).toContainText("someday");
  await shop.dialog.getByLabel("Days of plan 2").fill("mon-thu");
  await shop.dialog.getByLabel("Every of plan 3").fill("1 hour");
  await expect(preview).toContainText("more");
  expect(source("groups")).toBe(before);
  await shop.confirm();
  await expect.poll(() => source("groups")).toContain("{days: mon-thu");
  expect(source("groups")).toContain("# Suppliers publish nothing on Sundays.");

  await shop.visit("schedules?tab=suspensions");
  await shop.begin("Edit", { "From of window 1": "2020-01-01 00:00", "To of window 1": "2040-01-01 00:00" });
  await expect(preview).toContainText("Suspended until 1 Jan 2040");
  await shop.confirm();
  await expect.poll(() => shop.sql("select active from wf_suspensions")).toBe("t");

  await shop.visit("schedules?tab=calendars");
  await shop.begin("Edit");
  await shop.dialog.getByRole("button", { name: "Add a plan" }).click();
  await shop.dialog.getByLabel("Delete plan 2").click();
  await expect(shop.dialog.getByLabel("Definition")).not.toHaveValue(/december 25/);
  shop.define("_calendar", source("calendars").replace("17:00", "18:00"));
  await shop.confirm();
  await expect(shop.dialog.getByRole("alert")).toContainText("changed since you looked");
  await shop.visit("schedules?tab=calendars");
  await shop.act("Edit", { "Hours of plan 2": "08:00-16:00" });
  expect(source("calendars")).toContain("08:00-16:00");
});

test("a lookup is refreshed", async ({ shop }) => {
  shop.sql("insert into currency values ('SEK', 0.09)");
  await shop.open("operator", "schedules?tab=lookups");

  await shop.act("Refresh");

  expect(shop.sql("select wf_lookup('rates', 'SEK')->'rate'")).toBe("0.09");
});
