import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import {
  createReadStream,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { addUser, allKeptBy, clientWith } from "./support/accounts.js";
import { connectStdio } from "./support/mcp.js";
import { busyboxLayer, muslLayer, muslLoader } from "./support/oci-layers.js";
import {
  dockerArchive,
  hostArchitecture,
  ociArchive,
  opaque,
  otherArchitecture,
  whiteout,
  writeLayout,
} from "./support/oci-layout.js";
import { project } from "./support/projects.js";
import { startRegistry } from "./support/registry.js";
import { eventually, inMode, sh, startServer } from "./support/server.js";
import { hasOneUser } from "./support/subordinate.js";

const scratch = mkdtempSync(join(tmpdir(), "coppice-images-"));
const layout = (image) => writeLayout(mkdtempSync(join(scratch, "layout-")), image);
const marked = (mark) => [{ path: "mark", content: mark }];
let registry;
let credentials;

async function publish(name, image) {
  const written = layout(image);
  await registry.push(written.dir, name);
  return { ...written, ref: `${registry.host}/${name}` };
}

const layered = () => ({
  layers: [
    busyboxLayer(),
    ["app/", "app/gone", "app/kept", "cache/", "cache/old", "usr/", "usr/share/", "usr/share/gone"].map((path) => ({
      path,
      content: path.endsWith("/") ? "" : path,
    })),
    [whiteout("app/gone"), whiteout("usr/share/gone"), opaque("cache"), { path: "cache/new", uid: 1000, gid: 1000 }],
  ],
  Env: ["PATH=/opt/tool/bin:/bin", "GREETING=a=b c", "https_proxy=http://build-proxy.invalid"],
  User: "dev",
  WorkingDir: "/app",
});

beforeAll(async () => {
  registry = await startRegistry();
  credentials = { username: registry.username, password: registry.password };
});
afterAll(async () => {
  await registry?.close();
  rmSync(scratch, { recursive: true });
});

const onDisk = ({ home }, dir) => readdirSync(join(home, "disk", dir));
const imageLayers = (server) => onDisk(server, "layers").filter((name) => name.startsWith("oci"));

inMode("root", "images", () => {
  let server;
  let client;
  let app;
  beforeAll(async () => {
    server = await startServer();
    ({ client } = server);
    app = await publish("team/app:1", layered());
  });
  afterAll(() => server?.close());

  /** Resolves to the refusal, having checked that nothing of the attempt is left. */
  async function refused(attempt) {
    const state = async () => [
      await client.images.list(),
      imageLayers(server),
      onDisk(server, "drafts"),
      onDisk(server, "scratch"),
    ];
    const before = await state();
    const error = await attempt().then(
      () => expect.unreachable("It was not refused."),
      (error) => error,
    );
    await eventually(async () => expect(await state()).toEqual(before));
    return error;
  }

  test("a pull logs in as Docker would, by its file or its helper, and keeps no password", async () => {
    const denied = await server.cli(["image", "pull", app.ref]);
    expect(denied.stderr).toMatch(/registry_refused: The registry wants other credentials.*\n.*docker login/);

    const DOCKER_CONFIG = mkdtempSync(join(scratch, "docker-"));
    const auth = btoa(`${registry.username}:${registry.password}`);
    writeFileSync(
      join(DOCKER_CONFIG, "config.json"),
      `\uFEFF{"auths": {"http://${registry.host}/v2/": {"auth": "${auth}"},}}\r\n`,
    );
    const pulled = await server.cli(["image", "pull", app.ref, "--json"], { env: { DOCKER_CONFIG } });
    expect(JSON.parse(pulled.stdout).image).toMatchObject({
      name: app.ref,
      digest: app.digest,
      user: "dev",
      workdir: "/app",
    });

    writeFileSync(join(DOCKER_CONFIG, "config.json"), JSON.stringify({ credHelpers: { [registry.host]: "test" } }));
    const answer = JSON.stringify({ Username: registry.username, Secret: registry.password });
    writeFileSync(
      join(DOCKER_CONFIG, "docker-credential-test"),
      `#!/bin/sh\n[ "$(cat)" = ${registry.host} ] && echo '${answer}'`,
      { mode: 0o755 },
    );
    registry.log = "";
    const again = await server.cli(["image", "pull", app.ref], {
      env: { DOCKER_CONFIG, PATH: `${DOCKER_CONFIG}:${process.env.PATH}` },
    });
    expect(again).toMatchObject({ code: 0, stdout: `${app.ref}\n` });
    expect(registry.log).not.toContain(app.images[0].layers[0]);
    expect((await server.cli(["image", "list"])).stdout).toContain(app.digest.slice(0, 19));
    expect(allKeptBy(server)).not.toMatch(new RegExp(`${registry.password}|${auth}`));
  });

  test("a workspace has the layers with their whiteouts applied, and the image's ENV, USER and WORKDIR", async () => {
    const workspace = await client.create({ name: "layered", image: app.ref });
    expect(workspace.lastSetup).toMatchObject({ image: app.ref, user: "dev", home: "/home/dev" });
    expect(
      await sh(
        workspace,
        "echo $(id -un) $HOME $PWD $PATH $GREETING $(ls /app /cache /usr/share) $(stat -c %U /cache/new)",
      ),
    ).toBe("dev /home/dev /app /opt/tool/bin:/bin a=b c /app: kept /cache: new /usr/share: dev");
    expect(await sh(workspace, "echo $https_proxy; cat /etc/resolv.conf")).toMatch(/^http:..127\S+\nnameserver 127/);
    expect((await workspace.run(["sh", "-c", "id -u; echo $HOME"], { user: "root" })).stdout).toBe("0\n/root\n");
    expect(await sh(await client.create({ image: app.ref, user: "0:1000" }), "id -u; id -g")).toBe("0\n1000");
    await expect(client.create({ name: "never", image: app.ref, user: "nobody" })).rejects.toThrow(
      /has no user "nobody"/,
    );
    await expect(client.workspace("never").status()).rejects.toThrow(/workspace_not_found/);

    expect((await server.cli(["shell", "layered"], { input: "echo as-$(id -un); exit\n" })).stdout).toContain("as-dev");

    await client.secrets.add({ name: "KEY", value: "written-value", kind: "written", file: "~/.config/key" });
    await client.secrets.grant("KEY", "layered");
    expect(await sh(workspace, "wc -c <~/.config/key; touch ~/.config/own")).toBe("13");
  });

  test("it stays on its digest when the tag moves, the name is removed and the server restarts", async () => {
    const first = await publish("moving:latest", { layers: [busyboxLayer(), marked("first")] });
    await client.images.pull(first.ref, { credentials });
    const old = await client.create({ image: first.ref });
    await sh(old, "echo own >/file");
    await publish("moving:latest", { layers: [busyboxLayer(), marked("second")] });
    const steps = [];
    await client.images.pull(first.ref, { credentials, onProgress: (step) => steps.push(step) });
    const last = steps.findLast((step) => step.total_bytes);
    expect(last.done_bytes).toBe(last.total_bytes);
    const fresh = await client.create({ image: first.ref });
    expect(await sh(fresh, "cat /mark")).toBe("second");

    const stored = imageLayers(server).length;
    await client.images.remove(first.ref);
    await server.kill();
    await server.start();
    expect(await sh(client.workspace("layered"), "id -un")).toBe("dev");
    const fork = await old.fork();
    expect(await sh(fork, "cat /mark /file")).toBe("firstown");
    expect((await fork.status()).image).toEqual({ name: first.ref, fingerprint: first.digest, changed: false });
    expect((await client.fsck()).findings).toEqual([]);
    for (const each of [old, fork, fresh]) await each.delete();
    expect(imageLayers(server)).toHaveLength(stored - 2);
  });

  test("of an index it takes this machine's image, and one for another CPU is refused by name", async () => {
    const of = (architecture) => ({ layers: [busyboxLayer(), marked(architecture)], architecture });
    const both = await publish("multi:both", [of(otherArchitecture), of(hostArchitecture)]);
    const pinned = `${registry.host}/multi@${both.digest}`;
    expect((await client.images.pull(pinned, { credentials })).digest).toBe(both.digest);
    expect(await sh(await client.create({ image: pinned }), "cat /mark")).toBe(hostArchitecture);
    for (const [tag, image] of Object.entries({ index: [of(otherArchitecture)], single: of(otherArchitecture) })) {
      const { ref } = await publish(`multi:${tag}`, image);
      const { message } = await refused(() => client.images.pull(ref, { credentials }));
      expect(message).toContain(`image_wrong_platform: ${ref} is for linux/${otherArchitecture}, and the server's`);
    }
  });

  test("a wrong digest, a cut download, a refusal and a silent registry each get their cause, and leave nothing", async () => {
    const pull = (ref, given = credentials) => refused(() => client.images.pull(ref, { credentials: given }));
    const { ref, images, digest } = await publish("bad:1", {
      layers: [[{ path: "f", content: "x".repeat(5000) }]],
      gzip: false,
    });
    const blob = registry.blobFile(images[0].layers[0]);
    writeFileSync(blob, readFileSync(blob, "latin1").replace("xxx", "yyy"), "latin1");
    expect((await pull(ref)).message).toMatch(/^image_damaged: A digest is wrong/);
    truncateSync(blob, 2000);
    expect((await pull(ref)).message).toMatch(/^image_damaged: (The data was cut short|A digest is wrong)/);
    writeFileSync(registry.blobFile(digest), `${readFileSync(registry.blobFile(digest))} `);
    expect((await pull(`${registry.host}/bad@${digest}`)).message).toMatch(/^image_damaged: A digest is wrong/);
    expect((await pull(`${registry.host}/bad:2`)).message).toMatch(/^registry_refused: The registry has no such image/);
    expect((await pull(app.ref, { ...credentials, password: "wrong" })).message).toMatch(/wants other credentials/);
    const closed = await startRegistry();
    await closed.close();
    expect((await pull(`${closed.host}/any`)).message).toMatch(/^registry_unreachable: The registry does not answer/);
    expect((await pull("Not/A Name")).code).toBe("invalid_image");
  });

  test("archives of both kinds import, compressed too, and the same layers are stored once", async () => {
    const stored = imageLayers(server);
    const docker = dockerArchive(app.dir, join(scratch, "docker.tar"));
    execFileSync("gzip", ["-1", docker]);
    const zstd = mkdtempSync(join(scratch, "zstd-"));
    execFileSync("skopeo", [
      "--insecure-policy",
      "copy",
      "-q",
      "--dest-compress-format=zstd",
      `oci:${app.dir}`,
      `oci:${zstd}:latest`,
    ]);
    expect(await server.cli(["image", "import", `${docker}.gz`, "saved"])).toMatchObject({
      code: 0,
      stdout: "saved:latest\n",
    });
    const other = await addUser(server, "importer");
    await other.client.images.import(createReadStream(ociArchive(zstd, join(scratch, "oci.tar"))), "mine:1");
    expect(imageLayers(server)).toEqual(stored);
    expect(await sh(await other.client.create({ image: "mine:1" }), "echo $GREETING; ls")).toBe("a=b c\nkept");
    expect((await other.client.images.list()).map(({ name }) => name)).toEqual(["mine:1"]);

    const whole = readFileSync(join(scratch, "oci.tar"));
    const cut = await refused(() => client.images.import(whole.subarray(0, whole.length / 2), "cut"));
    expect(cut.message).toMatch(/^image_damaged: The data was cut short/);
    const text = await refused(() => client.images.import(Buffer.from("FROM debian\n".repeat(100)), "text"));
    expect(text.message).toMatch(/neither an OCI archive nor/);
  });

  test("an image that lists layers which it lacks is refused, and so cannot pass for another account's", async () => {
    const { dir, blobFile, digest } = layout(layered());
    const manifest = JSON.parse(readFileSync(blobFile(digest), "utf8"));
    const shorter = JSON.stringify({ ...manifest, layers: manifest.layers.slice(0, -1) });
    const own = `sha256:${createHash("sha256").update(shorter).digest("hex")}`;
    writeFileSync(blobFile(own), shorter);
    const manifests = [{ mediaType: manifest.mediaType, digest: own, size: shorter.length }];
    writeFileSync(join(dir, "index.json"), JSON.stringify({ schemaVersion: 2, manifests }));
    const { client: theirs } = await addUser(server, "guesser");
    const archive = readFileSync(ociArchive(dir, join(scratch, "shorter.tar")));
    expect((await refused(() => theirs.images.import(archive, "guess"))).message).toContain(
      "has 2 layers, and its configuration lists 3",
    );
  });

  test("a collaborator adds a name, and does not take one from another image", async () => {
    const { key } = await client.keys.create({ role: "collaborator" });
    const archive = readFileSync(ociArchive(layout({ layers: [marked("other")] }).dir, join(scratch, "other.tar")));
    const { images } = clientWith(server, key);
    await images.import(archive, "added");
    await expect(images.import(archive, "saved")).rejects.toThrow(/^not_owner/);
  });

  test("only an administrator pulls from the server's own network, and an image counts towards its account's disk", async () => {
    const { client: theirs } = await addUser(server, "member");
    registry.log = "";
    await expect(theirs.images.pull(app.ref, { credentials })).rejects.toThrow(
      /registry_unreachable.*COPPICE_EGRESS_ALLOW/s,
    );
    expect(registry.log).toBe("");
    await client.plans.setLimits("member", { disk_bytes: 4 * 2 ** 20 });
    const bomb = layout({ layers: [[{ path: "zeros", content: Buffer.alloc(8 * 2 ** 20) }]] });
    const error = await refused(() =>
      theirs.images.import(readFileSync(ociArchive(bomb.dir, join(scratch, "bomb.tar"))), "bomb"),
    );
    expect(error.code).toBe("workspace_disk_full");
  });

  test("no archive writes outside its own directory, nor has the server do so", async () => {
    const outside = mkdtempSync(join(scratch, "outside-"));
    mkdirSync(join(outside, "certs"));
    writeFileSync(join(outside, "certs/ca-certificates.crt"), "the host's own");
    const hostile = [
      { path: `../../../../../../../..${outside}/climbed` },
      { path: "way", target: outside },
      { path: "way/followed" },
      { path: "etc/ssl", target: outside },
      { path: "var", target: outside },
      { path: "disk", type: "block", major: 254, minor: 0 },
    ];
    const bring = (layers, name) =>
      client.images.import(readFileSync(ociArchive(layout({ layers }).dir, join(scratch, name))), name);
    await bring([busyboxLayer(), hostile], "hostile");
    const workspace = await client.create({ image: "hostile" });
    expect(await sh(workspace, `[ ! -b /disk ]; ls ${outside}; grep -c "host's own" $SSL_CERT_FILE || :`)).toBe(
      "climbed\nfollowed\n0",
    );
    expect((await refused(() => bring([[{ path: "usr", target: outside }]], "linked"))).message).toMatch(
      /usr is not a directory/,
    );
    expect(readdirSync(outside, { recursive: true }).sort()).toEqual(["certs", "certs/ca-certificates.crt"]);
  });

  test("with musl and no shell, or with no git, commands run and what needs more says what is missing", async () => {
    const { ref } = await publish("musl:1", { layers: [muslLayer()] });
    await client.images.pull(ref, { credentials });
    const bare = await client.create({ image: ref });
    expect(bare.lastSetup.notes.join()).toContain("The image has no shell");
    expect((await bare.run([muslLoader])).stderr).toContain("musl libc");
    await expect(bare.files.read("/etc/hosts")).rejects.toThrow(/program_missing: .* image lacks: sh\./);
    await expect(client.terminal(bare.name, { cols: 80, rows: 24 })).rejects.toThrow(
      /program_missing: .* image lacks: sh\./,
    );

    const { dir } = project(server, "git init -q; echo mine >file; git add .; git commit -qm First");
    const created = await server.cli(["create", "slim", "--from", dir, "--image", app.ref]);
    expect(created.stderr).toContain("The image has no git");
    const slim = client.workspace("slim");
    expect(await sh(slim, "echo $PWD $(cat file); touch new .git/new")).toBe("/home/dev/work mine");
    expect(JSON.stringify(await slim.files.read("file"))).toContain("mine");
    await expect(slim.code.diff()).rejects.toThrow(/Push, pull and diff need .* lacks: git\./);
    await expect(slim.files.search({ pattern: "mine" })).rejects.toThrow(
      /lacks: GNU coreutils, GNU findutils, GNU grep\./,
    );
  });

  test("an export holds only the changes, and imports where the image is", async () => {
    const source = client.workspace("layered");
    await source.run(["sh", "-c", "rm /app/kept; echo new >/usr/share/new"], { user: "root" });
    const file = await buffer(await client.exports.export("layered"));
    expect(file.length).toBeLessThan(20_000);
    const { client: theirs } = await addUser(server, "receiver");
    await expect(theirs.exports.import(file)).rejects.toThrow(`${registry.host}/team/app@${app.digest}`);
    const copy = await client.exports.import(file, { name: "copy" });
    expect(await sh(copy, "echo $(id -un) $(ls /app) $(cat /usr/share/new)")).toBe("dev new");
  });

  test("fsck names a lost image, and a pull brings it back", async () => {
    const before = imageLayers(server);
    const { ref, digest } = await publish("lost:1", { layers: [busyboxLayer(), marked("lost")] });
    await client.images.pull(ref, { credentials });
    const workspace = await client.create({ image: ref });
    const layer = join(
      server.home,
      "disk/layers",
      imageLayers(server).find((name) => !before.includes(name)),
    );
    rmSync(layer, { recursive: true });
    const [finding] = (await client.fsck()).findings;
    expect(finding).toMatchObject({
      kind: "missing_layer",
      workspaces: [{ id: workspace.id }],
      detail: expect.stringContaining(digest),
    });
    await client.images.pull(ref, { credentials });
    expect(existsSync(layer)).toBe(true);
    expect(await sh(workspace, "cat /mark")).toBe("lost");
  });

  test("the emergency stop ends a pull that is under way", async () => {
    const mute = createServer((socket) => socket.on("error", () => {}).resume());
    await once(mute.listen(0, "127.0.0.1"), "listening");
    const pulling = client.images.pull(`127.0.0.1:${mute.address().port}/slow`).catch((error) => error);
    await once(mute, "connection");
    await client.plans.engageEstop();
    try {
      expect(await pulling).toMatchObject({ code: "emergency_stop" });
    } finally {
      await client.plans.liftEstop();
      mute.close();
    }
  });

  test("a private image that only a repository's file names is not pulled with the user's login", async () => {
    const { ref } = await publish("private:1", { layers: [busyboxLayer(), marked("private")] });
    const DOCKER_CONFIG = mkdtempSync(join(scratch, "docker-"));
    writeFileSync(join(DOCKER_CONFIG, "config.json"), JSON.stringify({ auths: { [registry.host]: credentials } }));
    const { dir } = project(server, `echo '{"image": "${ref}"}' >.devcontainer.json`);
    const cli = (...words) => server.cli(words, { env: { DOCKER_CONFIG } });
    expect(await cli("create", "stranger", "--from", dir)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`coppice image pull ${ref}`),
    });
    expect((await client.images.list()).map(({ name }) => name)).not.toContain(ref);
    expect(await cli("setup", "stranger", "--image", ref)).toMatchObject({ code: 0 });
    expect(await sh(client.workspace("stranger"), "cat /mark")).toBe("private");
  });

  test("an agent creates on an image that has to be pulled, and is told whom it runs as", async () => {
    const { ref } = await publish("agent:1", { layers: [busyboxLayer(), marked("agent")], User: "1000" });
    const DOCKER_CONFIG = mkdtempSync(join(scratch, "docker-"));
    writeFileSync(join(DOCKER_CONFIG, "config.json"), JSON.stringify({ auths: { [registry.host]: credentials } }));
    const mcp = await connectStdio(server, { env: { DOCKER_CONFIG } });
    try {
      expect((await mcp.call("create_environment", { name: "agent", image: ref })).text).toContain(
        `on the image ${ref}, and commands run as 1000`,
      );
      expect((await mcp.call("run_command", { environment: "agent", argv: ["cat", "/mark"] })).text).toContain("agent");
      expect((await mcp.call("get_environment", { environment: "agent" })).text).toContain("HOME=/home/dev");
      expect((await mcp.call("list_images")).text).toContain(ref);
    } finally {
      await mcp.close();
    }
  });
});

inMode("user", "images", () => {
  test("an image runs, and with one id says that its user is root", async () => {
    const server = await startServer({ as: "user" });
    try {
      const { ref } = await publish("team/app:2", layered());
      await server.client.images.pull(ref, { credentials });
      const workspace = await server.client.create({ image: ref });
      const isAlone = await hasOneUser(server);
      expect(workspace.lastSetup.notes.join().includes("run as root, not as dev")).toBe(isAlone);
      await sh(workspace, "echo own >~/file");
      expect(await sh(await workspace.fork(), "echo $(id -un) $(ls /cache) $(cat /home/dev/file)")).toBe(
        `${isAlone ? "root" : "dev"} new own`,
      );
    } finally {
      await server.close();
    }
  });
});
