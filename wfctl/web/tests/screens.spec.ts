// Every screen, light and dark, wide and narrow, full and empty. WF_SCREENSHOTS names a folder for pictures of them.

import AxeBuilder from "@axe-core/playwright";
import { expect, type Shop, test } from "./harness";

/** Each is a name, an address, and perhaps the button of a dialog. */
function views(shop: Shop): [string, string, string?][] {
  const shipped = shop.sql("select min(id) from wf_instances where workflow = 'order' and completion = 'finished'");
  const run = shop.sql("select max(id) from wf_group_runs where status = 'failed'");
  const problem = shop.sql("select min(id) from wf_problems where kind = 'invalid_data'");
  return [
    ["overview", ""],
    ["workflow", "workflow?name=order"],
    ["migrate", "workflow?name=order&tab=grants", "Migrate"],
    ["versions", "workflow?name=order&tab=versions&against=1"],
    ["rows", "workflow?name=import_prices&tab=rows"],
    ["limits", "workflow?name=order&tab=limits"],
    ["instances", "instances?workflow=order"],
    ["bulk", "instances?workflow=order&status=running", "Send event…"],
    ["instance", `instance?id=${shop.idOf("order", "1033")}`],
    ["history", `instance?id=${shipped}&tab=history`],
    ["checklist", `instance?id=${shipped}&tab=checklist`],
    ["undos", `instance?id=${shipped}&tab=undo+log`],
    ["problems", "problems"],
    ["cause", `problems?workflow=order&state=charging&kind=action_failed&cause=Gateway+answered+…+after+…+ms`],
    ["problem", `problem?id=${problem}`],
    ["error-store", "problems?tab=error+store"],
    ["inbox", "inbox"],
    ["task", `inbox?id=${shop.sql("select id from wf_tasks where key = 'linus'")}`],
    ["schedules", "schedules"],
    ["group", "group?name=nightly"],
    ["year", "group?name=nightly&tab=year"],
    ["day-plans", "group?name=nightly&tab=definition", "Edit"],
    ["run", `run?id=${run}`],
    ["suspensions", "schedules?tab=suspensions"],
    ["calendars", "schedules?tab=calendars"],
    ["lookups", "schedules?tab=lookups"],
    ["designer", "designer?name=order"],
    ["designer-save", "designer?name=expense", "Save"],
  ];
}

async function inspect(shop: Shop, name: string) {
  const { page } = shop;
  const picture = (look: string) =>
    process.env.WF_SCREENSHOTS && page.screenshot({ path: `${process.env.WF_SCREENSHOTS}/${name}-${look}.png` });
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width: 1360, height: 860 });
    const axe = new AxeBuilder({ page }).setLegacyMode();
    const { violations } = await (colorScheme === "light"
      ? axe
      : axe.withRules(["color-contrast", "link-in-text-block"])
    ).analyze();
    expect
      .soft(
        violations.flatMap((it) => it.nodes.slice(0, 2).map((node) => `${it.id}: ${node.html}`)),
        `${name}, ${colorScheme}`,
      )
      .toEqual([]);
    await picture(`${colorScheme}-wide`);
    await page.setViewportSize({ width: 390, height: 800 });
    expect
      .soft(await page.evaluate(() => document.documentElement.scrollWidth), `${name} on a phone`)
      .toBeLessThanOrEqual(390);
    await picture(`${colorScheme}-narrow`);
  }
}

for (const half of [0, 1]) {
  test(`full screens are accessible and fit a phone, part ${half + 1}`, async ({ shop, page }) => {
    await shop.open("shop");
    for (const [name, view, button] of views(shop).filter((_, place) => place % 2 === half)) {
      await shop.visit(view);
      if (button) await shop.begin(button);
      await shop.settle();
      await expect(page.getByRole("alert"), name).toHaveCount(0);
      await inspect(shop, name);
    }
  });
}

test("empty screens say what to do next", async ({ shop, page }) => {
  await shop.open("stranger");
  for (const view of ["", "instances", "instance?id=abc", "problems", "inbox", "schedules", "nowhere"]) {
    await shop.visit(view);
    await expect(page.locator(".empty p").first()).not.toBeEmpty();
    await inspect(shop, `empty-${view.split("?")[0] || "overview"}`);
  }
  await shop.serve("stranger", ["--login"]);
  await shop.visit("");
  await inspect(shop, "sign-in");
});
