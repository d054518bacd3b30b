import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { addUser } from "./support/accounts.js";
import { startDashboard } from "./support/dashboard.js";
import { serveRepo } from "./support/git-server.js";
import { busyboxLayer } from "./support/oci-layers.js";
import { ociArchive, writeLayout } from "./support/oci-layout.js";
import { startRegistry } from "./support/registry.js";
import { eventually, sh } from "./support/server.js";

const hostile = "<img src=x onerror=alert(1)>\u202e";
const spelled = "<img src=x onerror=alert(1)><U+202E>";

let dir;
let layout;
let registry;
let box;
let repo;
const env = {};
beforeAll(async () => {
  dir = mkdtempSync(join(tmpdir(), "coppice-dashboard-images-"));
  layout = writeLayout(join(dir, "layout"), { layers: [busyboxLayer()], User: "dev" });
  registry = await startRegistry();
  await registry.push(layout.dir, "team/box:1");
  box = `${registry.host}/team/box:1`;
  const devcontainer = { image: box, privileged: true, [hostile]: 1 };
  repo = await serveRepo({
    ".devcontainer.json": JSON.stringify({ ...devcontainer, postCreateCommand: "echo made > made.txt" }),
  });
  repo.git("switch", "--quiet", "--create", "broken");
  const failing = "echo half-way; until [ -e /tmp/go ]; do sleep 0.1; done; exit 3";
  writeFileSync(join(repo.dir, ".devcontainer.json"), JSON.stringify({ ...devcontainer, postCreateCommand: failing }));
  repo.git("commit", "--quiet", "--all", "--message=Break");
  repo.git("switch", "--quiet", "main");
  env.COPPICE_EGRESS_ALLOW = repo.allow;
});

const dashboard = startDashboard({ env });
const { review, expectErrors } = dashboard;
afterAll(async () => {
  await Promise.all([registry.close(), repo.close()]);
  rmSync(dir, { recursive: true });
});

const button = (name, within = dashboard.page) => within.getByRole("button", { name, exact: true });
const dialog = () => dashboard.page.getByRole("dialog");
const field = (label) => dialog().getByLabel(label, { exact: true });
const refusal = (text) => dialog().getByRole("alert").getByText(text).waitFor();
const table = (name) => dashboard.page.getByRole("table", { name });
const report = () => dashboard.page.getByRole("region", { name: "How it was set up" });
const go = (name) => dashboard.page.getByRole("navigation", { name: "Main" }).getByText(name).click();
const opened = (name) => dashboard.page.getByRole("heading", { name, exact: true }).waitFor();
const imageNames = async () => (await dashboard.server.client.images.list()).map(({ name }) => name);

async function submit(verb) {
  await button(verb, dialog()).click();
  await dialog().waitFor({ state: "detached" });
}

/** The registry with no password. If it `stalls`, it sends only the first half of the layer. */
async function publicRegistry({ stalls = false } = {}) {
  const front = { host: "", held: 0 };
  const server = createServer(({ url, method, headers }, response) => {
    const auth = `${registry.username}:${registry.password}`;
    request(`http://${registry.host}${url}`, { method, headers, auth }, async (answer) => {
      const body = Buffer.concat(await answer.toArray());
      response.writeHead(answer.statusCode, answer.headers);
      if (!stalls || !url.endsWith(layout.images[0].layers[0])) return response.end(body);
      front.held++;
      response.on("close", () => front.held--).write(body.subarray(0, body.length / 2));
    }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  front.host = `127.0.0.1:${server.address().port}`;
  return front;
}

test("a pull shows how far it is, and Cancel ends it with nothing stored", async () => {
  const stalling = await publicRegistry({ stalls: true });
  await go("Images");
  await dashboard.page.getByText("No templates yet").waitFor();
  await button("Pull an image").click();
  await field("Reference").fill(`${stalling.host}/team/box:1`);
  await button("Pull").click();
  const bar = dialog().getByRole("progressbar");
  const share = () => bar.evaluate(({ position }) => position);
  await eventually(async () => expect(await share()).toBeGreaterThan(0.4));
  expect(await share()).toBeLessThan(0.8);
  await review("images-pull");
  expect(stalling.held).toBe(1);
  await button("Cancel").click();
  await eventually(() => expect(stalling.held).toBe(0));
  expect(await imageNames()).toEqual([]);
});

test("a private image is refused with the remedy, and then pulled with a login", async () => {
  await button("Pull an image").click();
  await field("Reference").fill(box);
  await button("Pull").click();
  await refusal("A private image needs a user name");
  await field("User name").fill(registry.username);
  await field("Password or token").fill(registry.password);
  await submit("Pull");
  const row = await table("Your images").getByRole("row", { name: box }).innerText();
  expect(row).toContain(layout.digest.slice(0, 19));
  expect(row).toMatch(/MiB\s+dev\s+just now/);
});

test("an archive is imported from a file, and the image removed", async () => {
  await button("Import").click();
  await field("Archive").setInputFiles(ociArchive(layout.dir, join(dir, "box.tar")));
  await field("Name").fill("saved:1");
  await submit("Import");
  expect(await imageNames()).toContain("saved:1");
  await button("Remove: saved:1").click();
  await submit("Remove");
  expect(await imageNames()).toEqual([box]);
});

test("a workspace is made on an image, and its page names the image and the user", async () => {
  await button(`Create workspace: ${box}`).click();
  await field("Name").fill("boxed");
  await submit("Create");
  await opened("boxed");
  expect(await dashboard.page.locator(".page-top").innerText()).toMatch(new RegExp(`on ${box}\\s+· as dev`));
});

test("a template that holds a secret is shared only when that is asked for after the refusal", async () => {
  const { client } = dashboard.server;
  expectErrors(/status of 409/);
  await client.secrets.add({ name: "TOKEN", value: "a-long-secret-value", written: true });
  await sh(client.workspace("boxed"), "echo a-long-secret-value > ~/kept");
  await button("Save as template").click();
  await field("Name").fill("base");
  await field("Description").fill(hostile);
  await submit("Save");
  await dashboard.page.getByText("Snapshot for the template base").waitFor();

  await go("Images");
  await button("Share: base").click();
  expect(await dialog().getByRole("checkbox").count()).toBe(0);
  await button("Share").click();
  await refusal("The value of the secret TOKEN");
  await dialog().getByLabel("Share it anyway").check();
  await submit("Share");
  expect(await client.templates.list()).toMatchObject([{ name: "base", shared: true }]);
});

test("a shared template that is replaced stays shared, which the form shows first", async () => {
  const { client } = dashboard.server;
  expectErrors(/status of 409/);
  await client.create({ name: "successor" });
  await client.templates.save("team", "successor", { shared: true, description: "Ours" });
  await dashboard.page.goto("/workspaces/successor");
  await button("Save as template").click();
  await field("Name").fill("team");
  await button("Save").click();
  await dialog().getByLabel("Replace the template team").check();
  const wasTicked = await dialog().getByLabel("Share it with every account").isChecked();
  await submit("Save");
  expect(await client.templates.remove("team")).toMatchObject({ shared: true, description: "Ours" });
  expect(wasTicked).toBe(true);
  await client.workspace("successor").delete();
  await go("Images");
});

async function createFromRepo(name, ref = "") {
  await go("Workspaces");
  await button("New workspace").click();
  await field("Name").fill(name);
  await field("Repository").fill(repo.url);
  await field("Branch, tag or commit").fill(ref);
}

test("a dev container is followed, and each key that had no effect is named", async () => {
  await createFromRepo("app");
  await submit("Create");
  const said = await report().innerText();
  expect(said).toContain("Not supported: privileged.");
  expect(said).toContain(`Not supported: ${spelled}.`);
  await dashboard.page.getByText(`Began the set-up of .devcontainer.json, on the image ${box}`).waitFor();
});

test("an image that is typed is pulled, and a dev container can be left aside", async () => {
  const image = `${(await publicRegistry()).host}/team/box:1`;
  await createFromRepo("bare");
  await button("Image", dialog()).click();
  await field("Image").fill(image);
  await field("Leave its dev container aside").check();
  await submit("Create");
  const status = await dashboard.server.client.workspace("bare").status();
  expect(status).toMatchObject({ image: { name: image }, devcontainer: null });
});

test("a set-up shows its output, and one that fails leads to its workspace, which says so", async () => {
  const { page, server } = dashboard;
  await createFromRepo("broken", "broken");
  await button("Create").click();
  await dialog().getByText("half-way").waitFor();
  await review("images-create");
  await sh(server.client.workspace("broken"), "touch /tmp/go");
  await opened("broken");
  expect(await report().innerText()).toMatch(/exists, but is not set up.*Not supported: privileged/s);
  await review("images-failed");
  await button("Dismiss", report()).click();
  await page.getByText("has not finished").waitFor();
});

test("own, shared and cached templates are told apart, and another account's is created from", async () => {
  const { page, server } = dashboard;
  const { client } = await addUser(server, "other");
  await client.create({ name: "theirs" });
  await client.templates.save("tools", "theirs", { shared: true, description: hostile });
  await go("Images");
  await table("Shared by others").getByText(spelled).waitFor();
  expect(await table("Shared by others").getByRole("button").allInnerTexts()).toEqual(["Create workspace"]);
  await table("Cached dev container set-ups").getByText("The set-up of app").waitFor();
  await review("images");
  await button("Unshare: base").click();
  await button("Share: base").waitFor();
  expect((await client.templates.list()).map(({ name }) => name)).toEqual(["tools"]);
  await button("Create workspace: other/tools").click();
  await submit("Create");
  await page.getByText("From the template other/tools.").waitFor();
});

test("a viewer sees the lists, and no control", async () => {
  const { key } = await dashboard.server.client.keys.create({ role: "viewer" });
  const { page } = dashboard;
  await page.route("/signin/token", async (route) => {
    const response = await route.fetch();
    await route.fulfill({ response, json: { ...(await response.json()), token: key } });
  });
  await page.goto("/");
  await go("Images");
  await table("Shared by others").getByText("other/tools").waitFor();
  expect(await page.locator("main").getByRole("button").count()).toBe(0);
});

test("the page opens by its URL", async () => {
  expect((await dashboard.page.goto("/images")).status()).toBe(200);
  await table("Your images").waitFor();
});
