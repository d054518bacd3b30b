import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { textStart } from "../contract/cut.js";
import { refusal } from "../contract/errors.js";
import type { RegistryCredentials } from "../contract/images.js";
import type { Environment } from "../contract/settings.js";
import { isTable, parseJson, type Table, valueAt } from "./client-configs/syntax.js";

/** The name under which Docker keeps Docker Hub's. */
const hub = "https://index.docker.io/v1/";
const helperMs = 60_000;

const hostOf = (key: string) =>
  key
    .replace(/^https?:\/\/|\/v[12]\/?$|\/$/g, "")
    .replace(/^(index|registry-1)\.docker\.io$/, "docker.io")
    .toLowerCase();
const textAt = (table: unknown, key: string) => {
  const value = valueAt(table, [key]);
  return typeof value === "string" && value ? value : undefined;
};
const keyFor = (table: unknown, registry: string) =>
  Object.keys(isTable(table) ? table : {}).find((key) => hostOf(key) === registry);

/** What `docker login`, or else `podman login`, has kept for the registry on this machine. */
export async function dockerCredentials(env: Environment, registry: string): Promise<RegistryCredentials | undefined> {
  const home = env.HOME ?? homedir();
  const files = [
    env.REGISTRY_AUTH_FILE,
    join(env.DOCKER_CONFIG || join(home, ".docker"), "config.json"),
    env.XDG_RUNTIME_DIR && join(env.XDG_RUNTIME_DIR, "containers/auth.json"),
    join(home, ".config/containers/auth.json"),
  ];
  for (const file of files) {
    const text = file && (await readFile(file, "utf8").catch(() => undefined));
    try {
      const found = text && (await credentialsIn(parseJson(text), registry, env));
      if (found) return found;
    } catch (error) {
      const detail = `The credentials for ${registry} cannot be read from ${file}: ${(error as Error).message}`;
      throw refusal("invalid_request", { detail, remedy: "Mend the file, or set DOCKER_CONFIG to another directory." });
    }
  }
  return undefined;
}

async function credentialsIn({ auths, credHelpers, credsStore }: Table, registry: string, env: Environment) {
  const key = keyFor(auths, registry);
  const own = textAt(credHelpers, keyFor(credHelpers, registry) ?? "");
  const helper = own ?? (typeof credsStore === "string" ? credsStore : "");
  // A store that is broken must not keep anyone from an image that was never logged in to.
  const kept =
    helper &&
    (await askHelper(helper, key ?? (registry === "docker.io" ? hub : registry), env).catch((error) =>
      own || key ? Promise.reject(error) : undefined,
    ));
  if (kept) return kept;
  const entry = valueAt(auths, [key ?? ""]);
  const [name, ...rest] = Buffer.from(textAt(entry, "auth") ?? "", "base64")
    .toString()
    .split(":");
  const found = {
    username: name || textAt(entry, "username"),
    password: rest.join(":") || textAt(entry, "password"),
    identity_token: textAt(entry, "identitytoken"),
  };
  return found.password || found.identity_token ? found : undefined;
}

function askHelper(name: string, server: string, env: Environment): Promise<RegistryCredentials | undefined> {
  const program = `docker-credential-${name}`;
  return new Promise<string>((resolve, reject) => {
    const child = execFile(program, ["get"], { env, timeout: helperMs }, (error, printed, said) => {
      if (!error) return resolve(printed);
      if (/credentials not found/i.test(printed)) return resolve("");
      const why = error.code === "ENOENT" ? "is not installed" : `failed (${textStart((said || printed).trim(), 200)})`;
      reject(new Error(`its helper ${program} ${why}.`));
    });
    child.stdin?.on("error", () => {}).end(server);
  }).then((printed) => {
    const answer = parseJson(printed);
    const [username, secret] = [textAt(answer, "Username"), textAt(answer, "Secret")];
    if (!secret) return undefined;
    return username === "<token>" ? { identity_token: secret } : { username, password: secret };
  });
}
