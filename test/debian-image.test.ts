import { cpSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { debianImage, noDebianImage } from "./support/debian-image.js";
import { project } from "./support/projects.js";
import { startRegistry } from "./support/registry.js";
import { visit } from "./support/rest.js";
import { cannotRun, inMode, sh, userId } from "./support/server.js";
import { startWithSubordinateIds } from "./support/subordinate.js";

// As the harder case: root's server takes the same steps, with a range of its own.
inMode("root", "Debian from a registry, on the server of a normal user with subordinate ids", () => {
  if (!debianImage) return cannotRun(noDebianImage);
  let server;
  let registry;
  let image;
  beforeAll(async () => {
    [server, registry] = await Promise.all([startWithSubordinateIds(), startRegistry()]);
    await registry.push(debianImage, "debian:test");
    image = `${registry.host}/debian:test`;
  });
  afterAll(() => Promise.all([server?.close(), registry?.close()]));

  test("a Node API with PostgreSQL comes up from one create, and five forks serve five databases at five links", async () => {
    const { client } = server;
    const auth = btoa(`${registry.username}:${registry.password}`);
    const tree = project(
      server,
      `mkdir ~/.docker; echo '{"auths":{"${registry.host}":{"auth":"${auth}"}}}' >~/.docker/config.json`,
    );
    cpSync("test/fixtures/shop", tree.dir, { recursive: true });
    tree.run("git init -q; git add .; git commit -qm First");
    tree.run(`chown -R ${userId}:${userId} . ~/.docker`);
    // A login goes only with an image that the user has named.
    expect(await server.cli(["image", "pull", image])).toMatchObject({ code: 0 });
    const { code, stdout } = await server.cli(
      ["create", "shop", "--from", tree.dir, "--local-env", "SHOP_IMAGE", "--json"],
      {
        env: { SHOP_IMAGE: image },
      },
    );
    expect(code, stdout).toBe(0);
    const items = async (url, query = "") =>
      (await visit(url + query, { headers: { "x-coppice-token": server.token } })).body.trim();
    const [{ url }] = JSON.parse(stdout).setup.links;
    expect(await items(url, "?add=before")).toBe("before,seed");

    const forks = await client.workspace("shop").forkMany(5);
    const links = await Promise.all(forks.map(async (fork) => (await fork.expose(3000)).url));
    await Promise.all(links.map((link, index) => items(link, `?add=own-${index}`)));
    expect(await Promise.all([...links, url].map((link) => items(link)))).toEqual([
      ...links.map((_, index) => `before,own-${index},seed`),
      "before,seed",
    ]);

    await forks[0].files.write("notes.txt", "the winner\n");
    await forks[0].pause();
    expect(await server.cli(["pull", "shop-1", tree.dir, "--apply"])).toMatchObject({ code: 0 });
    expect(tree.run("cat notes.txt")).toBe("the winner");
    expect(await items(links[0])).toBe("before,own-0,seed");
  }, 300_000);

  test("packages install, with their own users, and a login shell keeps the PATH", async () => {
    const workspace = await server.client.create({ image });
    await sh(workspace, "apt-get update; apt-get install -y --no-install-recommends memcached");
    const fork = await workspace.fork();
    const { stdout } = await fork.run(
      ["sh", "-lc", 'id -un; memcached -V; [ "$PATH" = "$COPPICE_PATH" ] && echo kept'],
      { user: "memcache" },
    );
    expect(stdout).toMatch(/^memcache\nmemcached \d.*\nkept\n$/);
  }, 300_000);
});
