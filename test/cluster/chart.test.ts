import { afterAll, beforeAll, expect, test } from "vitest";
import { helm, kubectl } from "./support/cluster.js";
import { inPod, lead, pods, release, replicas, upgrade } from "./support/fleet.js";
import { sh, startServer } from "./support/server.js";

let server;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server?.close());

const needed = {
  "image.repository": "registry.example/coppice",
  publicUrl: "https://coppice.example:8443/",
  trustedProxies: "{10.0.0.0/8}",
  "storage.databaseUrl": "postgres://db/coppice",
  "storage.blobUrl": "s3://bucket",
};
const flags = (values) => Object.entries(values).map((pair) => `--set=${pair.join("=")}`);
const render = (values) => helm("template", "deploy/chart", ...flags(values));

test("the chart names each value that it cannot do without, and routes both names", async () => {
  for (const name of Object.keys(needed)) {
    const { [name]: _, ...others } = needed;
    await expect(render(others)).rejects.toThrow(`Set ${name}`);
  }
  await helm("lint", "--strict", "deploy/chart", ...flags(needed));
  const text = await render({ ...needed, previewDomain: "preview.example" });
  expect(text.match(/(?<=- host: ).*/g)).toEqual(['"coppice.example"', '"*.preview.example"']);
});

test("each kind of pod holds only its own keys and powers", async () => {
  const [[api], [agent]] = [await pods("api"), await pods("agent")];
  const holdings = `id -u; ls /etc/coppice/keys; env | grep -o ^COPPICE_DATABASE_URL || true
    [ ! -e /run/secrets/kubernetes.io/serviceaccount/token ] || echo token`;
  expect((await inPod(api, holdings)).split("\n").join(" ")).toBe(
    "10001 api.crt api.key fleet.key node.crt COPPICE_DATABASE_URL token",
  );
  expect((await inPod(agent, holdings)).split("\n").join(" ")).toBe("0 api.crt node.crt node.key");

  const may = (...what) =>
    kubectl("auth", "can-i", `--as=system:serviceaccount:default:${release}-api`, ...what).catch(({ stdout }) =>
      stdout.trim(),
    );
  expect(await may("create", "pods")).toBe("yes");
  for (const what of ["get secrets", "create pods --subresource=exec", "patch nodes", "list pods -n kube-system"])
    expect(await may(...what.split(" ")), what).toBe("no");
});

test("a replica runs on each node, one leads, and both serve a workspace", async () => {
  const both = await replicas();
  expect(both.map(({ node }) => node).sort()).toEqual(["node1", "node2"]);
  expect(both.map(({ name }) => name)).toContain((await lead()).name);
  await sh(await both[0].client.create({ name: "both" }), "echo written >file");
  expect(await sh(both[1].client.workspace("both"), "cat file")).toBe("written");
});

test("a workspace has the base image, a root that is not the node's, and keeps what it deletes deleted", async () => {
  const workspace = await server.client.create();
  expect(await sh(workspace, "cat /proc/self/uid_map")).toMatch(/^0\s+1900000000\s+65536$/);
  await sh(workspace, "bash -c 'git --version && curl --version && npm --version'");
  const sources = await sh(workspace, "apt-get indextargets --no-release-info --format '$(SITE)' | sort -u");
  expect(sources.split("\n")).toEqual(["http://deb.debian.org/debian", "http://deb.debian.org/debian-security"]);
  await sh(workspace, "rm -r /usr/share/doc && mkdir /usr/share/doc && touch /usr/share/doc/mine");
  await workspace.pause();
  expect(await sh(await workspace.fork(), "ls /usr/share/doc")).toBe("mine");
});

test("an upgrade keeps the keys, and passes settings on as they were written", async () => {
  const keys = () => kubectl("get", "secret", `${release}-keys`, "--output=jsonpath={.data}");
  const before = await keys();
  await upgrade({ api: { env: { COPPICE_JOB_LOG_BYTES: 33_554_432, ODD: 'a: "$(COPPICE_HOME)" $$ #' } } });
  expect(await keys()).toBe(before);
  const [api] = await pods("api");
  expect(await inPod(api, "printenv COPPICE_JOB_LOG_BYTES ODD")).toBe('33554432\na: "$(COPPICE_HOME)" $$ #');
  expect(await sh(server.client.workspace("both"), "cat file")).toBe("written");
});
