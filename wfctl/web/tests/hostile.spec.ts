import { expect, quote, test } from "./harness";

const TEXT = `<img src=x onerror=alert(1)>'); -- "\\ :id %2F/../?&# 😀`;

test("hostile text in each kind of field stays text", async ({ shop, page }) => {
  const [workflow, state, event, group] = ["w", "s", "e", "g"].map((it) => it + TEXT);
  const task = {
    queue: "q",
    title: "wf.key",
    input: "wf.data",
    form: { [TEXT]: { label: TEXT, description: TEXT }, ["__proto__"]: { options: [TEXT] } },
  };
  const states = { [state]: { task, on: { [event]: { guard: "wf.key <> ''", target: state } } } };
  shop.define(
    "",
    JSON.stringify({ name: workflow, params: { [TEXT]: { value: TEXT, type: "text" } }, initial: state, states }),
  );
  shop.define("_group", JSON.stringify({ name: group, members: [{ workflow }] }));
  const data = JSON.stringify({ [TEXT]: TEXT });
  const shows = async (text: string) => {
    await shop.settle();
    await expect(page.getByRole("main")).toContainText(text);
    await expect(page.getByRole("main").locator("img")).toHaveCount(0);
  };
  const follow = (name: string) => page.getByRole("link", { name }).first().click();
  await shop.open("shop");

  await follow(workflow);
  await follow("Rows");
  await page.getByLabel("New row").fill(TEXT);
  await shop.button("Add").click();
  await page.getByLabel(`${TEXT} of ${TEXT}`).fill(`${TEXT}!`);
  await shop.act("Save");
  await shop.act("Start", { Key: TEXT, Data: data, Row: TEXT });
  await shows(`Event ${event}`);
  await shop.act("Send event", { Event: event, Payload: data });
  await follow("History");
  await shows(event);
  await follow(workflow);
  await page.getByLabel("Key").fill(TEXT);
  await page.getByLabel("State", { exact: true }).selectOption(state);
  await page.reload();
  await expect(shop.card("Newest first").getByRole("link", { name: TEXT })).toBeVisible();

  shop.sql(`select wf_fail_task(id, ${quote(TEXT)}) from wf_tasks where queue = 'q'`);
  await follow("Problems");
  await follow(TEXT);
  await page.getByRole("link", { name: /^Problem \d/ }).click();
  await shows(TEXT);
  await shop.act("Retry");
  await follow("Inbox");
  await follow(TEXT);
  await page.getByRole("textbox", { name: TEXT }).fill(TEXT);
  await page.getByRole("radio").check();
  await shop.button("Complete and go to the next").click();
  await expect(page.getByText("Completed")).toBeVisible();
  await follow("Schedules");
  await follow(group);
  await shop.act("Run now");
  await shows(workflow);

  const stored =
    shop.sql(`select json_build_array(l.key, i.data, h.payload, l.result, wf_get(i.workflow, i.key)->'params')
                             from wf_task_log l join wf_instances i using (instance_id) join wf_history h using (instance_id)
                            where queue = 'q' and l.status = 'completed' and h.event = ${quote(event)}`);
  expect(JSON.parse(stored)).toEqual([
    TEXT,
    { [TEXT]: TEXT },
    { [TEXT]: TEXT },
    { [TEXT]: TEXT, ["__proto__"]: TEXT },
    { [TEXT]: `${TEXT}!` },
  ]);
});
