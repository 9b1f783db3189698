import { expect, test } from "./harness";

test("problems are grouped by cause, and a group is resolved together", async ({ shop, page }) => {
  const open = (kind: string) =>
    shop.sql(`select count(*) from wf_problems where status = 'open' and kind = '${kind}'`);
  const [stock, gateway] = [open("invalid_data"), open("action_failed")];
  await shop.open("operator", "problems");
  await expect(shop.card("By cause").locator("tbody tr")).toHaveCount(2);

  await page.getByRole("link", { name: "Gateway answered … after … ms" }).click();
  await shop.begin("Retry…");
  await shop.dialog.getByRole("button", { name: `Apply to ${gateway} problems` }).click();

  await expect(shop.dialog.getByRole("status")).toHaveText(`${gateway} done, 0 failed.`);
  expect([open("invalid_data"), open("action_failed")]).toEqual([stock, "0"]);
});

test("a problem shows its line, and takes each action that applies", async ({ shop, page }) => {
  const [first, ...others] = shop.sql("select id from wf_problems where kind = 'invalid_data' order by id").split("\n");
  const [declined] = shop.sql("select id from wf_problems where kind = 'action_failed'").split("\n");
  await shop.open("operator", `problem?id=${first}`);
  await expect(page.locator(".marked")).toContainText("units - 1");
  await expect(shop.card("Attempts")).toContainText("stock_units_check");
  await shop.act("Restart flow");

  for (const [id, name, resolution, fields] of [
    [first, "Skip", "skip", {}],
    [others[0], "Move", "move", { "To the state": "awaiting_payment" }],
    [others[1], "Restart", "restart", {}],
    [others[2], "Stop instance", "cancel", {}],
    [declined, "Retry", "retry", { "Payload or input": '{"amount": 1.50}' }],
  ] as const) {
    await shop.visit(`problem?id=${id}`);
    await shop.act(name, fields);
    expect(shop.sql(`select resolution, resolved_by from wf_problems where id = ${id}`)).toBe(`${resolution}|operator`);
    await expect(page.getByText(`${resolution} by operator`)).toBeVisible();
  }

  expect(shop.sql(`select input from wf_tasks join wf_problems p using (instance_id) where p.id = ${declined}`)).toBe(
    '{"amount": 1.50}',
  );
});

test("an entry of the error store is corrected and reprocessed, or discarded", async ({ shop }) => {
  const entries = () => Number(shop.sql("select count(*) from wf_error_store where status = 'open'"));
  const before = entries();
  await shop.open("operator", "problems?tab=error+store");

  await shop.act("Reprocess", { Input: '{"file": "mended.csv"}' });
  await expect(shop.button("Discard")).toHaveCount(before - 1);
  await shop.act("Discard");

  expect(entries()).toBe(before - 2);
  expect(shop.sql("select workflow from wf_instances where data->>'file' = 'mended.csv'")).toBe("report");
});
