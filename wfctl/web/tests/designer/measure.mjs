// For bench/cases/designer.sh. Usage: measure.mjs <console's URL> <states> <rounds>
// Prints the median milliseconds until an edit in the panel and in the text is drawn, and the longest task meanwhile.

import { chromium } from "@playwright/test";

const [url, size, rounds] = [process.argv[2], Number(process.argv[3]), Number(process.argv[4])];
const group = (first) => {
  const state = (number) =>
    `      s${number}: {on: {next: s${(number + 1) % size}, back: s${Math.max(first + 1, number - 2)}}}\n`;
  return `  s${first}:\n    initial: s${first + 1}\n    states:\n${Array.from({ length: 9 }, (_, place) => state(first + place + 1)).join("")}`;
};
const text = `name: large\ninitial: s0\nstates:\n${Array.from({ length: size / 10 }, (_, place) => group(10 * place)).join("")}  spare: {}\n  z`;

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ["--disable-gpu", "--disable-background-networking"],
});
const page = await browser.newPage({ viewport: { width: 1360, height: 860 } });
page.setDefaultTimeout(120_000);
await page.goto(url);
await page.goto(new URL("designer", url).href);
await page
  .locator("input[type=file]")
  .setInputFiles({ name: "large.yaml", mimeType: "text/plain", buffer: Buffer.from(`${text}: {}`) });
await page.locator('[data-box="state spare"]').dispatchEvent("click");
await page.evaluate(() => {
  window.stalls = [0];
  new PerformanceObserver((list) => window.stalls.push(...list.getEntries().map((it) => it.duration))).observe({
    type: "longtask",
  });
  addEventListener("keydown", (event) => Object.assign(window, { pressedAt: event.timeStamp }), true);
});

async function shownAfter(key, name) {
  const drawn = page.evaluate(
    (selector) =>
      new Promise((resolve) => {
        const look = () =>
          document.querySelector(selector)
            ? setTimeout(() => resolve(performance.now() - window.pressedAt))
            : requestAnimationFrame(look);
        look();
      }),
    `[data-box="state ${name}"]`,
  );
  await page.keyboard.press(key);
  return drawn;
}

const [panel, typed] = [[], []];
for (let round = 0; round < rounds; round++) {
  await page.getByLabel("Name", { exact: true }).fill(`spare${round}`);
  panel.push(await shownAfter("Enter", `spare${round}`));
}
await page.locator(".cm-content").press("Control+End");
for (let step = 0; step < 4; step++) await page.keyboard.press("ArrowLeft");
for (let round = 1; round <= rounds; round++) typed.push(await shownAfter("z", "z".repeat(round + 1)));
const median = (times) => times.sort((one, other) => one - other)[times.length >> 1];
console.log(
  [median(panel), median(typed), await page.evaluate(() => Math.max(...window.stalls))].map(Math.round).join(" "),
);
await browser.close();
