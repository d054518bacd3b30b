// One request past each limit that src/contract and the docs state, and the refusal that it must get.
import { codeLimits } from "../../src/contract/code.js";
import { fileLimits } from "../../src/contract/files.js";
import { imageLimits } from "../../src/contract/image-refusals.js";
import { limits } from "../../src/contract/limits.js";

const text = (length) => "x".repeat(length);
const many = (count, item) => Array(count).fill(item);
const app = "/v1/workspaces/app";
const argv = ["true"];
const invalid = "invalid_request";

/** Makes the files that the table names. */
export const largeFiles = `
  mkdir work; cd work
  printf '{%${imageLimits.devcontainerBytes - 1}s}' '' >.devcontainer.json
  printf '{"containerEnv":{"A":"%100000s"},"remoteEnv":{"B":"%s"}}' '' "$(yes '\${containerEnv:A}' | head -5000 | tr -d '\\n')" >swelling.json
  head -c ${fileLimits.editBytes + 1} /dev/zero | tr '\\0' x >long-line
  head -c ${fileLimits.replacements + 1} long-line >many-places
  printf '\\211PNG\\r\\n\\032\\n' >image.png; truncate -s 4G image.png`;

/** With no body, a GET. */
export const pastALimit = [
  ["a body", "/v1/workspaces", { name: text(limits.bodyBytes) }, "body_too_large"],
  ["a body for the gateway", "/api/mcp/call", { name: text(limits.gatewayBodyBytes) }, "body_too_large"],
  ["a name", "/v1/workspaces", { name: text(limits.nameLength + 1) }, "invalid_name"],
  ["an account's name", "/v1/users", { name: text(255) }, invalid],
  ["forks at once", `${app}/fork`, { count: limits.forksAtOnce + 1 }, invalid],
  [
    "commands in a batch",
    "/v1/batches",
    { commands: many(limits.jobsInBatch + 1, { workspaces: "app", argv }) },
    invalid,
  ],
  ["a page of workspaces", `/v1/workspaces?limit=${limits.page + 1}`, undefined, invalid],
  ["a page of the audit log", `/v1/audit?limit=${limits.page + 1}`, undefined, invalid],
  ["workspaces in a key", "/v1/keys", { role: "owner", workspaces: many(limits.workspacesInKey + 1, "app") }, invalid],
  ["a key's lifetime", "/v1/keys", { role: "owner", expires_in_ms: limits.lifetimeMs + 1 }, invalid],
  ["a link's lifetime", `${app}/port-shares`, { port: 80, expires_in_ms: limits.lifetimeMs + 1 }, invalid],
  ["a secret", "/v1/secrets", { name: "A", written: true, value: text(limits.secretBytes + 1) }, "invalid_secret"],
  ["a wait", `${app}/jobs/any?wait_ms=${limits.waitMs + 1}`, undefined, invalid],
  ["an argument", `${app}/exec`, { argv: ["true", text(limits.argumentBytes + 1)] }, invalid],
  ["a variable", `${app}/exec`, { argv, env: { A: text(limits.argumentBytes - 1) } }, invalid],
  ["a timeout", `${app}/exec`, { argv, timeout_ms: limits.timeoutMs + 1 }, invalid],
  ["lines of a log", `${app}/jobs/any/log?lines=10001`, undefined, invalid],
  ["days of usage", "/v1/credits/usage?days=367", undefined, invalid],
  ["hosts in a policy", `${app}/network`, { mode: "allowlist", hosts: many(1001, "a.test") }, invalid],
  ["commits to leave out", `${app}/code/commits`, { haves: many(codeLimits.haves + 1, "a".repeat(40)) }, invalid],
  ["a page of a file", `${app}/files/read?path=a&max_bytes=${fileLimits.pageBytes + 1}`, undefined, invalid],
  ["an image", `${app}/files/read?path=image.png`, undefined, "file_too_large"],
  ["a file to edit", `${app}/files/edit`, { path: "long-line", old_text: "y", new_text: "" }, "file_too_large"],
  [
    "places to edit",
    `${app}/files/edit`,
    { path: "many-places", old_text: "x", new_text: "", replace_all: true },
    "file_too_large",
  ],
  ["an image's name", "/v1/images/remove", { image: text(401) }, "invalid_image"],
  ["a devcontainer.json", `${app}/setup`, {}, "invalid_devcontainer"],
  ["what its variables stand for", `${app}/setup`, { devcontainer: "swelling.json" }, "invalid_devcontainer"],
  ["values in a body", `${app}/exec`, { argv: many(500_000, 0) }, "body_too_large"],
  [
    "values in a manifest",
    "/v1/imports",
    `coppice-export 1\n{"services":[${"{},".repeat(10_000_000)}{}]}\n`,
    "export_damaged",
  ],
  // Within that limit, and wrong in as many places as can be.
  ["wrong commands", "/v1/batches", { commands: many(limits.jsonValues - 2, {}) }, invalid],
  ["wrong hosts", `${app}/network`, { mode: "allowlist", hosts: many(limits.jsonValues - 3, "") }, invalid],
];

/** Things that are counted: how many there may be, the request for the nth, and the refusal of one more. */
export const counted = [
  [
    "services",
    limits.services,
    `${app}/services`,
    (n) => ({ name: `s${n}`, argv: ["sleep", "600"] }),
    "entitlement_limit",
  ],
  ["kept terminals", limits.keptTerminals, `${app}/terminals`, () => ({}), "terminal_limit"],
  ["keys", limits.keys, "/v1/keys", () => ({ role: "owner" }), "key_limit"],
  [
    "secrets",
    limits.secrets,
    "/v1/secrets",
    (n) => ({ name: `S${n}`, written: true, value: "a value" }),
    "entitlement_limit",
  ],
  ["templates", imageLimits.templates, `${app}/templates`, (n) => ({ name: `t${n}` }), "entitlement_limit"],
  ["sessions", 1000, "/v1/sessions", () => ({}), "session_limit"],
];

/** Bodies with no end and no stated length: how each starts, and what it then repeats. */
export const endless = [
  ["JSON", "/v1/workspaces", '{"name":"', "x", 413],
  ["JSON for /mcp", "/mcp", '{"name":"', "x", 413],
  ["JSON for the gateway", "/api/mcp/call", '{"name":"', "x", 413],
  ["the first line of an export", "/v1/imports", "", "x", 400],
  ["the manifest of an export", "/v1/imports", 'coppice-export 1\n{"name":"', "x", 400],
];
