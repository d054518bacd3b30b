import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { shellWords } from "../src/contract/wording.js";
import { createFromTree, pushTree, SetupFailed } from "../src/sdk/index.js";
import { addUser } from "./support/accounts.js";
import { serveRepo } from "./support/git-server.js";
import { connectStdio } from "./support/mcp.js";
import { busyboxLayer } from "./support/oci-layers.js";
import { ociArchive, writeLayout } from "./support/oci-layout.js";
import { project } from "./support/projects.js";
import { visit } from "./support/rest.js";
import { eventually, inMode, sh, startServer } from "./support/server.js";

/** With `%` for the dollar sign, which a template literal or the linter would take for its own. */
const json = (value) => JSON.stringify(value, null, 2).replaceAll("%", "$");
const file = ".devcontainer/devcontainer.json";

inMode("root", "a dev container", () => {
  const scratch = mkdtempSync(join(tmpdir(), "coppice-devcontainer-"));
  let server;
  let client;
  let repo;
  const bringImage = (mark) => {
    const Labels = {
      "devcontainer.metadata": json([{ onCreateCommand: "echo label >>~/order", entrypoint: "/init" }]),
    };
    const { dir } = writeLayout(join(scratch, mark), {
      layers: [busyboxLayer(), [{ path: "mark", content: mark }]],
      Env: ["PATH=/bin"],
      Labels,
    });
    return client.images.import(readFileSync(ociArchive(dir, join(scratch, "image.tar"))), "box");
  };
  const treeWith = (config) => {
    const tree = project(server, "git init -q; mkdir .devcontainer");
    writeFileSync(join(tree.dir, file), typeof config === "string" ? config : json(config));
    tree.run("git add .; git commit -qm First");
    return tree;
  };

  beforeAll(async () => {
    repo = await serveRepo({
      [file]: json({
        image: "box",
        remoteUser: "dev",
        containerEnv: { FOLDER: "%{containerWorkspaceFolder}", TOKEN: "%{localEnv:MY_TOKEN:none}" },
        remoteEnv: { PATH: "%{containerEnv:PATH}:/extra" },
        forwardPorts: [8080],
        onCreateCommand: "echo string $(id -un) $PWD >>~/order; cat /proc/sys/kernel/random/uuid >~/run",
        updateContentCommand: ["sh", "-c", 'echo array "$0" >>~/order', "$HOME;"],
        // Each waits for the other, so they end only if they run at once.
        postCreateCommand: {
          one: "touch /tmp/one; until [ -e /tmp/two ]; do sleep 0.02; done; echo object >>~/order",
          two: ["sh", "-c", "touch /tmp/two; until [ -e /tmp/one ]; do sleep 0.02; done"],
        },
        postStartCommand: "echo start >>~/order; (sleep 0.3; httpd -p 8080) &",
        postAttachCommand: "echo attach >>~/order",
      }),
      "index.html": "first",
    });
    server = await startServer({ env: { COPPICE_EGRESS_ALLOW: repo.allow } });
    ({ client } = server);
    await bringImage("one");
  });
  afterAll(async () => {
    await server?.close();
    await repo?.close();
    rmSync(scratch, { recursive: true });
  });

  const page = async (url) => (await visit(url, { headers: { "x-coppice-token": server.token } })).body;
  const order = (workspace) => sh(workspace, "cat ~/order");

  test("gives a clone its image, user, variables, commands in their order and links", async () => {
    const { code, stdout } = await server.cli(["create", "app", "--repo", repo.url, "--json"], {
      env: { MY_TOKEN: "not asked for" },
    });
    expect(code, stdout).toBe(0);
    const { setup } = JSON.parse(stdout);
    expect(setup).toMatchObject({ image: "box:latest", user: "dev", devcontainer: file, cached: false });
    expect(setup.unsupported.map(({ key }) => key)).toEqual(["entrypoint, in the image's label"]);
    const app = client.workspace("app");
    expect(await order(app)).toBe("label\nstring dev /workspaces/repo\narray $HOME;\nobject\nstart\nattach");
    expect(await sh(app, "echo $PWD $FOLDER $TOKEN $PATH")).toBe("/home/dev/work /workspaces/repo none /bin:/extra");
    expect(await page(setup.links[0].url)).toBe("first");
    expect((await app.status()).devcontainer).toEqual({ file, ready: true });
  });

  test("runs postStartCommand at each start, which a visitor waits for, and postAttachCommand at each terminal", async () => {
    const fork = await client.workspace("app").fork();
    expect(await page((await fork.expose(8080)).url)).toBe("first");
    await sh(fork, ": >~/order");
    await fork.terminals.open({ cols: 80, rows: 24 });
    await eventually(async () => expect(await order(fork)).toBe("attach"));
  });

  test("the second create from a commit is a fork, and any other input runs the commands again", async () => {
    const runOf = (workspace) => sh(workspace, "cat ~/run");
    const first = await runOf(client.workspace("app"));
    const again = await client.create({ repo: repo.url });
    expect(again.lastSetup).toMatchObject({ cached: true, unsupported: [expect.anything()] });
    expect(await again.jobs()).toEqual([]);
    expect(await page(again.lastSetup.links[0].url)).toBe("first");
    expect(await runOf(again)).toBe(first);

    const isFresh = async (options = {}) => !(await client.create({ repo: repo.url, ...options })).lastSetup.cached;
    expect(await isFresh({ localEnv: { MY_TOKEN: "t" } })).toBe(true);
    expect(await isFresh({ cache: false })).toBe(true);
    await bringImage("two");
    expect(await isFresh()).toBe(true);
    repo.git("commit", "--quiet", "--allow-empty", "--message=Next");
    expect([await isFresh(), await isFresh()]).toEqual([true, false]);

    const other = await addUser(server, "other");
    expect(await other.client.templates.list()).toEqual([]);
    expect((await client.templates.list()).filter(({ cache }) => cache)).toHaveLength(3);
  });

  test("of a working tree is cached by its files, and gets the variables that the user names, which no one else does", async () => {
    const tree = treeWith({
      image: "box",
      containerEnv: { TOKEN: "%{localEnv:MY_TOKEN}" },
      postCreateCommand: "touch ~/made",
    });
    const create = async (name) =>
      (
        await server.cli(["create", name, "--from", tree.dir, "--local-env", "MY_TOKEN"], {
          env: { MY_TOKEN: "personal" },
        })
      ).stderr;
    expect(await create("tree")).toMatch(/says\.\n.*variables of your machine: MY_TOKEN/s);
    expect(await create("tree-again")).toContain("from the cache");
    expect(await sh(client.workspace("tree-again"), "ls ~/made; echo $TOKEN")).toBe("/root/made\npersonal");
    tree.run("echo dirty >file");
    expect(await create("tree-dirty")).not.toContain("from the cache");

    await client.templates.save("tree", "tree", { shared: true });
    const { client: theirs } = await addUser(server, "colleague");
    expect(await sh(await theirs.create({ template: "tree" }), 'ls ~/made; echo "[$TOKEN]"')).toBe("/root/made\n[]");
  });

  test.each([
    ["nobody can be asked", undefined, "[]"],
    ["the user presses Enter", "\n", "[]"],
    ["the user says yes", "y\n", "[personal]"],
  ])("gets a variable that its file names only with consent: %s", async (_, typed, expected) => {
    const { dir } = treeWith({ image: "box", containerEnv: { TOKEN: "%{localEnv:MY_TOKEN}" } });
    const name = `consent-${typed?.length}`;
    const words = ["create", name, "--from", dir];
    if (typed) {
      const { command, args, env, cwd } = server.command(words);
      const line = shellWords([command, ...args]);
      const terminal = spawn("script", ["-qec", line, "/dev/null"], { cwd, env: { ...env, MY_TOKEN: "personal" } });
      const closed = once(terminal, "close");
      let shown = "";
      terminal.stdout.on("data", (data) => (shown += data));
      await eventually(() => expect(shown).toMatch(/yours: MY_TOKEN.*\[y\/N\]/s));
      terminal.stdin.write(typed);
      await closed;
    } else expect((await server.cli(words, { env: { MY_TOKEN: "personal" } })).stderr).toContain("--local-env");
    expect(await sh(client.workspace(name), 'echo "[$TOKEN]"')).toBe(expected);
  });

  test("is not cached with what someone else has done in the workspace meanwhile", async () => {
    const { dir } = treeWith({ image: "box", postCreateCommand: "until [ -e /tmp/go ]; do sleep 0.02; done" });
    const cached = await client.templates.list();
    const creating = createFromTree(client, { name: "touched", dir });
    const newest = async () => (await client.workspace("touched").jobs())[0].argv.join(" ");
    await eventually(async () => expect(await newest()).toContain("/tmp/go"));
    await sh(client.workspace("touched"), "touch /tmp/go");
    await creating;

    const code = { source: "a claim" };
    const edited = await client.create({ code });
    await pushTree(edited, { dir: treeWith({ image: "box" }).dir });
    await edited.files.write("extra", "not of that source");
    await edited.setUp({ code });
    expect(await client.templates.list()).toEqual(cached);
  });

  test("says so if git ignores it", async () => {
    const { dir } = project(server, "git init -q; echo .devcontainer.json >.gitignore; echo {} >.devcontainer.json");
    expect((await createFromTree(client, { dir })).workspace.lastSetup.notes.join()).toContain("since git ignores it");
  });

  test("names each key that it does not follow, and nothing of it acts on the host", async () => {
    const witness = join(scratch, "witness");
    mkdirSync(join(scratch, "private"));
    const { dir } = treeWith({
      build: { dockerfile: "Dockerfile" },
      features: { "ghcr.io/devcontainers/features/go:1": {} },
      dockerComposeFile: "compose.yml",
      initializeCommand: `touch ${witness}`,
      mounts: [`source=${scratch}/private,target=/mounted,type=bind`],
      privileged: true,
      remoteUser: "vscode",
      remoteEnv: { SECRET: "%{localEnv:PATH}" },
      postCreateCommand: "touch ~/made",
    });
    const mcp = await connectStdio(server);
    const { text } = await mcp.call("push_code", { environment: "odd", path: dir }).finally(mcp.close);
    for (const key of [
      "build",
      "features",
      "dockerComposeFile",
      "initializeCommand",
      "mounts",
      "privileged",
      "remoteUser",
    ])
      expect(text).toMatch(new RegExp(`^Not supported: ${key}\\. \\S`, "m"));
    expect(existsSync(witness)).toBe(false);
    expect(
      await sh(client.workspace("odd"), 'ls ~/made; [ ! -e /mounted ]; ! mknod /disk b 254 0; echo "[$SECRET]"'),
    ).toBe("/root/made\n[]");
  });

  test("that is broken is refused with its line before there is a workspace, and can be left aside", async () => {
    const { dir } = treeWith('{\r\n  // ours\r\n  "image": "box"\r\n  "remoteUser": "dev"\r\n}');
    const { code, stderr } = await server.cli(["create", "broken", "--from", dir]);
    expect([code, stderr]).toEqual([1, expect.stringContaining(`${file}: It is not valid JSON at line 4`)]);
    expect(await server.cli(["create", "broken", "--from", dir, "--no-devcontainer"])).toMatchObject({ code: 0 });

    const broken = client.workspace("broken");
    await expect(broken.setUp()).rejects.toThrow("at line 4");
    await broken.files.edit(file, '"box"', '"box",');
    expect(await broken.setUp()).toMatchObject({ image: "box:latest", user: "dev" });
  });

  test("whose command fails stops there, says why, caches nothing, and can be run again", async () => {
    const { dir } = treeWith({ image: "box" });
    const chosen = {
      image: "box",
      onCreateCommand: "cat /tmp/needed",
      postCreateCommand: "touch /tmp/%{localEnv:NAME}",
    };
    writeFileSync(join(dir, "chosen.json"), json(chosen));
    const cached = await client.templates.list();
    const error = await createFromTree(client, {
      name: "failing",
      dir,
      devcontainer: "chosen.json",
      localEnv: { NAME: "later" },
    }).catch((error) => error);
    expect(error).toBeInstanceOf(SetupFailed);
    expect(error.message).toMatch(
      /failing exists.*onCreateCommand failed \(exit 1\).*can't open '.tmp.needed'.*coppice setup failing/s,
    );
    expect((await error.workspace.status()).devcontainer.ready).toBe(false);
    await sh(error.workspace, "[ ! -e /tmp/later ]; touch /tmp/needed");
    await client.images.remove("box");
    expect(await server.cli(["setup", "failing"])).toMatchObject({ code: 0 });
    await sh(error.workspace, "[ -e /tmp/later ]");
    expect(await client.templates.list()).toEqual(cached);
    await expect(error.workspace.setUp({ image: "host" })).rejects.toThrow(/^setup_too_late/);
  });
});
