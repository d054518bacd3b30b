// The part of parser-table.ts that reads images and dev containers.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { localEnvNames, parseDevcontainer } from "../../src/contract/devcontainer.js";
import { Refusal } from "../../src/contract/errors.js";
import { parseReference } from "../../src/contract/image-terms.js";
import { Config, forThisMachine, imageConfigOf, Manifest, read } from "../../src/core/images/manifests.js";
import { labelEntries, recipeOf } from "../../src/core/setup/recipe.js";
import { unsupportedIn } from "../../src/core/setup/unsupported.js";
import { dockerCredentials } from "../../src/sdk/docker-credentials.js";
import { hostArchitecture } from "../../test/support/oci-layout.js";

const refuses = (error) => error instanceof Refusal;
const digest = `sha256:${"a".repeat(64)}`;
const platform = { os: "linux", architecture: hostArchitecture };
const manifestBytes = 4 * 2 ** 20;

const devcontainer = JSON.stringify({
  workspaceMount: `source=\${localWorkspaceFolder},target=/code/\${localWorkspaceFolderBasename}`,
  workspaceFolder: "/code/app",
  containerEnv: { A: `\${localEnv:TOKEN:none}`, B: 1 },
  remoteEnv: { PATH: `\${containerEnv:PATH}:\${containerEnv:A}`, B: null },
  forwardPorts: [3000, "db:5432"],
  postCreateCommand: { one: ["echo", `\${devcontainerId}`], two: `ls \${containerWorkspaceFolder}` },
  features: { node: {} },
});
const follow = (label, config) => [
  recipeOf(label, config, { env: { TOKEN: "t" }, folder: "/home/me/app" }, { PATH: "/bin" }, { HOME: "/root" }),
  [...label, config].map((entry) => [localEnvNames(entry), unsupportedIn(entry)]),
];

/** The file may name a helper, which an empty PATH keeps from being any program of the machine. */
async function credentialsIn(data) {
  const dir = mkdtempSync(join(tmpdir(), "coppice-docker-"));
  writeFileSync(join(dir, "config.json"), data);
  const env = { HOME: dir, DOCKER_CONFIG: dir, PATH: dir };
  return dockerCredentials(env, "registry.test").finally(() => rmSync(dir, { recursive: true }));
}

export const imageParsers = {
  "references to images": {
    samples: ["node:22", `docker://[::1]:5000/team/a__b-c.d:1.4@${digest}`, "index.docker.io/library/node"],
    parse: (data) => parseReference(String(data)),
    refuses,
    // A longer one is refused for its length alone.
    mostBytes: 400,
  },
  "devcontainer.json": {
    samples: [devcontainer, readFileSync("test/fixtures/shop/.devcontainer/devcontainer.json")],
    parse: (data) => follow([], parseDevcontainer(data, "devcontainer.json")),
    refuses,
  },
  "an image's dev container label": {
    samples: [`[${devcontainer},{"remoteUser":"dev"}]`],
    parse: (data) => follow(labelEntries(String(data)), {}),
    refuses,
  },
  "an image's manifest": {
    samples: [
      JSON.stringify({
        manifests: [
          { digest, platform: { ...platform, os: "unknown" } },
          { digest, platform },
        ],
      }),
      JSON.stringify({ layers: [{ digest, size: 5, mediaType: "application/vnd.oci.image.layer.v1.tar" }] }),
    ],
    parse: (data) => forThisMachine(read(Manifest, data, "manifest").manifests ?? [{}], "app"),
    refuses,
    mostBytes: manifestBytes,
  },
  "an image's configuration": {
    samples: [
      JSON.stringify({
        ...platform,
        config: { Env: ["A=b=c", "D"], User: "dev:1", WorkingDir: "/app", Labels: { "devcontainer.metadata": "[]" } },
        rootfs: { diff_ids: [digest] },
      }),
    ],
    parse: (data) => imageConfigOf(read(Config, data, "configuration"), "git\nroot:x:0:0::/root:/bin/sh\n"),
    refuses,
    mostBytes: manifestBytes,
  },
  "Docker's credentials": {
    samples: [
      JSON.stringify({
        auths: { "https://registry.test/v2/": { auth: "bWU6cHc=", identitytoken: "t" } },
        credHelpers: { "other.test": "none" },
      }),
    ],
    parse: credentialsIn,
    refuses,
  },
};
