// Makes the README's picture from a real server: `npm run build && node scripts/picture.js`.
import { readFileSync } from "node:fs";
import { chromium } from "playwright-core";
import { sh, startServer } from "../bench/support/server.js";

const files = {
  "inter.woff2": readFileSync("node_modules/@fontsource-variable/inter/files/inter-latin-wght-normal.woff2"),
  "package.json": `{ "type": "module" }`,
  "price.js": `// In dollars.\nexport function discount(bags, sum) {\n  return 0;\n}\n`,
  "theme.css": `:root { --page: #fff; --ink: #111; --accent: #111; --round: 0 }\n`,
  "test.js": `import { discount } from "./price.js";
    for (const [bags, wanted] of [[1, 0], [2, 0], [3, 6], [4, 8], [5, 10]]) {
      const got = discount(bags, bags * 20);
      console.log(got === wanted ? "\\x1b[32mpass\\x1b[0m" : "\\x1b[31mFAIL\\x1b[0m", \`\${bags} × $20 gets $\${wanted} off\` + (got === wanted ? "" : \`, not $\${got}\`));
      if (got !== wanted) process.exitCode = 1;
    }`,
  "server.js": `import fs from "node:fs"; import http from "node:http";
    const types = { "/price.js": "text/javascript", "/theme.css": "text/css", "/inter.woff2": "font/woff2" };
    http.createServer(({ url }, out) => out.setHeader("content-type", types[url] ?? "text/html")
      .end(fs.readFileSync(types[url] ? url.slice(1) : "index.html"))).listen(5173);`,
  "index.html": `<!doctype html><meta charset=utf-8><link rel=stylesheet href=theme.css><style>
    @font-face { font-family: Inter; font-weight: 100 900; src: url(inter.woff2) }
    body { margin: 20px 28px; background: var(--page); color: var(--ink); font: 14px/1.4 Inter, system-ui, sans-serif }
    h1 { margin: 0 0 12px; font-size: 21px } ul { display: flex; gap: 10px; margin: 0 0 14px; padding: 0 }
    li { display: grid; flex: 1; justify-items: center; padding: 12px 0 9px; border-radius: var(--round);
      background: color-mix(in srgb, var(--accent) 13%, var(--page)); font-size: 13px }
    li::before { content: ""; width: 38px; height: 50px; margin-bottom: 7px; clip-path: polygon(12% 0, 88% 0, 84% 14%, 100% 100%, 0 100%, 16% 14%);
      background: radial-gradient(circle at 50% 60%, var(--page) 8px, transparent 9px), var(--accent) }
    li:nth-child(2)::before { opacity: .75 } li:nth-child(3)::before { opacity: .5 }
    p { display: flex; justify-content: space-between; margin: 0 0 12px }
    button { width: 100%; padding: 10px; border: 0; border-radius: var(--round); background: var(--accent); color: var(--page); font: inherit; font-weight: 700 }
    </style><h1>Your coffee</h1><ul><li>Huila, $20<li>Sidama, $20<li>Nyeri, $20</ul><p>Three-bag discount <b></b></p><button></button>
    <script type=module>import { discount } from "./price.js";
    document.querySelector("b").append("−$", discount(3, 60)); document.querySelector("button").append("Pay $", 60 - discount(3, 60))</script>`,
};
const attempts = [
  ["bags >= 3 ? sum * 0.1 : 0", "--page: #f3faf4; --ink: #12301d; --accent: #1c7c46; --round: 8px"],
  ["bags > 3 ? sum * 0.1 : 0", "--page: #17152b; --ink: #eeeaff; --accent: #a996ff; --round: 22px"],
  ["bags < 3 ? 0 : sum / 10", "--page: #fff4e6; --ink: #47200c; --accent: #c8501a; --round: 2px"],
];

const server = await startServer();
let browser;
try {
  const shop = await server.client.create({ name: "shop" });
  await sh(shop, "mkdir ~/work");
  for (const [name, stdin] of Object.entries(files)) await shop.run(["tee", name], { stdin });
  await shop.services.set({ name: "web", port: 5173, argv: ["node", "server.js"] });
  for (const [index, fork] of (await shop.forkMany(3)).entries()) {
    const [rule, theme] = attempts[index];
    await sh(fork, `sed -i 's,return 0,return ${rule},' price.js; sed -i 's/{.*}/{ ${theme} }/' theme.css`);
  }

  browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
    args: ["--force-device-scale-factor=1.5"],
  });
  const page = await browser.newPage({ viewport: { width: 1280, height: 996 }, deviceScaleFactor: 1.5 });
  await page.goto((await server.client.signInUrl()).url);
  await page.getByRole("link", { name: "Compare 3 forks" }).click();
  await page.getByLabel("Command").fill("node test.js");
  await page.getByRole("button", { name: "Run on all 3" }).click();
  await page.getByRole("button", { name: "1 failed" }).waitFor();
  await page.getByRole("button", { name: "2 passed" }).waitFor();
  for (const column of await page.getByRole("article").all()) {
    await column.frameLocator("iframe").getByText("Pay $").waitFor();
    await column.getByText("theme.css").click();
  }
  await page.waitForFunction(() => !document.querySelector(".spin, .loading"));
  await page.screenshot({ path: "docs/compare.png" });
} finally {
  await browser?.close();
  await server.close();
}
