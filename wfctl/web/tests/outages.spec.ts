import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { expect, test } from "./harness";

test("a page keeps what it has while the database is away, and catches up afterwards", async ({ shop, page }) => {
  const server = (...args: string[]) => execFileSync(process.env.WF_PG_CTL, args, { stdio: "ignore" });
  await shop.open("operator", `instance?id=${shop.idOf("order", "1033")}`);
  await shop.begin("Stop", { Reason: "typed before" });

  server("stop", "--mode=fast");
  try {
    await shop.confirm();
    await expect(shop.dialog.getByRole("alert")).toContainText("The database cannot be reached");
    await expect(page.locator(".banner")).toBeVisible();
    await expect(page.locator("h1")).toHaveText("1033");
  } finally {
    server("start");
  }

  await expect(page.locator(".banner")).toHaveCount(0);
  await shop.confirm();
  await expect.poll(() => shop.sql("select wf_get('order', 1033)->>'reason'")).toBe("typed before");
});

test("a page notices that the console has gone, and asks for a new sign-in when it is back", async ({ shop, page }) => {
  await shop.open("viewer");
  const address = new URL(shop.url).host;

  shop.consoles[0].kill();
  await once(shop.consoles[0], "exit");
  await page.getByRole("link", { name: "Schedules" }).click();
  await expect(page.locator(".banner")).toContainText("The console cannot be reached");
  await shop.serve("viewer", ["--listen", address, "--login"]);

  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
});

test("the overview shows running work and what it waits for", async ({ shop }) => {
  shop.sql("select wf_run_due(); select place_order(5000)");
  const [blocker, runner] = [0, 1].map(() => spawn(`${process.env.WF_PG_BINDIR}/psql`, ["-XAtq", shop.database]));
  shop.consoles.push(blocker, runner);
  blocker.stdin.write("begin; lock table stock; select pg_backend_pid();\n");
  const pid = String(await once(blocker.stdout, "data")).trim();
  runner.stdin.write("call wf_drain();\n");
  await expect.poll(() => shop.sql("select blocked_by from wf_running")).toBe(`{${pid}}`);

  await shop.open("viewer");

  await expect(shop.card("Running now").getByRole("row", { name: "order 5000" })).toContainText(`waits for ${pid}`);
});
