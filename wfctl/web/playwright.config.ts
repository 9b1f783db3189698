// scripts/test-console.sh starts the server, and runs these tests.

import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "tests",
  timeout: 180_000,
  expect: { timeout: 20_000 },
  reporter: "list",
  fullyParallel: true,
  workers: 2,
  use: {
    launchOptions: { executablePath: process.env.CHROMIUM, args: ["--disable-gpu", "--disable-background-networking"] },
    viewport: { width: 1360, height: 860 },
    locale: "en-GB",
    timezoneId: "Europe/Berlin",
    actionTimeout: 20_000,
  },
  // Stopping the server would disturb the others.
  projects: [
    { name: "console", testIgnore: "outages.spec.ts" },
    { name: "outages", testMatch: "outages.spec.ts", dependencies: ["console"], workers: 1 },
  ],
});
