import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { parse } from "yaml";
import { outlineOf, targetsOf } from "../../src/designer/outline";
import { Draft } from "../../src/designer/text/Draft";
import { expect, quote, Shop, test } from "../harness";
import { CHARTS, DEFINITIONS } from "./definitions";

const SMALL = "name: small # ours\r\ninitial: a\r\nstates:\r\n  a: {on: {go: b}}\r\n  b: {type: final}\r\n";

class Designer {
  constructor(
    readonly shop,
    readonly page = shop.page,
    readonly panel = shop.card("Panel"),
    readonly editor = page.getByRole("textbox", { name: "The definition" }),
  ) {}

  async click(state) {
    await this.shop.settle();
    await this.page.locator(`[data-box="state ${state}"] > .name`).click();
  }

  async fill(fields, scope = this.panel) {
    for (const [label, value] of Object.entries(fields)) {
      const field = scope.getByLabel(label, { exact: true }).and(this.page.locator("input, textarea, select")).first();
      if ((await field.evaluate((it) => it.tagName)) === "SELECT") await field.selectOption({ label: value });
      else await field.fill(value).then(() => field.press("Enter"));
    }
  }

  async add(kind, Name) {
    await this.shop.button(`+ ${kind}`).click();
    await this.fill({ Name });
  }

  async connect(source, target, fields = {}) {
    await this.shop.button("+ Transition").click();
    await this.click(source);
    await this.click(target);
    await this.fill(fields);
  }

  async open(name, content) {
    await this.page
      .locator("input[type=file]")
      .setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from(content) });
    await expect(this.page.locator("input[type=file]")).toHaveValue("");
    await this.shop.settle();
  }

  async download(scope = this.page.getByRole("main")) {
    const [file] = await Promise.all([
      this.page.waitForEvent("download"),
      scope.getByRole("button", { name: "Download" }).click(),
    ]);
    return readFileSync(await file.path(), "utf8");
  }

  async save(label = "Save") {
    await this.shop.button("Save").click();
    await this.shop.dialog.getByRole("button", { name: label, exact: true }).click();
    await expect(this.shop.dialog).toHaveCount(0);
  }

  async picture(name) {
    await this.shop.settle();
    if (!process.env.WF_SCREENSHOTS) return;
    await this.shop.button("Fit").click();
    await this.page.screenshot({ path: `${process.env.WF_SCREENSHOTS}/${name}.png` });
  }

  /** Pairs of boxes and labels that overlap, unless one is a state around the other. */
  overlaps() {
    return this.page.locator(".canvas").evaluate((canvas) => {
      const parts = [...canvas.querySelectorAll(".state > rect:first-of-type, text.name, text.caption")].map(
        (element) => {
          const { x, y, width, height } = element.getBBox();
          const owner = element.parentElement;
          const isBox = element.tagName === "rect";
          return {
            x,
            y,
            right: x + width,
            bottom: y + height,
            owner,
            isBox,
            isParent: isBox && owner.matches(".parent"),
            name: (isBox ? owner.firstChild : element).textContent,
          };
        },
      );
      const holds = (a, b) =>
        a.isBox &&
        (a.isParent || a.owner === b.owner) &&
        a.x <= b.x &&
        a.y <= b.y &&
        a.right + 1 >= b.right &&
        a.bottom + 1 >= b.bottom;
      const meet = (a, b) =>
        Math.min(a.right, b.right) - Math.max(a.x, b.x) > 1 && Math.min(a.bottom, b.bottom) - Math.max(a.y, b.y) > 1;
      return parts.flatMap((a, place) =>
        parts
          .slice(0, place)
          .filter((b) => meet(a, b) && (a.isBox || b.isBox || a.owner !== b.owner) && !holds(a, b) && !holds(b, a))
          .map((b) => `${a.name} | ${b.name}`),
      );
    });
  }
}

test("a workflow is built by pointing alone, played, saved, tested and run", async ({ shop, page }, info) => {
  const designer = new Designer(shop);
  const { panel } = designer;
  await shop.open("shop", "designer");
  await designer.fill({ "Workflow's name": "loan" });
  await designer.add("State", "open");
  await designer.add("State", "on_hold");
  await designer.add("Final", "granted");
  await designer.add("Final", "lapsed");
  await designer.click("open");
  await designer.add("State inside", "asked");
  await designer.add("Choice", "sorting");
  await designer.add("History", "resume");
  await panel.getByLabel("Remember the innermost states").check();
  await designer.add("Parallel", "checks");
  for (const [region, first, last] of [
    ["credit", "review", "reviewed"],
    ["papers", "missing", "complete"],
  ]) {
    await designer.click("checks");
    await designer.add("State", region);
    await designer.add("State inside", first);
    await designer.add("Final", last);
  }
  await designer.click("review");
  await designer.fill({ Work: "Task", Queue: "loans", "Kind of “Title”": "Text", Title: "Review: the loan" });
  await shop.button("Add a field").click();
  await designer.fill(
    { Name: "decision", Options: "approve, reject" },
    panel.getByRole("group", { name: "Form", exact: true }),
  );
  await designer.connect("review", "reviewed", {
    "Add an action": "Set data",
    Name: "decision",
    Value: "wf.payload->'decision'",
  });
  await designer.connect("missing", "complete", { Event: "papers" });
  await designer.connect("asked", "sorting", { Event: "submit" });
  await designer.connect("sorting", "checks");
  await designer.connect("sorting", "granted", { "Only if": "(wf.data->>'amount')::numeric < 100" });
  await shop.button("Try earlier").click();
  await designer.connect("checks", "granted", { Taken: "When its work or its states are done" });
  await designer.connect("open", "on_hold", { Event: "hold" });
  await designer.connect("on_hold", "resume", { Event: "go on" });
  await designer.connect("on_hold", "lapsed", { Taken: "After a delay", Delay: "30 days" });
  await designer.picture("designer-transition");
  await expect(page.getByRole("list", { name: "Findings" })).toHaveCount(0);
  expect(await designer.overlaps()).toEqual([]);
  await designer.click("review");
  await designer.picture("designer-state");

  const isIn = async (...states) => {
    await expect(panel.locator(".steps li").last().locator(".chip")).toHaveText(states);
    for (const state of states) await expect(page.getByRole("button", { name: `${state}: active` })).toBeVisible();
  };
  await page.getByRole("tab", { name: "Play" }).click();
  await panel.getByLabel("Data").fill('{"amount": 300}');
  for (const name of ["Start", "submit", "papers", "hold"])
    await panel.getByRole("button", { name, exact: true }).click();
  await isIn("on_hold");
  await panel.getByRole("button", { name: "Next timer" }).click();
  await isIn("lapsed");
  await shop.button("Step back").click();
  await shop.button("go on").click();
  await isIn("review", "complete");
  await designer.picture("designer-play");
  await panel.getByLabel("Approve").check();
  await shop.button("Complete").click();
  await isIn("granted");
  await expect(panel.getByRole("region", { name: "Data" })).toContainText('"decision": "approve"');
  await shop.button("Save as a test").click();
  writeFileSync(info.outputPath("loan.test.yaml"), await designer.download(shop.dialog));
  await shop.close();
  const text = await designer.download();
  writeFileSync(info.outputPath("loan.yaml"), text);
  const tested = spawnSync(process.env.WFCTL, ["test", info.outputPath()], {
    env: { ...process.env, PGUSER: "shop", PGDATABASE: shop.database },
    encoding: "utf8",
  });
  expect([tested.status, tested.stdout]).toEqual([0, expect.stringContaining("1 passed")]);
  expect(shop.sql("select count(*) from wf_definitions where name = 'loan'")).toBe("0");

  await designer.save();
  await expect(page).toHaveURL(/name=loan/);
  expect(shop.sql("select source from wf_definitions where name = 'loan'")).toBe(text.trimEnd());
  await page.getByRole("link", { name: "Workflow", exact: true }).click();
  await shop.act("Start", { Key: "small", Data: '{"amount": 5}' });
  expect(shop.sql("select wf_send_event('loan', 'small', 'submit')->'states'")).toBe('["granted"]');
});

test("the text, the chart and the panel stay in step, through findings, undo and a reload", async ({ shop, page }) => {
  const designer = new Designer(shop);
  shop.define("", SMALL);
  await shop.open("shop", "designer?name=small");
  await designer.click("b");
  await designer.fill({ Name: "end" });
  await expect(designer.editor).toContainText("{go: end}");
  await designer.editor.press("Control+End");
  await page.keyboard.type("  c: {on: {x: nowhere}}");
  await expect(page.getByRole("button", { name: "c: 1 finding" })).toBeVisible();
  await expect(page.getByRole("list", { name: "Findings" })).toContainText('state "nowhere" does not exist');
  await expect(page.locator(".cm-lintRange-error")).toHaveText("nowhere");
  await expect(shop.button("Save")).toBeDisabled();
  await designer.picture("designer-finding");
  await designer.editor.focus();
  for (const key of ["ArrowLeft", "ArrowLeft", "Control+Backspace", "e"]) await page.keyboard.press(key);
  await page.getByRole("option", { name: "end", exact: true }).and(page.locator("li")).click();
  await page.keyboard.press("End");
  await page.keyboard.press("Enter");
  await page.keyboard.type("[");
  await expect(designer.panel).toContainText("The text is not valid YAML");
  await page.keyboard.press("Backspace");
  const changed = await designer.download();
  expect(changed.replace(/ +$/, "")).toBe(`${SMALL.replaceAll(/\bb\b/g, "end")}  c: {on: {x: end}}\r\n`);

  while (await shop.button("Undo").isEnabled()) await page.keyboard.press("Control+z");
  expect(await designer.download()).toBe(SMALL);
  while (await shop.button("Redo").isEnabled()) await shop.button("Redo").click();
  await page.reload();
  expect(await designer.download()).toBe(changed);

  await page.locator("text.caption", { hasText: "go" }).click();
  await expect(designer.panel.getByLabel("Event", { exact: true })).toHaveValue("go");
  await designer.open("shared.yaml", "name: small\ninitial: a\nstates:\n  a: &both {on: {go: b}}\n  b: *both\n");
  await designer.click("a");
  await designer.fill({ Type: "Final" });
  await expect(designer.panel.getByRole("alert")).toContainText("shared through an anchor");
});

test("saving notices another's version, and never takes a masked source", async ({ shop, page }) => {
  const designer = new Designer(shop);
  shop.define("", SMALL);
  await shop.open("shop", "designer?name=small");
  await designer.fill({ Description: "mine" });
  shop.define("", `${SMALL}description: theirs`);
  await shop.button("Save").click();
  await expect(shop.dialog.getByRole("alert")).toContainText("Someone has defined version 2");
  await expect(shop.dialog.locator("del")).toContainText("theirs");
  shop.define("", `${SMALL}description: theirs again`);
  await shop.dialog.getByRole("button", { name: "Save over version 2" }).click();
  await expect(shop.dialog).toContainText("It has changed since you looked");
  await shop.dialog.getByRole("button", { name: "Save over version 3" }).click();
  await expect(page.locator(".page-title")).toContainText("version 4");

  shop.define("", `${SMALL}params: {key: {value: hush, secret: true}}`);
  shop.sql(`select wf_grant('small', 'viewer', '{read}')`);
  await shop.open("viewer", "designer?name=small");
  await expect(page.getByText("You cannot define workflows here")).toBeVisible();
  shop.sql(`grant create on database ${shop.database} to viewer`);
  await shop.visit("designer?name=small");
  await designer.fill({ "Workflow's name": "copy" });
  await shop.settle();
  await expect(page.locator(".banner")).toContainText("stars in place of the owner's secrets");
  await expect(shop.button("Save")).toBeDisabled();

  await shop.open("shop", "designer", ["--read-only"]);
  await expect(page.getByText("You cannot define workflows here")).toBeVisible();
  for (const operation of ["validate", "simulate", "define"]) {
    const answer = await page.request.post(`${shop.url}api/run/${operation}`, {
      data: {},
      headers: { origin: shop.url.slice(0, -1) },
    });
    expect(answer.status()).toBe(403);
  }
});

test("regions have tabs, states fold, and a small edit moves little", async ({ shop, page }) => {
  const designer = new Designer(shop);
  const names = page.locator("text.name");
  await shop.open("shop", "designer");
  await designer.open(
    "two.yaml",
    "{name: two, type: parallel, states: {p: {initial: a, states: {a: {on: {x: b}}, b: {on: {x: c, y: b}}, c: {on: {x: a}}}}, q: {initial: d, states: {d: {}}}}}",
  );
  await page.getByRole("tab", { name: "q" }).click();
  await expect(names).toHaveText(["q", "d"]);
  await page.getByRole("tab", { name: "All regions" }).click();
  await designer.click("p");
  await shop.button("Fold").click();
  await expect(names).toHaveText(["q", "p", "d"]);
  await shop.button("Unfold").click();
  await designer.click("c");
  const places = () =>
    Promise.all(["a", "b", "c"].map((it) => page.locator(`[data-box="state ${it}"] > rect`).getAttribute("x")));
  const before = await places();
  await designer.add("Final", "z");
  await designer.connect("c", "z");
  await shop.settle();
  expect(await places()).toEqual(before);
});

for (const half of [0, 1]) {
  test(`every definition opens and is saved to a file byte for byte, and is drawn as the engine reads it with no overlap, part ${half + 1}`, async ({
    shop,
  }) => {
    const designer = new Designer(shop);
    await shop.open("shop", "designer");
    await shop.page.getByLabel("View").selectOption("Chart");
    for (const [where, text] of [...DEFINITIONS].filter((_, place) => place % 2 === half)) {
      await designer.open("file.yaml", text);
      expect.soft(await designer.overlaps(), where).toEqual([]);
      await designer.picture(`chart-${where.split(" ")[1]}`);
      expect(await designer.download(), where).toBe(text);
      const chart = JSON.parse(shop.sql(`select wf_chart(definition => ${quote(text)})`));
      const { all } = outlineOf(new Draft(text));
      expect(all.slice(1).map((it) => [it.name, it.type, it.parent.name])).toEqual(
        chart.states.map((it) => [it.name, it.type, it.parent]),
      );
      const arrows = all.flatMap((state) =>
        state.links.flatMap((it) => targetsOf(it).map((target) => `${state.name} ${target}`)),
      );
      expect(arrows.sort(), where).toEqual(
        chart.transitions.flatMap((it) => it.targets.map((target) => `${it.source} ${target}`)).sort(),
      );
    }
  });
}

test("published charts are imported, and drawn with no overlap", async ({ shop }) => {
  test.skip(CHARTS.length === 0, "WF_TEST_DATA names no folder with charts/");
  const designer = new Designer(shop);
  await shop.open("shop", "designer");
  await shop.page.getByLabel("View").selectOption("Chart");
  for (const path of CHARTS) {
    await designer.open(basename(path), readFileSync(path));
    if (await shop.dialog.count()) {
      await expect(shop.dialog).toContainText("not all of the chart could be carried over");
      await shop.close();
    }
    await expect(shop.button("Save"), path).toBeEnabled();
    expect.soft(await designer.overlaps(), path).toEqual([]);
    await designer.picture(`chart-${basename(path)}`);
  }
});

test("what is saved under another name replaces the draft that was left there", async ({ shop, page }) => {
  const designer = new Designer(shop);
  shop.define("", SMALL);
  await shop.open("shop", "designer?name=small");
  await designer.fill({ Description: "left behind" });
  await shop.visit("designer");
  await designer.open("small.yaml", `${SMALL}description: from a file\r\n`);
  await designer.save("Save over version 1");
  await expect(page).toHaveURL(/name=small/);
  await expect(designer.editor).toContainText("from a file");
  await page.reload();
  await expect(page.locator(".page-title")).toContainText("version 2");
  await expect(designer.editor).toContainText("from a file");
});

test("each tab has a draft of its own, which outlasts the tab", async ({ shop, page, context }) => {
  const inNewTab = async (view) => {
    const tab = new Shop(shop.database, await context.newPage());
    tab.url = shop.url;
    await tab.visit(view);
    return new Designer(tab);
  };
  const first = new Designer(shop);
  shop.define("", SMALL);
  await shop.open("shop", "designer?name=small");
  const second = await inNewTab("designer?name=small");
  await first.fill({ Description: "the first's" });
  await second.fill({ Description: "the second's" });
  await second.shop.button("Undo").click();
  await Promise.all([page.reload(), second.page.reload()]);
  await expect(first.editor).toContainText("the first's");
  await expect(second.page.locator(".page-title")).toContainText("version 1");

  await shop.visit("designer");
  await first.fill({ Description: "a new one" });
  await second.shop.visit("designer");
  await second.shop.button("Discard").click();
  await page.reload();
  await expect(first.editor).toContainText("a new one");
  await page.close();
  await expect((await inNewTab("designer?name=small")).editor).toContainText("the first's");
});

test("the script, its data and the undo history outlast the first save, and a test records a problem", async ({
  shop,
  page,
}) => {
  const designer = new Designer(shop);
  await shop.open("shop", "designer");
  await designer.open("w.yaml", "name: w\ninitial: a\nstates:\n  a: {job: {actions: {sql: select 1 / 0}}}\n");
  await page.getByRole("tab", { name: "Play" }).click();
  await designer.panel.getByLabel("Data").fill('{"n": 1}');
  await shop.button("Start").click();
  await designer.save();
  await expect(page).toHaveURL(/name=w/);
  await shop.button("Save as a test").click();
  await expect(shop.dialog).toContainText("expect: {states: [a], problem: true}");
  await shop.close();
  await shop.button("Step back").click();
  await expect(designer.panel.getByLabel("Data")).toHaveValue('{"n": 1}');
  await shop.button("Undo").click();
  await expect(designer.editor).toContainText("new_workflow");
});

test("a task's title begins as text, and stays text", async ({ shop }) => {
  const designer = new Designer(shop);
  await shop.open("shop", "designer");
  await designer.add("State", "a");
  await designer.fill({ Work: "Task", Title: "1.50" });
  expect(parse(await designer.download()).states.a.task.title).toEqual({ literal: "1.50" });
  await designer.fill({ Title: "", "Kind of “Title”": "SQL" });
  await designer.fill({ Title: "wf.key" });
  expect(parse(await designer.download()).states.a.task.title).toBe("wf.key");
});
