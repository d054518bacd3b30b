import { expect, onTestFinished, test } from "vitest";
import { launchBrowser } from "./support/browser.js";
import { serveRepo } from "./support/git-server.js";
import { connectStdio, shell } from "./support/mcp.js";
import { eventually, inMode, startServer } from "./support/server.js";
import { viteApp } from "./support/vite-app.js";

// The harder mode: overlayfs cannot rename a lower layer's directory for a normal user.
inMode("user", "the main job", () => {
  test("an agent clones an app, installs once, forks it twenty times, and shows one fork at a link", async () => {
    const repo = await serveRepo(viteApp);
    onTestFinished(() => repo.close());
    const server = await startServer({ as: "user", env: { COPPICE_EGRESS_ALLOW: repo.allow } });
    onTestFinished(() => server.close());
    const agent = await connectStdio(server);
    onTestFinished(() => agent.close());
    const call = async (tool, args) => {
      const { text, isError } = await agent.call(tool, args);
      expect(isError, text).toBe(false);
      return text;
    };
    const run = async (environment, script) => {
      const text = await call("run_command", { environment, argv: shell(script) });
      expect(text).toMatch(/^exit code 0 /);
      return text;
    };

    await call("create_environment", { name: "app", repo: repo.url });
    expect(await run("app", "npm ci")).toMatch(/added \d+ packages/);
    await call("pause_environment", { environment: "app" });
    await server.kill("SIGTERM");
    await server.start();
    expect(await run("app", "npm run build")).toContain("built in");

    const forks = Array.from({ length: 20 }, (_, index) => `app-${index + 1}`);
    await call("checkpoint_environment", { environment: "app", count: 20 });
    await Promise.all(forks.map((fork) => run(fork, `sed -i s/original/${fork}/ src/app.jsx; touch from-${fork}`)));
    for (const fork of forks) {
      const seen = await run(fork, "cat src/app.jsx; ls from-*");
      expect(seen.match(/app-\d+/g)).toEqual([fork, fork]);
    }
    expect(await run("app", "cat src/app.jsx")).toContain("original");

    await run("app-7", "npm run dev >/tmp/dev.log 2>&1 &");
    const exposed = await eventually(async () => {
      const text = await call("expose_port", { environment: "app-7", port: 5173 });
      expect(text).toContain("is listening");
      return text;
    });

    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    await page.goto(JSON.parse((await server.cli(["open", "--json"])).stdout).url);
    const connected = page.waitForEvent("console", (message) => message.text().includes("[vite] connected"));
    await page.goto(exposed.split("\n")[0]);
    expect(await page.textContent("h1")).toBe("app-7");

    await connected;
    await page.evaluate("window.neverReloaded = true");
    await run("app-7", "sed -i s/app-7/edited/ src/app.jsx");
    await page.getByText("edited").waitFor();
    expect(await page.evaluate("window.neverReloaded")).toBe(true);
  }, 300_000);
});
