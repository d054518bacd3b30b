import ini from "ini";
import type { Environment } from "../../contract/settings.js";
import { destinationOf } from "./destination.js";
import { readText } from "./host-files.js";
import { type NpmConfig, npmPath, readNpmConfig } from "./npm-config.js";
import { type Registry, withoutCredentials } from "./registry.js";
import { bypasses, parseNoProxy, parseUpstream } from "./upstream.js";

const DEFAULT_REGISTRY = "https://registry.npmjs.org/";
const REGISTRY_KEY = /^(@[\w.~-]+:)?registry$/;
const SECRET_NAME = /token|secret|password|_auth$|_key$/i;

/** What the host's npm knows of the network, and the part of it that a guest may see. */
export function readNpm(env: Environment): { npmrc: string; registries: Registry[]; certificates: string[] } {
  const config = readNpmConfig(env);
  if (!config.get("registry")?.length) config.set("registry", [DEFAULT_REGISTRY]);
  const proxyKey = ["https-proxy", "proxy"].find((key) => config.get(key)?.length);
  const proxy = proxyKey ? parseUpstream(config.get(proxyKey)?.[0] ?? "", `npm's ${proxyKey} setting`) : undefined;
  const noProxy = parseNoProxy(config.get("noproxy")?.join() || env.no_proxy || env.NO_PROXY || "");
  const secrets = secretsIn(config, env);

  let npmrc = "";
  const registries: Registry[] = [];
  for (const [key, [value = ""]] of config) {
    const url = REGISTRY_KEY.test(key) ? URL.parse(value) : null;
    const destination = url && destinationOf(url);
    if (!destination) continue;
    registries.push({ ...destination, via: bypasses(noProxy, destination) ? "direct" : proxy });
    // Some services take the token in the path. The line stays, or npm would ask a public registry for private names.
    const path = secrets.reduce((text, secret) => text.replaceAll(secret, "REDACTED"), url.pathname);
    npmrc += `${key}=${ini.safe(withoutCredentials(url.origin + path))}\n`;
  }

  const inFile = (config.get("cafile") ?? []).flatMap((path) => readText(npmPath(path, env)) ?? []);
  const inline = (config.get("ca") ?? []).map((text) => text.replaceAll("\\n", "\n"));
  return { npmrc, registries, certificates: [...inFile, ...inline] };
}

function secretsIn(config: NpmConfig, env: Environment): string[] {
  return [...config, ...Object.entries(env)]
    .flatMap(([name, value]) => (SECRET_NAME.test(name) ? (value ?? []) : []))
    .filter((secret) => secret.length >= 8);
}
