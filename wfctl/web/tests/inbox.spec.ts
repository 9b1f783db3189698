import { expect, test } from "./harness";

test("on a phone, a role with only work takes, passes on and completes tasks", async ({ shop, page }) => {
  const assignee = () => shop.sql("select assignee from wf_tasks where key = 'linus'");
  await page.setViewportSize({ width: 390, height: 800 });
  await shop.open("approver", "inbox");
  await expect(page.locator(".tasks strong")).toHaveText([/monitors/, /Train/, /Dinner/, /Printer/]);
  await page.getByRole("link", { name: /monitors/ }).click();
  await shop.act("Take");
  expect(assignee()).toBe("approver");
  await page.getByRole("link", { name: "Mine" }).click();
  await page.getByRole("link", { name: /monitors/ }).click();
  await shop.begin("Pass on", { To: "viewer" });
  await shop.confirm();
  await expect(shop.dialog.getByRole("alert")).toContainText("another candidate");
  await shop.dialog.getByLabel("To", { exact: true }).fill("shop");
  await shop.confirm();
  await expect.poll(assignee).toBe("shop");

  await page.getByRole("link", { name: "Available" }).click();
  await page.getByRole("link", { name: /Train/ }).click();
  await page.getByRole("radio", { name: "Approve" }).check();
  await page.getByLabel("Amount approved").fill("0150.10");
  await page.getByRole("link", { name: "Mine" }).click();
  await page.goBack();
  await shop.button("Complete and go to the next").click();

  await expect(shop.card("Dinner with a supplier")).toBeVisible();
  expect(shop.sql("select caller, result from wf_task_log where key = 'ada'")).toBe(
    'approver|{"amount": 150.10, "decision": "approve"}',
  );
});

test("each type of field gives its JSON, by keyboard, and a refusal keeps what was typed", async ({ shop, page }) => {
  shop.define(
    "",
    `
name: survey
initial: asking
states:
  asking:
    task:
      queue: surveys
      form:
        count: {type: integer}
        agreed: {type: boolean}
        day: {type: date}
        hour: {type: time}
        moment: {type: timestamptz}
        sizes: {type: array, options: [1, 2, 3]}
        extra: {type: object}
        code: {type: text, max: 3}
    on_done: done
  done: {type: final}`,
  );
  shop.sql("select wf_start('survey', 1)");
  await shop.open("shop", `inbox?id=${shop.sql("select id from wf_tasks where queue = 'surveys'")}`);
  const typed = {
    Count: "9007199254740993",
    Day: "2030-01-02",
    Hour: "08:30",
    Moment: "2030-01-02T08:30",
    Extra: '{"a": 1}',
    Code: "long",
  };
  for (const [label, text] of Object.entries(typed)) await page.getByLabel(label, { exact: true }).fill(text);
  await page.getByRole("radio", { name: "No" }).press("Space");
  await page.getByRole("checkbox", { name: "3" }).press("Space");
  await shop.button("Complete and go to the next").press("Enter");
  await expect(page.getByRole("alert")).toContainText("code");

  await page.getByLabel("Code").fill("007");
  await shop.button("Complete and go to the next").press("Enter");

  await expect
    .poll(() => shop.sql("select result from wf_task_log where queue = 'surveys'"))
    .toBe(
      '{"day": "2030-01-02", "code": "007", "hour": "08:30:00", "count": 9007199254740993, "extra": {"a": 1}, "sizes": [3], "agreed": false, "moment": "2030-01-02T07:30:00.000Z"}',
    );
});
