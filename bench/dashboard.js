import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { chromium } from "playwright-core";
import { sh } from "./support/server.js";

const assets = "dist/web/assets";
/** Class names, which minifying leaves as they are. */
const heavyParts = { terminal: "xterm-viewport", diff: "diff-gutter" };

/** The bytes that came over the wire for each script, by its file's name, until the list is drawn and the page at rest. */
async function scriptsOfFirstView(page, url) {
  const requests = [];
  page.on("request", (request) => request.resourceType() === "script" && requests.push(request));
  await page.goto(url, { waitUntil: "networkidle" });
  await page.getByRole("button", { name: "Live 1000" }).waitFor();
  const sizeOf = async (request) => [basename(request.url()), (await request.sizes()).responseBodySize];
  return new Map(await Promise.all(requests.map(sizeOf)));
}

function requireOnDemand(loaded) {
  const scripts = readdirSync(assets).filter((name) => name.endsWith(".js"));
  for (const [part, mark] of Object.entries(heavyParts)) {
    const holders = scripts.filter((name) => readFileSync(join(assets, name), "utf8").includes(mark));
    if (holders.length === 0) throw new Error(`No script holds "${mark}", by which the ${part} is known.`);
    if (holders.some((name) => loaded.has(name))) throw new Error(`The first view loads the ${part}.`);
  }
}

/** The most rows that a list has in the DOM, at its top, its middle and its end. */
async function mostRows(page, label, total) {
  const list = page.getByRole("list", { name: label });
  const counts = [];
  for (const position of [1, total / 2, total]) {
    await list.evaluate(
      (rows, share) => rows.parentElement.scrollTo({ top: rows.offsetHeight * share - 100 }),
      position / total,
    );
    await list.locator(`> [aria-setsize="${total}"][aria-posinset="${position}"]`).waitFor();
    counts.push(await list.locator("> li").count());
  }
  return Math.max(...counts);
}

export async function measure({ client, url }) {
  const app = await client.create({ name: "app" });
  for (const count of [200, 200, 200, 200, 199]) await app.forkMany(count, "fork");
  await sh(app, "seq 100000");
  const [{ exec_id }] = await app.jobs();

  const find =
    "for name in chromium-headless-shell chromium chromium-browser google-chrome; do command -v $name && break; done; :";
  const executablePath = String(execFileSync("sh", ["-c", find])).trim();
  if (!executablePath) throw new Error("Chromium is not installed. `npm test` installs it.");
  const browser = await chromium.launch({ executablePath, args: ["--no-proxy-server"] });
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    const scripts = await scriptsOfFirstView(page, (await client.signInUrl()).url);
    requireOnDemand(scripts);
    const kilobytes = [...scripts.values()].reduce((sum, bytes) => sum + bytes) / 1000;
    const workspaces = await mostRows(page, "Workspaces", 1000);
    await page.goto(`${url}/workspaces/app/jobs/${exec_id}`);
    await page.getByText("100,000 lines").waitFor();
    const lines = await mostRows(page, "Lines", 100_000);

    const rows = { unit: "rows", baseline: 100, against: "budget", atMost: 1 };
    return [
      {
        work: "Compressed script of the dashboard's first view, which has no terminal and no diff",
        ...{ unit: "KB", ours: kilobytes, baseline: 200, against: "budget", atMost: 1 },
      },
      { work: "Drawn of a list of 1,000 workspaces", ours: workspaces, ...rows },
      { work: "Drawn of a log of 100,000 lines", ours: lines, ...rows },
    ];
  } finally {
    await browser.close();
  }
}
