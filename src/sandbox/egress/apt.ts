import { join, resolve } from "node:path";
import { type AptSetting, finalValues, formatAptConf, parseAptConf } from "./apt-conf.js";
import { type AptSources, parseDeb822Sources, parseMirrorList, parseOneLineSources } from "./apt-sources.js";
import { destinationOf } from "./destination.js";
import { listNames, readText } from "./host-files.js";
import { type Registry, withoutCredentials } from "./registry.js";
import { bypasses, parseUpstream } from "./upstream.js";

// apt ignores other names, such as those of backups.
const CONF_NAME = /^([\w:-]+|[\w:-][\w:.-]*\.conf)$/;
const SOURCES_NAME = /^[\w:-][\w:.-]*\.(list|sources)$/;
const MAX_INCLUDE_DEPTH = 10;

const HOST_ONLY_NAME = /::(proxy[\w-]*|cainfo|sslcert|sslkey|netrc\w*|[\w-]*(passw|token|secret)[\w-]*)(::|$)/i;
const SECRET_VALUE = /authorization:|(passw(or)?d|token|secret|api_?key|_proxy)=/i;

/** What the host's apt knows of the network, and its files as a guest may see them. */
export function readApt(
  root: string,
  noProxy: string[],
): { files: Record<string, string>; registries: Registry[]; certificates: string[] } {
  const read = (path: string) => readText(join(root, path));
  const within = (directory: string, names: RegExp) =>
    listNames(join(root, directory)).flatMap((name) => (names.test(name) ? join(directory, name) : []));
  const settingsOf = (path: string, depth: number): AptSetting[] =>
    parseAptConf(read(path) ?? "", (named) => {
      if (depth >= MAX_INCLUDE_DEPTH) return [];
      const paths = named.endsWith("/") ? within(named, CONF_NAME) : [named];
      return paths.flatMap((included) => settingsOf(included, depth + 1));
    });
  const files: Record<string, string> = {};

  const settings = [...within("/etc/apt/apt.conf.d", CONF_NAME), "/etc/apt/apt.conf"].flatMap((path) => {
    const found = settingsOf(path, 0);
    const text = formatAptConf(found.filter(isForGuests).map(cleaned));
    if (text) files[path] = text;
    return found;
  });
  const values = finalValues(settings);

  const urisOf = (path: string, parse: (text: string) => AptSources) => {
    const { text, uris } = parse(read(path) ?? "");
    if (text) files[path] = text;
    return uris;
  };
  const registries = ["/etc/apt/sources.list", ...within("/etc/apt/sources.list.d", SOURCES_NAME)]
    .flatMap((path) => urisOf(path, path.endsWith(".sources") ? parseDeb822Sources : parseOneLineSources))
    .flatMap((uri) => {
      const mirrorList = /^mirror\+file:(\/.*)/.exec(uri)?.[1];
      return mirrorList ? urisOf(resolve(mirrorList), parseMirrorList) : uri;
    })
    .flatMap((uri) => registryAt(uri, values, noProxy) ?? []);

  const certificates = [...values].flatMap(([name, path]) => (name.endsWith("::cainfo") && read(path)) || []);
  return { files, registries, certificates };
}

function isForGuests({ name, value = "" }: AptSetting): boolean {
  return !HOST_ONLY_NAME.test(name) && !SECRET_VALUE.test(value);
}

function cleaned({ name, value }: AptSetting): AptSetting {
  return { name, value: value && withoutCredentials(value) };
}

/** A proxy for the one host comes before the general one, and https falls back on the settings of http. */
function registryAt(uri: string, values: Map<string, string>, noProxy: string[]): Registry | undefined {
  const url = URL.parse(uri.replace(/^mirror:/, "http:").replace(/^mirror\+/, ""));
  const destination = url && destinationOf(url);
  if (!destination) return undefined;
  const schemes = [url.protocol.slice(0, -1), "http"];
  const name = [`::${destination.host}`, ""]
    .flatMap((suffix) => schemes.map((scheme) => `acquire::${scheme}::proxy${suffix}`))
    .find((candidate) => values.get(candidate));
  const proxy = name && values.get(name);
  if (!proxy) return destination;
  const direct = /^(direct|false)$/i.test(proxy) || bypasses(noProxy, destination);
  return { ...destination, via: direct ? "direct" : parseUpstream(proxy, `apt's ${name} setting`) };
}
