import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { readHostNetwork } from "../../../src/sandbox/egress/host-network.js";
import { beyondNode } from "../../../src/sandbox/image/generated-files.js";
import { makeCertificate } from "../../support/certificates.js";
import { newDatabase } from "../../support/databases.js";
import { bridge, cluster, helm, inState, kubectl, nodes, output, ports } from "../support/cluster.js";
import { deployed, endpoint, pods, release, repair, standingAllowList, upgrade } from "../support/fleet.js";
import { npmRegistry } from "./relay.js";

/** Deploys the image that was just built, over the fleet that runs or else as a new one. */
export async function install({ fresh }) {
  await repair();
  const index = JSON.parse(await output("tar", ["-xOf", inState("image.tar"), "index.json"]));
  const image = { repository: "localhost/coppice", tag: index.manifests[0].digest.slice(-12) };
  await cluster("import", `${image.repository}:${image.tag}`, inState("image.tar"));
  if (fresh) await uninstall();
  const storage = existsSync(inState("values.json")) ? deployed().storage : await newStorage();
  writeFileSync(inState("values.json"), JSON.stringify({ image, storage, ...(await settings()) }));
  await upgrade({}, { atOnce: true });
}

async function uninstall() {
  await helm("uninstall", release, "--ignore-not-found");
  await kubectl("wait", "--for=delete", "pod", "--selector=app.kubernetes.io/component=agent", "--timeout=150s");
  for (const { name } of await pods()) await kubectl("delete", "pod", name, "--force", "--ignore-not-found");
  await output("rm", ["-rf", ...nodes.map(({ name }) => inState(`${name}/lib/coppice`))]);
  rmSync(inState("values.json"), { force: true });
}

async function newStorage() {
  const { postgres, minio } = JSON.parse(readFileSync(inState("beside.json"), "utf8"));
  const databaseUrl = await newDatabase(postgres);
  return {
    databaseUrl,
    blobUrl: minio.COPPICE_BLOB_URL.replace("PREFIX", new URL(databaseUrl).pathname.slice(1)),
    accessKeyId: minio.AWS_ACCESS_KEY_ID,
    secretAccessKey: minio.AWS_SECRET_ACCESS_KEY,
  };
}

async function settings() {
  const cores = Number(await kubectl("get", "node", nodes[0].name, "--output=jsonpath={.status.allocatable.cpu}"));
  const resources = { requests: { cpu: "25m", memory: "64Mi" } };
  // For a test's own HTTPS server.
  const outside = makeCertificate(inState(""), [bridge], "outside").pem;
  return {
    publicUrl: endpoint,
    previewDomain: "preview.localhost",
    trustedProxies: ["10.76.0.0/14"],
    service: { type: "NodePort", nodePort: ports.node },
    extraCertificates: [outside, ...beyondNode(readHostNetwork(process.env).certificates)].join("\n"),
    env: { COPPICE_NODE_LEASE_SECS: 12, COPPICE_CAPTURE_SECS: 10, COPPICE_EGRESS_ALLOW: standingAllowList.join() },
    api: { resources, drainSeconds: 0 },
    agent: {
      resources,
      env: { npm_config_registry: npmRegistry().url, npm_config_https_proxy: `http://${bridge}:${ports.proxy}` },
    },
    // Fifteen fit on a node.
    reservation: { requests: { cpu: `${Math.floor((1000 * cores - 100) / 15)}m`, memory: "16Mi" } },
  };
}
