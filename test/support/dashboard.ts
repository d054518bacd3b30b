import { mkdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { launchBrowser } from "./browser.js";
import { startServer } from "./server.js";

/** With this set to a directory, `review` also saves each view in both themes, and at a phone's width. */
const shots = process.env.COPPICE_TEST_SHOTS;
const desktop = { width: 1280, height: 800 };
const phone = { width: 390, height: 800 };

const axe = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");

async function seriousFindings(page) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(`${axe};0`);
  return page.evaluate(async () => {
    const isSerious = ({ impact }) => impact === "serious" || impact === "critical";
    const lesser = window.axe._audit.rules.filter((rule) => rule.impact && !isSerious(rule));
    const rules = Object.fromEntries(lesser.map(({ id }) => [id, { enabled: false }]));
    const { violations } = await window.axe.run({ iframes: false, resultTypes: ["violations"], rules });
    return violations.filter(isSerious).map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
  });
}

/**
 * A server and a browser for one test file. `page` is signed in as the first account. A test fails on any error in a
 * page's console that it did not announce with `expectErrors`, and on any request to another machine.
 */
export function startDashboard(options = {}) {
  let errors = [];
  let expected = [];
  const dashboard = {
    server: undefined,
    browser: undefined,
    page: undefined,

    /** A page in a browser profile of its own, signed in as `client` if that is given. */
    async newPage(client = undefined) {
      const context = await dashboard.browser.newContext({
        viewport: desktop,
        baseURL: dashboard.server.url,
        // With no GPU, a spinner keeps a core busy.
        reducedMotion: "reduce",
      });
      await context.grantPermissions(["clipboard-read", "clipboard-write"], { origin: dashboard.server.url });
      context.setDefaultTimeout(20_000);
      context.on("console", (message) => message.type() === "error" && errors.push(message.text()));
      context.on("weberror", (failure) => errors.push(String(failure.error().stack)));
      context.on("request", (request) => {
        if (!/^(blob:|http:\/\/(127\.0\.0\.1|\w+\.localhost):)/.test(request.url())) errors.push(request.url());
      });
      const page = await context.newPage();
      if (client) await page.goto((await client.signInUrl()).url);
      return page;
    },

    /** Chromium logs each request that is refused or fails, so a test of a refusal names those. */
    expectErrors: (...patterns) => expected.push(...patterns),

    /** Fails on a serious finding of axe, and on a view that is wider than a phone. */
    async review(name, page = dashboard.page) {
      await page.locator("main .loading").first().waitFor({ state: "detached" });
      expect(await seriousFindings(page), name).toEqual([]);

      for (const [size, viewport] of Object.entries({ phone, desktop })) {
        await page.setViewportSize(viewport);
        for (const colorScheme of shots ? ["dark", "light"] : []) {
          mkdirSync(shots, { recursive: true });
          await page.emulateMedia({ colorScheme });
          await page.waitForTimeout(300);
          await page.screenshot({ path: join(shots, `${name}-${size}-${colorScheme}.png`) });
        }
        const overflow = () =>
          page.evaluate(() =>
            Math.max(...[...document.querySelectorAll("html, main")].map((one) => one.scrollWidth - one.clientWidth)),
          );
        await expect.poll(overflow, { message: `${name} overflows at ${size} width`, timeout: 5000 }).toBe(0);
      }
    },
  };

  beforeAll(async () => {
    [dashboard.server, dashboard.browser] = await Promise.all([startServer(options), launchBrowser()]);
    dashboard.page = await dashboard.newPage(dashboard.server.client);
  });
  afterEach(() => {
    const unexpected = errors.filter((error) => !expected.some((pattern) => pattern.test(error)));
    [errors, expected] = [[], []];
    expect(unexpected, "errors in the browser").toEqual([]);
  });
  afterAll(async () => {
    await dashboard.browser?.close();
    await dashboard.server?.close();
  });
  return dashboard;
}
