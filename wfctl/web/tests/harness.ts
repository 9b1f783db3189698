// Each test gets a copy of the sample database, and starts the consoles that it needs.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { test as base, expect, type Page } from "@playwright/test";

export { expect };

export const PASSWORDS = { operator: "öperator's secret", approver: "approver", viewer: "viewer" };

export function psql(database: string, input: string) {
  const options = ["-XAtq", "--set=ON_ERROR_STOP=1", database];
  return execFileSync(`${process.env.WF_PG_BINDIR}/psql`, options, {
    input,
    encoding: "utf8",
    stdio: "pipe",
  }).trimEnd();
}

export function quote(text: string) {
  return `'${text.replaceAll("'", "''")}'`;
}

export class Shop {
  url = "";
  consoles: ChildProcess[] = [];

  constructor(
    readonly database: string,
    readonly page: Page,
  ) {}

  sql(text: string) {
    return psql(this.database, text);
  }

  /** As the owner of the sample's workflows. */
  define(kind: string, source: string) {
    this.sql(`set role shop; select wf_define${kind}(${quote(source)})`);
  }

  idOf(workflow: string, key: string) {
    return this.sql(`select wf_get(${quote(workflow)}, ${quote(key)})->>'id'`);
  }

  /** Returns the address that it prints. */
  async serve(role: string, options: string[] = []) {
    const env = { ...process.env, PGUSER: role, PGDATABASE: this.database, PGPASSWORD: PASSWORDS[role] };
    const listen = options.includes("--listen") ? [] : ["--listen", "127.0.0.1:0"];
    const child = spawn(process.env.WFCTL, ["console", ...listen, ...options], {
      env,
      stdio: ["ignore", "pipe", "inherit"],
    });
    this.consoles.push(child);
    const [line] = await once(createInterface(child.stdout), "line");
    this.url = line.split("?")[0];
    return line;
  }

  async open(role: string, view = "", options: string[] = []) {
    await this.page.context().request.get(await this.serve(role, options));
    await this.visit(view);
  }

  async visit(view: string) {
    await this.page.goto(this.url + view);
    await this.settle();
  }

  async settle() {
    await expect(this.page.getByRole("heading", { level: 1 })).toBeVisible();
    await expect(this.page.locator("[aria-busy=true]")).toHaveCount(0);
  }

  get dialog() {
    return this.page.getByRole("dialog");
  }

  card(name: string) {
    return this.page.getByRole("region", { name });
  }

  button(name: string) {
    return this.page.getByRole("main").getByRole("button", { name, exact: true });
  }

  /** Opens an action's dialog, and fills in its fields. */
  async begin(name: string, fields: Record<string, string> = {}) {
    await this.button(name).first().click();
    for (const [label, value] of Object.entries(fields)) {
      const field = this.dialog.getByLabel(label, { exact: true });
      await ((await field.evaluate((it) => it.tagName)) === "SELECT" ? field.selectOption(value) : field.fill(value));
    }
  }

  async confirm() {
    await this.dialog.locator("[type=submit]").click();
  }

  async act(name: string, fields: Record<string, string> = {}) {
    await this.begin(name, fields);
    await this.confirm();
    await expect(this.dialog).toHaveCount(0);
  }

  async close() {
    await this.dialog.getByRole("button", { name: "Close" }).click();
  }
}

export const test = base.extend<{ shop: Shop }>({
  shop: async ({ page }, use, { testId, retry }) => {
    const shop = new Shop(`shop_${testId.slice(-12)}_${retry}`, page);
    psql(
      "postgres",
      `create database ${shop.database} template sample; grant create on database ${shop.database} to shop`,
    );
    shop.sql("select wf_adopt()");
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => faults.push(dialog.message()));
    page.on(
      "console",
      (message) => /Content Security Policy|TypeError|RangeError/.test(message.text()) && faults.push(message.text()),
    );
    page.on(
      "request",
      (request) => /^(blob:)?https?:\/\/(127\.0\.0\.1|localhost)/.test(request.url()) || faults.push(request.url()),
    );
    await use(shop);
    for (const child of shop.consoles) child.kill();
    psql("postgres", `drop database ${shop.database} with (force)`);
    expect(faults).toEqual([]);
  },
});
